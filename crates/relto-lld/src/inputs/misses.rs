//! Looks for files, and remembers where there was none.

use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Misses(pub Vec<PathBuf>);

impl Misses {
    pub fn exists(&mut self, path: &Path) -> bool {
        let exists = path.exists();
        self.0.extend((!exists).then(|| path.into()));
        exists
    }

    /// Tries every name in one folder before the next.
    pub fn first_in(&mut self, folders: &[PathBuf], names: &[impl AsRef<Path>]) -> Option<PathBuf> {
        folders.iter().find_map(|folder| {
            names.iter().map(|name| within(folder, name.as_ref())).find(|path| self.exists(path))
        })
    }
}

/// Unlike `Path::join`, this keeps the folder before a path that starts with a slash.
pub fn within(folder: &Path, path: &Path) -> PathBuf {
    let relative = path.strip_prefix("/").ok().filter(|_| !folder.as_os_str().is_empty());
    folder.join(relative.unwrap_or(path))
}
