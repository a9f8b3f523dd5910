//! A local worker: it waits for a batch and a core, runs the batch, and judges each attempt.

use std::sync::PoisonError;

use anyhow::{Result, bail, ensure};
use relto_base::os::child::{Stop, Stopped};
use relto_base::os::signals::SIGKILL;
use relto_base::os::{memory, signals};
use relto_base::threads::lock;
use relto_base::trace::{self, Activity};

use super::cores::Permit;
use super::queue::{Share, State};
use super::state::{Scheduler, TICK};
use crate::executor::{Attempt, Batch, Crash};
use crate::job::JobId;
use crate::ledger::Source;

impl Scheduler<'_> {
    pub fn work(&self, worker: usize) -> Result<()> {
        while let Some((share, permit, stop)) = self.next_batch(worker) {
            let result = self.run_batch(worker, share, &stop);
            let mut state = self.state();
            state.queue.release(worker).into_iter().for_each(|job| self.unclaim(job));
            state.cores.give_back(permit);
            state.is_yielding = false;
            self.changed.notify_all();
            // Being stopped makes a batch fail, and is no fault.
            result.or_else(|error| {
                if stop.is_raised() && error.is::<Stopped>() { Ok(()) } else { Err(error) }
            })?;
        }
        Ok(())
    }

    fn next_batch(&self, worker: usize) -> Option<(Share, Permit, Stop)> {
        let _seeking = lock(&self.seeker);
        let mut state = self.state();
        while !state.is_over() && signals::received().is_none() {
            let free_memory =
                || if self.limits.memory.is_some() { u64::MAX } else { memory::available() };
            match state.queue.propose(state.cores.are_scarce(), free_memory) {
                None => state.cores.stop_asking(),
                Some(share) => {
                    if let Some(permit) = state.cores.try_take() {
                        state.queue.assign(worker, &share.jobs);
                        state.stops[worker] = Stop::default();
                        return Some((share, permit, state.stops[worker].clone()));
                    }
                }
            }
            state =
                self.changed.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    fn run_batch(&self, worker: usize, share: Share, stop: &Stop) -> Result<()> {
        let mut jobs = Vec::new();
        for job in share.jobs {
            jobs.extend(self.claim(job)?.then_some(job));
        }
        if jobs.is_empty() {
            return Ok(());
        }
        let folder = tempfile::Builder::new().prefix("job").tempdir_in(self.limits.scratch)?;
        let lane = format!("local {}", worker + 1);
        let (mut activity, mut reports) = (Activity::begin(&lane), 0);
        let mut report = |job: JobId, attempt: Attempt| {
            activity.end(&self.ledger.jobs[job].name);
            activity = Activity::begin(&lane);
            reports += 1;
            self.record(job, attempt, share.is_retry)?;
            let mut state = self.state();
            let yields = !state.is_yielding && state.cores.should_yield();
            state.is_yielding |= yields;
            Ok(state.queue.has_jobs(worker) && !yields)
        };
        let mut batch = Batch {
            jobs: &jobs,
            is_retry: share.is_retry,
            folder: folder.path(),
            stop,
            report: &mut report,
        };
        self.ledger.executor.run(&mut batch)?;
        ensure!(reports > 0 || stop.is_raised(), "a back end ended without a result");
        Ok(())
    }

    fn record(&self, job: JobId, attempt: Attempt, is_retry: bool) -> Result<()> {
        let state = match attempt {
            Attempt::Built(result) => {
                self.state().queue.learn(job, result.cost.seconds);
                self.ledger.take_built(job, result, Source::Local)?;
                State::Done
            }
            Attempt::Unclear if is_retry => {
                bail!("only plain lld can tell how {} ends", self.ledger.jobs[job].name)
            }
            Attempt::Unclear => State::Retry { is_exclusive: false },
            // Most often the kernel wanted its memory back.
            Attempt::Crashed(crash) if self.state().crashed.insert(job) => {
                if crash.signal != SIGKILL && !self.ledger.executor.has_fallback() {
                    trace::warn(format!("{}\nTrying it again.", self.describe(job, &crash)));
                }
                State::Retry { is_exclusive: true }
            }
            Attempt::Crashed(crash) => {
                let message = format!("relto: error: {}\n", self.describe(job, &crash));
                self.fail(job, [crash.diagnostics, message.into()].concat(), true)?
            }
            Attempt::Failed(diagnostics) => self.fail(job, diagnostics, false)?,
        };
        self.set(job, state);
        self.state().finished_here.extend((state == State::Done).then_some(job));
        Ok(())
    }

    /// An input that changed would explain a failure, so that is reported first.
    fn fail(&self, job: JobId, diagnostics: Vec<u8>, has_crashed: bool) -> Result<State> {
        self.ledger.executor.check_inputs(job)?;
        // Plain lld needs no temporary files, and may well succeed.
        let says = |cause: &&str| memchr::memmem::find(&diagnostics, cause.as_bytes()).is_some();
        if let Some(cause) =
            ["No space left on device", "Disk quota exceeded"].into_iter().find(says)
        {
            bail!("a back end cannot write in {}: {cause}", self.limits.scratch.display());
        }
        self.ledger.take_failure(job, diagnostics, Source::Local, has_crashed);
        Ok(State::Done)
    }

    fn describe(&self, job: JobId, crash: &Crash) -> String {
        let (name, signal) = (&self.ledger.jobs[job].name, signals::name(crash.signal));
        let hint = if crash.signal == SIGKILL { ", perhaps for want of memory" } else { "" };
        format!(
            "the back end for {name} died of {signal}{hint}. To reproduce it:\n  {}",
            crash.command
        )
    }
}
