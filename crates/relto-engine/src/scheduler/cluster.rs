//! Hands jobs to a cluster, and takes back those it does not finish.

use std::collections::{HashMap, VecDeque};

use anyhow::Result;
use relto_base::trace::{self, Activity};

use super::queue::State;
use super::state::{Reply, Scheduler};
use crate::action_result::ActionResult;
use crate::executor::Place;
use crate::job::JobId;
use crate::ledger::Source;
use crate::local;
use crate::remote::{Execution, Outcome, RemoteExecutor};

pub struct Cluster<'a> {
    scheduler: &'a Scheduler<'a>,
    remote: Option<&'a dyn RemoteExecutor>,
    unsent: VecDeque<JobId>,
    sent: HashMap<JobId, Activity>,
    has_doubted: bool,
}

impl<'a> Cluster<'a> {
    /// Sets aside the cluster's jobs. With both places, local cores keep the costliest.
    pub fn new(
        scheduler: &'a Scheduler<'a>,
        remote: Option<(&'a dyn RemoteExecutor, Execution)>,
        local_workers: usize,
    ) -> Self {
        let queue = &mut scheduler.state().queue;
        let (kept, state) = match remote {
            Some((_, Execution::Remote)) => (0, State::Remote),
            Some((_, Execution::Both)) => (local_workers, State::Raceable),
            _ => (usize::MAX, State::Pending),
        };
        let mut unsent: VecDeque<JobId> = queue.jobs_in(State::Pending).skip(kept).collect();
        if !unsent.is_empty() && remote.is_some_and(|(remote, _)| !remote.takes_jobs()) {
            unsent.clear();
        }
        unsent.iter().for_each(|&job| _ = queue.set(job, state));
        Self {
            scheduler,
            remote: remote.map(|(remote, _)| remote),
            unsent,
            sent: HashMap::new(),
            has_doubted: false,
        }
    }

    fn remote(&self) -> &'a dyn RemoteExecutor {
        self.remote.expect("jobs are set aside only for a remote")
    }

    fn is_left_to_cluster(&self, job: JobId) -> bool {
        matches!(self.scheduler.state().queue.state(job), State::Remote | State::Raceable)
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
        match self.scheduler.ledger.executor.action(job, Place::Cluster)? {
            Err(reason) => {
                self.scheduler.ledger.keep_local(job, reason);
                self.take_back(job, State::Pending);
            }
            Ok(action) if self.scheduler.claim(job)? => {
                let news = self.scheduler.news.clone();
                self.sent.insert(job, Activity::begin("remote"));
                self.remote().execute(
                    job,
                    action,
                    Box::new(move |outcome| _ = news.send(Some((job, outcome)))),
                );
            }
            Ok(_) => {}
        }
        Ok(true)
    }

    pub fn receive(&mut self, (job, outcome): Reply) -> Result<()> {
        let (ledger, Some(mut sent)) = (self.scheduler.ledger, self.sent.remove(&job)) else {
            return Ok(());
        };
        let Outcome::Finished(mut finished) = outcome else {
            self.take_back(job, State::Pending);
            return Ok(());
        };
        sent.end(&ledger.jobs[job].name);
        let diagnostics = ledger.executor.excuse(job, &mut finished);
        match local::result_of(finished, ledger.check) {
            Ok(result) => {
                ledger.take_built(job, ActionResult { diagnostics, ..result }, Source::Cluster)?;
                self.scheduler.set(job, State::Done);
            }
            Err(doubt) => {
                if doubt == local::Doubt::NoObject {
                    let name = &ledger.jobs[job].name;
                    trace::warn_once(
                        "cluster",
                        format!(
                            "the cluster returned no valid object for {name}, so it was compiled here"
                        ),
                    );
                } else {
                    ledger.keep_local(job, "it printed a message on the cluster");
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

    fn take_back(&self, job: JobId, state: State) {
        let queue = &mut self.scheduler.state().queue;
        if matches!(queue.state(job), State::Remote | State::Raceable) {
            queue.set(job, state);
        }
    }

    /// Cancels what a local core finished first.
    pub fn cancel_finished(&mut self) {
        let finished = std::mem::take(&mut self.scheduler.state().finished_here);
        for job in
            finished.into_iter().filter(|job| self.sent.remove(job).is_some()).collect::<Vec<_>>()
        {
            self.remote().cancel(job);
        }
    }
}
