//! Runs a command in relto's own place: with its streams, its terminal and the signals sent to it.

use std::io;
use std::process::{Command, ExitStatus};

use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::signals::is_ignored;

pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let passed = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter();
    let wanted = passed.filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]);
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(wanted)?;
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for info in signals.wait().filter(|info| info.si_signo != SIGCHLD) {
            // A terminal sends its keys' signals to the whole group, so the child has had them.
            let is_key = info.si_code == libc::SI_KERNEL && info.si_signo != SIGHUP;
            if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| !is_key) {
                let _ = process::kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}
