//! Positions of operands in records, as `Module` holds them.
//!
//! Debug information follows `ModuleBitcodeWriter::writeDISubprogram` and its like in
//! `Bitcode/Writer/BitcodeWriter.cpp`.

// Types.
pub const POINTER_ADDRESS_SPACE: usize = 0;
pub const INTEGER_WIDTH: usize = 0;
pub const ARRAY_ELEMENT: usize = 1;
/// The parameters follow it.
pub const SIGNATURE_RESULT: usize = 1;

// Globals, counted after the name. `Kind::shape` has those that differ by kind.
pub const VALUE_TYPE: usize = 0;
/// The initialiser, the aliasee, the resolver, or whether a function lacks a body.
pub const CONTENT: usize = 2;
pub const LINKAGE: usize = 3;

// Constants, which here start with their type.
pub const INTEGER_VALUE: usize = 1;
/// An index into the module's plain data.
pub const DATA_INDEX: usize = 1;
/// The text of inline assembly follows it.
pub const ASSEMBLY_LENGTH: usize = 3;

// Attribute groups, which here have no number of their own.
pub const GROUP_PARAMETER: usize = 0;

// Instructions.
pub const CALL_FLAGS: usize = 1;
pub const CALL_BRANCH_TARGET_COUNT: usize = 3;
pub const BUNDLE_TAG: usize = 0;
pub const INSTRUCTION_LINE: usize = 0;
pub const INSTRUCTION_SCOPE: usize = 2;
pub const INSTRUCTION_INLINED_AT: usize = 3;
pub const INSTRUCTION_ATOM: usize = 5;

// Metadata.
/// An index into `Module::strings`.
pub const STRING_INDEX: usize = 0;
pub const FLAG_KEY: usize = 1;
pub const FLAG_VALUE: usize = 2;

// Debug information.
/// Whether the node is distinct, and which version of its record this is.
pub const HEADER: usize = 0;
pub const LOCATION_LINE: usize = 1;
pub const LOCATION_SCOPE: usize = 3;
pub const LOCATION_INLINED_AT: usize = 4;
pub const LOCATION_ATOM: usize = 6;
pub const FILE_NAME: usize = 1;
pub const FILE_FOLDER: usize = 2;
pub const FILE_CHECKSUM_KIND: usize = 3;
pub const FILE_CHECKSUM: usize = 4;
pub const UNIT_FILE: usize = 2;
pub const UNIT_EMISSION_KIND: usize = 8;
pub const UNIT_ENUMS: usize = 9;
pub const UNIT_RETAINED_TYPES: usize = 10;
pub const UNIT_GLOBALS: usize = 12;
pub const UNIT_IMPORTS: usize = 13;
pub const UNIT_MACROS: usize = 15;
pub const UNIT_LISTS: [usize; 5] =
    [UNIT_ENUMS, UNIT_RETAINED_TYPES, UNIT_GLOBALS, UNIT_IMPORTS, UNIT_MACROS];
pub const TYPE_TAG: usize = 1;
pub const TYPE_NAME: usize = 2;
pub const TYPE_FILE: usize = 3;
pub const TYPE_LINE: usize = 4;
pub const TYPE_SCOPE: usize = 5;
pub const DERIVED_BASE: usize = 6;
pub const TYPE_FLAGS: usize = 10;
pub const COMPOSITE_ELEMENTS: usize = 11;
pub const COMPOSITE_VTABLE_HOLDER: usize = 13;
pub const COMPOSITE_TEMPLATE_PARAMETERS: usize = 14;
pub const COMPOSITE_IDENTIFIER: usize = 15;
pub const COMPOSITE_DISCRIMINATOR: usize = 16;
/// Of subprograms, blocks, namespaces and variables.
pub const SCOPE: usize = 1;
/// Of subprograms, namespaces and variables.
pub const NAME: usize = 2;
pub const SUBPROGRAM_LINKAGE_NAME: usize = 3;
pub const SUBPROGRAM_FILE: usize = 4;
pub const SUBPROGRAM_LINE: usize = 5;
pub const SUBPROGRAM_TYPE: usize = 6;
pub const SUBPROGRAM_SCOPE_LINE: usize = 7;
pub const SUBPROGRAM_PLACE: [usize; 3] = [SUBPROGRAM_FILE, SUBPROGRAM_LINE, SUBPROGRAM_SCOPE_LINE];
pub const SUBPROGRAM_FLAGS: usize = 9;
pub const SUBPROGRAM_UNIT: usize = 12;
pub const SUBPROGRAM_DECLARATION: usize = 14;
pub const GLOBAL_NAME: usize = 2;
pub const GLOBAL_LINKAGE_NAME: usize = 3;
pub const GLOBAL_LINE: usize = 5;
pub const GLOBAL_IS_STATIC: usize = 7;
pub const GLOBAL_IS_DEFINITION: usize = 8;
pub const GLOBAL_MEMBER: usize = 9;
pub const EXPRESSION_VARIABLE: usize = 1;
pub const EXPRESSION_VALUE: usize = 2;
pub const IMPORT_TAG: usize = 1;
pub const IMPORT_SCOPE: usize = 2;
pub const IMPORT_ENTITY: usize = 3;
