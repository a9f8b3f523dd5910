//! Paths and arguments as text. Nothing here looks at a file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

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

/// A command as a person could paste it into a shell. It is only ever shown.
pub fn quoted<T: AsRef<OsStr>>(words: impl IntoIterator<Item = T>) -> String {
    let quote = |word: T| {
        let word = word.as_ref().to_string_lossy();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+/.,:@%".contains(c);
        if !word.is_empty() && word.chars().all(is_plain) {
            word.into_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}
