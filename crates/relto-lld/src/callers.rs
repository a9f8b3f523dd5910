//! Starts the toolchain's programs, any of which could turn out to be another copy of relto.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use relto_base::os::process::OWN_PROGRAM;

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

/// That flavour's driver, whatever lld's file is called. `lld-link` looks for libraries from its
/// own path, and writes that path into a PDB.
pub fn lld_command(program: &Path, flavour: Flavour) -> Command {
    let mut command = command(program);
    command.arg0(program.with_file_name(flavour.program()));
    command
}

fn callers() -> String {
    let own = file_number(OWN_PROGRAM.as_ref()).unwrap_or_default();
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

pub fn is_another_program(program: &Path) -> bool {
    let is_named_relto = || fs::canonicalize(program).is_ok_and(|real| real.ends_with("relto"));
    // The real lld may start relto once, as its distributor. A wrapper of relto does so every time.
    let leads_back = |number: &String| {
        let callers = callers();
        callers.contains(&format!("[{number}]"))
            || callers.matches(&format!("({number})")).count() > 1
    };
    file_number(program).is_some_and(|number| !leads_back(&number)) && !is_named_relto()
}
