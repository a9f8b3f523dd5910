//! Where a new file would hide a library from `#pragma comment(lib)` in an ELF link.
//!
//! Nothing tells that lld has followed such a name to a library which the arguments lead to as well.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use relto_base::paths::tidied;

use crate::inputs::Inputs;

pub fn of(inputs: &Inputs) -> Vec<PathBuf> {
    let is_library = |path: &&Path| {
        let path = path.as_os_str().as_encoded_bytes();
        path.ends_with(b".a") || path.ends_with(b".so")
    };
    let folders: Vec<_> = inputs.folders.iter().map(|folder| tidied(folder)).collect();
    let known: HashSet<_> = inputs.absent.iter().map(|path| path.as_os_str()).collect();
    let mut shadows = Vec::new();
    for library in inputs.files.iter().map(|file| file.path.as_path()).filter(is_library) {
        let (Some(home), Some(name)) = (library.parent().map(tidied), library.file_name()) else {
            continue;
        };
        let count = folders.iter().position(|folder| *folder == home).map_or(0, |at| at + 1);
        for folder in &inputs.folders[..count] {
            shadows.extend(["so", "a"].map(|end| folder.join(name).with_extension(end)));
        }
    }
    shadows.retain(|path| !known.contains(path.as_os_str()) && !path.exists());
    shadows
}
