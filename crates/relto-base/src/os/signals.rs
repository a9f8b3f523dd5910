//! Turns an interrupt into an orderly end: children stop, the link unwinds, then relto dies of it.

#![allow(unsafe_code)] // Reading and resetting a signal's disposition has no safe wrapper.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{io, mem, process, ptr, thread};

pub use signal_hook::consts::{SIGBUS, SIGKILL};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::Signals;

/// After this long, the rest is left to the clean-up process.
const GRACE: Duration = Duration::from_secs(2);

const INTERRUPTS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];

/// Set by the handler itself: a child that got the same Ctrl-C must not pass for one that crashed.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static IS_DEADLY: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// `stop_children` runs at the first interrupt.
pub fn watch(stop_children: fn()) -> io::Result<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
    if is_ignored(SIGCHLD) {
        // SAFETY: the default disposition runs no code. Ignored, it would lose exit codes.
        unsafe { libc::signal(SIGCHLD, libc::SIG_DFL) };
    }
    let wanted = INTERRUPTS.into_iter().filter(|&signal| !is_ignored(signal));
    for signal in wanted.clone() {
        flag::register_conditional_default(signal, IS_DEADLY.clone())?;
        flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
    }
    let mut signals = Signals::new(wanted)?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        if let Some(signal) = signals.forever().next() {
            stop_children();
            thread::sleep(GRACE);
            die_of(signal);
        }
    })?;
    Ok(())
}

/// From now on a signal ends relto at once. One only noted would be lost if relto became plain lld.
pub fn stop_watching() {
    IS_DEADLY.store(true, Ordering::SeqCst);
}

pub fn received() -> Option<i32> {
    Some(RECEIVED.load(Ordering::SeqCst) as i32).filter(|&signal| signal != 0)
}

/// A child can die of an interrupt to the whole group before relto's own handler has run.
pub fn await_own(child_died_of: i32) {
    const PATIENCE: Duration = Duration::from_millis(500);
    let start = Instant::now();
    while INTERRUPTS.contains(&child_died_of) && received().is_none() && start.elapsed() < PATIENCE
    {
        thread::sleep(Duration::from_millis(1));
    }
}

pub fn die_of(signal: i32) -> ! {
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    process::exit(128 + signal)
}

pub fn name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), String::from)
}

/// As under `nohup`.
pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action this only fills in `action`, which is plain numbers.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
