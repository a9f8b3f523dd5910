//! Calls through a variable that a job only reads, as a library's replaceable allocator is.
//!
//! LLVM can make such a call direct only from the variable's initialiser, or where it has compared the
//! pointer with a function. So the arguments reach no other.

use std::collections::BTreeSet;

use foldhash::HashMap;
use relto_base::graph;
use relto_bitcode::codes::{constant, function};
use relto_bitcode::ir::{self, Body, Kind, Value};
use serde::{Deserialize, Serialize};

/// A variable that a function only loads, in order to call or compare what it holds.
#[derive(Serialize, Deserialize)]
pub struct Hook {
    pub variable: u32,
    pub compared: Vec<u32>,
}

/// The variable of each value that is loaded from a hook.
pub type Hooked = HashMap<Value, u32>;

pub fn of(module: &ir::Module, body: &Body) -> (Vec<Hook>, Hooked) {
    let code = || body.instructions.iter().zip(&body.yields);
    let (mut loaded, mut next) = (HashMap::default(), body.arguments);
    for (record, &yields) in code() {
        let variable = record.values().next().and_then(Value::global).filter(|&global| {
            record.code == function::LOAD && module.globals[global as usize].kind == Kind::Variable
        });
        loaded.extend(variable.map(|variable| (Value::Local(next), variable)));
        next += u32::from(yields);
    }

    let mut compared: HashMap<u32, Vec<u32>> = loaded.values().map(|&at| (at, vec![])).collect();
    let is_null = |value: Value| {
        value.constant().is_some_and(|at| module.constants.get(at).code == constant::NULL)
    };
    let mut constants = Vec::new();
    for (record, _) in code().filter(|(each, _)| each.code < function::FIRST_DEBUG_RECORD) {
        for (position, value) in record.values().enumerate() {
            constants.extend(value.constant());
            if let Some(global) = value.global().filter(|_| record.code != function::LOAD) {
                compared.remove(&global);
            }
            let Some(variable) = loaded.get(&value) else { continue };
            let other = record.values().find(|&other| other != value);
            match (record.code, other) {
                (function::CALL | function::INVOKE, _) if position == 0 => {}
                (function::COMPARE, Some(Value::Global(other))) => {
                    compared.get_mut(variable).into_iter().for_each(|all| all.push(other));
                }
                (function::COMPARE, Some(other)) if is_null(other) => {}
                _ => _ = compared.remove(variable),
            }
        }
    }
    let operands = |constant| module.constants.get(constant).values();
    let constants = graph::reachable(constants, |at| operands(at).filter_map(Value::constant));
    let inside = constants.into_iter().flat_map(operands).filter_map(Value::global);
    inside.for_each(|global| _ = compared.remove(&global));

    loaded.retain(|_, variable| compared.contains_key(variable));
    // Most are never called through, and their fingerprint need not grow.
    let is_call = |code| matches!(code, function::CALL | function::INVOKE);
    let callees = code().filter(|(each, _)| is_call(each.code));
    let called: BTreeSet<u32> =
        callees.filter_map(|(call, _)| loaded.get(&call.values().next()?).copied()).collect();
    let hook = |variable| Hook { variable, compared: compared[&variable].clone() };
    (called.into_iter().map(hook).collect(), loaded)
}
