//! What a profile lets a back end see of the names and lines that the import key leaves out.
//!
//! Profiles know a function by its name less `.llvm.N` (`FunctionSamples::getCanonicalFnName`,
//! `InstrProfSymtab::getCanonicalName`). The exceptions are here.

use foldhash::HashMap;
use relto_base::digest::Hasher;

use super::effects::Effect;
use super::fingerprint::{Details, Naming};
use super::imports::Source;
use super::module::Module;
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

/// Takes each source with the symbols that its imports mention.
pub fn hash_imports(
    hasher: &mut Hasher,
    leeway: Leeway,
    own: &Module,
    sources: &[(&Source, Vec<u32>)],
) {
    let has_profile = |module: &Module| module.fingerprint.has_profile;
    let is_profiled = sources.iter().any(|(source, _)| has_profile(source.module));
    if !(leeway.has_profile || is_profiled || has_profile(own)) {
        return;
    }
    // An unstable sort of the hashes of all whole names decides which of two namesakes an indirect
    // call is promoted to (`InstrProfSymtab::finalizeSymtab`).
    let of_own = (0..own.fingerprint.symbols.len() as u32).map(|symbol| (own, symbol));
    let of_sources = (sources.iter())
        .flat_map(|(source, mentioned)| mentioned.iter().map(|&symbol| (source.module, symbol)));
    let mut are_static: HashMap<&str, bool> = HashMap::default();
    let has_namesakes = of_own.chain(of_sources).any(|(module, symbol)| {
        let is_static = is_static_function(module, symbol);
        let earlier = are_static.insert(module.fingerprint.name(symbol), is_static);
        earlier.is_some_and(|was_static| was_static || is_static)
    });
    hasher.number(if has_namesakes { own.fingerprint.suffix() } else { 0 });

    for (Source { module, imports, .. }, mentioned) in sources {
        let is_static = |symbol: u32| is_static_function(module, symbol);
        let is_sorted = has_namesakes && mentioned.iter().copied().any(is_static);
        let is_listed = leeway.has_samples && imports.iter().any(|each| is_static(each.symbol()));
        hasher.number(if is_sorted || is_listed { module.fingerprint.suffix() } else { 0 });
        if leeway.has_samples && Effect::LineOffsets.is_covered() {
            imports.iter().for_each(|import| _ = hasher.number(import.definition.offsets));
        }
    }
}

fn is_static_function(module: &Module, symbol: u32) -> bool {
    let fingerprint = &module.fingerprint;
    fingerprint.details.as_ref().is_ok_and(|details| symbol >= details.variables)
        && fingerprint.symbols[symbol as usize].naming != Naming::External
}
