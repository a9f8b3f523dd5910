//! Starts the toolchain's programs, any of which could turn out to be another copy of relto.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use relto_base::os::process::OWN_PROGRAM;

use crate::dispatch;
use crate::flavour::Flavour;

/// A program of the toolchain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Clang,
    Lld,
}

impl Tool {
    /// Its name in a toolchain's `bin` folder.
    pub const fn file_name(self) -> &'static str {
        match self {
            Tool::Clang => "clang",
            Tool::Lld => "ld.lld",
        }
    }
}

/// Lists the copies of relto above this process, in `[]`, and the programs that they ran, in `()`,
/// so that none runs another in a circle.
const CALLERS: &str = "RELTO_CALLERS";
/// Ends that list for a program that is being asked its version.
const QUESTION: char = '?';

/// Holds the folders that `relto run` puts on `PATH`.
pub const SHIMS: &str = "relto-shims";

/// A script that stands for lld must find the programs that it would without `relto run`.
fn without_shims(program: &Path) -> Command {
    let mut command = Command::new(program);
    let folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
    let is_shim = |folder: &&PathBuf| folder.parent().is_some_and(|parent| parent.ends_with(SHIMS));
    if folders.iter().any(|folder| is_shim(&folder)) {
        let others = env::join_paths(folders.iter().filter(|folder| !is_shim(folder)));
        command.envs(others.map(|others| ("PATH", others)));
    }
    command
}

pub fn command(program: &Path) -> Command {
    let mut command = without_shims(program);
    command.env(CALLERS, callers_of(program));
    command
}

/// Asks a program what it is. A copy of relto then answers for itself, not for its lld.
pub fn question(program: &Path, tool: Tool) -> Command {
    let mut command = without_shims(program);
    command.arg0(tool.file_name());
    as_question(command, program)
}

/// The same for what may be a script, which knows only the driver that it is named for.
pub fn lld_question(program: &Path, flavour: Flavour) -> Command {
    as_question(lld_command(program, flavour), program)
}

fn as_question(mut command: Command, program: &Path) -> Command {
    command.arg("--version").env(CALLERS, format!("{}{QUESTION}", callers_of(program)));
    command
}

pub fn is_questioned() -> bool {
    env::var(CALLERS).is_ok_and(|callers| callers.ends_with(QUESTION))
}

/// That flavour's driver as the build ran it before relto, whatever lld's file is called.
/// `lld-link` writes the path that it was called by into a PDB.
pub fn lld_command(program: &Path, flavour: Flavour) -> Command {
    let mut command = command(program);
    let name = name_in_messages(program, flavour);
    let was_found_on_path = env::args_os().next().is_some_and(|own| own == *name);
    command.arg0(if was_found_on_path { name.into() } else { program.with_file_name(name) });
    if !dispatch::selects(&file_name(program), flavour) {
        command.args(["-flavor", dispatch::word_for(flavour)]);
    }
    command
}

/// What lld's messages started with before relto: the name that it was called by.
pub fn name_in_messages(program: &Path, flavour: Flavour) -> String {
    let file = file_name(program);
    if file == "rust-lld" {
        return file.into();
    }
    let own = dispatch::own_name(flavour);
    let fits = |own: &String| dispatch::selects(own, flavour) || !dispatch::selects(&file, flavour);
    own.filter(fits).unwrap_or_else(|| flavour.program().into())
}

fn file_name(program: &Path) -> Cow<'_, str> {
    program.file_name().unwrap_or_default().to_string_lossy()
}

fn callers() -> String {
    let own = file_number(OWN_PROGRAM.as_ref()).unwrap_or_default();
    format!("{}[{own}]", env::var(CALLERS).unwrap_or_default())
}

fn callers_of(program: &Path) -> String {
    format!("{}({})", callers(), file_number(program).unwrap_or_default())
}

/// The same for all names of a file, and `None` unless it can be run.
pub(crate) fn file_number(program: &Path) -> Option<String> {
    let file =
        fs::metadata(program).ok().filter(|file| file.is_file() && file.mode() & 0o111 != 0)?;
    Some(format!("{}:{}", file.dev(), file.ino()))
}

pub fn is_another_program(program: &Path) -> bool {
    let is_named_relto = || fs::canonicalize(program).is_ok_and(|real| real.ends_with("relto"));
    // The real lld may start relto once, as its distributor. A wrapper of relto does so every time.
    // A script is never the real lld, and would add its options again.
    let leads_back = |number: &String| {
        let callers = callers();
        let runs = callers.matches(&format!("({number})")).count();
        callers.contains(&format!("[{number}]"))
            || runs > 1
            || runs == 1 && !is_elf(program).unwrap_or(true)
    };
    file_number(program).is_some_and(|number| !leads_back(&number)) && !is_named_relto()
}

pub(crate) fn is_elf(file: &Path) -> io::Result<bool> {
    let mut magic = [0; 4];
    File::open(file)?.read_exact(&mut magic).map(|()| &magic == b"\x7fELF")
}
