//! The key of `RELTO_EXACT=0`: an object is kept unless something that went into it has changed.
//!
//! Most imports are never inlined, and LLVM drops them before it generates code. An edit to one may
//! change what a new compile would choose, but the old object still does the right thing. So the key
//! covers only the job's own module and the thin link's decisions about it. A `Footprint`, stored with
//! the object, tells which imports must be as they were:
//!
//! - the functions that were inlined, by `remarks`, or may have been used `unseen`
//! - the variables that those, or the module, name, and that were imported with their values
//! - the headers of the other functions that they name, which bring inferred attributes

pub mod remarks;
mod unseen;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use relto_base::digest::{Digest, Hasher};
use relto_base::graph;
use relto_bitcode::{Guid, index};
use serde::{Deserialize, Serialize};

use self::remarks::{Inlinings, Mark, mark};
use super::combined_index::CombinedIndexInfo;
use super::fingerprint::Naming;
use super::headers::Header;
use super::imports::{self, Import, Source};
use super::module::Module;
use super::task::Task;
use crate::config::Leeway;
use crate::exactness::Exactness;
use crate::fix_ups::{FixUps, Lines, Root, Uses};
use crate::objects;
use crate::restamp::Fidelity;

/// Stands for a module from one link to the next.
type Name = u64;

fn name_of(module: &Module) -> Name {
    Digest::of(module.fingerprint.source.as_bytes()).prefix()
}

/// A job's imports, as they are in this link.
pub struct Imports {
    task: Task,
    leeway: Leeway,
    index: Arc<CombinedIndexInfo>,
    exactness: Exactness,
}

/// What an object has of its job's imports.
#[derive(Serialize, Deserialize)]
pub struct Footprint {
    /// Sorted.
    inlined: Vec<Mark>,
    /// Of the imports that were used.
    digest: Digest,
    /// Of all the imports.
    bodies: Digest,
    noticed: Vec<Noticed>,
    /// Each module, with its `Details::shared_types` that the job's own may lack.
    types: Vec<(Name, Vec<[u64; 2]>)>,
}

/// A symbol that only unused imports brought, and of which the job's code may have taken notice.
#[derive(Serialize, Deserialize)]
struct Noticed {
    module: Name,
    guid: Guid,
    header: Header,
    /// Whether it is in the job only through imports.
    is_foreign: bool,
    is_imported: bool,
}

impl Noticed {
    /// It must still come in as it did. Otherwise it could be gone, or `--wrap` could replace it
    /// and lld's key stay as it is.
    fn holds(&self, source: &Source) -> bool {
        source.module.symbol(self.guid).is_some_and(|symbol| {
            (!self.is_imported || source.imports.iter().any(|each| each.symbol() == symbol))
                && mentions(source).any(|each| each == symbol)
                && source.details.headers[symbol as usize].implies(&self.header)
        })
    }
}

/// The sources with only the imports that were used.
struct Used<'t> {
    sources: Vec<Source<'t>>,
    /// All that those imports mention.
    mentioned: HashSet<Guid>,
}

impl Imports {
    /// `None` if an object's imports could not be found again in a later link.
    pub fn new(
        task: &Task,
        sources: &[Source],
        leeway: Leeway,
        index: &Arc<CombinedIndexInfo>,
        exactness: Exactness,
    ) -> Option<Self> {
        let names: HashSet<Name> = sources.iter().map(|source| name_of(source.module)).collect();
        (names.len() == sources.len()).then(|| Self {
            task: task.clone(),
            leeway,
            index: index.clone(),
            exactness,
        })
    }

    /// What any import does to the job's own code and data, used or not.
    pub fn hash(&self, hasher: &mut Hasher, sources: &[Source]) {
        let own = self.task.own();
        let defined: HashSet<Guid> = self.task.summaries(0).iter().map(|each| each.guid).collect();
        // `Effect::Assembly` and `Effect::ModuleMetadata`.
        let mut directives: BTreeSet<Digest> =
            sources.iter().map(|each| each.details.directives).collect();
        own.fingerprint
            .details
            .iter()
            .for_each(|details| _ = directives.remove(&details.directives));
        directives.iter().fold(hasher.number(directives.len() as u64), Hasher::digest);
        for Source { module, details, .. } in sources {
            // `Effect::VariableOrder`, which a program sees in a named section.
            let variables = module.fingerprint.symbols[..details.variables as usize].iter();
            let moved = variables.zip(0..).filter(|(symbol, number)| {
                symbol.naming == Naming::External
                    && defined.contains(&symbol.guid)
                    && own.has(symbol.guid)
                    && !details.appending.contains(number)
            });
            moved.for_each(|(symbol, _)| _ = hasher.number(symbol.guid));
        }
    }

    /// `inlinings` has at least those of the compile that made `object`, if they are known.
    pub fn footprint(
        &self,
        object: &[u8],
        inlinings: Option<&Inlinings>,
    ) -> Option<(Footprint, FixUps)> {
        let sources = Source::all(&self.task).ok()?;
        let inlined = inlinings.and_then(|inlinings| self.inlined(&sources, inlinings));
        let every =
            || sources.iter().flat_map(|source| marks(source).map(|(mark, _)| mark)).collect();
        let mut inlined: Vec<Mark> = inlined.unwrap_or_else(every);
        inlined.sort_unstable();
        inlined.dedup();

        let used = self.used(&sources, &inlined);
        let noticed = self.noticed(&sources, &used, object)?;
        let own_types = &imports::details_of(self.task.own()).ok()?.shared_types;
        let types = sources.iter().map(|source| {
            let types = source.details.shared_types.iter().copied();
            let lacked = types.filter(|[name, _]| type_content(own_types, *name).is_none());
            (name_of(source.module), lacked.collect())
        });
        let (digest, fix_ups) = self.digest(&used, &noticed).ok()?;
        let bodies = bodies(&sources);
        Some((Footprint { inlined, digest, bodies, noticed, types: types.collect() }, fix_ups))
    }

    /// Fails if the object that has this footprint is out of date.
    pub fn fix_ups(&self, old: &Footprint) -> Result<FixUps> {
        let sources = Source::all(&self.task)?;
        let keeps_older = self.exactness == Exactness::Loose;
        ensure!(keeps_older || bodies(&sources) == old.bodies, "an import has changed");
        let (digest, fix_ups) = self.digest(&self.used(&sources, &old.inlined), &old.noticed)?;
        ensure!(digest == old.digest, "something that it inlined has changed");

        // In later links only lld's key guards the object, and that covers only today's sources.
        let by_name: HashMap<Name, &Source> =
            sources.iter().map(|source| (name_of(source.module), source)).collect();
        let holds =
            |each: &Noticed| by_name.get(&each.module).is_some_and(|source| each.holds(source));
        ensure!(old.noticed.iter().all(holds), "a function that it calls promises less");
        for (module, types) in &old.types {
            let is_same = |[name, then]: &[u64; 2]| {
                by_name.get(module).is_some_and(|source| {
                    type_content(&source.details.shared_types, *name).is_none_or(|now| now == *then)
                })
            };
            ensure!(types.iter().all(is_same), "a type that it may describe has changed");
        }
        Ok(fix_ups)
    }

    /// `None` if any import may have been.
    fn inlined(&self, sources: &[Source], inlinings: &Inlinings) -> Option<Vec<Mark>> {
        let (own, details) = (self.task.own(), imports::details_of(self.task.own()).ok()?);
        let mut all = sources.iter().map(|source| source.details).chain([details]);
        (self.leeway.tells_of_inlining && !all.any(|each| each.is_optimised_as_one))
            .then_some(())?;
        let defined = (0..).zip(&details.headers).filter(|(_, header)| header.is_definition);
        let defined = defined.map(|(symbol, _)| mark(own.fingerprint.name(symbol).as_bytes()));
        let imported: HashSet<Mark> =
            sources.iter().flat_map(marks).map(|(mark, _)| mark).collect();
        let roots = defined.chain(unseen::among(&self.task, details, sources)?);
        let mut reached = graph::reachable(roots, |caller| {
            inlinings.callees(caller).iter().copied().filter(|callee| imported.contains(callee))
        });
        reached.retain(|function| imported.contains(function));
        Some(reached)
    }

    fn used<'t>(&self, sources: &[Source<'t>], inlined: &[Mark]) -> Used<'t> {
        let (mut variables, mut roots) = (HashMap::default(), Vec::new());
        for (position, source) in sources.iter().enumerate() {
            let own = self.task.own();
            for (at, import) in
                source.imports.iter().enumerate().filter(|(_, each)| each.is_variable())
            {
                variables.insert(import.summary.guid, (position, at));
                roots.extend(own.has(import.summary.guid).then_some((position, at)));
            }
            let functions = marks(source).filter(|(mark, _)| inlined.binary_search(mark).is_ok());
            roots.extend(functions.map(|(_, at)| (position, at)));
        }
        let mut mentioned = HashSet::default();
        let used = HashSet::from_iter(graph::reachable(roots, |(position, at): (usize, usize)| {
            let Source { module, ref imports, .. } = sources[position];
            let guid = |&symbol: &u32| module.fingerprint.symbols[symbol as usize].guid;
            let symbols = imports[at].definition.mentions.iter();
            mentioned.extend(symbols.clone().map(guid));
            Vec::from_iter(symbols.filter_map(|symbol| variables.get(&guid(symbol)).copied()))
        }));
        let sources = sources.iter().enumerate().map(|(position, source)| {
            let imports = source.imports.iter().enumerate();
            let imports = imports.filter(|(at, _)| used.contains(&(position, *at)));
            Source { imports: imports.map(|(_, import)| *import).collect(), ..*source }
        });
        Used { sources: sources.collect(), mentioned }
    }

    /// `None` if the object names a variable that only an unused import has.
    fn noticed(&self, sources: &[Source], used: &Used, object: &[u8]) -> Option<Vec<Noticed>> {
        let (own, object) = (self.task.own(), objects::parse(object).ok()?);
        let uses = Uses::new(object.names().ok()?, object.decorates_names());
        // Devirtualisation and profiles lead to functions that the caller does not mention.
        let has_hidden_calls = self.task.has_hidden_calls();
        let mut noticed = Vec::new();
        for (source, used_part) in sources.iter().zip(&used.sources) {
            let (fingerprint, details) = (&source.module.fingerprint, source.details);
            let symbols = |source| HashSet::from_iter(mentions(source));
            let mut others = Vec::from_iter(&symbols(source) - &symbols(used_part));
            // A mention of an alias has none of the attributes that its import has.
            let aliases = source
                .imports
                .iter()
                .filter(|each| matches!(each.summary.details, index::Details::Alias(_)));
            others.extend(aliases.map(Import::symbol));
            others.sort_unstable();
            others.dedup();
            let names = Vec::from_iter(others.iter().map(|&at| fingerprint.promoted_name(at)));
            let are_in_object = uses.of_symbols(names.iter().map(String::as_str))?;
            for (symbol, is_in_object) in others.into_iter().zip(are_in_object) {
                let guid = fingerprint.symbols[symbol as usize].guid;
                let header = &details.headers[symbol as usize];
                let is_imported =
                    source.imports.binary_search_by_key(&symbol, Import::symbol).is_ok();
                let is_foreign = !own.has(guid) && !used.mentioned.contains(&guid);
                let is_static = fingerprint.symbols[symbol as usize].naming != Naming::External;
                let is_function = symbol >= details.variables;
                if is_foreign && is_static && !is_function && is_in_object {
                    return None;
                }
                // LLVM makes calls of its own only by a public name, or from those two sources.
                let counts =
                    !is_foreign || !is_static || is_in_object || is_function && has_hidden_calls;
                let module = || name_of(source.module);
                noticed.extend(counts.then(|| Noticed {
                    module: module(),
                    guid,
                    header: header.clone(),
                    is_foreign,
                    is_imported,
                }));
            }
        }
        Some(noticed)
    }

    fn digest(&self, used: &Used, noticed: &[Noticed]) -> Result<(Digest, FixUps)> {
        let (own, mut hasher) = (self.task.own(), Hasher::new("used"));
        let whole = imports::details_of(own)?.whole_item.map(|item| Root { item, function: None });
        let mut by_module = vec![(own.fingerprint.clone(), Vec::from_iter(whole))];
        let mut bindings = Vec::new();
        let foreign = || noticed.iter().filter(|each| each.is_foreign);
        let named: HashSet<Name> = foreign().map(|each| each.module).collect();
        for source in &used.sources {
            let name = name_of(source.module);
            if source.imports.is_empty() && !named.contains(&name) {
                continue;
            }
            let mut mentioned = source.hash(hasher.number(name), &self.task, &self.index)?;
            for each in foreign().filter(|each| each.module == name) {
                mentioned.push(source.module.symbol(each.guid).context("a function is gone")?);
            }
            bindings.push(source.binding(&mentioned));
            by_module.push((source.module.fingerprint.clone(), source.roots(false).collect()));
        }
        let lines =
            Lines { by_module, fidelity: self.leeway.restamps.then_some(Fidelity::Behaviour) };
        let own_suffix = own.fingerprint.suffix();
        Ok((hasher.finish(), FixUps { own_suffix, bindings, lines, ..FixUps::default() }))
    }
}

/// Of each imported function, with its position among the imports.
fn marks<'s>(source: &'s Source) -> impl Iterator<Item = (Mark, usize)> + use<'s> {
    let functions = source.imports.iter().enumerate().filter(|(_, import)| !import.is_variable());
    functions.map(|(at, each)| (mark(source.module.fingerprint.name(each.symbol()).as_bytes()), at))
}

/// The symbols that its imports can bring along.
fn mentions<'s>(source: &'s Source) -> impl Iterator<Item = u32> + use<'s> {
    let of_imports = source.imports.iter().flat_map(|import| &import.definition.mentions);
    let of_metadata = source.details.metadata_mentions.iter();
    of_imports.chain(of_metadata.filter(|_| !source.imports.is_empty())).copied()
}

fn bodies(sources: &[Source]) -> Digest {
    let digests =
        sources.iter().flat_map(|source| &source.imports).map(|each| &each.definition.digest);
    digests.fold(&mut Hasher::new("bodies"), Hasher::digest).finish()
}

fn type_content(types: &[[u64; 2]], name: u64) -> Option<u64> {
    types.binary_search_by_key(&name, |[name, _]| *name).ok().map(|at| types[at][1])
}
