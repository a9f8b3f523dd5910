//! Lets `GlobalsAA` know of a static that crosses partitions what it would of the whole module's.
//!
//! No pointer can alias a static whose address never escapes, so it stays in a register across other
//! stores. A declaration looks escaped. So code names a shadow instead: a static of the same name in
//! `llvm.metadata`, for which LLVM emits nothing. The assembler binds its uses to the real symbol.

use relto_bitcode::codes::{constant, linkage};
use relto_bitcode::ir::{Global, Kind, Module, Operand, field};

use super::options::{Options, Stage};
use super::uses::{self, Uses};

/// Targets whose code reaches a static just as it does a hidden symbol.
const TARGETS: &str = "x86_64 i386 i486 i586 i686 aarch64 arm thumb riscv";
/// `CodeModel::Medium`. From there on, a variable's section tells how far away it may be.
const MEDIUM_CODE_MODEL: u64 = 3;
const SECTION: &str = "llvm.metadata";

/// For each global, whether it may have a shadow. `imported` is as `Uses::of_imports` gives it.
pub fn allowed(
    module: &Module,
    uses: &[Uses],
    imported: &[Uses],
    keeps_name: &[bool],
    options: &Options,
) -> Vec<bool> {
    let is_possible = options.stage == Stage::Tail
        && !options.sets_code_model
        && module.flag("Code Model").is_none_or(|model| model < MEDIUM_CODE_MODEL)
        && TARGETS.split(' ').any(|start| module.triple.starts_with(start.as_bytes()));
    let suits = |(global, keeps_name): (&Global, &bool)| {
        is_possible
            && !keeps_name
            && global.kind == Kind::Variable
            && global.linkage() == linkage::INTERNAL
            && global.is_ordinary_variable()
    };
    let mut is_allowed: Vec<bool> = module.globals.iter().zip(keeps_name).map(suits).collect();
    let escaping = uses.iter().chain(imported).flat_map(|uses| &uses.escapes).copied();
    escaping.chain(uses::listed(module)).for_each(|index| is_allowed[index as usize] = false);
    is_allowed
}

/// Turns a variable into its shadow, and returns the number of the real one.
pub fn cast(module: &mut Module, index: usize) -> u32 {
    let mut real = module.globals[index].clone();
    // To LLVM this is another name, and to the assembler the same.
    real.name = [b"\x01", &*real.name].concat().into();
    // From a null initialiser, `GlobalsAA` would conclude that it has seen every store.
    let of_type = real.fields[field::VALUE_TYPE];
    let content = module.constants.push(constant::UNDEF, [of_type]);
    let shadow = &mut module.globals[index];
    if let Operand::Type(of_type) = of_type {
        shadow.set_initialiser(of_type, content);
    }
    shadow.make_internal();
    shadow.section = SECTION.into();
    // Up to LLVM 20, only this keeps `GlobalMerge` from giving it storage.
    module.set_variable_attribute(index, "bss-section", SECTION);
    module.globals.push(real);
    module.globals.len() as u32 - 1
}
