//! Finds the definitions that must share a partition, and those that may be copied.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::names::symbol_name;
use super::uses::{self, Uses, is_emitted};
use super::{Options, assembly, gpu, plan, strings, tables};
use crate::bitcode::codes::linkage;
use crate::ir::{Global, Kind, Module};

/// Compares an address with several others, which must all lie in one variable.
const BRANCH_FUNNEL: &[u8] = b"llvm.icall.branch.funnel";
/// On ARM, `DwarfEHPrepare` ends a cleanup differently under the personality with this name.
const CXX_PERSONALITY: &[u8] = b"__gxx_personality_v0";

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
    /// The names that assembly gives a value.
    pub assigned: HashSet<Vec<u8>>,
    pub forbids_splitting: Option<&'static str>,
}

impl Ties {
    pub fn find(module: &Module, uses: &[Uses], options: &Options) -> Result<Self> {
        let copies_strings = options.merges_strings && strings::target_allows_copies(module);
        let count = module.globals.len();
        let mut ties = Self {
            parents: (0..=count as u32).collect(),
            reasons: BTreeMap::new(),
            is_copied: module
                .globals
                .iter()
                .map(|global| copies_strings && strings::is_mergeable(module, global))
                .collect(),
            keeps_name: vec![false; count],
            shared_assembly: Vec::new(),
            assigned: HashSet::default(),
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
        let listed: HashSet<&[u8]> = options.listed_names.iter().map(Vec::as_slice).collect();
        let is_listed =
            |global: &Global| global.is_local() && listed.contains(symbol_name(&global.name));
        ties.keeps_name = module.globals.iter().map(is_listed).collect();
        ties.tie_unreachable(module, uses, options);
        assembly::tie(module, uses, &mut ties);
        tables::tie(module, uses, &mut ties)?;
        if is_gpu {
            gpu::tie(module, uses, &mut ties);
        }
        if is_gpu || options.relocatable {
            ties.tie_users(module, uses, options.relocatable);
        }
        Ok(ties)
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

    pub fn forbid_copies(&mut self, member: u32) {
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
        }
    }

    /// Ties users to definitions that would not work under the name that another object needs.
    fn tie_unreachable(&mut self, module: &Module, uses: &[Uses], options: &Options) {
        let is_arm = module.triple.starts_with(b"arm") || module.triple.starts_with(b"thumb");
        let is_listed = self.keeps_name.clone();
        let reason = |index: u32| {
            let global = &module.globals[index as usize];
            // `LowerEmuTLS` makes symbols for variables, and none for their aliases.
            if global.is_thread_local()
                && (global.kind == Kind::Alias || plan::needs_alias(module, index, options))
            {
                Some("an alias of a thread-local stays with its users")
            } else if is_arm && global.is_local() && *global.name == *CXX_PERSONALITY {
                Some("a personality that is known by name stays with its users")
            } else if is_listed[index as usize] {
                Some("a static that an option names stays with its users")
            } else {
                None
            }
        };
        for (user, uses) in (0..).zip(uses) {
            for &used in
                uses.globals.iter().filter(|&&used| is_emitted(&module.globals[used as usize]))
            {
                reason(used).into_iter().for_each(|reason| self.tie(user, used, reason));
            }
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
