//! The files of optimisation remarks that lld writes, one for each task.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use relto_base::paths::{folder_of, joined};
use relto_base::threads;
use relto_lto::thin::inlined::remarks::{Inlinings, PASSES};

pub struct Remarks {
    start: PathBuf,
    format: OsString,
    /// Whether relto asks for them, to learn what was inlined.
    are_own: bool,
}

impl Remarks {
    /// Those that the user's options ask for.
    pub fn of_user(start: &Path, format: Option<&OsStr>) -> Self {
        Self { start: start.into(), format: format.unwrap_or_default().into(), are_own: false }
    }

    /// Those about inlining.
    pub fn in_folder(folder: PathBuf) -> Self {
        Self { start: folder.join("remarks"), format: "yaml".into(), are_own: true }
    }

    pub fn args(&self) -> Vec<OsString> {
        let mut args = vec![joined("--plugin-opt=opt-remarks-filename=", &self.start)];
        if self.are_own {
            args.push(joined("--plugin-opt=opt-remarks-passes=", PASSES));
            args.push(joined("--plugin-opt=opt-remarks-format=", &self.format));
        }
        args
    }

    pub fn of(&self, task: usize) -> PathBuf {
        joined(joined(&self.start, format!(".thin.{task}.")), &self.format).into()
    }

    /// Of all the tasks that ran, if there are at least `count` and each is understood.
    pub fn inlinings(&self, count: usize, threads: usize) -> Option<Inlinings> {
        let files = fs::read_dir(folder_of(&self.start)).ok()?.map(|file| Some(file.ok()?.path()));
        let mut files = files.collect::<Option<Vec<_>>>()?;
        files.retain(|file| *file != self.start);
        let read = |at: usize| Inlinings::parse(&fs::read(&files[at]).ok()?);
        let each: Option<Vec<_>> = threads::map(threads, files.len(), read);
        let mut all = Inlinings::default();
        each?.into_iter().for_each(|more| all.extend(more));
        (files.len() >= count).then_some(all)
    }
}
