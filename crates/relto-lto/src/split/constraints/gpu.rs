//! The rules that AMDGPU adds.
//!
//! A kernel's descriptor states the registers, scratch and LDS of everything it can call, and the
//! code generator works those out within one module. So callees are copied to each kernel's
//! partition, or, where one address must serve all, their callers join them.

use relto_bitcode::ir::{Global, Module};

use crate::split::clusters::Clusters;
use crate::split::gpu::{PRINTF_FORMATS, is_kernel, is_lds};
use crate::split::uses::{Uses, attached, is_emitted};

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

pub fn allow_copies(module: &Module, uses: &[Uses], clusters: &mut Clusters) {
    let is_taken = addresses_taken(uses);
    let has_fixed_offset = module.kind("absolute_symbol");
    for (index, global) in module.globals.iter().enumerate() {
        if is_lds(global) && is_emitted(global) {
            // The code generator finds a kernel's LDS by name.
            (clusters.is_copied[index], clusters.keeps_name[index]) = (true, true);
            let offset =
                has_fixed_offset.and_then(|kind| attached(&global.attachments, kind).next());
            if offset.is_none() && is_taken[index] {
                clusters.forbids_splitting = Some("LDS has not been laid out yet");
            }
        } else {
            clusters.is_copied[index] |=
                is_callable(global) && global.is_local() && !is_taken[index];
        }
    }
}

pub fn join(module: &Module, uses: &[Uses], clusters: &mut Clusters) {
    join_indirect_calls(module, uses, clusters);
    if !module.named(PRINTF_FORMATS).is_empty() {
        join_printf(module, uses, clusters);
    }
}

/// For a call that it cannot follow, the code generator takes the most that any function needs.
fn join_indirect_calls(module: &Module, uses: &[Uses], clusters: &mut Clusters) {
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
        .chain(has_constructors.then(|| clusters.first_partition()))
        .collect();
    let Some(&anchor) = callers.first() else { return };
    let is_taken = addresses_taken(uses);
    let targets = (0..).zip(&module.globals).filter(|&(index, global)| {
        is_callable(global) && (is_taken[index as usize] || !clusters.is_copied[index as usize])
    });
    let members: Vec<u32> = targets.map(|(target, _)| target).chain(callers).collect();
    members.into_iter().for_each(|member| clusters.join(member, anchor, REASON));
}

/// The loader accepts one table of formats in a program, and only the kernels beside that table
/// are given the buffer.
fn join_printf(module: &Module, uses: &[Uses], clusters: &mut Clusters) {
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
            clusters.join(
                index,
                clusters.first_partition(),
                "printf stays with the table of its formats",
            );
        }
    }
}
