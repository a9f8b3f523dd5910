//! Finds the globals whose addresses a definition lets out, as `AnalyzeUsesOfPointer` in
//! `Analysis/GlobalsModRef.cpp` does.

use foldhash::HashMap;
use relto_bitcode::codes::{constant, function};
use relto_bitcode::ir::{Body, Global, Module, Record, Value};

/// These read or write through their arguments, and keep none.
const MEMORY_INTRINSICS: [&str; 3] = ["llvm.memcpy.", "llvm.memmove.", "llvm.memset."];

/// Those that it names other than to call them, or to load and store at some offset from them.
pub fn of(module: &Module, global: &Global, body: &Body) -> Vec<u32> {
    let records = body.instructions.iter().zip(&body.yields);
    let results = (body.arguments..).zip(records.filter(|(_, yields)| **yields));
    let bases: HashMap<u32, Value> = results
        .filter(|(_, (record, _))| record.code == function::ELEMENT_POINTER)
        .filter_map(|(result, (record, _))| Some((result, record.values().next()?)))
        .collect();

    let mut escaping: Vec<Value> = global.record().values().collect();
    for record in body.instructions.iter().filter(|own| own.code < function::FIRST_DEBUG_RECORD) {
        let harmless = harmless_operands(module, record);
        for (position, value) in record.values().enumerate() {
            match position < harmless {
                true => add_offsets(module, value, &mut escaping),
                false => escaping.extend(base_of(&bases, value)),
            }
        }
    }
    module.ingredients(escaping).into_iter().filter_map(Value::global).collect()
}

/// How many of its first values an instruction only calls, reads, writes or adds an offset to.
fn harmless_operands(module: &Module, record: Record) -> usize {
    use function::*;
    let calls_intrinsic = || {
        let callee = record.values().next().and_then(Value::global);
        let name = callee.map_or(&[][..], |callee| &module.globals[callee as usize].name);
        MEMORY_INTRINSICS.iter().any(|start| name.starts_with(start.as_bytes()))
    };
    match record.code {
        // The callee, the destination, and the source or the byte.
        CALL if calls_intrinsic() => 3,
        CALL | INVOKE | LOAD | ATOMIC_LOAD | STORE | ATOMIC_STORE | ELEMENT_POINTER => 1,
        _ => 0,
    }
}

/// The global or constant that a value is at some offset from. Dead code can have a cycle.
fn base_of(bases: &HashMap<u32, Value>, value: Value) -> Option<Value> {
    let base = |value: &Value| match value {
        Value::Local(result) => bases.get(result).copied(),
        _ => None,
    };
    let mut chain = std::iter::successors(Some(value), base).take(bases.len() + 1);
    chain.find(|value| !matches!(value, Value::Local(_)))
}

/// Adds all of a constant pointer but the global that it is at some offset from.
fn add_offsets(module: &Module, pointer: Value, escaping: &mut Vec<Value>) {
    use constant::*;
    let Value::Constant(index) = pointer else { return };
    let record = module.constants.get(index);
    let is_offset =
        matches!(record.code, ELEMENT_POINTER | OLD_ELEMENT_POINTER | OLD_INBOUNDS_ELEMENT_POINTER);
    match record.values().next() {
        Some(Value::Global(_)) if is_offset => escaping.extend(record.values().skip(1)),
        _ => escaping.push(pointer),
    }
}
