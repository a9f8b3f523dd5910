//! Reads what `DependencyTracker::write` (`lld/MachO/DriverUtils.cpp`) wrote, to learn of the
//! libraries that inputs asked for or re-exported.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use foldhash::HashSet;
use relto_base::os::stamp::Stamped;
use relto_base::paths::path_of;

use crate::archive;

const INPUT: u8 = 0x10;
const NOT_FOUND: u8 = 0x11;

/// Adds what is new in `listing`. The link began at `start`.
pub fn extend(
    listing: &[u8],
    start: SystemTime,
    read: &mut Vec<Stamped>,
    absent: &mut Vec<PathBuf>,
) -> Result<()> {
    let mut known: HashSet<_> = read.iter().map(|file| file.path.as_os_str()).collect();
    known.extend(absent.iter().map(|path| path.as_os_str()));
    let new = entries(listing).filter(|(_, path)| known.insert(path.as_os_str()));
    for (kind, path) in new.collect::<Vec<_>>() {
        match kind {
            // The rest are members of archives, and objects that LTO made.
            INPUT if path.is_file() => read.push(settled(path, start)?),
            NOT_FOUND => absent.push(path.into()),
            _ => {}
        }
    }
    Ok(())
}

/// Each is a byte for its kind, a name and a zero.
fn entries(mut listing: &[u8]) -> impl Iterator<Item = (u8, &Path)> {
    std::iter::from_fn(move || {
        let (&kind, rest) = listing.split_first()?;
        let end = memchr::memchr(0, rest)?;
        listing = &rest[end + 1..];
        Some((kind, path_of(&rest[..end])))
    })
}

/// A stamp taken after the link tells what lld read only if the file is older than the link.
fn settled(path: &Path, start: SystemTime) -> Result<Stamped> {
    let (stamped, mut magic) = (Stamped::now(path)?, Vec::new());
    File::open(path)?.take(8).read_to_end(&mut magic)?;
    ensure!(magic != archive::THIN_MAGIC, "lld found the thin archive {}", path.display());
    let file = fs::metadata(path)?;
    // A file's clock is coarse, and on some file systems counts pairs of seconds.
    let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 20 });
    let changed = Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
    let is_older = start.duration_since(SystemTime::UNIX_EPOCH)? > changed.saturating_add(tick);
    ensure!(is_older, "{} is as new as the link", path.display());
    Ok(stamped)
}
