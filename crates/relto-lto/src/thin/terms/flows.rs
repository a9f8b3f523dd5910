//! Where one definition sends the addresses that it is given or mentions.

use foldhash::{HashMap, HashSet};
use relto_base::graph;
use relto_bitcode::codes::{constant, function, types};
use relto_bitcode::ir::{self, Body, Kind, Operand, Record, Value};
use serde::{Deserialize, Serialize};

use super::hooks::Hooked;
use crate::thin::name_uses::is_built_in;

/// How the names end of the built-in functions that only make a result of their arguments.
const READERS: [&str; 6] = ["cmp", "len", "chr", "spn", "strstr", "pbrk"];

/// `CmpInst::Predicate`.
const EQUAL: u64 = 32;
const NOT_EQUAL: u64 = 33;

/// Following stops after this many uses, which keeps a huge function's cost linear.
const MOST_USES: usize = 1024;

/// `FunctionSpecializer` copies no function that costs less. Here each instruction and each operand
/// costs one, which is more than it counts.
const SPECIALISED_SIZE: usize = 500;

/// Where a call is indirect, its function is the variable of a `Hook`, or else `None`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place<Symbol = u32> {
    Address(Symbol),
    /// What a variable's initialiser mentions.
    Content(Symbol),
    /// With its position, and how many the function declares.
    Parameter(Option<Symbol>, (u32, u32)),
    Result(Option<Symbol>),
    Term,
}

/// The first instruction that makes something else of an address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    /// A `phi` or a `select`, whose result is still followed as the address.
    Choice,
    /// It folds as soon as the address is known, and so counts only for one that is in a `Choice`.
    NullTest,
    /// A direct call to it, which does not take the address.
    Callee,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flow {
    pub from: Place,
    /// Whether this follows a value made of an address, and not the address itself.
    pub is_derived: bool,
    pub to: Place,
    /// `None` if it is still the address.
    pub shape: Option<Shape>,
}

impl Flow {
    fn lost(from: Place, is_derived: bool) -> Self {
        Self { from, is_derived, to: Place::Term, shape: Some(Shape::Other) }
    }
}

/// The flows into a variable or an alias. `computes` if its constants do arithmetic on addresses.
pub fn into(symbol: u32, kind: Kind, mentions: &[u32], computes: bool) -> Vec<Flow> {
    let content = Place::Content(symbol);
    let holder = if kind == Kind::Variable { content } else { Place::Address(symbol) };
    let copy = |from, to| Flow { from, is_derived: false, to, shape: None };
    let each = mentions.iter().flat_map(|&each| {
        let address = Place::Address(each);
        let first = if computes { Flow::lost(address, false) } else { copy(address, holder) };
        let inner = Place::Content(each);
        [
            first,
            if kind == Kind::Variable { Flow::lost(inner, false) } else { copy(inner, content) },
        ]
    });
    each.collect()
}

/// The flows through `body`, which is that of `symbol`. `hooked` is as `hooks::of` gives it.
pub fn through(module: &ir::Module, symbol: u32, body: &Body, hooked: Hooked) -> Vec<Flow> {
    let function = Function::new(module, symbol, body, hooked);
    let mut flows = Vec::new();
    let mut follow = |from, values: &[Value], state| {
        let is_derived = matches!(state, State::Derived(_));
        let Some(ends) = function.follow(values, state) else {
            return flows.push(Flow::lost(from, is_derived));
        };
        // Each call takes its result to derive from its arguments, so other callers need not.
        let is_known =
            |to| is_derived && matches!((from, to), (Place::Parameter(..), Place::Result(_)));
        let ends = ends.into_iter().filter(|&(to, _)| !is_known(to));
        flows.extend(ends.map(|(to, shape)| Flow { from, is_derived, to, shape }));
    };
    for state in [State::Address, State::Derived(Shape::Other)] {
        for at in 0..body.arguments {
            follow(
                Place::Parameter(Some(symbol), (at, body.arguments)),
                &[Value::Local(at)],
                state,
            );
        }
        for (&callee, results) in &function.results {
            follow(Place::Result(callee), results, state);
        }
    }
    for global in function.users.keys().copied().filter_map(Value::global) {
        follow(Place::Address(global), &[Value::Global(global)], State::Address);
        if module.globals[global as usize].kind != Kind::Function {
            follow(Place::Content(global), &[Value::Global(global)], State::PointsAtIt);
        }
    }
    // A copy gets a constant argument as its own, and so may return what is made of it.
    let code = body.instructions.iter().filter(|each| each.code < function::FIRST_DEBUG_RECORD);
    if code.map(|each| 1 + each.values().count()).sum::<usize>() >= SPECIALISED_SIZE {
        flows.extend((0..body.arguments).map(|at| Flow {
            from: Place::Parameter(Some(symbol), (at, body.arguments)),
            is_derived: false,
            to: Place::Result(Some(symbol)),
            shape: Some(Shape::Other),
        }));
    }
    flows
}

/// What a value is to the address that is followed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum State {
    PointsAtIt,
    Address,
    Derived(Shape),
}

impl State {
    fn after(self, shape: Shape) -> Self {
        if let Self::Derived(_) = self { self } else { Self::Derived(shape) }
    }
}

/// Where a use sends a value: into its own result, or out of the function.
enum Step {
    Yield(State),
    Leave(Place, State),
}

#[derive(Clone, Copy)]
struct Use<'a> {
    /// `None` for a constant expression.
    instruction: Option<Record<'a>>,
    position: u32,
    result: Option<Value>,
}

struct Function<'a> {
    module: &'a ir::Module<'a>,
    symbol: u32,
    users: HashMap<Value, Vec<Use<'a>>>,
    /// By callee.
    results: HashMap<Option<u32>, Vec<Value>>,
    /// The globals, and the constants that depend on one.
    addresses: HashSet<Value>,
    hooked: Hooked,
}

impl<'a> Function<'a> {
    fn new(module: &'a ir::Module<'a>, symbol: u32, body: &'a Body, hooked: Hooked) -> Self {
        let mut users: HashMap<Value, Vec<Use>> = HashMap::default();
        let mut results: HashMap<Option<u32>, Vec<Value>> = HashMap::default();
        let mut next = body.arguments;
        for (record, &yields) in body.instructions.iter().zip(&body.yields) {
            let result = yields.then_some(Value::Local(next));
            next += u32::from(yields);
            if matches!(record.code, function::CALL | function::INVOKE) {
                results.entry(target(record, &hooked)).or_default().extend(result);
            }
            if record.code < function::FIRST_DEBUG_RECORD {
                for (position, value) in (0..).zip(record.values()) {
                    let instruction = Some(record);
                    users.entry(value).or_default().push(Use { instruction, position, result });
                }
            }
        }
        let operands = |constant| module.constants.get(constant).values();
        let used: Vec<u32> = users.keys().copied().filter_map(Value::constant).collect();
        for constant in graph::reachable(used, |each| operands(each).filter_map(Value::constant)) {
            for (position, value) in (0..).zip(operands(constant)) {
                let result = Some(Value::Constant(constant));
                users.entry(value).or_default().push(Use { instruction: None, position, result });
            }
        }
        let globals = users.keys().copied().filter(|value| value.global().is_some());
        let addresses = graph::reachable(globals, |value| {
            let uses = users.get(&value).into_iter().flatten();
            uses.filter(|each| each.instruction.is_none()).filter_map(|each| each.result)
        });
        Self { module, symbol, users, results, addresses: addresses.into_iter().collect(), hooked }
    }

    /// The places that `values` reach, or `None` if there is too much to follow.
    fn follow(&self, values: &[Value], state: State) -> Option<HashSet<(Place, Option<Shape>)>> {
        let mut pending: Vec<(Value, State)> = values.iter().map(|&each| (each, state)).collect();
        let (mut seen, mut ends) = (HashSet::default(), HashSet::default());
        let mut budget = MOST_USES;
        while let Some((value, state)) = pending.pop() {
            for each in self.users.get(&value).into_iter().flatten() {
                budget = budget.checked_sub(1)?;
                let mut take = |step| match step {
                    Step::Yield(state) => {
                        let next = each.result.map(|result| (result, state));
                        pending.extend(next.filter(|&next| seen.insert(next)));
                    }
                    Step::Leave(to, State::Derived(shape)) => _ = ends.insert((to, Some(shape))),
                    Step::Leave(to, _) => _ = ends.insert((to, None)),
                };
                match (each.instruction, state) {
                    (None, _) => take(Step::Yield(state)),
                    (Some(record), State::PointsAtIt) => self.use_pointer(record, each, take),
                    (Some(record), _) => {
                        // Every cycle has a use that comes before its value: this is a loop's variable.
                        if let (Value::Local(used), Some(Value::Local(user))) = (value, each.result)
                            && user <= used
                        {
                            take(Step::Leave(Place::Term, state.after(Shape::Other)));
                        }
                        self.use_value(record, each.position, state, take);
                    }
                }
            }
        }
        Some(ends)
    }

    fn use_pointer(&self, record: Record, each: &Use, mut take: impl FnMut(Step)) {
        use function::*;
        match record.code {
            ELEMENT_POINTER | PHI | SELECT | CAST | FREEZE => take(Step::Yield(State::PointsAtIt)),
            LOAD | ATOMIC_LOAD if self.loads_address(record) => take(Step::Yield(State::Address)),
            LOAD | ATOMIC_LOAD => {}
            // Any other pointer may turn out equal, and be loaded from in its place.
            COMPARE if self.tests_null(record) => {}
            STORE | ATOMIC_STORE if each.position == 0 => {}
            _ => take(Step::Leave(Place::Term, State::Derived(Shape::Other))),
        }
    }

    fn use_value(&self, record: Record, position: u32, state: State, mut take: impl FnMut(Step)) {
        use function::*;
        let made = state.after(Shape::Other);
        match record.code {
            PHI | SELECT => {
                take(Step::Yield(state));
                if state == State::Address {
                    take(Step::Leave(Place::Term, State::Derived(Shape::Choice)));
                }
            }
            CAST | FREEZE | EXTRACT_VALUE | INSERT_VALUE => take(Step::Yield(state)),
            COMPARE if self.tests_null(record) => take(Step::Yield(state.after(Shape::NullTest))),
            ELEMENT_POINTER | BINARY | COMPARE => {
                // A masked address may be zero, so a test of it need not fold.
                if record.code == BINARY {
                    take(Step::Yield(made));
                }
                take(Step::Yield(if record.code == COMPARE { made } else { state }));
                let is_number =
                    |each: &Value| each.constant().is_some() && !self.addresses.contains(each);
                if record.values().filter(|each| !is_number(each)).count() > 1 {
                    take(Step::Leave(Place::Term, made));
                }
            }
            LOAD | ATOMIC_LOAD => take(Step::Yield(made)),
            STORE | ATOMIC_STORE if position == 0 => {}
            RETURN => take(Step::Leave(Place::Result(Some(self.symbol)), state)),
            CALL | INVOKE => self.use_in_call(record, position, state, take),
            _ => take(Step::Leave(Place::Term, made)),
        }
    }

    fn use_in_call(&self, call: Record, position: u32, state: State, mut take: impl FnMut(Step)) {
        let callee = callee(call);
        let name = callee.map_or(&[][..], |at| self.module.globals[at as usize].bare_name());
        let is_callee = position == 0 && callee.is_some();
        take(Step::Yield(state.after(if is_callee { Shape::Callee } else { Shape::Other })));
        let Some(argument) = position.checked_sub(1) else { return };
        take(if is_rewritten(name) {
            Step::Leave(Place::Term, state.after(Shape::Other))
        } else {
            let target = target(call, &self.hooked);
            Step::Leave(Place::Parameter(target, (argument, self.parameters(call))), state)
        });
        // It may fold to its argument, as `strchr` does, or be declared to return that.
        if name.starts_with(b"llvm.") || self.returns_pointer(call) {
            take(Step::Yield(state));
        }
    }

    fn tests_null(&self, comparison: Record) -> bool {
        let mut constants = comparison.values().filter_map(Value::constant);
        let is_equality = |each: &Operand| matches!(each, Operand::Literal(EQUAL | NOT_EQUAL));
        comparison.operands.iter().any(is_equality)
            && constants.any(|at| self.module.constants.get(at).code == constant::NULL)
    }

    /// Whether it is variadic, its result, and then its parameters.
    fn signature(&self, call: Record) -> &[Operand] {
        let mut named = call.operands.iter().filter_map(|operand| match *operand {
            Operand::Type(index) => Some(self.module.types.get(index)),
            _ => None,
        });
        named.find(|each| each.code == types::FUNCTION).map_or(&[], |signature| signature.operands)
    }

    /// Variable arguments come after these, and are gone from a function that can be inlined.
    fn parameters(&self, call: Record) -> u32 {
        self.signature(call).len().saturating_sub(2) as u32
    }

    fn returns_pointer(&self, call: Record) -> bool {
        match self.signature(call).get(1) {
            Some(&Operand::Type(index)) => self.module.types.get(index).code == types::POINTER,
            _ => true,
        }
    }

    /// A layout that says nothing of pointers has 64-bit ones.
    fn loads_address(&self, load: Record) -> bool {
        let loaded = load.operands.iter().rev().find_map(|operand| match *operand {
            Operand::Type(index) => Some(self.module.types.get(index)),
            _ => None,
        });
        let is_narrow = loaded.is_some_and(|loaded| {
            loaded.code == types::INTEGER && matches!(loaded.operands, [Operand::Literal(..64)])
        });
        !is_narrow || memchr::memmem::find(&self.module.data_layout, b"-p:").is_some()
    }
}

fn callee(call: Record) -> Option<u32> {
    call.values().next()?.global()
}

fn target(call: Record, hooked: &Hooked) -> Option<u32> {
    callee(call).or_else(|| hooked.get(&call.values().next()?).copied())
}

/// Whether LLVM may turn a call to it into arithmetic, loads and stores, or pass its arguments on.
pub fn is_rewritten(name: &[u8]) -> bool {
    let is_reader = || READERS.iter().any(|end| name.ends_with(end.as_bytes()));
    name.starts_with(b"llvm.") || is_built_in(name) && !is_reader()
}
