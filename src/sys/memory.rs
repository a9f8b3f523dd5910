//! How much memory is free, and how much a process has used.

use std::fs;

use super::cgroup::{self, field};

/// The least of what the machine and every enclosing cgroup can still give.
pub fn available() -> u64 {
    let machine = field(&fs::read_to_string("/proc/meminfo").unwrap_or_default(), "MemAvailable:");
    cgroup::memory_room().into_iter().chain(machine.map(|kib| kib * 1024)).min().unwrap_or(u64::MAX)
}

/// The most that a process has held at once. `process` is its id, or `self`.
pub fn peak_of(process: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    field(&status, "VmHWM:").unwrap_or(0) * 1024
}
