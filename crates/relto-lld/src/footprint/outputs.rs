//! The files that a link may write, and which of them it did.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use relto_base::os::files;
use relto_base::os::stamp::Stamped;

use crate::command::CommandLine;
use crate::options::{Effect, Opt};

/// The output comes first. Each has the file that was there before the link, if any.
pub struct Outputs(Vec<(PathBuf, Option<Stamped>)>);

impl Outputs {
    pub fn of<'a>(
        command: &CommandLine,
        read: impl Iterator<Item = &'a Stamped> + Clone,
    ) -> Result<Self> {
        let mut outputs = Self(Vec::new());
        for path in [command.output().into()].into_iter().chain(side_outputs(command)) {
            let before = Stamped::now(&path).ok();
            let is_regular = !files::is_special(&path) && (before.is_some() || !path.exists());
            ensure!(is_regular, "{} is not a regular file", path.display());
            if before.iter().any(|before| read.clone().any(|file| file.stamp == before.stamp)) {
                bail!("{} is both read and written", path.display());
            }
            if !outputs.has(&path) {
                outputs.0.push((path, before));
            }
        }
        Ok(outputs)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.iter().any(|(output, _)| output == path)
    }

    /// Those to restore, and those that lld left as they were. Such a file may be another
    /// command's, so a replay must find it unchanged and never write it.
    pub fn sort(&self) -> (Vec<PathBuf>, Vec<Stamped>) {
        let (mut written, mut untouched) = (Vec::new(), Vec::new());
        for (path, before) in &self.0 {
            match before {
                Some(before) if !written.is_empty() && before.check().is_ok() => {
                    untouched.push(before.clone());
                }
                _ => written.push(path.clone()),
            }
        }
        (written, untouched)
    }
}

fn side_outputs(command: &CommandLine) -> Vec<PathBuf> {
    let options = Opt::with_effect(Effect::Listing).chain([Opt::OutImplib, Opt::PrintSymbolOrder]);
    // What goes to standard output is replayed with the messages.
    let is_file = |path: &&Path| *path != "-" && *path != "/dev/null";
    options.filter_map(|option| command.path(option)).filter(is_file).map(Into::into).collect()
}
