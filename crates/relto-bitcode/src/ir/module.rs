//! What a module holds, and ways to look things up in it.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::field;
use super::global::{Global, Kind, variable};
use super::records::{Operand, Record, Records, Value};
use crate::codes::{constant, linkage, metadata, types};
use crate::packed::Packed;
use crate::reader::{Block, BlockInfo};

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
pub(super) struct BodyPlace<'a> {
    pub block: Block<'a>,
    pub arguments: u32,
    pub constants: Range<u32>,
    pub nodes: Range<u32>,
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
    pub(super) data: Vec<Packed>,
    /// The module's metadata, then each function's. A string is a record that indexes `strings`.
    pub nodes: Records,
    pub strings: Vec<&'a [u8]>,
    pub named_nodes: Vec<(Vec<u8>, Vec<u32>)>,
    /// Whether LLVM would load only the module-level nodes that it needs.
    pub has_node_index: bool,
    pub has_use_lists: bool,
    /// How many of `nodes` are the module's own.
    pub shared_nodes: u32,
    pub(super) shared_constants: u32,
    /// Bodies are numbered by this count, whatever is added to `globals` later.
    pub(super) read_globals: u32,
    pub(super) bodies: HashMap<u32, BodyPlace<'a>>,
    pub(super) info: BlockInfo,
    /// These three are set by `canonicalise`.
    pub(super) first_equal_types: Vec<u32>,
    pub(super) idle_kinds: Vec<u64>,
    pub(super) empty_string: Option<u32>,
}

impl<'a> Module<'a> {
    /// The major version of the LLVM that wrote it.
    pub fn producer_major(&self) -> Option<u32> {
        crate::file::major(&self.producer)
    }

    /// The nodes that only this function uses.
    pub fn own_nodes(&self, function: u32) -> Range<u32> {
        self.bodies.get(&function).map_or(0..0, |body| body.nodes.clone())
    }

    pub fn string(&self, node: u32) -> Option<&'a [u8]> {
        let record = self.nodes.get(node);
        (record.code == metadata::STRINGS)
            .then(|| self.strings[record.literal(field::STRING_INDEX) as usize])
    }

    /// The elements of a constant that is a string or an array of plain data.
    pub fn data(&self, constant: Record) -> Option<&Packed> {
        constant::is_data(constant.code)
            .then(|| &self.data[constant.literal(field::DATA_INDEX) as usize])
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
            self.string(flag.node(field::FLAG_KEY)?).filter(|key| *key == name.as_bytes())?;
            flag.node(field::FLAG_VALUE)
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
            constant::INTEGER => Some(record.literal(field::INTEGER_VALUE) >> 1),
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

    pub fn type_code(&self, operand: &Operand) -> Option<u32> {
        match *operand {
            Operand::Type(index) if index < self.types.len() => Some(self.types.get(index).code),
            _ => None,
        }
    }

    /// The number of `llvm.compiler.used`, which is added without members if it is missing.
    pub fn compiler_used(&mut self) -> u32 {
        const NAME: &[u8] = b"llvm.compiler.used";
        if let Some(index) = self.globals.iter().position(|global| *global.name == *NAME) {
            return index as u32;
        }
        let is_pointer = |record: Record| {
            record.code == types::POINTER && record.literal(field::POINTER_ADDRESS_SPACE) == 0
        };
        let pointer = self.types.iter().position(is_pointer).map(|index| index as u32);
        let pointer = pointer.unwrap_or_else(|| self.types.push(types::POINTER, [Operand::NONE]));
        let mut fields = vec![Operand::NONE; Kind::Variable.shape().layout.len()];
        fields[field::VALUE_TYPE] =
            Operand::Type(self.types.push(types::ARRAY, [Operand::NONE, Operand::Type(pointer)]));
        fields[variable::TRAITS] = Operand::Literal(variable::HAS_VALUE_TYPE);
        fields[field::LINKAGE] = Operand::Literal(linkage::APPENDING);
        let list = Global::plain(Kind::Variable, NAME.into(), fields);
        self.globals.push(Global { section: b"llvm.metadata".to_vec(), ..list });
        self.globals.len() as u32 - 1
    }

    /// Distinct nodes keep their identity even when their content is equal.
    pub fn is_distinct(&self, node: u32) -> bool {
        is_distinct(self.nodes.get(node))
    }
}

pub(super) fn is_distinct(node: Record) -> bool {
    match node.code {
        metadata::DISTINCT_TUPLE => true,
        metadata::TUPLE | metadata::STRINGS | metadata::VALUE | metadata::ARGUMENT_LIST => false,
        _ => node.literal(field::HEADER) & metadata::IS_DISTINCT != 0,
    }
}
