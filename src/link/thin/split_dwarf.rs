//! What an entry of lld's cache needs under split DWARF.
//!
//! An object names its `.dwo` file by its task's number, which lld's key lacks, and a hit writes no
//! such file. So an entry holds only while the number stays, and the file is as it was left.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use foldhash::HashSet;
use index_vec::IndexSlice;
use relto_base::checksum::Checksum;
use relto_base::digest::{Digest, Hasher};
use relto_lld::options::Opt;
use relto_lto::objects;
use relto_lto::thin::module::FileId;
use serde::{Deserialize, Serialize};

use super::outline::KnownFile;
use crate::link::context::Link;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Dwo {
    pub number: u32,
    /// If not, only the number ties it to its object.
    pub is_signed: bool,
    checksum: Checksum,
}

impl Dwo {
    /// The file of this task, if it belongs to `object`. Another output may share the folder.
    pub fn of(link: Link, number: u32, object: &[u8]) -> Option<(Self, Vec<u8>)> {
        let bytes = fs::read(link.config.dwo(number)?).ok()?;
        let signs = objects::dwo::signs(&bytes, object).ok()?;
        let dwo = Self { number, is_signed: signs.is_some(), checksum: Checksum::of(&bytes) };
        (signs != Some(false)).then_some((dwo, bytes))
    }

    /// `None` if it has changed.
    pub fn read(self, link: Link) -> Option<Vec<u8>> {
        let bytes = fs::read(link.config.dwo(self.number)?).ok()?;
        (Checksum::of(&bytes) == self.checksum).then_some(bytes)
    }
}

/// Stands for the tasks' numbers, if they are sure to be as `numbers` gives them. Otherwise only a
/// search tells them.
pub fn numbering(link: Link, files: &IndexSlice<FileId, [KnownFile]>) -> Option<Digest> {
    let renumbers = [Opt::StartLib, Opt::LtoPartitions, Opt::UnifiedLto];
    (!link.linker.command.has_any(renumbers)).then_some(())?;
    let (mut hasher, mut hashes) = (Hasher::new("numbering"), HashSet::default());
    for (file, known) in link.inputs.bitcode.iter().zip(files) {
        let Some(hash) = known.outline.hash else { continue };
        // lld numbers a member when it extracts it, and equal modules share an entry.
        (file.archive.is_none() && hashes.insert(hash)).then_some(())?;
        hasher.bytes(file.id.as_bytes());
    }
    Some(hasher.finish())
}

/// Of each ThinLTO module. Task 0 is the Full LTO part.
pub fn numbers(files: &IndexSlice<FileId, [KnownFile]>) -> impl Iterator<Item = (FileId, u32)> {
    files.indices().filter(|&file| files[file].outline.hash.is_some()).zip(1..)
}
