//! What each operand of each record is, from LLVM 18 to 22.
//!
//! A layout has a letter per operand. Those after `*` repeat to the end of the record.
//!
//! | Letter | Operand |
//! |---|---|
//! | `l` | a literal |
//! | `t` | a type |
//! | `a`, `A` | a value by absolute number; the same plus one |
//! | `v`, `s` | a value by relative number; the same, signed |
//! | `V` | as `v`, and followed by its type if it is not yet defined |
//! | `m`, `M`, `r` | a metadata node by absolute number; the same plus one; by relative number |
//! | `p` | a list of attributes, plus one |
//!
//! See `ModuleBitcodeWriter::writeTypeTable`, `writeConstants`, `writeMetadataRecords` and
//! `writeInstruction` in `Bitcode/Writer/BitcodeWriter.cpp`.

use super::field;
use crate::codes::{constant, function, metadata, types};

pub fn of_type(code: u32) -> Option<&'static str> {
    use types::*;
    Some(match code {
        VOID | LABEL | OPAQUE | METADATA | TOKEN | INTEGER | POINTER | X86_MMX | X86_AMX => "*l",
        HALF | BFLOAT | FLOAT | DOUBLE | X86_FP80 | FP128 | PPC_FP128 => "*l",
        ARRAY | VECTOR => "ltl",
        ANONYMOUS_STRUCT | NAMED_STRUCT | FUNCTION => "l*t",
        _ => return None,
    })
}

pub fn of_constant(code: u32, operands: &[u64]) -> Option<&'static str> {
    use constant::*;
    const RANGE_WIDTH: usize = 2;
    Some(match code {
        NULL | UNDEF | INTEGER | WIDE_INTEGER | FLOAT | POISON => "*l",
        AGGREGATE | SHUFFLE | PTRAUTH | PTRAUTH2 => "*a",
        BINARY => "laal",
        CAST => "lta",
        // Before LLVM 19.
        OLD_ELEMENT_POINTER | OLD_INBOUNDS_ELEMENT_POINTER => "t*ta",
        OLD_ELEMENT_POINTER_IN_RANGE => "tl*ta",
        OLD_COMPARE => "taal",
        // In every release.
        EXTRACT_ELEMENT => "tata",
        INSERT_ELEMENT => "aata",
        WIDENING_SHUFFLE => "taaa",
        BLOCK_ADDRESS => "tal",
        DSO_LOCAL_EQUIVALENT | NO_CFI => "ta",
        ASSEMBLY => "t*l",
        ELEMENT_POINTER_IN_RANGE if *operands.get(RANGE_WIDTH)? <= 64 => "tllll*ta",
        ELEMENT_POINTER => "tl*ta",
        _ => return None,
    })
}

pub fn of_node(code: u32, operands: &[u64]) -> Option<&'static str> {
    use metadata::*;
    let header = operands.get(field::HEADER).copied().unwrap_or(0);
    let version = header >> 1;
    // Since LLVM 21 a flag says that sizes and offsets are nodes.
    let sized = |flag: u64, new, old| if header & flag != 0 { new } else { old };
    Some(match code {
        VALUE => "ta",
        TUPLE | DISTINCT_TUPLE => "*M",
        LOCATION => "lllmMlll",
        GENERIC => "lll*M",
        SUBRANGE if version == 2 => "lMMMM",
        ENUMERATOR => "llM*l",
        BASIC_TYPE | FIXED_POINT_TYPE => sized(2, "llMM*l", "llM*l"),
        FILE => "lMMlMM",
        DERIVED_TYPE => sized(2, "llMMlMMMlMlMlMl", "llMMlMMllllMlMl"),
        COMPOSITE_TYPE => sized(4, "llMMlMMMlMlMlMMMMMMMMMlMlM", "llMMlMMllllMlMMMMMMMMMlMlM"),
        SUBROUTINE_TYPE => "llMl",
        UNIT => "llMMlMlMlMMlMMlMllllMMl",
        SUBPROGRAM if header & HAS_UNIT_AND_FLAGS == HAS_UNIT_AND_FLAGS => "lMMMMlMlMlllMMMMlMMMl",
        LEXICAL_BLOCK => "lMMll",
        LEXICAL_BLOCK_FILE => "lMMl",
        NAMESPACE => "lMM",
        TEMPLATE_TYPE => "lMMl",
        TEMPLATE_VALUE => "llMMlM",
        GLOBAL_VARIABLE if version == 2 => "lMMMMlMllMMlM",
        LOCAL_VARIABLE if header & HAS_ALIGNMENT != 0 => "lMMMlMlllM",
        EXPRESSION | ASSIGNMENT => "*l",
        OBJC_PROPERTY => "lMMlMMlM",
        IMPORTED_ENTITY => "llMMlMMM",
        MODULE if operands.len() == 9 => "lMMMMMMll",
        MACRO | MACRO_FILE => "lllMM",
        GLOBAL_EXPRESSION => "lMM",
        LABEL => "lMMMlll",
        STRING_TYPE => sized(2, "llMMMMMll", "llMMMMlll"),
        COMMON_BLOCK => "lMMMMl",
        GENERIC_SUBRANGE => "lMMMM",
        ARGUMENT_LIST => "*m",
        SUBRANGE_TYPE => sized(2, "lMMlMMllMMMMM", "lMMlMlllMMMMM"),
        _ => return None,
    })
}

/// With whether the instruction yields a value. Calls and a few others need more than a layout.
pub fn of_instruction(code: u32) -> Option<(&'static str, bool)> {
    use function::*;
    Some(match code {
        DECLARE_BLOCKS | UNREACHABLE | SAME_LOCATION | FENCE => ("*l", false),
        BINARY | COMPARE => ("Vv*l", true),
        CAST | LOAD | ATOMIC_LOAD => ("Vt*l", true),
        EXTRACT_ELEMENT | INSERT_VALUE | ATOMIC_UPDATE => ("VV*l", true),
        INSERT_ELEMENT | SHUFFLE | SELECT => ("VvV*l", true),
        RETURN | RESUME => ("V", false),
        BRANCH => ("llv", false),
        SWITCH => ("tvl*al", false),
        ALLOCA => ("tta*l", true),
        VA_ARG => ("tvt", true),
        EXTRACT_VALUE | UNARY | FREEZE => ("V*l", true),
        INDIRECT_BRANCH => ("tv*l", false),
        LOCATION => ("llMM*l", false),
        ELEMENT_POINTER => ("lt*V", true),
        STORE | ATOMIC_STORE => ("VV*l", false),
        COMPARE_EXCHANGE => ("VVv*l", true),
        LANDING_PAD => ("tll*lV", true),
        CLEANUP_RETURN | CATCH_RETURN => ("vl", false),
        CATCH_PAD | CLEANUP_PAD => ("vl*V", true),
        CATCH_SWITCH => ("v*l", true),
        DEBUG_VALUE | DEBUG_DECLARE | DEBUG_ASSIGN | DEBUG_LABEL | DEBUG_DECLARE_VALUE => {
            ("*m", false)
        }
        DEBUG_SIMPLE_VALUE => ("mmmV", false),
        _ => return None,
    })
}
