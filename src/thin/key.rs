//! The keys of a ThinLTO job.
//!
//! lld keys a job on every whole module that it imports from, so an edit to one function recompiles
//! all who import anything from that file. The loose key here holds only the definitions that are
//! imported, as `digests` sees them, and leaves out what `job::rebind` can write into the object.
//! The exact key is for jobs, or products, where that cannot be shown to be safe.

use foldhash::{HashMap, HashSet};

use super::facts::Facts;
use super::modules::{Module, Modules};
use super::outline::{Details as Imports, Naming};
use super::plan::Task;
use crate::bitcode::index::{Details, Index, Summary, TypeField};
use crate::digest::{Digest, Hasher};
use crate::job::Keys;
use crate::job::rebind::Binding;

pub struct Keyer<'a> {
    pub modules: &'a Modules<'a>,
    pub facts: &'a Facts<'a>,
    pub allows_late_binding: bool,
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
        let own = own.finish();

        let mut exact = Hasher::new("exact");
        exact.digest(&own);
        (1..task.files.len()).for_each(|position| self.hash_whole(&mut exact, task, position));
        let (loose, bindings) = self.loose(task, &own).unzip();
        Keys { exact: Some(exact.finish()), loose, bindings: bindings.unwrap_or_default() }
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

    fn loose(&self, task: &Task, own: &Digest) -> Option<(Digest, Vec<Binding>)> {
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
        let mut hasher = Hasher::new("loose");
        hasher.digest(own);
        let (mut bindings, mut dotted_names) = (Vec::new(), own_dotted_names(task, modules[0]));
        for position in 1..modules.len() {
            let outline = &modules[position].outline;
            let mentioned = self.hash_import(&mut hasher, task, position, details[position])?;
            let checksum = details[position].main_file.as_ref().and_then(|file| {
                let others = details.iter().enumerate().filter(|(other, _)| *other != position);
                let is_shared = others.into_iter().any(|(_, other)| {
                    file.marks.iter().any(|mark| other.files.binary_search(mark).is_ok())
                });
                hasher.bytes(if is_shared { &file.checksum[..] } else { &[] });
                (!is_shared).then_some(file.checksum)
            });
            let mut binding =
                Binding { suffix: outline.suffix(), checksum, numbered_names: Vec::new() };
            for symbol in mentioned {
                let name = outline.name(symbol);
                if outline.symbols[symbol as usize].naming == Naming::External {
                    dotted_names.extend(name.contains('.').then(|| name.into()));
                    continue;
                }
                dotted_names.push(promoted(name, binding.suffix));
                // Names that stay are listed too, so that none is mistaken for one that ends alike.
                binding
                    .numbered_names
                    .extend(name.ends_with(|c: char| c.is_ascii_digit()).then(|| name.into()));
            }
            bindings.push(binding);
        }
        // Scalar evolution orders globals by name, so a new name must keep its place among the rest.
        let mut ranks: Vec<u64> = (0..dotted_names.len() as u64).collect();
        ranks.sort_by_key(|&rank| &dotted_names[rank as usize]);
        Some((hasher.numbers(&ranks).finish(), bindings))
    }

    /// Returns the symbols that the imported definitions mention, in order of first mention.
    fn hash_import(
        &self,
        hasher: &mut Hasher,
        task: &Task,
        position: usize,
        details: &Imports,
    ) -> Option<Vec<u32>> {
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
                hasher.number(*number).number(flags[symbol as usize].into());
            }
        };
        mention(
            hasher.digest(&details.base).number(imported.len() as u64),
            &details.metadata_mentions,
        );
        for (symbol, summary) in imported {
            let definition = details.definitions[symbol as usize].as_ref()?;
            hash_summary(hasher.digest(&definition.digest), summary);
            mention(hasher, &definition.mentions);
        }
        Some(mentioned)
    }
}

/// Those of the job's own module that a late-bound name could be sorted before or after.
fn own_dotted_names(task: &Task, own: &Module) -> Vec<String> {
    let (outline, summaries) = (&own.outline, task.summaries(0));
    let is_promoted = |guid| {
        summaries
            .binary_search_by_key(&guid, |summary| summary.guid)
            .is_ok_and(|at| !summaries[at].is_local())
    };
    let name = |(symbol, number): (&super::outline::Symbol, u32)| match symbol.naming {
        Naming::External => {
            Some(outline.name(number)).filter(|name| name.contains('.')).map(String::from)
        }
        _ => is_promoted(symbol.guid).then(|| promoted(outline.name(number), outline.suffix())),
    };
    outline.symbols.iter().zip(0..).filter_map(name).collect()
}

fn promoted(name: &str, suffix: u64) -> String {
    format!("{name}.llvm.{suffix}")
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
    old: &super::outline::Outline,
) -> Vec<&'m str> {
    let digest = |outline: &super::outline::Outline, symbol: u32| {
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
