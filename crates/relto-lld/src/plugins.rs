//! The shared libraries that a pass plugin brings into a program, which can change code as it can.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use relto_base::os::glibc;

use crate::callers::{self, Tool};

/// Those that `host` loads with the plugin and not by itself, each with the name it is asked for by.
pub fn libraries_of(plugin: &Path, host: &Path) -> Result<Vec<(String, PathBuf)>> {
    let list = |preloaded| glibc::libraries_with(callers::question(host, Tool::Lld), preloaded);
    let (without, with, real) = (list(None)?, list(Some(plugin))?, plugin.canonicalize()?);
    ensure!(!without.is_empty(), "{} is linked statically", host.display());
    let is_new = |path: &PathBuf| *path != real && without.iter().all(|(_, own)| own != path);
    let new = with.into_iter().filter(|(_, path)| is_new(path));
    Ok(new.map(|(name, path)| (name.rsplit('/').next().unwrap_or_default().into(), path)).collect())
}
