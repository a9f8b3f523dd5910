//! What a link holds while it runs: its cache, its scratch folder and its cluster.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::Result;

use super::janitor::Scratch;
use crate::cache::Cache;
use crate::cache::policy::Policy;
use crate::digest::{Digest, Hasher};
use crate::exec::Means;
use crate::exec::distributor::Distributor;
use crate::fatal::Fatal;
use crate::job::KEY_FORMAT;
use crate::lld::toolchain::Toolchain;
use crate::remote::{self, Remote};
use crate::report::history::{History, Past};
use crate::report::timeline::Timeline;
use crate::settings::Settings;
use crate::settings::remote::Execution;
use crate::sys::signals;

pub struct Request<'a> {
    pub output: &'a Path,
    pub lld_cache: Option<&'a Path>,
    pub lld_policy: &'a str,
    pub local_jobs: usize,
    pub toolchain: Option<&'a Toolchain>,
    pub distributor: Option<Distributor>,
    /// The toolchain, then every option that reaches a back end.
    pub description: Vec<String>,
}

pub struct Resources {
    pub cache: Cache,
    pub scratch: Scratch,
    pub local_jobs: usize,
    pub distributor: Option<Distributor>,
    pub description: Vec<String>,
    pub output: PathBuf,
    pub remote: Option<(Remote, Execution)>,
    policy: Policy,
    memory: Option<u64>,
    journal: Cache,
    past: OnceLock<Past>,
}

/// The cache that holds the history of links. `relto explain` sees no `--thinlto-cache-dir`.
pub fn journal(settings: &Settings) -> Cache {
    Cache::at(settings.cache_folder(None), settings.read_only)
}

impl Resources {
    pub fn new(settings: &Settings, request: Request) -> Result<Self> {
        let policy = Policy::new(settings.max_size, request.lld_policy).map_err(Fatal::of)?;
        let cache = Cache::at(settings.cache_folder(request.lld_cache), settings.read_only);
        let scratch = Scratch::new()?;
        cache.leftovers().for_each(|start| scratch.remove_if_killed(&start));
        let remote = settings.remote.as_ref().map(|remote| {
            let tools = request.toolchain.map(Toolchain::for_cluster);
            let execution = if tools.is_some() { remote.execution } else { Execution::Local };
            (
                Remote::new(
                    remote,
                    tools.unwrap_or(remote::Toolchain { bin: PathBuf::new(), files: Vec::new() }),
                ),
                execution,
            )
        });
        let Request { local_jobs, distributor, description, output, .. } = request;
        let (memory, journal, past) = (settings.memory, journal(settings), OnceLock::new());
        Ok(Self {
            cache,
            scratch,
            local_jobs,
            distributor,
            description,
            output: output.into(),
            remote,
            policy,
            memory,
            journal,
            past,
        })
    }

    pub fn past(&self) -> &Past {
        self.past.get_or_init(|| Past::of(History::load(&self.journal, Some(&self.output))))
    }

    /// Quicker than a look at `past`.
    pub fn is_first_link(&self) -> bool {
        !History::exists(&self.journal, &self.output)
    }

    /// Options for an outside distributor's compiler could hide what relto writes into objects later.
    pub fn allows_late_binding(&self) -> bool {
        self.distributor.as_ref().is_none_or(Distributor::allows_late_binding)
    }

    /// The start of every key for one kind of job.
    pub fn setting(&self, kind: &str) -> Digest {
        let mut hasher = Hasher::new(KEY_FORMAT);
        self.description.iter().fold(hasher.bytes(kind), Hasher::bytes).finish()
    }

    pub fn means<'a>(&'a self, timeline: &'a Timeline) -> Means<'a> {
        Means {
            cache: &self.cache,
            remote: self.remote.as_ref().map(|(remote, execution)| (remote, *execution)),
            distributor: self.distributor.as_ref(),
            local_jobs: self.local_jobs,
            memory: self.memory,
            scratch: self.scratch.path(),
            timeline,
        }
    }

    pub fn finish_remote(&mut self) -> Option<remote::Summary> {
        self.remote.take().map(|(remote, _)| remote.finish(signals::received().is_some()))
    }

    pub fn keep_up(&self) {
        keep_up(&self.cache, &self.policy);
    }
}

/// Prunes if it is time. A large cache is left to another process, so the build need not wait.
pub fn keep_up(cache: &Cache, policy: &Policy) {
    if !cache.settle(policy) {
        return;
    }
    let Some(root) = cache.root().filter(|_| cache.is_large()) else {
        let _ = cache.prune(policy);
        return;
    };
    let mut command = Command::new("/proc/self/exe");
    command.arg0("relto").args(["cache", "prune", "--policy", &policy.text(), "--dir"]).arg(root);
    command.env(
        "RELTO_MAX_SIZE",
        policy.max_size.map(|bytes| format!("{bytes}B")).unwrap_or_default(),
    );
    let _ = command
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}

/// On every way out, the cluster hears that the link is over, and the cache what was added.
impl Drop for Resources {
    fn drop(&mut self) {
        self.finish_remote();
        self.cache.settle(&self.policy);
        signals::stop_watching();
    }
}
