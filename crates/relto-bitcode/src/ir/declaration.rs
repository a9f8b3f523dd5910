//! Makes the declarations and aliases by which another module reaches a definition.

use super::field::{CONTENT, LINKAGE, VALUE_TYPE};
use super::global::{Global, Kind, alias, function, variable};
use super::{Coding, Module, Operand, Value};
use crate::codes::{linkage, types};

impl Global<'_> {
    /// How another module declares this definition. It has no attachments.
    pub fn declaration(&self, module: &Module) -> Self {
        let is_code = module.type_code(&self.fields[VALUE_TYPE]) == Some(types::FUNCTION);
        let mut declaration = match self.kind {
            Kind::Variable | Kind::Function => self.clone(),
            _ => self.recast(if is_code { Kind::Function } else { Kind::Variable }),
        };
        let is_function = declaration.kind == Kind::Function;
        declaration.fields[CONTENT] = Operand::Literal(is_function.into());
        declaration.fields[LINKAGE] = Operand::Literal(linkage::EXTERNAL);
        if is_function {
            function::OF_BODY.iter().for_each(|&at| declaration.fields[at] = Operand::NONE);
        }
        Self { comdat: None, attachments: Vec::new(), collector: Vec::new(), ..declaration }
    }

    /// This variable or function, `available_externally` to a module that has that `declaration`.
    pub fn copy_behind(&self, mut declaration: Self) -> Self {
        declaration.fields[CONTENT] = self.fields[CONTENT];
        declaration.fields[LINKAGE] = Operand::Literal(linkage::AVAILABLE_EXTERNALLY);
        if self.kind == Kind::Function {
            function::OF_BODY.iter().for_each(|&at| declaration.fields[at] = self.fields[at]);
        }
        Self { collector: self.collector.clone(), ..declaration }
    }

    /// A hidden alias of this global, which has the number `index`.
    pub fn hidden_alias(&self, index: u32, name: Vec<u8>) -> Self {
        let mut alias = Self { name: name.into(), ..self.recast(Kind::Alias) };
        alias.fields[CONTENT] = Operand::Value(Value::Global(index), Coding::Absolute);
        alias.make_hidden();
        alias
    }

    /// A global of another kind, with the properties that all kinds share.
    fn recast(&self, kind: Kind) -> Self {
        let shared = |kind: Kind| {
            let (thread_local, unnamed_address) = match kind {
                Kind::Variable => (Some(variable::THREAD_LOCAL), Some(variable::UNNAMED_ADDRESS)),
                Kind::Function => (None, Some(function::UNNAMED_ADDRESS)),
                Kind::Alias => (Some(alias::THREAD_LOCAL), Some(alias::UNNAMED_ADDRESS)),
                Kind::Ifunc => (None, None),
            };
            let shape = kind.shape();
            [
                Some(VALUE_TYPE),
                Some(shape.visibility),
                Some(shape.dso_local),
                thread_local,
                unnamed_address,
            ]
        };
        let mut fields = vec![Operand::NONE; kind.shape().layout.len()];
        for positions in shared(self.kind).into_iter().zip(shared(kind)) {
            if let (Some(from), Some(to)) = positions {
                fields[to] = self.fields[from];
            }
        }
        let (position, value) = match kind {
            Kind::Variable => {
                (variable::TRAITS, self.address_space() << 2 | variable::HAS_VALUE_TYPE)
            }
            Kind::Function => (function::ADDRESS_SPACE, self.address_space()),
            Kind::Alias | Kind::Ifunc => (alias::ADDRESS_SPACE, self.address_space()),
        };
        fields[position] = Operand::Literal(value);
        Self { partition: self.partition, ..Self::plain(kind, self.name.clone(), fields) }
    }
}
