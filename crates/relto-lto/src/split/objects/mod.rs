//! Turns what the code generator made of the partitions into what it would of the whole module.
//!
//! Each step looks at all of a module's objects, so it runs after they leave the cache.

mod dead;
mod elf;
mod join;
mod messages;
mod old_names;
mod output;
mod references;
mod relocatable;
mod seams;
mod sections;
mod symbols;

use anyhow::{Context, Result, ensure};
pub use dead::Dead;
use elf::{Edit, Object};
use join::Name;
pub use join::is_joined;
use old_names::OldName;
pub use old_names::OldNames;
pub use seams::{Seam, Seams, old_names};

use super::names;
use super::needs_whole::NeedsWhole;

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
                let name = symbol.map_or(&[][..], |symbol| symbol.name);
                let name =
                    real(self.partitions[number].old_names.get(name).map_or(name, |old| old));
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

    /// In place of `mend`: one object, whose statics are local again and have their own names.
    pub fn join(&self, objects: &[Vec<u8>]) -> Result<Vec<u8>> {
        let parsed: Vec<_> =
            objects.iter().map(|bytes| Object::parse(bytes)).collect::<Result<_>>()?;
        sections::check(&parsed)?;
        // The optimiser has not seen such a use, and may have changed the static.
        let edits = symbols::edits(&parsed, self)?;
        ensure!(
            edits.iter().flatten().all(|(_, edit)| matches!(edit, Edit::Weaken)),
            NeedsWhole("a library call has the name of a static".into())
        );
        let respell = self.old_names.speller()?;
        let real = |name: Vec<u8>| names::respelt(&name, &self.real_suffixes).unwrap_or(name);
        let of_local =
            |name: &[u8]| real(if names::is_made(name) { respell(name) } else { name.into() });
        let of_global = |name: &[u8]| match (self.old_names.0.get(name), self.promoted.get(name)) {
            (Some(old), _) if old.name.is_empty() => Name::Local(b".Lrelto".into()),
            (Some(old), _) => Name::Local(real(old.name.clone())),
            (None, Some(promoted)) => Name::Global(promoted.clone()),
            (None, None) => Name::Global(real(name.into())),
        };
        join::join(objects, &of_local, &of_global)
    }

    /// Adds each partition's messages to `all`, in lld's words. `module` is lld's name for the module.
    pub fn reword(&self, diagnostics: &[Vec<u8>], module: &[u8], all: &mut Vec<u8>) -> Result<()> {
        messages::reword(self, diagnostics, module, all)
            .context(NeedsWhole("only the whole module gives lld's words for a message".into()))
    }
}
