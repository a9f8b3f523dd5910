//! The rules that AMDGPU adds.
//!
//! A kernel's descriptor states the registers, scratch and LDS of everything it can call, and the
//! code generator works those out within one module. So callees are copied to each kernel's
//! partition, or, where one address must serve all, their callers join them.

use super::ties::Ties;
use super::uses::{Uses, is_emitted};
use crate::ir::{Global, Kind, Module};

/// Where code object version 5 keeps the printf buffer among a kernel's implicit arguments.
pub const PRINTF_BUFFER_OFFSET: u64 = 72;
pub const PRINTF_FORMATS: &str = "llvm.printf.fmts";
const LDS_ADDRESS_SPACE: u64 = 3;
const KERNEL_CONVENTIONS: [u64; 2] = [76, 91];

pub fn is_target(module: &Module) -> bool {
    module.triple.starts_with(b"amdgcn") || module.triple.starts_with(b"amdgpu")
}

/// After LDS lowering such a variable is only a name for a fixed offset.
pub fn is_lds(global: &Global) -> bool {
    global.kind == Kind::Variable && global.address_space() == LDS_ADDRESS_SPACE
}

fn is_kernel(global: &Global) -> bool {
    global.calling_convention().is_some_and(|convention| KERNEL_CONVENTIONS.contains(&convention))
}

fn is_callable(global: &Global) -> bool {
    global.has_body() && is_emitted(global) && !is_kernel(global)
}

fn addresses_taken(uses: &[Uses]) -> Vec<bool> {
    let mut is_taken = vec![false; uses.len()];
    uses.iter()
        .flat_map(|uses| &uses.calls.addresses)
        .for_each(|&global| is_taken[global as usize] = true);
    is_taken
}

pub fn allow_copies(module: &Module, uses: &[Uses], ties: &mut Ties) {
    let is_taken = addresses_taken(uses);
    let has_fixed_offset = module.kind("absolute_symbol");
    for (index, global) in module.globals.iter().enumerate() {
        if is_lds(global) && is_emitted(global) {
            // The code generator finds a kernel's LDS by name.
            (ties.is_copied[index], ties.keeps_name[index]) = (true, true);
            let offset = has_fixed_offset
                .and_then(|kind| super::uses::attached(&global.attachments, kind).next());
            if offset.is_none() && is_taken[index] {
                ties.forbids_splitting = Some("LDS has not been laid out yet");
            }
        } else {
            ties.is_copied[index] |= is_callable(global) && global.is_local() && !is_taken[index];
        }
    }
}

pub fn tie(module: &Module, uses: &[Uses], ties: &mut Ties) {
    tie_indirect_calls(module, uses, ties);
    if !module.named(PRINTF_FORMATS).is_empty() {
        tie_printf(module, uses, ties);
    }
}

/// For a call that it cannot follow, the code generator takes the most that any function needs.
fn tie_indirect_calls(module: &Module, uses: &[Uses], ties: &mut Ties) {
    const REASON: &str = "an indirect call stays with every function it may reach";
    let is_unknown = |&callee: &u32| {
        let callee = &module.globals[callee as usize];
        !is_emitted(callee) && !callee.name.starts_with(b"llvm.")
    };
    // Constructors are called through a table, from a kernel that the code generator adds.
    let has_constructors = module
        .globals
        .iter()
        .any(|global| global.name.starts_with(b"llvm.global_") && is_emitted(global));
    let callers = (0..)
        .zip(uses)
        .filter(|(_, uses)| uses.calls.has_indirect || uses.calls.direct.iter().any(is_unknown));
    let callers: Vec<u32> = callers
        .map(|(caller, _)| caller)
        .chain(has_constructors.then(|| ties.first_partition()))
        .collect();
    let Some(&anchor) = callers.first() else { return };
    let is_taken = addresses_taken(uses);
    let targets = (0..).zip(&module.globals).filter(|&(index, global)| {
        is_callable(global) && (is_taken[index as usize] || !ties.is_copied[index as usize])
    });
    let members: Vec<u32> = targets.map(|(target, _)| target).chain(callers).collect();
    members.into_iter().for_each(|member| ties.tie(member, anchor, REASON));
}

/// The loader accepts one table of formats in a program, and only the kernels beside that table
/// are given the buffer.
fn tie_printf(module: &Module, uses: &[Uses], ties: &mut Ties) {
    let knows_offset =
        module.flag("amdhsa_code_object_version").is_none_or(|version| version >= 500);
    for (index, uses) in (0..).zip(uses) {
        let calls = |name: &str| {
            uses.calls
                .direct
                .iter()
                .any(|&callee| module.globals[callee as usize].name.starts_with(name.as_bytes()))
        };
        let reads_buffer =
            calls("llvm.amdgcn.implicitarg.ptr") && (uses.calls.has_printf_offset || !knows_offset);
        if reads_buffer || calls("__printf_alloc") || calls("printf") {
            ties.tie(index, ties.first_partition(), "printf stays with the table of its formats");
        }
    }
}
