//! What each assembler directive can do beyond its own text.
//!
//! The lists come from LLVM's `AsmParser::initializeDirectiveKindMap`, `ELFAsmParser::Initialize`
//! and each target's `ParseDirective`. Each fragment of assembly gets a new parser, so a mode that
//! only the parser holds, such as `.intel_syntax`, ends with the fragment.

use super::lexer::Family;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    None,
    /// Gives its first operand a value.
    Assigns,
    /// Defines its first operand, which only its own object may be able to see.
    Defines,
    Macro,
    /// Changes how its own object refers to each operand.
    Binds,
    Exports,
    Versions,
    /// Starts text that is assembled some other number of times than once.
    Opens,
    Closes,
    SwitchesSection,
    PushesSection,
    PopsSection,
    RestoresSection,
}

const HARMLESS: &str = "2byte 4byte 8byte addrsig addrsig_sym align align32 ascii asciz balign \
    balignl balignw byte cg_profile dc dc.a dc.b dc.d dc.l dc.s dc.w double dword else elseif err \
    error even exitm extern fill float half hword ident incbin insn inst inst.n inst.w int \
    localentry long lto_discard ltorg machine nops octa org p2align p2alignl p2alignw pool quad \
    reloc short single size skip sleb128 space string type uleb128 unreq value variant_cc \
    variant_pcs warning word xword zero";

/// `None` if it is not known to leave the rest of the object alone. `name` is in lower case and
/// lacks its dot.
pub fn effect(name: &str, family: Family) -> Option<Effect> {
    let of_target = match family {
        Family::X86 => "att_syntax intel_syntax",
        Family::Aarch64 => "arch arch_extension cpu tlsdesccall",
        // `ARMAsmPrinter::emitInlineAsmEnd` restores the instruction set.
        Family::Arm => {
            "arch_extension arm cantunwind code fnend fnstart movsp pad save setfp syntax thumb \
            thumb_func vsave"
        }
        Family::Mips => "cpload cprestore cpreturn cpsetup end ent fmask frame mask",
        Family::Riscv | Family::Hexagon | Family::Other => "",
    };
    let is_among = |list: &str| list.split_whitespace().any(|known| known == name);
    Some(match name {
        "set" | "equ" | "equiv" | "thumb_set" | "lto_set_conditional" => Effect::Assigns,
        "comm" | "common" | "lcomm" | "purgem" | "cfi_label" => Effect::Defines,
        "macro" => Effect::Macro,
        "local" | "weak" | "hidden" | "protected" | "internal" => Effect::Binds,
        "globl" | "global" => Effect::Exports,
        "symver" => Effect::Versions,
        "rept" | "rep" | "irp" | "irpc" => Effect::Opens,
        _ if name.starts_with("if") => Effect::Opens,
        "endif" | "endr" | "endm" | "endmacro" => Effect::Closes,
        "section" | "subsection" | "text" | "data" | "bss" | "rodata" | "tdata" | "tbss" => {
            Effect::SwitchesSection
        }
        "pushsection" => Effect::PushesSection,
        "popsection" => Effect::PopsSection,
        "previous" => Effect::RestoresSection,
        _ if name.starts_with("cfi_") && name != "cfi_sections" => Effect::None,
        _ if is_among(HARMLESS) || is_among(of_target) => Effect::None,
        _ => return None,
    })
}

/// The linker reads such a section as a claim about all the code of its object.
pub fn describes_object(section: &[u8]) -> bool {
    let claims = [".note.gnu.property", ".note.GNU-", ".ARM.attributes", ".riscv.", ".MIPS."];
    claims.iter().any(|start| section.starts_with(start.as_bytes()))
        && !section.starts_with(b".note.GNU-stack")
}
