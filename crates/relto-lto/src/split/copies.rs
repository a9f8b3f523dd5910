//! Chooses what a partition carries `available_externally`, so that the optimiser can inline a small
//! function, or fold a constant, that is defined elsewhere.
//!
//! Such a copy is never emitted, so each definition still has one address. ThinLTO's own importer
//! (`Transforms/IPO/FunctionImport.cpp`) does the same between modules.

use foldhash::HashSet;
use relto_base::graph;
use relto_bitcode::codes::attribute_kind::{ALWAYS_INLINE, NO_INLINE};
use relto_bitcode::ir::{Global, Kind, Module, Value};

use super::clusters::Clusters;
use super::interposition::needs_alias;
use super::optimiser::shares_address;
use super::options::{Options, Stage};
use super::sequence::Partitions;
use super::uses::{Uses, is_emitted};
use crate::thin::inlined::remarks::{Inlinings, mark};

/// In elements. Each partition that reaches a constant must write, digest and parse it.
const LARGEST_CONSTANT: usize = 1024;

pub struct Copies<'u> {
    own: &'u [Uses],
    /// Of what the module itself has only `available_externally`.
    imported: &'u [Uses],
    is_allowed: Vec<bool>,
}

impl<'u> Copies<'u> {
    pub fn choose(
        module: &Module,
        own: &'u [Uses],
        imported: &'u [Uses],
        clusters: &Clusters,
        options: &Options,
    ) -> Self {
        let mut copies = Self { own, imported, is_allowed: vec![false; own.len()] };
        let largest_copy = match options.stage {
            Stage::Generate => return copies,
            Stage::Tail => None,
            Stage::Optimise { largest_copy } => Some(largest_copy),
        };
        let all = || (0..).zip(&module.globals);
        let variables = all().filter(|(_, global)| global.kind == Kind::Variable);
        let in_data: HashSet<u32> =
            variables.flat_map(|(index, _)| &copies.uses_of(index).globals).copied().collect();
        // Only its home can name it, or code and data must name it differently.
        let is_tied = |index: u32| {
            let global = &module.globals[index as usize];
            (clusters.keeps_name[index as usize] || options.relocatable) && global.is_local()
                || shares_address(module, index)
                || options.stage == Stage::Tail && is_emitted(global) && !global.is_final()
                || needs_alias(module, index, options)
                    && (in_data.contains(&index) || global.is_thread_local())
        };
        let labelled: HashSet<u32> = own.iter().flat_map(|uses| &uses.labels_of).copied().collect();
        let is_allowed = |(index, global): (u32, &Global)| {
            let uses = copies.uses_of(index);
            let is_small = match global.kind {
                Kind::Variable => global.is_constant() && size(module, global) <= LARGEST_CONSTANT,
                Kind::Function if module.has_attribute(global, NO_INLINE) => false,
                Kind::Function => largest_copy.is_some_and(|largest| {
                    uses.weight <= largest || module.has_attribute(global, ALWAYS_INLINE)
                }),
                Kind::Alias | Kind::Ifunc => false,
            };
            let is_movable = uses.assembly.is_empty()
                && uses.labels_of.is_empty()
                && !labelled.contains(&index)
                && !uses.adds_to_table
                && global.collector.is_empty();
            global.is_definition()
                && global.is_final()
                && !clusters.is_copied[index as usize]
                && is_small
                && is_movable
                && !is_tied(index)
                && !uses.globals.iter().any(|&used| is_tied(used))
        };
        copies.is_allowed = all().map(is_allowed).collect();
        copies
    }

    pub fn uses_of(&self, index: u32) -> &Uses {
        let imported = self.imported.get(index as usize).filter(|uses| uses.weight > 0);
        imported.unwrap_or(&self.own[index as usize])
    }

    /// The copies for a partition with these definitions, in order of first use.
    pub fn reached_by(&self, module: &Module, definitions: &[u32]) -> Vec<u32> {
        let is_code = |index: u32| module.globals[index as usize].kind == Kind::Function;
        // A table names many functions, of which few are ever called directly.
        let copies = |user: u32| {
            let used = self.uses_of(user).globals.iter().copied();
            used.filter(move |&used| {
                self.is_allowed[used as usize] && (is_code(user) || !is_code(used))
            })
        };
        graph::reachable(definitions.iter().copied(), copies).split_off(definitions.len())
    }

    /// As if each function had inlined all the copies in its partition.
    pub fn inlinings(module: &Module, partitions: &Partitions) -> Inlinings {
        let mark_of = |index: u32| mark(&module.globals[index as usize].name);
        let is_code = |index: &&u32| module.globals[**index as usize].has_body();
        let mut inlinings = Inlinings::default();
        for partition in partitions {
            for &caller in partition.definitions.iter().filter(is_code) {
                let copies = partition.available.iter().filter(is_code);
                copies.for_each(|&copy| inlinings.add(mark_of(caller), mark_of(copy)));
            }
        }
        inlinings
    }
}

fn size(module: &Module, variable: &Global) -> usize {
    let parts = module.ingredients(variable.content()).into_iter().filter_map(Value::constant);
    let records = parts.map(|part| module.constants.get(part));
    records.map(|record| module.data(record).map_or(record.operands.len(), |all| all.count())).sum()
}
