//! What the scheduler needs from each kind of job.

use std::path::Path;

use anyhow::Result;
use relto_base::os::child::Stop;

use crate::action::{Action, Finished};
use crate::action_result::{ActionResult, Cost};
use crate::job::JobId;

#[derive(Clone, Copy, PartialEq)]
pub enum Place<'a> {
    Here,
    Cluster,
    /// An outside distributor runs every job in one folder. Names must start with this.
    Distributor(&'a str),
}

/// What it costs to start a local process, beyond the jobs in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overheads {
    /// Of one that runs many jobs, in link order.
    pub batch: Option<Cost>,
    /// In seconds, of one that runs a single job.
    pub single: Option<f64>,
}

/// An action, or why the job can only be run by `Executor::run`. Jobs are counted by those words.
pub type Portable = Result<Action, &'static str>;

pub trait Executor: Sync {
    fn overheads(&self) -> Overheads;

    /// Whether the link goes on another way if a job crashes, and then gives the one warning.
    fn has_fallback(&self) -> bool {
        false
    }

    /// Runs the batch's jobs here. Any that it does not report on are queued again.
    fn run(&self, batch: &mut Batch) -> Result<()>;

    fn action(&self, job: JobId, place: Place) -> Result<Portable>;

    /// Takes out of what a cluster returned all that is no reason to run the job again here.
    /// Returns those of its diagnostics that are the job's all the same.
    fn excuse(&self, _: JobId, _: &mut Finished) -> Vec<u8> {
        Vec::new()
    }

    /// Fails if a file that the job reads has changed since its keys were made.
    fn check_inputs(&self, job: JobId) -> Result<()>;
}

/// One use of a local core.
pub struct Batch<'a> {
    /// In link order. One job, unless `Overheads::batch` allows more.
    pub jobs: &'a [JobId],
    /// The job's last attempt was not conclusive, so it must be run the way plain lld would.
    pub is_retry: bool,
    /// An empty folder of its own.
    pub folder: &'a Path,
    pub stop: &'a Stop,
    /// Returns whether the batch should go on.
    pub report: &'a mut dyn FnMut(JobId, Attempt) -> Result<bool>,
}

pub enum Attempt {
    Built(ActionResult),
    /// With the errors it printed.
    Failed(Vec<u8>),
    /// It may have failed or warned, but only a run of its own can tell in lld's words.
    Unclear,
    Crashed(Crash),
}

pub struct Crash {
    pub signal: i32,
    /// How to run it again by hand.
    pub command: String,
    pub diagnostics: Vec<u8>,
}
