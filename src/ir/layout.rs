//! What each operand of each record is, as of LLVM 22.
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

use crate::bitcode::codes::{constant, metadata, types};

pub fn of_type(code: u32) -> Option<&'static str> {
    Some(match code {
        2..=7 | 10 | 13..=17 | 22..=25 => "*l",
        types::ARRAY | types::VECTOR => "ltl",
        types::ANONYMOUS_STRUCT | types::NAMED_STRUCT | types::FUNCTION => "l*t",
        _ => return None,
    })
}

pub fn of_constant(code: u32, operands: &[u64]) -> Option<&'static str> {
    Some(match code {
        2..=6 | 26 => "*l",                         // scalars
        constant::AGGREGATE | 16 | 33 | 34 => "*a", // also shuffle and pointer authentication
        10 => "laal",                               // binary operator
        11 => "lta",                                // cast
        12 | 20 => "t*ta",                          // element pointer, before LLVM 19
        14 => "tata",                               // extract element
        15 => "aata",                               // insert element
        19 => "taaa",                               // widening shuffle
        constant::BLOCK_ADDRESS => "tal",
        27 | 29 => "ta", // dso_local_equivalent, no_cfi
        constant::ASSEMBLY => "t*l",
        constant::ELEMENT_POINTER_IN_RANGE if *operands.get(2)? <= 64 => "tllll*ta",
        32 => "tl*ta", // element pointer
        _ => return None,
    })
}

pub fn of_node(code: u32, operands: &[u64]) -> Option<&'static str> {
    let first = operands.first().copied().unwrap_or(0);
    // Since LLVM 21 a flag says that sizes and offsets are nodes.
    let sized = |flag: u64, new, old| if first & flag != 0 { new } else { old };
    Some(match code {
        metadata::VALUE => "ta",
        metadata::TUPLE | metadata::DISTINCT_TUPLE => "*M",
        7 => "lllmMlll",                        // location
        12 => "lll*M",                          // generic
        13 if first >> 1 == 2 => "lMMMM",       // subrange
        14 => "llM*l",                          // enumerator
        15 | 49 => sized(2, "llMM*l", "llM*l"), // basic and fixed-point types
        metadata::FILE => "lMMlMM",
        metadata::DERIVED_TYPE => sized(2, "llMMlMMMlMlMlMl", "llMMlMMllllMlMl"),
        metadata::COMPOSITE_TYPE => {
            sized(4, "llMMlMMMlMlMlMMMMMMMMMlMlM", "llMMlMMllllMlMMMMMMMMMlMlM")
        }
        19 => "llMl", // subroutine type
        metadata::UNIT => "llMMlMlMlMMlMMlMllllMMl",
        metadata::SUBPROGRAM if first & 6 == 6 => "lMMMMlMlMlllMMMMlMMMl",
        22 => "lMMll",  // lexical block
        23 => "lMMl",   // lexical block file
        24 => "lMM",    // namespace
        25 => "lMMl",   // template type
        26 => "llMMlM", // template value
        metadata::GLOBAL_VARIABLE if first >> 1 == 2 => "lMMMMlMllMMlM",
        28 if first & 2 != 0 => "lMMMlMlllM", // local variable
        29 | metadata::ASSIGNMENT => "*l",    // also expression
        30 => "lMMlMMlM",                     // Objective-C property
        31 => "llMMlMMM",                     // imported entity
        32 if operands.len() == 9 => "lMMMMMMll", // module
        33 | 34 => "lllMM",                   // macro, macro file
        metadata::GLOBAL_EXPRESSION => "lMM",
        40 => "lMMMlll",                          // label
        41 => sized(2, "llMMMMMll", "llMMMMlll"), // string type
        44 => "lMMMMl",                           // common block
        45 => "lMMMM",                            // generic subrange
        metadata::ARGUMENT_LIST => "*m",
        48 => sized(2, "lMMlMMllMMMMM", "lMMlMlllMMMMM"), // subrange type
        _ => return None,
    })
}

/// With whether the instruction yields a value. Calls and a few others need more than a layout.
pub fn of_instruction(code: u32) -> Option<(&'static str, bool)> {
    Some(match code {
        1 | 15 | 33 | 36 => ("*l", false), // block count, unreachable, same location, fence
        2 | 28 => ("Vv*l", true),          // binary operator, comparison
        3 | 20 | 41 => ("Vt*l", true),     // cast, loads
        6 | 27 | 59 => ("VV*l", true),     // extract element, insert value, atomic update
        7 | 8 | 29 => ("VvV*l", true),     // insert element, shuffle, select
        10 | 39 => ("V", false),           // return, resume
        11 => ("llv", false),              // branch
        12 => ("tvl*al", false),           // switch
        19 => ("tta*l", true),             // alloca
        23 => ("tvt", true),               // va_arg
        26 | 56 | 58 => ("V*l", true),     // extract value, unary operator, freeze
        31 => ("tv*l", false),             // indirect branch
        35 => ("llMM*l", false),           // debug location
        43 => ("lt*V", true),              // element pointer
        44 | 45 => ("VV*l", false),        // stores
        46 => ("VVv*l", true),             // compare and exchange
        47 => ("tll*lV", true),            // landing pad
        61..=63 | 65 | 66 => ("*m", false), // debug records
        64 => ("mmmV", false),             // debug record of a plain value
        _ => return None,
    })
}
