//! Keeps partitions from each describing the same types again.
//!
//! A function's debug information reaches most of the program's structs through pointers. So a
//! struct that `declarable` allows is described in one partition, and only declared in the others;
//! debuggers find it by name, as they do under clang's own type homing.
//! C gives each compile unit its own copy of a type, and equal copies count as one here.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use relto_bitcode::codes::metadata;
use relto_bitcode::ir::{Module, Operand, field};

use super::declarable;
use super::nodes::{DECLARATION_FLAG, is_declaration};
use super::shapes::Shapes;
use crate::split::options::Options;

#[derive(Default)]
pub struct Types {
    /// For each node, what a partition writes in its place.
    pub remapping: Vec<u32>,
    /// The definition behind each declaration that was made here.
    pub definitions: HashMap<u32, u32>,
}

impl Types {
    pub fn unify(module: &mut Module, options: &Options) -> Self {
        list_static_members(module);
        let composites: Vec<u32> = (0..module.nodes.len())
            .filter(|&node| module.nodes.get(node).code == metadata::COMPOSITE_TYPE)
            .collect();
        let mut shapes = Shapes::new(module);
        for &node in &composites {
            shapes.qualify(node, 0);
        }
        let defined: Vec<u32> = composites
            .into_iter()
            .filter(|&node| !is_declaration(module.nodes.get(node)))
            .collect();
        let classes = shapes.classify(&defined);
        let is_unique: Vec<bool> =
            defined.iter().map(|node| shapes.has_unique_name(*node)).collect();
        let mut met = HashSet::default();
        let firsts = (0..defined.len()).filter(|&at| is_unique[at] && met.insert(classes[at]));
        let homed = declarable::choose(module, firsts.map(|at| defined[at]).collect(), options);

        let mut types =
            Self { remapping: (0..module.nodes.len()).collect(), definitions: HashMap::default() };
        let mut chosen: HashMap<u32, u32> = HashMap::default();
        for ((node, class), is_unique) in defined.into_iter().zip(classes).zip(is_unique) {
            let scope = module.nodes.get(node).node(field::TYPE_SCOPE);
            if is_unique || scope.is_none() {
                types.remapping[node as usize] = *chosen.entry(class).or_insert_with(|| {
                    if !homed.contains(&node) {
                        return node;
                    }
                    let declaration = declare(module, node);
                    types.definitions.insert(declaration, node);
                    declaration
                });
            }
        }
        types
    }

    pub fn stand_in(&self, node: u32) -> u32 {
        self.remapping.get(node as usize).copied().unwrap_or(node)
    }
}

/// clang leaves `_vtable$` out of its class's members, so only a copy beside the table would have it.
fn list_static_members(module: &mut Module) {
    let mut classes: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    let variables = module.nodes.iter().filter(|record| record.code == metadata::GLOBAL_VARIABLE);
    for member in variables.filter_map(|variable| variable.node(field::GLOBAL_MEMBER)) {
        let class = module.nodes.get(member).node(field::TYPE_SCOPE);
        class.into_iter().for_each(|class| classes.entry(class).or_default().push(member));
    }
    for (class, mut members) in classes {
        let record = module.nodes.get(class);
        let is_defined = record.code == metadata::COMPOSITE_TYPE && module.is_distinct(class);
        let Some(list) = record.node(field::COMPOSITE_ELEMENTS).filter(|_| is_defined) else {
            continue;
        };
        let listed: Vec<u32> = module.nodes.get(list).nodes().collect();
        let mut seen: HashSet<u32> = listed.iter().copied().collect();
        members.retain(|&member| seen.insert(member));
        if !members.is_empty() {
            let all = listed.into_iter().chain(members).map(Operand::optional);
            let list = module.nodes.push(metadata::TUPLE, all);
            module.nodes.operands_mut(class)[field::COMPOSITE_ELEMENTS] = Operand::optional(list);
        }
    }
}

/// The size stays, as the code generator splits variables by it.
fn declare(module: &mut Module, definition: u32) -> u32 {
    let record = module.nodes.get(definition);
    let name = record.node(field::TYPE_NAME).and_then(|name| module.string(name));
    let spells_arguments = name.is_some_and(|name| name.contains(&b'<'));
    let operands: Vec<Operand> = (record.operands.iter().enumerate())
        .map(|(position, &operand)| match position {
            field::HEADER => Operand::Literal(record.literal(position) & !metadata::IS_DISTINCT),
            field::TYPE_FLAGS => Operand::Literal(DECLARATION_FLAG),
            field::COMPOSITE_TEMPLATE_PARAMETERS if spells_arguments => Operand::NONE,
            field::TYPE_FILE
            | field::TYPE_LINE
            | field::COMPOSITE_ELEMENTS
            | field::COMPOSITE_VTABLE_HOLDER
            | field::COMPOSITE_DISCRIMINATOR => Operand::NONE,
            _ => operand,
        })
        .collect();
    module.nodes.push(metadata::COMPOSITE_TYPE, operands)
}
