//! Where `ld.lld` looks for libraries and for the files that scripts name, and how it spells each path.
//!
//! See `searchLibrary` (`lld/ELF/DriverUtils.cpp`) and `ScriptParser::addFile` (`ScriptParser.cpp`).

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use relto_base::paths::{joined, path_of};

use super::collector::beside;
use super::misses::{Misses, within};
use crate::command::CommandLine;
use crate::options::Opt;

pub struct Search {
    folders: Vec<PathBuf>,
    pub misses: Misses,
    scripts_add_folders: bool,
    sysroot: OsString,
    /// Whether `-l` passes over shared libraries, at this point of the command line.
    pub is_static: bool,
}

impl Search {
    pub fn new(command: &CommandLine) -> Self {
        Self {
            folders: command.values(Opt::LibraryPath).map(PathBuf::from).collect(),
            misses: Misses::default(),
            scripts_add_folders: !command.has(Opt::Nostdlib),
            sysroot: command.value(Opt::Sysroot).unwrap_or_default().into(),
            is_static: command.has(Opt::Relocatable),
        }
    }

    pub fn add_script_folder(&mut self, folder: &Path) {
        self.folders.extend(self.scripts_add_folders.then(|| folder.into()));
    }

    pub fn library(&mut self, name: &OsStr) -> Result<PathBuf> {
        let names = library_names(name, self.is_static);
        self.in_folders(&names).with_context(|| format!("cannot find -l{}", name.display()))
    }

    pub fn here_or_in_folders(&mut self, path: &Path) -> PathBuf {
        let searched = (!self.misses.exists(path)).then(|| self.in_folders(&[path.into()]));
        searched.flatten().unwrap_or_else(|| path.into())
    }

    /// The file that `INPUT(name)` means.
    pub fn script_input(&mut self, name: &[u8], script: &Path) -> Result<PathBuf> {
        let is_in_sysroot = || {
            let (script, root) = (fs::canonicalize(script), fs::canonicalize(&self.sysroot));
            script.is_ok_and(|script| root.is_ok_and(|root| script.starts_with(root)))
        };
        let beside = beside(script, path_of(name));
        Ok(match name {
            [b'-', b'l', library @ ..] => self.library(OsStr::from_bytes(library))?,
            [b'/', ..] if is_in_sysroot() => joined(&self.sysroot, path_of(name)).into(),
            [b'=', rest @ ..] if self.sysroot.is_empty() => path_of(rest).into(),
            [b'=', rest @ ..] => joined(joined(&self.sysroot, "/"), path_of(rest)).into(),
            _ if self.misses.exists(&beside) => beside,
            _ => self.here_or_in_folders(path_of(name)),
        })
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        let real = |folder: &PathBuf| {
            self.in_sysroot(folder.as_os_str().as_bytes()).unwrap_or_else(|| folder.clone())
        };
        self.folders.iter().map(real).collect()
    }

    fn in_folders(&mut self, names: &[OsString]) -> Option<PathBuf> {
        let folders = self.folders();
        self.misses.first_in(&folders, names)
    }

    fn in_sysroot(&self, path: &[u8]) -> Option<PathBuf> {
        Some(within(self.sysroot.as_ref(), path_of(path.strip_prefix(b"=")?)))
    }
}

/// The files that `-lNAME` may mean, in order.
pub fn library_names(name: &OsStr, is_static: bool) -> Vec<OsString> {
    match name.as_bytes().strip_prefix(b":") {
        Some(file) => vec![path_of(file).into()],
        None => [".so", ".a"][usize::from(is_static)..]
            .iter()
            .map(|end| joined(joined("lib", name), end))
            .collect(),
    }
}
