//! The last link of each output, kept in the cache for `relto explain` and for the next link.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use foldhash::HashMap;
use relto_base::digest::{Digest, Hasher};
use relto_base::os::process;
use relto_base::paths::folder_of;
use relto_engine::action_result::Cost;
use relto_engine::cache::Cache;
use relto_engine::job::Job;
use serde::{Deserialize, Serialize};

use super::line::Report;
use super::reason::Reason;
use super::timeline::Span;

const FORMAT: &str = "history 1";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    pub report: Report,
    /// One for each of the report's modules.
    pub marks: Vec<Mark>,
    /// The toolchain, then the options.
    pub description: Vec<String>,
    pub spans: Vec<Span>,
    /// In seconds since 1970.
    pub time: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    /// The digest of the job's own bitcode, in hexadecimal.
    pub content: String,
    /// The start of its likeliest key.
    pub key: Option<u64>,
    pub peak_bytes: u64,
}

impl Mark {
    pub fn of(job: &Job, content: &Digest, cost: Cost) -> Self {
        Self {
            content: content.to_string(),
            key: job.keys.all().first().map(|key| key.prefix()),
            peak_bytes: cost.peak_bytes,
        }
    }
}

/// Of the link of an output, or with `None`, of the pointer to the latest link.
pub fn key(output: Option<&Path>) -> Digest {
    let whole = output.map(|output| {
        let folder = folder_of(output);
        folder.canonicalize().unwrap_or(folder.into()).join(output.file_name().unwrap_or_default())
    });
    let user = process::user_id();
    Hasher::new(FORMAT)
        .number(user.into())
        .bytes(whole.unwrap_or_default().as_os_str().as_bytes())
        .finish()
}

impl History {
    /// With no `output`, of the latest link of all.
    pub fn load(cache: &Cache, output: Option<&Path>) -> Option<Self> {
        let key = match output {
            Some(_) => key(output),
            None => Digest(cache.get(&key(None))?.try_into().ok()?),
        };
        serde_json::from_slice(&cache.get(&key)?).ok()
    }

    pub fn save(&self, cache: &Cache, output: &Path) {
        let own = key(Some(output));
        cache.put(&own, &serde_json::to_vec(self).unwrap_or_default());
        if cache.get(&key(None)).is_none_or(|latest| latest != own.0) {
            cache.put(&key(None), &own.0);
        }
    }
}

/// Tells a link from a run as lld's distributor, whose description starts with another word.
fn kind(description: &[String]) -> Option<&str> {
    description.first()?.split(' ').next()
}

/// The link before this one, by the names of its jobs.
#[derive(Default)]
pub struct Past {
    description: Vec<String>,
    jobs: HashMap<String, (Mark, f64)>,
}

impl Past {
    pub fn of(history: Option<History>) -> Self {
        let History { report, marks, description, .. } = history.unwrap_or_default();
        let jobs = report
            .modules
            .into_iter()
            .zip(marks)
            .map(|(job, mark)| (job.name, (mark, job.seconds)));
        Self { description, jobs: jobs.collect() }
    }

    pub fn cost(&self, name: &str) -> Option<Cost> {
        let (mark, seconds) = self.jobs.get(name).filter(|(_, seconds)| *seconds > 0.0)?;
        Some(Cost { seconds: *seconds, peak_bytes: mark.peak_bytes })
    }

    pub fn content(&self, name: &str) -> Option<Digest> {
        Digest::from_hex(&self.jobs.get(name)?.0.content)
    }

    /// Why a job missed. `of_imports` looks for a cause in the modules it imports from.
    pub fn reason(
        &self,
        name: &str,
        now: &Mark,
        description: &[String],
        had_entry: bool,
        of_imports: impl FnOnce() -> Option<Reason>,
    ) -> Reason {
        match self.jobs.get(name) {
            _ if now.key.is_none() => Reason::Uncacheable,
            _ if self.jobs.is_empty() => Reason::FirstLink,
            _ if kind(&self.description) != kind(description) => Reason::FirstLink,
            _ if self.description != description => {
                Reason::of_descriptions(&self.description, description).unwrap_or(Reason::Toolchain)
            }
            None => Reason::New,
            Some((then, _)) if then.content != now.content => Reason::Changed,
            Some((then, _)) if then.key == now.key && !had_entry => Reason::Evicted,
            Some(_) => of_imports().unwrap_or(Reason::Decisions),
        }
    }
}
