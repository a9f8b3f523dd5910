//! Variables, functions, aliases and ifuncs.

use std::borrow::Cow;

use super::{Operand, Record, Value};
use crate::bitcode::codes::{linkage, module};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Variable,
    Function,
    Alias,
    Ifunc,
}

/// Where a kind of record keeps its fields, counted after the name.
pub(super) struct Shape {
    pub code: u32,
    pub layout: &'static str,
    pub visibility: usize,
    pub dso_local: usize,
    pub partition: usize,
    pub section: Option<usize>,
    pub comdat: Option<usize>,
    pub collector: Option<usize>,
}

const LINKAGE: usize = 3;
/// The initialiser, the aliasee, the resolver, or whether a function lacks a body.
const CONTENT: usize = 2;

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::Variable, Kind::Function, Kind::Alias, Kind::Ifunc];

    #[rustfmt::skip]
    pub(super) fn shape(self) -> Shape {
        let (section, comdat, collector) = (None, None, None);
        match self {
            Kind::Variable => Shape { code: module::VARIABLE, layout: "tlAlllllllllplllll", visibility: 6, dso_local: 13, partition: 14, section: Some(5), comdat: Some(11), collector },
            Kind::Function => Shape { code: module::FUNCTION, layout: "tlllplllllAllAAllll", visibility: 7, dso_local: 15, partition: 17, section: Some(6), comdat: Some(12), collector: Some(8) },
            Kind::Alias => Shape { code: module::ALIAS, layout: "tlallllllll", visibility: 4, dso_local: 8, partition: 9, section, comdat, collector },
            Kind::Ifunc => Shape { code: module::IFUNC, layout: "tlalllll", visibility: 4, dso_local: 5, partition: 6, section, comdat, collector },
        }
    }
}

#[derive(Clone)]
pub struct Global<'a> {
    pub kind: Kind,
    pub name: Cow<'a, [u8]>,
    /// The record's fields, with zeros where the four below were.
    pub fields: Vec<Operand>,
    pub section: Vec<u8>,
    pub collector: Vec<u8>,
    pub partition: &'a [u8],
    pub comdat: Option<u32>,
    /// Pairs of kind and node. A function with a body keeps its own in the body.
    pub attachments: Vec<Operand>,
}

impl<'a> Global<'a> {
    pub fn record(&self) -> Record<'_> {
        Record { code: self.kind.shape().code, operands: &self.fields }
    }

    pub fn linkage(&self) -> u64 {
        self.record().literal(LINKAGE)
    }

    pub fn is_local(&self) -> bool {
        linkage::is_local(self.linkage())
    }

    pub fn is_definition(&self) -> bool {
        (self.fields[CONTENT] == Operand::NONE) == (self.kind == Kind::Function)
    }

    pub fn has_body(&self) -> bool {
        self.kind == Kind::Function && self.is_definition()
    }

    /// A variable's initialiser, an alias's aliasee or an ifunc's resolver.
    pub fn content(&self) -> Option<Value> {
        self.fields[CONTENT].value()
    }
}
