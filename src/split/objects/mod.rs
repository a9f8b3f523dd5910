//! Turns what the code generator made of the partitions into what it would of the whole module.
//!
//! Each step looks at all of a module's objects, so it runs after they leave the cache.

mod elf;
mod messages;
mod sections;
mod symbols;

use std::ops::Range;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::{NeedsWhole, names};
use elf::Object;

/// How one partition differs from its share of the module.
pub struct Seam {
    /// The module's name for each static that it defines under another.
    pub old_names: HashMap<Vec<u8>, Vec<u8>>,
    /// From its first function to its last, by their numbers in the module.
    pub functions: Range<u32>,
}

pub struct Seams {
    pub(super) partitions: Vec<Seam>,
    /// Names that assembly gives a value, which holds in one object only.
    pub(super) assigned: HashSet<Vec<u8>>,
    pub(super) relocatable: bool,
    pub(super) tag: String,
    /// Undoes `Options::suffixes`.
    pub(super) real_suffixes: HashMap<u64, u64>,
}

impl Seams {
    /// Takes the objects in the order of their partitions.
    pub fn mend(&self, objects: &mut [Vec<u8>]) -> Result<()> {
        let parsed: Vec<_> =
            objects.iter().map(|bytes| Object::parse(bytes)).collect::<Result<_>>()?;
        sections::check(&parsed)?;
        let mut changed = Vec::new();
        for (number, mut edits) in symbols::edits(&parsed, self)?.into_iter().enumerate() {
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

    /// For each renamed static, how lld's messages place something in it, and how they should.
    pub fn places(&self) -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
        let renamed = self.partitions.iter().flat_map(|seam| &seam.old_names);
        // Only a shared static's new name is unique in the link.
        let shared = renamed.filter(|(new, _)| names::is_shared(new));
        shared.flat_map(|(new, old)| {
            let plain = [new, old].map(|name| [b":(", &name[..], b")"].concat());
            // LLVM demangles `_Z1fv.relto` as `f() (.relto)`.
            let demangled = [new, old].map(|name| match memchr::memchr(b'.', name) {
                Some(dot) => [b" (", &name[dot..], b"))\n"].concat(),
                None => b")\n".to_vec(),
            });
            [plain.into()].into_iter().chain(new.starts_with(b"_Z").then(|| demangled.into()))
        })
    }
}
