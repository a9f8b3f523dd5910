//! `--remap-inputs`, as `remapInputs` (`lld/ELF/Driver.cpp`) reads it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};
use relto_base::paths::{joined, path_of};

use crate::error::Obstacle;

/// The option that makes lld read `to` in place of `from`.
pub fn remap(from: &Path, to: &Path) -> Result<OsString> {
    ensure!(
        !to.as_os_str().as_bytes().contains(&b'='),
        Obstacle(format!("lld cannot be pointed at {}", to.display()))
    );
    let from = from.as_os_str().as_bytes();
    let is_glob = from.iter().any(|byte| b"?*[=".contains(byte));
    let pattern = from.iter().flat_map(|&byte| match byte {
        // The option has no way to spell this one.
        b'=' => vec![b'?'],
        b'?' | b'*' | b'[' | b'{' | b'\\' if is_glob => vec![b'\\', byte],
        _ => vec![byte],
    });
    Ok(joined(joined("--remap-inputs=", path_of(&pattern.collect::<Vec<_>>())), joined("=", to)))
}
