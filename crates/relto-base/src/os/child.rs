//! Children that never outlive relto, and can be stopped from any thread.

#![allow(unsafe_code)] // `pre_exec` and `wait4` have no safe wrappers.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};

use super::log::{Log, Printed};
use super::signals;
use crate::threads::lock;

/// A child stays listed until it is reaped, so its process id cannot have been reused.
static RUNNING: Mutex<Vec<(Pid, Stop)>> = Mutex::new(Vec::new());

/// The error of work that was told to stop.
#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub struct Stopped;

/// Stops the children started under it, now and later.
#[derive(Clone, Default)]
pub struct Stop {
    is_raised: Arc<AtomicBool>,
    is_gentle: bool,
}

impl Stop {
    /// For children that have files of their own to remove.
    pub fn gentle() -> Self {
        Self { is_gentle: true, ..Self::default() }
    }

    pub fn raise(&self) {
        self.is_raised.store(true, Ordering::SeqCst);
        stop_where(|stop| Arc::ptr_eq(&stop.is_raised, &self.is_raised));
    }

    pub fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::SeqCst) || signals::received().is_some()
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.is_raised(), Stopped);
        Ok(())
    }

    fn signal(&self) -> Signal {
        if self.is_gentle { Signal::TERM } else { Signal::KILL }
    }
}

/// From now on, an interrupt stops every child.
pub fn stop_all_on_interrupt() -> io::Result<()> {
    signals::watch(|| stop_where(|_| true))
}

fn stop_where(is_meant: impl Fn(&Stop) -> bool) {
    for (pid, stop) in lock(&RUNNING).iter().filter(|(_, stop)| is_meant(stop)) {
        send(*pid, stop.signal());
    }
}

/// To the child's whole group, if it leads one.
fn send(pid: Pid, signal: Signal) {
    let _ =
        process::kill_process_group(pid, signal).or_else(|_| process::kill_process(pid, signal));
}

pub struct Exit {
    pub status: ExitStatus,
    pub peak_bytes: u64,
}

/// Killed and reaped when dropped. It also dies with the thread that started it.
pub struct Child {
    pid: Pid,
    is_reaped: bool,
}

impl Child {
    pub fn spawn(mut command: Command, stop: &Stop) -> Result<Self> {
        let (parent, signal) = (process::getpid(), stop.signal());
        let die_with_parent = move || {
            // SAFETY: the default disposition runs no code. Any other would swallow a gentle stop.
            unsafe { libc::signal(libc::SIGTERM, libc::SIG_DFL) };
            process::set_parent_process_death_signal(Some(signal))?;
            let is_orphan = process::getppid() != Some(parent);
            if is_orphan { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
        };
        // SAFETY: the closure makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(die_with_parent) };
        let spawned = command.spawn();
        let spawned =
            spawned.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let child = Self { pid: Pid::from_child(&spawned), is_reaped: false };
        lock(&RUNNING).push((child.pid, stop.clone()));
        stop.check()?;
        Ok(child)
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_nonzero().get() as u32
    }

    pub fn wait(mut self) -> Exit {
        let exit = self.reap();
        exit.status.signal().into_iter().for_each(signals::await_own);
        exit
    }

    fn reap(&mut self) -> Exit {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = rustix::io::retry_on_intr(|| process::waitid(WaitId::Pid(self.pid), options));
        lock(&RUNNING).retain(|(pid, _)| *pid != self.pid);
        self.is_reaped = true;
        const FAILURE: i32 = 1 << 8;
        let mut status = FAILURE;
        // SAFETY: `rusage` is plain numbers, and both pointers are to live locals.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::wait4(self.id() as i32, &mut status, 0, &mut usage);
            usage
        };
        Exit { status: ExitStatus::from_raw(status), peak_bytes: usage.ru_maxrss as u64 * 1024 }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.is_reaped {
            send(self.pid, Signal::KILL);
            self.reap();
        }
    }
}

/// Runs a command to its end, and returns all that it printed.
pub fn run_logged(mut command: Command, folder: &Path, stop: &Stop) -> Result<(Exit, Vec<u8>)> {
    let log = Log::new(folder)?;
    command.stdin(Stdio::null()).stdout(log.writer()?).stderr(log.writer()?);
    let exit = Child::spawn(command, stop)?.wait();
    stop.check()?;
    Ok((exit, log.read()?))
}

/// As `run_logged`, with standard output apart from standard error.
pub fn run_apart(mut command: Command, folder: &Path, stop: &Stop) -> Result<(Exit, Printed)> {
    let logs = [Log::new(folder)?, Log::new(folder)?];
    command.stdin(Stdio::null()).stdout(logs[0].writer()?).stderr(logs[1].writer()?);
    let exit = Child::spawn(command, stop)?.wait();
    stop.check()?;
    Ok((exit, Printed { stdout: logs[0].read()?, stderr: logs[1].read()? }))
}
