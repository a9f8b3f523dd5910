//! Shares the compile units' lists out among partitions.
//!
//! A unit lists its enums, retained types, variables and imports. Copied whole, they would make
//! every partition describe everything. So an entry follows the variable or function it belongs
//! to, and the rest, the unit's leftovers, go to one partition with the structs described for it.

mod declarable;
mod lists;
mod namesakes;
pub mod nodes;
mod shapes;
mod types;

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use relto_bitcode::codes::{emission, metadata};
use relto_bitcode::ir::{Kind, Module, Operand, field};

pub use self::declarable::tags_defined;
use self::namesakes::{Contents, Echo};
use self::nodes::{enclosing_subprogram, variable, variable_name};
use self::types::Types;
use super::clusters::Clusters;
use super::cuts::Item;
use super::gpu;
use super::options::Options;
use super::uses::{Uses, attached};

const USING_DIRECTIVE_TAG: u64 = 0x3a;
/// Describing a node costs far less than compiling an instruction.
const NODES_PER_INSTRUCTION: u64 = 8;

/// A member of one of a unit's lists.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Entry {
    unit: usize,
    list: usize,
    node: u32,
}

#[derive(Default)]
struct Unit {
    node: u32,
    name: Vec<u8>,
    is_emitted: bool,
    leftovers: Vec<Entry>,
    /// Macros and `using`, which a debugger looks for in the unit of the current line.
    context: Vec<Entry>,
    echoes: Vec<Echo>,
    weight: u64,
}

#[derive(Default)]
pub struct DebugInfo {
    pub kind: u64,
    types: Types,
    units: Vec<Unit>,
    unit_numbers: HashMap<u32, usize>,
    /// The unit that describes each struct, by its declaration.
    type_homes: HashMap<u32, usize>,
    of_variables: HashMap<u32, Entry>,
    of_subprograms: HashMap<u32, Vec<Entry>>,
}

impl DebugInfo {
    /// Empties the units' lists.
    pub fn take(module: &mut Module, uses: &[Uses], options: &Options) -> Self {
        let nodes = module.named("llvm.dbg.cu").to_vec();
        let Some(kind) = module.kind("dbg").filter(|_| !nodes.is_empty()) else {
            return Self::default();
        };
        forget_places_of_prototypes(module, kind);
        let mut info = Self { kind, types: Types::unify(module, options), ..Self::default() };
        // The optimiser gives a variable that it cuts up or shrinks new expressions, in no list.
        let mut on_globals: HashMap<u32, Vec<u32>> = HashMap::default();
        for node in module.globals.iter().flat_map(|global| attached(&global.attachments, kind)) {
            variable(module, node)
                .into_iter()
                .for_each(|own| on_globals.entry(own).or_default().push(node));
        }
        let mut contents = vec![Contents::default(); nodes.len()];
        let mut listed_types = HashSet::default();
        for node in nodes {
            let (unit, record) = (info.units.len(), module.nodes.get(node));
            let file = record.node(field::UNIT_FILE).map(|file| module.nodes.get(file));
            let name = file.and_then(|file| module.string(file.node(field::FILE_NAME)?));
            info.units.push(Unit {
                node,
                name: name.unwrap_or_default().to_vec(),
                is_emitted: record.literal(field::UNIT_EMISSION_KIND) != emission::NONE,
                ..Unit::default()
            });
            info.unit_numbers.insert(node, unit);
            for list in field::UNIT_LISTS {
                let members = record.node(list).map(|tuple| module.nodes.get(tuple).nodes());
                for member in members.into_iter().flatten() {
                    let stored = variable(module, member).and_then(|own| on_globals.get_mut(&own));
                    let is_stored = stored.is_some();
                    for node in stored.map_or_else(|| vec![member], std::mem::take) {
                        contents[unit].listed.push(node);
                        let node = info.types.stand_in(node);
                        let is_type =
                            [field::UNIT_ENUMS, field::UNIT_RETAINED_TYPES].contains(&list);
                        if !is_type || listed_types.insert(node) {
                            info.sort(module, Entry { unit, list, node }, is_stored);
                        }
                    }
                }
            }
            for (position, operand) in module.nodes.operands_mut(node).iter_mut().enumerate() {
                if field::UNIT_LISTS.contains(&position) {
                    *operand = Operand::NONE;
                }
            }
        }
        info.find_code(module, &mut contents);
        info.find_type_homes(module, &contents);
        // A GPU's statics may be copies, or offsets in LDS, with no address to share.
        if !gpu::is_target(module) {
            info.find_echoes(module, uses, &contents, options);
        }
        info
    }

    fn sort(&mut self, module: &Module, entry: Entry, is_on_variable: bool) {
        let record = module.nodes.get(entry.node);
        let unit = &mut self.units[entry.unit];
        if is_on_variable {
            self.of_variables.insert(entry.node, entry);
        } else if record.code == metadata::GLOBAL_EXPRESSION
            && variable_name(module, entry.node).is_none()
        {
            // The place of a string literal that is gone.
        } else if let Some(subprogram) = enclosing_subprogram(module, entry.node) {
            self.of_subprograms.entry(subprogram).or_default().push(entry);
        } else {
            if is_import_for_lookups(module, entry.node) || entry.list == field::UNIT_MACROS {
                unit.context.push(entry);
            }
            unit.leftovers.push(entry);
        }
    }

    fn find_code(&self, module: &Module, contents: &mut [Contents]) {
        for (node, record) in (0..).zip(module.nodes.iter()) {
            let subprogram = match record.code {
                metadata::SUBPROGRAM => Some(node),
                metadata::LOCAL_VARIABLE => enclosing_subprogram(module, node),
                _ => None,
            };
            if let Some(unit) = subprogram.and_then(|subprogram| self.unit_of(module, subprogram)) {
                contents[unit].code.push(node);
            }
        }
    }

    fn find_echoes(
        &mut self,
        module: &mut Module,
        uses: &[Uses],
        contents: &[Contents],
        options: &Options,
    ) {
        let echoes = namesakes::echoes(module, uses, &self.types, contents, self.kind, options);
        self.units.iter_mut().zip(echoes).for_each(|(unit, echoes)| unit.echoes = echoes);
    }

    /// The statics whose addresses every instance of a unit needs, each after the unit's name.
    pub fn echoed_globals(&self) -> impl Iterator<Item = (&[u8], u32)> {
        self.units.iter().flat_map(|unit| {
            unit.echoes.iter().filter_map(|echo| Some((&unit.name[..], echo.global?)))
        })
    }

    /// For links in which no other object can have a static's address.
    pub fn join_echoes(&self, module: &Module, uses: &[Uses], clusters: &mut Clusters) {
        const REASON: &str = "with -r, a file's code stays with the statics whose names clash";
        let globals = |unit: usize| self.units[unit].echoes.iter().filter_map(|echo| echo.global);
        let anchors: Vec<_> = (0..self.units.len()).map(|unit| globals(unit).next()).collect();
        let statics = (0..anchors.len()).flat_map(|unit| globals(unit).map(move |at| (unit, at)));
        let functions = (0..)
            .zip(uses)
            .filter_map(|(index, uses)| Some((self.unit_of(module, uses.subprogram?)?, index)));
        for (unit, member) in statics.chain(functions) {
            anchors[unit].into_iter().for_each(|anchor| clusters.join(member, anchor, REASON));
        }
    }

    /// A struct is described for the first unit that reaches it.
    fn find_type_homes(&mut self, module: &Module, contents: &[Contents]) {
        let roots = contents.iter().map(|unit| [&unit.listed[..], &unit.code].concat());
        // Declarations of functions belong to no unit, and can name structs too.
        let mut strays: Vec<u32> = self.types.definitions.keys().copied().collect();
        strays.sort_unstable();
        let last = contents.len() - 1;
        let mut is_seen = vec![false; module.nodes.len() as usize];
        for (number, mut waiting) in roots.enumerate().chain([(last, strays)]) {
            let mut type_nodes = 0;
            waiting.reverse();
            while let Some(node) = waiting.pop().map(|node| self.types.stand_in(node)) {
                if std::mem::replace(&mut is_seen[node as usize], true) {
                    continue;
                }
                let definition = self.types.definitions.get(&node).copied();
                if definition.is_some() {
                    self.type_homes.insert(node, number);
                    self.units[number].leftovers.push(Entry {
                        unit: number,
                        list: field::UNIT_RETAINED_TYPES,
                        node,
                    });
                }
                let record = module.nodes.get(definition.unwrap_or(node));
                type_nodes += u64::from(matches!(
                    record.code,
                    metadata::DERIVED_TYPE | metadata::SUBROUTINE_TYPE
                ));
                waiting.extend(record.nodes());
            }
            let unit = &mut self.units[number];
            if !unit.leftovers.is_empty() {
                unit.weight +=
                    (type_nodes + unit.leftovers.len() as u64).div_ceil(NODES_PER_INSTRUCTION);
            }
        }
    }

    fn unit_of(&self, module: &Module, subprogram: u32) -> Option<usize> {
        self.unit_numbers.get(&module.nodes.get(subprogram).node(field::SUBPROGRAM_UNIT)?).copied()
    }

    /// One for each unit's leftovers.
    pub fn items(&self) -> impl Iterator<Item = Item> {
        self.units.iter().map(|unit| Item { name: unit.name.clone(), weight: unit.weight })
    }

    pub fn is_present(&self) -> bool {
        !self.units.is_empty()
    }

    /// Units may be there only to give remarks their places.
    pub fn is_emitted(&self) -> bool {
        self.units.iter().any(|unit| unit.is_emitted)
    }

    /// The node to write for `node` in the partition that has the leftovers of `units`.
    pub fn stand_in(&self, node: u32, units: &Range<usize>) -> u32 {
        let node = self.types.stand_in(node);
        if units.is_empty() || !self.type_homes.get(&node).is_some_and(|home| units.contains(home))
        {
            return node;
        }
        self.types.definitions.get(&node).copied().unwrap_or(node)
    }
}

/// An external function is described by the first prototype that the linker met. With that file's
/// checksum in it, an edit to the file would change every partition that calls the function.
fn forget_places_of_prototypes(module: &mut Module, kind: u64) {
    let functions = module.globals.iter().filter(|global| global.kind == Kind::Function);
    let prototypes: Vec<u32> =
        functions.flat_map(|global| attached(&global.attachments, kind)).collect();
    for node in prototypes {
        let scope = module.nodes.get(node).node(field::SCOPE);
        let is_in_file = scope.is_some_and(|scope| module.nodes.get(scope).code == metadata::FILE);
        for (position, operand) in module.nodes.operands_mut(node).iter_mut().enumerate() {
            if field::SUBPROGRAM_PLACE.contains(&position) || position == field::SCOPE && is_in_file
            {
                *operand = Operand::NONE;
            }
        }
    }
}

/// Whether it is `using namespace`, or any `using` or namespace alias at file scope.
fn is_import_for_lookups(module: &Module, node: u32) -> bool {
    let record = module.nodes.get(node);
    let is_unit = |scope: u32| module.nodes.get(scope).code == metadata::UNIT;
    record.code == metadata::IMPORTED_ENTITY
        && (record.literal(field::IMPORT_TAG) == USING_DIRECTIVE_TAG
            || record.node(field::IMPORT_SCOPE).is_some_and(is_unit))
}
