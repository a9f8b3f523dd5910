//! Finds the definitions that must share a partition, and those that may be copied.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::assembly::{self, Assembly};
use super::library_calls::is_library_call;
use super::uses::{self, Uses, is_emitted};
use super::{Options, gpu};
use crate::bitcode::codes::{constant, linkage, types};
use crate::ir::{Global, Kind, Module, Operand, Value};

/// Compares an address with several others, which must all lie in one variable.
const BRANCH_FUNNEL: &[u8] = b"llvm.icall.branch.funnel";

pub struct Ties {
    /// A union-find forest over the globals, and then one member that stands for the first partition.
    parents: Vec<u32>,
    reasons: BTreeMap<&'static str, usize>,
    /// Each partition that uses it gets its own.
    pub is_copied: Vec<bool>,
    /// Statics that are looked up by name.
    pub keeps_name: Vec<bool>,
    /// The module-level assembly that partitions after the first need too.
    pub shared_assembly: Vec<u8>,
    pub forbids_splitting: Option<&'static str>,
}

impl Ties {
    pub fn find(module: &Module, uses: &[Uses], options: &Options) -> Self {
        let count = module.globals.len();
        let mut ties = Self {
            parents: (0..=count as u32).collect(),
            reasons: BTreeMap::new(),
            is_copied: module
                .globals
                .iter()
                .map(|global| is_mergeable_string(module, global))
                .collect(),
            keeps_name: vec![false; count],
            shared_assembly: Vec::new(),
            forbids_splitting: None,
        };
        let is_gpu = gpu::is_target(module);
        if is_gpu {
            gpu::allow_copies(module, uses, &mut ties);
        }
        for member in uses::used_lists(module).into_iter().flat_map(|(_, members)| members) {
            if let Some(global) = uses::named_global(module, member) {
                ties.is_copied[global as usize] &=
                    is_gpu && gpu::is_lds(&module.globals[global as usize]);
            }
        }
        ties.tie_structure(module, uses);
        ties.tie_assembly(module, uses);
        if is_gpu {
            gpu::tie(module, uses, &mut ties);
        }
        if is_gpu || options.relocatable {
            ties.tie_users(module, uses, options.relocatable);
        }
        if !module.named("llvm.pseudo_probe_desc").is_empty() {
            ties.forbids_splitting = Some("pseudo-probes describe the module as a whole");
        }
        ties
    }

    /// Tie a definition to this to put it in the first partition.
    pub fn first_partition(&self) -> u32 {
        self.parents.len() as u32 - 1
    }

    pub fn group(&mut self, mut member: u32) -> u32 {
        while self.parents[member as usize] != member {
            let grandparent = self.parents[self.parents[member as usize] as usize];
            self.parents[member as usize] = grandparent;
            member = grandparent;
        }
        member
    }

    pub fn tie(&mut self, one: u32, other: u32, reason: &'static str) {
        let groups = [one, other].map(|member| self.group(member));
        if groups[0] != groups[1] {
            self.parents[groups[0] as usize] = groups[1];
            *self.reasons.entry(reason).or_default() += 1;
            self.forbid_copies(one);
            self.forbid_copies(other);
        }
    }

    fn forbid_copies(&mut self, member: u32) {
        if let Some(is_copied) = self.is_copied.get_mut(member as usize) {
            *is_copied = false;
        }
    }

    pub fn report(&self) -> Vec<String> {
        match self.forbids_splitting {
            Some(reason) => vec![format!("everything: {reason}")],
            None => {
                self.reasons.iter().map(|(reason, count)| format!("{reason} ({count})")).collect()
            }
        }
    }

    fn tie_structure(&mut self, module: &Module, uses: &[Uses]) {
        let first = self.first_partition();
        let associated = module.kind("associated");
        let mut comdats: HashMap<u32, u32> = HashMap::default();
        for ((index, global), uses) in (0..).zip(&module.globals).zip(uses) {
            if !is_emitted(global) {
                continue;
            }
            let mut tie_all = |others: &[u32], reason| {
                let is_here =
                    |&&other: &&u32| module.globals.get(other as usize).is_none_or(is_emitted);
                others.iter().filter(is_here).for_each(|&other| self.tie(index, other, reason));
            };
            if global.linkage() == linkage::APPENDING {
                tie_all(
                    &[&[first], &uses.globals[..]].concat(),
                    "constructors and destructors keep their order",
                );
            } else if global.has_named_section() && global.section != b"llvm.metadata" {
                tie_all(&[first], "named sections keep their order");
            }
            match global.kind {
                Kind::Alias => tie_all(&uses.globals, "an alias stays with its target"),
                Kind::Ifunc => tie_all(&uses.globals, "an ifunc stays with its resolver"),
                Kind::Variable | Kind::Function => {}
            }
            tie_all(&uses.labels_of, "the address of a label stays with its function");
            for node in
                associated.into_iter().flat_map(|kind| uses::attached(&global.attachments, kind))
            {
                let values =
                    module.nodes.get(node).nodes().flat_map(|node| module.nodes.get(node).values());
                let targets: Vec<u32> =
                    values.filter_map(|value| uses::named_global(module, value)).collect();
                tie_all(&targets, "a section stays with the one it is associated with");
            }
            if let Some(comdat) = global.comdat {
                tie_all(&[*comdats.entry(comdat).or_insert(index)], "a comdat stays whole");
            }
            let used = |used: &u32| &module.globals[*used as usize];
            if uses.globals.iter().any(|index| *used(index).name == *BRANCH_FUNNEL) {
                let tables = uses.globals.iter().filter(|index| used(index).kind != Kind::Function);
                tie_all(
                    &tables.copied().collect::<Vec<_>>(),
                    "a branch funnel stays with its tables",
                );
            }
            // In one object, such a static would answer the code generator's calls.
            if global.is_local() && global.kind != Kind::Variable && is_library_call(&global.name) {
                self.forbids_splitting = Some("a static has the name of a library call");
            }
        }
    }

    fn tie_assembly(&mut self, module: &Module, uses: &[Uses]) {
        const REASON: &str = "assembly stays with the names it defines and uses";
        let first = self.first_partition();
        let inline = (0..)
            .zip(uses)
            .flat_map(|(user, uses)| uses.assembly.iter().map(move |text| (user, text)));
        let texts = [(first, &module.assembly)]
            .into_iter()
            .chain(inline)
            .filter(|(_, text)| !text.is_empty());
        let pieces: Vec<(u32, Assembly)> =
            texts.map(|(owner, text)| (owner, Assembly::scan(text))).collect();
        if pieces.is_empty() {
            return;
        }
        let globals: HashMap<&[u8], u32> =
            module.globals.iter().map(symbol_name).zip(0..).collect();
        let emitted = |name: &[u8]| {
            globals.get(name).copied().filter(|&index| is_emitted(&module.globals[index as usize]))
        };
        let mut definers: HashMap<&[u8], u32> = HashMap::default();
        // Globals that code outside the given owner's object cannot refer to.
        let mut confined: HashMap<u32, u32> = HashMap::default();
        for (owner, piece) in &pieces {
            for &name in &piece.defines {
                self.tie(*owner, *definers.entry(name).or_insert(*owner), REASON);
                if !piece.exports.contains(name) && emitted(name).is_none() {
                    confined.extend(globals.get(name).map(|&global| (global, *owner)));
                }
            }
        }
        let mut shared_versions = HashSet::default();
        for (owner, piece) in &pieces {
            for &name in &piece.mentions {
                definers
                    .get(name)
                    .into_iter()
                    .for_each(|&definer| self.tie(*owner, definer, REASON));
                if let Some(global) = emitted(name) {
                    self.tie(*owner, global, REASON);
                    self.forbid_copies(global);
                    self.keeps_name[global as usize] = true;
                    if module.globals[global as usize].is_local() {
                        confined.insert(global, *owner);
                    }
                }
            }
            for &(name, statement) in &piece.versions {
                if emitted(name).is_none() && !definers.contains_key(name) {
                    if shared_versions.insert(statement) {
                        self.shared_assembly.extend([statement, b"\n"].concat());
                    }
                } else if assembly::removes_name(statement) {
                    confined.extend(globals.get(name).map(|&global| (global, *owner)));
                }
            }
            if piece.switches_section {
                self.tie(*owner, first, "named sections keep their order");
            }
            if piece.is_pervasive {
                self.forbids_splitting =
                    Some("assembly includes a file, computes labels or sets a mode");
            }
        }
        for (user, uses) in (0..).zip(uses) {
            let owners = uses.globals.iter().filter_map(|global| confined.get(global));
            owners.for_each(|&owner| self.tie(user, owner, REASON));
        }
    }

    /// Ties users to what can be neither copied nor reached from another object. A tied user
    /// cannot be copied either, so this spreads upwards.
    fn tie_users(&mut self, module: &Module, uses: &[Uses], relocatable: bool) {
        let mut users: Vec<Vec<(u32, &'static str)>> = vec![Vec::new(); uses.len()];
        for (user, uses) in (0..).zip(uses) {
            let is_static = |&&used: &&u32| relocatable && module.globals[used as usize].is_local();
            for &used in uses.globals.iter().filter(is_static) {
                users[used as usize].push((user, "with -r, a static stays with its users"));
            }
            for &callee in &uses.calls.direct {
                users[callee as usize].push((user, "GPU code stays with the functions it calls"));
            }
        }
        let is_single =
            |&index: &usize| !self.is_copied[index] && is_emitted(&module.globals[index]);
        let mut waiting: Vec<usize> = (0..uses.len()).filter(is_single).collect();
        while let Some(used) = waiting.pop() {
            for (user, reason) in std::mem::take(&mut users[used]) {
                self.tie(user, used as u32, reason);
                waiting.push(user as usize);
            }
        }
    }
}

/// A leading `\x01` tells LLVM to leave the name as it is.
fn symbol_name<'g>(global: &'g Global) -> &'g [u8] {
    global.name.strip_prefix(b"\x01").unwrap_or(&global.name)
}

/// The linker merges copies of these, so all still have one address and cost no space.
fn is_mergeable_string(module: &Module, global: &Global) -> bool {
    let Some(Value::Constant(content)) = global.content() else { return false };
    let is_one_element = || match global.fields[0] {
        Operand::Type(array) => {
            let array = module.types.get(array);
            let element = array.operands.get(1).and_then(|element| module.type_code(element));
            array.code == types::ARRAY && array.literal(0) == 1 && element == Some(types::INTEGER)
        }
        _ => false,
    };
    let code = module.constants.get(content).code;
    global.is_local()
        && global.is_plain_constant()
        && global.comdat.is_none()
        && (code == constant::C_STRING || code == constant::NULL && is_one_element())
}
