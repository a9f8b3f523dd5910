//! Finds the lld that the build would have used, and the clang that belongs to it.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, iter};

use anyhow::{Context, Result, ensure};

use super::identity::Identity;
use crate::job::portable::Tool;
use crate::remote::{self, ToolFile};
use crate::sys::folders::{folder_of, joined, path_of};
use crate::sys::process;

/// The one release whose options and formats relto knows. Older ones have no usable DTLTO.
pub const ACCELERATED: u32 = 22;

/// Lists the copies of relto above this process, in `[]`, and the programs that they ran, in `()`,
/// so that none runs another in a circle.
pub const CALLERS: &str = "RELTO_CALLERS";
/// Ends that list for a program that is being asked its version.
const QUESTION: char = '?';

const TUNABLES: &str = "GLIBC_TUNABLES";

/// Undoes the allocator settings of `Toolchain::command`, which spend memory for speed.
pub fn spare_memory(command: &mut Command) {
    if env::var_os(TUNABLES).is_none() {
        command.env_remove(TUNABLES);
    }
}

/// A command for a program of the toolchain, which could turn out to be a copy of relto.
pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env(CALLERS, callers_of(program));
    command
}

/// Asks a program what it is. A copy of relto then answers for itself, not for its lld.
pub fn question(program: &Path, tool: Tool) -> Command {
    let mut command = Command::new(program);
    command.arg0(tool.file_name()).arg("--version");
    command.env(CALLERS, format!("{}{QUESTION}", callers_of(program)));
    command
}

pub fn is_questioned() -> bool {
    env::var(CALLERS).is_ok_and(|callers| callers.ends_with(QUESTION))
}

/// `ld.lld`, whatever its file is called.
pub fn lld_command(program: &Path) -> Command {
    let mut command = command(program);
    command.arg0(Tool::Lld.file_name());
    command
}

fn callers() -> String {
    let own = file_number("/proc/self/exe".as_ref()).unwrap_or_default();
    format!("{}[{own}]", env::var(CALLERS).unwrap_or_default())
}

fn callers_of(program: &Path) -> String {
    format!("{}({})", callers(), file_number(program).unwrap_or_default())
}

fn file_number(program: &Path) -> Option<String> {
    let file =
        fs::metadata(program).ok().filter(|file| file.is_file() && file.mode() & 0o111 != 0)?;
    Some(format!("{}:{}", file.dev(), file.ino()))
}

/// `bitcode_major` is the release that wrote the link's bitcode, which an older lld cannot read.
pub fn find_lld(chosen: Option<&Path>, bitcode_major: Option<u32>) -> Result<PathBuf> {
    if let Some(folder) = chosen {
        return lld_in(folder).with_context(|| {
            format!(
                "RELTO_LLVM (`llvm` in the settings file) names {}, which has no ld.lld",
                folder.display()
            )
        });
    }
    if let Some(lld) = of_caller() {
        return Ok(lld);
    }
    let is_new_enough = |lld: &PathBuf| {
        bitcode_major.is_none_or(|major| {
            Identity::of(lld, Tool::Lld).is_ok_and(|found| found.major() >= major)
        })
    };
    let found = installed().find(is_new_enough).or_else(|| installed().next());
    found.context("found no ld.lld: install lld, or set RELTO_LLVM to the folder that has it")
}

fn lld_in(folder: &Path) -> Option<PathBuf> {
    // rustc's `gcc-ld/ld.lld` only runs the `rust-lld` above it.
    let wrapped = folder.ends_with("gcc-ld").then_some("../rust-lld");
    wrapped
        .into_iter()
        .chain(["ld.lld", "lld", "rust-lld"])
        .map(|name| folder.join(name))
        .find(|lld| is_another_program(lld))
}

fn is_another_program(program: &Path) -> bool {
    let is_named_relto = || fs::canonicalize(program).is_ok_and(|real| real.ends_with("relto"));
    // The real lld may start relto once, as its distributor. A wrapper of relto does so every time.
    let leads_back = |number: &String| {
        let callers = callers();
        callers.contains(&format!("[{number}]"))
            || callers.matches(&format!("({number})")).count() > 1
    };
    file_number(program).is_some_and(|number| !leads_back(&number)) && !is_named_relto()
}

/// The lld of the nearest clang or rustc among this process's ancestors.
fn of_caller() -> Option<PathBuf> {
    // Enough for rustc, gcc, collect2 and a shell or two.
    const GENERATIONS: usize = 6;
    iter::successors(Some(parent_id()), |&pid| process::parent_of(pid)).take(GENERATIONS).find_map(
        |pid| {
            let program = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
            match program.file_name()?.to_str()? {
                "rustc" => of_rust(program.parent()?.parent()?),
                name if name.contains("clang") || name.starts_with("flang") || name == "lld" => {
                    lld_in(program.parent()?)
                }
                _ => None,
            }
        },
    )
}

fn of_rust(sysroot: &Path) -> Option<PathBuf> {
    fs::read_dir(sysroot.join("lib/rustlib"))
        .ok()?
        .flatten()
        .find_map(|target| lld_in(&target.path().join("bin")))
}

/// `ld.lld` in the order of `PATH`, then `ld.lld-N` from the newest, then the Rust toolchain's.
fn installed() -> impl Iterator<Item = PathBuf> {
    let folders = || env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let numbered = (10..ACCELERATED + 10).rev().flat_map(move |major| {
        folders().into_iter().map(move |folder| folder.join(format!("ld.lld-{major}")))
    });
    let rust = iter::once_with(|| {
        let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().ok()?.stdout;
        of_rust(path_of(sysroot.trim_ascii_end()))
    });
    folders()
        .into_iter()
        .filter_map(|folder| lld_in(&folder))
        .chain(numbered.filter(|lld| is_another_program(lld)))
        .chain(rust.flatten())
}

pub struct Program {
    pub path: PathBuf,
    pub identity: Identity,
}

pub struct Toolchain {
    pub lld: Program,
    clang: OnceLock<Option<Program>>,
}

impl Toolchain {
    /// An error is a reason to leave the link to this lld.
    pub fn of(lld: &Path) -> Result<Self> {
        let identity = Identity::of(lld, Tool::Lld)?;
        ensure!(
            identity.major() == ACCELERATED,
            "{} is lld {}, and only lld {ACCELERATED} is accelerated",
            lld.display(),
            identity.version
        );
        Ok(Self {
            lld: Program { path: std::path::absolute(lld)?, identity },
            clang: OnceLock::new(),
        })
    }

    pub fn bin(&self) -> &Path {
        folder_of(&self.lld.identity.parts[0].path)
    }

    /// Only a clang built on the same LLVM as lld generates the same code.
    pub fn clang(&self) -> Option<&Program> {
        let find = || {
            let path = self.bin().join(Tool::Clang.file_name());
            let identity = Identity::of(&path, Tool::Clang).ok()?;
            let libraries = |identity: &Identity| {
                identity.llvm().map(|part| part.digest).collect::<BTreeSet<_>>()
            };
            let is_kin = identity.version == self.lld.identity.version
                && libraries(&identity) == libraries(&self.lld.identity);
            is_kin.then_some(Program { path, identity })
        };
        self.clang.get_or_init(find).as_ref()
    }

    pub fn command(
        &self,
        tool: Tool,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Command> {
        // LLVM allocates heavily and frees little. These spare it page faults and system calls.
        // A larger `tcache_count` would scatter the heap, and slow a long batch by 6%.
        const ALLOCATOR: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216:\
            glibc.malloc.trim_threshold=1073741824:glibc.malloc.mmap_threshold=33554432";
        let mut command = match tool {
            Tool::Lld => lld_command(&self.lld.path),
            Tool::Clang => command(&self.clang().context("the toolchain has no clang")?.path),
        };
        command.args(args).env(TUNABLES, env::var_os(TUNABLES).unwrap_or(ALLOCATOR.into()));
        Ok(command)
    }

    /// Arguments that are too many for the kernel go into a response file in `folder`.
    pub fn lld(&self, mut args: Vec<OsString>, folder: &Path) -> Result<Command> {
        const MOST_BYTES: usize = 64 << 10;
        if args.iter().map(|arg| arg.len() + size_of::<usize>()).sum::<usize>() > MOST_BYTES {
            let (mut file, path) =
                tempfile::Builder::new().suffix(".rsp").tempfile_in(folder)?.keep()?;
            file.write_all(&super::response::write(&args)?)?;
            args = vec![joined("@", path)];
        }
        self.command(Tool::Lld, args)
    }

    /// What a cluster's workers must have.
    pub fn for_cluster(&self) -> remote::Toolchain {
        let mut files: Vec<ToolFile> = Vec::new();
        for (tool, program) in [(Tool::Lld, Some(&self.lld)), (Tool::Clang, self.clang())] {
            for (index, part) in
                program.iter().flat_map(|program| &program.identity.parts).enumerate()
            {
                if files.iter().all(|file| file.name != part.name) {
                    let (path, name) = (part.path.clone(), part.name.clone());
                    files.push(ToolFile {
                        tool: (index == 0).then_some(tool),
                        path,
                        name,
                        digest: part.digest,
                        size: part.stamp.size(),
                    });
                }
            }
        }
        remote::Toolchain { bin: self.bin().into(), files }
    }
}
