//! glibc's allocator and dynamic loader, as a parent can steer them.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::paths::{folder_of, joined};

const TUNABLES: &str = "GLIBC_TUNABLES";

/// The variables that choose which libraries a program loads.
pub const LOADER_VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "LD_PRELOAD"];

/// Spares page faults and system calls for a program that allocates heavily and frees little, as
/// LLVM does. The user's own settings win.
pub fn spend_memory_for_speed(command: &mut Command) {
    // A larger `tcache_count` would scatter the heap, and slow a long batch by 6%.
    const ALLOCATOR: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216:\
        glibc.malloc.trim_threshold=1073741824:glibc.malloc.mmap_threshold=33554432";
    command.env(TUNABLES, env::var_os(TUNABLES).unwrap_or(ALLOCATOR.into()));
}

/// Makes the command print the libraries that it would load, instead of running.
pub fn list_libraries(command: &mut Command) {
    command.env("LD_TRACE_LOADED_OBJECTS", "1");
}

/// The libraries that the command would load, by the names it asks for and their real paths. With
/// `preloaded` it loads that file too, after any that the user preloads; without, it preloads nothing.
pub fn libraries_with(
    mut command: Command,
    preloaded: Option<&Path>,
) -> Result<Vec<(String, PathBuf)>> {
    // `LD_PRELOAD` cannot spell some characters, so a descriptor stands for the file's folder.
    let folder = preloaded.map(|file| File::open(folder_of(file))).transpose()?;
    let mut list = OsString::new();
    if let Some((folder, file)) = folder.as_ref().zip(preloaded) {
        let name = file.file_name().unwrap_or_default();
        let is_spelt = !name.as_encoded_bytes().iter().any(|byte| b" :$".contains(byte));
        ensure!(is_spelt, "the libraries of {} cannot be listed", file.display());
        let own = Path::new("/proc").join(fs::read_link("/proc/self")?);
        let path = own.join(format!("fd/{}", folder.as_raw_fd())).join(name);
        list = joined(joined(env::var_os("LD_PRELOAD").unwrap_or_default(), ":"), path);
    }
    list_libraries(command.env("LD_PRELOAD", list).stdin(Stdio::null()));
    let listing = String::from_utf8_lossy(&command.output()?.stdout).into_owned();
    let real = |(name, path): (&str, &Path)| Some((name.into(), path.canonicalize().ok()?));
    Ok(libraries_in(&listing).filter_map(real).collect())
}

/// The soname and the path of each library in such a listing.
pub fn libraries_in(listing: &str) -> impl Iterator<Item = (&str, &Path)> {
    listing.lines().filter_map(|line| {
        let library = line.trim().rsplit_once(" (")?.0;
        let (name, path) = library.split_once(" => ").unwrap_or((library, library));
        Some((name, Path::new(path)))
    })
}
