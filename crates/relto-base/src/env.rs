//! The environment, and the programs and the terminal that it leads to.

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

/// An environment variable; an empty one counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The file that running `program` would run.
pub fn on_path(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return Some(program.into());
    }
    // Left to search by itself, `which` would expand a `~` in `PATH`, as `execvp` does not.
    in_path_folders(program).find_map(|file| which::which(file).ok())
}

/// `name` in each folder of `PATH`, whether or not it is there. An empty folder is the current one.
pub fn in_path_folders(name: &Path) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
    folders.into_iter().map(move |folder| Path::new(".").join(folder).join(name))
}

/// Whether standard error can show colours and progress.
pub fn has_terminal() -> bool {
    io::stderr().is_terminal() && variable("TERM").is_some_and(|terminal| terminal != "dumb")
}
