//! `relto cache`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use relto_engine::cache::Cache;
use relto_engine::cache::policy::Policy;
use relto_engine::cache::pruning::Amount;

use super::commands::CacheAction;
use super::stats::{self, Stats, entries};
use crate::settings::Settings;

pub fn run(action: CacheAction, dir: Option<PathBuf>, settings: &Settings) -> Result<String> {
    if let Some(dir) = dir.as_ref().filter(|dir| !dir.is_dir()) {
        bail!("--dir names {}, which is not a folder", dir.display());
    }
    // `--dir` names a cache, or the `--thinlto-cache-dir` that holds one.
    let is_cache = |dir: &PathBuf| Cache::at(Some(dir.clone()), true).exists();
    let within =
        |dir: PathBuf| [dir.clone(), dir.join("relto")].into_iter().find(is_cache).unwrap_or(dir);
    let lld_policy = if let CacheAction::Prune { policy } = &action { policy.as_str() } else { "" };
    let policy = Policy::new(settings.max_size, &lld_policy.to_lowercase())?;
    let folder = dir.map(within).or_else(|| settings.cache_folder(None));
    let folder = folder.context("there is no home folder: set RELTO_CACHE_DIR")?;
    let cache = Cache::at(Some(folder.clone()), settings.read_only);
    let (removed, kind) = match action {
        CacheAction::Stats { json, zero } => {
            zero.then(|| stats::zero(&cache)).transpose()?;
            let stats = Stats::of(&cache, &folder, &policy, settings.read_only);
            return Ok(if json { serde_json::to_string(&stats)? + "\n" } else { stats.text() });
        }
        // Looking after a cache that does not exist must not create it.
        _ if !cache.exists() => (Amount::default(), ""),
        CacheAction::Prune { .. } => (cache.prune(&policy)?, ""),
        CacheAction::Clear => (cache.clear()?, ""),
        CacheAction::Verify => (cache.verify()?, " as damaged"),
    };
    Ok(format!("Removed {}{kind} from {}\n", entries(removed), folder.display()))
}
