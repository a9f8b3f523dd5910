//! lld's cache for one output and one configuration, and what relto knows of each entry in it.
//!
//! lld's key (`computeLTOCacheKey`) has gaps, which are closed here:
//!
//! | It leaves out | So |
//! |---|---|
//! | Many options, and the files that they name | Each configuration has a folder of its own |
//! | The order in which modules sort; whether a module's stored hash fits its content | The folder is emptied if a hash turns up under another name, or with other bytes |
//! | A module's name, files that assembly reads, a module with no hash | Such a module's entry, and those of its importers, last for one link |
//! | Findings that only some `-mllvm` options put in the index; whether a definition is `dso_local` (see `locality`) | The same |
//! | A task's number, and its `.dwo` file | See `split_dwarf` |
//! | Warnings | They are kept with the entry. One whose warnings are unknown is dropped |

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::io;

use anyhow::{Error, Result};
use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use relto_base::checksum::Checksum;
use relto_base::digest::{Digest, Hasher};
use relto_base::threads;
use relto_bitcode::ModuleHash;
use relto_engine::cache::Cache;
use relto_engine::cache::folder::Folder;
use relto_lld::command::CommandLine;
use relto_lld::diagnostics::Style;
use relto_lld::options::Opt;
use relto_lto::thin::inlined::remarks::Inlinings;
use relto_lto::thin::module::FileId;
use serde::{Deserialize, Serialize};

use super::locality::{self, Native};
use super::outline::{self, KnownFile};
use super::split_dwarf::{self, Dwo, Writes};
use crate::link::context::Link;
use crate::report::history;

/// Part of the folder's key.
const FORMAT: &str = "private cache 3";
/// Entries of earlier links stay, for an edit that is undone, until they are so many times the rest.
const MOST_IDLE: u64 = 3;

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

/// The route on which an entry came.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    /// It may be an older object, which is all that a link that is not exact asks for.
    Search,
    /// lld compiled it. With remarks, `Note::inlinings` has all that went into it.
    Direct { has_remarks: bool },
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
    /// `Planned::decisions`, once a search has seen it.
    pub decisions: Option<u64>,
    pub origin: Origin,
    pub dwo: Option<Dwo>,
    /// The number of the last link that used it.
    used_in: u32,
}

impl Entry {
    /// One that lld has just written.
    pub fn of_lld_s(name: &str, content: Digest, seconds: f64, origin: Origin) -> Self {
        let mark = Digest::of(name.as_bytes()).prefix();
        Self {
            content,
            seconds,
            diagnostics: Vec::new(),
            mark,
            stored: None,
            decisions: None,
            origin,
            dwo: None,
            used_in: 0,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Note {
    files: Vec<KnownFile>,
    natives: Vec<Native>,
    /// The number of the last link.
    link: u32,
    /// For each module that an entry may come from: a mark of its bytes and its places, and the
    /// number of the last link that had it.
    hashes: HashMap<ModuleHash, (u64, u32)>,
    /// By file name.
    pub entries: HashMap<String, Entry>,
    /// Under split DWARF, the `split_dwarf::numbering` that every entry has.
    pub numbering: Option<Digest>,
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
    /// Of all direct links together, since they do not tell which module a remark is about.
    pub inlinings: Inlinings,
    /// The symbols that the output lacks, and not because of a dead reference. Each is there once
    /// more, with `true`, if the loader must find it.
    pub unresolved: HashSet<(Vec<u8>, bool)>,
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
    pub asks_for_remarks: bool,
    /// This link's, under split DWARF.
    numbering: Option<Digest>,
    pub dwo_writes: Writes,
    /// The modules that had no entry when the link began.
    edited: Vec<FileId>,
    /// In order. Those of which another input can make a definition `dso_local`.
    narrowed: Vec<FileId>,
}

impl PrivateCache {
    pub fn open(link: Link, lasts: bool) -> Result<Self> {
        let Link { linker, inputs, key_base, exec, .. } = link;
        let style = Style::of(linker.command);
        let is_library = linker.command.has_any([Opt::Shared, Opt::Relocatable]);
        let mut key = Hasher::new(FORMAT);
        key.digest(&history::key(Some(linker.command.output()))).digest(&key_base.digest("thin"));
        key.numbers(&[
            style.warnings_are_hidden.into(),
            style.warnings_are_fatal.into(),
            is_library.into(),
        ]);
        let key = key.finish();
        let own = lasts.then(|| exec.cache.folder(&key)).flatten();
        let temporary = || {
            let folder = Folder::open(linker.scratch.folder("cache")?);
            folder.ok_or_else(|| anyhow::anyhow!("cannot lock a temporary folder"))
        };
        let (lasts, folder) = (own.is_some(), own.map_or_else(temporary, Ok)?);
        let mut note: Note = postcard::from_bytes(folder.note()).unwrap_or_default();
        let before = std::mem::take(&mut note.files);
        let tidy = || {
            note.entries.retain(|_, entry| entry.dwo.is_none_or(|dwo| dwo.read(link).is_some()));
            folder.retain(|name| note.entries.contains_key(name))
        };
        let (tidied, files) = threads::both(exec.limits.local_jobs, tidy, || {
            outline::of_all(&inputs.bitcode, &before, exec.limits.local_jobs)
        });
        let (files, ()) = (files?, tidied.map_err(Sick::Folder)?);

        let narrowed = locality::narrowed(linker.command, inputs, &files, &mut note.natives)?;

        let hashes = marks_by_hash(&files, linker.command);
        if hashes
            .iter()
            .any(|(hash, now)| note.hashes.get(hash).is_some_and(|(then, _)| then != now))
        {
            folder.retain(|_| false).map_err(Sick::Folder)?;
            note.hashes.clear();
        }
        note.hashes.extend(hashes.into_iter().map(|(hash, mark)| (hash, (mark, note.link + 1))));
        if folder.count() != note.entries.len() {
            note.entries.retain(|name, _| folder.size_of(name).is_some());
        }
        let covered: HashSet<u64> =
            note.entries.values().map(|entry| entry.content.prefix()).collect();
        let is_edited = |&file: &FileId| {
            let outline = &files[file].outline;
            outline.hash.is_some() && !covered.contains(&outline.digest.prefix())
        };
        let edited = files.indices().filter(is_edited).collect();
        let numbering =
            link.config.dwo_folder.as_ref().and_then(|_| split_dwarf::numbering(link, &files));
        if note.entries.is_empty() {
            note.numbering = numbering;
        }
        Ok(Self {
            key,
            numbering,
            dwo_writes: Writes::watch(link.config.dwo_folder.as_deref()),
            folder,
            note,
            files,
            edited,
            narrowed,
            lasts,
            is_first_link: before.is_empty(),
            asks_for_remarks: key_base.asks_for_remarks,
        })
    }

    /// Whether lld's key covers all that the module can do to an object, its own or an importer's.
    pub fn trusts(&self, file: FileId) -> bool {
        self.files[file].outline.suits_lld_s_key && self.narrowed.binary_search(&file).is_err()
    }

    /// Whether an entry could have a number that its task has lost.
    pub fn doubts_numbers(&self, link: Link) -> bool {
        link.config.dwo_folder.is_some()
            && (self.numbering.is_none() || self.numbering != self.note.numbering)
    }

    /// Forgets the entries that `has_number` does not confirm.
    pub fn renumber(&mut self, has_number: impl Fn(&str, u32) -> bool) {
        let Self { folder, note, numbering, .. } = self;
        let is_lost = |name: &String, entry: &mut Entry| {
            entry.dwo.is_some_and(|dwo| !has_number(name, dwo.number))
        };
        note.entries.extract_if(is_lost).for_each(|(name, _)| folder.remove(&name));
        note.numbering = *numbering;
    }

    /// Notes the `.dwo` file of each new entry, and forgets one that has none.
    pub fn add_dwo_files<'a>(&mut self, link: Link, tasks: impl Iterator<Item = (&'a str, u32)>) {
        let Self { folder, note, dwo_writes, .. } = self;
        for (name, number) in tasks.filter(|_| link.config.dwo_folder.is_some()) {
            let entry = note.entries.get_mut(name).filter(|entry| entry.dwo.is_none());
            let Some(entry) = entry else { continue };
            match folder.get(name).and_then(|object| dwo_writes.dwo(link, number, &object)) {
                Some((dwo, _)) => entry.dwo = Some(dwo),
                None => _ = note.entries.remove(name),
            }
        }
    }

    /// The modules likely to be linked of which lld's cache has no entry at all.
    pub fn without_entry(&self) -> impl Iterator<Item = FileId> {
        self.edited.iter().copied().filter(|&file| !self.files[file].experience.is_unused)
    }

    /// Checks the entries that lld is likely to read, so that checking them again is quick.
    pub fn check_live(&self) {
        self.note.live().for_each(|(name, _)| _ = self.folder.is_sound(name));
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
        note.drop_oldest(folder);
        // Listing the folder is slow, and needless if lld added only what is noted.
        if error.is_some() || note.has_untraced_messages || folder.count() != note.entries.len() {
            let _ = folder.retain(|name| note.entries.contains_key(name));
        }
        note.files = std::mem::take(&mut files.raw);
        cache.save(folder, &postcard::to_stdvec(note).unwrap_or_default());
        files.raw = std::mem::take(&mut note.files);
    }

    /// Its path, if the link writes that into a PDB.
    pub fn recorded_by(&self, command: &CommandLine) -> Option<String> {
        command.records_itself().then(|| self.folder.path().display().to_string())
    }

    /// Its own in relto's cache, and those under which that has this link's entries too.
    pub fn keys(&self) -> impl Iterator<Item = Digest> {
        [self.key].into_iter().chain(self.note.live().filter_map(|(_, entry)| entry.stored))
    }

    /// Marks just these entries as this link's.
    pub fn set_live<'a>(&mut self, used: impl Iterator<Item = &'a str>) {
        self.note.link += 1;
        for name in used {
            self.note
                .entries
                .get_mut(name)
                .into_iter()
                .for_each(|entry| entry.used_in = self.note.link);
        }
    }
}

impl Note {
    pub fn live(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.entries.iter().filter(|(_, entry)| entry.used_in == self.link)
    }

    /// Forgets whole links, from the oldest, and the modules that only they had.
    fn drop_oldest(&mut self, folder: &Folder) {
        const MOST_LINKS: u32 = 100;
        let mut bytes_by_link: BTreeMap<u32, u64> = BTreeMap::new();
        self.entries.retain(|name, entry| {
            let size = folder.size_of(name);
            size.inspect(|size| *bytes_by_link.entry(entry.used_in).or_default() += size).is_some()
        });
        let mut room = (MOST_IDLE + 1) * bytes_by_link.get(&self.link).unwrap_or(&0) + (1 << 20);
        let fits =
            |(_, bytes): &(&u32, &u64)| room.checked_sub(**bytes).map(|left| room = left).is_some();
        let oldest =
            bytes_by_link.iter().rev().take_while(fits).last().map_or(self.link, |(link, _)| *link);
        let oldest = oldest.max(self.link.saturating_sub(MOST_LINKS));
        self.entries.retain(|_, entry| entry.used_in >= oldest);
        self.hashes.retain(|_, (_, link)| *link >= oldest);
    }
}

/// Which of several equal files lld links goes by their order and by the options between them.
fn marks_by_hash(
    files: &IndexVec<FileId, KnownFile>,
    command: &CommandLine,
) -> HashMap<ModuleHash, u64> {
    let words = LazyCell::new(|| {
        let words = command.args.iter().flat_map(|arg| &arg.words);
        words
            .fold(&mut Hasher::new("words"), |all, word| all.bytes(word.as_encoded_bytes()))
            .finish()
    });
    let mut marks: HashMap<ModuleHash, u64> = HashMap::default();
    for KnownFile { place, outline, .. } in files {
        if let Some(hash) = outline.hash.filter(|hash| *hash != [0; 5]) {
            let own = place ^ outline.digest.prefix();
            let join = |mark: &mut u64| {
                *mark = Hasher::new("equal").numbers(&[*mark, own]).digest(&words).finish().prefix()
            };
            marks.entry(hash).and_modify(join).or_insert(own);
        }
    }
    marks
}
