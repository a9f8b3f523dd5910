//! What a link holds while it runs: its cache, its scratch folder and its cluster.

use std::path::Path;

use anyhow::Result;
use relto_base::os::{process, signals};
use relto_engine::cache::Cache;
use relto_engine::cache::policy::Policy;
use relto_engine::exec::ExecContext;
use relto_engine::remote::Execution;
use relto_engine::scheduler::Limits;
use relto_lld::scratch::Scratch;
use relto_lld::toolchain::Toolchain;
use relto_remote::{Remote, Summary};

use super::jobs::distributor::OutsideDistributor;
use super::jobs::journal::Journal;
use super::jobs::keys::{KeyBase, check_object};
use super::jobs::tools;
use crate::report::line::{Mode, Report};
use crate::settings::Settings;

pub struct Needs<'a> {
    pub output: &'a Path,
    pub lld_cache: Option<&'a Path>,
    pub policy: Policy,
    pub local_jobs: usize,
    /// `None` if no cluster could run this link's jobs.
    pub toolchain: Option<&'a Toolchain>,
    pub distributor: Option<OutsideDistributor>,
    pub key_base: &'a KeyBase,
}

pub struct Resources {
    pub cache: Cache,
    pub scratch: Scratch,
    pub journal: Journal,
    pub local_jobs: usize,
    pub remote: Option<(Remote, Execution)>,
    distributor: Option<OutsideDistributor>,
    policy: Policy,
    memory: Option<u64>,
}

/// The cache that holds the history of links. `relto explain` sees no `--thinlto-cache-dir`.
pub fn journal_cache(settings: &Settings) -> Cache {
    Cache::at(settings.cache_folder(None), settings.read_only)
}

impl Resources {
    pub fn new(settings: &Settings, needs: Needs) -> Result<Self> {
        let Needs { output, lld_cache, policy, local_jobs, toolchain, distributor, key_base } =
            needs;
        let cache = Cache::at(settings.cache_folder(lld_cache), settings.read_only);
        let scratch = Scratch::new()?;
        cache.leftovers().for_each(|start| scratch.remove_if_killed(&start));
        let remote = settings.remote.as_ref().map(|remote| {
            let execution = if toolchain.is_some() { remote.execution } else { Execution::Local };
            (Remote::new(remote, toolchain.map(tools::for_cluster).unwrap_or_default()), execution)
        });
        let journal = Journal::new(journal_cache(settings), output, key_base.description.clone());
        let memory = settings.memory;
        Ok(Self { cache, scratch, journal, local_jobs, remote, distributor, policy, memory })
    }

    pub fn context(&self) -> ExecContext<'_> {
        ExecContext {
            cache: &self.cache,
            shared_cache: self.remote.as_ref().map(|(remote, _)| remote as _),
            cluster: self.remote.as_ref().map(|(remote, execution)| (remote as _, *execution)),
            distributor: self.distributor.as_ref().map(|distributor| distributor as _),
            limits: Limits {
                local_jobs: self.local_jobs,
                memory: self.memory,
                scratch: self.scratch.path(),
            },
            check: check_object,
        }
    }

    pub fn finish_remote(&mut self) -> Option<Summary> {
        self.remote.take().map(|(remote, _)| remote.finish(signals::received().is_some()))
    }

    /// In the words of `pruneCache` (`Support/CachePruning.cpp`), if every relink will miss.
    pub fn policy_warnings(&self, report: &Report) -> String {
        let modules = report.modules.iter().filter(|_| report.mode == Mode::Thin);
        // lld counts a file for its Full LTO task too.
        let (files, bytes) = modules.fold((1, 0), |sum, job| (sum.0 + 1, sum.1 + job.object_bytes));
        let by_files = self.policy.files.filter(|&most| files > most).map(|most| {
            format!(
                "number of created files ({files}) exceeds the maximum number of files ({most})"
            )
        });
        let by_size = self.policy.bytes.filter(|&most| bytes > most).map(|most| {
            format!(
                "total size of the cache files consumed by the current link job ({bytes}  bytes) \
                 exceeds maximum cache size ({most} bytes)"
            )
        });
        let warning = |excess| {
            format!(
                "warning: ThinLTO cache pruning happens since the {excess}; \
                 consider adjusting --thinlto-cache-policy\n"
            )
        };
        by_files.into_iter().chain(by_size).map(warning).collect()
    }

    pub fn prune_if_due(&self) {
        prune_if_due(&self.cache, &self.policy);
    }
}

/// A large cache is left to another process, so the build need not wait.
pub fn prune_if_due(cache: &Cache, policy: &Policy) {
    if !cache.settle(policy) {
        return;
    }
    let Some(root) = cache.root().filter(|_| cache.is_large()) else {
        let _ = cache.prune(policy);
        return;
    };
    let mut command = process::detached_relto();
    command.args(["cache", "prune", "--policy", &policy.text(), "--dir"]).arg(root);
    command.env(
        "RELTO_MAX_SIZE",
        policy.max_size.map(|bytes| format!("{bytes}B")).unwrap_or_default(),
    );
    let _ = command.spawn();
}

/// On every way out, the cluster hears that the link is over, and the cache what was added.
impl Drop for Resources {
    fn drop(&mut self) {
        self.finish_remote();
        self.cache.settle(&self.policy);
        signals::stop_watching();
    }
}
