//! The files that a link may write, and which of them it did.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use relto_base::os::files;
use relto_base::os::stamp::Stamped;
use relto_base::paths::{joined, path_of};

use crate::command::{Arg, CommandLine};
use crate::flavour::Flavour;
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
                _ if written.is_empty() || path.exists() => written.push(path.clone()),
                _ => {}
            }
        }
        (written, untouched)
    }
}

/// Too many do no harm, since `sort` tells which were written.
fn side_outputs(command: &CommandLine) -> Vec<PathBuf> {
    use Opt::{DependencyInfo, OutImplib, Pdb, PrintSymbolOrder, SideOutput};
    let named = command.args.iter().filter(|arg| {
        arg.option.effect() == Effect::Listing
            || [DependencyInfo, OutImplib, Pdb, PrintSymbolOrder, SideOutput].contains(&arg.option)
    });
    // What goes to standard output is replayed with the messages.
    let is_file = |path: &&OsStr| !["", "-", "/dev/null"].map(OsStr::new).contains(path);
    let mut paths: Vec<PathBuf> = named.map(Arg::text).filter(is_file).map(Into::into).collect();
    if matches!(command.flavour, Flavour::Coff | Flavour::MinGw) {
        let output = command.output();
        // Unlike `with_extension`, lld takes a leading dot for an extension's.
        let whole = output.as_os_str().as_bytes();
        let up_to = |dot: Option<usize>| path_of(&whole[..dot.unwrap_or(whole.len())]);
        let dot = memchr::memrchr(b'.', whole);
        let base = up_to(dot.filter(|&dot| !whole[dot..].contains(&b'/')));
        let is_default = |option| command.last(option).is_some_and(|arg| arg.value.is_none());
        let has_map = is_default(Opt::Map) || is_default(Opt::LldMap);
        let has_library = command.flavour == Flavour::Coff && command.value(OutImplib).is_none();
        let has_pdb = command.records_itself() && command.value(Pdb).is_none();
        let defaults = [
            (true, output, ".manifest"),
            (has_map, up_to(dot), ".map"),
            (has_library, base, ".lib"),
            (has_pdb, base, ".pdb"),
        ];
        let defaults = defaults.into_iter().filter(|(may_be_written, ..)| *may_be_written);
        paths.extend(defaults.map(|(_, start, end)| joined(start, end).into()));
    }
    paths
}
