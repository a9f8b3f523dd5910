//! Folders and paths.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use crate::settings::sources::{variable, xdg_variable};

/// Where one user's links meet. `None` if someone else could write there.
pub fn meeting_place() -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let parents = xdg_variable("XDG_RUNTIME_DIR").into_iter().chain([std::env::temp_dir()]);
    parents.map(|parent| parent.join(format!("relto-{user}"))).find(|folder| {
        let _ = DirBuilder::new().mode(0o700).create(folder);
        fs::symlink_metadata(folder)
            .is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0)
    })
}

/// One that no other process will pick, or can guess.
pub fn unique_number() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

pub fn unique_name() -> String {
    format!("{:016x}", unique_number())
}

/// Without `.` and `..`, by the text alone, as LLVM tidies paths.
pub fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => _ = tidy.pop(),
            Component::ParentDir if tidy.has_root() => {}
            part => tidy.push(part),
        }
    }
    tidy
}

/// The folder that holds `file`; `.` for a bare name.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Such as an option and its value, or a path and a suffix.
pub fn joined(head: impl AsRef<OsStr>, tail: impl AsRef<OsStr>) -> OsString {
    let mut word = head.as_ref().to_owned();
    word.push(tail);
    word
}

/// The file that running `program` would run.
pub fn on_path(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return Some(program.into());
    }
    std::env::split_paths(&variable("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}
