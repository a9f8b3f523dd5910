//! Keeps together the functions that the code generator lists in one table for the whole object.
//!
//! A run-time reads such a table from the start of its section, and would miss a second. See
//! `AsmPrinter::doFinalization` in LLVM's `CodeGen/AsmPrinter/AsmPrinter.cpp`. A table that is not
//! foreseen here is caught in the objects, by `objects::sections`.

use anyhow::{Result, ensure};
use relto_bitcode::ir::Module;

use crate::split::clusters::Clusters;
use crate::split::needs_whole::NeedsWhole;
use crate::split::uses::Uses;

/// The starts of the names of the intrinsics that add a record to `.llvm_stackmaps`.
const STACK_MAP_CALLS: [&str; 4] = [
    "llvm.experimental.stackmap",
    "llvm.experimental.patchpoint",
    "llvm.experimental.gc.statepoint",
    "llvm.experimental.deoptimize",
];
/// Collectors whose tables owe nothing to the module's name, as OCaml's do.
const COLLECTORS: [&str; 5] = ["", "coreclr", "erlang", "shadow-stack", "statepoint-example"];
/// `ShadowStackGCLowering` defines this unless the module does.
const ROOT_CHAIN: &[u8] = b"llvm_gc_root_chain";

pub fn join(module: &Module, uses: &[Uses], clusters: &mut Clusters) -> Result<()> {
    let is_shared = |name: &[u8]| {
        name == ROOT_CHAIN || STACK_MAP_CALLS.iter().any(|start| name.starts_with(start.as_bytes()))
    };
    let is_shared: Vec<bool> =
        module.globals.iter().map(|global| is_shared(&global.name)).collect();
    let mut anchor = None;
    for ((index, global), uses) in (0..).zip(&module.globals).zip(uses) {
        ensure!(
            COLLECTORS.iter().any(|known| known.as_bytes() == global.collector),
            NeedsWhole("a garbage collector's table is named after the module".into())
        );
        if uses.adds_to_table
            || !global.collector.is_empty() && global.has_body()
            || *global.name == *ROOT_CHAIN && global.is_definition()
            || uses.globals.iter().any(|&used| is_shared[used as usize])
        {
            clusters.join(
                index,
                *anchor.get_or_insert(index),
                "a table of stack or fault maps stays whole",
            );
        }
    }
    if !module.named("llvm.pseudo_probe_desc").is_empty() {
        clusters.forbids_splitting = Some("pseudo-probes describe the module as a whole");
    }
    // lld rewrites a function's prologue by the notes of its own object and of its callees'.
    if module.groups_with("split-stack").contains(&true) {
        clusters.forbids_splitting = Some("split stacks are described for a whole object");
    }
    Ok(())
}
