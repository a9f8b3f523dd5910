//! Identifies a program by the content of its file and of the LLVM libraries it loads.
//!
//! That takes a fifth of a second, so it is remembered for as long as none of the files changes.

use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use relto_base::digest::{Digest, Hasher};
use relto_base::os::stamp::{Stamp, Stamped};
use relto_base::os::{folders, glibc};
use relto_base::paths::folder_of;
use serde::{Deserialize, Serialize};

use crate::callers::{self, Tool, is_elf};
use crate::flavour::Flavour;

const MEMO_FORMAT: &str = "identity 1";
/// What stands before the version in lld's banner.
const LLD_MARK: &str = "LLD ";

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolFile {
    pub path: PathBuf,
    /// A library's soname, or the tool's usual name.
    pub name: String,
    pub digest: Digest,
    pub stamp: Stamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    /// Such as `22.1.8`.
    pub version: String,
    /// The program, then its libraries.
    pub files: Vec<ToolFile>,
}

impl Identity {
    pub fn of(program: &Path, tool: Tool) -> Result<Self> {
        let mut name = Hasher::new(MEMO_FORMAT);
        name.bytes(
            fs::canonicalize(program)
                .with_context(|| format!("cannot find {}", program.display()))?
                .as_os_str()
                .as_bytes(),
        );
        for variable in glibc::LOADER_VARIABLES {
            name.bytes(std::env::var_os(variable).unwrap_or_default().as_bytes());
        }
        let memo =
            folders::meeting_place().map(|folder| folder.join(format!("tool-{}", name.finish())));
        let remembered =
            memo.as_ref().and_then(|memo| postcard::from_bytes::<Self>(&fs::read(memo).ok()?).ok());
        if let Some(identity) = remembered
            .filter(|identity| !identity.files.is_empty() && identity.check_unchanged().is_ok())
        {
            return Ok(identity);
        }
        let identity = Self::examine(program, tool)?;
        if let Some(memo) = memo {
            let _ = identity.remember(&memo);
        }
        Ok(identity)
    }

    pub fn major(&self) -> u32 {
        major_of(&self.version)
    }

    pub fn digest(&self) -> Digest {
        self.files
            .iter()
            .fold(&mut Hasher::new("toolchain"), |hasher, file| hasher.digest(&file.digest))
            .finish()
    }

    pub fn llvm(&self) -> impl Iterator<Item = &ToolFile> {
        self.files.iter().filter(|file| file.name.starts_with("libLLVM"))
    }

    pub fn check_unchanged(&self) -> Result<()> {
        self.files
            .iter()
            .try_for_each(|file| Stamped { path: file.path.clone(), stamp: file.stamp }.check())
    }

    fn remember(&self, memo: &Path) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder_of(memo))?;
        file.write_all(&postcard::to_stdvec(self)?)?;
        file.persist(memo)?;
        Ok(())
    }

    fn examine(program: &Path, tool: Tool) -> Result<Self> {
        const SMALLEST_LLVM: u64 = 8 << 20;
        let shown = program.display();
        ensure!(is_elf(program)?, "{shown} is a script, so what it runs cannot be identified");
        let ask = |lists_libraries: bool| -> Result<String> {
            let mut command = callers::question(program, tool);
            command.stdin(Stdio::null());
            if lists_libraries {
                glibc::list_libraries(&mut command);
            }
            let printed = command.output().with_context(|| format!("cannot run {shown}"))?.stdout;
            Ok(String::from_utf8_lossy(&printed).into())
        };
        let mark = if tool == Tool::Lld { LLD_MARK } else { "clang version " };
        let banner = ask(false)?;
        let version = version_in(&banner, mark);
        let version =
            version.with_context(|| format!("{shown} is not {}", tool.file_name()))?.into();
        let real = fs::canonicalize(program)?;
        let listing = ask(true)?;
        let libraries = glibc::libraries_in(&listing).filter(|(name, _)| {
            ["libLLVM", "libclang", "liblld"].iter().any(|start| name.starts_with(start))
        });
        let files = [(tool.file_name(), real.as_path())].into_iter().chain(libraries).map(
            |(name, path)| {
                let Stamped { path, stamp } = Stamped::now(path)?;
                Ok(ToolFile { digest: Digest::of_file(&path)?, path, name: name.into(), stamp })
            },
        );
        let files: Vec<ToolFile> = files.collect::<Result<_>>()?;
        let size: u64 = files.iter().map(|file| file.stamp.size()).sum();
        ensure!(
            size >= SMALLEST_LLVM,
            "{shown} is a wrapper, so what it runs cannot be identified"
        );
        Ok(Self { version, files })
    }
}

/// The first line of an lld's `--version`, such as `Debian LLD 22.1.8 (compatible with GNU linkers)`.
pub fn lld_banner(lld: &Path, flavour: Flavour) -> Result<String> {
    let printed = callers::lld_question(lld, flavour).stdin(Stdio::null()).output()?.stdout;
    let printed = String::from_utf8_lossy(&printed);
    let banner = printed.lines().find(|line| line.contains(LLD_MARK));
    banner.map(Into::into).with_context(|| format!("{} is not lld", lld.display()))
}

/// The release of an lld, or of the one behind a script or a wrapper.
pub fn lld_major(lld: &Path, flavour: Flavour) -> Result<u32> {
    Identity::of(lld, Tool::Lld)
        .map(|identity| identity.major())
        .or_else(|_| Ok(version_in(&lld_banner(lld, flavour)?, LLD_MARK).map_or(0, major_of)))
}

fn version_in<'a>(banner: &'a str, mark: &str) -> Option<&'a str> {
    banner.split_once(mark)?.1.split([' ', '\n']).next()
}

fn major_of(version: &str) -> u32 {
    version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
}
