//! `relto cache stats`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use relto_engine::cache::Cache;
use relto_engine::cache::policy::Policy;
use relto_engine::cache::pruning::Amount;
use serde::Serialize;

use crate::report::counters::Counters;

/// Fields may be added, never changed.
#[derive(Serialize)]
pub struct Stats {
    version: u32,
    folder: String,
    entries: u64,
    bytes: u64,
    max_bytes: u64,
    read_only: bool,
    #[serde(flatten)]
    counters: Counters,
}

impl Stats {
    pub fn of(cache: &Cache, folder: &Path, policy: &Policy, read_only: bool) -> Self {
        let held = Amount::of(&cache.entries());
        Self {
            version: 1,
            folder: folder.to_string_lossy().into(),
            entries: held.files,
            bytes: held.bytes,
            max_bytes: cache.size_limit(policy, held),
            read_only,
            counters: counters_of(cache),
        }
    }

    pub fn text(&self) -> String {
        let Self { folder, counters, .. } = self;
        let by_reason = |counts: &BTreeMap<String, u64>| {
            let lines = counts.iter().map(|(reason, count)| format!("\n{count:>12}  {reason}"));
            format!("{}{}", counts.values().sum::<u64>(), lines.collect::<String>())
        };
        let share =
            100.0 * counters.hits as f64 / (counters.hits + counters.compiled).max(1) as f64;
        let saved = counters.estimated_seconds_saved;
        let rows = [
            ("Links", format!("{} ({} replayed)", counters.links, counters.replayed)),
            ("Passed through", by_reason(&counters.passthrough)),
            ("Hits", format!("{} ({share:.0}% of jobs)", counters.hits)),
            ("Compiled", counters.compiled.to_string()),
            ("Remote hits", counters.remote_hits.to_string()),
            ("Remote compiled", counters.remote_compiled.to_string()),
            ("Remote errors", counters.remote_errors.to_string()),
            ("Local only", by_reason(&counters.local_only)),
            ("Time saved", format!("{saved:.1} s of compiling (an estimate, against no cache)")),
        ];
        let rows = rows.map(|(name, value)| format!("{:17}{value}\n", format!("{name}:")));
        let held = entries(Amount { files: self.entries, bytes: self.bytes });
        let limit = ByteSize(self.max_bytes);
        format!("Folder: {folder}\nHolds:  {held}\nLimit:  {limit}\n\n{}", rows.concat())
    }
}

pub fn counters_of(cache: &Cache) -> Counters {
    cache.counters_path().map(|path| Counters::load(&path)).unwrap_or_default()
}

pub fn zero(cache: &Cache) -> Result<()> {
    if !cache.exists() {
        return Ok(());
    }
    let file = cache.counters().ok_or_else(|| anyhow!("the cache is read-only"));
    let reset = |file| Ok(Counters::update(file, |counters| *counters = Counters::default())?);
    file.and_then(reset).context("cannot reset the counters")
}

pub fn entries(amount: Amount) -> String {
    let noun = if amount.files == 1 { "entry" } else { "entries" };
    format!("{} {noun} ({})", amount.files, ByteSize(amount.bytes))
}
