//! The link's bitcode files, each digested and outlined when first needed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use foldhash::HashMap;

use super::effects;
use super::outline::Outline;
use crate::bitcode::Guid;
use crate::cache::Cache;
use crate::digest::{Digest, Hasher};
use crate::job::portable::{Content, Input};
use crate::lld::inputs::Bitcode;

pub struct Module {
    pub digest: Digest,
    pub outline: Arc<Outline>,
    by_guid: OnceLock<HashMap<Guid, u32>>,
}

impl Module {
    /// `None` also if two of its symbols share a GUID.
    pub fn symbol(&self, guid: Guid) -> Option<u32> {
        let by_guid = self.by_guid();
        by_guid.get(&guid).copied().filter(|_| by_guid.len() == self.outline.symbols.len())
    }

    pub fn has(&self, guid: Guid) -> bool {
        self.by_guid().contains_key(&guid)
    }

    fn by_guid(&self) -> &HashMap<Guid, u32> {
        let guids = self.outline.symbols.iter().map(|symbol| symbol.guid);
        self.by_guid.get_or_init(|| guids.zip(0..).collect())
    }
}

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
    module: Once<Module>,
    bytes: Once<Arc<[u8]>>,
    copy: Once<PathBuf>,
}

pub struct Modules<'a> {
    pub files: &'a [Bitcode],
    cache: &'a Cache,
    slots: Vec<Slot>,
    /// How many were copied out of an archive or a FatLTO object.
    pub extracted: AtomicUsize,
}

impl<'a> Modules<'a> {
    pub fn new(files: &'a [Bitcode], cache: &'a Cache) -> Self {
        Self {
            files,
            cache,
            slots: files.iter().map(|_| Slot::default()).collect(),
            extracted: AtomicUsize::new(0),
        }
    }

    /// Uses the time that lld spends on the thin link. Archive members may never be needed.
    pub fn load_until(&self, is_needed_now: &AtomicBool) {
        let (members, loose): (Vec<_>, Vec<_>) =
            (0..self.files.len()).partition(|&file| self.files[file].archive.is_some());
        let files =
            loose.into_iter().chain(members).take_while(|_| !is_needed_now.load(Ordering::Relaxed));
        files.for_each(|file| _ = self.load(file));
    }

    pub fn digest(&self, file: usize) -> Result<Digest> {
        once(&self.slots[file].digest, || Ok(Digest::of(&self.files[file].slice.read()?))).copied()
    }

    pub fn load(&self, file: usize) -> Result<&Module> {
        once(&self.slots[file].module, || {
            let mut digest = self.digest(file)?;
            let outline = match cached_outline(self.cache, &digest) {
                Some(outline) => outline,
                None => {
                    // The file may have been rewritten since, and an outline must fit its key.
                    let bytes = self.files[file].slice.read()?;
                    digest = Digest::of(&bytes);
                    let outline =
                        Outline::of(&bytes).with_context(|| self.files[file].name.clone())?;
                    self.cache.put(&outline_key(&digest), &postcard::to_stdvec(&outline)?);
                    outline
                }
            };
            Ok(Module { digest, outline: Arc::new(outline), by_guid: OnceLock::new() })
        })
    }

    /// For a file of a job in the plan, which has been loaded.
    pub fn get(&self, file: usize) -> &Module {
        self.load(file).expect("a plan loads its modules")
    }

    /// Whether it may bring the thin link a summary that no shard shows.
    pub fn has_full_summary(&self, file: usize) -> bool {
        if let Some(Ok(module)) = self.slots[file].module.get() {
            return module.outline.is_split;
        }
        self.files[file].kinds().map_or(true, |kinds| kinds.has_full_summary)
    }

    /// As a job's input. With a `folder`, one that is no file of its own is written there.
    pub fn input(&self, file: usize, name: String, folder: Option<&Path>) -> Result<Input> {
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
        Ok(Input { name, digest: self.get(file).digest, size: bitcode.slice.size(), content })
    }
}

fn outline_key(content: &Digest) -> Digest {
    Hasher::new(Outline::VERSION)
        .bytes(effects::left_out().unwrap_or_default())
        .digest(content)
        .finish()
}

pub fn cached_outline(cache: &Cache, content: &Digest) -> Option<Outline> {
    postcard::from_bytes(&cache.get(&outline_key(content))?).ok()
}
