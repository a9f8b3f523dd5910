//! Circuit breakers, so that a link pays for a sick server once and not once per job.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use relto_base::threads::lock;
use tokio::sync::watch;
use tokio::time::Instant;

use super::fault::{Fault, Result};

/// Failures in a row after which a kind of work is given up.
const STRIKES: u32 = 8;

/// Whether the server is worth talking to at all.
#[derive(Default)]
pub struct Health {
    /// When any request last made headway.
    pub progress: Progress,
    first_fault: OnceLock<Fault>,
    closed: Flag,
}

impl Health {
    /// Records a fault that cost the link something. Only the first is kept.
    pub fn warn(&self, fault: &Fault) {
        if !self.closed.is_raised() {
            self.first_fault.get_or_init(|| fault.clone());
        }
    }

    pub fn first_fault(&self) -> Option<&Fault> {
        self.first_fault.get()
    }

    /// Gives the server up for the rest of the link.
    pub fn trip(&self, fault: &Fault) {
        self.warn(fault);
        self.close();
    }

    pub fn close(&self) {
        self.closed.raise();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_raised()
    }

    /// Runs `work`, unless or until the server is given up.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.closed.raised() => {
                let cause = self.first_fault().cloned().map(Fault::settled);
                Err(cause.unwrap_or_else(|| Fault::local("the link has ended")))
            }
            result = work => result,
        }
    }
}

/// Whether one kind of work, such as executing or publishing, is worth attempting.
#[derive(Default)]
pub struct Gate {
    strikes: AtomicU32,
    pub shut: Flag,
}

impl Gate {
    pub fn record<T>(&self, result: &Result<T>) {
        match result {
            Ok(_) => self.strikes.store(0, Relaxed),
            Err(fault) => {
                if fault.is_refusal() || self.strikes.fetch_add(1, Relaxed) + 1 >= STRIKES {
                    self.shut.raise();
                }
            }
        }
    }
}

/// A condition that becomes true once, and can be awaited.
#[derive(Default)]
pub struct Flag(watch::Sender<bool>);

impl Flag {
    pub fn raise(&self) {
        self.0.send_if_modified(|raised| !std::mem::replace(raised, true));
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn raised(&self) {
        let _ = self.0.subscribe().wait_for(|&raised| raised).await;
    }
}

/// Counts unfinished tasks.
#[derive(Default)]
pub struct Pending(watch::Sender<()>);

impl Pending {
    /// The task is unfinished until the result is dropped.
    pub fn begin(&self) -> watch::Receiver<()> {
        self.0.subscribe()
    }

    pub async fn drained(&self) {
        self.0.closed().await;
    }
}

/// When something last made headway.
#[derive(Clone)]
pub struct Progress(Arc<Mutex<Instant>>);

impl Default for Progress {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }
}

impl Progress {
    pub fn mark(&self) {
        *lock(&self.0) = Instant::now();
    }

    pub fn last(&self) -> Instant {
        *lock(&self.0)
    }
}
