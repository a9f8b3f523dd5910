//! Line numbers, which an edit shifts for every function below it.
//!
//! They cannot be written into an object later. But they reach an importer's object only if the
//! function is inlined there, and most imports are not. So a second digest leaves them out, and
//! `fix_ups` demands the first only for the functions that the object names.

use foldhash::HashSet;
use relto_base::graph;
use relto_bitcode::codes::{emission, function, metadata};
use relto_bitcode::ir::{Body, Kind, Module, Operand, Value, field};

/// Zeroes the lines of functions and of what they declare, and drops variables' descriptions.
/// Those reach an object only through the compile unit's lists, which an importer empties.
pub fn forget(module: &mut Module) {
    let kept = scopes_of_types(module);
    for node in (0..module.nodes.len()).filter(|node| !kept.contains(node)) {
        let lines: &[usize] = match module.nodes.get(node).code {
            metadata::SUBPROGRAM if module.is_distinct(node) => {
                &[field::SUBPROGRAM_LINE, field::SUBPROGRAM_SCOPE_LINE]
            }
            metadata::LOCATION => &[field::LOCATION_LINE],
            metadata::LEXICAL_BLOCK => &[field::BLOCK_LINE],
            metadata::LOCAL_VARIABLE => &[field::LOCAL_LINE],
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

/// A type is shared with other imports, and shows the function that declares it wherever it goes.
fn scopes_of_types(module: &Module) -> HashSet<u32> {
    let is_local = |scope: &u32| metadata::LOCAL_SCOPES.contains(&module.nodes.get(*scope).code);
    let types = module
        .nodes
        .iter()
        .filter(|node| [metadata::COMPOSITE_TYPE, metadata::DERIVED_TYPE].contains(&node.code));
    let scopes = types.filter_map(|node| node.node(field::TYPE_SCOPE)).filter(is_local);
    let outer = |scope| module.nodes.get(scope).node(field::SCOPE).filter(is_local);
    graph::reachable(scopes, outer).into_iter().collect()
}

pub fn forget_in_body(body: &mut Body) {
    for index in 0..body.instructions.len() {
        if body.instructions.get(index).code == function::LOCATION {
            body.instructions
                .operands_mut(index)
                .get_mut(field::INSTRUCTION_LINE)
                .into_iter()
                .for_each(|line| *line = Operand::NONE);
        }
    }
}

/// The names under which an object may show the function's lines, if it has any. One is empty, and
/// so in every object, if they can be inlined without a name.
///
/// A method is shown by its declaration (`DwarfUnit::applySubprogramDefinitionAttributes`). That may
/// be another module's, with another name, and only the linkage name is sure to be the same. A copy
/// may have lines and no description at all (`DwarfDebug::endFunctionImpl`), but its symbol starts
/// as `symbol` does.
pub fn debug_names(module: &Module, body: &Body, symbol: &[u8]) -> Vec<String> {
    if module.named("llvm.dbg.cu").is_empty() {
        return Vec::new();
    }
    let own = body
        .attachments
        .iter()
        .filter(|record| record.operands.len() % 2 == 0)
        .flat_map(|record| record.nodes());
    // An importer emits its own copies of the functions that a coroutine is split into.
    let mut globals = body.operands().filter_map(Operand::value).filter_map(Value::global);
    let is_coroutine =
        globals.any(|global| module.globals[global as usize].name.starts_with(b"llvm.coro."));
    let names = || {
        let subprogram = own
            .map(|node| module.nodes.get(node))
            .find(|node| node.code == metadata::SUBPROGRAM)?;
        let is_shown =
            !is_coroutine && names_inlined(module, subprogram.node(field::SUBPROGRAM_UNIT)?);
        let linkage_name = subprogram
            .node(field::SUBPROGRAM_DECLARATION)
            .and(subprogram.node(field::SUBPROGRAM_LINKAGE_NAME));
        let names =
            [subprogram.node(field::NAME).filter(|_| is_shown)?].into_iter().chain(linkage_name);
        let text = |name: Option<&[u8]>| {
            Some(str::from_utf8(name?).ok()?.trim_start_matches('\x01').into())
        };
        let stem = symbol.split(|&byte| byte == b'.').next();
        names.map(|node| module.string(node)).chain([stem]).map(text).collect::<Option<_>>()
    };
    names().unwrap_or_else(|| vec![String::new()])
}

/// Whether any of the module's functions could hold another's lines without naming it.
pub fn hides_inlining(module: &Module) -> bool {
    module.named("llvm.dbg.cu").iter().any(|&unit| !names_inlined(module, unit))
}

fn names_inlined(module: &Module, unit: u32) -> bool {
    let kind = module.nodes.get(unit).literal(field::UNIT_EMISSION_KIND);
    matches!(kind, emission::FULL | emission::LINE_TABLES)
}
