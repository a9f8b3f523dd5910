//! The imports whose bodies LLVM may use with no remark about inlining.
//!
//! | Who | Uses |
//! |---|---|
//! | `Evaluator`, for `GlobalOpt` | Whatever a static initialiser can reach. It runs that code. |
//! | `OptimizeEmptyGlobalAtExitDtors` | A function given to `atexit`, which is dropped if it is empty |
//! | `FunctionSpecializer` | A large function, whose copy may give a constant and then vanish |
//! | `GlobalsAAResult::AnalyzeCallGraph` | A function that leads to one of the module's own, since any call may come to close a cycle |
//! | `CoroElide` and `CoroAnnotationElide` | A coroutine |
//!
//! Other passes are taken to infer nothing from an `available_externally` body, which is not `isDefinitionExact`.

use foldhash::{HashMap, HashSet};
use relto_base::graph;
use relto_bitcode::Guid;

use super::remarks::{Mark, mark};
use crate::thin::fingerprint::{Definition, Details};
use crate::thin::imports::Source;
use crate::thin::library_calls;
use crate::thin::module::Module;
use crate::thin::task::Task;
use crate::thin::terms::flows::{Place, Shape};

/// `None` if it could be any.
pub fn among(task: &Task, details: &Details, sources: &[Source]) -> Option<Vec<Mark>> {
    (!library_calls::are_defined(task)).then_some(())?;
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
            (_, Some(Shape::Callee)) => None,
            (Place::Address(symbol), _) => Some(guid(module, symbol)),
            _ => None,
        }));
    }

    let is_code = |&symbol: &u32| {
        symbol >= details.variables && details.headers[symbol as usize].is_definition
            || is_opaque(&symbol)
    };
    let code = (0..details.headers.len() as u32).filter(is_code).map(|symbol| guid(own, symbol));
    // Devirtualisation and profiles can lead such a call anywhere.
    let has_hidden_calls = task.has_hidden_calls();
    let open = by_guid.iter().filter(|(_, (_, each))| has_hidden_calls && each.calls_indirectly);
    let mut users: HashMap<Guid, Vec<Guid>> = HashMap::default();
    for (&user, (module, definition)) in &by_guid {
        for &symbol in &definition.mentions[1..] {
            users.entry(guid(module, symbol)).or_default().push(user);
        }
    }
    let ends = code.chain(open.map(|(&guid, _)| guid));
    found.extend(graph::reachable(ends, |used| users.remove(&used).unwrap_or_default()));

    let used = imports.filter(|(module, definition)| {
        definition.is_used_unseen || found.contains(&guid(module, definition.mentions[0]))
    });
    Some(
        used.map(|(module, each)| mark(module.fingerprint.name(each.mentions[0]).as_bytes()))
            .collect(),
    )
}
