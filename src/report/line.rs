//! The line of JSON that each link appends to `RELTO_REPORT`. Fields may be added, never changed.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use relto_engine::ledger::Source;
use serde::{Deserialize, Serialize};

use super::reason::Reason;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Thin,
    Full,
    Distribute,
    #[default]
    Passthrough,
}

/// How much relto did for a link.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    /// No input had changed, so lld did not run.
    Replay,
    /// lld went by its own keys.
    Direct,
    /// relto looked for results under its own.
    Search,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub mode: Mode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason_kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    /// The cache folder that lld was given, if it records that in a PDB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lld_cache: Option<String>,
    /// The option under which every module is keyed on all of those that it imports from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import_key_off: Option<String>,
    /// Why partitions do not run the optimiser's tail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail_off: Option<String>,
    pub jobs: usize,
    pub hits: usize,
    pub compiled: usize,
    pub remote: usize,
    /// How many could not be sent to it.
    pub local_only: usize,
    /// The first thing that went wrong with the remote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_error: Option<String>,
    pub extracted: usize,
    pub output: String,
    /// Unknown for a link that relto hands to plain lld.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub seconds: f64,
    /// Of relto itself, without lld or any back end.
    pub peak_bytes: u64,
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    pub phases: BTreeMap<String, f64>,
    pub warnings: Vec<String>,
    /// Why some code could not be cut into partitions.
    pub kept_together: Vec<String>,
    /// The jobs, in link order.
    pub modules: Vec<JobLine>,
}

#[derive(Serialize, Deserialize)]
pub struct JobLine {
    pub name: String,
    pub hit: bool,
    pub source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<Reason>,
    /// What makes this one module keyed on all of those that it imports from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub import_key_off: Option<String>,
    /// For a miss, what differs from the link for which the same module was last compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub differs: Option<String>,
    /// Why it could not be sent to the cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local_only: Option<String>,
    pub size: u64,
    pub object_bytes: u64,
    /// What it took when it was compiled, in this link or an earlier one.
    pub seconds: f64,
}

impl Report {
    pub fn count_jobs(&mut self) {
        self.jobs = self.modules.len();
        self.hits = self.modules.iter().filter(|job| job.hit).count();
        self.compiled = self.jobs - self.hits;
        self.remote = self.modules.iter().filter(|job| job.source == Source::Cluster).count();
        self.local_only = self.modules.iter().filter(|job| job.local_only.is_some()).count();
    }

    /// In one write, so that the lines of concurrent links do not mix.
    pub fn append_to(&self, path: &Path) -> Result<()> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        let written = OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)
            .and_then(|mut file| file.write_all(&line));
        written.with_context(|| format!("cannot write the report to {}", path.display()))
    }
}
