//! What a link tells of its progress, as `tracing` spans and events. The `relto` package listens.

use std::time::Instant;

use tracing::field::Empty;
use tracing::{Span, info, info_span, warn};

/// The lane of the link's own steps, which follow one another.
pub const PHASES: &str = "link";

/// Runs one of those steps. Its name appears in reports and traces.
pub fn phase<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let _open = info_span!(parent: None, "phase", lane = PHASES, name);
    work()
}

/// Work beside the phases, such as a job or a transfer. It leaves no trace unless it is ended.
pub struct Activity(Span);

impl Activity {
    pub fn begin(lane: &str) -> Self {
        Self(info_span!(parent: None, "activity", lane, name = Empty))
    }

    /// A batch learns only now which job it was running.
    pub fn end(&mut self, name: &str) {
        std::mem::replace(&mut self.0, Span::none()).record("name", name);
    }
}

/// Work that another process did, at times that could only be worked out afterwards.
pub fn past_activity(lane: &str, name: &str, start: Instant, end: Instant) {
    let [began, ended] = [start, end].map(|time| time.elapsed().as_secs_f64());
    info!(lane, name, began, ended);
}

/// Of the current phase's jobs.
pub fn progress(finished: usize, total: usize) {
    info!(progress = format!(" {finished}/{total}"));
}

/// Shown to the user, and kept in the report.
pub fn warn(warning: impl AsRef<str>) {
    warn!(warning = warning.as_ref());
}

/// Only a link's first warning on a topic is given.
pub fn warn_once(topic: &str, warning: impl AsRef<str>) {
    warn!(topic, warning = warning.as_ref());
}

/// Passes on to standard error what another program printed.
pub fn relay(diagnostics: &[u8]) {
    info!(relayed = diagnostics);
}
