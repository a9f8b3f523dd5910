//! Decides what each partition defines, and renames the statics that cross between them.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use relto_bitcode::codes::{linkage, types};
use relto_bitcode::ir::{Kind, Module, Operand, Value, field};

use super::clusters::Clusters;
use super::copies::Copies;
use super::debug::DebugInfo;
use super::interposition::{needs_alias, torn_references};
use super::names::{SharedNames, symbol_name};
use super::options::{Options, Stage};
use super::sequence::{Homes, PartitionId, Partitions, Sequence};
use super::uses::{self, Uses};
use super::{optimiser, shadows};

pub const CALL_PROFILE: &str = "CG Profile";

pub struct Plan {
    pub partitions: Partitions,
    pub homes: Homes,
    pub is_copied: Vec<bool>,
    pub keeps_name: Vec<bool>,
    /// The hidden alias by which other partitions reach an exported definition directly.
    pub direct_aliases: HashMap<u32, u32>,
    /// The symbol by which other partitions' debug information gives a static's address.
    pub debug_symbols: HashMap<u32, u32>,
    /// The names that shared statics had.
    pub old_names: HashMap<u32, Vec<u8>>,
    /// The real variable behind each shadow.
    pub shadowed: HashMap<u32, u32>,
    /// What every partition declares.
    pub declared: Vec<u32>,
    /// These two are as `Seams` has them.
    pub shared: HashSet<Vec<u8>>,
    pub exports: HashMap<Vec<u8>, Vec<u8>>,
    may_have_shadow: Vec<bool>,
    /// Each symbol that the whole module lacks, with the global that has a name for its place.
    added: Vec<(u32, Option<u32>)>,
    /// `llvm.compiler.used`, if the optimiser must be kept from dropping declarations.
    pub kept_list: Option<u32>,
    pub shared_assembly: Vec<u8>,
    pub kept_together: Vec<String>,
}

impl Plan {
    pub fn make(
        module: &mut Module,
        uses: &[Uses],
        mut clusters: Clusters,
        copies: &Copies,
        debug: &DebugInfo,
        options: &Options,
    ) -> Self {
        let (sequence, (partitions, homes)) = loop {
            let sequence = Sequence::of(module, uses, &mut clusters, debug);
            let cut = sequence.cut(module, uses, &clusters, options);
            let needs_alias = |index: u32| {
                !clusters.is_copied[index as usize] && needs_alias(module, index, options)
            };
            let torn = torn_references(module, uses, &cut.0, &cut.1, needs_alias);
            if torn.is_empty() {
                break (sequence, cut);
            }
            for (variable, target) in torn {
                clusters.join(
                    variable,
                    target,
                    "a pointer that can be interposed stays with its target",
                );
            }
        };
        let mut plan = Self {
            partitions,
            homes,
            direct_aliases: HashMap::default(),
            debug_symbols: HashMap::default(),
            old_names: HashMap::default(),
            shadowed: HashMap::default(),
            declared: match options.stage {
                Stage::Tail => optimiser::library_namesakes(module),
                _ => Vec::new(),
            },
            shared: HashSet::default(),
            exports: HashMap::default(),
            added: Vec::new(),
            kept_list: (options.stage != Stage::Generate && debug.is_present())
                .then(|| module.compiler_used()),
            kept_together: clusters.report(),
            is_copied: clusters.is_copied,
            keeps_name: clusters.keeps_name,
            may_have_shadow: clusters.may_have_shadow,
            shared_assembly: clusters.shared_assembly,
        };
        for partition in &mut plan.partitions {
            partition.available = copies.reached_by(module, &partition.definitions);
        }
        plan.share_used_lists(module);
        plan.keep_calling_conventions(module, uses);
        plan.share_call_profile(module);
        let mut names = SharedNames::new(module, options.tag);
        if plan.partitions.len() > 1 && !options.relocatable {
            plan.expose_echoed(module, debug, options.stage, &mut names);
        }
        let crosses = plan.crossing(uses, copies, options.stage);
        plan.expose_crossing(module, &crosses, &sequence, options, &mut names);
        if options.stage == Stage::Tail {
            plan.share_strings(module, copies, &mut names);
            for listed in uses::listed(module) {
                plan.shared.remove(&*module.globals[listed as usize].name);
            }
        }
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
            self.partitions
                .iter_mut()
                .for_each(|partition| partition.used.push((list, Vec::new())));
            for member in members {
                let Some(global) = uses::named_global(module, member) else { continue };
                let home = self.homes[global as usize].unwrap_or(PartitionId::FIRST);
                if let Some((_, share)) = self.partitions[home].used.last_mut() {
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
        for partition in &mut self.partitions {
            let calls_here: HashSet<u32> = partition
                .definitions
                .iter()
                .flat_map(|&caller| &uses[caller as usize].calls.tail)
                .copied()
                .collect();
            for &copy in partition
                .definitions
                .iter()
                .filter(|&&index| is_tail_called[index as usize] && !calls_here.contains(&index))
            {
                let list = *list.get_or_insert_with(|| module.compiler_used());
                match partition.used.iter_mut().find(|(own, _)| *own == list) {
                    Some((_, members)) => members.push(Value::Global(copy)),
                    None => partition.used.push((list, vec![Value::Global(copy)])),
                }
            }
        }
    }

    fn share_call_profile(&mut self, module: &Module) {
        const CALLER: usize = 0;
        const CALLEE: usize = 1;
        let edges = module.flag_node(CALL_PROFILE).map(|edges| module.nodes.get(edges));
        for edge in edges.into_iter().flat_map(|edges| edges.nodes()) {
            let end = |position| {
                let wrapper = module.nodes.get(module.nodes.get(edge).node(position)?);
                uses::named_global(module, wrapper.values().next()?)
            };
            if let (Some(caller), Some(callee)) = (end(CALLER), end(CALLEE))
                && let Some(home) = self.homes[caller as usize]
            {
                self.partitions[home].calls.push((edge, callee));
            }
        }
    }

    /// An alias leaves the static, its section and its users as they are without `-g`.
    fn expose_echoed(
        &mut self,
        module: &mut Module,
        debug: &DebugInfo,
        stage: Stage,
        names: &mut SharedNames,
    ) {
        let byte = module.types.push(types::INTEGER, [Operand::Literal(8)]);
        for (unit, index) in debug.echoed_globals() {
            let global = &module.globals[index as usize];
            let keeps_name = self.keeps_name[index as usize];
            // `GlobalOpt` gives a static the name of its alias, so there the static crosses too.
            let needs_no_alias = matches!(stage, Stage::Optimise { .. })
                && (global.kind == Kind::Variable || keeps_name);
            if global.is_thread_local() || needs_no_alias {
                // A thread-local can have no alias, so it crosses itself.
                self.debug_symbols.extend((!keeps_name).then_some((index, index)));
            } else if let Entry::Vacant(symbol) = self.debug_symbols.entry(index) {
                let mut alias = global.hidden_alias(index, names.for_debugger(global, unit));
                // Even for a function, others must declare it as a variable.
                alias.fields[field::VALUE_TYPE] = Operand::Type(byte);
                self.added.push((module.globals.len() as u32, Some(index)));
                symbol.insert(module.globals.len() as u32);
                // The tail would take an alias for a use, so there the object gets it afterwards.
                if stage == Stage::Tail {
                    let target = self.with_symbol(module, index as usize, unit, names);
                    self.exports.insert(target, alias.name.to_vec());
                }
                module.globals.push(alias);
            }
        }
    }

    /// A static's symbol. One that is private gets a symbol that the output will lack.
    fn with_symbol(
        &mut self,
        module: &mut Module,
        index: usize,
        unit: &[u8],
        names: &mut SharedNames,
    ) -> Vec<u8> {
        let global = &mut module.globals[index];
        if global.linkage() == linkage::PRIVATE {
            global.name = names.for_debugger(global, unit).into();
            global.make_internal();
            self.keeps_name[index] = true;
            self.added.push((index as u32, None));
        }
        symbol_name(&global.name).into()
    }

    /// For each global, whether a partition other than its home names it.
    fn crossing(&self, uses: &[Uses], copies: &Copies, stage: Stage) -> Vec<bool> {
        let is_echoed = |index: u32| {
            let symbol = self.debug_symbols.get(&index);
            symbol.is_some_and(|&symbol| symbol == index || matches!(stage, Stage::Optimise { .. }))
        };
        let mut crosses: Vec<bool> = (0..uses.len() as u32).map(is_echoed).collect();
        for (id, partition) in self.partitions.iter_enumerated() {
            let own = partition.definitions.iter().map(|&user| &uses[user as usize]);
            let users = own.chain(partition.available.iter().map(|&copy| copies.uses_of(copy)));
            for &used in users.flat_map(|uses| &uses.globals) {
                let used = used as usize;
                crosses[used] |=
                    !self.is_copied[used] && self.homes[used].is_some_and(|home| home != id);
            }
        }
        crosses
    }

    fn expose_crossing(
        &mut self,
        module: &mut Module,
        crosses: &[bool],
        sequence: &Sequence,
        options: &Options,
        names: &mut SharedNames,
    ) {
        for index in (0..crosses.len()).filter(|&index| crosses[index]) {
            if options.stage != Stage::Generate {
                module.globals[index].keep_if_unused();
            }
            let global = &module.globals[index];
            let neighbour = sequence.neighbour(index);
            if global.is_local() {
                let name = names.next(module, global, neighbour);
                self.shared.insert(name.clone());
                self.expose(module, index, name);
                if self.may_have_shadow[index] {
                    self.shadowed.insert(index as u32, shadows::cast(module, index));
                }
            } else if needs_alias(module, index as u32, options) {
                let alias =
                    global.hidden_alias(index as u32, names.next(module, global, neighbour));
                self.added.push((module.globals.len() as u32, Some(index as u32)));
                self.direct_aliases.insert(index as u32, module.globals.len() as u32);
                module.globals.push(alias);
            }
        }
    }

    fn expose(&mut self, module: &mut Module, index: usize, name: Vec<u8>) {
        let global = &mut module.globals[index];
        if global.linkage() == linkage::PRIVATE {
            self.added.push((index as u32, None));
        } else {
            self.old_names.insert(index as u32, global.name.to_vec());
        }
        global.name = name.into();
        global.make_hidden();
    }

    /// Gives the copies of a string one weak symbol. The tail does not realign such a definition,
    /// and drops it where it is not used.
    fn share_strings(&mut self, module: &mut Module, copies: &Copies, names: &mut SharedNames) {
        let mut holders = vec![0u32; self.is_copied.len()];
        let is_copied = |index: &u32| self.is_copied[*index as usize];
        for partition in &mut self.partitions {
            let mut held: HashSet<u32> = partition.definitions.iter().copied().collect();
            let named = partition.available.iter().flat_map(|&copy| &copies.uses_of(copy).globals);
            let missing = named.copied().filter(|used| is_copied(used) && held.insert(*used));
            partition.definitions.extend(missing);
            held.into_iter().filter(is_copied).for_each(|index| holders[index as usize] += 1);
        }
        for index in (0..holders.len()).filter(|&index| holders[index] > 1) {
            let name = names.for_string(module, &module.globals[index]);
            self.expose(module, index, name);
            module.globals[index].fields[field::LINKAGE] = Operand::Literal(linkage::LINK_ONCE_ODR);
        }
    }
}
