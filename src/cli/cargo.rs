//! relto among Cargo's wrappers of rustc under `relto run`, with the project's own still in use.
//!
//! Cargo runs `$RUSTC_WRAPPER $RUSTC_WORKSPACE_WRAPPER rustc ...`. relto takes both places. Only the
//! second is part of Cargo's fingerprints, which keeps programs built with and without relto apart.
//! But sccache wants rustc itself after it, so the first takes the second out again.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use relto_base::env::{on_path, variable};
use relto_base::os::process;

use super::{rustc, shim};

struct Role {
    /// relto's, in this role.
    name: &'static str,
    variable: &'static str,
    /// In the `build` table of Cargo's configuration.
    key: &'static str,
}

const WRAPPER: Role = Role { name: "relto-rustc", variable: "RUSTC_WRAPPER", key: "rustc-wrapper" };
const OF_WORKSPACE: Role = Role {
    name: "relto-workspace",
    variable: "RUSTC_WORKSPACE_WRAPPER",
    key: "rustc-workspace-wrapper",
};

pub fn is_wrapper_name(name: &str) -> bool {
    [WRAPPER.name, OF_WORKSPACE.name].contains(&name)
}

pub fn wrapper() -> Result<PathBuf> {
    Ok(shim::lasting(&[WRAPPER.name, OF_WORKSPACE.name])?.join(WRAPPER.name))
}

pub fn redirect(command: &mut Command) -> Result<()> {
    let wrapper = wrapper()?;
    for role in [WRAPPER, OF_WORKSPACE] {
        // An empty one counts, since it turns the configured wrapper off.
        let earlier = env::var_os(role.variable).filter(|own| !Path::new(own).ends_with(role.name));
        command.envs(earlier.map(|earlier| (role.saved_as(), earlier)));
        command.env(role.variable, wrapper.with_file_name(role.name));
    }
    Ok(())
}

/// The wrappers to run in relto's place, and then the compiler with its arguments.
pub fn unwrap<'a>(
    name: &str,
    mut words: &'a [OsString],
) -> (Vec<OsString>, OsString, &'a [OsString]) {
    let role = if name == WRAPPER.name { WRAPPER } else { OF_WORKSPACE };
    let mut wrappers = Vec::from_iter(role.earlier());
    if let [inner, compiler, ..] = words
        && !rustc::is_compiler(inner)
    {
        let is_own = Path::new(inner).ends_with(OF_WORKSPACE.name);
        if is_own || rustc::is_compiler(compiler) {
            wrappers.extend(if is_own { OF_WORKSPACE.earlier() } else { Some(inner.clone()) });
            words = &words[1..];
        }
    }
    wrappers.retain(|wrapper| !is_relto(wrapper));
    match words.split_first().filter(|(first, _)| !first.as_encoded_bytes().starts_with(b"-")) {
        Some((compiler, args)) => (wrappers, compiler.clone(), args),
        // Where a build sets the first place itself, sccache asks the second about the compiler.
        None => (Vec::new(), variable("RUSTC").unwrap_or("rustc".into()), words),
    }
}

fn is_relto(program: &OsStr) -> bool {
    let real = on_path(program.as_ref()).and_then(|path| path.canonicalize().ok());
    real.is_some_and(|real| real.ends_with("relto") || env::current_exe().ok() == Some(real))
}

impl Role {
    fn saved_as(&self) -> String {
        format!("RELTO_{}", self.variable)
    }

    /// The wrapper that Cargo would have run. Relative paths start where Cargo runs, and rustc need not.
    fn earlier(&self) -> Option<OsString> {
        let folder = process::folder_of(parent_id()).unwrap_or_default();
        let named = [self.saved_as(), format!("CARGO_BUILD_{}", self.variable)];
        let named = named.iter().find_map(env::var_os).map(|value| (value, folder.clone()));
        let (program, base) = named.or_else(|| self.configured(&folder))?;
        match program.as_encoded_bytes() {
            [] => None,
            bytes if bytes.contains(&b'/') => Some(base.join(program).into()),
            _ => Some(program),
        }
    }

    /// With the folder at which a relative path starts.
    fn configured(&self, folder: &Path) -> Option<(OsString, PathBuf)> {
        let home = variable("CARGO_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
        folder.ancestors().map(|each| each.join(".cargo")).chain(home).find_map(|place| {
            let mut files = ["config", "config.toml"].into_iter();
            let text = files.find_map(|name| fs::read_to_string(place.join(name)).ok())?;
            let table: toml::Table = text.parse().ok()?;
            Some((table.get("build")?.get(self.key)?.as_str()?.into(), place.parent()?.into()))
        })
    }
}
