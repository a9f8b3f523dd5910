//! What a profile lets a back end see of the names and lines that the import key leaves out.
//!
//! Profiles know a function by its `canonical` name (`FunctionSamples::getCanonicalFnName`,
//! `InstrProfSymtab::getCanonicalName`). The exceptions are here.

use foldhash::HashMap;
use relto_base::digest::Hasher;
use relto_bitcode::Guid;

use super::effects::Effect;
use super::fingerprint::{Details, Naming};
use super::imports::Source;
use super::module::Module;
use super::task::Task;
use crate::config::Leeway;

/// `PGOInstrumentationUse` and a sample profile's list of symbols go by a definition's whole name.
pub fn hash_own(hasher: &mut Hasher, leeway: Leeway, own: &Module, details: &Details) {
    if leeway.has_profile {
        hasher.number(own.fingerprint.suffix());
    }
    if leeway.has_samples && Effect::LineOffsets.is_covered() {
        hasher.number(details.offsets);
    }
}

/// Whether the link has a profile, or any of the job's modules was compiled with one.
pub fn is_profiled(task: &Task, leeway: Leeway) -> bool {
    leeway.has_profile || task.modules.iter().any(|module| module.fingerprint.has_profile)
}

/// Takes each source with the symbols that its imports mention.
pub fn hash_imports(
    hasher: &mut Hasher,
    leeway: Leeway,
    task: &Task,
    sources: &[(&Source, Vec<u32>)],
) {
    if !is_profiled(task, leeway) {
        return;
    }
    // An unstable sort of the hashes of all whole names decides which of two namesakes an indirect
    // call is promoted to (`InstrProfSymtab::finalizeSymtab`). CFI makes `f.cfi` beside `f`.
    let own = task.own();
    let of_own = (0..own.fingerprint.symbols.len() as u32).map(|symbol| (own, symbol));
    let of_sources = (sources.iter())
        .flat_map(|(source, mentioned)| mentioned.iter().map(|&symbol| (source.module, symbol)));
    let mut functions = of_own.chain(of_sources).filter(|&(module, at)| is_function(module, at));
    let mut guids: HashMap<&str, Guid> = HashMap::default();
    let has_namesakes = functions.any(|(module, symbol)| {
        let (name, guid) =
            (module.fingerprint.name(symbol), module.fingerprint.symbols[symbol as usize].guid);
        task.cfi_role(name) > 0
            || !name.starts_with("llvm.") && *guids.entry(canonical(name)).or_insert(guid) != guid
    });
    // A sample profile may have a function's whole name, even as the target of a call.
    let has_samples =
        leeway.has_samples || task.modules.iter().any(|module| module.fingerprint.has_samples);
    let shows_suffixes = has_namesakes || has_samples;
    hasher.number(if shows_suffixes { own.fingerprint.suffix() } else { 0 });

    for (Source { module, imports, .. }, mentioned) in sources {
        let is_promoted = |&symbol: &u32| {
            is_function(module, symbol)
                && module.fingerprint.symbols[symbol as usize].naming != Naming::External
        };
        let counts = shows_suffixes && mentioned.iter().any(is_promoted);
        hasher.number(if counts { module.fingerprint.suffix() } else { 0 });
        if leeway.has_samples && Effect::LineOffsets.is_covered() {
            imports.iter().for_each(|import| _ = hasher.number(import.definition.offsets));
        }
    }
}

fn is_function(module: &Module, symbol: u32) -> bool {
    module.fingerprint.details.as_ref().is_ok_and(|details| symbol >= details.variables)
}

/// Up to the first dot that is not part of `.__uniq.N`.
fn canonical(name: &str) -> &str {
    const UNIQUE: &str = ".__uniq.";
    let start = name.find(UNIQUE).map_or(0, |at| at + UNIQUE.len());
    name[start..].find('.').filter(|&at| start + at > 0).map_or(name, |at| &name[..start + at])
}
