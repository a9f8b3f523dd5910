//! What the last link of this output did, which tells a job's likely cost and why it missed.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use relto_engine::cache::Cache;
use relto_engine::job::Job;
use relto_lto::keys::Keys;

use super::keys::JobKeys;
use crate::report::history::{History, Past};

pub struct Journal {
    cache: Cache,
    output: PathBuf,
    /// This link's `KeyBase`, to compare with the last one's.
    pub description: Vec<String>,
    past: OnceLock<Past>,
}

impl Journal {
    pub fn new(cache: Cache, output: &Path, description: Vec<String>) -> Self {
        Self { cache, output: output.into(), description, past: OnceLock::new() }
    }

    pub fn past(&self) -> &Past {
        self.past.get_or_init(|| Past::of(History::load(&self.cache, Some(&self.output))))
    }

    /// A job, with what it cost last time.
    pub fn job(&self, name: &str, size: u64, keys: Keys) -> Job {
        let remembered = self.past().cost(name);
        Job { name: name.into(), size, keys: Box::new(JobKeys(keys)), remembered }
    }
}
