//! Decides which string constants each partition may have a copy of.
//!
//! A program can compare two uses of one literal, so the copies must end up at one address. They do
//! if each goes to a mergeable section of the same alignment, and the linker merges those.

use relto_bitcode::codes::{constant, types};
use relto_bitcode::ir::{Global, Module, Operand, Value, field};

/// Targets whose code generator leaves a string as it is. PowerPC's `GlobalMerge` pools strings, ARM
/// and LoongArch realign those that `memcpy` reads (`shouldAlignPointerArgs`), and MIPS puts short
/// ones among small data.
const TARGETS: &str = "x86_64 i386 i486 i586 i686 aarch64 arm64 riscv s390x amdgcn amdgpu";

/// Parts of the names of LLVM options that can do the same on any target.
const OPTION_WORDS: [&str; 4] = ["merge", "const", "pool", "static-data"];

pub fn option_moves_strings(name: &str) -> bool {
    OPTION_WORDS.iter().any(|word| name.contains(word))
}

pub fn target_allows_copies(module: &Module) -> bool {
    TARGETS.split(' ').any(|start| module.triple.starts_with(start.as_bytes()))
}

/// After `TargetLoweringObjectFile::getKindForGlobal` in `Target/TargetLoweringObjectFile.cpp`.
pub fn is_mergeable(module: &Module, global: &Global) -> bool {
    let Some(Value::Constant(content)) = global.content() else { return false };
    let is_one_character = || {
        let Operand::Type(array) = global.fields[field::VALUE_TYPE] else { return false };
        let array = module.types.get(array);
        let (types::ARRAY, &[Operand::Literal(1), Operand::Type(element), ..]) =
            (array.code, array.operands)
        else {
            return false;
        };
        let element = module.types.get(element);
        element.code == types::INTEGER
            && [8, 16, 32].contains(&element.literal(field::INTEGER_WIDTH))
    };
    let code = module.constants.get(content).code;
    global.is_local()
        && global.is_plain_constant()
        && global.comdat.is_none()
        && (code == constant::C_STRING || code == constant::NULL && is_one_character())
}
