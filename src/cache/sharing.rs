//! Keeps a cache that a Unix group shares writable by all of its members.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use crate::sys::folders::folder_of;

const GROUP_WRITES: u32 = 0o020;
const SET_GROUP: u32 = 0o2000;

/// The group that may write to the cache's folder, if one may.
#[derive(Clone, Copy)]
pub struct Sharing(Option<u32>);

impl Sharing {
    /// Makes `root` if it is missing. In a group's own folder, it is the group's too.
    pub fn prepare(root: &Path) -> io::Result<Self> {
        let of = |folder: &Path, bits: u32| {
            fs::metadata(folder)
                .map(|found| Self((found.mode() & bits == bits).then(|| found.gid())))
        };
        if !root.is_dir() {
            fs::create_dir_all(root)?;
            of(folder_of(root), GROUP_WRITES | SET_GROUP)?.apply(&File::open(root)?);
        }
        of(root, GROUP_WRITES)
    }

    /// Whatever this user's umask and primary group are.
    pub fn apply(self, file: &File) {
        let Some((group, found)) = self.0.and_then(|group| Some((group, file.metadata().ok()?)))
        else {
            return;
        };
        let rights = if found.is_dir() { 0o070 } else { 0o060 };
        let is_group_s = found.gid() == group || fchown(file, None, Some(group)).is_ok();
        if is_group_s && found.mode() & rights != rights {
            let _ = file.set_permissions(Permissions::from_mode(found.mode() | rights));
        }
    }

    /// Runs `create`, first making `folder` if it is missing. The user may delete it at any time.
    pub fn in_folder<T>(self, folder: &Path, create: &dyn Fn() -> io::Result<T>) -> io::Result<T> {
        match create() {
            Err(error) if error.kind() == ErrorKind::NotFound && folder.parent().is_some() => {
                match self.in_folder(folder_of(folder), &|| fs::create_dir(folder)) {
                    Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                    _ => self.apply(&File::open(folder)?),
                }
                create()
            }
            result => result,
        }
    }
}
