//! Totals over many links: the cache's statistics, and those of one `relto run`.
//!
//! Each is a file with one JSON object, which a link rewrites under a lock.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use relto_base::env::variable;
use relto_base::os::files;
use relto_engine::ledger::Source;
use serde::{Deserialize, Serialize};

use super::line::{Mode, Report, Route};
use super::passthrough::{NO_LTO, Passthrough};

/// The variable by which `relto run` names its file to the build's links.
pub const OF_RUN: &str = "RELTO_RUN";
/// The lock is held for microseconds, so a holder that takes this long has been suspended.
const PATIENCE: Duration = Duration::from_secs(2);

/// Fields may be added, never changed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    /// With those that were passed through.
    pub links: u64,
    pub replayed: u64,
    pub hits: u64,
    pub compiled: u64,
    /// By `reason_kind`.
    pub passthrough: BTreeMap<String, u64>,
    pub remote_hits: u64,
    pub remote_compiled: u64,
    /// Links in which the server failed, once or more.
    pub remote_errors: u64,
    /// Jobs that no cluster could be sent, by reason.
    pub local_only: BTreeMap<String, u64>,
    /// What the hits took when they were compiled.
    pub estimated_seconds_saved: f64,
    /// Why LTO was last left to another program, if it was.
    pub last_reason: Option<String>,
}

impl Counters {
    pub fn add(&mut self, report: &Report) {
        self.links += 1;
        self.replayed += u64::from(report.route == Some(Route::Replay));
        self.hits += report.hits as u64;
        self.compiled += report.compiled as u64;
        self.remote_compiled += report.remote as u64;
        self.remote_errors += u64::from(report.remote_error.is_some());
        for job in &report.modules {
            self.remote_hits += u64::from(job.source == Source::SharedCache);
            self.estimated_seconds_saved += if job.hit { job.seconds } else { 0.0 };
            if let Some(reason) = &job.local_only {
                *self.local_only.entry(reason.clone()).or_default() += 1;
            }
        }
        if let (Mode::Passthrough, Some(kind)) = (report.mode, &report.reason_kind) {
            *self.passthrough.entry(kind.clone()).or_default() += 1;
            // A link with no bitcode has more to its reason only if GCC's LTO is the cause.
            let is_plain = report.reason == Some(Passthrough::NoBitcode.to_string());
            if !is_plain && kind != NO_LTO[1] {
                self.last_reason.clone_from(&report.reason);
            }
        }
    }

    pub fn accelerated(&self) -> u64 {
        self.links.saturating_sub(self.passthrough.values().sum())
    }

    /// The links that had LTO to do, and went to plain lld.
    pub fn lost(&self) -> u64 {
        let counts = self.passthrough.iter().filter(|(kind, _)| !NO_LTO.contains(&kind.as_str()));
        counts.map(|(_, count)| count).sum()
    }

    /// All zero if the file is missing or damaged.
    pub fn load(path: &Path) -> Self {
        let read = |file: File| {
            files::lock_within(&file, PATIENCE);
            Self::read(&file).0
        };
        File::open(path).map(read).unwrap_or_default()
    }

    /// With the file's size.
    fn read(mut file: &File) -> (Self, usize) {
        let mut text = Vec::new();
        let _ = file.read_to_end(&mut text);
        (serde_json::from_slice(&text).unwrap_or_default(), text.len())
    }

    pub fn update(file: File, change: impl FnOnce(&mut Self)) -> io::Result<()> {
        if !files::lock_within(&file, PATIENCE) {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        let (mut counters, size) = Self::read(&file);
        change(&mut counters);
        // In one write that covers the old text, so that a killed link leaves it whole.
        let mut text = serde_json::to_vec(&counters)?;
        text.resize(text.len().max(size), b' ');
        file.write_all_at(&text, 0)
    }

    /// Those of each `relto run` above this process.
    pub fn update_runs(change: impl Fn(&mut Self)) {
        for path in variable(OF_RUN).iter().flat_map(std::env::split_paths) {
            let file = File::options().read(true).write(true).open(path);
            let _ = file.and_then(|file| Self::update(file, &change));
        }
    }
}
