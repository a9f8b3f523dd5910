//! A copy of the link that can run in any folder, on any machine: what lld's `--reproduce` writes.
//!
//! With it lld can be one module's back end far from here, for any target and with no clang. It repeats
//! the thin link, and files the object under its own cache key. That name is known beforehand, so
//! a run that decided anything else leaves no such file.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use relto_base::os::child::{Stop, run_logged};
use relto_base::paths::{folder_of, joined, tidied};

use crate::command::CommandLine;
use crate::flavour::{Flavour, Own};
use crate::handoff::{UNOPENED, listed_modules, shard_prefix};
use crate::inputs::Inputs;
use crate::linker::Linker;
use crate::options::Opt;
use crate::{diagnostics, dispatch, footprint, response};

/// The cache folder of such a run. The rest of its folder mirrors the root of the file system.
const OBJECTS: &str = "relto-objects";
const ARGUMENTS: &str = "response.txt";

pub struct Reproducer {
    pub root: PathBuf,
    /// Relative to `root`.
    pub files: Vec<String>,
    /// lld's identifier for each module in the copy, in link order.
    pub ids: Vec<String>,
    /// MinGW's driver leaves the arguments that it gave COFF's.
    flavour: Flavour,
    /// What lld prints before any back end starts.
    preamble: Vec<u8>,
}

impl Reproducer {
    /// `args` are those of a side run.
    pub fn make(linker: Linker, inputs: &Inputs, args: Vec<OsString>) -> Result<Self> {
        let (folder, flavour) = (linker.scratch.folder("reproducer")?, linker.command.flavour);
        let (archive, output) = (folder.join("link.tar"), folder.join("out"));
        let own = [Own::Reproduce(&archive), Own::Cache(UNOPENED.as_ref()), Own::Output(&output)];
        linker.run([args, flavour.spell(&own)].concat(), &folder, &Stop::default())?;

        let mut files = Vec::new();
        for member in tar::Archive::new(File::open(&archive)?).entries()? {
            let mut member = member?;
            let path = member.path()?.into_owned();
            let name = path.strip_prefix("link")?.to_str().context("a file's name is not UTF-8")?;
            ensure!(member.unpack_in(&folder)?, "{name} is outside the copy");
            files.push(name.into());
        }
        fs::remove_file(archive)?;
        let flavour = if flavour == Flavour::MinGw { Flavour::Coff } else { flavour };
        let root = folder.join("link");
        let mut copy = Self { root, files, ids: Vec::new(), flavour, preamble: Vec::new() };
        copy.add_members(inputs)?;
        copy.add_option_s_paths(linker.command)?;

        // Paths have changed, and with them the modules' identifiers.
        let (list, prefix) = (folder.join("list"), shard_prefix(&folder, inputs));
        let index = [Own::IndexOnly { list: &list, prefix: &prefix }, Own::Output(&output)];
        let mut lld = linker.toolchain.lld(copy.args(&index), &folder)?;
        lld.arg0(Flavour::Elf.program()).current_dir(&copy.root);
        footprint::environment(flavour).iter().for_each(|name| _ = lld.env_remove(name));
        let (exit, printed) = run_logged(lld, &folder, &Stop::default())?;
        ensure!(exit.status.success(), "{}", diagnostics::first_error(&printed));
        let ids = listed_modules(&list, &prefix)?.into_iter().map(String::from_utf8);
        (copy.ids, copy.preamble) = (ids.collect::<Result<_, _>>()?, printed);
        Ok(copy)
    }

    /// WebAssembly's driver copies a thin archive without its members.
    fn add_members(&mut self, inputs: &Inputs) -> Result<()> {
        for archive in inputs.archives.iter().filter(|archive| archive.is_thin) {
            for member in &archive.members {
                let is_relative = !member.name.starts_with(b"/");
                ensure!(
                    is_relative,
                    "{} names a member by its absolute path",
                    archive.path.display()
                );
                if self.flavour == Flavour::Wasm {
                    self.add(&member.slice.file.path)?;
                }
            }
        }
        Ok(())
    }

    /// Some drivers leave these as they were, and so outside the copy.
    fn add_option_s_paths(&mut self, original: &CommandLine) -> Result<()> {
        let file = self.root.join(ARGUMENTS);
        let words = response::Quoting::of(self.flavour, &[]).expand_files(&[joined("@", &file)])?;
        let (mut command, mut has_changed) = (CommandLine::parse(self.flavour, words)?, false);
        for arg in &mut command.args {
            let (option, path) = (arg.option, Path::new(arg.value.as_deref().unwrap_or_default()));
            if matches!(option, Opt::LibraryPath | Opt::SideFile | Opt::LtoSampleProfile)
                && original.values(option).any(|value| value == path)
                && path.exists()
                && let Some(word) = arg.words.last_mut()
                && let Some(start) = word.as_bytes().strip_suffix(path.as_os_str().as_bytes())
            {
                (*word, has_changed) = (joined(OsStr::from_bytes(start), self.add(path)?), true);
            }
        }
        if has_changed {
            fs::write(file, response::write(self.flavour, &command.words_without(&[]))?)?;
        }
        Ok(())
    }

    /// Returns its name in the copy. A folder gets only a name.
    fn add(&mut self, path: &Path) -> Result<String> {
        let full = tidied(&path::absolute(path)?);
        let name = full.strip_prefix("/")?.to_str().context("a file's name is not UTF-8")?;
        let place = self.root.join(name);
        if path.is_file() && !place.exists() {
            fs::create_dir_all(folder_of(&place))?;
            fs::copy(path, place)?;
            self.files.push(name.into());
        }
        Ok(name.into())
    }

    fn args(&self, own: &[Own]) -> Vec<OsString> {
        let start = ["-flavor", dispatch::word_for(self.flavour), &format!("@{ARGUMENTS}")];
        start.into_iter().map(Into::into).chain(self.flavour.spell(own)).collect()
    }

    /// Makes lld compile the module at `position`.
    pub fn job_args(&self, position: usize) -> Vec<String> {
        let own = [Own::Cache(OBJECTS.as_ref()), Own::NoPruning, Own::Jobs(1), Own::Threads(1)];
        let args = self.args(&own).into_iter().map(|word| word.to_string_lossy().into());
        let selection = format!("--thinlto-single-module={}", self.ids[position]);
        args.chain(self.can_select().then_some(selection)).collect()
    }

    /// Otherwise each other module needs a folder in the place of its object, which lld cannot read.
    pub fn can_select(&self) -> bool {
        self.flavour == Flavour::Elf
    }

    pub fn place_of(entry: &str) -> String {
        format!("{OBJECTS}/{entry}")
    }

    /// Of all that such a run printed, what its back end did. `None` if that cannot be told: lld also
    /// selects each module whose identifier contains the one that it was given.
    pub fn back_end_s_words(&self, position: usize, printed: &[u8]) -> Option<Vec<u8>> {
        let before = diagnostics::before_naming(printed, OBJECTS.as_ref());
        let lines = before.split_inclusive(|&byte| byte == b'\n');
        let own: Vec<_> = lines.filter(|line| !line.starts_with(b"[ThinLTO] Selecting ")).collect();
        let words = diagnostics::without(&own.concat(), &self.preamble);
        let selected = self.ids.iter().filter(|id| id.contains(&self.ids[position]));
        (words.is_empty() || !self.can_select() || selected.count() == 1).then_some(words)
    }
}
