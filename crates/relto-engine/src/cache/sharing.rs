//! Who may use a cache's files: their user alone, unless the cache is set up for others.
//!
//! Entries hold the user's code. So a new cache is private, unless its folder is a group's to write
//! in. Later files are open to whoever its folder of entries is open to.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use relto_base::paths::folder_of;

const USER: u32 = 0o700;
const GROUP: u32 = 0o070;
const GROUP_WRITES: u32 = 0o020;
const SET_GROUP: u32 = 0o2000;

#[derive(Clone, Copy)]
pub struct Sharing {
    /// The group that may write to the cache's folder, if one may.
    group: Option<u32>,
    /// Of new folders, before the umask.
    mode: u32,
}

impl Sharing {
    /// Makes `root` if it is missing. In a group's own folder, it is the group's too.
    pub fn prepare(root: &Path, layout: &Path) -> io::Result<Self> {
        let group_of = |folder: &Path, bits: u32| {
            fs::metadata(folder).map(|found| (found.mode() & bits == bits).then(|| found.gid()))
        };
        if !root.is_dir() {
            fs::create_dir_all(folder_of(root))?;
            let group = group_of(folder_of(root), GROUP_WRITES | SET_GROUP)?;
            Self { group, mode: USER }.make(root)?;
        }
        let mode = USER | fs::metadata(layout).map_or(0, |found| found.mode() & 0o777);
        Ok(Self { group: group_of(root, GROUP_WRITES)?, mode })
    }

    pub fn file_mode(self) -> u32 {
        self.mode & 0o666
    }

    /// For reading and writing. It is made if it is missing.
    pub fn open(self, path: &Path) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(false).mode(self.file_mode());
        options.open(path).inspect(|file| self.apply(file))
    }

    /// Whatever this user's umask and primary group are.
    pub fn apply(self, file: &File) {
        let Some((group, found)) =
            self.group.and_then(|group| Some((group, file.metadata().ok()?)))
        else {
            return;
        };
        let rights = if found.is_dir() { GROUP } else { GROUP & 0o666 };
        let is_group_s = found.gid() == group || fchown(file, None, Some(group)).is_ok();
        if is_group_s && found.mode() & rights != rights {
            let _ = file.set_permissions(Permissions::from_mode(found.mode() | rights));
        }
    }

    /// Runs `create`, first making `folder` if it is missing. The user may delete it at any time.
    pub fn in_folder<T>(self, folder: &Path, create: &dyn Fn() -> io::Result<T>) -> io::Result<T> {
        match create() {
            Err(error) if error.kind() == ErrorKind::NotFound && folder.parent().is_some() => {
                self.make(folder)?;
                create()
            }
            result => result,
        }
    }

    pub fn make(self, folder: &Path) -> io::Result<()> {
        let create = || DirBuilder::new().mode(self.mode).create(folder);
        match self.in_folder(folder_of(folder), &create) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => File::open(folder).map(|folder| self.apply(&folder)),
        }
    }
}
