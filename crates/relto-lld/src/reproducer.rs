//! A copy of the link that can run in any folder, on any machine: what lld's `--reproduce` writes.
//!
//! With it lld can be one module's back end far from here, for any target and with no clang. It repeats
//! the thin link, and files the object under its own cache key. That name is known beforehand, so
//! a run that decided anything else leaves no such file.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use relto_base::os::child::{Stop, run_logged};

use crate::flavour::{Flavour, Own};
use crate::handoff::{UNOPENED, listed_modules, shard_prefix};
use crate::inputs::Inputs;
use crate::linker::Linker;
use crate::{diagnostics, dispatch, footprint};

/// The cache folder of such a run. The rest of its folder mirrors the root of the file system.
const OBJECTS: &str = "relto-objects";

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

    fn args(&self, own: &[Own]) -> Vec<OsString> {
        let start = ["-flavor", dispatch::word_for(self.flavour), "@response.txt"];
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

    /// Of all that such a run printed, what its back end may have.
    pub fn back_end_s_words(&self, printed: &[u8]) -> Vec<u8> {
        let before = diagnostics::before_naming(printed, OBJECTS.as_ref());
        let lines = before.split_inclusive(|&byte| byte == b'\n');
        let own = lines.filter(|line| !line.starts_with(b"[ThinLTO] Selecting "));
        diagnostics::without(&own.flatten().copied().collect::<Vec<_>>(), &self.preamble)
    }
}
