//! How much memory is free, and how much a process has used.

use procfs::process::Process;
use procfs::{Current, Meminfo};

use super::{cgroup, process};

/// The least of what the machine and every enclosing cgroup can still give.
pub fn available() -> u64 {
    let machine = Meminfo::current().ok().and_then(|machine| machine.mem_available);
    cgroup::memory_room().into_iter().chain(machine).min().unwrap_or(u64::MAX)
}

/// The most that a process has held at once.
pub fn peak_of(pid: u32) -> u64 {
    peak(process::of(pid))
}

pub fn own_peak() -> u64 {
    peak(Process::myself().ok())
}

fn peak(process: Option<Process>) -> u64 {
    process.and_then(|process| process.status().ok()?.vmhwm).unwrap_or(0) * 1024
}
