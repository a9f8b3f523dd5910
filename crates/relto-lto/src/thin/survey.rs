//! Traits of a module's IR that limit what its keys can leave out.

use relto_base::digest::Digest;
use relto_bitcode::codes::{constant, function, metadata};
use relto_bitcode::ir::{Body, Module, Operand, field};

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

/// `FunctionSpecializer` copies no function that costs less than 300 (`funcspec-min-function-size`).
/// Most instructions cost one or nothing, and a call or a switch one for each operand.
pub fn can_be_specialised(body: &Body) -> bool {
    const LEAST_COST: usize = 250;
    let costs = body.instructions.iter().map(|record| match record.code {
        function::LOCATION | function::SAME_LOCATION | function::FIRST_DEBUG_RECORD.. => 0,
        function::CALL | function::INVOKE | function::SWITCH => record.values().count(),
        _ => 1,
    });
    costs.sum::<usize>() >= LEAST_COST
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
