//! Finds the file-scope names that every instance of a compile unit must describe.
//!
//! Each partition with code from `b.c` has its own instance of that unit. gdb looks a name up in
//! one instance, that of the current line or any for `'b.c'::total`, and then takes a match from
//! any file (`lookup_symbol_aux` in its `symtab.c`). So a name with another meaning elsewhere is
//! echoed in all instances, as is a variable that the optimiser has cut up. Other objects may use
//! any name, and gdb seeks the members of an anonymous namespace in one instance only, so those
//! members and all static variables are echoed too where a unit has few.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use relto_bitcode::codes::metadata;
use relto_bitcode::ir::{Kind, Module, Operand, field};

use super::nodes::{self, is_declaration, is_static_variable};
use super::types::Types;
use crate::split::options::Options;
use crate::split::uses::{Uses, attached, is_emitted};

/// Echoing all that is private to a larger unit in each of its instances would not be linear.
const FEW: usize = 64;

const ENUM_CLASS_FLAG: u64 = 1 << 24;
const TYPEDEF_TAG: u64 = 0x16;
const LOCAL_TO_UNIT: u64 = 1 << 2;
const DEEPEST: usize = 100;

/// What an instance of a unit adds to one of its lists.
#[derive(Clone, Copy)]
pub struct Echo {
    pub list: usize,
    pub node: u32,
    /// For a variable, its own description, which an instance may have already.
    pub original: Option<u32>,
    /// What it takes its address from.
    pub global: Option<u32>,
    /// It gives the address to a declaration, whatever else describes the variable.
    pub is_declaration: bool,
}

/// What a unit refers to.
#[derive(Clone, Default)]
pub struct Contents {
    /// The members of its lists.
    pub listed: Vec<u32>,
    /// Its subprograms and their variables.
    pub code: Vec<u32>,
}

/// A namespace, a name, and whether it is the tag of a struct, union or enum.
type Name<'m> = (Option<u32>, &'m [u8], bool);

/// Two uses of a name differ if these do.
#[derive(Clone, Copy, PartialEq)]
enum Meaning<'m> {
    Node(u32),
    /// A line and a value. Each unit has its own copy of what a header declares.
    Declared(u64, Option<u32>),
    /// A file and a line.
    Function(&'m [u8], u64),
}

struct Namesakes<'m> {
    module: &'m Module<'m>,
    types: &'m Types,
    meanings: HashMap<Name<'m>, Meaning<'m>>,
    clashes: HashSet<Name<'m>>,
    found: Vec<Found<'m>>,
    /// The variables that `using` names, each after its unit. Described with no address, such a
    /// variable would send gdb to its symbol, which may have a new name.
    imported: BTreeSet<(usize, u32)>,
}

struct Found<'m> {
    unit: usize,
    name: Name<'m>,
    node: u32,
    is_anonymous: bool,
}

/// The echoes of each unit.
pub fn echoes(
    module: &mut Module,
    uses: &[Uses],
    types: &Types,
    units: &[Contents],
    kind: u64,
    options: &Options,
) -> Vec<Vec<Echo>> {
    let mut globals: HashMap<u32, u32> = HashMap::default();
    for ((index, global), uses) in (0..).zip(&module.globals).zip(uses) {
        let variables =
            attached(&global.attachments, kind).filter(|_| global.kind == Kind::Variable);
        let nodes = variables.chain(uses.subprogram).filter(|_| is_emitted(global));
        globals.extend(nodes.map(|node| (node, index)));
    }
    let mut namesakes = Namesakes {
        module,
        types,
        meanings: HashMap::default(),
        clashes: HashSet::default(),
        found: Vec::new(),
        imported: BTreeSet::new(),
    };
    namesakes.gather(units, &globals);
    let chosen = namesakes.choose(units.len(), options, &globals);
    let declared = if options.relocatable { Vec::new() } else { namesakes.imported_declarations() };

    let mut echoes = vec![Vec::new(); units.len()];
    let mut copies: HashMap<u32, u32> = HashMap::default();
    for (unit, node) in chosen {
        let (global, record) = (globals.get(&node).copied(), module.nodes.get(node));
        let (list, original, node) = match record.code {
            metadata::GLOBAL_EXPRESSION => {
                let Some(copy) = without_line(module, node, &mut copies) else { continue };
                (field::UNIT_GLOBALS, Some(node), copy)
            }
            metadata::SUBPROGRAM => (field::UNIT_GLOBALS, None, as_variable(module, node)),
            _ => (field::UNIT_RETAINED_TYPES, None, types.stand_in(node)),
        };
        echoes[unit].push(Echo { list, node, original, global, is_declaration: false });
    }
    for (unit, variable, global) in declared {
        let node = plain_expression(module, variable);
        let (list, global) = (field::UNIT_GLOBALS, Some(global));
        echoes[unit].push(Echo { list, node, original: None, global, is_declaration: true });
    }
    echoes
}

impl<'m> Namesakes<'m> {
    fn gather(&mut self, units: &[Contents], globals: &HashMap<u32, u32>) {
        let module = self.module;
        let mut is_seen = vec![false; module.nodes.len() as usize];
        for (unit, contents) in units.iter().enumerate() {
            let mut waiting: Vec<u32> =
                contents.listed.iter().chain(&contents.code).rev().copied().collect();
            while let Some(node) = waiting.pop() {
                if !std::mem::replace(&mut is_seen[node as usize], true) {
                    self.note(unit, node, globals.contains_key(&node));
                    waiting.extend(module.nodes.get(node).nodes());
                }
            }
        }
    }

    fn note(&mut self, unit: usize, node: u32, has_address: bool) -> Option<()> {
        let module = self.module;
        let record = module.nodes.get(node);
        let mut add = |scope: Option<u32>, name: Option<u32>, is_tag, meaning| {
            let (namespace, is_anonymous) = namespace(module, scope)?;
            let name = (namespace, module.string(name?)?, is_tag);
            if *self.meanings.entry(name).or_insert(meaning) != meaning {
                self.clashes.insert(name);
            }
            self.found.push(Found { unit, name, node, is_anonymous });
            Some(())
        };
        let (type_scope, name) = (record.node(field::TYPE_SCOPE), record.node(field::NAME));
        match record.code {
            metadata::GLOBAL_EXPRESSION => {
                let own = record.node(field::EXPRESSION_VARIABLE)?;
                let variable = module.nodes.get(own);
                let meaning = if has_address {
                    Meaning::Node(own)
                } else {
                    Meaning::Declared(
                        variable.literal(field::GLOBAL_LINE),
                        record.node(field::EXPRESSION_VALUE),
                    )
                };
                add(variable.node(field::SCOPE), variable.node(field::NAME), false, meaning)
            }
            metadata::IMPORTED_ENTITY => {
                let is_variable =
                    |&node: &u32| module.nodes.get(node).code == metadata::GLOBAL_VARIABLE;
                self.imported
                    .insert((unit, record.node(field::IMPORT_ENTITY).filter(is_variable)?));
                Some(())
            }
            metadata::SUBPROGRAM if has_address => {
                let file = module.nodes.get(record.node(field::SUBPROGRAM_FILE)?);
                let path = module.string(file.node(field::FILE_NAME)?)?;
                add(
                    record.node(field::SCOPE),
                    name,
                    false,
                    Meaning::Function(path, record.literal(field::SUBPROGRAM_LINE)),
                )
            }
            metadata::DERIVED_TYPE if record.literal(field::TYPE_TAG) == TYPEDEF_TAG => {
                let target = underlying(module, self.types, node);
                add(
                    type_scope,
                    name,
                    false,
                    Meaning::Declared(record.literal(field::TYPE_LINE), target),
                )
            }
            metadata::COMPOSITE_TYPE if !is_declaration(record) => {
                let members =
                    record.node(field::COMPOSITE_ELEMENTS).map(|all| module.nodes.get(all));
                let members =
                    members.filter(|_| record.literal(field::TYPE_FLAGS) & ENUM_CLASS_FLAG == 0);
                for member in members.into_iter().flat_map(|members| members.nodes()) {
                    let constant = module.nodes.get(member);
                    if constant.code == metadata::ENUMERATOR {
                        add(type_scope, constant.node(field::NAME), false, Meaning::Node(member));
                    }
                }
                // A type with an identifier is the same in every unit.
                let name = name.filter(|_| record.node(field::COMPOSITE_IDENTIFIER).is_none());
                add(type_scope, name, true, Meaning::Node(self.types.stand_in(node)))
            }
            _ => None,
        }
    }

    /// Each with its unit and the definition that its symbol has in this module.
    fn imported_declarations(&self) -> Vec<(usize, u32, u32)> {
        let module = self.module;
        let variables = module.globals.iter().zip(0..);
        let variables =
            variables.filter(|(global, _)| global.kind == Kind::Variable && is_emitted(global));
        let by_name: HashMap<&[u8], u32> =
            variables.map(|(global, at)| (&*global.name, at)).collect();
        let declared = self.imported.iter().filter_map(|&(unit, variable)| {
            let record = module.nodes.get(variable);
            let symbol = record.node(field::GLOBAL_LINKAGE_NAME).or(record.node(field::NAME));
            let symbol = symbol.filter(|_| record.literal(field::GLOBAL_IS_DEFINITION) == 0)?;
            Some((unit, variable, *by_name.get(module.string(symbol)?)?))
        });
        declared.collect()
    }

    /// The nodes to echo, each after its unit.
    fn choose(
        &self,
        units: usize,
        options: &Options,
        globals: &HashMap<u32, u32>,
    ) -> Vec<(usize, u32)> {
        let module = self.module;
        let is_private = |found: &Found| {
            found.is_anonymous
                || is_static_variable(module, found.node) && globals.contains_key(&found.node)
        };
        let mut private = vec![0; units];
        let mut expressions: HashMap<u32, usize> = HashMap::default();
        // Overloads and the optimiser's clones share a name, and one's echo would hide the others.
        // Only in an anonymous namespace does gdb choose among echoes, by their linkage names.
        let spelling = |found: &Found<'m>| {
            let symbol = module.nodes.get(found.node).node(field::SUBPROGRAM_LINKAGE_NAME);
            (found.unit, found.name, symbol.filter(|_| found.is_anonymous))
        };
        let mut functions: HashMap<_, usize> = HashMap::default();
        for found in &self.found {
            private[found.unit] += usize::from(is_private(found));
            if let Some(variable) = nodes::variable(module, found.node) {
                *expressions.entry(variable).or_default() += 1;
            } else if module.nodes.get(found.node).code == metadata::SUBPROGRAM {
                *functions.entry(spelling(found)).or_default() += 1;
            }
        }
        let is_echoed = |found: &&Found<'m>| {
            let (node, record) = (found.node, module.nodes.get(found.node));
            // A ThinLTO module sees no other's names, and has few partitions.
            // With -r an echo joins clusters.
            let is_cheap =
                private[found.unit] <= FEW || !options.tag.is_empty() && !found.is_anonymous;
            let is_needed = self.clashes.contains(&found.name)
                || is_private(found) && is_cheap && !options.relocatable;
            match nodes::variable(module, node) {
                Some(variable) => {
                    is_needed && is_static_variable(module, node)
                        || expressions[&variable] > 1
                        || self.imported.contains(&(found.unit, variable)) && !options.relocatable
                }
                None if record.code == metadata::SUBPROGRAM => {
                    is_needed
                        && record.literal(field::SUBPROGRAM_FLAGS) & LOCAL_TO_UNIT != 0
                        && nodes::describes_variables(module, node)
                        && functions[&spelling(found)] == 1
                }
                None => is_needed,
            }
        };
        let mut chosen: Vec<_> =
            self.found.iter().filter(is_echoed).map(|found| (found.unit, found.node)).collect();
        chosen.dedup();
        chosen
    }
}

/// The innermost named namespace of a scope, if any, and whether an anonymous one lies within that.
/// `None` inside a function or a class.
fn namespace(module: &Module, mut scope: Option<u32>) -> Option<(Option<u32>, bool)> {
    for depth in 0..DEEPEST {
        let Some(record) = scope.map(|scope| module.nodes.get(scope)) else {
            return Some((None, depth > 0));
        };
        match record.code {
            metadata::FILE | metadata::UNIT => return Some((None, depth > 0)),
            metadata::NAMESPACE if record.node(field::NAME).is_some() => {
                return Some((scope, depth > 0));
            }
            metadata::NAMESPACE => scope = record.node(field::SCOPE),
            _ => break,
        }
    }
    None
}

/// What a typedef stands for, under any pointers, in a form that equal copies share.
fn underlying(module: &Module, types: &Types, mut node: u32) -> Option<u32> {
    for _ in 0..DEEPEST {
        let record = module.nodes.get(node);
        match record.code {
            metadata::DERIVED_TYPE => node = types.stand_in(record.node(field::DERIVED_BASE)?),
            metadata::COMPOSITE_TYPE if is_declaration(record) => {
                return record.node(field::TYPE_NAME);
            }
            metadata::SUBROUTINE_TYPE => break,
            _ => return Some(node),
        }
    }
    None
}

/// A copy that stays the same when lines are added above the variable.
fn without_line(
    module: &mut Module,
    expression: u32,
    copies: &mut HashMap<u32, u32>,
) -> Option<u32> {
    let mut operands = module.nodes.get(expression).operands.to_vec();
    let variable = operands.get(field::EXPRESSION_VARIABLE)?.node()?;
    let mut fields = module.nodes.get(variable).operands.to_vec();
    *fields.get_mut(field::GLOBAL_LINE)? = Operand::NONE;
    let copy = copies
        .entry(variable)
        .or_insert_with(|| module.nodes.push(metadata::GLOBAL_VARIABLE, fields));
    operands[field::EXPRESSION_VARIABLE] = Operand::optional(*copy);
    Some(module.nodes.push(metadata::GLOBAL_EXPRESSION, operands))
}

/// gdb passes over a subprogram without code, but prints and calls a variable of a function's type.
fn as_variable(module: &mut Module, subprogram: u32) -> u32 {
    const DISTINCT_AND_VERSION: Operand = Operand::Literal(metadata::IS_DISTINCT | 2 << 1);
    let record = module.nodes.get(subprogram);
    let is_namespace = |&scope: &u32| module.nodes.get(scope).code == metadata::NAMESPACE;
    let scope =
        record.node(field::SCOPE).filter(is_namespace).or(record.node(field::SUBPROGRAM_UNIT));
    let [name, symbol, of_type] =
        [field::NAME, field::SUBPROGRAM_LINKAGE_NAME, field::SUBPROGRAM_TYPE]
            .map(|at| record.node(at));
    let [scope, name, symbol, of_type] =
        [scope, name, symbol, of_type].map(|node| node.map_or(Operand::NONE, Operand::optional));
    let (no, yes) = (Operand::NONE, Operand::Literal(1));
    let fields =
        [DISTINCT_AND_VERSION, scope, name, symbol, no, no, of_type, yes, yes, no, no, no, no];
    let variable = module.nodes.push(metadata::GLOBAL_VARIABLE, fields);
    plain_expression(module, variable)
}

/// Says that the variable lies at the address of the global that it is attached to.
fn plain_expression(module: &mut Module, variable: u32) -> u32 {
    const VERSION: Operand = Operand::Literal(3 << 1);
    let value = module.nodes.push(metadata::EXPRESSION, [VERSION]);
    let operands = [Operand::NONE, Operand::optional(variable), Operand::optional(value)];
    module.nodes.push(metadata::GLOBAL_EXPRESSION, operands)
}
