//! What the splitter knows of AMDGPU modules.

use relto_bitcode::ir::{Global, Kind, Module};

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

pub fn is_kernel(global: &Global) -> bool {
    global.calling_convention().is_some_and(|convention| KERNEL_CONVENTIONS.contains(&convention))
}
