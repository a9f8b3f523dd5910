//! Line numbers, which an edit shifts for every function below it.
//!
//! They cannot be written into an object later. But they reach an importer's object only if the
//! function is inlined there, and most imports are not. So a second digest leaves them out, and
//! `job::rebind` demands the first only for the functions that the object names.

use crate::bitcode::codes::{function, metadata};
use crate::ir::{Body, Kind, Module, Operand, Value, field};

/// Zeroes the lines of functions and of what they declare, and drops variables' descriptions.
/// Those reach an object only through the compile unit's lists, which an importer empties.
pub fn forget(module: &mut Module) {
    for node in 0..module.nodes.len() {
        let lines: &[usize] = match module.nodes.get(node).code {
            metadata::SUBPROGRAM if module.is_distinct(node) => &[5, 7],
            metadata::LOCATION => &[1],
            metadata::LEXICAL_BLOCK => &[3],
            metadata::LOCAL_VARIABLE => &[4],
            _ => &[],
        };
        let operands = module.nodes.operands_mut(node);
        lines.iter().for_each(|&line| {
            operands.get_mut(line).into_iter().for_each(|line| *line = Operand::NONE)
        });
    }
    let debug = module.kind("dbg").map(Operand::Literal);
    for variable in module.globals.iter_mut().filter(|global| global.kind == Kind::Variable) {
        variable.attachments = variable
            .attachments
            .chunks(2)
            .filter(|pair| Some(pair[0]) != debug)
            .flatten()
            .copied()
            .collect();
    }
}

pub fn forget_in_body(body: &mut Body) {
    for index in 0..body.instructions.len() {
        if body.instructions.get(index).code == function::LOCATION {
            body.instructions
                .operands_mut(index)
                .iter_mut()
                .take(1)
                .for_each(|line| *line = Operand::NONE);
        }
    }
}

/// The name under which debug information shows the function, if its module has any. The name is
/// empty, and so in every object, if the function's lines can be inlined without it.
pub fn debug_name(module: &Module, body: &Body) -> Option<String> {
    let own = body
        .attachments
        .iter()
        .filter(|record| record.operands.len() % 2 == 0)
        .flat_map(|record| record.nodes());
    // An importer emits its own copies of a coroutine's parts.
    let mut globals = body.operands().filter_map(Operand::value).filter_map(Value::global);
    let is_coroutine =
        globals.any(|global| module.globals[global as usize].name.starts_with(b"llvm.coro."));
    let name = || {
        let subprogram = own
            .map(|node| module.nodes.get(node))
            .find(|node| node.code == metadata::SUBPROGRAM)?;
        let is_shown =
            !is_coroutine && names_inlined(module, subprogram.node(field::SUBPROGRAM_UNIT)?);
        str::from_utf8(module.string(subprogram.node(field::NAME).filter(|_| is_shown)?)?).ok()
    };
    (!module.named("llvm.dbg.cu").is_empty()).then(|| name().unwrap_or_default().into())
}

/// Whether any of the module's functions could hold another's lines without naming it.
pub fn hides_inlining(module: &Module) -> bool {
    module.named("llvm.dbg.cu").iter().any(|&unit| !names_inlined(module, unit))
}

fn names_inlined(module: &Module, unit: u32) -> bool {
    const EMISSION_KIND: usize = 8;
    const FULL_OR_LINE_TABLES: [u64; 2] = [1, 2];
    FULL_OR_LINE_TABLES.contains(&module.nodes.get(unit).literal(EMISSION_KIND))
}
