//! `relto run`: a whole build with its links going through relto, and a line on how that went.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::{env, path};

use anyhow::{Context, Result, ensure};
use relto_base::env::variable;
use relto_base::os::{foreground, signals};
use tempfile::NamedTempFile;

use super::{cargo, shim};
use crate::report::counters::{self, Counters};
use crate::report::reason::counted;
use crate::settings::Settings;

/// Returns the command's exit code, or dies of the signal that it did.
pub fn run(words: &[OsString], settings: &Settings) -> Result<i32> {
    let mut command = Command::new(&words[0]);
    let tally = prepare(&mut command, settings);
    if tally.is_err() {
        command = Command::new(&words[0]);
    }
    command.args(&words[1..]);
    let status = match foreground::run(&mut command) {
        Ok(status) => status,
        Err(error) => {
            let _ =
                writeln!(io::stderr(), "relto: error: cannot run {}: {error}", words[0].display());
            // As a shell has it.
            return Ok(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    let line = match tally {
        Ok(tally) => closing_line(&Counters::load(tally.path()), &words[0], status.success()),
        Err(error) => format!("the build ran as it is, since {error:#}"),
    };
    let _ = writeln!(io::stderr(), "relto: {}", line.replace(char::is_control, " "));
    Ok(status.code().unwrap_or_else(|| signals::die_of(status.signal().unwrap_or_default())))
}

/// Returns the file in which the build's links are counted.
fn prepare(command: &mut Command, settings: &Settings) -> Result<NamedTempFile> {
    ensure!(!settings.disable, "relto is disabled");
    let tally = tempfile::Builder::new().prefix("relto-run-").tempfile();
    let tally = tally.context("relto cannot make a temporary file")?;
    put_first(command, counters::OF_RUN, &path::absolute(tally.path())?)?;
    redirect(command, settings)?;
    Ok(tally)
}

/// Has whatever `command` starts find relto where it looks for lld, or for a wrapper of rustc.
/// No flag could do that: libtool drops those that it does not know, and Cargo would rebuild all.
pub fn redirect(command: &mut Command, settings: &Settings) -> Result<()> {
    // clang and gcc look here first, even before their own folders.
    put_first(command, "COMPILER_PATH", &shim::for_compilers()?)?;
    put_first(command, "PATH", &shim::for_path()?)?;
    cargo::redirect(command, settings)?;

    // A build links in many folders.
    let Settings { cache_dir, llvm, report, trace, .. } = settings;
    let config = &variable("RELTO_CONFIG").map(Into::into);
    let paths = [cache_dir, llvm, report, trace, config];
    for (name, path) in ["CACHE_DIR", "LLVM", "REPORT", "TRACE", "CONFIG"].into_iter().zip(paths) {
        if let Some(path) = path.as_ref().filter(|path| path.is_relative()) {
            command.env(format!("RELTO_{name}"), path::absolute(path)?);
        }
    }
    Ok(())
}

fn put_first(command: &mut Command, name: &str, folder: &Path) -> Result<()> {
    let others: Vec<_> = variable(name).iter().flat_map(env::split_paths).collect();
    let all = env::join_paths([folder.into()].into_iter().chain(others));
    command.env(name, all.with_context(|| format!("{name} cannot hold {}", folder.display()))?);
    Ok(())
}

fn closing_line(counters: &Counters, program: &OsStr, has_succeeded: bool) -> String {
    let Counters { links, hits, compiled, remote_hits, remote_compiled, .. } = *counters;
    let (accelerated, lost) = (counters.accelerated(), counters.lost());
    if accelerated == 0 {
        let cause = counters.last_reason.as_deref().unwrap_or(match links {
            1.. => "none had LLVM bitcode; compile with clang and -flto=thin, or -flto",
            _ if !has_succeeded => {
                "the build stopped before any, or does not link with -fuse-ld=lld"
            }
            _ if Path::new(program).ends_with("cargo") => {
                "there was no program to link, or its profile has no `lto`, as `lto = \"thin\"`"
            }
            _ => {
                "all was up to date, or the build does not ask for lld by name; \
                 link with -fuse-ld=lld, and with no path to the linker"
            }
        });
        return match links {
            0 => format!("no link reached relto: {cause}"),
            _ => format!("{}, not accelerated: {cause}", counted(links, "link")),
        };
    }

    let part = |count: u64, place: &str| match count {
        0 => String::new(),
        _ => format!(" ({count} {place})"),
    };
    let mut line = format!(
        "{}, {}: {hits} cached{}, {compiled} compiled{}; saved an estimated {:.1} s of compiling",
        counted(accelerated, "link"),
        counted(hits + compiled, "job"),
        part(remote_hits, "in the shared cache"),
        part(remote_compiled, "on the cluster"),
        counters.estimated_seconds_saved,
    );
    if counters.remote_errors > 0 {
        line += &format!("; the remote failed in {}", counted(counters.remote_errors, "link"));
    }
    if let Some(reason) = counters.last_reason.as_ref().filter(|_| lost > 0) {
        line += &format!("; {lost} more not accelerated, the last because {reason}");
    }
    line
}
