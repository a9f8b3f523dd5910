//! Keys for an object that is made of partitions: the module's own, in a space apart.
//!
//! Such an object may have dead references, so only a link that looks out for them may find it.

use anyhow::{Context, Result};
use relto_base::digest::{Digest, Hasher};
use relto_engine::action_result::ActionResult;
use relto_engine::job::{CacheKeys, Entry};
use relto_lto::keys::Keys;
use relto_lto::thin::inlined::remarks::Inlinings;

use crate::link::jobs::keys::JobKeys;

/// With these, a job finds both kinds of object.
pub struct JoinedKeys(JobKeys);

fn of_joined(key: Digest) -> Digest {
    Hasher::new("joined").digest(&key).finish()
}

impl JoinedKeys {
    pub fn new(keys: &Keys) -> Self {
        Self(JobKeys(keys.clone()))
    }

    pub fn seal_joined(&self, result: &ActionResult, inlinings: &Inlinings) -> Option<Entry> {
        let Entry { key, alias, bytes } = self.0.seal_with(result, Some(inlinings))?;
        Some(Entry { key: of_joined(key), alias: alias.map(of_joined), bytes })
    }
}

impl CacheKeys for JoinedKeys {
    fn all(&self) -> Vec<Digest> {
        let whole = self.0.all();
        whole.iter().copied().chain(whole.iter().copied().map(of_joined)).collect()
    }

    fn tentative(&self) -> Option<Digest> {
        self.0.tentative()
    }

    fn obstacle(&self) -> Option<&str> {
        self.0.obstacle()
    }

    fn seal(&self, whole: &ActionResult) -> Option<Entry> {
        self.0.seal(whole)
    }

    fn open(&self, key: &Digest, entry: Vec<u8>) -> Result<ActionResult> {
        let own = self.0.all().into_iter().find(|own| own == key || of_joined(*own) == *key);
        self.0.open(&own.context("the key is another job's")?, entry)
    }
}
