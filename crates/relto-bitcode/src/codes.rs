//! The numbers of blocks and records, as of LLVM 22.
//!
//! They come from `Bitcode/LLVMBitCodes.h` and `Bitstream/BitCodeEnums.h`.

/// The newest release whose records are all listed here.
pub const NEWEST_PRODUCER: u32 = 22;

pub const MAGIC: &[u8; 4] = b"BC\xc0\xde";
pub const WRAPPER_MAGIC: &[u8; 4] = b"\xde\xc0\x17\x0b";
pub const SYMBOL_TABLE_VERSION: u32 = 3;

/// The one record of the string table's block, and of the symbol table's.
pub const TABLE_BLOB: u32 = 1;

/// What starts each item of a block.
pub mod abbreviation {
    pub const END_BLOCK: u64 = 0;
    pub const ENTER_BLOCK: u64 = 1;
    pub const DEFINE: u64 = 2;
    pub const UNABBREVIATED: u64 = 3;
    pub const FIRST_DEFINED: u64 = 4;
}

/// How an abbreviation stores an operand.
pub mod encoding {
    pub const FIXED: u64 = 1;
    pub const VARIABLE: u64 = 2;
    pub const ARRAY: u64 = 3;
    pub const CHARACTER: u64 = 4;
    pub const BLOB: u64 = 5;
}

pub mod block {
    pub const INFO: u32 = 0;
    pub const MODULE: u32 = 8;
    pub const ATTRIBUTE_LISTS: u32 = 9;
    pub const ATTRIBUTE_GROUPS: u32 = 10;
    pub const CONSTANTS: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const IDENTIFICATION: u32 = 13;
    pub const VALUE_NAMES: u32 = 14;
    pub const METADATA: u32 = 15;
    pub const ATTACHMENTS: u32 = 16;
    pub const TYPES: u32 = 17;
    pub const USE_LISTS: u32 = 18;
    pub const MODULE_PATHS: u32 = 19;
    pub const THIN_SUMMARY: u32 = 20;
    pub const BUNDLE_TAGS: u32 = 21;
    pub const METADATA_KINDS: u32 = 22;
    pub const STRINGS: u32 = 23;
    pub const FULL_SUMMARY: u32 = 24;
    pub const SYMBOLS: u32 = 25;
    pub const SYNC_SCOPES: u32 = 26;
}

pub mod block_info {
    pub const SET_BLOCK: u32 = 1;
}

pub mod identification {
    pub const PRODUCER: u32 = 1;
    pub const EPOCH: u32 = 2;
}

pub mod module {
    pub const VERSION: u32 = 1;
    pub const TRIPLE: u32 = 2;
    pub const DATA_LAYOUT: u32 = 3;
    pub const ASSEMBLY: u32 = 4;
    pub const SECTION: u32 = 5;
    pub const VARIABLE: u32 = 7;
    pub const FUNCTION: u32 = 8;
    pub const COLLECTOR: u32 = 11;
    pub const COMDAT: u32 = 12;
    pub const NAMES_OFFSET: u32 = 13;
    pub const ALIAS: u32 = 14;
    pub const SOURCE: u32 = 16;
    pub const HASH: u32 = 17;
    pub const IFUNC: u32 = 18;
    pub const LAST_KNOWN: u32 = IFUNC;

    pub const CURRENT_VERSION: u64 = 2;
}

pub mod linkage {
    pub const EXTERNAL: u64 = 0;
    pub const APPENDING: u64 = 2;
    pub const INTERNAL: u64 = 3;
    pub const PRIVATE: u64 = 9;
    pub const AVAILABLE_EXTERNALLY: u64 = 12;
    pub const WEAK_ANY: u64 = 16;
    pub const WEAK_ODR: u64 = 17;
    pub const LINK_ONCE_ANY: u64 = 18;
    pub const LINK_ONCE_ODR: u64 = 19;

    pub fn is_local(linkage: u64) -> bool {
        linkage == INTERNAL || linkage == PRIVATE
    }
}

pub mod module_path {
    pub const PATH: u32 = 1;
    pub const HASH: u32 = 2;
}

pub mod summary {
    pub const FUNCTION: u32 = 1;
    pub const FUNCTION_WITH_PROFILE: u32 = 2;
    pub const FUNCTION_WITH_FREQUENCIES: u32 = 19;
    pub const COMBINED_FUNCTION: u32 = 5;
    pub const COMBINED_VARIABLE: u32 = 6;
    pub const COMBINED_ALIAS: u32 = 8;
    pub const ORIGINAL_NAME: u32 = 9;
    pub const VERSION: u32 = 10;
    pub const FIRST_TYPE_USE: u32 = 11;
    pub const LAST_TYPE_USE: u32 = 15;
    pub const GUID: u32 = 16;
    pub const CFI_DEFINITIONS: u32 = 17;
    pub const CFI_DECLARATIONS: u32 = 18;
    pub const FLAGS: u32 = 20;
    pub const TYPE_ID: u32 = 21;
    pub const BLOCK_COUNT: u32 = 24;

    /// LLVM 18's. LLVM 19 writes 10.
    pub const OLDEST_VERSION: u64 = 9;
    /// From this one on, a `GUID` record has its value in two halves.
    pub const SPLIT_GUID_VERSION: u64 = 11;
    /// That of LLVM 20 to 22.
    pub const CURRENT_VERSION: u64 = 12;
    /// Among the index's flags, up to LLVM 19.
    pub const SYNTHETIC_ENTRY_COUNTS: u64 = 1 << 2;
    pub const LINKAGE_MASK: u64 = 0xf;
    /// Summaries number linkages as LLVM does in memory, not as the IR's records do.
    pub const INTERNAL: u64 = 7;
    pub const PRIVATE: u64 = 8;
    pub const LIVE: u64 = 1 << 5;
    pub const DSO_LOCAL: u64 = 1 << 6;
    /// Among a variable's own flags.
    pub const CONSTANT: u64 = 1 << 2;

    /// A version that the release `major` can read.
    pub fn version_for(major: Option<u32>) -> u64 {
        if major >= Some(20) { CURRENT_VERSION } else { OLDEST_VERSION }
    }

    /// The records after these are for stack safety and MemProf, or newer than relto.
    pub fn is_ordinary(code: u32) -> bool {
        (FUNCTION..=BLOCK_COUNT).contains(&code)
    }
}

pub mod attributes {
    pub const LIST: u32 = 2;
    pub const GROUP: u32 = 3;
}

/// What starts each attribute of a group, and says which operands follow.
pub mod attribute_form {
    pub const FLAG: u64 = 0;
    pub const NUMBER: u64 = 1;
    pub const TEXT: u64 = 3;
    pub const TEXT_WITH_VALUE: u64 = 4;
    pub const ABSENT_TYPE: u64 = 5;
    pub const TYPE: u64 = 6;
    pub const RANGE: u64 = 7;
    pub const RANGE_LIST: u64 = 8;
}

pub mod attribute_kind {
    pub const ALWAYS_INLINE: u64 = 2;
    pub const MIN_SIZE: u64 = 6;
    pub const NO_INLINE: u64 = 14;
    pub const NO_UNWIND: u64 = 18;
    pub const OPTIMISE_FOR_SIZE: u64 = 25;
    pub const UNWIND_TABLE: u64 = 33;
    pub const CONVERGENT: u64 = 43;
    pub const NO_SYNC: u64 = 63;
    pub const NO_CALLBACK: u64 = 71;
    pub const MEMORY: u64 = 86;
    pub const CAPTURES: u64 = 102;
}

/// Among a call's `field::CALL_FLAGS`.
pub mod call {
    pub const TAIL: u64 = 1;
    pub const HAS_FAST_MATH_FLAGS: u64 = 1 << 17;
}

/// How much debug information a compile unit asks for.
pub mod emission {
    pub const NONE: u64 = 0;
    pub const FULL: u64 = 1;
    pub const LINE_TABLES: u64 = 2;
}

pub mod types {
    pub const COUNT: u32 = 1;
    pub const VOID: u32 = 2;
    pub const FLOAT: u32 = 3;
    pub const DOUBLE: u32 = 4;
    pub const LABEL: u32 = 5;
    pub const OPAQUE: u32 = 6;
    pub const INTEGER: u32 = 7;
    pub const HALF: u32 = 10;
    pub const ARRAY: u32 = 11;
    pub const VECTOR: u32 = 12;
    pub const X86_FP80: u32 = 13;
    pub const FP128: u32 = 14;
    pub const PPC_FP128: u32 = 15;
    pub const METADATA: u32 = 16;
    pub const X86_MMX: u32 = 17;
    pub const ANONYMOUS_STRUCT: u32 = 18;
    pub const NAME: u32 = 19;
    pub const NAMED_STRUCT: u32 = 20;
    pub const FUNCTION: u32 = 21;
    pub const TOKEN: u32 = 22;
    pub const BFLOAT: u32 = 23;
    pub const X86_AMX: u32 = 24;
    pub const POINTER: u32 = 25;
    pub const TARGET: u32 = 26;
}

pub mod constant {
    pub const SET_TYPE: u32 = 1;
    pub const NULL: u32 = 2;
    pub const UNDEF: u32 = 3;
    pub const INTEGER: u32 = 4;
    pub const WIDE_INTEGER: u32 = 5;
    pub const FLOAT: u32 = 6;
    pub const AGGREGATE: u32 = 7;
    pub const STRING: u32 = 8;
    pub const C_STRING: u32 = 9;
    pub const BINARY: u32 = 10;
    pub const CAST: u32 = 11;
    pub const OLD_ELEMENT_POINTER: u32 = 12;
    pub const EXTRACT_ELEMENT: u32 = 14;
    pub const INSERT_ELEMENT: u32 = 15;
    pub const SHUFFLE: u32 = 16;
    pub const OLD_COMPARE: u32 = 17;
    pub const OLD_ASSEMBLY: [u32; 3] = [18, 23, 28];
    pub const WIDENING_SHUFFLE: u32 = 19;
    pub const OLD_INBOUNDS_ELEMENT_POINTER: u32 = 20;
    pub const BLOCK_ADDRESS: u32 = 21;
    pub const DATA: u32 = 22;
    pub const OLD_ELEMENT_POINTER_IN_RANGE: u32 = 24;
    pub const POISON: u32 = 26;
    pub const DSO_LOCAL_EQUIVALENT: u32 = 27;
    pub const NO_CFI: u32 = 29;
    pub const ASSEMBLY: u32 = 30;
    pub const ELEMENT_POINTER_IN_RANGE: u32 = 31;
    pub const ELEMENT_POINTER: u32 = 32;
    pub const PTRAUTH: u32 = 33;
    pub const PTRAUTH2: u32 = 34;
    pub const LAST_KNOWN: u32 = PTRAUTH2;

    /// Whether its operands are the elements of an array.
    pub fn is_data(code: u32) -> bool {
        matches!(code, STRING | C_STRING | DATA)
    }

    pub fn is_assembly(code: u32) -> bool {
        code == ASSEMBLY || OLD_ASSEMBLY.contains(&code)
    }
}

pub mod metadata {
    pub const VALUE: u32 = 2;
    pub const TUPLE: u32 = 3;
    pub const NAME: u32 = 4;
    pub const DISTINCT_TUPLE: u32 = 5;
    pub const KIND: u32 = 6;
    pub const LOCATION: u32 = 7;
    pub const NAMED: u32 = 10;
    pub const GENERIC: u32 = 12;
    pub const SUBRANGE: u32 = 13;
    pub const ENUMERATOR: u32 = 14;
    pub const BASIC_TYPE: u32 = 15;
    pub const FILE: u32 = 16;
    pub const DERIVED_TYPE: u32 = 17;
    pub const COMPOSITE_TYPE: u32 = 18;
    pub const SUBROUTINE_TYPE: u32 = 19;
    pub const UNIT: u32 = 20;
    pub const SUBPROGRAM: u32 = 21;
    pub const LEXICAL_BLOCK: u32 = 22;
    pub const LEXICAL_BLOCK_FILE: u32 = 23;
    pub const NAMESPACE: u32 = 24;
    pub const TEMPLATE_TYPE: u32 = 25;
    pub const TEMPLATE_VALUE: u32 = 26;
    pub const GLOBAL_VARIABLE: u32 = 27;
    pub const LOCAL_VARIABLE: u32 = 28;
    pub const EXPRESSION: u32 = 29;
    pub const OBJC_PROPERTY: u32 = 30;
    pub const IMPORTED_ENTITY: u32 = 31;
    pub const MODULE: u32 = 32;
    pub const MACRO: u32 = 33;
    pub const MACRO_FILE: u32 = 34;
    pub const STRINGS: u32 = 35;
    pub const GLOBAL_ATTACHMENT: u32 = 36;
    pub const GLOBAL_EXPRESSION: u32 = 37;
    pub const INDEX_OFFSET: u32 = 38;
    pub const INDEX: u32 = 39;
    pub const LABEL: u32 = 40;
    pub const STRING_TYPE: u32 = 41;
    pub const COMMON_BLOCK: u32 = 44;
    pub const GENERIC_SUBRANGE: u32 = 45;
    pub const ARGUMENT_LIST: u32 = 46;
    pub const ASSIGNMENT: u32 = 47;
    pub const SUBRANGE_TYPE: u32 = 48;
    pub const FIXED_POINT_TYPE: u32 = 49;

    pub const LOCAL_SCOPES: [u32; 3] = [SUBPROGRAM, LEXICAL_BLOCK, LEXICAL_BLOCK_FILE];

    /// In `field::HEADER`.
    pub const IS_DISTINCT: u64 = 1;
    /// In a subprogram's header.
    pub const HAS_UNIT_AND_FLAGS: u64 = 1 << 1 | 1 << 2;
    /// In a local variable's header.
    pub const HAS_ALIGNMENT: u64 = 1 << 1;
}

pub mod function {
    pub const DECLARE_BLOCKS: u32 = 1;
    pub const BINARY: u32 = 2;
    pub const CAST: u32 = 3;
    pub const EXTRACT_ELEMENT: u32 = 6;
    pub const INSERT_ELEMENT: u32 = 7;
    pub const SHUFFLE: u32 = 8;
    pub const RETURN: u32 = 10;
    pub const BRANCH: u32 = 11;
    pub const SWITCH: u32 = 12;
    pub const INVOKE: u32 = 13;
    pub const UNREACHABLE: u32 = 15;
    pub const PHI: u32 = 16;
    pub const ALLOCA: u32 = 19;
    pub const LOAD: u32 = 20;
    pub const VA_ARG: u32 = 23;
    pub const EXTRACT_VALUE: u32 = 26;
    pub const INSERT_VALUE: u32 = 27;
    pub const COMPARE: u32 = 28;
    pub const SELECT: u32 = 29;
    pub const INDIRECT_BRANCH: u32 = 31;
    pub const SAME_LOCATION: u32 = 33;
    pub const CALL: u32 = 34;
    pub const LOCATION: u32 = 35;
    pub const FENCE: u32 = 36;
    pub const RESUME: u32 = 39;
    pub const ATOMIC_LOAD: u32 = 41;
    pub const ELEMENT_POINTER: u32 = 43;
    pub const STORE: u32 = 44;
    pub const ATOMIC_STORE: u32 = 45;
    pub const COMPARE_EXCHANGE: u32 = 46;
    pub const LANDING_PAD: u32 = 47;
    pub const CLEANUP_RETURN: u32 = 48;
    pub const CATCH_RETURN: u32 = 49;
    pub const CATCH_PAD: u32 = 50;
    pub const CLEANUP_PAD: u32 = 51;
    pub const CATCH_SWITCH: u32 = 52;
    pub const OPERAND_BUNDLE: u32 = 55;
    pub const UNARY: u32 = 56;
    pub const CALL_BRANCH: u32 = 57;
    pub const FREEZE: u32 = 58;
    pub const ATOMIC_UPDATE: u32 = 59;
    pub const BLOCK_ADDRESS_USERS: u32 = 60;
    pub const DEBUG_VALUE: u32 = 61;
    pub const DEBUG_DECLARE: u32 = 62;
    pub const DEBUG_ASSIGN: u32 = 63;
    pub const DEBUG_SIMPLE_VALUE: u32 = 64;
    pub const DEBUG_LABEL: u32 = 65;
    pub const DEBUG_DECLARE_VALUE: u32 = 66;

    pub const FIRST_DEBUG_RECORD: u32 = DEBUG_VALUE;
}
