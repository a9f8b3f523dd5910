//! The lld that relto stands in for, and the clang that belongs to it.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use relto_base::os::glibc;
use relto_base::paths::{folder_of, joined};
use relto_lto::release::{OLDEST, Release};

use crate::callers::{Tool, command, name_in_messages};
use crate::flavour::Flavour;
use crate::identity::Identity;

pub struct Program {
    pub path: PathBuf,
    pub identity: Identity,
}

pub struct Toolchain {
    pub lld: Program,
    pub flavour: Flavour,
    /// `None` if it is newer than relto knows.
    pub release: Option<&'static Release>,
    clang: OnceLock<Option<Program>>,
}

impl Toolchain {
    /// An error is a reason to leave the link to this lld.
    pub fn of(lld: &Path, flavour: Flavour) -> Result<Self> {
        let identity = Identity::of(lld, Tool::Lld)?;
        ensure!(
            identity.major() >= OLDEST,
            "{} is lld {}, and only lld {OLDEST} and later are accelerated",
            lld.display(),
            identity.version
        );
        Ok(Self {
            flavour,
            release: Release::of(identity.major()),
            lld: Program { path: std::path::absolute(lld)?, identity },
            clang: OnceLock::new(),
        })
    }

    pub fn bin(&self) -> &Path {
        folder_of(&self.lld.identity.files[0].path)
    }

    /// Only a clang built on the same LLVM as lld generates the same code.
    pub fn clang(&self) -> Option<&Program> {
        let find = || {
            let path = self.bin().join(Tool::Clang.file_name());
            let identity = Identity::of(&path, Tool::Clang).ok()?;
            let libraries = |identity: &Identity| {
                identity.llvm().map(|file| file.digest).collect::<BTreeSet<_>>()
            };
            let is_kin = identity.version == self.lld.identity.version
                && libraries(&identity) == libraries(&self.lld.identity);
            is_kin.then_some(Program { path, identity })
        };
        self.clang.get_or_init(find).as_ref()
    }

    /// lld runs under its flavour's usual name, so that relto reads and stores one form of messages.
    pub fn command(
        &self,
        tool: Tool,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Command> {
        let mut command = match tool {
            Tool::Lld => {
                let mut lld = command(&self.lld.path);
                lld.arg0(self.lld.path.with_file_name(self.flavour.program()));
                lld
            }
            Tool::Clang => command(&self.clang().context("the toolchain has no clang")?.path),
        };
        glibc::spend_memory_for_speed(command.args(args));
        Ok(command)
    }

    /// What lld printed in such a run, under the name that the build knows it by.
    pub fn as_shown(&self, printed: &[u8]) -> Vec<u8> {
        let usual = format!("{}: ", self.flavour.program());
        let shown = format!("{}: ", name_in_messages(&self.lld.path, self.flavour));
        let lines = printed.split_inclusive(|&byte| byte == b'\n');
        let renamed = lines.flat_map(|line| match line.strip_prefix(usual.as_bytes()) {
            Some(message) => [shown.as_bytes(), message],
            None => [line, &[]],
        });
        renamed.flatten().copied().collect()
    }

    /// Arguments that are too many for the kernel go into a response file in `folder`.
    pub fn lld(&self, mut args: Vec<OsString>, folder: &Path) -> Result<Command> {
        const MOST_BYTES: usize = 64 << 10;
        if args.iter().map(|arg| arg.len() + size_of::<usize>()).sum::<usize>() > MOST_BYTES {
            let (mut file, path) =
                tempfile::Builder::new().suffix(".rsp").tempfile_in(folder)?.keep()?;
            file.write_all(&super::response::write(self.flavour, &args)?)?;
            args = vec![joined("@", path)];
        }
        self.command(Tool::Lld, args)
    }
}
