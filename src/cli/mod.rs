//! Tells a link from relto's own commands, and runs either.

mod cache;
mod cargo;
mod commands;
mod config;
mod doctor;
mod run;
mod rustc;
mod shim;
mod stats;
mod trial;
mod version;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use relto_base::os::files;
use relto_lld::{callers, dispatch, scratch};

use self::commands::{Cli, Command};
use crate::link;
use crate::report::history::History;
use crate::report::{explain, html};
use crate::settings::Settings;
use crate::settings::sources::Sources;

/// Returns the exit code.
pub fn run(words: Vec<OsString>) -> Result<i32> {
    let name = words
        .first()
        .and_then(|program| Path::new(program).file_name()?.to_str())
        .unwrap_or_default();
    let args = words.get(1..).unwrap_or_default();
    match (args.first().and_then(|word| word.to_str()), args) {
        (Some(scratch::FLAG), [_]) => {
            scratch::clean_up();
            Ok(0)
        }
        _ if name == cargo::WRAPPER_NAME => {
            let (wrapper, compiler, args) = cargo::unwrap(args);
            Err(rustc::exec(wrapper.as_deref(), &compiler, args, settings))
        }
        // Another relto is asking whether this is lld.
        _ if callers::is_questioned() && args.iter().any(|word| word == "--version") => {
            print(&version::own())
        }
        _ if dispatch::is_linker_name(name) => link(name, args),
        (_, [first, rest @ ..]) if rustc::is_compiler(first) => {
            Err(rustc::exec(None, first, rest, settings))
        }
        (Some("link"), [_, rest @ ..]) if rest != ["--help"] => link(name, rest),
        (Some("--version"), [_]) => print(&version::with_lld()),
        (Some("--help" | "-h" | "help"), [_]) | (_, []) => own_command(&words),
        (Some(first), _) if is_command(first) => own_command(&words),
        _ => link(name, args),
    }
}

/// A bare word that names no file is a misspelt command sooner than a missing input.
fn is_command(word: &str) -> bool {
    let is_bare = word.bytes().all(|byte| byte.is_ascii_lowercase()) && !word.is_empty();
    is_bare && (!Path::new(word).exists() || Cli::command().find_subcommand(word).is_some())
}

fn link(name: &str, args: &[OsString]) -> Result<i32> {
    match dispatch::flavour_of(name, args) {
        Ok((flavour, args)) => link::run(args, flavour, &settings()?),
        Err(refusal) => {
            let _ = writeln!(io::stderr(), "{refusal}");
            Ok(1)
        }
    }
}

/// A variable further than this from any setting's name may be the user's own, so a link is silent.
const SLIP: usize = 2;

fn settings() -> Result<Settings> {
    let sources = Sources::load()?;
    sources
        .warnings
        .iter()
        .cloned()
        .chain(config::misspelt_variables(SLIP))
        .for_each(|warning| _ = writeln!(io::stderr(), "relto: warning: {warning}"));
    Settings::from_sources(&sources)
}

fn own_command(words: &[OsString]) -> Result<i32> {
    let text = match Cli::parse_from(words).command {
        Command::Link { args } => return link("relto", &args),
        Command::Run { command } => return run::run(&command, &settings()?),
        Command::Distribute { jobs } => return link::distribute::run(&jobs, &settings()?),
        Command::Doctor => return Ok(doctor::run()),
        Command::Shim { dir } => shim::create(&dir)?,
        Command::Cache { action, dir } => cache::run(action, dir, &settings()?)?,
        Command::Config => config::describe()?,
        Command::Explain { output, html, all } => explain(output.as_deref(), html, all)?,
        Command::Completions { shell } => generated(|text| {
            clap_complete::generate(shell, &mut Cli::command(), "relto", text);
            Ok(())
        })?,
        Command::Man => generated(commands::write_manual)?,
    };
    print(&text)
}

fn print(text: &str) -> Result<i32> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}

fn generated(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<String> {
    let mut text = Vec::new();
    write(&mut text)?;
    Ok(String::from_utf8(text)?)
}

fn explain(
    output: Option<&Path>,
    page: Option<Option<PathBuf>>,
    lists_all: bool,
) -> Result<String> {
    let journal = link::journal_cache(&Settings { read_only: true, ..settings()? });
    let by_other_name =
        || other_names(output?).find_map(|name| History::load(&journal, Some(&name)));
    let history = History::load(&journal, output).or_else(by_other_name).with_context(|| {
        let what =
            output.map_or("no link".into(), |output| format!("no link of {}", output.display()));
        let hint = if page == Some(None) { "; to name the page, write --html=FILE" } else { "" };
        format!(
            "{what} is on record in {}{hint}",
            journal.root().unwrap_or("any cache".as_ref()).display()
        )
    })?;
    let written = output.and_then(|output| output.metadata().ok()).map(|file| file.mtime() as f64);
    if written.is_some_and(|written| written > history.time as f64 + history.report.seconds + 2.0) {
        let _ =
            writeln!(io::stderr(), "relto: warning: the file was written again after this link");
    }
    Ok(match page {
        None => explain::text(&history, lists_all),
        Some(None) => html::page(&history),
        Some(Some(path)) => {
            files::write(&path, html::page(&history).as_bytes())?;
            String::new()
        }
    })
}

/// The names under which lld may have written a file: a symbolic link's target, or a hard link in
/// Cargo's `deps` folder.
fn other_names(output: &Path) -> impl Iterator<Item = PathBuf> {
    let number = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let (own, deps) = (number(output), output.with_file_name("deps").read_dir());
    let deps = deps.into_iter().flatten().flatten().map(|entry| entry.path());
    output.canonicalize().into_iter().chain(deps).filter(move |name| number(name) == own)
}
