//! Traits of a module's IR that limit what its keys can leave out.

use relto_base::digest::{Digest, Hasher};
use relto_bitcode::codes::{constant, function, metadata, types};
use relto_bitcode::ir::{Body, Module, Operand, Record, Value, field};

use super::node_digests::identifier;

pub fn lists_local_imports(module: &Module) -> bool {
    let get = |node| module.nodes.get(node);
    let lists =
        module.named("llvm.dbg.cu").iter().filter_map(|&unit| get(unit).node(field::UNIT_IMPORTS));
    let mut scopes = lists
        .flat_map(|list| get(list).nodes())
        .filter_map(|entity| get(entity).node(field::IMPORT_SCOPE));
    scopes.any(|scope| metadata::LOCAL_SCOPES.contains(&get(scope).code))
}

/// Assembly can add rows to the line table, and `OpenMPIRBuilder` spells lines in strings.
pub fn pins_lines(module: &Module) -> bool {
    let has_rows = |text: &[u8]| {
        text.windows(5)
            .any(|word| word[..4].eq_ignore_ascii_case(b".loc") && !word[4].is_ascii_alphabetic())
    };
    let mut inline = module.constants.iter().filter(|each| constant::is_assembly(each.code));
    let character = |operand: &Operand| match *operand {
        Operand::Literal(byte) => byte as u8,
        _ => 0,
    };
    has_rows(&module.assembly)
        || inline.any(|each| has_rows(&Vec::from_iter(each.operands.iter().map(character))))
        || has_openmp(module)
}

/// `Attributor` runs for these.
pub fn is_optimised_as_one(module: &Module) -> bool {
    has_openmp(module)
        || [&b"amdg"[..], b"nvptx"].iter().any(|start| module.triple.starts_with(start))
}

fn has_openmp(module: &Module) -> bool {
    ["openmp", "openmp-device"].iter().any(|flag| module.flag_node(flag).is_some())
}

/// See `Details::directives`. `digests` are those of its nodes.
pub fn directives(module: &Module, digests: &[Digest]) -> Digest {
    let mut hasher = Hasher::new("directives");
    hasher.bytes(&module.assembly).bytes(&module.triple);
    for list in ["llvm.module.flags", "llvm.dependent-libraries", "llvm.linker.options"] {
        let nodes = module.named(list).iter().map(|&node| &digests[node as usize]);
        nodes.fold(hasher.bytes(list), Hasher::digest);
    }
    hasher.finish()
}

/// `FunctionSpecializer` copies no function that costs less than 300 (`funcspec-min-function-size`),
/// in the target's units of code size. These costs err on the high side.
pub fn can_be_specialised(module: &Module, symbol: u32, body: &Body) -> bool {
    const LEAST_COST: usize = 250;
    const DIVISIONS: std::ops::RangeInclusive<u64> = 3..=6;
    const CHEAP: [&str; 7] =
        ["assume", "dbg.", "expect.", "experimental.noalias", "lifetime.", "mem", "trap"];
    let expands = |call: Record| {
        let callee = call.values().next().and_then(|callee| callee.global());
        let name = callee.and_then(|at| module.globals[at as usize].name.strip_prefix(b"llvm."));
        name.is_some_and(|name| !CHEAP.iter().any(|start| name.starts_with(start.as_bytes())))
    };
    let divides = |binary: Record| {
        let opcode = binary.operands.iter().find(|each| matches!(each, Operand::Literal(_)));
        matches!(opcode, Some(Operand::Literal(opcode)) if DIVISIONS.contains(opcode))
    };
    let costs = body.instructions.iter().map(|record| match record.code {
        function::LOCATION | function::SAME_LOCATION | function::FIRST_DEBUG_RECORD.. => 0,
        function::CALL if expands(record) => 32,
        function::CALL | function::INVOKE | function::SWITCH => record.values().count(),
        function::BINARY if divides(record) => 4,
        _ => 1,
    });
    let records = body.instructions.iter().chain([module.globals[symbol as usize].record()]);
    let is_wide = records.flat_map(|record| record.operands).any(|each| is_wide(module, each));
    body.arguments > 0 && costs.sum::<usize>() * if is_wide { 16 } else { 1 } >= LEAST_COST
}

/// Whether it is a type that may take many registers, or a function type that has one.
fn is_wide(module: &Module, operand: &Operand) -> bool {
    let Operand::Type(index) = *operand else { return false };
    let record = module.types.get(index);
    match record.code {
        types::VECTOR => true,
        types::INTEGER => record.literal(0) > 64,
        types::FUNCTION => (record.operands.iter())
            .any(|part| module.type_code(part) != Some(types::FUNCTION) && is_wide(module, part)),
        _ => false,
    }
}

/// See `Details::shared_types`.
pub fn shared_types(module: &Module, digests: &[Digest]) -> Vec<[u64; 2]> {
    const IS_DECLARATION: u64 = 1 << 2;
    let defined = (0..module.nodes.len()).filter_map(|node| {
        let name = identifier(module, node)?;
        let is_defined = module.nodes.get(node).literal(field::TYPE_FLAGS) & IS_DECLARATION == 0;
        is_defined.then(|| [Digest::of(name).prefix(), digests[node as usize].prefix()])
    });
    let mut types = Vec::from_iter(defined);
    types.sort_unstable();
    types
}

pub fn calls_indirectly(body: &Body) -> bool {
    let is_call = |code| matches!(code, function::CALL | function::INVOKE);
    let calls = body.instructions.iter().filter(|each| is_call(each.code));
    calls.filter_map(|call| call.values().next()).any(|callee| matches!(callee, Value::Local(_)))
}
