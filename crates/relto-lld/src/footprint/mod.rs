//! All the files that a link depends on and makes, so that an unchanged link need not run again.
//!
//! A link that depends on anything more, such as the time, has no footprint.

mod makefile;
mod outputs;
mod repeatable;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use relto_base::os::stamp::Stamped;
use relto_base::paths::joined;

use self::outputs::Outputs;
use crate::config::Config;
use crate::flavour::Flavour;
use crate::inputs::Inputs;
use crate::linker::Linker;
use crate::names::Names;
use crate::options::Opt;

pub struct Footprint {
    /// As they were before the link.
    pub read: Vec<Stamped>,
    /// Where lld looked for a file, and found none.
    pub absent: Vec<PathBuf>,
    /// The output comes first.
    pub written: Vec<PathBuf>,
}

/// The variables that this flavour's lld, or LLVM in it, reads.
pub fn environment(flavour: Flavour) -> &'static [&'static str] {
    macro_rules! common_and {
        ($($own:literal),*) => {
            &["LLD_IN_TEST", "LLD_REPRODUCE", "LLD_VERSION", "LLVM_OVERRIDE_PRODUCER", $($own),*]
        };
    }
    match flavour {
        Flavour::Elf | Flavour::Wasm => common_and!(),
        Flavour::Coff | Flavour::MinGw => {
            common_and!("LIB", "LINK", "_LINK_", "PWD", "SOURCE_DATE_EPOCH")
        }
        Flavour::MachO => common_and!("PWD", "RC_TRACE_DYLIB_SEARCHING", "ZERO_AR_DATE"),
    }
}

/// Made before the real link, and asked after it.
pub struct Witness {
    outputs: Outputs,
    /// Where lld lists what it read.
    listing: PathBuf,
    args: Vec<OsString>,
    scratch: PathBuf,
}

impl Witness {
    /// An error says why such a link is never replayed.
    pub fn new(linker: Linker, inputs: &Inputs, config: &Config) -> Result<Self> {
        let (command, scratch) = (linker.command, linker.scratch.path());
        if command.flavour != Flavour::Elf {
            bail!("only ELF links are replayed");
        }
        if let Some(doubt) = inputs.doubt.as_ref().or(config.doubt.as_ref()) {
            bail!("{doubt}");
        }
        repeatable::check(command)?;
        let outputs = Outputs::of(command, inputs.files.iter().chain(&config.stamps))?;
        let (listing, args) = match command.path(Opt::DependencyFile) {
            Some(path) if outputs.has(path) => (path.into(), Vec::new()),
            Some(path) => bail!("{} is not a regular file", path.display()),
            None => {
                let path = scratch.join("dependencies");
                (path.clone(), vec![joined("--dependency-file=", path)])
            }
        };
        Ok(Self { outputs, listing, args, scratch: scratch.into() })
    }

    /// To add to the real link.
    pub fn args(&self) -> Vec<OsString> {
        self.args.clone()
    }

    /// After the real link has succeeded. An error means that it read something unknown.
    pub fn footprint(&self, inputs: &Inputs, config: &Config, names: &Names) -> Result<Footprint> {
        let mut read = [&inputs.files[..], &config.stamps].concat();
        let absent = [&inputs.absent[..], &config.absent, &inputs.shadows()].concat();
        let mut listing = fs::read(&self.listing).context("lld did not list what it read")?;
        if !self.args.is_empty() {
            listing = names.restore_in_makefile(&listing)?;
        }
        let is_own = |path: &Path| path.starts_with(&self.scratch) || path == "/dev/null";
        if let Some(path) = makefile::unknown(&listing, &read).find(|path| !is_own(path)) {
            bail!("lld read {}, which no argument leads to", path.display());
        }
        let (written, untouched) = self.outputs.sort();
        read.extend(untouched);
        Ok(Footprint { read, absent, written })
    }
}
