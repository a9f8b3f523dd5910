//! What the scheduler's threads share, and the claims by which two links never compile one job.

use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashSet;
use relto_base::os::child::Stop;
use relto_base::os::leases::Leases;
use relto_base::threads::{lock, without_panic};

use super::cores::Cores;
use super::queue::{Queue, State};
use crate::job::JobId;
use crate::ledger::{Ledger, Source};
use crate::remote::Outcome;

/// What local jobs may use.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub local_jobs: usize,
    /// `None` for what the machine has free.
    pub memory: Option<u64>,
    pub scratch: &'a Path,
}

/// From the cluster.
pub type Reply = (JobId, Outcome);

/// How often locks held by other processes are tried again.
pub const TICK: Duration = Duration::from_millis(10);

pub struct SchedulerState {
    pub queue: Queue,
    /// Jobs that the cluster may stop working on.
    pub finished_here: Vec<JobId>,
    pub cores: Cores,
    pub stops: Vec<Stop>,
    pub crashed: HashSet<JobId>,
    /// A worker has been asked to give its core to another link.
    pub is_yielding: bool,
    pub error: Option<anyhow::Error>,
}

impl SchedulerState {
    pub fn is_over(&self) -> bool {
        self.error.is_some() || self.queue.unfinished() == 0
    }
}

pub struct Scheduler<'a> {
    pub ledger: &'a Ledger<'a>,
    pub limits: Limits<'a>,
    pub state: Mutex<SchedulerState>,
    pub changed: Condvar,
    /// Held by the one idle worker that looks for a batch, so that many idle ones cost nothing.
    pub seeker: Mutex<()>,
    pub claims: Option<Leases>,
    /// After this, a job that another link has claimed is compiled here too.
    pub claims_expire: Instant,
    pub news: mpsc::Sender<Option<Reply>>,
}

impl Scheduler<'_> {
    pub fn state(&self) -> MutexGuard<'_, SchedulerState> {
        lock(&self.state)
    }

    /// An error or a panic on one thread stops them all.
    pub fn guarded(&self, work: impl FnOnce() -> Result<()>) {
        if let Err(error) = without_panic(work) {
            let mut state = self.state();
            state.error.get_or_insert(error);
            state.stops.iter().for_each(Stop::raise);
        }
        self.changed.notify_all();
        let _ = self.news.send(None);
    }

    /// Moves a job on, and stops a worker that was running it and has nothing else.
    pub fn set(&self, job: JobId, next: State) {
        let mut state = self.state();
        if let Some(worker) =
            state.queue.set(job, next).filter(|&worker| !state.queue.has_jobs(worker))
        {
            state.stops[worker].raise();
        }
        self.unclaim(job);
        self.changed.notify_all();
    }

    fn claim_number(&self, job: JobId) -> Option<(&Leases, u64)> {
        Some((self.claims.as_ref()?, self.ledger.jobs[job].keys.all().first()?.prefix()))
    }

    /// Returns whether this link should compile the job. If not, it is done or claimed.
    pub fn claim(&self, job: JobId) -> Result<bool> {
        let is_ours = self.claim_number(job).is_none_or(|(claims, number)| claims.try_take(number));
        let state = if self.ledger.take_cached(job, Source::OtherLink)? {
            State::Done
        } else if is_ours || Instant::now() >= self.claims_expire {
            return Ok(true);
        } else {
            State::Claimed
        };
        self.set(job, state);
        Ok(false)
    }

    pub fn unclaim(&self, job: JobId) {
        self.claim_number(job).inspect(|(claims, number)| claims.release(*number));
    }

    pub fn watch_claims(&self) -> Result<()> {
        // Testing a lock walks all of the file's locks, so a long list is sampled at both ends.
        const SAMPLE: usize = 32;
        let claimed: Vec<JobId> = self.state().queue.jobs_in(State::Claimed).collect();
        let is_held = |job: JobId| {
            self.claim_number(job).is_some_and(|(claims, number)| claims.is_held_by_another(number))
        };
        let ends = claimed
            .iter()
            .enumerate()
            .filter(|(at, _)| *at < SAMPLE || at + SAMPLE >= claimed.len());
        for (_, &job) in
            ends.filter(|(_, job)| !is_held(**job) || Instant::now() >= self.claims_expire)
        {
            let is_done = self.ledger.take_cached(job, Source::OtherLink)?;
            self.set(job, if is_done { State::Done } else { State::Pending });
        }
        Ok(())
    }
}
