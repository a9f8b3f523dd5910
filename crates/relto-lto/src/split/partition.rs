//! Puts one partition together, as the plan says.
//!
//! `SplitModule` in `Transforms/Utils/SplitModule.cpp` does this with `CloneModule`.

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use relto_bitcode::codes::{constant, linkage, metadata, types};
use relto_bitcode::ir::{
    Coding, Excerpt, Global, Kind, Module, Operand, Surroundings, Value, field, write,
};

use super::debug::{DebugInfo, nodes};
use super::lines::Lines;
use super::objects::Seam;
use super::options::{Options, Stage};
use super::plan::{CALL_PROFILE, Plan};
use super::sequence::{PartitionId, PlannedPartition};
use super::uses::{Uses, attached, is_emitted};
use super::{gpu, names};

/// Named metadata that is written into the object, and that one object must have.
const FIRST_PARTITION_ONLY: [&str; 10] = [
    gpu::PRINTF_FORMATS,
    "llvm.ident",
    "llvm.commandline",
    "llvm.dependent-libraries",
    "llvm.linker.options",
    "llvm.embedded.objects",
    "llvm.stats",
    "cfi.functions",
    "aliases",
    "symvers",
];

pub struct Partition {
    /// Stable across edits, unique, and safe as a file name.
    pub label: String,
    /// For people.
    pub title: String,
    pub bitcode: Vec<u8>,
    /// To be restored in its object.
    pub lines: Lines,
}

pub struct Whole<'m> {
    pub module: &'m Module<'m>,
    pub uses: &'m [Uses],
    pub debug: &'m DebugInfo,
    pub plan: &'m Plan,
    pub options: &'m Options<'m>,
}

/// The whole module as one partition sees it.
struct View<'m> {
    whole: &'m Whole<'m>,
    id: PartitionId,
    planned: &'m PlannedPartition,
    /// The globals that its variables point to.
    in_data: HashSet<u32>,
}

impl<'m> Whole<'m> {
    pub fn partition(&'m self, id: PartitionId) -> Result<(Partition, Seam)> {
        let planned = &self.plan.partitions[id];
        let global = |&index: &u32| &self.module.globals[index as usize];
        let variables =
            planned.definitions.iter().filter(|index| global(index).kind == Kind::Variable);
        let in_data =
            variables.flat_map(|&index| &self.uses[index as usize].globals).copied().collect();
        let view = View { whole: self, id, planned, in_data };
        let mut excerpt = view.excerpt()?;
        let lines =
            if self.options.hides_lines { Lines::hide(&mut excerpt) } else { Lines::default() };
        let bitcode = write::thin_module(&excerpt)?;
        let mut definitions = planned.definitions.iter().map(global);
        let title =
            match definitions.clone().find(|global| global.has_body()).or(definitions.next()) {
                Some(global) => String::from_utf8_lossy(&global.name).into_owned(),
                None if self.debug.is_present() => "debug information".into(),
                None => "no code".into(),
            };
        Ok((Partition { label: planned.label.clone(), title, bitcode, lines }, view.seam(&excerpt)))
    }
}

impl<'m> Surroundings<'m> for View<'m> {
    fn declaration(&self, index: u32) -> Option<Global<'m>> {
        let Whole { module, plan, debug, options, .. } = *self.whole;
        let global = &module.globals[index as usize];
        if !global.is_definition() {
            return Some(global.clone());
        }
        let is_shadow = plan.shadowed.contains_key(&index);
        // A string that is copied may be dropped wherever it is defined.
        let is_copied = plan.is_copied.get(index as usize) == Some(&true);
        if global.is_local() && !is_shadow || is_copied && options.stage == Stage::Tail {
            return None;
        }
        let mut declaration = if is_shadow { global.clone() } else { global.declaration(module) };
        match plan.direct_aliases.get(&index) {
            // Pointers in data are open to interposition, as they are without partitions.
            Some(_) if self.in_data.contains(&index) => declaration.set_dso_local(false),
            Some(&alias) => {
                declaration.name = module.globals[alias as usize].name.clone();
                declaration.make_hidden();
            }
            None => {}
        }
        // Described beside its users, a static cannot be mistaken for another of its name.
        let described = attached(&global.attachments, debug.kind);
        let is_here = plan.homes.get(index as usize) == Some(&Some(self.id));
        let statics = described.filter(|&node| {
            debug.is_present() && !is_here && nodes::is_scoped_variable(module, node)
        });
        declaration.attachments = statics.flat_map(|node| attachment(debug.kind, node)).collect();
        Some(declaration)
    }

    fn stand_in(&self, node: u32) -> u32 {
        self.whole.debug.stand_in(node, &self.planned.units)
    }
}

impl<'m> View<'m> {
    fn excerpt(&'m self) -> Result<Excerpt<'m>> {
        let Whole { module, plan, uses, debug, options } = *self.whole;
        let mut excerpt = Excerpt::new(module, self);
        excerpt.assembly.clone_from(if self.id == PartitionId::FIRST {
            &module.assembly
        } else {
            &plan.shared_assembly
        });
        let own = &self.planned.definitions;
        let is_home = |&&index: &&u32| plan.homes[index as usize] == Some(self.id);
        let for_debugger = |index| plan.debug_symbols.get(index).filter(|&symbol| symbol != index);
        let aliases = own.iter().filter_map(|index| plan.direct_aliases.get(index));
        let echoed = own.iter().filter(is_home).filter(|_| options.stage != Stage::Tail);
        let real = own.iter().map(|index| plan.shadowed.get(index).unwrap_or(index));
        let all = real.chain(aliases).chain(echoed.filter_map(for_debugger));
        let mut definitions: Vec<_> = all.map(|&index| (index, self.definition(index))).collect();
        for &index in &self.planned.available {
            let declaration = self.declaration(index).context("a copy's original is a static")?;
            definitions.push((index, module.globals[index as usize].copy_behind(declaration)));
        }
        for (index, members) in &self.planned.used {
            if Some(*index) != plan.kept_list {
                definitions.extend(list(&mut excerpt, *index, members).map(|list| (*index, list)));
            }
        }
        excerpt.define(definitions)?;
        plan.declared.iter().try_for_each(|&index| excerpt.declare(index).map(drop))?;
        self.add_named_metadata(&mut excerpt)?;
        if debug.is_present() {
            self.declare_callees(&mut excerpt)?;
            let subprograms = own.iter().filter_map(|&index| uses[index as usize].subprogram);
            debug.complete(&mut excerpt, &self.planned.units, subprograms, &plan.debug_symbols)?;
        }
        plan.kept_list.map_or(Ok(()), |index| self.keep_described(&mut excerpt, index))?;
        self.rename(&mut excerpt);
        Ok(excerpt)
    }

    fn seam(&self, excerpt: &Excerpt) -> Seam {
        let Whole { module, plan, .. } = *self.whole;
        let definitions = excerpt.globals.iter().zip(excerpt.origins());
        let definitions = definitions.filter(|(global, _)| is_emitted(global));
        let shadows = self.planned.definitions.iter().filter(|own| plan.shadowed.contains_key(own));
        let shadows = shadows.map(|index| (&module.globals[*index as usize], index));
        let named = definitions.clone().filter(|(_, index)| !plan.shadowed.contains_key(index));
        let old_names = named.chain(shadows).filter_map(|(global, index)| {
            let old =
                plan.old_names.get(index).map_or(&*module.globals[*index as usize].name, |old| old);
            let is_symbol = global.linkage() != linkage::PRIVATE;
            (is_symbol && *old != *global.name)
                .then(|| (names::symbol_name(&global.name).into(), names::symbol_name(old).into()))
        });
        let functions =
            definitions.filter(|(global, _)| global.has_body()).map(|(_, &index)| index);
        // Module-level assembly comes before any function.
        let first = functions.clone().min().filter(|_| self.id != PartitionId::FIRST).unwrap_or(0);
        Seam {
            old_names: old_names.collect(),
            functions: first..functions.max().map_or(first, |last| last + 1),
        }
    }

    fn definition(&self, index: u32) -> Global<'m> {
        let Whole { module, plan, debug, options, .. } = *self.whole;
        let mut global = module.globals[index as usize].clone();
        if plan.is_copied.get(index as usize) == Some(&true) && options.stage != Stage::Tail {
            global.comdat = None;
            if !global.is_local() {
                global.make_internal();
            }
        }
        // Merged string literals carry the places of them all, from all over the program.
        let mut has_room = plan.homes.get(index as usize) == Some(&Some(self.id));
        let is_kept = |pair: &&[Operand]| {
            let place = attached(pair, debug.kind)
                .find(|&node| debug.is_present() && nodes::variable_name(module, node).is_none());
            place.is_none() || std::mem::take(&mut has_room)
        };
        global.attachments =
            global.attachments.chunks(2).filter(is_kept).flatten().copied().collect();
        global
    }

    /// The optimiser drops a declaration that no code uses, and with it a debugger's way to the
    /// static. `index` is that of `llvm.compiler.used`.
    fn keep_described(&self, excerpt: &mut Excerpt<'m>, index: u32) -> Result<()> {
        let homes = &self.whole.plan.homes;
        let share = self.planned.used.iter().filter(|(list, _)| *list == index);
        let mut members: Vec<Value> = share.flat_map(|(_, members)| members).copied().collect();
        for (global, &origin) in excerpt.globals.iter().zip(excerpt.origins()) {
            let is_in_module = homes.get(origin as usize).is_none_or(Option::is_some);
            let is_described = global.kind == Kind::Variable && !global.attachments.is_empty();
            if is_in_module && is_described && !is_emitted(global) && global.address_space() == 0 {
                members.push(Value::Global(origin));
            }
        }
        list(excerpt, index, &members).map_or(Ok(()), |list| excerpt.define_list(index, list))
    }

    fn add_named_metadata(&self, excerpt: &mut Excerpt<'m>) -> Result<()> {
        for (name, nodes) in &self.whole.module.named_nodes {
            let is_for_first = FIRST_PARTITION_ONLY.iter().any(|only| only.as_bytes() == name);
            let nodes = match &name[..] {
                b"llvm.dbg.cu" => continue,
                _ if is_for_first && self.id != PartitionId::FIRST => continue,
                b"llvm.module.flags" => {
                    nodes.iter().map(|&flag| self.flag(excerpt, flag)).collect()
                }
                _ => nodes.clone(),
            };
            excerpt.add_named(name, nodes)?;
        }
        Ok(())
    }

    /// The call graph profile keeps the calls that start here.
    fn flag(&self, excerpt: &mut Excerpt<'m>, node: u32) -> u32 {
        let module = self.whole.module;
        let flag = module.nodes.get(node);
        let is_profile = flag.node(field::FLAG_KEY).and_then(|key| module.string(key))
            == Some(CALL_PROFILE.as_bytes());
        let (true, &[behaviour, key, _]) = (is_profile, flag.operands) else { return node };
        let calls = self.planned.calls.iter().filter(|&&(_, callee)| excerpt.can_name(callee));
        let calls: Vec<u32> = calls.map(|&(edge, _)| edge).collect();
        let calls = excerpt.add_tuple(calls);
        excerpt.add_node(metadata::TUPLE, [behaviour, key, Operand::optional(calls)])
    }

    fn declare_callees(&self, excerpt: &mut Excerpt<'m>) -> Result<()> {
        let Whole { uses, debug, options, .. } = *self.whole;
        for place in 0..excerpt.globals.len() {
            let global = &excerpt.globals[place];
            let subprogram =
                uses.get(excerpt.origins()[place] as usize).and_then(|uses| uses.subprogram);
            // The caller replaces suffixes in symbols, and cannot in debug strings.
            let is_final = options.suffixes.is_empty() || !names::has_suffix(&global.name);
            if let Some(subprogram) = subprogram.filter(|_| !global.is_definition() && is_final) {
                let declaration = nodes::declare_callee(excerpt, subprogram, global.name.to_vec());
                excerpt.attach(place, debug.kind, declaration)?;
            }
        }
        Ok(())
    }

    fn rename(&self, excerpt: &mut Excerpt<'m>) {
        let Whole { plan, options, .. } = *self.whole;
        let label = format!("{}{}", options.tag, self.planned.label);
        names::renumber(excerpt, &label, |index| {
            plan.keeps_name.get(index as usize) != Some(&true)
                && !plan.shadowed.contains_key(&index)
        });
        let suffixes: HashMap<u64, u64> = options.suffixes.iter().copied().collect();
        for (name, _) in &mut excerpt.comdats {
            if let Some(respelt) = names::respelt(name, &suffixes) {
                *name = respelt;
            }
        }
    }
}

/// The module's `llvm.used` or its like, with these members; `None` if there are none.
fn list<'m>(excerpt: &mut Excerpt<'m>, index: u32, members: &[Value]) -> Option<Global<'m>> {
    let module = excerpt.module;
    let mut list = module.globals[index as usize].clone();
    let (Operand::Type(array), [_, ..]) = (list.fields[field::VALUE_TYPE], members) else {
        return None;
    };
    let element = module.types.get(array).operands.get(field::ARRAY_ELEMENT).copied();
    let length = Operand::Literal(members.len() as u64);
    let array = excerpt.add_type(types::ARRAY, [length].into_iter().chain(element));
    let members = members.iter().map(|&member| Operand::Value(member, Coding::Absolute));
    let content = excerpt
        .add_constant(constant::AGGREGATE, [Operand::Type(array)].into_iter().chain(members));
    list.set_initialiser(array, content);
    Some(list)
}

fn attachment(kind: u64, node: u32) -> [Operand; 2] {
    [Operand::Literal(kind), Operand::Node(node, Coding::Absolute)]
}
