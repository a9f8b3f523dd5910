//! Measures, prunes and checks the cache. Only files with the names of entries are ever removed.
//!
//! A link must not pay for listing a large cache. So each adds what it wrote to a running total,
//! and the cache is listed only when that total passes a limit.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use relto_base::digest::Digest;
use relto_base::os::files;

use super::folder::{Folder, MANIFEST};
use super::policy::Policy;
use super::{COPY_SUFFIX, Cache, FOLDERS, is_sound};

/// lld's default time between prunings.
const EXPIRY_CHECKS: Duration = Duration::from_secs(20 * 60);
/// An unfinished entry this old has no writer any more.
const ABANDONED: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub files: u64,
    pub bytes: u64,
}

impl Amount {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        entries.into_iter().fold(Self::default(), |sum, entry| Self {
            files: sum.files + 1,
            bytes: sum.bytes + entry.bytes,
        })
    }
}

pub struct Entry {
    path: PathBuf,
    key: Digest,
    bytes: u64,
    is_folder: bool,
    pub used: SystemTime,
}

/// The running total, as one line: files, bytes, and when the cache was last listed.
struct Tally(File);

impl Tally {
    fn read(&self) -> Option<(Amount, SystemTime)> {
        let mut line = [0; 64];
        let length = self.0.read_at(&mut line, 0).ok()?;
        let mut numbers = str::from_utf8(&line[..length])
            .ok()?
            .split_whitespace()
            .map(|number| number.parse().ok());
        let amount = Amount { files: numbers.next()??, bytes: numbers.next()?? };
        Some((amount, SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(numbers.next()??))?))
    }

    fn write(&self, amount: Amount, listed: SystemTime) {
        let seconds = listed.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let _ = self.0.write_all_at(
            format!("{:20} {:20} {seconds:20}\n", amount.files, amount.bytes).as_bytes(),
            0,
        );
    }
}

impl Cache {
    /// Held for microseconds, so a holder that takes longer has been stopped and is ignored.
    fn tally(&self) -> Option<Tally> {
        let file = self.shared_file("usage")?;
        files::lock_within(&file, Duration::from_millis(100));
        Some(Tally(file))
    }

    /// Counts what this process has added, and says whether it is time to prune.
    pub fn settle(&self, policy: &Policy) -> bool {
        let Some(tally) = self.tally() else { return false };
        let Some((mut amount, listed)) = tally.read() else { return true };
        amount.files =
            amount.files.saturating_add_signed(self.added_files.swap(0, Ordering::Relaxed));
        amount.bytes =
            amount.bytes.saturating_add_signed(self.added_bytes.swap(0, Ordering::Relaxed));
        tally.write(amount, listed);
        // A time in the future came from a wrong clock, and must not put pruning off.
        let has_waited = |interval| listed.elapsed().ok().is_none_or(|waited| waited >= interval);
        let is_over = amount.bytes > self.size_limit(policy, amount)
            || policy.files.is_some_and(|files| amount.files > files);
        policy.max_size.is_some_and(|size| amount.bytes > size)
            || is_over && policy.interval.is_none_or(has_waited)
            || policy.lifetime.is_some() && has_waited(policy.interval.unwrap_or(EXPIRY_CHECKS))
    }

    pub fn size_limit(&self, policy: &Policy, held: Amount) -> u64 {
        let free = policy.percent.and_then(|_| files::free_space(self.root()?));
        policy.size_limit(free.map_or(u64::MAX, |free| held.bytes.saturating_add(free)))
    }

    /// Whether listing it would take more than a few milliseconds. Keys spread evenly.
    pub fn is_large(&self) -> bool {
        const SAMPLE: [&str; 4] = ["entries/00", "entries/01", "entries/02", "entries/03"];
        const MANY: usize = 3000 * SAMPLE.len() / 256;
        /// A manifest grows by about a tenth of this for every 300 files.
        const LARGE_MANIFESTS: u64 = 1 << 20;
        let manifests =
            self.list(FOLDERS).filter_map(|each| each.path().join(MANIFEST).metadata().ok());
        SAMPLE.iter().flat_map(|folder| self.list(folder)).nth(MANY).is_some()
            || manifests.map(|manifest| manifest.len()).sum::<u64>() > LARGE_MANIFESTS
    }

    fn list(&self, name: &str) -> impl Iterator<Item = fs::DirEntry> + use<> {
        self.place(name)
            .and_then(|folder| fs::read_dir(folder).ok())
            .into_iter()
            .flatten()
            .flatten()
    }

    pub fn entries(&self) -> Vec<Entry> {
        let entry = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            let key = Digest::from_hex(name.strip_suffix(COPY_SUFFIX).unwrap_or(&name))?;
            let found = file.metadata().ok().filter(|found| found.is_file())?;
            let (bytes, used) = (found.len(), found.modified().ok()?);
            Some(Entry { path: file.path(), key, bytes, is_folder: false, used })
        };
        let folder = |folder: fs::DirEntry| {
            let key = Digest::from_hex(folder.file_name().to_str()?)?;
            let used = folder.metadata().ok().filter(|found| found.is_dir())?.modified().ok()?;
            let files = fs::read_dir(folder.path()).ok()?.flatten();
            let bytes = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
            Some(Entry { path: folder.path(), key, bytes, is_folder: true, used })
        };
        let files = (0..=255).flat_map(|byte| self.list(&format!("entries/{byte:02x}")));
        files.filter_map(entry).chain(self.list(FOLDERS).filter_map(folder)).collect()
    }

    /// Removes the least recently used, to a tenth below a limit so that the next link need not.
    /// Returns what it removed, which is nothing if another process is already pruning.
    pub fn prune(&self, policy: &Policy) -> Result<Amount> {
        let turn = self.shared_file("pruning");
        if turn
            .as_ref()
            .is_some_and(|turn| matches!(turn.try_lock(), Err(fs::TryLockError::WouldBlock)))
        {
            return Ok(Amount::default());
        }
        self.remove(|entries| {
            entries.sort_unstable_by_key(|entry| std::cmp::Reverse(entry.used));
            let limit = self.size_limit(policy, Amount::of(&*entries));
            // One that could never stay must not push out all that are older.
            let mut doomed: Vec<_> = entries.extract_if(.., |entry| entry.bytes > limit).collect();
            let held = Amount::of(&*entries);
            let goal =
                |held: u64, limit: u64| if held > limit { limit - limit / 10 } else { limit };
            let mut bytes =
                goal(held.bytes, limit).max(entries.first().map_or(0, |newest| newest.bytes));
            let files = goal(held.files, policy.files.unwrap_or(u64::MAX));
            let is_kept = |entry: &&Entry| {
                let is_fresh = policy
                    .lifetime
                    .is_none_or(|lifetime| entry.used.elapsed().unwrap_or_default() < lifetime);
                bytes.checked_sub(entry.bytes).map(|left| bytes = left).is_some() && is_fresh
            };
            let kept = entries.iter().take(files as usize).take_while(is_kept).count();
            doomed.extend(entries.split_off(kept));
            doomed
        })
    }

    pub fn clear(&self) -> Result<Amount> {
        self.remove(std::mem::take)
    }

    /// Removes the entries that are damaged.
    pub fn verify(&self) -> Result<Amount> {
        self.remove(|entries| entries.extract_if(.., |entry| is_damaged(entry)).collect())
    }

    /// `choose` takes out of its list the entries to remove.
    fn remove(&self, choose: impl FnOnce(&mut Vec<Entry>) -> Vec<Entry>) -> Result<Amount> {
        anyhow::ensure!(!self.is_read_only, "the cache is set read-only");
        let counted = || {
            self.tally()
                .and_then(|tally| tally.read())
                .map(|(amount, _)| amount)
                .unwrap_or_default()
        };
        let before = counted();
        let mut entries = self.entries();
        let (mut doomed, mut refusal) = (Vec::new(), Ok(()));
        for entry in choose(&mut entries) {
            let removed = match entry.is_folder.then(|| Folder::open(entry.path.clone())) {
                None => fs::remove_file(&entry.path),
                Some(Some(_held)) => fs::remove_dir_all(&entry.path),
                // A running link has it, and will prune when it is done.
                Some(None) => {
                    entries.push(entry);
                    continue;
                }
            };
            if let Err(error) = removed
                && entry.path.exists()
            {
                refusal =
                    Err(error).with_context(|| format!("cannot remove {}", entry.path.display()));
            }
            doomed.push(entry);
        }
        self.remove_abandoned();
        // What other links added meanwhile may be counted twice, which only prunes sooner.
        let (kept, after) = (Amount::of(&entries), counted());
        let files = kept.files.saturating_add(after.files.saturating_sub(before.files));
        let bytes = kept.bytes.saturating_add(after.bytes.saturating_sub(before.bytes));
        self.tally().inspect(|tally| tally.write(Amount { files, bytes }, SystemTime::now()));
        refusal.map(|()| Amount::of(&doomed))
    }

    fn remove_abandoned(&self) {
        for file in self.list("tmp") {
            let name = file.file_name().to_string_lossy().into_owned();
            let is_ours = name.split_once('-').is_some_and(|(writer, _)| {
                writer.len() == 16 && u64::from_str_radix(writer, 16).is_ok()
            });
            let age = file
                .metadata()
                .and_then(|found| found.modified())
                .ok()
                .and_then(|written| written.elapsed().ok());
            if is_ours && age > Some(ABANDONED) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

fn is_damaged(entry: &Entry) -> bool {
    if entry.is_folder {
        return Folder::open(entry.path.clone()).is_some_and(|folder| folder.is_damaged());
    }
    let is_copy = entry.path.extension().is_some();
    fs::read(&entry.path).is_ok_and(|bytes| {
        if is_copy { Digest::of(&bytes) != entry.key } else { !is_sound(&entry.key, &bytes) }
    })
}
