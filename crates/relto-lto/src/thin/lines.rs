//! How an object shows that it has an import's lines.
//!
//! They reach it only if the function is inlined or copied there, and most imports are not. The lines
//! of the others may change in any way, even where no object can be restamped.

use relto_bitcode::codes::{emission, metadata};
use relto_bitcode::ir::{Body, Module, Operand, Value, field};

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
