//! What a fingerprint records of the IR for `name_order`: the uses in which a name's order can count.

use foldhash::HashSet;
use relto_base::graph;
use relto_bitcode::codes::function;
use relto_bitcode::ir::{self, Body, Kind, Operand, Value};

/// LLVM may replace a call to these by loads and stores, or hand them to a callback.
/// `SimplifyLibCalls` leaves `strcasecmp` and `strncasecmp` alone.
const BUILT_IN: [&str; 12] = [
    "llvm.",
    "kmpc",
    "mem",
    "str",
    "stp",
    "bcopy",
    "bcmp",
    "bzero",
    "sprintf",
    "snprintf",
    "vsprintf",
    "vsnprintf",
];

pub fn is_built_in(name: &[u8]) -> bool {
    let name = ir::bare(name);
    BUILT_IN.iter().any(|start| name.starts_with(start.as_bytes())) && !name.ends_with(b"casecmp")
}

pub fn target_sorts_names(module: &ir::Module) -> bool {
    ["amdg", "hexagon"].iter().any(|start| module.triple.starts_with(start.as_bytes()))
}

/// Each static variable that `body` only passes to calls with no used result, with each callee.
pub fn idle_arguments(module: &ir::Module, body: &Body) -> Vec<(u32, u32)> {
    let used: HashSet<Value> = body.operands().filter_map(Operand::value).collect();
    let (global, constant) = (Value::global, Value::constant);
    let constants = graph::reachable(used.iter().copied().filter_map(constant), |index| {
        module.constants.get(index).values().filter_map(constant)
    });
    let mut exposed: HashSet<u32> = constants
        .into_iter()
        .flat_map(|index| module.constants.get(index).values())
        .filter_map(global)
        .collect();

    let is_opaque = |callee: &u32| {
        let callee = &module.globals[*callee as usize];
        callee.kind == Kind::Function && !is_built_in(&callee.name)
    };
    let (mut idle, mut next) = (Vec::new(), body.arguments);
    for (record, &yields) in body.instructions.iter().zip(&body.yields) {
        let is_unused_call =
            record.code == function::CALL && !(yields && used.contains(&Value::Local(next)));
        next += u32::from(yields);
        match record
            .values()
            .next()
            .and_then(global)
            .filter(|callee| is_unused_call && is_opaque(callee))
        {
            Some(callee) => {
                idle.extend(record.values().filter_map(global).map(|argument| (argument, callee)))
            }
            None => exposed.extend(record.values().filter_map(global)),
        }
    }
    idle.retain(|(argument, _)| {
        let variable = &module.globals[*argument as usize];
        variable.kind == Kind::Variable && variable.is_local() && !exposed.contains(argument)
    });
    idle.sort_unstable();
    idle.dedup();
    idle
}
