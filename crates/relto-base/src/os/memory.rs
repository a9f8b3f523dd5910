//! How much memory is free, and how much a process has used.

use procfs::process::Process;
use procfs::{Current, Meminfo};

use super::cgroup;

/// The least of what the machine and every enclosing cgroup can still give.
pub fn available() -> u64 {
    let machine = Meminfo::current().ok().and_then(|machine| machine.mem_available);
    cgroup::memory_room().into_iter().chain(machine).min().unwrap_or(u64::MAX)
}

/// The most that this process has held at once.
pub fn own_peak() -> u64 {
    Process::myself().ok().and_then(|own| own.status().ok()?.vmhwm).unwrap_or(0) * 1024
}
