//! lld's cache for one output and one configuration, and what relto knows of each entry in it.
//!
//! lld's key (`computeLTOCacheKey`) has gaps, which are closed here:
//!
//! | It leaves out | So |
//! |---|---|
//! | Many options, and the files that they name | Each configuration has a folder of its own |
//! | The order in which modules sort; whether a module's stored hash fits its content | The folder is emptied if a hash turns up under another name, or with other bytes |
//! | A module's name, a task's number, files that assembly reads, a module with no hash | Such a module's entry, and those of its importers, last for one link |
//! | Warnings | They are kept with the entry. One whose warnings are unknown is dropped |

use std::io;

use anyhow::{Error, Result};
use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use relto_base::checksum::Checksum;
use relto_base::digest::{Digest, Hasher};
use relto_bitcode::ModuleHash;
use relto_engine::cache::Cache;
use relto_engine::cache::folder::Folder;
use relto_lld::diagnostics::Style;
use relto_lto::thin::module::FileId;
use serde::{Deserialize, Serialize};

use super::outline::{self, KnownFile};
use crate::link::context::Link;
use crate::report::history;

/// Part of the folder's key.
const FORMAT: &str = "private cache 1";
/// Entries of earlier links stay, for an edit that is undone, until they are so many times the rest.
const MOST_IDLE: u64 = 2;

/// The link must be done again, and costs time only.
#[derive(Debug, thiserror::Error)]
pub enum Sick {
    #[error("lld read a damaged file from its cache")]
    Entry,
    #[error("lld's cache cannot be used: {0}")]
    Folder(io::Error),
    #[error("lld died while it ran back ends")]
    Crash,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// The digest of its module.
    pub content: Digest,
    pub seconds: f64,
    pub diagnostics: Vec<u8>,
    /// For the history's `Mark`.
    pub mark: u64,
    /// The key under which relto's own cache has it too.
    pub stored: Option<Digest>,
    /// Whether the last link used it.
    pub is_live: bool,
}

impl Entry {
    /// One that lld has just written.
    pub fn of_lld_s(name: &str, content: Digest, seconds: f64) -> Self {
        let mark = Digest::of(name.as_bytes()).prefix();
        Self { content, seconds, diagnostics: Vec::new(), mark, stored: None, is_live: true }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Note {
    files: Vec<KnownFile>,
    /// For each module that an entry may come from, a mark of its bytes and its places.
    hashes: HashMap<ModuleHash, u64>,
    /// By file name.
    pub entries: HashMap<String, Entry>,
    /// What the last search cost.
    pub search_seconds: Option<f64>,
    /// The most that a direct link has spent on modules that were not edited.
    pub waste_seconds: f64,
    /// What lld prints before any back end starts.
    pub preamble: Vec<u8>,
    /// Of what lld printed when it last compiled nothing.
    pub messages: Option<Checksum>,
    /// Whether lld's own back ends printed something, which only jobs of relto's can trace.
    pub has_untraced_messages: bool,
}

pub struct PrivateCache {
    key: Digest,
    pub folder: Folder,
    pub note: Note,
    /// This link's.
    pub files: IndexVec<FileId, KnownFile>,
    /// Whether the folder outlasts the link.
    pub lasts: bool,
    pub is_first_link: bool,
}

impl PrivateCache {
    pub fn open(link: Link, lasts: bool) -> Result<Self> {
        let Link { linker, inputs, key_base, exec, .. } = link;
        let style = Style::of(linker.command);
        let mut key = Hasher::new(FORMAT);
        key.digest(&history::key(Some(linker.command.output()))).digest(&key_base.digest("thin"));
        key.numbers(&[style.warnings_are_hidden.into(), style.warnings_are_fatal.into()]);
        let key = key.finish();
        let own = lasts.then(|| exec.cache.folder(&key)).flatten();
        let temporary = || {
            let folder = Folder::open(linker.scratch.folder("cache")?);
            folder.ok_or_else(|| anyhow::anyhow!("cannot lock a temporary folder"))
        };
        let (lasts, folder) = (own.is_some(), own.map_or_else(temporary, Ok)?);
        let mut note: Note = postcard::from_bytes(folder.note()).unwrap_or_default();
        let before = std::mem::take(&mut note.files);
        let files = outline::of_all(&inputs.bitcode, &before, exec.limits.local_jobs)?;

        let hashes = marks_by_hash(&files);
        if hashes.iter().any(|(hash, now)| note.hashes.get(hash).is_some_and(|then| then != now)) {
            (note.entries, note.hashes) = Default::default();
        }
        note.hashes.extend(hashes);
        folder.retain(|name| note.entries.contains_key(name)).map_err(Sick::Folder)?;
        note.entries.retain(|name, _| folder.size_of(name).is_some());
        Ok(Self { key, folder, note, files, lasts, is_first_link: before.is_empty() })
    }

    /// Checks the entries that lld is likely to read, so that checking them again is quick.
    pub fn check_live(&self) {
        let live = self.note.entries.iter().filter(|(_, entry)| entry.is_live);
        live.for_each(|(name, _)| _ = self.folder.is_sound(name));
    }

    /// Keeps the entries of this link, and what it found out.
    pub fn close(&mut self, cache: &Cache, error: Option<&Error>) {
        if let Some(Sick::Folder(cause)) = error.and_then(Error::downcast_ref) {
            self.lasts.then(|| cache.complain(cause));
        }
        if !self.lasts {
            return;
        }
        let Self { folder, note, files, .. } = self;
        let mut bytes = [0, 0];
        note.entries.retain(|name, entry| {
            folder.size_of(name).inspect(|size| bytes[usize::from(entry.is_live)] += size).is_some()
        });
        let most_hashes = (MOST_IDLE as usize + 1) * files.len() + 64;
        let is_crowded =
            bytes[0] > MOST_IDLE * bytes[1] + (1 << 20) || note.hashes.len() > most_hashes;
        if is_crowded && error.is_none() {
            note.entries.retain(|_, entry| entry.is_live);
            note.hashes = marks_by_hash(files);
        }
        let _ = folder.retain(|name| note.entries.contains_key(name));
        note.files = files.raw.clone();
        cache.save(folder, &postcard::to_stdvec(note).unwrap_or_default());
    }

    /// Its own in relto's cache, and those under which that has this link's entries too.
    pub fn keys(&self) -> impl Iterator<Item = Digest> {
        let live = self.note.entries.values().filter(|entry| entry.is_live);
        [self.key].into_iter().chain(live.filter_map(|entry| entry.stored))
    }

    /// Marks just these entries as this link's.
    pub fn set_live(&mut self, used: &HashSet<&str>) {
        for (name, entry) in &mut self.note.entries {
            entry.is_live = used.contains(name.as_str());
        }
    }
}

fn marks_by_hash(files: &IndexVec<FileId, KnownFile>) -> HashMap<ModuleHash, u64> {
    let mut marks: HashMap<ModuleHash, u64> = HashMap::default();
    for KnownFile { place, outline, .. } in files {
        if let Some(hash) = outline.hash.filter(|hash| *hash != [0; 5]) {
            let mark = marks.entry(hash).or_default();
            *mark = mark.wrapping_add(place ^ outline.digest.prefix());
        }
    }
    marks
}
