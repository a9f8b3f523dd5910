//! Keeps partitions from each describing the same types again.
//!
//! A function's debug information reaches most of the program's structs through pointers. So a
//! struct that `declarable` allows is described in one partition, and only declared in the others;
//! debuggers find it by name, as they do under clang's own type homing.
//! C gives each compile unit its own copy of a type, and equal copies count as one here.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{Options, declarable};
use crate::bitcode::codes::metadata;
use crate::ir::{Module, Operand, Record, field};

const VARIABLE_MEMBER: usize = 9;
const MEMBER_TAG: u64 = 0x0d;
/// Class, struct and union.
const RECORD_TAGS: [u64; 3] = [0x02, 0x13, 0x17];
const DECLARATION_FLAG: u64 = 1 << 2;
/// Deeper types count as unlike any other.
const DEEPEST: usize = 100;

#[derive(Default)]
pub struct Types {
    /// For each node, what a partition writes in its place.
    pub stand_ins: Vec<u32>,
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
            Self { stand_ins: (0..module.nodes.len()).collect(), definitions: HashMap::default() };
        let mut chosen: HashMap<u32, u32> = HashMap::default();
        for ((node, class), is_unique) in defined.into_iter().zip(classes).zip(is_unique) {
            let scope = module.nodes.get(node).node(field::TYPE_SCOPE);
            if is_unique || scope.is_none() {
                types.stand_ins[node as usize] = *chosen.entry(class).or_insert_with(|| {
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
        self.stand_ins.get(node as usize).copied().unwrap_or(node)
    }
}

pub fn is_declaration(composite: Record) -> bool {
    composite.literal(field::TYPE_FLAGS) & DECLARATION_FLAG != 0
}

/// clang leaves `_vtable$` out of its class's members, so only a copy beside the table would have it.
fn list_static_members(module: &mut Module) {
    let mut classes: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    let variables = module.nodes.iter().filter(|record| record.code == metadata::GLOBAL_VARIABLE);
    for member in variables.filter_map(|variable| variable.node(VARIABLE_MEMBER)) {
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
            0 => Operand::Literal(record.literal(0) & !1),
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part<'m> {
    Literal(u64),
    /// A node that is like no other.
    Itself(u32),
    Class(u32),
    /// A struct's qualified name, and which of that name's meanings it has.
    Named(u32, Option<u32>),
    File(&'m [u8]),
}

/// Sorts types into classes of equal structure. Named structs end the comparison, and so its cycles.
struct Shapes<'m> {
    module: &'m Module<'m>,
    /// Numbers for qualified names, by scope and last part.
    qualified: HashMap<(Option<u32>, u32), u32>,
    names: HashMap<u32, Option<u32>>,
    ambiguous: HashSet<u32>,
    /// The last round's classes of the structs with ambiguous names.
    meanings: HashMap<u32, u32>,
    classes: HashMap<Vec<Part<'m>>, u32>,
    known: HashMap<u32, Part<'m>>,
}

impl<'m> Shapes<'m> {
    fn new(module: &'m Module<'m>) -> Self {
        Self {
            module,
            qualified: HashMap::default(),
            names: HashMap::default(),
            ambiguous: HashSet::default(),
            meanings: HashMap::default(),
            classes: HashMap::default(),
            known: HashMap::default(),
        }
    }

    /// The qualified name of a struct or namespace that can be looked up from anywhere.
    fn qualify(&mut self, node: u32, depth: usize) -> Option<u32> {
        if let Some(&name) = self.names.get(&node) {
            return name;
        }
        let record = self.module.nodes.get(node);
        let (scope, name) = match record.code {
            _ if depth > DEEPEST => return None,
            metadata::NAMESPACE => (record.node(field::SCOPE), record.node(field::NAME)?),
            metadata::COMPOSITE_TYPE if RECORD_TAGS.contains(&record.literal(field::TYPE_TAG)) => {
                (record.node(field::TYPE_SCOPE), record.node(field::TYPE_NAME)?)
            }
            _ => return None,
        };
        let is_top = |&scope: &u32| {
            matches!(self.module.nodes.get(scope).code, metadata::FILE | metadata::UNIT)
        };
        let scope = match scope.filter(|scope| !is_top(scope)) {
            Some(scope) => self.qualify(scope, depth + 1).map(Some),
            None => Some(None),
        };
        let next = self.qualified.len() as u32;
        let name = scope.map(|scope| *self.qualified.entry((scope, name)).or_insert(next));
        self.names.insert(node, name);
        name
    }

    fn name(&self, node: u32) -> Option<u32> {
        self.names.get(&node).copied().flatten()
    }

    fn has_unique_name(&self, node: u32) -> bool {
        self.name(node).is_some_and(|name| !self.ambiguous.contains(&name))
    }

    /// Two structs that differ make those that point to them differ, so this repeats until no
    /// class falls apart.
    fn classify(&mut self, defined: &[u32]) -> Vec<u32> {
        let mut class_count = 0;
        loop {
            self.known.clear();
            self.classes.clear();
            let classes: Vec<u32> = defined.iter().map(|&node| self.class(node, 0)).collect();
            let mut first_meanings = HashMap::default();
            for (&node, &class) in defined.iter().zip(&classes) {
                if let Some(name) = self.name(node)
                    && *first_meanings.entry(name).or_insert(class) != class
                {
                    self.ambiguous.insert(name);
                }
            }
            let count = classes.iter().collect::<HashSet<_>>().len();
            if count <= class_count || self.ambiguous.is_empty() {
                return classes;
            }
            class_count = count;
            let all = defined.iter().copied().zip(classes);
            self.meanings = all.filter(|&(node, _)| !self.has_unique_name(node)).collect();
        }
    }

    fn class(&mut self, node: u32, depth: usize) -> u32 {
        let record = self.module.nodes.get(node);
        let is_composite = record.code == metadata::COMPOSITE_TYPE;
        let mut parts = vec![Part::Literal(record.code.into())];
        if is_composite && record.node(field::COMPOSITE_IDENTIFIER).is_some() {
            // LLVM has already merged these by their identifiers.
            parts.push(Part::Itself(node));
        } else {
            // A member or a nested anonymous struct is compared as part of its parent.
            let is_nested = record.code == metadata::DERIVED_TYPE
                && record.literal(field::TYPE_TAG) == MEMBER_TAG
                || is_composite && record.node(field::TYPE_NAME).is_none();
            for (position, operand) in record.operands.iter().enumerate() {
                let is_parent = |scope: u32| {
                    is_nested
                        && position == field::TYPE_SCOPE
                        && self.module.nodes.get(scope).code == metadata::COMPOSITE_TYPE
                };
                parts.push(match operand.node() {
                    Some(child) if is_parent(child) => Part::Literal(1),
                    Some(child) => self.part(child, depth + 1),
                    None => Part::Literal(record.literal(position)),
                });
            }
        }
        let next = self.classes.len() as u32;
        *self.classes.entry(parts).or_insert(next)
    }

    fn part(&mut self, node: u32, depth: usize) -> Part<'m> {
        let record = self.module.nodes.get(node);
        match record.code {
            metadata::FILE => {
                // Units may spell the path of one header differently.
                let path = record.node(field::FILE_NAME).and_then(|name| self.module.string(name));
                Part::File(
                    path.and_then(|path| path.rsplit(|&byte| byte == b'/').next())
                        .unwrap_or_default(),
                )
            }
            metadata::COMPOSITE_TYPE
            | metadata::DERIVED_TYPE
            | metadata::SUBROUTINE_TYPE
            | metadata::TUPLE
                if depth <= DEEPEST =>
            {
                if let Some(name) = self.name(node) {
                    return Part::Named(name, self.meanings.get(&node).copied());
                }
                if let Some(&part) = self.known.get(&node) {
                    return part;
                }
                self.known.insert(node, Part::Itself(node));
                let part = Part::Class(self.class(node, depth));
                self.known.insert(node, part);
                part
            }
            _ => Part::Itself(node),
        }
    }
}
