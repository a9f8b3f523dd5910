//! Carries the module's choice of where to describe call frames into every partition.
//!
//! With debug information every function's frame is described: in `.eh_frame` if any function of the
//! module needs that, and otherwise in `.debug_frame`, which no run-time reads. See `ModuleCFISection`
//! in LLVM's `AsmPrinter::doInitialization`.

use relto_bitcode::codes::attribute_kind::{NO_UNWIND, UNWIND_TABLE};
use relto_bitcode::ir::{Global, Module};

use super::gpu;
use super::uses::is_emitted;

/// The kind of table that changes nothing in a frame that is described anyway.
const SYNCHRONOUS: u64 = 1;

/// For a module in which every frame is described.
pub fn share_section(module: &mut Module) {
    let is_arm = module.triple.starts_with(b"arm") || module.triple.starts_with(b"thumb");
    // ARM unwinds by tables of its own, except on NetBSD.
    if is_arm && memchr::memmem::find(&module.triple, b"netbsd").is_none() {
        return;
    }
    let has_exceptions = !gpu::is_target(module);
    let needs_table = |function: &Global| {
        module.has_attribute(function, UNWIND_TABLE)
            || has_exceptions
                && (function.has_personality() || !module.has_attribute(function, NO_UNWIND))
    };
    let (with, without): (Vec<usize>, Vec<usize>) = (0..module.globals.len())
        .filter(|&index| module.globals[index].has_body() && is_emitted(&module.globals[index]))
        .partition(|&index| needs_table(&module.globals[index]));
    if !with.is_empty() {
        module.add_attribute(&without, UNWIND_TABLE, SYNCHRONOUS);
    }
}
