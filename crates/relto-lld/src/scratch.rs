//! The scratch folder, and a small process that cleans up if relto is killed outright.
//!
//! That process reads chores from a pipe, and does them when the pipe ends. A relto that has tidied
//! up itself kills it first.

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use relto_base::os::folders::unique_name;
use relto_base::os::process;
use relto_base::paths::{folder_of, path_of};

pub const FLAG: &str = "--relto-clean-up";

/// Followed by a path: remove all whose paths start so.
const REMOVE: u8 = b'r';
/// Followed by lld's output.
const SWEEP: u8 = b's';

pub struct Scratch {
    path: PathBuf,
    clean_up: Option<Child>,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let parent = std::env::temp_dir();
        let failure = || format!("cannot make a temporary folder in {}", parent.display());
        let path = fs::canonicalize(&parent)
            .with_context(failure)?
            .join(format!("relto-{}", unique_name()));
        let mut command = process::detached_relto();
        command.arg(FLAG).current_dir("/").stdin(Stdio::piped());
        let scratch = Self { path, clean_up: command.spawn().ok() };
        // It hears of the folder before there is one to leave behind.
        scratch.remove_if_killed(&scratch.path);
        fs::DirBuilder::new().mode(0o700).create(&scratch.path).with_context(failure)?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A new, empty folder in it.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        Ok(tempfile::Builder::new().prefix(name).tempdir_in(&self.path)?.keep())
    }

    pub fn remove_if_killed(&self, start: &Path) {
        self.tell(REMOVE, start.as_os_str().as_bytes());
    }

    pub fn sweep_if_killed(&self, output: &Path) {
        self.tell(SWEEP, std::path::absolute(output).unwrap_or_default().as_os_str().as_bytes());
    }

    fn tell(&self, chore: u8, detail: &[u8]) {
        if let Some(mut pipe) = self.clean_up.as_ref().and_then(|clean_up| clean_up.stdin.as_ref())
        {
            let _ = pipe.write_all(&[&[chore], detail, &[0]].concat());
        }
    }

    pub fn clear(&self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.clear();
        if let Some(clean_up) = &mut self.clean_up {
            let _ = clean_up.kill().and_then(|()| clean_up.wait());
        }
    }
}

/// Removes the draft of `output` that an lld began since `start`, and would have removed itself.
pub fn sweep(output: &Path, start: SystemTime) {
    sweep_between(output, start, SystemTime::now());
}

/// A draft from after `end` could be the next link's.
fn sweep_between(output: &Path, start: SystemTime, end: SystemTime) {
    // File times come from a coarser clock.
    let times = start - Duration::from_secs(2)..=end;
    remove_in(folder_of(output), |file| {
        let written = || file.metadata().and_then(|found| found.modified());
        is_draft(&file.file_name(), output) && written().is_ok_and(|time| times.contains(&time))
    });
}

/// lld writes its output as `OUTPUT.tmp` and seven hexadecimal digits, then renames it.
fn is_draft(name: &OsStr, output: &Path) -> bool {
    let digits = output
        .file_name()
        .and_then(|output| name.as_bytes().strip_prefix(output.as_bytes())?.strip_prefix(b".tmp"));
    digits.is_some_and(|digits| digits.len() == 7 && digits.iter().all(u8::is_ascii_hexdigit))
}

fn remove_in(folder: &Path, is_litter: impl Fn(&fs::DirEntry) -> bool) {
    for file in fs::read_dir(folder).into_iter().flatten().flatten().filter(is_litter) {
        let _ = fs::remove_file(file.path()).or_else(|_| fs::remove_dir_all(file.path()));
    }
}

/// The clean-up process's whole life.
pub fn clean_up() {
    let (start, mut chores) = (SystemTime::now(), Vec::new());
    let _ = std::io::stdin().read_to_end(&mut chores);
    let end = SystemTime::now();
    // relto's children are dying with it, and may still write a last file.
    for pause in [50, 200] {
        std::thread::sleep(Duration::from_millis(pause));
        for chore in
            chores.split_inclusive(|&byte| byte == 0).filter_map(|chore| chore.strip_suffix(&[0]))
        {
            do_chore(chore, start, end);
        }
    }
}

fn do_chore(chore: &[u8], start: SystemTime, end: SystemTime) -> Option<()> {
    match chore.split_first()? {
        (&REMOVE, path) => {
            let name: &OsStr = path_of(path).file_name()?;
            remove_in(folder_of(path_of(path)), |file| {
                file.file_name().as_bytes().starts_with(name.as_bytes())
            });
        }
        // lld gets a signal for each of relto's threads, and a second can cut its tidying short.
        (_, output) => sweep_between(path_of(output), start, end),
    }
    Some(())
}
