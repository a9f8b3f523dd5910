//! Notices a file that changes while several runs of lld are reading it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use relto_base::os::sentry::Sentry;
use relto_base::os::stamp::{Changed, Stamped};
use relto_base::threads;

use crate::identity::Identity;

const FILES_PER_THREAD: usize = 500;

/// All that any run of lld reads, as it was when the link began.
#[derive(Clone, Copy)]
pub struct Stamps<'a> {
    pub inputs: &'a [Stamped],
    /// Where the search for an input found nothing. Each run of lld searches again.
    pub absent: &'a [PathBuf],
    pub config: &'a [Stamped],
    pub lld: &'a Identity,
    pub sentry: Option<&'a Sentry>,
}

impl Stamps<'_> {
    pub fn check_all(self) -> Result<()> {
        self.inputs.iter().try_for_each(Stamped::check)?;
        self.check_absent(|_| false)?;
        self.sentry.map(Sentry::check).transpose()?;
        self.check_tools()
    }

    /// As `check_all`, once lld has written `output`, which may have replaced an input, or be where none was.
    pub fn check_after(self, output: &Path, threads: usize) -> Result<()> {
        let now = |path: &Path| Stamped::now(path).ok().map(|file| file.stamp);
        let is_output = |path: &Path| now(path).is_some_and(|stamp| Some(stamp) == now(output));
        let check = |file: &Stamped| {
            file.check().or_else(|error| is_output(&file.path).then_some(()).ok_or(error))
        };
        let parts: Vec<_> = self.inputs.chunks(FILES_PER_THREAD).collect();
        threads::map::<_, Result<()>>(threads, parts.len(), |at| {
            parts[at].iter().try_for_each(check)
        })?;
        self.check_absent(is_output)?;
        self.check_tools()
    }

    fn check_absent(self, is_own: impl Fn(&Path) -> bool) -> Result<()> {
        let new = self.absent.iter().find(|path| path.exists() && !is_own(path));
        new.map_or(Ok(()), |path| Err(Changed(path.display().to_string()).into()))
    }

    /// For a job whose key does not come from the lld that finds and reads its files.
    pub fn post_sentry(self) -> Option<Arc<Sentry>> {
        let files = self.inputs.iter().chain(self.config).map(|file| &file.path);
        Sentry::over(files.chain(self.absent).map(PathBuf::as_path)).ok()
    }

    /// The input that writing `output` would replace.
    pub fn replaced_by(&self, output: &Path) -> Option<&Stamped> {
        let output = Stamped::now(output).ok()?;
        self.inputs.iter().find(|file| file.stamp.is_of_same_file(&output.stamp))
    }

    /// What a back end reads besides its modules.
    pub fn check_tools(self) -> Result<()> {
        self.config.iter().try_for_each(Stamped::check)?;
        self.lld.check_unchanged()
    }
}
