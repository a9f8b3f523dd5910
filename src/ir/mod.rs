//! A module's IR as records whose operands know what they refer to. No I/O.
//!
//! Digesting one definition and copying some to a partition both need to follow and renumber
//! references, and nothing more. So this model knows which operands are types, values or metadata,
//! but not what an instruction does. A record it does not know is an error, never a guess.

mod body;
mod canonical;
mod excerpt;
mod global;
mod layout;
mod parse;
mod records;
pub mod write;

use std::ops::Range;

use foldhash::{HashMap, HashSet};

pub use body::Body;
pub use excerpt::{Excerpt, Surroundings};
pub use global::{Global, Kind, bare};
pub use records::{Coding, Operand, Record, Records, Value};

use crate::bitcode::codes::{constant, metadata};
use crate::bitcode::packed::Packed;
use crate::bitcode::reader::{Block, BlockInfo};

pub struct Comdat<'a> {
    pub name: &'a [u8],
    pub selection: u64,
}

/// A block of names that records refer to by number, such as metadata kinds.
pub struct Table {
    pub block: u32,
    pub records: Vec<(u32, Vec<u64>)>,
}

/// Where a function's body is, and which of the module's constants and nodes are its own.
#[derive(Clone)]
struct BodyPlace<'a> {
    block: Block<'a>,
    arguments: u32,
    constants: Range<u32>,
    nodes: Range<u32>,
}

#[derive(Default)]
pub struct Module<'a> {
    pub producer: Vec<u8>,
    pub triple: Vec<u8>,
    pub data_layout: Vec<u8>,
    pub source: Vec<u8>,
    pub assembly: Vec<u8>,
    pub tables: Vec<Table>,
    pub types: Records,
    pub type_names: HashMap<u32, Vec<u8>>,
    /// Each starts with the parameter it describes.
    pub attribute_groups: Records,
    /// Indices into `attribute_groups`.
    pub attribute_lists: Vec<Vec<u32>>,
    pub comdats: Vec<Comdat<'a>>,
    pub globals: Vec<Global<'a>>,
    /// The module's constants, then each function's. The first operand is the constant's type.
    pub constants: Records,
    /// The elements of each constant that is plain data, whose second operand indexes this.
    data: Vec<Packed>,
    /// The module's metadata, then each function's. A string is a record that indexes `strings`.
    pub nodes: Records,
    pub strings: Vec<&'a [u8]>,
    pub named_nodes: Vec<(Vec<u8>, Vec<u32>)>,
    /// Whether LLVM would load only the module-level nodes that it needs.
    pub has_node_index: bool,
    pub has_use_lists: bool,
    /// How many of `nodes` are the module's own.
    pub shared_nodes: u32,
    shared_constants: u32,
    /// Bodies are numbered by this count, whatever is added to `globals` later.
    read_globals: u32,
    bodies: HashMap<u32, BodyPlace<'a>>,
    info: BlockInfo,
    /// These three are set by `canonicalise`.
    first_equal_types: Vec<u32>,
    idle_kinds: Vec<u64>,
    empty_string: Option<u32>,
}

impl<'a> Module<'a> {
    /// The nodes that only this function uses.
    pub fn own_nodes(&self, function: u32) -> Range<u32> {
        self.bodies.get(&function).map_or(0..0, |body| body.nodes.clone())
    }

    pub fn string(&self, node: u32) -> Option<&'a [u8]> {
        let record = self.nodes.get(node);
        (record.code == metadata::STRINGS).then(|| self.strings[record.literal(0) as usize])
    }

    /// The elements of a constant that is a string or an array of plain data.
    pub fn data(&self, constant: Record) -> Option<&Packed> {
        constant::is_data(constant.code).then(|| &self.data[constant.literal(1) as usize])
    }

    pub fn named(&self, name: &str) -> &[u32] {
        let found = self.named_nodes.iter().find(|(own, _)| own == name.as_bytes());
        found.map_or(&[], |(_, nodes)| nodes)
    }

    /// The number of a metadata kind such as `dbg`.
    pub fn kind(&self, name: &str) -> Option<u64> {
        let mut records = self.tables.iter().flat_map(|table| &table.records);
        let spells = |operands: &[u64]| operands.iter().copied().eq(name.bytes().map(u64::from));
        records.find_map(|(code, operands)| {
            let (&number, text) = operands.split_first()?;
            (*code == metadata::KIND && spells(text)).then_some(number)
        })
    }

    /// The value of a module flag.
    pub fn flag_node(&self, name: &str) -> Option<u32> {
        self.named("llvm.module.flags").iter().find_map(|&flag| {
            let flag = self.nodes.get(flag);
            self.string(flag.node(1)?).filter(|key| *key == name.as_bytes())?;
            flag.node(2)
        })
    }

    /// A module flag that is a small unsigned number, such as `PIC Level`.
    pub fn flag(&self, name: &str) -> Option<u64> {
        match self.nodes.get(self.flag_node(name)?).values().next()? {
            Value::Constant(value) => self.magnitude(value),
            _ => None,
        }
    }

    /// The absolute value of an integer constant.
    pub fn magnitude(&self, constant: u32) -> Option<u64> {
        let record = self.constants.get(constant);
        match record.code {
            constant::NULL => Some(0),
            constant::INTEGER => Some(record.literal(1) >> 1),
            _ => None,
        }
    }

    /// `roots` and the values that they are made of, down to globals.
    pub fn ingredients(&self, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let mut seen = HashSet::default();
        let mut is_new = |value: &Value| !matches!(value, Value::Local(_)) && seen.insert(*value);
        let mut found: Vec<Value> = roots.into_iter().filter(&mut is_new).collect();
        let mut next = 0;
        while let Some(&value) = found.get(next) {
            if let Value::Constant(index) = value {
                found.extend(self.constants.get(index).values().filter(&mut is_new));
            }
            next += 1;
        }
        found
    }

    /// The variable or function that an alias stands for, through casts, offsets and other aliases.
    pub fn base_object(&self, alias: u32) -> Option<u32> {
        const LONGEST_CHAIN: usize = 100;
        let mut value = Value::Global(alias);
        for _ in 0..LONGEST_CHAIN {
            value = match value {
                Value::Global(index) if self.globals[index as usize].kind != Kind::Alias => {
                    return Some(index);
                }
                Value::Global(index) => self.globals[index as usize].content()?,
                Value::Constant(index) => self.constants.get(index).values().next()?,
                Value::Local(_) => return None,
            };
        }
        None
    }

    /// Distinct nodes keep their identity even when their content is equal.
    pub fn is_distinct(&self, node: u32) -> bool {
        is_distinct(self.nodes.get(node))
    }
}

fn is_distinct(node: Record) -> bool {
    match node.code {
        metadata::DISTINCT_TUPLE => true,
        metadata::TUPLE | metadata::STRINGS | metadata::VALUE | metadata::ARGUMENT_LIST => false,
        _ => node.literal(0) & 1 == 1,
    }
}

/// Positions of operands in debug information records.
pub mod field {
    pub const FILE_NAME: usize = 1;
    pub const FILE_FOLDER: usize = 2;
    pub const FILE_CHECKSUM_KIND: usize = 3;
    pub const FILE_CHECKSUM: usize = 4;
    pub const UNIT_FILE: usize = 2;
    pub const UNIT_ENUMS: usize = 9;
    pub const UNIT_RETAINED_TYPES: usize = 10;
    pub const UNIT_GLOBALS: usize = 12;
    pub const UNIT_IMPORTS: usize = 13;
    pub const UNIT_MACROS: usize = 15;
    pub const UNIT_LISTS: [usize; 5] =
        [UNIT_ENUMS, UNIT_RETAINED_TYPES, UNIT_GLOBALS, UNIT_IMPORTS, UNIT_MACROS];
    pub const TYPE_TAG: usize = 1;
    pub const TYPE_NAME: usize = 2;
    pub const TYPE_FILE: usize = 3;
    pub const TYPE_LINE: usize = 4;
    pub const TYPE_SCOPE: usize = 5;
    pub const TYPE_FLAGS: usize = 10;
    pub const COMPOSITE_ELEMENTS: usize = 11;
    pub const COMPOSITE_VTABLE_HOLDER: usize = 13;
    pub const COMPOSITE_TEMPLATE_PARAMETERS: usize = 14;
    pub const COMPOSITE_IDENTIFIER: usize = 15;
    pub const COMPOSITE_DISCRIMINATOR: usize = 16;
    /// Of subprograms, blocks, namespaces and variables.
    pub const SCOPE: usize = 1;
    /// Of subprograms, namespaces and variables.
    pub const NAME: usize = 2;
    pub const SUBPROGRAM_LINKAGE_NAME: usize = 3;
    /// The file, the line and the line of the body.
    pub const SUBPROGRAM_PLACE: [usize; 3] = [4, 5, 7];
    pub const SUBPROGRAM_UNIT: usize = 12;
    pub const SUBPROGRAM_DECLARATION: usize = 14;
    pub const GLOBAL_IS_STATIC: usize = 7;
    pub const EXPRESSION_VARIABLE: usize = 1;
    pub const IMPORT_TAG: usize = 1;
    pub const IMPORT_SCOPE: usize = 2;
}
