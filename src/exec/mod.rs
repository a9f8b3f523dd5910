//! Gets every job's product: from the local cache, the shared cache, or a back end somewhere.

pub mod backend;
pub mod batch;
mod cluster;
mod cores;
pub mod distributor;
mod ledger;
mod queue;
pub mod steps;
mod workers;

use std::path::Path;

use anyhow::Result;

use self::backend::Backend;
use self::distributor::Distributor;
pub use self::ledger::{Ledger, Outcome, Source};
use crate::cache::Cache;
use crate::job::Job;
use crate::job::product::Product;
use crate::remote::Remote;
use crate::report::timeline::Timeline;
use crate::settings::remote::Execution;
use crate::sys::threads;

/// What a link may use to get its jobs done.
pub struct Means<'a> {
    pub cache: &'a Cache,
    pub remote: Option<(&'a Remote, Execution)>,
    pub distributor: Option<&'a Distributor>,
    pub local_jobs: usize,
    pub memory: Option<u64>,
    pub scratch: &'a Path,
    pub timeline: &'a Timeline,
}

/// Takes each product as it arrives, on any thread.
pub type Deliver<'a> = &'a (dyn Fn(usize, Product) -> Result<()> + Sync);

/// A job that fails is an outcome. An error means that relto could not go on.
pub fn run(
    means: &Means,
    phase: &'static str,
    jobs: &[Job],
    backend: &dyn Backend,
    deliver: Deliver,
) -> Result<Vec<Outcome>> {
    let ledger = Ledger::new(means, jobs, backend, deliver);
    means.timeline.phase("cache", || {
        threads::map::<_, Result<()>>(means.local_jobs, jobs.len(), |job| {
            ledger.take_cached(job, Source::Cache).map(drop)
        })
    })?;
    if let Some((remote, _)) = means.remote.filter(|_| !ledger.open_jobs().is_empty()) {
        means.timeline.phase("shared cache", || cluster::take_shared(&ledger, remote))?;
    }
    if let Some(distributor) = means.distributor.filter(|_| !ledger.open_jobs().is_empty()) {
        means.timeline.phase("distributor", || distributor.run(&ledger))?;
    }
    if !ledger.open_jobs().is_empty() {
        means.timeline.phase(phase, || workers::run(&ledger))?;
    }
    Ok(ledger.close())
}

/// Whether this link could have a second core right now. A jobserver cannot tell without waiting.
pub fn has_spare_core(local_jobs: usize) -> bool {
    local_jobs > 1 && crate::sys::jobserver::inherited().is_none() && {
        let mut cores = cores::Cores::new(local_jobs, std::time::Duration::from_secs(1));
        cores.try_take().is_some() && cores.try_take().is_some()
    }
}
