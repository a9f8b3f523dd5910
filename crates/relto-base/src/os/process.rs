//! What the kernel tells of a running process.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use procfs::process::Process;
use rustix::thread::{CpuSet, sched_getaffinity};

/// The file that a process is running. The path holds even if that file is replaced.
pub fn program_of(pid: u32) -> PathBuf {
    format!("/proc/{pid}/exe").into()
}

/// Without the program's name. There are none if the kernel does not tell.
pub fn arguments_of(pid: u32) -> Vec<OsString> {
    let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
    words.skip(1).map(|word| OsStr::from_bytes(word).into()).collect()
}

/// The current folder of a process.
pub fn folder_of(pid: u32) -> Option<PathBuf> {
    of(pid)?.cwd().ok()
}

/// This process's own program, which the path also leads to in a child that it starts.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

/// Leads each process to its own.
pub const STANDARD_INPUT: &str = "/proc/self/fd/0";

/// Another relto that prints nothing, in a group of its own so as to survive a kill of the build's.
pub fn detached_relto() -> Command {
    let mut command = Command::new(OWN_PROGRAM);
    command.arg0("relto").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Above the number of any CPU.
pub const MOST_CPUS: usize = CpuSet::MAX_CPU;

/// The CPUs that this process may run on.
pub fn allowed_cpus() -> Option<impl Iterator<Item = usize>> {
    let allowed = sched_getaffinity(None).ok()?;
    Some((0..MOST_CPUS).filter(move |&cpu| allowed.is_set(cpu)))
}

pub fn parent_of(pid: u32) -> Option<u32> {
    of(pid)?.stat().ok()?.ppid.try_into().ok()
}

/// Higher for a process that gets less of a contested core: its niceness from 0, or the idle class.
pub fn own_rank() -> u8 {
    const IDLE: u8 = 40;
    match Process::myself().and_then(|own| own.stat()) {
        Ok(stat) if stat.policy == Some(libc::SCHED_IDLE as u32) => IDLE,
        // The priorities of real-time processes are negative.
        Ok(stat) => stat.priority.clamp(0, IDLE.into()) as u8,
        Err(_) => 0,
    }
}

pub(super) fn of(pid: u32) -> Option<Process> {
    Process::new(pid.try_into().ok()?).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_parent_is_the_kernel_s() {
        let parent = std::os::unix::process::parent_id();
        assert_eq!(super::parent_of(std::process::id()), Some(parent));
    }
}
