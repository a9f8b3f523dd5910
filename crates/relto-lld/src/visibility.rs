//! Whole-program visibility also depends on what is exported and on native inputs' type
//! information, which lld's listing of resolutions leaves out. Then every argument and input counts.

use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use relto_base::digest::{Digest, Hasher};
use relto_base::paths::path_of;

use crate::inputs::Inputs;
use crate::linker::Linker;

/// `log` is what a link of stubs printed under `--verbose`. It names every file that lld opened,
/// even a dependent library that no argument leads to.
pub fn digest(linker: Linker, inputs: &Inputs, log: &[u8]) -> Result<Digest> {
    let mut hasher = Hasher::new("visibility");
    linker.side_args(&[]).iter().fold(&mut hasher, |hasher, arg| hasher.bytes(arg.as_bytes()));
    let known: Vec<_> = inputs.files.iter().map(|file| file.path.as_path()).collect();
    let is_known: foldhash::HashSet<_> = known.iter().copied().collect();
    let opened = log.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"ld.lld: "));
    let others = opened.map(path_of).filter(|path| {
        !is_known.contains(path) && !path.starts_with(linker.scratch.path()) && path.is_file()
    });
    for path in known.into_iter().chain(others) {
        hasher.digest(&Digest::of_file(path)?);
    }
    Ok(hasher.finish())
}
