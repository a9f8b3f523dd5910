//! Which of the importer's structs an import's struct becomes, up to LLVM 20.
//!
//! Later releases choose the importer's first struct of that layout. Earlier ones begin by pairing
//! every struct of the source, imported or not, with its namesake, members and all:
//!
//! ```text
//! importer:  %A = { i32 }   %B = { i32 }   %Outer = { %B, i8 }
//! source:                   %B = { i32 }   %Outer = { %B, i8 }
//! ```
//!
//! The source's `%B` becomes `%B` here, but `%A` if the source has no `%Outer`. A namesake also gives
//! its body to an opaque struct. Who is whose namesake depends on every name loaded before, since
//! `StructType::setName` numbers those that clash.
//!
//! Most jobs have no such choice. The others are keyed on all structs of the sources concerned.
//!
//! See `IRLinker::computeTypeMapping` and `TypeMapTy::areTypesIsomorphic` in `Linker/IRMover.cpp`.

use foldhash::{HashMap, HashSet};
use relto_base::digest::{Digest, Hasher};
use relto_base::graph;
use relto_bitcode::codes::{linkage, types};
use relto_bitcode::ir::{Module, Operand, Record, field};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Struct {
    /// Stands for its name, less any serial numbers.
    stem: u64,
    /// Stands for its structure, less all names. `None` if it is opaque.
    layout: Option<u64>,
    members: Vec<u32>,
}

/// A module's identified structs, in the order in which LLVM loads them.
#[derive(Serialize, Deserialize)]
pub struct Structs {
    all: Vec<Struct>,
    /// Covers their order, names and members. `None` if names do not tell them apart.
    digest: Option<Digest>,
}

/// For each of a module's types, the outermost structs that it is or holds, by place in `Structs`.
#[derive(Default)]
pub struct StructsByType(Vec<Vec<u32>>);

impl StructsByType {
    pub fn of(module: &Module) -> Self {
        let (mut found, mut count) = (Self::default(), 0);
        for record in module.types.iter() {
            let is_struct = is_identified(record);
            found.0.push(if is_struct { vec![count] } else { found.among(record.operands) });
            count += u32::from(is_struct);
        }
        found
    }

    pub fn among<'o>(&self, operands: impl IntoIterator<Item = &'o Operand>) -> Vec<u32> {
        let each = operands.into_iter().filter_map(|operand| match *operand {
            Operand::Type(index) => self.0.get(index as usize),
            _ => None,
        });
        let mut structs: Vec<u32> = each.flatten().copied().collect();
        structs.sort_unstable();
        structs.dedup();
        structs
    }
}

fn is_identified(record: Record) -> bool {
    matches!(record.code, types::NAMED_STRUCT | types::OPAQUE)
}

impl Structs {
    /// `digests` are those of the module's types, names included. `None` if LLVM could pair structs
    /// in a way that `hash` does not know.
    pub fn of(module: &Module, by_type: &StructsByType, digests: &[Digest]) -> Option<Self> {
        // The elements of appending variables are paired whatever their names.
        let appending = module.globals.iter().filter(|each| each.linkage() == linkage::APPENDING);
        if !by_type.among(appending.map(|each| &each.fields[field::VALUE_TYPE])).is_empty() {
            return None;
        }
        let (mut all, mut layouts) = (Vec::<Struct>::new(), Vec::new());
        let (mut hasher, mut has_names) = (Hasher::new("structs"), true);
        for (index, record) in (0..).zip(module.types.iter()) {
            let layout = layout(record, &layouts);
            layouts.push(layout);
            if is_identified(record) {
                let name = module.type_names.get(&index).map_or(&[][..], Vec::as_slice);
                let members = by_type.among(record.operands);
                // An opaque member is paired with any struct.
                if members.iter().any(|&member| all[member as usize].layout.is_none()) {
                    return None;
                }
                let layout = (record.code != types::OPAQUE).then_some(layout);
                all.push(Struct { stem: Digest::of(stem(name)).prefix(), layout, members });
                hasher.digest(&digests[index as usize]);
                has_names &= !name.is_empty();
            }
        }
        // LLVM does not compare the names of target types.
        let has_target_types = module.types.iter().any(|record| record.code == types::TARGET);
        (!has_target_types).then(|| Self { all, digest: has_names.then(|| hasher.finish()) })
    }

    /// `roots`, and all that they hold.
    fn reached(&self, roots: &[u32]) -> impl Iterator<Item = &Struct> + use<'_> {
        let members = |at: u32| self.all[at as usize].members.iter().copied();
        let found = graph::reachable(roots.iter().copied(), members);
        found.into_iter().map(|at| &self.all[at as usize])
    }
}

fn layout(record: Record, earlier: &[u64]) -> u64 {
    let mut hasher = Hasher::new("layout");
    hasher.number(record.code.into());
    for (position, operand) in record.operands.iter().enumerate() {
        hasher.number(match *operand {
            Operand::Type(index) => earlier[index as usize],
            _ => record.literal(position),
        });
    }
    hasher.finish().prefix()
}

/// `struct.anon` for `struct.anon.3.17`. See `getTypeNamePrefix`, which looks at one digit only.
fn stem(mut name: &[u8]) -> &[u8] {
    while let Some(dot) = memchr::memrchr(b'.', name)
        && name.get(dot + 1).is_some_and(u8::is_ascii_digit)
    {
        name = &name[..dot];
    }
    name
}

/// A source module, with the structs that its imports use.
pub struct Source<'s> {
    pub structs: &'s Structs,
    pub used: Vec<u32>,
}

/// Covers all that can choose the types of a job's imports. `None` if that cannot be done.
pub fn hash(hasher: &mut Hasher, own: &Structs, sources: &[Source]) -> Option<()> {
    let count = match may_pair_opaque(own, sources) {
        true => sources.len(),
        false => last_with_choice(own, sources).map_or(0, |last| last + 1),
    };
    hasher.number(count as u64);
    sources[..count]
        .iter()
        .try_for_each(|each| each.structs.digest.map(|it| _ = hasher.digest(&it)))
}

/// Whether an opaque struct of the job has a namesake with a body. Once it has taken that body, it
/// may be the twin of any other.
fn may_pair_opaque(own: &Structs, sources: &[Source]) -> bool {
    let used = sources.iter().flat_map(|source| source.structs.reached(&source.used));
    let opaque = own.all.iter().chain(used).filter(|each| each.layout.is_none());
    let stems: HashSet<u64> = opaque.map(|each| each.stem).collect();
    let mut all = own.all.iter().chain(sources.iter().flat_map(|source| &source.structs.all));
    !stems.is_empty() && all.any(|each| each.layout.is_some() && stems.contains(&each.stem))
}

/// The last source whose imports may get a struct that is not the first of its layout.
///
/// Only the first can be paired by name, and importing adds no twin but one that holds a twin. So
/// the others are reached only as members of a struct of the importer's that has a namesake.
fn last_with_choice(own: &Structs, sources: &[Source]) -> Option<usize> {
    let mut counts: HashMap<Option<u64>, u32> = HashMap::default();
    own.all.iter().for_each(|each| *counts.entry(each.layout).or_default() += 1);
    let mut holders: HashMap<(u64, Option<u64>), Vec<u32>> = HashMap::default();
    for each in own.all.iter().filter(|each| !each.members.is_empty()) {
        holders.entry((each.stem, each.layout)).or_default().extend(&each.members);
    }
    let (mut undecided, mut last) = (HashSet::default(), None);
    for (position, source) in sources.iter().enumerate() {
        let namesakes = source.structs.all.iter();
        let paired = namesakes.filter_map(|each| holders.remove(&(each.stem, each.layout)));
        let members = own.reached(&Vec::from_iter(paired.flatten())).map(|each| each.layout);
        undecided.extend(members.filter(|layout| counts[layout] > 1));
        if source.structs.reached(&source.used).any(|each| undecided.contains(&each.layout)) {
            last = Some(position);
        }
    }
    last
}
