//! Some definitions of a module, with all that they need, numbered in order of first use.
//!
//! Nothing is copied: an excerpt lists the module's records by their old numbers, and `write`
//! renumbers them. So its cost follows its own size, and its order owes nothing to the rest of the
//! module. Records that it adds are numbered after the module's.
//!
//! The order of metadata is that of `ValueEnumerator::organizeMetadata` in
//! `Bitcode/Writer/ValueEnumerator.cpp`.

mod follow;

use foldhash::{HashMap, HashSet};

use super::{Body, Global, Module, Operand, Record, Records, field};
use crate::codes::metadata;

/// What an excerpt sees of the things that it leaves out.
pub trait Surroundings<'m> {
    /// `None` if the global cannot be named from the excerpt.
    fn declaration(&self, global: u32) -> Option<Global<'m>>;
    /// The node to write wherever `node` is named.
    fn stand_in(&self, node: u32) -> u32;
}

#[derive(Default)]
pub(super) struct Numbering {
    pub order: Vec<u32>,
    numbers: HashMap<u32, u32>,
}

impl Numbering {
    /// Returns whether it is new.
    pub fn add(&mut self, old: u32) -> bool {
        let next = self.len();
        let is_new = *self.numbers.entry(old).or_insert(next) == next;
        if is_new {
            self.order.push(old);
        }
        is_new
    }

    pub fn get(&self, old: u32) -> Option<u32> {
        self.numbers.get(&old).copied()
    }

    pub fn len(&self) -> u32 {
        self.order.len() as u32
    }
}

/// The module's metadata, in the order that LLVM reads fastest: only distinct nodes point ahead.
#[derive(Default)]
pub(super) struct Nodes {
    pub strings: Vec<u32>,
    pub values: Vec<u32>,
    pub distinct: Vec<u32>,
    pub uniqued: Vec<u32>,
    seen: HashSet<u32>,
    /// How many of `distinct` have had their operands followed.
    followed: usize,
}

pub struct Excerpt<'m> {
    pub module: &'m Module<'m>,
    /// The definitions, then the declarations. Their names may be changed.
    pub globals: Vec<Global<'m>>,
    /// Names and selection kinds, which `globals` index.
    pub comdats: Vec<(Vec<u8>, u64)>,
    pub assembly: Vec<u8>,
    pub(super) surroundings: &'m dyn Surroundings<'m>,
    pub(super) origins: Numbering,
    /// Each with the nodes that name its values, which cannot stand at module level.
    pub(super) bodies: Vec<(Body, Numbering)>,
    pub(super) named_nodes: Vec<(&'m [u8], Vec<u32>)>,
    pub(super) types: Numbering,
    pub(super) attribute_lists: Numbering,
    pub(super) attribute_groups: Numbering,
    pub(super) constants: Numbering,
    pub(super) nodes: Nodes,
    added_types: Records,
    added_constants: Records,
    added_nodes: Records,
    added_strings: Vec<Vec<u8>>,
    rewritten_nodes: HashMap<u32, Vec<Operand>>,
}

impl<'m> Excerpt<'m> {
    /// `module` must have been canonicalised.
    pub fn new(module: &'m Module<'m>, surroundings: &'m dyn Surroundings<'m>) -> Self {
        Self {
            module,
            globals: Vec::new(),
            comdats: Vec::new(),
            assembly: Vec::new(),
            surroundings,
            origins: Numbering::default(),
            bodies: Vec::new(),
            named_nodes: Vec::new(),
            types: Numbering::default(),
            attribute_lists: Numbering::default(),
            attribute_groups: Numbering::default(),
            constants: Numbering::default(),
            nodes: Nodes::default(),
            added_types: Records::default(),
            added_constants: Records::default(),
            added_nodes: Records::default(),
            added_strings: Vec::new(),
            rewritten_nodes: HashMap::default(),
        }
    }

    /// For each of `globals`, its number in the module.
    pub fn origins(&self) -> &[u32] {
        &self.origins.order
    }

    /// The distinct nodes found so far. Later ones are appended.
    pub fn distinct_nodes(&self) -> &[u32] {
        &self.nodes.distinct
    }

    /// All its nodes but strings and values.
    pub fn nodes(&self) -> impl Iterator<Item = u32> {
        self.nodes.distinct.iter().chain(&self.nodes.uniqued).copied()
    }

    /// Those of each function that it defines.
    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Records> {
        self.bodies.iter_mut().map(|(body, _)| &mut body.instructions)
    }

    /// Changes a number in a node.
    pub fn set_literal(&mut self, node: u32, position: usize, value: u64) {
        let original = || either(&self.module.nodes, &self.added_nodes, node).operands.to_vec();
        let operands = self.rewritten_nodes.entry(node).or_insert_with(original);
        operands[position] = Operand::Literal(value);
    }

    pub fn can_name(&self, global: u32) -> bool {
        self.origins.get(global).is_some() || self.surroundings.declaration(global).is_some()
    }

    pub fn add_type(&mut self, code: u32, operands: impl IntoIterator<Item = Operand>) -> u32 {
        self.module.types.len() + self.added_types.push(code, operands)
    }

    pub fn add_constant(&mut self, code: u32, operands: impl IntoIterator<Item = Operand>) -> u32 {
        self.module.constants.len() + self.added_constants.push(code, operands)
    }

    pub fn add_node(&mut self, code: u32, operands: impl IntoIterator<Item = Operand>) -> u32 {
        self.module.nodes.len() + self.added_nodes.push(code, operands)
    }

    pub fn add_tuple(&mut self, members: impl IntoIterator<Item = u32>) -> u32 {
        self.add_node(metadata::TUPLE, members.into_iter().map(Operand::optional))
    }

    pub fn add_string(&mut self, text: Vec<u8>) -> u32 {
        let index = self.module.strings.len() + self.added_strings.len();
        self.added_strings.push(text);
        self.add_node(metadata::STRINGS, [Operand::Literal(index as u64)])
    }

    fn first_equal_type(&self, index: u32) -> u32 {
        self.module.first_equal_types.get(index as usize).copied().unwrap_or(index)
    }

    pub(super) fn type_number(&self, index: u32) -> Option<u32> {
        self.types.get(self.first_equal_type(index))
    }

    pub(super) fn type_record(&self, index: u32) -> Record<'_> {
        either(&self.module.types, &self.added_types, index)
    }

    pub(super) fn constant(&self, index: u32) -> Record<'_> {
        either(&self.module.constants, &self.added_constants, index)
    }

    pub(super) fn node(&self, index: u32) -> Record<'_> {
        let record = either(&self.module.nodes, &self.added_nodes, index);
        self.rewritten_nodes.get(&index).map_or(record, |operands| Record { operands, ..record })
    }

    pub(super) fn string(&self, node: u32) -> &[u8] {
        let (index, own) =
            (self.node(node).literal(field::STRING_INDEX) as usize, &self.module.strings);
        own.get(index).copied().unwrap_or_else(|| &self.added_strings[index - own.len()])
    }
}

fn either<'r>(own: &'r Records, added: &'r Records, index: u32) -> Record<'r> {
    index.checked_sub(own.len()).map_or_else(|| own.get(index), |index| added.get(index))
}
