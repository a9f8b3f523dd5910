//! The inputs of an ELF link, as `LinkerDriver::createFiles` (`lld/ELF/Driver.cpp`) finds them.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use relto_base::paths::path_of;
use relto_bitcode::file::is_bitcode;

use super::collector::{Collector, ELF_MAGIC};
use super::found::Slice;
use super::members::Naming;
use super::search::Search;
use crate::command::CommandLine;
use crate::options::{Effect, Opt};
use crate::script::{Mention, Script};

const LARGEST_SCRIPT: u64 = 64 << 20;
const DEEPEST_SCRIPT: usize = 32;

pub fn find(command: &CommandLine, collector: &mut Collector) {
    let mut finder = Finder {
        collector,
        search: Search::new(command),
        scripts: HashMap::default(),
        has_sections: false,
        depth: 0,
    };
    let (mut states, mut is_binary) = (Vec::new(), false);
    for arg in &command.args {
        let mut found = Ok(());
        match arg.option {
            Opt::Input if !is_binary => found = finder.add(arg.text().as_ref()),
            Opt::Library if !is_binary => found = finder.add_library(arg.text()),
            Opt::Script | Opt::DefaultScript => {
                found = finder.add_named_script(arg.text().as_ref())
            }
            Opt::Input => found = finder.add_side_input(arg.text().as_ref()),
            Opt::Library => finder.collector.doubt("a library is read as binary data"),
            option if option.effect() == Effect::SideInput => {
                found = finder.add_side_input(arg.text().as_ref())
            }
            Opt::Format => is_binary = arg.text() == "binary",
            Opt::Bstatic | Opt::Omagic | Opt::Nmagic => finder.search.is_static = true,
            Opt::Bdynamic => finder.search.is_static = command.has(Opt::Relocatable),
            Opt::PushState => states.push(finder.search.is_static),
            Opt::PopState => finder.search.is_static = states.pop().unwrap_or_default(),
            _ => {}
        }
        finder.collector.note(found);
    }
    let Finder { collector, search, has_sections, .. } = finder;
    let mut patterns = collector.inputs.script_patterns.iter();
    if !command.has(Opt::Output) && patterns.any(|word| word == "OUTPUT") {
        collector.doubt("a linker script names the output");
    }
    let patterns = &mut collector.inputs.script_patterns;
    patterns.retain(|_| has_sections);
    patterns.sort_unstable();
    patterns.dedup();
    collector.inputs.folders = search.folders();
    collector.misses.0.extend(search.misses.0);
}

struct Finder<'a, 'c> {
    collector: &'a mut Collector<'c>,
    search: Search,
    /// Each with whether it has been read for shared and for static libraries, as `-l` in it may mean.
    scripts: HashMap<OsString, (Slice, [bool; 2])>,
    has_sections: bool,
    depth: usize,
}

impl Finder<'_, '_> {
    fn add_library(&mut self, name: &OsStr) -> Result<()> {
        let path = self.search.library(name)?;
        self.add(&path)
    }

    fn add_side_input(&mut self, path: &Path) -> Result<()> {
        self.collector.add_side_input(&self.search.here_or_in_folders(path))
    }

    fn add_named_script(&mut self, path: &Path) -> Result<()> {
        let path = self.search.here_or_in_folders(path);
        self.add(&path)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        if let Some(opened) = self.collector.add(path, Naming::Elf)?
            && !(opened.is_archive()
                || is_bitcode(&opened.start)
                || opened.start.starts_with(ELF_MAGIC))
        {
            self.scripts.insert(path.into(), (opened.slice, [false; 2]));
        }
        let Some((slice, ways)) = self.scripts.get_mut(path.as_os_str()) else { return Ok(()) };
        if std::mem::replace(&mut ways[usize::from(self.search.is_static)], true) {
            return Ok(());
        }
        let slice = slice.clone();
        self.add_script(&slice).with_context(|| path.display().to_string())
    }

    fn add_script(&mut self, slice: &Slice) -> Result<()> {
        ensure!(
            slice.size() <= LARGEST_SCRIPT,
            "it is no object, and too large for a linker script"
        );
        ensure!(self.depth < DEEPEST_SCRIPT, "linker scripts are nested too deeply");
        let (text, inputs) = (slice.read()?, &mut self.collector.inputs);
        let script = Script::parse(&text);
        self.has_sections |= script.patterns.iter().any(|word| word.ends_with(b"SECTIONS"));
        inputs
            .script_patterns
            .extend(script.patterns.iter().map(|word| String::from_utf8_lossy(word).into_owned()));
        self.depth += 1;
        let added = script.mentions.iter().try_for_each(|mention| match *mention {
            Mention::Input(name) => {
                let path = self.search.script_input(name, &slice.file.path)?;
                self.add(&path)
            }
            Mention::Script(name) => self.add_named_script(path_of(name)),
            Mention::SearchFolder(name) => {
                self.search.add_script_folder(path_of(name));
                Ok(())
            }
        });
        self.depth -= 1;
        added
    }
}
