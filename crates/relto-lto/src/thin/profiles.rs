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
    let mut counts: HashMap<&str, u32> = HashMap::default();
    let of_own = (0..own.fingerprint.symbols.len() as u32).map(|at| own.fingerprint.name(at));
    let of_sources = sources.iter().flat_map(|(source, mentioned)| {
        mentioned.iter().map(|&symbol| source.module.fingerprint.name(symbol))
    });
    of_own.chain(of_sources).for_each(|name| *counts.entry(name).or_default() += 1);

    for (Source { module, details, imports }, mentioned) in sources {
        let fingerprint = &module.fingerprint;
        let is_static_function = |symbol: u32| {
            symbol >= details.variables
                && fingerprint.symbols[symbol as usize].naming != Naming::External
        };
        // Which of two namesakes an indirect call is promoted to goes by the hashes of whole names.
        let has_namesake =
            mentioned.iter().any(|&at| is_static_function(at) && counts[fingerprint.name(at)] > 1);
        let is_listed =
            leeway.has_samples && imports.iter().any(|each| is_static_function(each.symbol()));
        hasher.number(if has_namesake || is_listed { fingerprint.suffix() } else { 0 });
        if leeway.has_samples && Effect::LineOffsets.is_covered() {
            imports.iter().for_each(|import| _ = hasher.number(import.definition.offsets));
        }
    }
}
