//! All the files that a link depends on and makes, so that an unchanged link need not run again.
//!
//! A link that depends on anything more, such as the time, has no footprint.

mod dependency_info;
mod makefile;
mod outputs;
mod repeatable;
mod shadows;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use relto_base::os::stamp::Stamped;
use relto_base::paths::joined;

use self::outputs::Outputs;
use crate::config::Config;
use crate::flavour::Flavour;
use crate::inputs::Inputs;
use crate::linker::Linker;
use crate::names::Names;
use crate::options::Opt;
use crate::toolchain::Toolchain;

pub struct Footprint {
    /// As they were before the link.
    pub read: Vec<Stamped>,
    /// Where lld looked for a file, and found none.
    pub absent: Vec<PathBuf>,
    /// Those that lld would complain of if they were gone.
    pub folders: Vec<PathBuf>,
    /// The output first, and then what else the link wrote.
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
            common_and!("LIB", "LINK", "_LINK_", "PWD", "SOURCE_DATE_EPOCH", "TZ")
        }
        Flavour::MachO => common_and!(
            "HOME",
            "LD_DYLIB_CPU_SUBTYPES_MUST_MATCH",
            "PWD",
            "RC_TRACE_DYLIB_SEARCHING",
            "ZERO_AR_DATE"
        ),
    }
}

/// Made before the real link, and asked after it.
pub struct Witness {
    outputs: Outputs,
    evidence: Evidence,
    args: Vec<OsString>,
    scratch: PathBuf,
    start: SystemTime,
}

/// What tells of files that the arguments do not lead to.
enum Evidence {
    /// Where ELF's driver lists what it read.
    Makefile(PathBuf),
    /// Where Mach-O's lists what it read and what it missed.
    DependencyInfo(PathBuf),
    /// The other drivers list nothing. COFF's also misses these, in its own installation.
    Absent(Vec<PathBuf>),
}

impl Witness {
    /// An error says why such a link is never replayed.
    pub fn new(linker: Linker, inputs: &Inputs, config: &Config) -> Result<Self> {
        let Linker { command, toolchain, .. } = linker;
        let (start, scratch) = (SystemTime::now(), linker.scratch.path());
        repeatable::check(command)?;
        if let Some(doubt) = inputs.doubt.as_ref().or(config.doubt.as_ref()) {
            bail!("{doubt}");
        }
        ensure!(
            command.flavour == Flavour::Elf || toolchain.release.is_some(),
            "this lld may look for files in new ways"
        );
        let outputs = Outputs::of(command, inputs.files.iter().chain(&config.stamps))?;
        let (own, mut args) = (scratch.join("dependencies"), Vec::new());
        let mut listing = |option, words: &[OsString]| match command.path(option) {
            Some(path) if outputs.has(path) => Ok(path.into()),
            Some(path) => Err(anyhow!("{} is not a regular file", path.display())),
            None => {
                args = words.into();
                Ok(own.clone())
            }
        };
        let evidence = match command.flavour {
            Flavour::Elf => {
                let words = [joined("--dependency-file=", &own)];
                Evidence::Makefile(listing(Opt::DependencyFile, &words)?)
            }
            Flavour::MachO => {
                let words = ["-dependency_info".into(), own.clone().into()];
                Evidence::DependencyInfo(listing(Opt::DependencyInfo, &words)?)
            }
            _ => Evidence::Absent(beside_lld(toolchain, &inputs.sought_beside_lld)?),
        };
        Ok(Self { outputs, evidence, args, scratch: scratch.into(), start })
    }

    /// To add to the real link. There are none for COFF, where a PDB would record them.
    pub fn args(&self) -> Vec<OsString> {
        self.args.clone()
    }

    /// After the real link has succeeded. An error means that it read something unknown.
    pub fn footprint(&self, inputs: &Inputs, config: &Config, names: &Names) -> Result<Footprint> {
        let mut read = [&inputs.files[..], &config.stamps].concat();
        let mut absent = [&inputs.absent[..], &config.absent].concat();
        let listing = |path| fs::read(path).context("lld did not list what it read");
        match &self.evidence {
            Evidence::Makefile(path) => {
                let mut listing = listing(path)?;
                if !self.args.is_empty() {
                    listing = names.restore_in_makefile(&listing)?;
                }
                let is_own = |path: &Path| path.starts_with(&self.scratch) || path == "/dev/null";
                if let Some(path) = makefile::unknown(&listing, &read).find(|path| !is_own(path)) {
                    bail!("lld read {}, which no argument leads to", path.display());
                }
                absent.extend(shadows::of(inputs));
            }
            Evidence::DependencyInfo(path) => {
                dependency_info::extend(&listing(path)?, self.start, &mut read, &mut absent)?;
            }
            Evidence::Absent(paths) => absent.extend_from_slice(paths),
        }
        let (written, untouched) = self.outputs.sort();
        read.extend(untouched);
        Ok(Footprint { read, absent, folders: inputs.needed_folders.clone(), written })
    }
}

/// Where `addClangLibSearchPaths` (`lld/COFF/Driver.cpp`) has lld look for `names`.
fn beside_lld(toolchain: &Toolchain, names: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let lib = toolchain.bin().with_file_name("lib");
    let runtime = lib.join(format!("clang/{}/lib", toolchain.lld.identity.major()));
    let folders = [runtime.join("windows"), runtime, lib];
    let paths = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    let paths: Vec<_> = paths.collect();
    if let Some(path) = paths.iter().find(|path| path.exists()) {
        bail!("lld finds {} in its own installation", path.display());
    }
    Ok(paths)
}
