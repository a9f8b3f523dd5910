//! The keys of a ThinLTO job.
//!
//! lld keys a job on every whole module that it imports from, so an edit to one function recompiles
//! all who import anything from that file. The loose key here holds only the definitions that are
//! imported, as `digests` sees them, and leaves out what `job::rebind` can write into the object.
//! `effects` lists all that it must cover. The exact key is for jobs, or products, that need more.

use foldhash::{HashMap, HashSet};

use super::effects::{self, Effect};
use super::facts::Facts;
use super::modules::{Module, Modules};
use super::name_order::NameOrder;
use super::outline::{Definition, Details as Imports, Naming, Outline};
use super::plan::Task;
use super::variable_order::VariableOrder;
use crate::bitcode::index::{Details, Index, Summary, TypeField};
use crate::digest::{Digest, Hasher};
use crate::job::Keys;
use crate::job::rebind::{Binding, Late};

pub struct Keyer<'a> {
    pub modules: &'a Modules<'a>,
    pub facts: &'a Facts<'a>,
    pub allows_late_binding: bool,
    /// Whether the configuration lets any module's name change its code.
    pub reads_module_name: bool,
}

impl Keyer<'_> {
    /// `setting` covers the toolchain, the configuration, and whatever else sets this job apart.
    pub fn keys(&self, task: &Task, setting: &Digest) -> Keys {
        if task.files.iter().any(|&file| self.modules.get(file).outline.reads_files) {
            return Keys::default();
        }
        let mut own = Hasher::new("own module");
        hash_index(own.digest(setting), &task.index);
        self.hash_whole(&mut own, task, 0);
        if self.depends_on_names(task) {
            task.files
                .iter()
                .for_each(|&file| _ = own.bytes(self.modules.files[file].id.as_encoded_bytes()));
        }
        let own = own.finish();

        let mut exact = Hasher::new("exact");
        exact.digest(&own);
        (1..task.files.len()).for_each(|position| self.hash_whole(&mut exact, task, position));
        Keys { exact: Some(exact.finish()), ..self.loose(task, &own).unwrap_or_default() }
    }

    /// An importer takes on its sources' flags, so any of the task's modules can ask for that.
    fn depends_on_names(&self, task: &Task) -> bool {
        self.reads_module_name
            || task.files.iter().any(|&file| self.modules.get(file).outline.reads_module_name)
    }

    fn hash_whole(&self, hasher: &mut Hasher, task: &Task, position: usize) {
        let (file, summaries) = (task.files[position], task.summaries(position));
        hasher
            .digest(&self.modules.get(file).digest)
            .digest(&self.facts.of_file(file).digest)
            .number(summaries.len() as u64);
        for summary in summaries {
            hash_summary(hasher.number(summary.guid), summary);
            if let Details::Alias(aliasee) = summary.details {
                hasher.number(aliasee);
            }
        }
    }

    fn loose(&self, task: &Task, own: &Digest) -> Option<Keys> {
        let modules: Vec<&Module> = task.files.iter().map(|&file| self.modules.get(file)).collect();
        let suffixes: HashSet<u64> = modules.iter().map(|module| module.outline.suffix()).collect();
        let has_cfi =
            !task.index.cfi_definitions.is_empty() || !task.index.cfi_declarations.is_empty();
        if !self.allows_late_binding
            || modules.len() == 1
            || suffixes.len() < modules.len()
            || suffixes.contains(&0)
            || has_cfi
        {
            return None;
        }
        let details: Vec<&Imports> =
            modules.iter().map(|module| module.outline.details.as_ref()).collect::<Option<_>>()?;
        if describes_coroutine(&modules[0].outline, 0..modules[0].outline.symbols.len() as u32) {
            return None;
        }
        let mut hasher = Hasher::new("loose");
        hasher.digest(own).bytes(effects::left_out().unwrap_or_default());
        let mut variables = VariableOrder::new(modules[0]);
        let (mut bindings, mut order) = (Vec::new(), NameOrder::new(task, &modules));
        let (mut with_lines, mut described) = (Hasher::new("lines"), Vec::new());
        for position in 1..modules.len() {
            let outline = &modules[position].outline;
            let (imported, mentioned) =
                self.hash_import(&mut hasher, task, position, details[position])?;
            if describes_coroutine(outline, mentioned.iter().copied()) {
                return None;
            }
            if Effect::VariableOrder.is_covered() {
                variables.hash(&mut hasher, modules[position], details[position], &mentioned);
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
                .filter(|&symbol| outline.symbols[symbol as usize].naming != Naming::External);
            let numbered = statics
                .map(|symbol| outline.name(symbol))
                .filter(|name| name.ends_with(|c: char| c.is_ascii_digit()));
            bindings.push(Binding {
                suffix: if Effect::PromotedNames.is_covered() {
                    outline.suffix()
                } else {
                    u64::MAX
                },
                checksum,
                numbered_names: numbered.map(String::from).collect(),
            });
        }
        let late = Late { bindings, described, ..order.finish() };
        let unlined = hasher
            .number(late.ordered_names.len() as u64)
            .number(late.exposed_names.into())
            .finish();
        // A global among a shared type's template arguments survives or not by which import maps the
        // type first, even through a variable's description, which the key without lines drops.
        let needs_lines = |each: &&Imports| {
            each.hides_inlining || each.has_template_values && !each.metadata_mentions.is_empty()
        };
        let can_ignore_lines = !late.described.is_empty() && !details.iter().any(needs_lines);
        Some(Keys {
            exact: None,
            loose: Some(with_lines.digest(&unlined).finish()),
            unlined: can_ignore_lines.then_some(unlined),
            late,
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
        let file = task.files[position];
        let (module, flags) = (self.modules.get(file), &self.facts.of_file(file).flags);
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
            hasher.digest(&definition.unlined);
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
fn describes_coroutine(outline: &Outline, mut symbols: impl Iterator<Item = u32>) -> bool {
    outline.details.as_ref().is_some_and(|details| !details.files.is_empty())
        && symbols.any(|symbol| outline.name(symbol).starts_with("llvm.coro.begin"))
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
    task: &Task,
    position: usize,
    new: &'m Module,
    old: &Outline,
) -> Vec<&'m str> {
    let digest = |outline: &Outline, symbol: u32| {
        Some(outline.details.as_ref()?.definitions[symbol as usize].as_ref()?.digest)
    };
    let known: HashSet<Digest> =
        (0..old.symbols.len() as u32).filter_map(|symbol| digest(old, symbol)).collect();
    let imported = task.summaries(position).iter().filter_map(|summary| new.symbol(summary.guid));
    let changed = imported.filter(|&symbol| {
        digest(&new.outline, symbol).is_some_and(|digest| !known.contains(&digest))
    });
    changed.map(|symbol| new.outline.name(symbol)).collect()
}
