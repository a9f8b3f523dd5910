//! Records with typed operands, stored flat: a large module has tens of millions.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Global(u32),
    Constant(u32),
    /// An argument or an instruction's result, numbered within its function.
    Local(u32),
}

/// How a reference is spelt in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coding {
    Absolute,
    /// Zero stands for none, and is read as a literal.
    PlusOne,
    /// Counted back from the instruction's own number.
    Relative,
    RelativeSigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Literal(u64),
    Type(u32),
    Value(Value, Coding),
    Node(u32, Coding),
    Attributes(u32),
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub code: u32,
    pub operands: &'a [Operand],
}

impl<'a> Record<'a> {
    /// Zero if the operand is absent or no literal, as LLVM reads absent fields.
    pub fn literal(&self, position: usize) -> u64 {
        match self.operands.get(position) {
            Some(&Operand::Literal(value)) => value,
            _ => 0,
        }
    }

    pub fn node(&self, position: usize) -> Option<u32> {
        self.operands.get(position)?.node()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = u32> + use<'a> {
        self.operands.iter().filter_map(Operand::node)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<'a> {
        self.operands.iter().filter_map(Operand::value)
    }
}

impl Operand {
    pub const NONE: Self = Operand::Literal(0);

    /// A reference in a field that may be empty, as nearly all fields of metadata may.
    pub fn optional(node: u32) -> Self {
        Operand::Node(node, Coding::PlusOne)
    }

    pub fn node(&self) -> Option<u32> {
        match *self {
            Operand::Node(node, _) => Some(node),
            _ => None,
        }
    }

    pub fn value(&self) -> Option<Value> {
        match *self {
            Operand::Value(value, _) => Some(value),
            _ => None,
        }
    }
}

impl Value {
    pub fn constant(self) -> Option<u32> {
        match self {
            Value::Constant(index) => Some(index),
            _ => None,
        }
    }

    pub fn global(self) -> Option<u32> {
        match self {
            Value::Global(index) => Some(index),
            _ => None,
        }
    }
}

#[derive(Clone, Default)]
pub struct Records {
    /// Each record's code, and where its operands end.
    heads: Vec<(u32, usize)>,
    operands: Vec<Operand>,
}

impl Records {
    pub fn len(&self) -> u32 {
        self.heads.len() as u32
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    fn span(&self, index: u32) -> std::ops::Range<usize> {
        let start = index.checked_sub(1).map_or(0, |before| self.heads[before as usize].1);
        start..self.heads[index as usize].1
    }

    pub fn get(&self, index: u32) -> Record<'_> {
        Record { code: self.heads[index as usize].0, operands: &self.operands[self.span(index)] }
    }

    pub fn operands_mut(&mut self, index: u32) -> &mut [Operand] {
        let span = self.span(index);
        &mut self.operands[span]
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn all_operands(&self) -> &[Operand] {
        &self.operands
    }

    /// Returns the new record's index.
    pub fn push(&mut self, code: u32, operands: impl IntoIterator<Item = Operand>) -> u32 {
        self.operands.extend(operands);
        self.heads.push((code, self.operands.len()));
        self.len() - 1
    }
}
