//! The local cache: files named by digests, which any number of links may share without locks.
//!
//! An entry appears by rename, so it is whole or absent, and ends with a checksum over its key and
//! content, so damage is a miss. No failure here is an error. `docs/cache.md` has the layout.

pub mod folder;
pub mod policy;
pub mod pruning;
mod sharing;

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use relto_base::digest::Digest;
use relto_base::os::files;
use relto_base::os::folders::unique_name;
use relto_base::paths::folder_of;
use relto_base::threads::lock;
use xxhash_rust::xxh3::Xxh3Default;

use self::folder::Folder;
use self::sharing::Sharing;

/// A release that changes the layout, or the envelope of entries, uses another folder.
const LAYOUT: &str = "v1";
/// Ends the name of a plain copy of a file, under the digest of its content. Only earlier releases
/// write such entries.
const COPY_SUFFIX: &str = ".copy";
const FOLDERS: &str = "links";
const COUNTERS: &str = "counters";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# A relto cache. It can be deleted at any time.\n";

pub struct Cache {
    /// `None` if the user has no folder for one.
    root: Option<PathBuf>,
    is_read_only: bool,
    /// Starts the names of this process's unfinished entries.
    writer: String,
    /// Set on first write: `None` if this process cannot write.
    access: OnceLock<Option<Sharing>>,
    problem: OnceLock<String>,
    added_bytes: AtomicI64,
    added_files: AtomicI64,
}

impl Cache {
    /// Touches nothing on disk.
    pub fn at(root: Option<PathBuf>, is_read_only: bool) -> Self {
        Self {
            root: root.map(|root| std::path::absolute(&root).unwrap_or(root)),
            is_read_only,
            writer: format!("{}-", unique_name()),
            access: OnceLock::new(),
            problem: OnceLock::new(),
            added_bytes: AtomicI64::new(0),
            added_files: AtomicI64::new(0),
        }
    }

    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    pub fn exists(&self) -> bool {
        self.place("").is_some_and(|layout| layout.is_dir())
    }

    /// Why something could not be stored.
    pub fn problem(&self) -> Option<&str> {
        self.problem.get().map(String::as_str)
    }

    /// The starts of the paths to remove if this process is killed: its unfinished entries, and the
    /// running total, which would lack its finished ones.
    pub fn leftovers(&self) -> impl Iterator<Item = PathBuf> {
        let names = [format!("tmp/{}", self.writer), "usage".into()];
        names.into_iter().filter(|_| !self.is_read_only).filter_map(|name| self.place(&name))
    }

    pub fn get(&self, key: &Digest) -> Option<Vec<u8>> {
        let mut bytes = self.read(&self.entry(key)?, |bytes| is_sound(key, bytes))?;
        bytes.truncate(bytes.len() - size_of::<Checksum>());
        Some(bytes)
    }

    /// Without checking the entry, or marking it as used.
    pub fn has(&self, key: &Digest) -> bool {
        self.entry(key).is_some_and(|path| path.exists())
    }

    /// Marks as used the entries and folders that a link stands on but did not have to read. There
    /// may be thousands, so this is done only if one of a few has been idle for a while.
    pub fn refresh(&self, keys: &[Digest]) {
        const IDLE: Duration = Duration::from_secs(600);
        const SAMPLE: usize = 16;
        let open = |key: &Digest| {
            File::open(self.entry(key)?).ok().or_else(|| File::open(self.folder_path(key)?).ok())
        };
        let is_idle = |file: File| {
            let used = file.metadata().and_then(|found| found.modified());
            used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > IDLE))
        };
        let sample = keys.iter().step_by(keys.len().div_ceil(SAMPLE).max(1));
        if !self.is_read_only && sample.filter_map(open).any(is_idle) {
            keys.iter().filter_map(open).for_each(|file| files::touch(&file));
        }
    }

    pub fn is_writable(&self) -> bool {
        self.access().is_some()
    }

    /// `None` if it is in use, or cannot be made. It counts as one entry.
    pub fn folder(&self, key: &Digest) -> Option<Folder> {
        let (sharing, path) = (self.access()?, self.folder_path(key)?);
        sharing.make(&path).inspect_err(|error| self.complain(error)).ok()?;
        let mut folder = Folder::open(path).filter(|folder| files::is_writable(folder.path()))?;
        folder.sharing = Some(sharing);
        Some(folder)
    }

    /// To read from. Nothing is made.
    pub fn existing_folder(&self, key: &Digest) -> Option<Folder> {
        Folder::open(self.folder_path(key)?)
    }

    /// Writes the folder's manifest, with a note for its next holder.
    pub fn save(&self, folder: &Folder, note: &[u8]) {
        match folder.write_manifest(note) {
            Ok(bytes) => {
                let before = lock(&folder.counted).replace(bytes);
                self.added_files.fetch_add(before.is_none().into(), Ordering::Relaxed);
                let added = bytes as i64 - before.unwrap_or(0) as i64;
                self.added_bytes.fetch_add(added, Ordering::Relaxed);
            }
            Err(error) => {
                let before = lock(&folder.counted).take();
                self.added_files.fetch_sub(before.is_some().into(), Ordering::Relaxed);
                self.added_bytes.fetch_sub(before.unwrap_or(0) as i64, Ordering::Relaxed);
                self.complain(&error);
            }
        }
    }

    pub fn put(&self, key: &Digest, content: &[u8]) {
        self.write(self.entry(key), &[content, &checksum(key, content)]);
    }

    /// The file by whose locks links tell each other what they are compiling.
    pub fn claims(&self) -> Option<File> {
        self.shared_file("claims")
    }

    /// The file in which links count what they did. `None` if this process cannot write it.
    pub fn counters(&self) -> Option<File> {
        self.shared_file(COUNTERS)
    }

    pub fn counters_path(&self) -> Option<PathBuf> {
        self.place(COUNTERS)
    }

    fn place(&self, name: &str) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join(LAYOUT).join(name))
    }

    fn folder_path(&self, key: &Digest) -> Option<PathBuf> {
        self.place(&format!("{FOLDERS}/{key}"))
    }

    fn entry(&self, key: &Digest) -> Option<PathBuf> {
        let name = key.to_string();
        self.place(&format!("entries/{}/{name}", &name[..2]))
    }

    /// Marks the entry as used, by its modification time: many file systems keep no access times.
    fn read(&self, path: &Path, is_sound: impl FnOnce(&[u8]) -> bool) -> Option<Vec<u8>> {
        const LARGEST: u64 = 16 << 30;
        let mut file = File::open(path).ok()?;
        let found =
            file.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST)?;
        let mut bytes = vec![0; found.len() as usize];
        file.read_exact(&mut bytes).ok().filter(|()| is_sound(&bytes))?;
        if !self.is_read_only {
            files::touch(&file);
        }
        Some(bytes)
    }

    fn write(&self, path: Option<PathBuf>, pieces: &[&[u8]]) -> bool {
        let (Some(sharing), Some(path), Some(folder)) = (self.access(), path, self.place("tmp"))
        else {
            return false;
        };
        let write = || {
            let mut builder = tempfile::Builder::new();
            builder.prefix(&self.writer).permissions(Permissions::from_mode(sharing.file_mode()));
            let mut file = sharing.in_folder(&folder, &|| builder.tempfile_in(&folder))?;
            sharing.apply(file.as_file());
            pieces.iter().try_for_each(|piece| file.write_all(piece))?;
            let old = fs::symlink_metadata(&path);
            // A rename over a file makes ext4 write the new one out, which takes a millisecond.
            // After an exchange, dropping `file` removes the old one.
            if !(old.as_ref().is_ok_and(|old| old.is_file()) && files::exchange(file.path(), &path))
            {
                sharing.in_folder(folder_of(&path), &|| fs::rename(file.path(), &path))?;
                file.disable_cleanup(true);
            }
            let replaced = old.map(|old| old.len());
            let size: usize = pieces.iter().map(|piece| piece.len()).sum();
            self.added_files.fetch_add(replaced.is_err().into(), Ordering::Relaxed);
            self.added_bytes
                .fetch_add(size as i64 - replaced.unwrap_or(0) as i64, Ordering::Relaxed);
            Ok(())
        };
        write().inspect_err(|error| self.complain(error)).is_ok()
    }

    pub fn complain(&self, error: &io::Error) {
        let place =
            self.root.as_ref().map_or("no folder".into(), |root| root.display().to_string());
        // A temporary file's error would name it.
        let cause = error.raw_os_error().map_or(error.kind().to_string(), |_| error.to_string());
        self.problem.get_or_init(|| format!("cannot write to the cache in {place}: {cause}"));
    }

    fn access(&self) -> Option<Sharing> {
        let prepare = || {
            let root = self.root.as_ref().ok_or_else(|| io::Error::from(ErrorKind::NotFound))?;
            let sharing = Sharing::prepare(root, &root.join(LAYOUT))?;
            let tag = root.join(LAYOUT).join("CACHEDIR.TAG");
            if !tag.exists() {
                sharing.in_folder(folder_of(&tag), &|| {
                    sharing.open(&tag)?.write_all(TAG.as_bytes())
                })?;
            }
            Ok(sharing)
        };
        *self.access.get_or_init(|| {
            (!self.is_read_only)
                .then(|| prepare().inspect_err(|error| self.complain(error)).ok())?
        })
    }

    fn shared_file(&self, name: &str) -> Option<File> {
        self.access()?.open(&self.place(name)?).ok()
    }
}

/// It need only catch damage: whoever can write an entry can write any checksum too.
type Checksum = [u8; 16];

fn checksum(key: &Digest, content: &[u8]) -> Checksum {
    let mut state = Xxh3Default::new();
    state.update(&key.0);
    state.update(content);
    state.digest128().to_le_bytes()
}

fn is_sound(key: &Digest, entry: &[u8]) -> bool {
    entry.split_last_chunk().is_some_and(|(content, stored)| checksum(key, content) == *stored)
}
