//! Reads and makes single nodes of debug information.

use relto_bitcode::codes::{emission, metadata};
use relto_bitcode::ir::{Excerpt, Module, Operand, Record, field};

pub const DECLARATION_FLAG: u64 = 1 << 2;

pub fn is_declaration(composite: Record) -> bool {
    composite.literal(field::TYPE_FLAGS) & DECLARATION_FLAG != 0
}

/// The variable that a global's expression describes.
pub fn variable(module: &Module, expression: u32) -> Option<u32> {
    let record = module.nodes.get(expression);
    record.node(field::EXPRESSION_VARIABLE).filter(|_| record.code == metadata::GLOBAL_EXPRESSION)
}

/// String literals are described as variables without a name.
pub fn variable_name(module: &Module, expression: u32) -> Option<u32> {
    module.nodes.get(variable(module, expression)?).node(field::NAME)
}

/// Whether the subprogram's unit has more than line tables.
pub fn describes_variables(module: &Module, subprogram: u32) -> bool {
    let unit = module.nodes.get(subprogram).node(field::SUBPROGRAM_UNIT);
    unit.is_some_and(|unit| {
        module.nodes.get(unit).literal(field::UNIT_EMISSION_KIND) == emission::FULL
    })
}

/// Whether the source declared the variable `static`.
pub fn is_static_variable(module: &Module, expression: u32) -> bool {
    variable(module, expression)
        .is_some_and(|variable| module.nodes.get(variable).literal(field::GLOBAL_IS_STATIC) == 1)
        && variable_name(module, expression).is_some()
}

/// Whether a debugger looks for the variable in a scope that each partition has its own copy of.
pub fn is_scoped_variable(module: &Module, expression: u32) -> bool {
    is_static_variable(module, expression)
        || variable_name(module, expression).is_some()
            && enclosing_subprogram(module, expression).is_some()
}

/// Declares a function of another partition under its symbol's name. Without this LLVM describes
/// no call to it, and a debugger cannot recover the arguments of optimised calls.
pub fn declare_callee(excerpt: &mut Excerpt, subprogram: u32, symbol: Vec<u8>) -> u32 {
    const FIELDS: usize = 21;
    let mut operands = [Operand::NONE; FIELDS];
    let name = excerpt.module.nodes.get(subprogram).node(field::NAME);
    operands[field::HEADER] = Operand::Literal(metadata::HAS_UNIT_AND_FLAGS);
    operands[field::NAME] = name.map_or(Operand::NONE, Operand::optional);
    if name.and_then(|name| excerpt.module.string(name)) != Some(&symbol) {
        operands[field::SUBPROGRAM_LINKAGE_NAME] = Operand::optional(excerpt.add_string(symbol));
    }
    excerpt.add_node(metadata::SUBPROGRAM, operands)
}

pub fn enclosing_subprogram(module: &Module, mut node: u32) -> Option<u32> {
    const DEEPEST: usize = 1000;
    for _ in 0..DEEPEST {
        let record = module.nodes.get(node);
        node = record.node(match record.code {
            metadata::SUBPROGRAM => return module.is_distinct(node).then_some(node),
            metadata::GLOBAL_EXPRESSION => field::EXPRESSION_VARIABLE,
            metadata::COMPOSITE_TYPE | metadata::DERIVED_TYPE => field::TYPE_SCOPE,
            metadata::GLOBAL_VARIABLE
            | metadata::LOCAL_VARIABLE
            | metadata::LEXICAL_BLOCK
            | metadata::LEXICAL_BLOCK_FILE => field::SCOPE,
            _ => return None,
        })?;
    }
    None
}
