//! Records how each job ended. Every result passes through here: checked, cached, delivered.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use index_vec::{IndexSlice, IndexVec};
use relto_base::digest::Digest;
use serde::{Deserialize, Serialize};

use crate::action_result::{ActionResult, Check, Cost};
use crate::cache::Cache;
use crate::executor::Executor;
use crate::job::{Entry, Job, JobId};
use crate::remote::SharedCache;

/// Takes each result as it arrives, on any thread.
pub type Deliver<'a> = &'a (dyn Fn(JobId, ActionResult) -> Result<()> + Sync);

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
    /// Why it could not be sent to the cluster.
    pub local_only: Option<&'static str>,
    pub diagnostics: Vec<u8>,
    pub cost: Cost,
    pub object_bytes: u64,
}

impl Outcome {
    /// Of a job that ended well, and printed nothing.
    pub fn silent(source: Source, seconds: f64, object_bytes: u64) -> Self {
        Self {
            source,
            has_failed: false,
            has_crashed: false,
            had_unfit_entry: false,
            local_only: None,
            diagnostics: Vec::new(),
            cost: Cost { seconds, peak_bytes: 0 },
            object_bytes,
        }
    }

    /// What relto says of its crash, without the back end's own words.
    pub fn crash_report(&self) -> String {
        let diagnostics = String::from_utf8_lossy(&self.diagnostics);
        diagnostics.rsplit("relto: error: ").next().unwrap_or_default().trim_end().into()
    }
}

pub struct Ledger<'a> {
    pub cache: &'a Cache,
    shared_cache: Option<&'a dyn SharedCache>,
    pub check: Check,
    pub jobs: &'a IndexSlice<JobId, [Job]>,
    pub executor: &'a dyn Executor,
    deliver: Deliver<'a>,
    outcomes: IndexVec<JobId, OnceLock<Outcome>>,
    had_entry: IndexVec<JobId, AtomicBool>,
    local_only: IndexVec<JobId, OnceLock<&'static str>>,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(
        cache: &'a Cache,
        shared_cache: Option<&'a dyn SharedCache>,
        check: Check,
        jobs: &'a IndexSlice<JobId, [Job]>,
        executor: &'a dyn Executor,
        deliver: Deliver<'a>,
    ) -> Self {
        Self {
            cache,
            shared_cache,
            check,
            jobs,
            executor,
            deliver,
            outcomes: jobs.iter().map(|_| OnceLock::new()).collect(),
            had_entry: jobs.iter().map(|_| AtomicBool::new(false)).collect(),
            local_only: jobs.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn open_jobs(&self) -> Vec<JobId> {
        self.jobs.indices().filter(|&job| self.outcomes[job].get().is_none()).collect()
    }

    /// Returns whether the local cache had it.
    pub fn take_cached(&self, job: JobId, source: Source) -> Result<bool> {
        let keys = &self.jobs[job].keys;
        let get = |key: &Digest| {
            let entry = self.cache.get(key)?;
            self.had_entry[job].fetch_or(Some(*key) == keys.tentative(), Ordering::Relaxed);
            Some(entry)
        };
        let found = keys.all().into_iter().find_map(|key| {
            let entry = get(&key)?;
            // An alias holds just the key that it stands for.
            let entry = <[u8; 32]>::try_from(&entry[..])
                .map_or(Some(entry), |target| get(&Digest(target)))?;
            keys.open(&key, entry).ok()
        });
        found.map_or(Ok(false), |result| self.accept(job, result, source).map(|()| true))
    }

    /// An entry that does not open is a miss.
    pub fn take_shared(&self, job: JobId, key: &Digest, entry: Vec<u8>) -> Result<()> {
        let keys = &self.jobs[job].keys;
        self.had_entry[job].fetch_or(Some(*key) == keys.tentative(), Ordering::Relaxed);
        let Ok(result) = keys.open(key, entry.clone()) else { return Ok(()) };
        self.cache.put(key, &entry);
        self.accept(job, result, Source::SharedCache)
    }

    pub(crate) fn keep_local(&self, job: JobId, reason: &'static str) {
        let _ = self.local_only[job].set(reason);
    }

    pub fn take_built(&self, job: JobId, result: ActionResult, source: Source) -> Result<()> {
        (self.check)(&result.object).with_context(|| {
            format!("the back end for {} wrote no valid object", self.jobs[job].name)
        })?;
        self.executor.check_inputs(job)?;
        self.jobs[job].keys.seal(&result).map(|entry| store(self.cache, self.shared_cache, entry));
        self.accept(job, result, source)
    }

    pub fn take_failure(
        &self,
        job: JobId,
        diagnostics: Vec<u8>,
        source: Source,
        has_crashed: bool,
    ) {
        let _ = self.outcomes[job].set(Outcome {
            source,
            has_failed: true,
            has_crashed,
            had_unfit_entry: false,
            local_only: None,
            diagnostics,
            cost: Cost::default(),
            object_bytes: 0,
        });
    }

    /// Of two racing results, the second is dropped.
    fn accept(&self, job: JobId, mut result: ActionResult, source: Source) -> Result<()> {
        let (diagnostics, object_bytes) =
            (std::mem::take(&mut result.diagnostics), result.object.len() as u64);
        let had_unfit_entry = !source.is_hit() && self.had_entry[job].load(Ordering::Relaxed);
        let outcome = Outcome {
            source,
            has_failed: false,
            has_crashed: false,
            had_unfit_entry,
            local_only: self.local_only[job].get().copied().filter(|_| !source.is_hit()),
            diagnostics,
            cost: result.cost,
            object_bytes,
        };
        if self.outcomes[job].set(outcome).is_ok() { (self.deliver)(job, result) } else { Ok(()) }
    }

    /// `None` for each job that is still open.
    pub(crate) fn close(self) -> IndexVec<JobId, Option<Outcome>> {
        self.outcomes.into_iter().map(OnceLock::into_inner).collect()
    }
}

/// Returns the key under which it now is.
pub fn store(cache: &Cache, shared_cache: Option<&dyn SharedCache>, entry: Entry) -> Digest {
    let Entry { key, alias, bytes } = entry;
    cache.put(&key, &bytes);
    alias.inspect(|alias| cache.put(alias, &key.0));
    if let Some(shared_cache) = shared_cache {
        let bytes: Arc<[u8]> = bytes.into();
        alias.into_iter().chain([key]).for_each(|key| shared_cache.publish(key, bytes.clone()));
    }
    key
}
