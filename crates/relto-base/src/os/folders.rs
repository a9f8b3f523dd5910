//! The folder that one user's links share, and names that are theirs alone.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

/// Where one user's links meet. `None` if someone else could write there.
pub fn meeting_place() -> Option<PathBuf> {
    let user = super::process::user_id();
    let parents = dirs::runtime_dir().into_iter().chain([std::env::temp_dir()]);
    parents.map(|parent| parent.join(format!("relto-{user}"))).find(|folder| {
        let _ = DirBuilder::new().mode(0o700).create(folder);
        fs::symlink_metadata(folder)
            .is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0)
    })
}

/// One that no other process will pick, or can guess.
pub fn unique_number() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

pub fn unique_name() -> String {
    format!("{:016x}", unique_number())
}
