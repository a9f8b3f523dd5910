//! How a name that gets a fix-up can change code: by its alphabetical order among others.
//!
//! Scalar evolution sorts the terms of a sum, and compares two globals by name. Every module has a
//! `.str.1`, so a new suffix reorders many names, and demanding the whole order would refuse most
//! hits. But most are messages, passed to a function that cannot be inlined and whose result
//! is unused. Such an address never becomes part of any sum, so it is left out here. A hit needs
//! the rest in their old order, if the object uses them or `terms` finds that they can be compared.
//!
//! A function that reads its variable arguments is inlined only where that code is dead, which is
//! rare. So for what is passed to one, `terms` alone decides.
//!
//! On a target that sorts symbols itself, every name counts, whatever its uses and whether or not
//! the object has it: AMDGPU packs LDS variables into structs, and their names are gone.
//!
//! `Effect::NameOrder` and `Effect::LayoutByName` say where LLVM compares names.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use relto_bitcode::Guid;
use relto_bitcode::index::{Details, Summary};

use super::effects::Effect;
use super::fingerprint::{Definition, ModuleFingerprint, Naming};
use super::library_calls;
use super::module::Module;
use super::task::Task;
use super::terms::Terms;
use crate::fix_ups::{Comparable, FixUps};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    Idle,
    Passed,
    Exposed,
}

/// The names in a job whose order may matter.
pub struct NameOrder {
    /// The functions that the job may inline or specialise.
    transparent: HashSet<Guid>,
    /// The other functions that it defines.
    variadic: HashSet<Guid>,
    /// Whether the job's own module has a definition whose mentions are not known, or a call can
    /// reach a body that it does not name.
    has_unknown_uses: bool,
    /// Whether every name counts, whatever `terms` finds.
    all_count: bool,
    has_hidden_calls: bool,
    names: Vec<(String, Guid)>,
    /// Those that would be idle, but for a `variadic` callee.
    passed_names: Vec<(String, Guid)>,
    /// Each module, with the symbols that the job defines from it.
    by_module: Vec<(Arc<ModuleFingerprint>, Vec<u32>)>,
}

impl NameOrder {
    /// Starts with the job's own module, whose exported statics are renamed too.
    pub fn new(task: &Task, modules: &[&Module]) -> Self {
        let functions = task
            .index
            .summaries
            .iter()
            .filter(|summary| !matches!(summary.details, Details::Variable(_)));
        let (transparent, variadic): (Vec<&Summary>, Vec<&Summary>) =
            functions.partition(|summary| {
                summary.is_local() || !reads_varargs(modules[summary.module as usize], summary.guid)
            });
        let own = modules[0];
        let has_opaque = task.summaries(0).iter().any(|summary| {
            own.symbol(summary.guid).zip(own.fingerprint.details.as_ref().ok()).is_none_or(
                |(symbol, all)| {
                    all.definitions[symbol as usize].is_none() && !all.appending.contains(&symbol)
                },
            )
        });
        // `GlobalOpt` replaces an ifunc by what a trivial resolver returns.
        let has_unknown_uses = has_opaque
            || own.fingerprint.details.as_ref().is_ok_and(|details| details.has_ifuncs)
            || library_calls::are_defined(task);
        let mut order = Self {
            transparent: transparent.iter().map(|summary| summary.guid).collect(),
            variadic: variadic.iter().map(|summary| summary.guid).collect(),
            has_unknown_uses,
            all_count: has_unknown_uses,
            has_hidden_calls: task.has_hidden_calls(),
            names: Vec::new(),
            passed_names: Vec::new(),
            by_module: Vec::new(),
        };
        let exported: HashSet<Guid> = task
            .summaries(0)
            .iter()
            .filter(|summary| !summary.is_local())
            .map(|summary| summary.guid)
            .collect();
        let symbols = own.fingerprint.symbols.iter().zip(0..);
        let visible = symbols.filter(|(symbol, _)| {
            symbol.naming == Naming::External || exported.contains(&symbol.guid)
        });
        let definitions =
            own.fingerprint.details.iter().flat_map(|details| details.definitions.iter().flatten());
        order.add(own, visible.map(|(_, number)| number), definitions);
        order
    }

    /// Adds a module's `symbols`, given the `definitions` of it that the job has.
    pub fn add<'d>(
        &mut self,
        module: &Module,
        symbols: impl Iterator<Item = u32>,
        definitions: impl Iterator<Item = &'d Definition>,
    ) {
        let fingerprint = &module.fingerprint;
        let mut exposures: HashMap<u32, Exposure> = HashMap::default();
        let mut defined = Vec::new();
        for definition in definitions {
            defined.push(definition.mentions[0]);
            for &symbol in &definition.mentions[1..] {
                let passes = &definition.idle_arguments[definition
                    .idle_arguments
                    .partition_point(|(argument, _)| *argument < symbol)..];
                let callees = passes.iter().take_while(|(argument, _)| *argument == symbol);
                let each =
                    callees.map(|(_, at)| self.exposure(fingerprint.symbols[*at as usize].guid));
                let most = exposures.entry(symbol).or_insert(Exposure::Idle);
                *most = each.max().unwrap_or(Exposure::Exposed).max(*most);
            }
        }
        let always_counts =
            fingerprint.details.as_ref().is_ok_and(|details| details.target_sorts_names)
                && Effect::LayoutByName.is_covered();
        self.all_count |= always_counts;
        self.by_module.push((Arc::clone(fingerprint), defined));
        for symbol in symbols {
            let names = match exposures.get(&symbol) {
                _ if always_counts => &mut self.names,
                _ if !Effect::NameOrder.is_covered() => continue,
                Some(Exposure::Idle) => continue,
                Some(Exposure::Passed) => &mut self.passed_names,
                Some(Exposure::Exposed) | None => &mut self.names,
            };
            // A name without a dot differs from a promoted one before the part that changes.
            let name = Some(fingerprint.promoted_name(symbol)).filter(|name| name.contains('.'));
            names.extend(name.map(|name| (name, fingerprint.symbols[symbol as usize].guid)));
        }
    }

    /// Of an argument to a call whose result is unused.
    fn exposure(&self, callee: Guid) -> Exposure {
        if self.has_unknown_uses || self.transparent.contains(&callee) {
            Exposure::Exposed
        } else if self.variadic.contains(&callee) {
            Exposure::Passed
        } else {
            Exposure::Idle
        }
    }

    /// Fills in only the fields about the order of names.
    pub fn finish(self) -> FixUps {
        let Self { all_count, has_hidden_calls, names, passed_names, by_module, .. } = self;
        let exposed_names = names.len() as u32;
        let (ordered_names, symbols): (Vec<String>, Vec<Guid>) =
            names.into_iter().chain(passed_names).unzip();
        let comparable = move || {
            let terms = (!all_count).then(|| Terms::new(&by_module, has_hidden_calls));
            let counts = |symbol| terms.as_ref().is_none_or(|terms| terms.can_compare(symbol));
            (0..).zip(&symbols).filter(|&(_, &symbol)| counts(symbol)).map(|(at, _)| at).collect()
        };
        let comparable: Comparable = Arc::new(comparable);
        FixUps { ordered_names, exposed_names, comparable: Some(comparable), ..FixUps::default() }
    }
}

fn reads_varargs(module: &Module, guid: Guid) -> bool {
    let definition = || {
        module.fingerprint.details.as_ref().ok()?.definitions[module.symbol(guid)? as usize]
            .as_ref()
    };
    definition().is_some_and(|definition| definition.reads_varargs)
}
