//! Replaces the checksums of source files in an object.

use anyhow::{Result, ensure};
use memchr::memmem;

use crate::objects;

/// DWARF's line table, and CodeView's section with the list of files.
const FILE_LISTS: [&[u8]; 3] = [b".debug_line", b"__debug_line", b".debug$S"];

/// Fails if one that has changed stands anywhere else, or is spelt out.
pub fn replace(
    bytes: &mut [u8],
    dwo: Option<&[u8]>,
    old: &[[u8; 16]],
    new: &[[u8; 16]],
) -> Result<()> {
    let mut found = Vec::new();
    for (old, new) in old.iter().zip(new).filter(|(old, new)| old != new) {
        let hex = format!("{:032x}", u128::from_be_bytes(*old));
        let is_elsewhere = memmem::find(bytes, hex.as_bytes()).is_some()
            || dwo.is_some_and(|dwo| memmem::find(dwo, old).is_some());
        ensure!(!is_elsewhere, "a checksum cannot be replaced");
        found.extend(memmem::find_iter(bytes, old).map(|at| (at, new)));
    }
    if found.is_empty() {
        return Ok(());
    }
    let sections = objects::parse(bytes)?.sections();
    let lists = sections.into_iter().filter(|section| FILE_LISTS.contains(&section.name));
    let lists: Vec<_> = lists.map(|section| section.range).collect();
    for (at, checksum) in found {
        let is_listed =
            lists.iter().any(|list| list.start <= at && at + checksum.len() <= list.end);
        ensure!(is_listed, "a checksum is outside the list of files");
        bytes[at..][..checksum.len()].copy_from_slice(checksum);
    }
    Ok(())
}
