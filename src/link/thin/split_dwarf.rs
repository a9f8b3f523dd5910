//! What an entry of lld's cache needs under split DWARF.
//!
//! An object names its `.dwo` file by its task's number, which lld's key lacks, and a hit writes no
//! such file. So an entry holds only while the number stays, and the file is as it was left.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

use foldhash::{HashMap, HashSet};
use index_vec::IndexSlice;
use relto_base::checksum::Checksum;
use relto_base::digest::{Digest, Hasher};
use relto_base::os::watch::{Event, Watch};
use relto_base::threads::lock;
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
    /// `None` if it has changed.
    pub fn read(self, link: Link) -> Option<Vec<u8>> {
        let bytes = fs::read(link.config.dwo(self.number)?).ok()?;
        (Checksum::of(&bytes) == self.checksum).then_some(bytes)
    }
}

/// Counts the writes to each `.dwo` file during a link, since another may share the folder.
pub struct Writes(Mutex<Option<(Watch, HashMap<OsString, u32>)>>);

impl Writes {
    pub fn watch(folder: Option<&Path>) -> Self {
        let watch = |folder| fs::create_dir_all(folder).ok().and(Watch::with_writes(folder).ok());
        Self(Mutex::new(folder.and_then(watch).map(|watch| (watch, HashMap::default()))))
    }

    /// The kernel's queue is short. Once it has lost an event, no file is vouched for.
    pub fn catch_up(&self) {
        let mut state = lock(&self.0);
        let Some((watch, counts)) = &mut *state else { return };
        let Ok(events) = watch.events() else { return *state = None };
        for event in events {
            if let Event::Arrived(name) = event {
                *counts.entry(name).or_default() += 1;
            }
        }
    }

    /// The file that this link wrote for a task, if it belongs to `object`.
    pub fn dwo(&self, link: Link, number: u32, object: &[u8]) -> Option<(Dwo, Vec<u8>)> {
        let path = link.config.dwo(number)?;
        let bytes = fs::read(&path).ok()?;
        self.catch_up();
        (*lock(&self.0).as_ref()?.1.get(path.file_name()?)? == 1).then_some(())?;
        let signs = objects::dwo::signs(&bytes, object).ok()?;
        let dwo = Dwo { number, is_signed: signs.is_some(), checksum: Checksum::of(&bytes) };
        (signs != Some(false)).then_some((dwo, bytes))
    }
}

impl Drop for Writes {
    fn drop(&mut self) {
        lock(&self.0).take().into_iter().for_each(|(watch, _)| watch.retire());
    }
}

/// Stands for the tasks' numbers, if they are sure to be as `numbers` gives them. Otherwise only a
/// search tells them.
pub fn numbering(link: Link, files: &IndexSlice<FileId, [KnownFile]>) -> Option<Digest> {
    let renumbers = [Opt::StartLib, Opt::LtoPartitions, Opt::UnifiedLto];
    (!link.linker.command.has_any(renumbers)).then_some(())?;
    let (mut hasher, mut hashes) = (Hasher::new("numbering"), HashSet::default());
    // An option can have a script's inputs read last.
    let words = link.linker.command.args.iter().flat_map(|arg| &arg.words);
    words.for_each(|word| _ = hasher.bytes(word.as_bytes()));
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
