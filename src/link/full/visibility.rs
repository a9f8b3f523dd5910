//! Whole-program visibility also depends on what is exported and on native inputs' type
//! information, which lld's listing of resolutions leaves out. Then every argument and input counts.

use std::os::unix::ffi::OsStrExt;

use anyhow::Result;

use crate::digest::{Digest, Hasher};
use crate::link::Link;
use crate::sys::folders::path_of;

pub fn is_in_use(link: &Link) -> bool {
    let mut options = link.config.description.iter();
    options.any(|option| option.contains("whole-program-visibility") || option.contains("vtables"))
}

/// `log` is what a link of stubs printed under `--verbose`. It names every file that lld opened,
/// even a dependent library that no argument leads to.
pub fn digest(link: &Link, log: &[u8]) -> Result<Digest> {
    let mut hasher = Hasher::new("visibility");
    link.side_args("").iter().fold(&mut hasher, |hasher, arg| hasher.bytes(arg.as_bytes()));
    let known: Vec<_> = link.inputs.files.iter().map(|file| file.path.as_path()).collect();
    let is_known: foldhash::HashSet<_> = known.iter().copied().collect();
    let opened = log.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"ld.lld: "));
    let others = opened.map(path_of).filter(|path| {
        !is_known.contains(path) && !path.starts_with(link.scratch()) && path.is_file()
    });
    for path in known.into_iter().chain(others) {
        hasher.digest(&Digest::of_file(path)?);
    }
    Ok(hasher.finish())
}
