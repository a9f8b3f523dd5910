//! Hands jobs to a REAPI cluster, and takes back those it does not finish.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use anyhow::Result;

use super::backend::Place;
use super::queue::State;
use super::workers::Scheduler;
use super::{Ledger, Source, steps};
use crate::remote::{Outcome, Remote};
use crate::settings::remote::Execution;
use crate::sys::threads;

pub type Reply = (usize, Outcome);

/// Asks the shared cache for every job that is still open, all at once.
pub fn take_shared(ledger: &Ledger, remote: &Remote) -> Result<()> {
    let wanted = ledger
        .open_jobs()
        .into_iter()
        .flat_map(|job| ledger.jobs[job].keys.all().map(move |key| (job, key)));
    let (jobs, keys): (Vec<_>, Vec<_>) = wanted.unzip();
    let entries: Vec<_> = remote.lookup(&keys).into_iter().map(std::sync::Mutex::new).collect();
    threads::map(ledger.means.local_jobs, entries.len(), |at| {
        let entry = threads::lock(&entries[at]).take();
        entry.map_or(Ok(()), |entry| ledger.take_shared(jobs[at], &keys[at], entry))
    })
}

pub(super) struct Cluster<'a> {
    scheduler: &'a Scheduler<'a>,
    unsent: VecDeque<usize>,
    /// When each was sent.
    sent: HashMap<usize, Instant>,
    has_doubted: bool,
}

impl<'a> Cluster<'a> {
    /// Sets aside the cluster's jobs. With both places, local cores keep the costliest.
    pub fn new(scheduler: &'a Scheduler<'a>, local_workers: usize) -> Self {
        let mut board = scheduler.board();
        let (kept, state) = match scheduler.ledger.means.remote {
            Some((_, Execution::Remote)) => (0, State::Remote),
            Some((_, Execution::Both)) => (local_workers, State::Raceable),
            _ => (usize::MAX, State::Pending),
        };
        let unsent: VecDeque<usize> = board.queue.jobs_in(State::Pending).skip(kept).collect();
        unsent.iter().for_each(|&job| _ = board.queue.set(job, state));
        Self { scheduler, unsent, sent: HashMap::new(), has_doubted: false }
    }

    fn remote(&self) -> &'a Remote {
        self.scheduler.ledger.means.remote.expect("jobs are set aside only for a remote").0
    }

    fn is_left_to_cluster(&self, job: usize) -> bool {
        matches!(self.scheduler.board().queue.state(job), State::Remote | State::Raceable)
    }

    /// Returns whether there was a job to send.
    pub fn submit_next(&mut self) -> Result<bool> {
        // Each job sent holds a claim, and the kernel walks all claims to take or drop one.
        if self.unsent.is_empty() || self.sent.len() >= self.remote().most_jobs() {
            return Ok(false);
        }
        let Some(job) = self.unsent.pop_front() else { return Ok(false) };
        if !self.is_left_to_cluster(job) {
            return Ok(true);
        }
        match self.scheduler.ledger.backend.portable(job, Place::Cluster)? {
            None => self.take_back(job, State::Pending),
            Some(portable) if self.scheduler.claim(job)? => {
                let news = self.scheduler.news.clone();
                self.sent.insert(job, Instant::now());
                self.remote().execute(
                    job,
                    portable,
                    Box::new(move |outcome| _ = news.send(Some((job, outcome)))),
                );
            }
            Some(_) => {}
        }
        Ok(true)
    }

    pub fn receive(&mut self, (job, outcome): Reply) -> Result<()> {
        let (ledger, Some(sent)) = (self.scheduler.ledger, self.sent.remove(&job)) else {
            return Ok(());
        };
        let Outcome::Finished(finished) = outcome else {
            self.take_back(job, State::Pending);
            return Ok(());
        };
        ledger.note_run(job, "remote".into(), sent);
        match steps::product_of(finished) {
            Ok(product) => {
                ledger.take_built(job, product, Source::Cluster)?;
                self.scheduler.set(job, State::Done);
            }
            Err(doubt) => {
                if doubt == steps::Doubt::NoObject {
                    let name = &ledger.jobs[job].name;
                    ledger.means.timeline.warn_once("cluster", format!("the cluster returned no valid object for {name}, so it was compiled here"));
                }
                // A retry repeats the thin link for one job, so any more go where batches can take them.
                let is_first = !std::mem::replace(&mut self.has_doubted, true);
                let state =
                    if is_first { State::Retry { is_exclusive: false } } else { State::Pending };
                self.take_back(job, state);
            }
        }
        Ok(())
    }

    fn take_back(&self, job: usize, state: State) {
        let mut board = self.scheduler.board();
        if matches!(board.queue.state(job), State::Remote | State::Raceable) {
            board.queue.set(job, state);
        }
    }

    /// Cancels what a local core finished first.
    pub fn cancel_finished(&mut self) {
        let finished = std::mem::take(&mut self.scheduler.board().finished_here);
        for job in
            finished.into_iter().filter(|job| self.sent.remove(job).is_some()).collect::<Vec<_>>()
        {
            self.remote().cancel(job);
        }
    }
}
