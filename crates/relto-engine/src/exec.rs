//! The order in which results are sought.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use index_vec::{IndexSlice, IndexVec};
use relto_base::threads;
use relto_base::trace::phase;

use crate::action_result::Check;
use crate::cache::Cache;
use crate::executor::Executor;
use crate::job::{Job, JobId};
use crate::ledger::{Deliver, Ledger, Outcome, Source};
use crate::remote::{Execution, RemoteExecutor, SharedCache};
use crate::scheduler::{self, Limits};

/// What a link may use to get its jobs done.
#[derive(Clone, Copy)]
pub struct ExecContext<'a> {
    pub cache: &'a Cache,
    pub shared_cache: Option<&'a dyn SharedCache>,
    pub cluster: Option<(&'a dyn RemoteExecutor, Execution)>,
    pub distributor: Option<&'a dyn Distributor>,
    pub limits: Limits<'a>,
    pub check: Check,
}

/// Takes all the jobs that missed at once, and schedules them its own way.
pub trait Distributor: Sync {
    /// Any job that it leaves open is run as if there were no distributor.
    fn run(&self, ledger: &Ledger, scratch: &Path) -> Result<()>;
}

/// `name` is that of the phase in which jobs run. A job that fails is an outcome. An error means
/// that relto could not go on.
pub fn run(
    context: &ExecContext,
    name: &str,
    jobs: &IndexSlice<JobId, [Job]>,
    executor: &dyn Executor,
    deliver: Deliver,
) -> Result<IndexVec<JobId, Outcome>> {
    let ExecContext { cache, shared_cache, cluster, distributor, limits, check } = *context;
    let ledger = Ledger::new(cache, shared_cache, check, jobs, executor, deliver);
    let has_open_jobs = || !ledger.open_jobs().is_empty();
    take_cached(&ledger, limits.local_jobs)?;
    if let Some(shared_cache) = shared_cache.filter(|_| has_open_jobs()) {
        phase("shared cache", || take_shared(&ledger, shared_cache, limits.local_jobs))?;
    }
    if let Some(distributor) = distributor.filter(|_| has_open_jobs()) {
        phase("distributor", || distributor.run(&ledger, limits.scratch))?;
    }
    if has_open_jobs() {
        phase(name, || scheduler::run(&ledger, limits, cluster))?;
    }
    Ok(ledger.close().into_iter().map(|outcome| outcome.expect("every job has ended")).collect())
}

/// As `run`, but it asks only the local cache. A job that misses has no outcome.
pub fn find(
    context: &ExecContext,
    jobs: &IndexSlice<JobId, [Job]>,
    executor: &dyn Executor,
    deliver: Deliver,
) -> Result<IndexVec<JobId, Option<Outcome>>> {
    let ledger = Ledger::new(context.cache, None, context.check, jobs, executor, deliver);
    take_cached(&ledger, context.limits.local_jobs).map(|()| ledger.close())
}

fn take_cached(ledger: &Ledger, threads: usize) -> Result<()> {
    let take = |job, _: &Job| ledger.take_cached(job, Source::Cache).map(drop);
    phase("cache", || threads::map_each(threads, ledger.jobs, take))
}

/// Asks for each open job's likeliest key, all at once, and then for the rest of those that missed.
fn take_shared(ledger: &Ledger, shared_cache: &dyn SharedCache, threads: usize) -> Result<()> {
    let mut rounds = [0..1, 1..usize::MAX].into_iter();
    rounds.try_for_each(|ranks| take_shared_by(ledger, shared_cache, threads, ranks))
}

fn take_shared_by(
    ledger: &Ledger,
    shared_cache: &dyn SharedCache,
    threads: usize,
    ranks: Range<usize>,
) -> Result<()> {
    let keys_of = |job: JobId| {
        let keys = ledger.jobs[job].keys.all().into_iter().take(ranks.end).skip(ranks.start);
        keys.map(move |key| (job, key))
    };
    let (jobs, keys): (Vec<_>, Vec<_>) = ledger.open_jobs().into_iter().flat_map(keys_of).unzip();
    let entries: Vec<_> = shared_cache.lookup(&keys).into_iter().map(Mutex::new).collect();
    threads::map(threads, entries.len(), |at| {
        let entry = threads::lock(&entries[at]).take();
        entry.map_or(Ok(()), |entry| ledger.take_shared(jobs[at], &keys[at], entry))
    })
}
