//! glibc's allocator and dynamic loader, as a parent can steer them.

use std::env;
use std::path::Path;
use std::process::Command;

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

/// Undoes `spend_memory_for_speed`.
pub fn spare_memory(command: &mut Command) {
    if env::var_os(TUNABLES).is_none() {
        command.env_remove(TUNABLES);
    }
}

/// Makes the command print the libraries that it would load, instead of running.
pub fn list_libraries(command: &mut Command) {
    command.env("LD_TRACE_LOADED_OBJECTS", "1");
}

/// The soname and the path of each library in such a listing.
pub fn libraries_in(listing: &str) -> impl Iterator<Item = (&str, &Path)> {
    listing.lines().filter_map(|line| {
        let (name, path) = line.trim().rsplit_once(" (")?.0.split_once(" => ")?;
        Some((name, Path::new(path)))
    })
}
