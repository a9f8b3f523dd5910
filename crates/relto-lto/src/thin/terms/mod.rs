//! Which names scalar evolution can compare, whether or not they are left in the object.
//!
//! It sorts the terms of a sum by their operands, so `f("a") + f("b")` goes by the literals' names.
//! The order outlasts them if `f` is inlined or deleted afterwards. So this follows each address
//! through the job's definitions, as inlining could carry it, to see whether it or a value made of it
//! is ever combined with another. What cannot be followed, such as a store, counts as combined. So
//! does a branch's condition, which LLVM may turn into the value that the branch chooses.

pub mod flows;
pub mod hooks;

use foldhash::{HashMap, HashSet};
use relto_base::graph;
use relto_bitcode::Guid;

use self::flows::{Place, Shape};
use self::hooks::Hook;
use super::fingerprint::{Definition, ModuleFingerprint};

struct Use {
    to: Place<Guid>,
    is_null_test: bool,
}

/// The flows of all of a job's definitions.
#[derive(Default)]
pub struct Terms {
    /// Where an address goes as it is.
    copies: HashMap<Place<Guid>, Vec<Place<Guid>>>,
    /// Where a value made of an address goes first.
    uses: HashMap<Place<Guid>, Vec<Use>>,
    /// The places from which an address goes into a `phi` or a `select`.
    chosen: HashSet<Place<Guid>>,
    /// The places from which such a value goes on to be a term.
    combined: HashSet<Place<Guid>>,
}

impl Terms {
    /// Takes each module, with the symbols that the job defines from it.
    pub fn new(
        by_module: &[(impl AsRef<ModuleFingerprint>, Vec<u32>)],
        has_hidden_calls: bool,
    ) -> Self {
        let by_module =
            || by_module.iter().map(|(fingerprint, symbols)| (fingerprint.as_ref(), symbols));
        let definitions = by_module().flat_map(|(fingerprint, symbols)| {
            let details = fingerprint.details.iter();
            let each = details.flat_map(|details| {
                symbols.iter().flat_map(|&at| &details.definitions[at as usize])
            });
            each.map(move |definition| (fingerprint, definition))
        });
        let mut hooks = hook_targets(definitions.clone());
        hooks.values_mut().filter(|_| has_hidden_calls).for_each(|targets| *targets = None);
        let mut terms = Self::default();
        let mut sources: HashMap<Place<Guid>, Vec<Place<Guid>>> = HashMap::default();
        let (mut taken, mut parameters) = (HashSet::default(), HashSet::default());
        let (mut rewritten, mut arguments) = (HashSet::default(), HashSet::default());
        for (fingerprint, symbols) in by_module() {
            let Ok(details) = &fingerprint.details else { continue };
            let guid = |symbol: u32| fingerprint.symbols[symbol as usize].guid;
            let function = |symbol: Option<u32>| {
                symbol.map(guid).filter(|guid| hooks.get(guid).is_none_or(Option::is_some))
            };
            let place = |place| match place {
                Place::Address(symbol) => Place::Address(guid(symbol)),
                Place::Content(symbol) => Place::Content(guid(symbol)),
                Place::Parameter(symbol, at) => Place::Parameter(function(symbol), at),
                Place::Result(symbol) => Place::Result(function(symbol)),
                Place::Term => Place::Term,
            };
            let definitions = symbols.iter().flat_map(|&at| &details.definitions[at as usize]);
            for flow in definitions.flat_map(|definition| &definition.flows) {
                let (from, to) = (place(flow.from), place(flow.to));
                if let Place::Address(symbol) = flow.from
                    && flows::is_rewritten(fingerprint.name(symbol).as_bytes())
                {
                    rewritten.insert(guid(symbol));
                }
                if let Place::Parameter(callee, at) = to {
                    arguments.insert((callee, at));
                }
                match (from, flow.shape) {
                    (Place::Address(_), Some(Shape::Callee)) => {}
                    (Place::Address(symbol), _) => _ = taken.insert(symbol),
                    (Place::Parameter(Some(function), at), _) => {
                        _ = parameters.insert((function, at))
                    }
                    _ => {}
                }
                match flow.shape {
                    _ if flow.is_derived => sources.entry(to).or_default().push(from),
                    Some(Shape::Choice) => _ = terms.chosen.insert(from),
                    Some(shape) => {
                        let is_null_test = shape == Shape::NullTest;
                        terms.uses.entry(from).or_default().push(Use { to, is_null_test });
                    }
                    None => terms.copies.entry(from).or_default().push(to),
                }
            }
        }
        // An indirect call may become one to any function whose address is taken.
        let defined =
            definitions.map(|(module, each)| module.symbols[each.mentions[0] as usize].guid);
        taken.extend(defined.filter(|_| has_hidden_calls));
        let hooks = hooks.iter().filter_map(|(&hook, all)| Some((Some(hook), all.as_ref()?)));
        for (pointer, targets) in hooks.chain([(None, &taken)]) {
            let is_lost = !targets.is_disjoint(&rewritten);
            for &(_, at) in arguments.iter().filter(|(callee, _)| is_lost && *callee == pointer) {
                let lost = Use { to: Place::Term, is_null_test: false };
                terms.uses.entry(Place::Parameter(pointer, at)).or_default().push(lost);
                sources.entry(Place::Term).or_default().push(Place::Parameter(pointer, at));
            }
            let passed = parameters.iter().filter(|(function, _)| targets.contains(function));
            let passed = passed.map(|&(function, at)| {
                (Place::Parameter(pointer, at), Place::Parameter(Some(function), at))
            });
            let returned =
                targets.iter().map(|&each| (Place::Result(Some(each)), Place::Result(pointer)));
            for (from, to) in passed.chain(returned) {
                terms.copies.entry(from).or_default().push(to);
                sources.entry(to).or_default().push(from);
            }
        }
        let combined =
            graph::reachable([Place::Term], |to| sources.remove(&to).unwrap_or_default());
        Self { combined: combined.into_iter().collect(), ..terms }
    }

    /// Whether its name can be compared with another's.
    pub fn can_compare(&self, symbol: Guid) -> bool {
        let copies = |place| self.copies.get(&place).into_iter().flatten().copied();
        let places = graph::reachable([Place::Address(symbol)], copies);
        let is_chosen = places.iter().any(|place| self.chosen.contains(place));
        let mut uses = places.iter().filter_map(|place| self.uses.get(place)).flatten();
        uses.any(|each| (is_chosen || !each.is_null_test) && self.combined.contains(&each.to))
    }
}

/// Of the variables that are a hook in any of a job's definitions, each with all that a call through
/// it may become. That is `None` if the job names the variable in any other way.
fn hook_targets<'a>(
    definitions: impl Iterator<Item = (&'a ModuleFingerprint, &'a Definition)> + Clone,
) -> HashMap<Guid, Option<HashSet<Guid>>> {
    let guid = |module: &ModuleFingerprint, symbol: u32| module.symbols[symbol as usize].guid;
    let mut all: HashMap<Guid, Option<HashSet<Guid>>> = HashMap::default();
    for (module, definition) in definitions.clone() {
        for Hook { variable, compared } in &definition.hooks {
            let targets = all.entry(guid(module, *variable)).or_default().get_or_insert_default();
            targets.extend(compared.iter().map(|&symbol| guid(module, symbol)));
        }
    }
    for (module, definition) in definitions {
        let is_hook = |symbol: u32| definition.hooks.iter().any(|hook| hook.variable == symbol);
        let (defined, named) = (definition.mentions[0], &definition.mentions[1..]);
        if let Some(Some(targets)) = all.get_mut(&guid(module, defined)) {
            targets.extend(named.iter().map(|&symbol| guid(module, symbol)));
        }
        for &symbol in named {
            if let Some(targets) = all.get_mut(&guid(module, symbol)).filter(|_| !is_hook(symbol)) {
                *targets = None;
            }
        }
    }
    all
}
