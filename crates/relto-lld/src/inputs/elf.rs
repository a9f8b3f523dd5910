//! The inputs of an ELF link, as `LinkerDriver::createFiles` (`lld/ELF/Driver.cpp`) finds them.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use relto_base::paths::path_of;
use relto_bitcode::file::is_bitcode;

use super::collector::{Collector, ELF_MAGIC};
use super::found::{ScriptFile, ScriptInput, Slice};
use super::members::Naming;
use super::search::Search;
use crate::command::CommandLine;
use crate::options::{Effect, Opt};
use crate::script::{Mention, Script};

const LARGEST_SCRIPT: u64 = 64 << 20;
const DEEPEST_SCRIPT: usize = 32;

pub fn find(command: &CommandLine, collector: &mut Collector) {
    let mut finder =
        Finder { collector, search: Search::new(command), has_sections: false, depth: 0 };
    let (mut states, mut is_binary) = (Vec::new(), false);
    for (index, arg) in command.args.iter().enumerate() {
        let mut found = Ok(());
        match arg.option {
            Opt::Input if !is_binary => found = finder.add(arg.text().as_ref(), Some(index)),
            Opt::Library if !is_binary => found = finder.add_library(arg.text(), Some(index)),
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
    if collector.inputs.scripts.iter().any(|script| script.is_static.is_none()) {
        collector.doubt("a linker script is read in two ways");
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
    has_sections: bool,
    depth: usize,
}

impl Finder<'_, '_> {
    fn add_library(&mut self, name: &OsStr, arg: Option<usize>) -> Result<()> {
        let path = self.search.library(name)?;
        self.add(&path, arg)
    }

    fn add_side_input(&mut self, path: &Path) -> Result<()> {
        self.collector.add_side_input(&self.search.here_or_in_folders(path))
    }

    fn add_named_script(&mut self, path: &Path) -> Result<()> {
        let path = self.search.here_or_in_folders(path);
        self.add(&path, None)
    }

    fn add(&mut self, path: &Path, arg: Option<usize>) -> Result<()> {
        let opened = self.collector.add(path, Naming::Elf)?;
        if let Some(archive) = self.collector.archive_at(path) {
            self.collector.inputs.archives[archive].named_by.push(arg);
        }
        let Some(opened) = opened else {
            let scripts = self.collector.inputs.scripts.iter_mut();
            for script in scripts.filter(|script| script.slice.file.path == path) {
                script.is_static.take_if(|is_static| *is_static != self.search.is_static);
            }
            return Ok(());
        };
        if opened.is_archive() || is_bitcode(&opened.start) || opened.start.starts_with(ELF_MAGIC) {
            return Ok(());
        }
        self.add_script(&opened.slice).with_context(|| path.display().to_string())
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
        let number = inputs.scripts.len();
        inputs.scripts.push(ScriptFile {
            slice: slice.clone(),
            inputs: Vec::new(),
            is_static: Some(self.search.is_static),
        });
        self.depth += 1;
        let added = script.mentions.iter().try_for_each(|mention| match *mention {
            Mention::Input(name) => self.add_from_script(name, &text, number),
            Mention::Script(name) => self.add_named_script(path_of(name)),
            Mention::SearchFolder(name) => {
                self.search.add_script_folder(path_of(name));
                Ok(())
            }
        });
        self.depth -= 1;
        added
    }

    fn add_from_script(&mut self, name: &[u8], text: &[u8], script: usize) -> Result<()> {
        let place = &self.collector.inputs.scripts[script].slice.file.path;
        let (path, depends_on_place) = self.search.script_input(name, place)?;
        self.add(&path, None)?;
        let start = name.as_ptr().addr() - text.as_ptr().addr();
        let is_quoted =
            text[..start].ends_with(b"\"") && text[start + name.len()..].starts_with(b"\"");
        let word = start - usize::from(is_quoted)..start + name.len() + usize::from(is_quoted);
        let archive = self.collector.archive_at(&path);
        let input = ScriptInput { word, path, depends_on_place, archive };
        self.collector.inputs.scripts[script].inputs.push(input);
        Ok(())
    }
}
