//! What the engine asks of other machines. A store that runs nothing need only be a `SharedCache`.
//!
//! No call here fails: whatever goes wrong is a miss, or a job that is handed back.

use std::sync::Arc;

use relto_base::digest::Digest;

use crate::action::{Action, Finished};
use crate::job::JobId;

pub trait SharedCache: Sync {
    /// The entry for each key.
    fn lookup(&self, keys: &[Digest]) -> Vec<Option<Vec<u8>>>;

    /// Adds an entry, in the background.
    fn publish(&self, key: Digest, entry: Arc<[u8]>);
}

pub trait RemoteExecutor: Sync {
    /// Whether it is worth preparing a job for it.
    fn takes_jobs(&self) -> bool;

    /// How many jobs it runs at once.
    fn most_jobs(&self) -> usize;

    /// Queues a job. Jobs start in the order given, and `done` is called exactly once, usually
    /// on another thread. `id` must differ from that of every job still running.
    fn execute(&self, id: JobId, action: Action, done: Box<dyn FnOnce(Outcome) + Send>);

    /// Abandons a job. Does nothing to a job that has ended.
    fn cancel(&self, id: JobId);
}

#[derive(Debug)]
pub enum Outcome {
    /// The tool ran. A failure is the job's own, and would recur anywhere.
    Finished(Finished),
    /// The cluster did not deliver, or the job was cancelled.
    Unavailable,
}

/// Where jobs run, given a cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Execution {
    /// The shared cache only.
    Local,
    Remote,
    Both,
}
