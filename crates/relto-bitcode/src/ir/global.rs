//! Variables, functions, aliases and ifuncs.
//!
//! See `BitcodeReader::parseGlobalVarRecord`, `parseFunctionRecord` and
//! `parseGlobalIndirectSymbolRecord` in `Bitcode/Reader/BitcodeReader.cpp`.

use std::borrow::Cow;

use super::field::{CONTENT, LINKAGE, VALUE_TYPE};
use super::records::{Coding, Operand, Record, Value};
use crate::codes::{linkage, module};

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

/// A name without the marks that keep a library function from being mangled or replaced.
pub fn bare(name: &[u8]) -> &[u8] {
    &name[name.iter().take_while(|&&byte| byte == b'_' || byte == 1).count()..]
}

const HIDDEN: u64 = 1;

pub(super) mod variable {
    /// Whether it is constant, `HAS_VALUE_TYPE`, then the address space.
    pub const TRAITS: usize = 1;
    pub const HAS_VALUE_TYPE: u64 = 2;
    pub const ALIGNMENT: usize = 4;
    pub const THREAD_LOCAL: usize = 7;
    pub const UNNAMED_ADDRESS: usize = 8;
    pub const EXTERNALLY_INITIALISED: usize = 9;
    pub const ATTRIBUTES: usize = 12;
    pub const SANITIZERS: usize = 16;
    pub const CODE_MODEL: usize = 17;
}

pub(super) mod function {
    pub const CONVENTION: usize = 1;
    pub const ATTRIBUTES: usize = 4;
    pub const UNNAMED_ADDRESS: usize = 9;
    /// The prologue, the prefix and the personality.
    pub const OF_BODY: [usize; 3] = [10, 13, PERSONALITY];
    pub const PERSONALITY: usize = 14;
    /// What a group of attributes describes, in place of a parameter.
    pub const ITSELF: u64 = u32::MAX as u64;
    pub const ADDRESS_SPACE: usize = 16;
}

pub(super) mod alias {
    /// Of ifuncs too.
    pub const ADDRESS_SPACE: usize = 1;
    pub const THREAD_LOCAL: usize = 6;
    pub const UNNAMED_ADDRESS: usize = 7;
}

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::Variable, Kind::Function, Kind::Alias, Kind::Ifunc];

    /// Where a record with this code has its visibility, and `dso_local`.
    pub(crate) fn scope_fields(code: u32) -> Option<[usize; 2]> {
        let shape = Self::ALL.iter().map(|kind| kind.shape()).find(|shape| shape.code == code)?;
        Some([shape.visibility, shape.dso_local])
    }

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

    pub fn bare_name(&self) -> &[u8] {
        bare(&self.name)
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

    pub fn address_space(&self) -> u64 {
        match self.kind {
            Kind::Variable => self.record().literal(variable::TRAITS) >> 2,
            Kind::Function => self.record().literal(function::ADDRESS_SPACE),
            Kind::Alias | Kind::Ifunc => self.record().literal(alias::ADDRESS_SPACE),
        }
    }

    pub fn calling_convention(&self) -> Option<u64> {
        (self.kind == Kind::Function).then(|| self.record().literal(function::CONVENTION))
    }

    pub fn has_personality(&self) -> bool {
        self.kind == Kind::Function && self.fields[function::PERSONALITY] != Operand::NONE
    }

    /// `#pragma clang section` gives a variable its section through attributes.
    pub fn has_named_section(&self) -> bool {
        !self.section.is_empty()
            || self.kind == Kind::Variable && self.fields[variable::ATTRIBUTES] != Operand::NONE
    }

    pub fn is_thread_local(&self) -> bool {
        match self.kind {
            Kind::Variable => self.record().literal(variable::THREAD_LOCAL) != 0,
            Kind::Alias => self.record().literal(alias::THREAD_LOCAL) != 0,
            Kind::Function | Kind::Ifunc => false,
        }
    }

    /// A constant whose address means nothing to the program.
    pub fn is_plain_constant(&self) -> bool {
        let record = self.record();
        self.kind == Kind::Variable
            && record.literal(variable::TRAITS) & 1 == 1
            && record.literal(variable::UNNAMED_ADDRESS) == 1
            && record.literal(variable::THREAD_LOCAL) == 0
            && record.literal(variable::EXTERNALLY_INITIALISED) == 0
    }

    /// Whether it is a variable that holds its initialiser for as long as the program runs.
    pub fn is_constant(&self) -> bool {
        let record = self.record();
        self.kind == Kind::Variable
            && record.literal(variable::TRAITS) & 1 == 1
            && record.literal(variable::EXTERNALLY_INITIALISED) == 0
    }

    /// Whether it is writable, has a stated alignment, and asks for no place or treatment of its own.
    pub fn is_ordinary_variable(&self) -> bool {
        use variable::*;
        let record = self.record();
        let special = [THREAD_LOCAL, EXTERNALLY_INITIALISED, SANITIZERS, CODE_MODEL];
        self.kind == Kind::Variable
            && record.literal(TRAITS) == HAS_VALUE_TYPE
            && record.literal(ALIGNMENT) != 0
            && special.iter().all(|&position| record.literal(position) == 0)
            && !self.has_named_section()
            && self.comdat.is_none()
            && self.partition.is_empty()
    }

    /// For a variable that nothing writes.
    pub fn make_constant(&mut self) {
        let record = self.record();
        if record.literal(variable::EXTERNALLY_INITIALISED) == 0 {
            self.fields[variable::TRAITS] = Operand::Literal(record.literal(variable::TRAITS) | 1);
        }
    }

    /// Whether it is an alias whose address means nothing to the program.
    pub fn is_unnamed_alias(&self) -> bool {
        self.kind == Kind::Alias && self.record().literal(alias::UNNAMED_ADDRESS) == 1
    }

    /// Whether its linkage says that any definition that prevails will do as this one does.
    pub fn is_final(&self) -> bool {
        use linkage::{AVAILABLE_EXTERNALLY, EXTERNAL, LINK_ONCE_ODR, WEAK_ODR};
        self.is_local()
            || matches!(self.linkage(), EXTERNAL | AVAILABLE_EXTERNALLY | WEAK_ODR | LINK_ONCE_ODR)
    }

    /// Keeps the optimiser from dropping a `linkonce` definition that its module does not use.
    pub fn keep_if_unused(&mut self) {
        self.fields[LINKAGE] = Operand::Literal(match self.linkage() {
            linkage::LINK_ONCE_ANY => linkage::WEAK_ANY,
            linkage::LINK_ONCE_ODR => linkage::WEAK_ODR,
            other => other,
        });
    }

    /// Exported, yet bound to this very definition by the code of its own module.
    pub fn is_exported_and_bound_locally(&self) -> bool {
        let (record, shape) = (self.record(), self.kind.shape());
        self.linkage() == linkage::EXTERNAL
            && record.literal(shape.visibility) == 0
            && record.literal(shape.dso_local) == 1
    }

    pub fn set_dso_local(&mut self, is_dso_local: bool) {
        self.fields[self.kind.shape().dso_local] = Operand::Literal(is_dso_local.into());
    }

    pub fn make_internal(&mut self) {
        self.fields[LINKAGE] = Operand::Literal(linkage::INTERNAL);
        self.fields[self.kind.shape().visibility] = Operand::NONE;
        self.set_dso_local(true);
    }

    pub fn make_hidden(&mut self) {
        self.fields[LINKAGE] = Operand::Literal(linkage::EXTERNAL);
        self.fields[self.kind.shape().visibility] = Operand::Literal(HIDDEN);
        self.set_dso_local(true);
    }

    /// Gives a variable another type and initialiser.
    pub fn set_initialiser(&mut self, of_type: u32, constant: u32) {
        self.fields[VALUE_TYPE] = Operand::Type(of_type);
        self.fields[CONTENT] = Operand::Value(Value::Constant(constant), Coding::PlusOne);
    }

    pub(super) fn plain(kind: Kind, name: Cow<'a, [u8]>, fields: Vec<Operand>) -> Self {
        Self {
            kind,
            name,
            fields,
            section: Vec::new(),
            collector: Vec::new(),
            partition: &[],
            comdat: None,
            attachments: Vec::new(),
        }
    }
}
