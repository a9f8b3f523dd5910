//! The inputs of a wasm link, as `LinkerDriver::createFiles` (`lld/wasm/Driver.cpp`) finds them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::collector::Collector;
use super::members::Naming;
use super::search::library_names;
use crate::command::CommandLine;
use crate::options::Opt;

pub fn find(command: &CommandLine, collector: &mut Collector) {
    let folders: Vec<_> = command.values(Opt::LibraryPath).map(PathBuf::from).collect();
    let is_pic = command.has(Opt::Shared) || command.is_on(Opt::Pie);
    let mut is_static = !is_pic;
    for arg in &command.args {
        let mut found = Ok(());
        match arg.option {
            Opt::Input => found = add(collector, arg.text().as_ref()),
            Opt::Library => found = add_library(collector, arg.text(), &folders, is_static),
            Opt::SideFile => found = collector.add_side_input(arg.text().as_ref()),
            Opt::Bstatic => is_static = true,
            Opt::Bdynamic => is_static = false,
            _ => {}
        }
        collector.note(found);
    }
    if !is_pic && command.has(Opt::Bdynamic) {
        collector.doubt("releases differ on -Bdynamic without -pie or -shared");
    }
}

fn add_library(
    collector: &mut Collector,
    name: &OsStr,
    folders: &[PathBuf],
    is_static: bool,
) -> Result<()> {
    let path = collector.misses.first_in(folders, &library_names(name, is_static));
    add(collector, &path.with_context(|| format!("cannot find -l{}", name.display()))?)
}

fn add(collector: &mut Collector, path: &Path) -> Result<()> {
    if collector.add(path, Naming::Elf)?.is_some_and(|opened| opened.is_archive()) {
        // It lists the symbols that the archive may leave undefined.
        collector.add_side_input(&path.with_extension("imports"))?;
    }
    Ok(())
}
