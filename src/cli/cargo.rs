//! relto as Cargo's `RUSTC_WORKSPACE_WRAPPER` under `relto run`, with the project's own still in use.
//!
//! Cargo runs `$RUSTC_WRAPPER $RUSTC_WORKSPACE_WRAPPER rustc ...`. The first stays the project's,
//! however it is set, and build scripts know sccache by that name. Only the second is part of Cargo's
//! fingerprints, which keeps programs built with and without relto apart. sccache takes it for the
//! compiler, so there relto has rustc's name, and passes questions on.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use relto_base::env::{on_path, variable};
use relto_base::os::process;

use super::shim;
use crate::settings::Settings;

pub const WRAPPER_NAME: &str = "rustc";
const VARIABLE: &str = "RUSTC_WORKSPACE_WRAPPER";
/// Has the earlier value of that.
const SAVED: &str = "RELTO_RUSTC_WORKSPACE_WRAPPER";

/// Its path goes by the settings that can change a program, so that Cargo then builds it again.
pub fn wrapper(settings: &Settings) -> Result<PathBuf> {
    let Settings { exact, partitions, are_partitions_set, strict, llvm, .. } = settings;
    let mark = format!("{exact} {partitions:?} {are_partitions_set} {strict} {llvm:?}");
    Ok(shim::lasting(&[WRAPPER_NAME], &mark)?.join(WRAPPER_NAME))
}

pub fn redirect(command: &mut Command, settings: &Settings) -> Result<()> {
    // An empty one counts, since it turns the configured wrapper off.
    let earlier = env::var_os(VARIABLE).filter(|own| !is_relto(own));
    command.envs(earlier.map(|earlier| (SAVED, earlier))).env(VARIABLE, wrapper(settings)?);
    Ok(())
}

/// The wrapper that Cargo would have run in relto's place, the compiler, and its arguments.
pub fn unwrap(words: &[OsString]) -> (Option<OsString>, OsString, &[OsString]) {
    match words.split_first().filter(|(first, _)| !first.as_encoded_bytes().starts_with(b"-")) {
        Some((compiler, args)) => (earlier().filter(|own| !is_relto(own)), compiler.clone(), args),
        None => (None, variable("RUSTC").unwrap_or("rustc".into()), words),
    }
}

fn is_relto(program: &OsStr) -> bool {
    let real = on_path(program.as_ref()).and_then(|path| path.canonicalize().ok());
    real.is_some_and(|real| real.ends_with("relto") || env::current_exe().ok() == Some(real))
}

/// Relative paths start where Cargo runs, and rustc need not.
fn earlier() -> Option<OsString> {
    let folder = process::folder_of(parent_id()).unwrap_or_default();
    let named = [SAVED, "CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER"].into_iter().find_map(env::var_os);
    let (program, base) = named.map(|own| (own, folder.clone())).or_else(|| configured(&folder))?;
    match program.as_encoded_bytes() {
        [] => None,
        bytes if bytes.contains(&b'/') => Some(base.join(program).into()),
        _ => Some(program),
    }
}

/// With the folder at which a relative path starts.
fn configured(folder: &Path) -> Option<(OsString, PathBuf)> {
    let home = variable("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    folder.ancestors().map(|each| each.join(".cargo")).chain(home).find_map(|place| {
        let mut files = ["config", "config.toml"].into_iter();
        let text = files.find_map(|name| fs::read_to_string(place.join(name)).ok())?;
        let table: toml::Table = text.parse().ok()?;
        let program = table.get("build")?.get("rustc-workspace-wrapper")?.as_str()?;
        Some((program.into(), place.parent()?.into()))
    })
}
