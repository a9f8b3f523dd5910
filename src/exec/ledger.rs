//! Records how each job ended. Every product passes through here: checked, cached, delivered.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::{Deliver, Means};
use crate::digest::Digest;
use crate::job::product::Product;
use crate::job::{Cost, Job};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Cache,
    SharedCache,
    OtherLink,
    Local,
    Cluster,
    Distributor,
}

impl Source {
    pub fn is_hit(self) -> bool {
        matches!(self, Source::Cache | Source::SharedCache | Source::OtherLink)
    }
}

pub struct Outcome {
    pub source: Source,
    pub has_failed: bool,
    /// It failed by dying of a signal.
    pub has_crashed: bool,
    /// The cache had an entry that could not be brought up to date.
    pub had_unfit_entry: bool,
    pub printed: Vec<u8>,
    pub cost: Cost,
    pub object_bytes: u64,
}

pub struct Ledger<'a> {
    pub means: &'a Means<'a>,
    pub jobs: &'a [Job],
    pub backend: &'a dyn Backend,
    deliver: Deliver<'a>,
    outcomes: Vec<OnceLock<Outcome>>,
    had_entry: Vec<AtomicBool>,
}

impl<'a> Ledger<'a> {
    pub fn new(
        means: &'a Means<'a>,
        jobs: &'a [Job],
        backend: &'a dyn Backend,
        deliver: Deliver<'a>,
    ) -> Self {
        Self {
            means,
            jobs,
            backend,
            deliver,
            outcomes: jobs.iter().map(|_| OnceLock::new()).collect(),
            had_entry: jobs.iter().map(|_| AtomicBool::new(false)).collect(),
        }
    }

    pub fn open_jobs(&self) -> Vec<usize> {
        (0..self.jobs.len()).filter(|&job| self.outcomes[job].get().is_none()).collect()
    }

    /// Returns whether the local cache had it.
    pub fn take_cached(&self, job: usize, source: Source) -> Result<bool> {
        let get = |key: &Digest| {
            let entry = self.means.cache.get(key)?;
            self.had_entry[job]
                .fetch_or(Some(*key) == self.jobs[job].keys.loose, Ordering::Relaxed);
            Some(entry)
        };
        let found = self.jobs[job].keys.find(get);
        found.map_or(Ok(false), |product| self.accept(job, product, source).map(|()| true))
    }

    /// An entry that does not open is a miss.
    pub fn take_shared(&self, job: usize, key: &Digest, entry: Vec<u8>) -> Result<()> {
        let Ok(product) = self.jobs[job].keys.open(key, entry.clone()) else { return Ok(()) };
        self.means.cache.put(key, &entry);
        self.accept(job, product, Source::SharedCache)
    }

    pub fn take_built(&self, job: usize, product: Product, source: Source) -> Result<()> {
        product.check().with_context(|| {
            format!("the back end for {} wrote no valid object", self.jobs[job].name)
        })?;
        self.backend.check_inputs(job)?;
        let keys = &self.jobs[job].keys;
        if let Some((key, entry)) = keys.seal(&product) {
            self.means.cache.put(&key, &entry);
            keys.alias(&key).inspect(|alias| self.means.cache.put(alias, &key.0));
            if let Some((remote, _)) = self.means.remote {
                let entry: std::sync::Arc<[u8]> = entry.into();
                keys.alias(&key)
                    .into_iter()
                    .chain([key])
                    .for_each(|key| remote.publish(key, entry.clone()));
            }
        }
        self.accept(job, product, source)
    }

    pub fn take_failure(&self, job: usize, printed: Vec<u8>, source: Source, has_crashed: bool) {
        let _ = self.outcomes[job].set(Outcome {
            source,
            has_failed: true,
            has_crashed,
            had_unfit_entry: false,
            printed,
            cost: Cost::default(),
            object_bytes: 0,
        });
    }

    /// Shows a job's run in traces. Returns when it ended, which is now.
    pub fn note_run(&self, job: usize, lane: String, start: Instant) -> Instant {
        let end = Instant::now();
        self.means.timeline.add(lane, &self.jobs[job].name, start, end);
        end
    }

    /// Of two racing results, the second is dropped.
    fn accept(&self, job: usize, mut product: Product, source: Source) -> Result<()> {
        let (printed, object_bytes) =
            (std::mem::take(&mut product.printed), product.object.len() as u64);
        let had_unfit_entry = !source.is_hit() && self.had_entry[job].load(Ordering::Relaxed);
        let outcome = Outcome {
            source,
            has_failed: false,
            has_crashed: false,
            had_unfit_entry,
            printed,
            cost: product.cost,
            object_bytes,
        };
        if self.outcomes[job].set(outcome).is_ok() { (self.deliver)(job, product) } else { Ok(()) }
    }

    pub fn close(self) -> Vec<Outcome> {
        self.outcomes
            .into_iter()
            .map(|outcome| outcome.into_inner().expect("every job has ended"))
            .collect()
    }
}
