//! The link's bitcode files, each digested and fingerprinted when first needed.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use index_vec::{IndexSlice, IndexVec};
use relto_base::digest::{Digest, Hasher};
use relto_base::os::stamp::Changed;
use relto_bitcode::index::Index;
use relto_engine::action::{Content, Input};
use relto_engine::cache::Cache;
use relto_engine::job::{Job, JobId};
use relto_lld::inputs::Bitcode;
use relto_lto::keys::Keys;
use relto_lto::thin::fingerprint::ModuleFingerprint;
use relto_lto::thin::module::{FileId, Module};
use relto_lto::thin::task::{Mismatch, Task};
use relto_lto::thin::{effects, key};

use crate::link::jobs::journal::Journal;
use crate::report::reason::Reason;

/// Computed once. The error is kept as text, to be told to each who asks.
type Once<T> = OnceLock<Result<T, String>>;

fn once<T>(cell: &Once<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(|| make().map_err(|error| format!("{error:#}")))
        .as_ref()
        .map_err(|error| anyhow!("{error}"))
}

#[derive(Default)]
struct Slot {
    digest: Once<Digest>,
    module: Once<Arc<Module>>,
    bytes: Once<Arc<[u8]>>,
    copy: Once<PathBuf>,
}

pub struct Modules<'a> {
    pub files: &'a IndexSlice<FileId, [Bitcode]>,
    cache: &'a Cache,
    slots: IndexVec<FileId, Slot>,
    extracted: AtomicUsize,
}

impl<'a> Modules<'a> {
    pub fn new(files: &'a IndexSlice<FileId, [Bitcode]>, cache: &'a Cache) -> Self {
        Self {
            files,
            cache,
            slots: files.iter().map(|_| Slot::default()).collect(),
            extracted: AtomicUsize::new(0),
        }
    }

    pub fn with_digests(
        files: &'a IndexSlice<FileId, [Bitcode]>,
        cache: &'a Cache,
        digests: impl Iterator<Item = Digest>,
    ) -> Self {
        let modules = Self::new(files, cache);
        modules
            .slots
            .iter()
            .zip(digests)
            .for_each(|(slot, digest)| _ = slot.digest.set(Ok(digest)));
        modules
    }

    fn digest(&self, file: FileId) -> Result<Digest> {
        once(&self.slots[file].digest, || Ok(Digest::of(&self.files[file].slice.read()?))).copied()
    }

    pub fn load(&self, file: FileId) -> Result<&Arc<Module>> {
        once(&self.slots[file].module, || {
            let mut digest = self.digest(file)?;
            let fingerprint = match cached_fingerprint(self.cache, &digest) {
                Some(fingerprint) => fingerprint,
                None => {
                    // The file may have been rewritten since, and a fingerprint must fit its key.
                    let bytes = self.files[file].slice.read()?;
                    digest = Digest::of(&bytes);
                    let fingerprint = ModuleFingerprint::of(&bytes)
                        .with_context(|| self.files[file].name.clone())?;
                    self.cache.put(&fingerprint_key(&digest), &postcard::to_stdvec(&fingerprint)?);
                    fingerprint
                }
            };
            let id = self.files[file].id.as_bytes().into();
            Ok(Arc::new(Module::new(file, id, digest, fingerprint)))
        })
    }

    /// Loads a module and those that it imports from, each given with its path in the shard.
    pub fn task(
        &self,
        files: &[(FileId, impl AsRef<[u8]>)],
        shard: Index,
        number: u32,
    ) -> Result<Task> {
        let name = &self.files[files[0].0].name;
        let named = files.iter().map(|(file, path)| Ok((self.load(*file)?.clone(), path.as_ref())));
        let task = Task::new(&named.collect::<Result<Vec<_>>>()?, shard, number);
        task.map_err(|mismatch| match mismatch {
            Mismatch::Count => anyhow!("the index of {name} lists other modules than its job"),
            Mismatch::Hash(file) => Changed(self.files[file].name.clone()).into(),
        })
    }

    pub fn jobs(
        &self,
        tasks: &IndexSlice<JobId, [Task]>,
        keys: IndexVec<JobId, Keys>,
        journal: &Journal,
    ) -> IndexVec<JobId, Job> {
        let files = tasks.iter().map(|task| &self.files[task.own().file]);
        files
            .zip(keys)
            .map(|(file, keys)| journal.job(&file.name, file.slice.size(), keys))
            .collect()
    }

    /// Fails if a file that the task reads has changed.
    pub fn check_unchanged(&self, task: &Task) -> Result<()> {
        task.modules.iter().try_for_each(|module| self.files[module.file].slice.file.check())
    }

    /// The import that best explains a miss: one with changed definitions, else any that changed.
    pub fn changed_import(&self, task: &Task, journal: &Journal) -> Option<Reason> {
        let changed = task.modules.iter().enumerate().skip(1).filter_map(|(position, module)| {
            let name = &self.files[module.file].name;
            let before = journal.past().content(name).filter(|before| *before != module.digest)?;
            let old = cached_fingerprint(self.cache, &before);
            Some((
                old.map(|old| key::changed_imports(task, position, &old)).unwrap_or_default(),
                name,
            ))
        });
        let likeliest = changed.max_by_key(|(symbols, _)| symbols.len());
        likeliest.map(|(symbols, name)| Reason::import(&symbols, name))
    }

    /// How many were copied out of an archive or a FatLTO object.
    pub fn extracted(&self) -> usize {
        self.extracted.load(Ordering::Relaxed)
    }

    /// As a job's input. With a `folder`, one that is no file of its own is written there.
    pub fn input(&self, module: &Module, name: String, folder: Option<&Path>) -> Result<Input> {
        let file = module.file;
        let (bitcode, slot) = (&self.files[file], &self.slots[file]);
        let content = match folder {
            _ if !bitcode.is_embedded => Content::File(bitcode.slice.file.path.clone()),
            None => Content::Bytes(once(&slot.bytes, || Ok(bitcode.slice.read()?.into()))?.clone()),
            Some(folder) => {
                let extract = || {
                    let path = folder.join(format!("member{file}.bc"));
                    fs::write(&path, bitcode.slice.read()?)?;
                    self.extracted.fetch_add(1, Ordering::Relaxed);
                    Ok(path)
                };
                Content::File(once(&slot.copy, extract)?.clone())
            }
        };
        Ok(Input { name, digest: module.digest, size: bitcode.slice.size(), content })
    }
}

pub fn fingerprint_key(content: &Digest) -> Digest {
    Hasher::new(ModuleFingerprint::VERSION)
        .bytes(effects::left_out().unwrap_or_default())
        .digest(content)
        .finish()
}

pub fn cached_fingerprint(cache: &Cache, content: &Digest) -> Option<ModuleFingerprint> {
    postcard::from_bytes(&cache.get(&fingerprint_key(content))?).ok()
}
