//! A folder of plain files in the cache, for a program that knows nothing of entries.
//!
//! One link at a time holds it. A manifest has each file's checksum, and a note of the holder's. A
//! file that is not in the manifest, or does not match it, is never vouched for.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use foldhash::HashMap;
use relto_base::checksum::Checksum;
use relto_base::os::files;
use relto_base::os::stamp::Stamp;
use relto_base::threads::lock;
use serde::{Deserialize, Serialize};

use super::sharing::Sharing;

pub(super) const MANIFEST: &str = "manifest";
const FORMAT: u32 = 1;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Listed {
    bytes: u64,
    checksum: Checksum,
    /// As it was when this process last found it sound.
    #[serde(skip)]
    checked: Option<Stamp>,
}

/// On disk, its checksum comes first.
#[derive(Default, Serialize, Deserialize)]
struct Manifest<'a> {
    format: u32,
    files: HashMap<String, Listed>,
    #[serde(serialize_with = "as_bytes")]
    note: &'a [u8],
}

pub struct Folder {
    path: PathBuf,
    /// Open for its lock.
    handle: File,
    files: Mutex<HashMap<String, Listed>>,
    note: Vec<u8>,
    pub(super) sharing: Option<Sharing>,
    /// What the cache's running total has for it.
    pub(super) counted: Mutex<Option<u64>>,
}

impl Folder {
    /// `None` if it is missing, or another process holds it.
    pub fn open(path: PathBuf) -> Option<Self> {
        let handle = File::open(&path).ok()?;
        handle.try_lock().ok()?;
        // It may have been pruned just before the lock.
        let [held, named] = [handle.metadata(), path.metadata()].map(|found| found.ok());
        Stamp::of(&held?)
            .is_of_same_file(&Stamp::of(&named.filter(fs::Metadata::is_dir)?))
            .then_some(())?;
        let stored = fs::read(path.join(MANIFEST)).unwrap_or_default();
        let Manifest { files, note, format } = decode(&stored).unwrap_or_default();
        let counted = (format == FORMAT).then(|| stored.len() as u64 + bytes_of(&files));
        Some(Self {
            path,
            handle,
            files: files.into(),
            note: note.into(),
            sharing: None,
            counted: counted.into(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What was last saved with it; empty if that is lost.
    pub fn note(&self) -> &[u8] {
        &self.note
    }

    pub fn count(&self) -> usize {
        lock(&self.files).len()
    }

    pub fn size_of(&self, name: &str) -> Option<u64> {
        Some(lock(&self.files).get(name)?.bytes)
    }

    /// Reads it only if it has changed since this process last did.
    pub fn is_sound(&self, name: &str) -> bool {
        let Some(listed) = lock(&self.files).get(name).copied() else { return false };
        let path = self.path.join(name);
        let is_unchanged = |checked| path.metadata().is_ok_and(|now| Stamp::of(&now) == checked);
        if listed.checked.is_some_and(is_unchanged) {
            return true;
        }
        let found = open(&path).and_then(|file| list(&file)).ok();
        let sound = found.filter(|found| found.checksum == listed.checksum);
        sound.is_some_and(|sound| lock(&self.files).insert(name.into(), sound).is_some())
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let checksum = lock(&self.files).get(name)?.checksum;
        fs::read(self.path.join(name)).ok().filter(|bytes| Checksum::of(bytes) == checksum)
    }

    pub fn put(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let mut file = self.create(name)?;
        file.write_all(content)?;
        self.enter(name, &file, content)
    }

    /// Vouches for a file that another program has put there, and returns its content.
    pub fn adopt(&self, name: &str) -> io::Result<Vec<u8>> {
        let (mut file, mut content) = (File::open(self.path.join(name))?, Vec::new());
        io::Read::read_to_end(&mut file, &mut content)?;
        self.share(&file);
        self.enter(name, &file, &content).map(|()| content)
    }

    /// The two share their blocks, where the file system has reflinks.
    pub fn copy_in(&self, name: &str, source: &Path) -> io::Result<()> {
        io::copy(&mut File::open(source)?, &mut self.create(name)?)?;
        let listed = list(&File::open(self.path.join(name))?)?;
        lock(&self.files).insert(name.into(), listed);
        Ok(())
    }

    /// As `copy_in`, the other way. Fails if the file is not sound.
    pub fn copy_out(&self, name: &str, target: &mut File) -> io::Result<()> {
        io::copy(&mut File::open(self.path.join(name))?, target)?;
        if self.is_sound(name) { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    pub fn remove(&self, name: &str) {
        lock(&self.files).remove(name);
        let path = self.path.join(name);
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    }

    /// Leaves only regular files that are both in the manifest and wanted, and forgets any that
    /// are missing. Fails if another has to stay.
    pub fn retain(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        let mut before = std::mem::take(&mut *lock(&self.files));
        for file in fs::read_dir(&self.path)? {
            let (file, mut kept) = (file?, lock(&self.files));
            let (name, kind) = (file.file_name(), file.file_type()?);
            let listed = name.to_str().filter(|name| kind.is_file() && is_wanted(name));
            match listed.and_then(|name| before.remove_entry(name)) {
                Some(listed) => kept.extend([listed]),
                None if kind.is_dir() => fs::remove_dir_all(file.path())?,
                None if name == MANIFEST => {}
                None => fs::remove_file(file.path())?,
            }
        }
        Ok(())
    }

    /// Marks it as used.
    pub fn touch(&self) {
        files::touch(&self.handle);
    }

    /// Returns the bytes that it now holds. A manifest that is cut short only empties the folder.
    pub(super) fn write_manifest(&self, note: &[u8]) -> io::Result<u64> {
        let manifest =
            Manifest { format: FORMAT, files: std::mem::take(&mut lock(&self.files)), note };
        let (content, bytes) = (postcard::to_stdvec(&manifest), bytes_of(&manifest.files));
        *lock(&self.files) = manifest.files;
        let content = content.map_err(io::Error::other)?;
        let checksum = postcard::to_stdvec(&Checksum::of(&content)).map_err(io::Error::other)?;
        let mut file = self.create(MANIFEST)?;
        [&checksum, &content].iter().try_for_each(|piece| file.write_all(piece))?;
        Ok((checksum.len() + content.len()) as u64 + bytes)
    }

    pub(super) fn is_damaged(&self) -> bool {
        let names: Vec<String> = lock(&self.files).keys().cloned().collect();
        let is_readable = |name: &str| File::open(self.path.join(name)).is_ok();
        lock(&self.counted).is_none() && is_readable(MANIFEST)
            || names.iter().any(|name| is_readable(name) && self.get(name).is_none())
    }

    /// Never the old file, to which someone may have a hard link.
    fn create(&self, name: &str) -> io::Result<File> {
        self.remove(name);
        let mode = self.sharing.map_or(0o600, Sharing::file_mode);
        let mut options = File::options();
        options
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(self.path.join(name))
            .inspect(|file| self.share(file))
    }

    fn share(&self, file: &File) {
        self.sharing.inspect(|sharing| sharing.apply(file));
    }

    fn enter(&self, name: &str, file: &File, content: &[u8]) -> io::Result<()> {
        let (checksum, checked) = (Checksum::of(content), Some(Stamp::of(&file.metadata()?)));
        let listed = Listed { bytes: content.len() as u64, checksum, checked };
        lock(&self.files).insert(name.into(), listed);
        Ok(())
    }
}

/// One that was never saved does not stay.
impl Drop for Folder {
    fn drop(&mut self) {
        if self.sharing.is_some() && lock(&self.counted).is_none() {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

/// For writing too, where that is allowed, so that a watch can tell relto's reads from others'.
fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path).or_else(|_| File::open(path))
}

fn list(file: &File) -> io::Result<Listed> {
    let stamp = Stamp::of(&file.metadata()?);
    let checksum = Checksum::of_stream(io::Read::take(file, stamp.size()))?;
    Ok(Listed { bytes: stamp.size(), checksum, checked: Some(stamp) })
}

fn decode(stored: &[u8]) -> Option<Manifest<'_>> {
    let (checksum, content): (Checksum, &[u8]) = postcard::take_from_bytes(stored).ok()?;
    let manifest: Manifest = postcard::from_bytes(content).ok()?;
    (checksum == Checksum::of(content) && manifest.format == FORMAT).then_some(manifest)
}

/// Left to itself, serde would write them one by one.
fn as_bytes<S: serde::Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bytes(bytes)
}

fn bytes_of(files: &HashMap<String, Listed>) -> u64 {
    files.values().map(|file| file.bytes).sum()
}
