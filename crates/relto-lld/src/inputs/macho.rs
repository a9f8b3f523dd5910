//! The inputs of a Mach-O link, as `createFiles` (`lld/MachO/Driver.cpp`) finds them.
//!
//! Libraries that an input asks for or re-exports are left out: lld takes no bitcode from them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use relto_base::paths::{joined, path_of};

use super::collector::{Collector, rereadable};
use super::found::Slice;
use super::members::Naming;
use super::misses::within;
use crate::command::CommandLine;
use crate::options::Opt;

pub fn find(command: &CommandLine, collector: &mut Collector) {
    let mut roots: Vec<_> = command.values(Opt::Sysroot).map(PathBuf::from).collect();
    if roots.last().is_none_or(|root| root.as_os_str() == "/") {
        roots = vec![PathBuf::new()];
    }
    let mut finder = Finder { command, collector, roots, hiding: Vec::new() };
    let libraries = finder.folders(Opt::LibraryPath, ["/usr/lib", "/usr/local/lib"]);
    let frameworks =
        finder.folders(Opt::FrameworkPath, ["/Library/Frameworks", "/System/Library/Frameworks"]);
    for arg in &command.args {
        let found = match arg.option {
            Opt::Input | Opt::NamedInput => finder.add_rerooted(arg.text().as_ref()),
            Opt::FileList => finder.add_list(arg.text().as_ref()),
            Opt::Library => finder.add_library(arg.text(), &libraries),
            Opt::Framework => finder.add_framework(arg.text(), &frameworks),
            Opt::SideFile => finder.collector.add_side_input(arg.text().as_ref()),
            _ => Ok(()),
        };
        finder.collector.note(found);
    }
    // Only a file that is read from a folder shows that the folder is still there.
    for folder in finder.hiding {
        if !collector.inputs.files.iter().any(|file| file.path.starts_with(&folder)) {
            collector.doubt(format!("{} hides another folder", folder.display()));
        }
    }
}

struct Finder<'a, 'c> {
    command: &'a CommandLine,
    collector: &'a mut Collector<'c>,
    /// Those of `-syslibroot`.
    roots: Vec<PathBuf>,
    /// Folders under a root, without which lld would search another.
    hiding: Vec<PathBuf>,
}

impl Finder<'_, '_> {
    fn folders(&mut self, option: Opt, of_system: [&str; 2]) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for folder in self.command.values(option).map(Path::new) {
            let rooted = if folder.is_absolute() { self.under_roots(folder) } else { Vec::new() };
            if self.collector.exists(folder) {
                self.hiding.extend(rooted.iter().filter(|rooted| *rooted != folder).cloned());
                folders.extend(rooted.is_empty().then(|| folder.into()));
            }
            folders.extend(rooted);
        }
        self.collector.inputs.needed_folders.extend(folders.iter().cloned());
        if !self.command.has(Opt::Nostdlib) {
            folders.extend(of_system.iter().flat_map(|folder| self.under_roots(folder.as_ref())));
        }
        folders
    }

    fn under_roots(&mut self, folder: &Path) -> Vec<PathBuf> {
        let rooted = self.roots.iter().map(|root| within(root, folder));
        rooted.filter(|folder| self.collector.exists(folder) && folder.is_dir()).collect()
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        self.collector.add(path, Naming::MachO).map(drop)
    }

    fn add_rerooted(&mut self, path: &Path) -> Result<()> {
        let moves = path.is_absolute() && !path.as_os_str().as_bytes().ends_with(b".o");
        let rerooted = moves.then(|| self.collector.misses.first_in(&self.roots, &[path]));
        self.add(rerooted.flatten().as_deref().unwrap_or(path))
    }

    fn add_list(&mut self, path: &Path) -> Result<()> {
        let file = rereadable(path)?;
        self.collector.inputs.files.push(file.clone());
        let text = Slice { range: 0..file.stamp.size(), file }.read()?;
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let paths: Vec<_> =
            lines.filter(|line| !matches!(line, [] | [b'#', ..])).map(path_of).collect();
        self.collector.open_ahead(&paths);
        paths.into_iter().try_for_each(|path| self.add_rerooted(path))
    }

    fn add_library(&mut self, name: &OsStr, folders: &[PathBuf]) -> Result<()> {
        let names = [".tbd", ".dylib", ".so", ".a"].map(|end| joined(joined("lib", name), end));
        let order = self.command.last_of([Opt::SearchDylibsFirst, Opt::SearchPathsFirst]);
        let misses = &mut self.collector.misses;
        let path = if name.as_bytes().ends_with(b".o") {
            misses.first_in(folders, &[name])
        } else if order.is_some_and(|arg| arg.option == Opt::SearchDylibsFirst) {
            misses.first_in(folders, &names[..3]).or_else(|| misses.first_in(folders, &names[3..]))
        } else {
            misses.first_in(folders, &names)
        };
        self.add(&path.with_context(|| format!("cannot find -l{}", name.display()))?)
    }

    fn add_framework(&mut self, name: &OsStr, folders: &[PathBuf]) -> Result<()> {
        let mut parts = name.as_bytes().split(|&byte| byte == b',').map(path_of);
        let base = parts.next().unwrap_or(name.as_ref());
        if parts.next().is_some() {
            self.collector.doubt(format!("the framework {} has a suffix", name.display()));
        }
        let file = Path::new(&joined(base, ".framework")).join(base);
        let path = self.collector.misses.first_in(folders, &[file.with_extension("tbd"), file]);
        self.add(&path.with_context(|| format!("cannot find the framework {}", name.display()))?)
    }
}
