//! The imports whose bodies LLVM may use with no remark about inlining.
//!
//! | Who | Uses |
//! |---|---|
//! | `Evaluator`, for `GlobalOpt` | Whatever a static initialiser can reach. It runs that code. |
//! | `OptimizeEmptyGlobalAtExitDtors` | A function given to `atexit`, which is dropped if it is empty |
//! | `FunctionSpecializer` | A large function, whose copy may give a constant and then vanish |
//! | `GlobalsAAResult::AnalyzeCallGraph` | A function in a cycle of calls with one of the module's own |
//! | `CoroElide` and `CoroAnnotationElide` | A coroutine |
//!
//! Other passes are taken to infer nothing from an `available_externally` body, which is not `isDefinitionExact`.

use foldhash::{HashMap, HashSet};
use relto_base::graph;
use relto_bitcode::Guid;

use super::remarks::{Mark, mark};
use crate::thin::fingerprint::{Definition, Details};
use crate::thin::imports::Source;
use crate::thin::module::Module;
use crate::thin::task::Task;
use crate::thin::terms::flows::{Place, Shape};

/// `None` if it could be any.
pub fn among(task: &Task, details: &Details, sources: &[Source]) -> Option<Vec<Mark>> {
    let own = task.own();
    let imports = sources
        .iter()
        .flat_map(|source| source.imports.iter().map(|import| (source.module, import.definition)));
    let of_own = details.definitions.iter().flatten().map(|definition| (own, definition));
    let guid = |module: &Module, symbol: u32| module.fingerprint.symbols[symbol as usize].guid;
    let by_guid: HashMap<Guid, (&Module, &Definition)> = (of_own.chain(imports.clone()))
        .map(|(module, definition)| (guid(module, definition.mentions[0]), (module, definition)))
        .collect();
    // The mentions of some definitions are not known.
    let is_opaque = |&symbol: &u32| {
        details.headers[symbol as usize].is_definition
            && details.definitions[symbol as usize].is_none()
            && !details.appending.contains(&symbol)
    };
    let has_opaque = (0..details.headers.len() as u32).any(|symbol| is_opaque(&symbol));

    let constructors = details.constructors.iter().map(|&symbol| guid(own, symbol));
    let mut found = HashSet::from_iter(graph::reachable(constructors, |from| {
        let (module, definition) = by_guid.get(&from).copied().unzip();
        let mentions = definition.map_or(&[][..], |definition| &definition.mentions);
        mentions.iter().filter_map(move |&symbol| Some(guid(module?, symbol)))
    }));

    let is_at_exit = |module: &Module, symbol| module.fingerprint.name(symbol).ends_with("atexit");
    let exits = (0..details.headers.len() as u32).any(|symbol| is_at_exit(own, symbol))
        || imports
            .clone()
            .any(|(module, each)| each.mentions.iter().any(|&at| is_at_exit(module, at)));
    // Devirtualisation leads an initialiser to functions that nothing mentions.
    if has_opaque && exits || (has_opaque || task.is_devirtualised()) && !found.is_empty() {
        return None;
    }
    for (module, definition) in by_guid.values().filter(|_| exits) {
        found.extend(definition.flows.iter().filter_map(|flow| match (flow.from, flow.shape) {
            (_, Some(Shape::Call { position: 0, callee: Some(_), .. })) => None,
            (Place::Address(symbol), _) => Some(guid(module, symbol)),
            _ => None,
        }));
    }

    let is_own = |&symbol: &Guid| {
        own.symbol(symbol)
            .is_some_and(|at| at >= details.variables && details.headers[at as usize].is_definition)
    };
    found.extend(in_cycles(&by_guid, is_own, has_opaque || task.has_hidden_calls()));

    let used = imports.filter(|(module, definition)| {
        definition.is_used_unseen || found.contains(&guid(module, definition.mentions[0]))
    });
    Some(
        used.map(|(module, each)| mark(module.fingerprint.name(each.mentions[0]).as_bytes()))
            .collect(),
    )
}

/// The definitions that lead to a function that `is_own`, and back. With `has_hidden_calls`, the way
/// back is taken for granted.
fn in_cycles(
    by_guid: &HashMap<Guid, (&Module, &Definition)>,
    is_own: impl Fn(&Guid) -> bool,
    has_hidden_calls: bool,
) -> Vec<Guid> {
    let mentions = |from: Guid| {
        let (module, definition) = by_guid[&from];
        let symbols = &module.fingerprint.symbols;
        definition.mentions.iter().map(move |&symbol| symbols[symbol as usize].guid)
    };
    let guids = Vec::from_iter(by_guid.keys().copied());
    let numbers: HashMap<Guid, u32> = guids.iter().copied().zip(0..).collect();
    let edges =
        |from: u32| mentions(guids[from as usize]).filter_map(|to| numbers.get(&to).copied());
    let mut found = HashSet::default();
    graph::components(guids.len() as u32, edges, |members| {
        let members = members.iter().map(|&member| guids[member as usize]);
        let leads_on = |from| mentions(from).any(|to| is_own(&to) || found.contains(&to));
        if members.clone().any(|member| is_own(&member) || has_hidden_calls && leads_on(member)) {
            found.extend(members);
        }
    });
    found.into_iter().collect()
}
