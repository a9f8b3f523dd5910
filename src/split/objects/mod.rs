//! Turns what the code generator made of the partitions into what it would of the whole module.
//!
//! Each step looks at all of a module's objects, so it runs after they leave the cache.

mod elf;
mod messages;
mod old_names;
mod output;
mod sections;
mod symbols;

use std::ops::Range;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::{NeedsWhole, names};
use elf::{Edit, Object};
use old_names::OldName;
pub use old_names::OldNames;

/// How one partition differs from its share of the module.
pub struct Seam {
    /// The module's name for each static that it defines under another.
    pub old_names: HashMap<Vec<u8>, Vec<u8>>,
    /// From its first function to its last, by their numbers in the module.
    pub functions: Range<u32>,
}

pub struct Seams {
    pub(super) partitions: Vec<Seam>,
    pub old_names: OldNames,
    /// Names that assembly gives a value, which holds in one object only.
    pub(super) assigned: HashSet<Vec<u8>>,
    pub(super) relocatable: bool,
    pub(super) tag: String,
    /// Undoes `Options::suffixes`.
    pub(super) real_suffixes: HashMap<u64, u64>,
}

/// `additions` are the symbols that the whole module lacks, each with any name for the same place.
pub fn old_names<'a>(
    seams: &[Seam],
    additions: impl Iterator<Item = (&'a [u8], &'a [u8])>,
) -> OldNames {
    let renamed =
        seams.iter().flat_map(|seam| &seam.old_names).filter(|(new, _)| names::is_made(new));
    let renamed =
        renamed.map(|(new, old)| (new.clone(), OldName { name: old.clone(), is_alias: false }));
    let additions =
        additions.map(|(new, old)| (new.into(), OldName { name: old.into(), is_alias: true }));
    OldNames(renamed.chain(additions).collect())
}

impl Seams {
    /// Takes the objects in the order of their partitions. Adds the names that they use to `all`.
    pub fn mend(&self, objects: &mut [Vec<u8>], all: &mut OldNames) -> Result<()> {
        let real = |name: &[u8]| names::respelt(name, &self.real_suffixes).unwrap_or(name.into());
        for (new, old) in &self.old_names.0 {
            all.0.insert(real(new), OldName { name: real(&old.name), ..*old });
        }
        let parsed: Vec<_> =
            objects.iter().map(|bytes| Object::parse(bytes)).collect::<Result<_>>()?;
        sections::check(&parsed)?;
        let mut changed = Vec::new();
        for (number, mut edits) in symbols::edits(&parsed, self)?.into_iter().enumerate() {
            for (index, edit) in &edits {
                let Edit::Export(new) = edit else { continue };
                let symbol = parsed[number].symbols.iter().find(|symbol| symbol.index == *index);
                let name = symbol.map(|symbol| real(symbol.name)).unwrap_or_default();
                all.0.insert(real(new), OldName { name, is_alias: true });
            }
            edits.extend(sections::old_names(&parsed[number], &self.partitions[number]));
            if !edits.is_empty() {
                changed.push((number, parsed[number].edited(&edits)?));
            }
        }
        changed.into_iter().for_each(|(number, bytes)| objects[number] = bytes);
        Ok(())
    }

    /// Adds each partition's messages to `all`, in lld's words. `module` is lld's name for the module.
    pub fn reword(&self, printed: &[Vec<u8>], module: &[u8], all: &mut Vec<u8>) -> Result<()> {
        messages::reword(self, printed, module, all)
            .context(NeedsWhole("only the whole module gives lld's words for a message".into()))
    }
}
