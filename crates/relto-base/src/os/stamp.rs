//! Tells whether a file has changed, without reading it.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// It includes the change time, which no program can set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp([i64; 7]);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let [device, inode, size] =
            [file.dev(), file.ino(), file.size()].map(|number| number as i64);
        Self([
            device,
            inode,
            size,
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ])
    }

    pub fn size(&self) -> u64 {
        self.0[2] as u64
    }

    /// Whether any later write would change it. One within the same tick of the file system's
    /// clock would not, so ask this before reading what the stamp is to vouch for.
    pub fn is_settled(&self) -> bool {
        let [.., seconds, nanoseconds] = self.0;
        let tick =
            if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let changed = Duration::new(seconds as u64, nanoseconds as u32);
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.saturating_sub(changed) > tick)
    }

    pub fn is_of_same_file(&self, other: &Self) -> bool {
        self.0[..2] == other.0[..2]
    }
}

/// The error for an input, by name, that is no longer what the link began with.
#[derive(Debug, thiserror::Error)]
#[error("{0} changed during the link")]
pub struct Changed(pub String);

/// A file as it was when first seen.
#[derive(Clone, Debug)]
pub struct Stamped {
    pub path: PathBuf,
    pub stamp: Stamp,
}

impl Stamped {
    pub fn now(path: &Path) -> Result<Self> {
        let file = fs::metadata(path).with_context(|| format!("cannot open {}", path.display()))?;
        ensure!(file.is_file(), "{} is not a regular file", path.display());
        Ok(Self { path: path.into(), stamp: Stamp::of(&file) })
    }

    pub fn check(&self) -> Result<()> {
        let is_same = fs::metadata(&self.path).is_ok_and(|file| Stamp::of(&file) == self.stamp);
        ensure!(is_same, Changed(self.path.display().to_string()));
        Ok(())
    }
}
