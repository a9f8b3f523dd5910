//! The keys of a ThinLTO job.
//!
//! lld keys a job on every whole module that it imports from (`computeLTOCacheKey` in `LTO/LTO.cpp`),
//! so an edit to one function recompiles all who import anything from that file.
//!
//! The import key here holds only the definitions that are imported, as `digests` sees them, and
//! leaves out what `fix_ups` can write into the object. `effects` lists all that it must cover. The
//! exact key is for jobs, or results, that need more. Where bytes may differ from lld's, `inlined`
//! leaves out more still.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use foldhash::HashSet;
use relto_base::digest::{Digest, Hasher};
use relto_bitcode::index::{self, Index, TypeField};

use super::combined_index::CombinedIndexInfo;
use super::effects::{self, Effect};
use super::fingerprint::{Details, ModuleFingerprint};
use super::imports::{self, Source, hash_summary};
use super::inlined::Imports;
use super::module::Module;
use super::name_order::NameOrder;
use super::task::Task;
use super::variable_order::VariableOrder;
use super::{profiles, structs};
use crate::config::Leeway;
use crate::exactness::Exactness;
use crate::fix_ups::{FixUps, Lines, Root};
use crate::keys::{Keys, Reuse};
use crate::release::Release;
use crate::restamp::Fidelity;

pub struct Keyer<'a> {
    /// That of the back ends.
    pub release: &'static Release,
    pub combined_index: &'a Arc<CombinedIndexInfo>,
    /// `None` if the link's options rule out fix-ups.
    pub leeway: Option<Leeway>,
    /// Whether the configuration lets any module's name change its code.
    pub reads_module_name: bool,
    pub exactness: Exactness,
}

impl Keyer<'_> {
    /// `setting` covers the toolchain, the configuration, and whatever else sets this job apart.
    pub fn keys(&self, task: &Task, setting: &Digest) -> Keys {
        if task.modules.iter().any(|module| module.fingerprint.reads_files) {
            return Keys::default();
        }
        let mut common = Hasher::new("own module");
        hash_index(common.digest(setting), &task.index);
        self.hash_decisions(&mut common, task, 0);
        if self.depends_on_names(task) {
            task.modules.iter().for_each(|module| _ = common.bytes(&module.id));
        }
        let common = common.finish();

        let mut exact = Hasher::new("exact");
        exact.digest(&common);
        for names in [&task.index.cfi_definitions, &task.index.cfi_declarations] {
            names.iter().fold(exact.number(names.len() as u64), Hasher::bytes);
        }
        task.modules.iter().for_each(|module| _ = exact.digest(&module.digest));
        (1..task.modules.len()).for_each(|at| self.hash_decisions(&mut exact, task, at));
        let loose = self.leeway.map(|leeway| self.loose_keys(task, &common, leeway));
        let loose = loose.unwrap_or_else(|| Ok(Keys::default()));
        let only_exact =
            |why: anyhow::Error| Keys { obstacle: Some(why.to_string()), ..Keys::default() };
        Keys { exact: Some(exact.finish()), ..loose.unwrap_or_else(only_exact) }
    }

    /// An importer takes on its sources' flags, so any of the task's modules can ask for that.
    fn depends_on_names(&self, task: &Task) -> bool {
        self.reads_module_name
            || task.modules.iter().any(|module| module.fingerprint.reads_module_name)
    }

    /// What the thin link decided of the module at `position`.
    fn hash_decisions(&self, hasher: &mut Hasher, task: &Task, position: usize) {
        let (module, summaries) = (&task.modules[position], task.summaries(position));
        hasher
            .digest(&self.combined_index.dso_locals(module).digest)
            .number(summaries.len() as u64);
        // A static's GUID goes by its source file's path, so symbols stand by their numbers.
        let identity = |guid| module.symbol(guid).map_or([1, guid], |symbol| [0, symbol.into()]);
        let mut summaries =
            Vec::from_iter(summaries.iter().map(|each| (identity(each.guid), each)));
        summaries.sort_by_key(|(identity, _)| *identity);
        for (own, summary) in summaries {
            hash_summary(hasher.numbers(&own), summary);
            if let index::Details::Alias(aliasee) = summary.details {
                hasher.numbers(&identity(aliasee));
            }
        }
    }

    /// The error says why there is only the exact key.
    fn loose_keys(&self, task: &Task, common: &Digest, leeway: Leeway) -> Result<Keys> {
        let (own, fingerprint) = (task.own(), &task.own().fingerprint);
        let is_bare = |details: &Details| details.places.files.is_empty();
        let is_alone = task.modules.len() == 1 && !fingerprint.source.starts_with('/');
        if is_alone && fingerprint.details.as_ref().is_ok_and(is_bare) {
            return Ok(Keys::default());
        }
        let mut suffixes = HashSet::from_iter([0]);
        for each in task.modules.iter().map(|module| &module.fingerprint) {
            ensure!(suffixes.insert(each.suffix()), "{} has no hash of its own", each.source);
        }
        let mut cfi_names = task.index.cfi_definitions.iter().chain(&task.index.cfi_declarations);
        let is_promoted = |name: &Vec<u8>| memchr::memmem::find(name, b".llvm.").is_some();
        ensure!(!cfi_names.any(is_promoted), "CFI checks a function by its promoted name");
        let (details, sources) = (imports::details_of(own)?, Source::all(task)?);
        let symbols = 0..fingerprint.symbols.len() as u32;
        imports::check_coroutines(fingerprint, symbols.clone())?;

        let mut hasher = Hasher::new("loose");
        hasher.digest(common).digest(&details.whole).bytes(effects::left_out().unwrap_or_default());
        symbols.for_each(|symbol| _ = hasher.number(task.cfi_role(fingerprint.name(symbol))));
        hasher.number(if details.hashes_names { fingerprint.suffix() } else { 0 });
        hash_source_paths(&mut hasher, task, leeway);
        let all = || sources.iter().map(|source| source.details).chain([details]);
        let restamps = leeway.restamps && !all().any(|details| details.pins_lines);
        let leeway =
            Leeway { restamps: restamps && fingerprint.target.can_be_restamped(), ..leeway };
        let kept = || Imports::new(task, &sources, leeway, self.combined_index, self.exactness);
        match (self.exactness != Exactness::Exact).then(kept).flatten() {
            Some(kept) => {
                kept.hash(hasher.bytes("inlined"), &sources);
                let reuse = Reuse::Inlined(Arc::new(kept));
                Ok(Keys { import: Some(hasher.finish()), reuse, ..Keys::default() })
            }
            None => self.import_keys(hasher, task, details, &sources, leeway),
        }
    }

    fn import_keys(
        &self,
        mut hasher: Hasher,
        task: &Task,
        details: &Details,
        sources: &[Source],
        leeway: Leeway,
    ) -> Result<Keys> {
        let (own, modules) = (task.own(), Vec::from_iter(task.modules.iter().map(AsRef::as_ref)));
        let (mut variables, mut order) = (VariableOrder::new(own), NameOrder::new(task, &modules));
        let are_named =
            !details.hides_inlining && !sources.iter().any(|each| each.details.hides_inlining);
        let always = |item| Root { item, function: None };
        let mut by_module =
            vec![(own.fingerprint.clone(), Vec::from_iter(details.whole_item.map(always)))];
        let (mut bindings, mut mentions) = (Vec::new(), Vec::new());
        for source in sources {
            let mentioned = source.hash(&mut hasher, task, self.combined_index)?;
            hasher.digest(&source.details.base_types);
            if Effect::VariableOrder.is_covered() {
                variables.hash(&mut hasher, source.module, source.details, &mentioned);
            }
            let definitions = source.imports.iter().map(|import| import.definition);
            order.add(source.module, mentioned.iter().copied(), definitions);
            let roots =
                source.details.base_item.map(always).into_iter().chain(source.roots(are_named));
            by_module.push((source.module.fingerprint.clone(), roots.collect()));
            bindings.push(source.binding(&mentioned));
            mentions.push((source, mentioned));
        }
        if self.release.pairs_structs_by_name && Effect::StructNames.is_covered() {
            hash_structs(&mut hasher, details, sources).ok_or_else(|| {
                anyhow!("LLVM {} may pair its structs by name", self.release.major)
            })?;
        }
        profiles::hash_own(&mut hasher, leeway, own, details);
        profiles::hash_imports(&mut hasher, leeway, task, &mentions);

        let fix_ups = FixUps {
            own_suffix: own.fingerprint.suffix(),
            bindings,
            is_profiled: profiles::is_profiled(task, leeway),
            lines: Lines { by_module, fidelity: leeway.restamps.then_some(Fidelity::Bytes) },
            ..order.finish()
        };
        hasher.number(fix_ups.ordered_names.len() as u64).number(fix_ups.exposed_names.into());
        let loose = hasher.finish();
        // Where lines cannot be moved, each version has an entry of its own.
        let (import, line_insensitive) = match leeway.restamps || fix_ups.lines.is_empty() {
            true => (loose, None),
            false => (hasher.digest(&fix_ups.lines.digest()).finish(), Some(loose)),
        };
        let reuse = Reuse::FixUps(Arc::new(fix_ups));
        Ok(Keys { import: Some(import), line_insensitive, reuse, ..Keys::default() })
    }
}

/// `-ffile-prefix-map` does not reach a module's source path, so another checkout has other paths.
/// A back end sees them in the GUIDs of statics (`GlobalValue::getGlobalIdentifier`), which matter
/// where two are equal, and in the names by which profiles know statics (`getIRPGOFuncName`).
fn hash_source_paths(hasher: &mut Hasher, task: &Task, leeway: Leeway) {
    let paths = task.modules.iter().map(|module| &module.fingerprint.source);
    let is_shown = profiles::is_profiled(task, leeway)
        || HashSet::from_iter(paths.clone()).len() < paths.len();
    paths.filter(|_| is_shown).fold(hasher.number(is_shown.into()), Hasher::bytes);
}

fn hash_structs(hasher: &mut Hasher, own: &Details, sources: &[Source]) -> Option<()> {
    let each = sources.iter().map(|Source { details, imports, .. }| {
        let used = imports.iter().flat_map(|import| &import.definition.structs);
        let used = used.chain(&details.metadata_structs).copied().collect();
        Some(structs::Source { structs: details.structs.as_ref()?, used })
    });
    structs::hash(hasher, own.structs.as_ref()?, &each.collect::<Option<Vec<_>>>()?)
}

/// All of a shard but its summaries and the names of functions under CFI.
fn hash_index(hasher: &mut Hasher, index: &Index) {
    hasher.number(index.flags).number(index.block_count).number(index.type_ids.len() as u64);
    for fields in &index.type_ids {
        fields.iter().fold(hasher.number(fields.len() as u64), |hasher, field| match field {
            TypeField::Number(number) => hasher.number(*number),
            TypeField::Name(name) => hasher.bytes(name),
        });
    }
}

/// The imported definitions of the module at `position` that differ from those in `old`.
pub fn changed_imports<'m>(
    task: &'m Task,
    position: usize,
    old: &ModuleFingerprint,
) -> Vec<&'m str> {
    let new: &Module = &task.modules[position];
    let digest = |fingerprint: &ModuleFingerprint, symbol: u32| {
        Some(fingerprint.details.as_ref().ok()?.definitions[symbol as usize].as_ref()?.digest)
    };
    let known: HashSet<Digest> =
        (0..old.symbols.len() as u32).filter_map(|symbol| digest(old, symbol)).collect();
    let imported = task.summaries(position).iter().filter_map(|summary| new.symbol(summary.guid));
    let changed = imported.filter(|&symbol| {
        digest(&new.fingerprint, symbol).is_some_and(|digest| !known.contains(&digest))
    });
    changed.map(|symbol| new.fingerprint.name(symbol)).collect()
}
