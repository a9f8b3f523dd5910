//! How partitions differ from the whole module, kept until their objects can be mended.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::old_names::{OldName, OldNames};
use crate::split::names;

/// How one partition differs from its share of the module.
pub struct Seam {
    /// The module's name for each static that it defines under another.
    pub old_names: HashMap<Vec<u8>, Vec<u8>>,
    /// From its first function to its last, by their numbers in the module.
    pub functions: Range<u32>,
}

pub struct Seams {
    pub(in crate::split) partitions: Vec<Seam>,
    pub old_names: OldNames,
    /// Names that assembly gives a value, which holds in one object only.
    pub(in crate::split) assigned: HashSet<Vec<u8>>,
    /// The real name of each promoted constant that partitions know by its content.
    pub(in crate::split) promoted: HashMap<Vec<u8>, Vec<u8>>,
    /// The names of all the module's statics.
    pub(in crate::split) statics: HashSet<Vec<u8>>,
    /// The symbols of the statics that only other partitions' use of them keeps.
    pub(in crate::split) shared: HashSet<Vec<u8>>,
    /// By a static's old name, the symbol that its object must gain for others' debug information.
    pub(in crate::split) exports: HashMap<Vec<u8>, Vec<u8>>,
    pub(in crate::split) relocatable: bool,
    pub(in crate::split) tag: String,
    /// Undoes `Options::suffixes`.
    pub(in crate::split) real_suffixes: HashMap<u64, u64>,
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
