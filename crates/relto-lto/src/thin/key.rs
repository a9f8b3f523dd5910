//! The keys of a ThinLTO job.
//!
//! lld keys a job on every whole module that it imports from (`computeLTOCacheKey` in `LTO/LTO.cpp`),
//! so an edit to one function recompiles all who import anything from that file.
//!
//! The import key here holds only the definitions that are imported, as `digests` sees them, and
//! leaves out what `fix_ups` can write into the object. `effects` lists all that it must cover. The
//! exact key is for jobs, or results, that need more.

use foldhash::{HashMap, HashSet};
use relto_base::digest::{Digest, Hasher};
use relto_bitcode::index::{Details, Index, Summary, TypeField};

use super::combined_index::CombinedIndexInfo;
use super::effects::{self, Effect};
use super::fingerprint::{Definition, Details as Imports, ModuleFingerprint, Naming};
use super::module::Module;
use super::name_order::NameOrder;
use super::structs::{self, Source};
use super::task::Task;
use super::variable_order::VariableOrder;
use crate::fix_ups::{Binding, FixUps};
use crate::keys::Keys;
use crate::release::Release;

pub struct Keyer<'a> {
    /// That of the back ends.
    pub release: &'static Release,
    pub combined_index: &'a CombinedIndexInfo,
    pub allows_fix_ups: bool,
    /// Whether the configuration lets any module's name change its code.
    pub reads_module_name: bool,
}

impl Keyer<'_> {
    /// `setting` covers the toolchain, the configuration, and whatever else sets this job apart.
    pub fn keys(&self, task: &Task, setting: &Digest) -> Keys {
        if task.modules.iter().any(|module| module.fingerprint.reads_files) {
            return Keys::default();
        }
        let mut own = Hasher::new("own module");
        hash_index(own.digest(setting), &task.index);
        self.hash_whole(&mut own, task, 0);
        if self.depends_on_names(task) {
            task.modules.iter().for_each(|module| _ = own.bytes(&module.id));
        }
        let own = own.finish();

        let mut exact = Hasher::new("exact");
        exact.digest(&own);
        (1..task.modules.len()).for_each(|position| self.hash_whole(&mut exact, task, position));
        Keys { exact: Some(exact.finish()), ..self.import_keys(task, &own).unwrap_or_default() }
    }

    /// An importer takes on its sources' flags, so any of the task's modules can ask for that.
    fn depends_on_names(&self, task: &Task) -> bool {
        self.reads_module_name
            || task.modules.iter().any(|module| module.fingerprint.reads_module_name)
    }

    fn hash_whole(&self, hasher: &mut Hasher, task: &Task, position: usize) {
        let (module, summaries) = (&task.modules[position], task.summaries(position));
        hasher
            .digest(&module.digest)
            .digest(&self.combined_index.dso_locals(module).digest)
            .number(summaries.len() as u64);
        for summary in summaries {
            hash_summary(hasher.number(summary.guid), summary);
            if let Details::Alias(aliasee) = summary.details {
                hasher.number(aliasee);
            }
        }
    }

    fn import_keys(&self, task: &Task, own: &Digest) -> Option<Keys> {
        let modules: Vec<&Module> = task.modules.iter().map(AsRef::as_ref).collect();
        let suffixes: HashSet<u64> =
            modules.iter().map(|module| module.fingerprint.suffix()).collect();
        let has_cfi =
            !task.index.cfi_definitions.is_empty() || !task.index.cfi_declarations.is_empty();
        if !self.allows_fix_ups
            || modules.len() == 1
            || suffixes.len() < modules.len()
            || suffixes.contains(&0)
            || has_cfi
        {
            return None;
        }
        let details: Vec<&Imports> = modules
            .iter()
            .map(|module| module.fingerprint.details.as_ref())
            .collect::<Option<_>>()?;
        if describes_coroutine(
            &modules[0].fingerprint,
            0..modules[0].fingerprint.symbols.len() as u32,
        ) {
            return None;
        }
        let mut hasher = Hasher::new("loose");
        hasher.digest(own).bytes(effects::left_out().unwrap_or_default());
        let mut variables = VariableOrder::new(modules[0]);
        let (mut bindings, mut order) = (Vec::new(), NameOrder::new(task, &modules));
        let (mut with_lines, mut described) = (Hasher::new("lines"), Vec::new());
        let mut sources = Vec::new();
        for position in 1..modules.len() {
            let fingerprint = &modules[position].fingerprint;
            let (imported, mentioned) =
                self.hash_import(&mut hasher, task, position, details[position])?;
            if describes_coroutine(fingerprint, mentioned.iter().copied()) {
                return None;
            }
            if Effect::VariableOrder.is_covered() {
                variables.hash(&mut hasher, modules[position], details[position], &mentioned);
            }
            if self.release.pairs_structs_by_name {
                let Imports { structs, metadata_structs, .. } = details[position];
                let used = imported.iter().flat_map(|each| &each.structs).chain(metadata_structs);
                sources.push(Source { structs: structs.as_ref()?, used: used.copied().collect() });
            }
            for definition in imported.iter().filter(|_| Effect::Lines.is_covered()) {
                with_lines.digest(&definition.digest);
                let names = definition.debug_names.iter().cloned();
                described.extend(names.map(|name| (name, definition.digest)));
            }
            order.add(modules[position], mentioned.iter().copied(), imported.into_iter());
            let checksum = details[position].main_file.as_ref().and_then(|file| {
                let others = details.iter().enumerate().filter(|(other, _)| *other != position);
                let is_shared = others.into_iter().any(|(_, other)| {
                    file.marks.iter().any(|mark| other.files.binary_search(mark).is_ok())
                });
                hasher.bytes(if is_shared { &file.checksum[..] } else { &[] });
                (!is_shared && Effect::Checksum.is_covered()).then_some(file.checksum)
            });
            // Names that stay are listed too, so that none is mistaken for one that ends alike.
            let statics = mentioned
                .into_iter()
                .filter(|&symbol| fingerprint.symbols[symbol as usize].naming != Naming::External);
            let numbered = statics
                .map(|symbol| fingerprint.name(symbol))
                .filter(|name| name.ends_with(|c: char| c.is_ascii_digit()));
            bindings.push(Binding {
                suffix: if Effect::PromotedNames.is_covered() {
                    fingerprint.suffix()
                } else {
                    u64::MAX
                },
                checksum,
                numbered_names: numbered.map(String::from).collect(),
            });
        }
        if self.release.pairs_structs_by_name && Effect::StructNames.is_covered() {
            structs::hash(&mut hasher, details[0].structs.as_ref()?, &sources)?;
        }
        let fix_ups = FixUps { bindings, described, ..order.finish() };
        let line_insensitive = hasher
            .number(fix_ups.ordered_names.len() as u64)
            .number(fix_ups.exposed_names.into())
            .finish();
        // A global among a shared type's template arguments survives or not by which import maps the
        // type first, even through a variable's description, which the line-insensitive key drops.
        let needs_lines = |each: &&Imports| {
            each.hides_inlining || each.has_template_values && !each.metadata_mentions.is_empty()
        };
        let can_ignore_lines = !fix_ups.described.is_empty() && !details.iter().any(needs_lines);
        Some(Keys {
            exact: None,
            import: Some(with_lines.digest(&line_insensitive).finish()),
            line_insensitive: can_ignore_lines.then_some(line_insensitive),
            fix_ups,
        })
    }

    /// Returns the imported definitions, and the symbols they mention in order of first mention.
    fn hash_import<'d>(
        &self,
        hasher: &mut Hasher,
        task: &Task,
        position: usize,
        details: &'d Imports,
    ) -> Option<(Vec<&'d Definition>, Vec<u32>)> {
        let module = &task.modules[position];
        let flags = &self.combined_index.dso_locals(module).flags;
        let imported = task
            .summaries(position)
            .iter()
            .map(|summary| Some((module.symbol(summary.guid)?, summary)));
        let mut imported: Vec<(u32, &Summary)> = imported.collect::<Option<_>>()?;
        imported.sort_by_key(|(symbol, _)| *symbol);

        let (mut mentioned, mut numbers) = (Vec::new(), HashMap::default());
        let mut mention = |hasher: &mut Hasher, symbols: &[u32]| {
            for &symbol in symbols {
                let number = numbers.entry(symbol).or_insert_with(|| {
                    mentioned.push(symbol);
                    mentioned.len() as u64
                });
                hasher.number(*number);
                if Effect::DsoLocal.is_covered() {
                    hasher.number(flags[symbol as usize].into());
                }
            }
        };
        mention(
            hasher.digest(&details.base).number(imported.len() as u64),
            &details.metadata_mentions,
        );
        let mut definitions = Vec::new();
        for (symbol, summary) in imported {
            let definition = details.definitions[symbol as usize].as_ref()?;
            hasher.digest(&definition.line_insensitive);
            if Effect::SummaryFlags.is_covered() {
                hash_summary(hasher, summary);
            }
            mention(hasher, &definition.mentions);
            definitions.push(definition);
        }
        Some((definitions, mentioned))
    }
}

/// Whether code that mentions `symbols` has a coroutine frame for debug information to describe.
fn describes_coroutine(
    fingerprint: &ModuleFingerprint,
    mut symbols: impl Iterator<Item = u32>,
) -> bool {
    fingerprint.details.as_ref().is_some_and(|details| !details.files.is_empty())
        && symbols.any(|symbol| fingerprint.name(symbol).starts_with("llvm.coro.begin"))
}

fn hash_summary(hasher: &mut Hasher, summary: &Summary) {
    hasher.number(summary.flags).numbers(&match summary.details {
        Details::Function(attributes) => [0, attributes],
        Details::Variable(access) => [1, access],
        Details::Alias(_) => [2, 0],
    });
}

/// All of a shard but its summaries.
fn hash_index(hasher: &mut Hasher, index: &Index) {
    hasher.number(index.flags).number(index.block_count);
    for names in [&index.cfi_definitions, &index.cfi_declarations] {
        names.iter().fold(hasher.number(names.len() as u64), Hasher::bytes);
    }
    hasher.number(index.type_ids.len() as u64);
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
    let new = &task.modules[position];
    let digest = |fingerprint: &ModuleFingerprint, symbol: u32| {
        Some(fingerprint.details.as_ref()?.definitions[symbol as usize].as_ref()?.digest)
    };
    let known: HashSet<Digest> =
        (0..old.symbols.len() as u32).filter_map(|symbol| digest(old, symbol)).collect();
    let imported = task.summaries(position).iter().filter_map(|summary| new.symbol(summary.guid));
    let changed = imported.filter(|&symbol| {
        digest(&new.fingerprint, symbol).is_some_and(|digest| !known.contains(&digest))
    });
    changed.map(|symbol| new.fingerprint.name(symbol)).collect()
}
