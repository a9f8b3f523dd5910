//! Decides what each partition defines, and renames the statics that cross between them.

use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::Options;
use super::debug::DebugInfo;
use super::names::{SharedNames, symbol_name};
use super::sequence::{NOWHERE, Sequence};
use super::ties::Ties;
use super::uses::{self, Uses};
use crate::bitcode::codes::{linkage, types};
use crate::ir::{Kind, Module, Operand, Value};

pub const CALL_PROFILE: &str = "CG Profile";

#[derive(Default)]
pub struct Part {
    pub label: String,
    /// Its own in the module's order, then copies in order of first use.
    pub definitions: Vec<u32>,
    /// The compile units whose types and other leftovers it describes.
    pub units: Range<usize>,
    /// Its share of each of `llvm.used` and `llvm.compiler.used`.
    pub used: Vec<(u32, Vec<Value>)>,
    /// The edges of the call graph profile that start here, each with its callee.
    pub calls: Vec<(u32, u32)>,
    pub weight: u64,
}

pub struct Plan {
    pub parts: Vec<Part>,
    /// For each definition, the partition that has it, or its first copy.
    pub homes: Vec<u32>,
    pub is_copied: Vec<bool>,
    pub keeps_name: Vec<bool>,
    /// The hidden alias by which other partitions reach an exported definition directly.
    pub direct_aliases: HashMap<u32, u32>,
    /// The symbol by which other partitions' debug information gives a static's address.
    pub debug_symbols: HashMap<u32, u32>,
    /// The names that shared statics had.
    pub old_names: HashMap<u32, Vec<u8>>,
    /// Each symbol that the whole module lacks, with the global that has a name for its place.
    added: Vec<(u32, Option<u32>)>,
    pub shared_assembly: Vec<u8>,
    pub kept_together: Vec<String>,
}

impl Plan {
    pub fn make(
        module: &mut Module,
        uses: &[Uses],
        mut ties: Ties,
        debug: &DebugInfo,
        options: &Options,
    ) -> Self {
        let (sequence, (parts, homes)) = loop {
            let sequence = Sequence::of(module, uses, &mut ties, debug);
            let cut = sequence.cut(module, uses, &ties, options);
            let needs_alias =
                |index: u32| !ties.is_copied[index as usize] && needs_alias(module, index, options);
            let torn = torn_references(module, uses, &cut.0, &cut.1, needs_alias);
            if torn.is_empty() {
                break (sequence, cut);
            }
            for (variable, target) in torn {
                ties.tie(
                    variable,
                    target,
                    "a pointer that can be interposed stays with its target",
                );
            }
        };
        let mut plan = Self {
            parts,
            homes,
            direct_aliases: HashMap::default(),
            debug_symbols: HashMap::default(),
            old_names: HashMap::default(),
            added: Vec::new(),
            kept_together: ties.report(),
            is_copied: ties.is_copied,
            keeps_name: ties.keeps_name,
            shared_assembly: ties.shared_assembly,
        };
        plan.share_used_lists(module);
        plan.keep_calling_conventions(module, uses);
        plan.share_call_profile(module);
        let mut names = SharedNames::new(module, options.tag);
        if plan.parts.len() > 1 && !options.relocatable {
            plan.expose_echoed(module, debug, &mut names);
        }
        plan.expose_crossing(module, uses, &sequence, options, &mut names);
        plan
    }

    /// The symbols that the whole module lacks, each with any old name for the same place.
    pub fn additions<'a>(
        &'a self,
        module: &'a Module,
    ) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let name = |index: u32| &*module.globals[index as usize].name;
        self.added.iter().map(move |&(symbol, target)| {
            let old = target.map(|at| self.old_names.get(&at).map_or(name(at), |old| old));
            (name(symbol), symbol_name(old.unwrap_or_default()))
        })
    }

    fn share_used_lists(&mut self, module: &Module) {
        for (list, members) in uses::used_lists(module) {
            self.parts.iter_mut().for_each(|part| part.used.push((list, Vec::new())));
            for member in members {
                let Some(global) = uses::named_global(module, member) else { continue };
                let home = Some(self.homes[global as usize]).filter(|&home| home != NOWHERE);
                if let Some((_, share)) = self.parts[home.unwrap_or(0) as usize].used.last_mut() {
                    share.push(member);
                }
            }
        }
    }

    /// LLVM lets a static GPU function skip saving registers unless it sees a `tail` call to it, or
    /// any use but a call. A partition may lack the call, so it gets the other use.
    fn keep_calling_conventions(&mut self, module: &mut Module, uses: &[Uses]) {
        let mut is_tail_called = vec![false; uses.len()];
        uses.iter()
            .flat_map(|uses| &uses.calls.tail)
            .for_each(|&callee| is_tail_called[callee as usize] = true);
        let mut list = None;
        for part in &mut self.parts {
            let calls_here: HashSet<u32> = part
                .definitions
                .iter()
                .flat_map(|&caller| &uses[caller as usize].calls.tail)
                .copied()
                .collect();
            for &copy in part
                .definitions
                .iter()
                .filter(|&&index| is_tail_called[index as usize] && !calls_here.contains(&index))
            {
                let list = *list.get_or_insert_with(|| module.compiler_used());
                match part.used.iter_mut().find(|(own, _)| *own == list) {
                    Some((_, members)) => members.push(Value::Global(copy)),
                    None => part.used.push((list, vec![Value::Global(copy)])),
                }
            }
        }
    }

    fn share_call_profile(&mut self, module: &Module) {
        let edges = module.flag_node(CALL_PROFILE).map(|edges| module.nodes.get(edges));
        for edge in edges.into_iter().flat_map(|edges| edges.nodes()) {
            let end = |position| {
                let wrapper = module.nodes.get(module.nodes.get(edge).node(position)?);
                uses::named_global(module, wrapper.values().next()?)
            };
            if let (Some(caller), Some(callee)) = (end(0), end(1))
                && let Some(part) = self.parts.get_mut(self.homes[caller as usize] as usize)
            {
                part.calls.push((edge, callee));
            }
        }
    }

    /// An alias leaves the static, its section and its users as they are without `-g`.
    fn expose_echoed(&mut self, module: &mut Module, debug: &DebugInfo, names: &mut SharedNames) {
        let byte = module.types.push(types::INTEGER, [Operand::Literal(8)]);
        for (unit, index) in debug.echoed_globals() {
            let global = &module.globals[index as usize];
            if global.is_thread_local() {
                // It can have no alias, so it crosses itself.
                self.debug_symbols
                    .extend((!self.keeps_name[index as usize]).then_some((index, index)));
            } else if let Entry::Vacant(symbol) = self.debug_symbols.entry(index) {
                let mut alias = global.hidden_alias(index, names.for_debugger(global, unit));
                // Even for a function, others must declare it as a variable.
                alias.fields[0] = Operand::Type(byte);
                self.added.push((module.globals.len() as u32, Some(index)));
                symbol.insert(module.globals.len() as u32);
                module.globals.push(alias);
            }
        }
    }

    fn expose_crossing(
        &mut self,
        module: &mut Module,
        uses: &[Uses],
        sequence: &Sequence,
        options: &Options,
        names: &mut SharedNames,
    ) {
        let is_own_symbol = |index: u32| self.debug_symbols.get(&index) == Some(&index);
        let mut crosses: Vec<bool> = (0..uses.len() as u32).map(is_own_symbol).collect();
        for (number, part) in (0..).zip(&self.parts) {
            for &used in part.definitions.iter().flat_map(|&user| &uses[user as usize].globals) {
                let used = used as usize;
                crosses[used] |=
                    !self.is_copied[used] && ![number, NOWHERE].contains(&self.homes[used]);
            }
        }
        for index in (0..uses.len()).filter(|&index| crosses[index]) {
            let global = &module.globals[index];
            let neighbour = sequence.neighbour(index);
            if global.is_local() {
                let name = names.next(global, neighbour);
                if global.linkage() == linkage::PRIVATE {
                    self.added.push((index as u32, None));
                } else {
                    self.old_names.insert(index as u32, global.name.to_vec());
                }
                module.globals[index].name = name.into();
                module.globals[index].make_hidden();
            } else if needs_alias(module, index as u32, options) {
                let alias = global.hidden_alias(index as u32, names.next(global, neighbour));
                self.added.push((module.globals.len() as u32, Some(index as u32)));
                self.direct_aliases.insert(index as u32, module.globals.len() as u32);
                module.globals.push(alias);
            }
        }
    }
}

/// In a shared library, LLVM reaches a `dso_local` export through a local label. A plain reference
/// from another object would be open to interposition, and the linker would refuse it.
pub fn needs_alias(module: &Module, index: u32, options: &Options) -> bool {
    let global = &module.globals[index as usize];
    options.is_pic
        && global.is_exported_and_bound_locally()
        && global.kind != Kind::Ifunc
        && module.flag("PIE Level").unwrap_or(0) == 0
}

/// Code reaches such an export by its alias and data by its name, but a partition has only one
/// declaration of it. Returns each variable and target for which a partition would need both.
fn torn_references(
    module: &Module,
    uses: &[Uses],
    parts: &[Part],
    homes: &[u32],
    needs_alias: impl Fn(u32) -> bool,
) -> Vec<(u32, u32)> {
    let mut torn = Vec::new();
    for (number, part) in (0..).zip(parts) {
        let references = part.definitions.iter().flat_map(|&user| {
            uses[user as usize].globals.iter().map(move |&target| (user, target))
        });
        let is_elsewhere = |target: u32| ![number, NOWHERE].contains(&homes[target as usize]);
        let (in_data, in_code): (Vec<_>, Vec<_>) = references
            .filter(|&(_, target)| is_elsewhere(target) && needs_alias(target))
            .partition(|&(user, _)| module.globals[user as usize].kind == Kind::Variable);
        let in_code: HashSet<u32> = in_code.into_iter().map(|(_, target)| target).collect();
        torn.extend(in_data.into_iter().filter(|(_, target)| in_code.contains(target)));
    }
    torn
}
