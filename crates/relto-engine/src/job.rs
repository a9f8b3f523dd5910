//! The unit of work. A ThinLTO module and a Full LTO partition are the same kind of job.

use anyhow::Result;
use relto_base::digest::Digest;

use crate::action_result::{ActionResult, Cost};

index_vec::define_index_type! {
    /// A job, by its place in link order among those that are run together.
    pub struct JobId = usize;
    DISPLAY_FORMAT = "{}";
}

pub struct Job {
    /// For people, and for recognising the job in the next link.
    pub name: String,
    /// Of its own input.
    pub size: u64,
    pub keys: Box<dyn CacheKeys>,
    pub remembered: Option<Cost>,
}

/// A result as a cache keeps it.
pub struct Entry {
    pub key: Digest,
    /// Another key that should lead to it.
    pub alias: Option<Digest>,
    pub bytes: Vec<u8>,
}

/// Where a job's result is cached, and in what form.
pub trait CacheKeys: Send + Sync {
    /// The likeliest first. A job with none is never cached.
    fn all(&self) -> Vec<Digest>;

    /// The key, if any, whose entry may be sound and still not fit this link.
    fn tentative(&self) -> Option<Digest>;

    /// Why it has no key that outlasts an edit elsewhere, if it could have had one.
    fn obstacle(&self) -> Option<&str> {
        None
    }

    fn seal(&self, result: &ActionResult) -> Option<Entry>;

    /// The result in the entry for `key`, fit for this link. An error is a miss.
    fn open(&self, key: &Digest, entry: Vec<u8>) -> Result<ActionResult>;
}
