//! relto as Cargo's wrapper of rustc: it moves a program's LTO from rustc to the linker.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Error, Result, anyhow, ensure};
use relto_base::env::variable;
use relto_base::paths::joined;
use relto_lld::flavour::Flavour;
use relto_lld::locate::find_lld;
use relto_lld::toolchain::Toolchain;

use super::shim;
use crate::report::counters::Counters;
use crate::settings::{CRATE_LTO, Settings};

/// From this minor version on, rustc finds its own lld first on this target, unless told not to.
const SELF_CONTAINED: (u32, &str) = (90, "x86_64-unknown-linux-gnu");

const NO: [&str; 4] = ["n", "no", "off", "false"];

pub fn is_compiler(word: &OsStr) -> bool {
    Path::new(word).file_name().is_some_and(|name| name == "rustc" || name == "clippy-driver")
}

/// Returns only if rustc cannot be run, or must not be. A `wrapper` comes before it.
pub fn exec(
    wrapper: Option<&OsStr>,
    rustc: &OsStr,
    args: &[OsString],
    settings: impl FnOnce() -> Result<Settings>,
) -> Error {
    let mut command = Command::new(wrapper.unwrap_or(rustc));
    command.args(wrapper.map(|_| rustc)).args(args);
    let arguments = Arguments(args.iter().filter_map(|word| word.to_str()).collect());
    // With relto in both of Cargo's places, the first has done it all.
    if let Some(lto) = arguments.lto_of_program().filter(|_| variable(CRATE_LTO).is_none()) {
        let settings = settings();
        let is_strict = settings.as_ref().is_ok_and(|settings| settings.strict);
        match settings.and_then(|settings| flags(rustc, &arguments, &settings)) {
            Ok(flags) if flags.is_empty() => {}
            Ok(flags) => {
                _ = command.args(flags).env(CRATE_LTO, if lto == "thin" { lto } else { "fat" })
            }
            Err(cause) => {
                let reason = format!("LTO is left to rustc: {cause:#}");
                Counters::update_runs(|counters| counters.last_reason = Some(reason.clone()));
                if is_strict {
                    return anyhow!("RELTO_STRICT is set, and {reason}");
                }
                let _ = writeln!(io::stderr(), "relto: warning: {reason}");
            }
        }
    }
    Error::from(command.exec()).context(format!("cannot run {}", command.get_program().display()))
}

/// They come last, and so override the project's.
fn flags(rustc: &OsStr, arguments: &Arguments, settings: &Settings) -> Result<Vec<OsString>> {
    if settings.disable {
        return Ok(Vec::new());
    }
    let about = String::from_utf8(Command::new(rustc).arg("-vV").output()?.stdout)?;
    let field = |name: &str| about.lines().find_map(|line| line.strip_prefix(name));
    let number = |name: &str, place: usize| field(name)?.split('.').nth(place)?.parse::<u32>().ok();
    let target = arguments.values("--target").last().or(field("host: ")).unwrap_or_default();
    ensure!(target.contains("-linux-"), "the target {target} is not Linux");
    let linker = arguments.codegen("linker").map(Path::new).and_then(Path::file_name);
    let linker = linker.unwrap_or_default().to_string_lossy();
    ensure!(!linker.ends_with("ld"), "the linker {linker} is no compiler driver");
    let names_linker = arguments.0.iter().any(|word| word.contains("--ld-path"));
    ensure!(!names_linker, "--ld-path chooses the linker");
    let is_split = arguments.codegen("split-debuginfo").is_some_and(|kind| kind != "off");
    let has_debug_info = arguments.0.contains(&"-g")
        || arguments.codegen("debuginfo").is_some_and(|level| !matches!(level, "0" | "none"));
    ensure!(!is_split || !has_debug_info, "only rustc can split its debug information");
    ensure!(arguments.codegen("llvm-args").is_none(), "-C llvm-args would not reach the linker");
    let own_linker = arguments.codegen("link-self-contained");
    ensure!(
        own_linker.is_none_or(|value| NO.contains(&value) || value == "-linker"),
        "-C link-self-contained chooses the linker"
    );

    let llvm = number("LLVM version: ", 0).context("rustc does not use LLVM")?;
    let lld = find_lld(settings.llvm.as_deref(), Flavour::Elf, Some(llvm))?;
    let release = Toolchain::of(&lld, Flavour::Elf)?.release;
    ensure!(
        release.is_some_and(|release| release.major >= llvm),
        "relto cannot split the bitcode of LLVM {llvm} with {}",
        lld.display()
    );

    let parent = arguments.values("--out-dir").last().unwrap_or(".");
    let folder = shim::within(parent.as_ref(), &[Flavour::Elf.program()], "")?;
    let mut flags = vec!["-Clto=thin", "-Clinker-plugin-lto", "-Clink-arg=-fuse-ld=lld"];
    if own_linker.is_none()
        && target == SELF_CONTAINED.1
        && number("release: ", 1) >= Some(SELF_CONTAINED.0)
    {
        flags.push("-Clink-self-contained=-linker");
    }
    let folder = joined("-Clink-arg=-B", folder);
    Ok(flags.into_iter().map(OsString::from).chain([folder]).collect())
}

struct Arguments<'a>(Vec<&'a str>);

impl<'a> Arguments<'a> {
    /// Those of an option, whether joined to it or in the next word.
    fn values(&self, option: &str) -> impl Iterator<Item = &'a str> {
        let value = move |(at, word): (usize, &&'a str)| match word.strip_prefix(option)? {
            "" => self.0.get(at + 1).copied(),
            rest if option.starts_with("--") => rest.strip_prefix('='),
            rest => Some(rest),
        };
        self.0.iter().enumerate().filter_map(value)
    }

    /// The last value of `-C name`. It is empty if the name stands alone.
    fn codegen(&self, name: &str) -> Option<&'a str> {
        let options = self.values("--codegen").chain(self.values("-C"));
        let pairs = options.map(|option| option.split_once('=').unwrap_or((option, "")));
        pairs.filter(|(own, _)| *own == name).map(|(_, value)| value).last()
    }

    /// The kind of LTO, if rustc would run any and then link. Cargo has then made the dependencies
    /// bitcode. A static library would hand that to a linker that may not read it.
    fn lto_of_program(&self) -> Option<&'a str> {
        let mut types = self.values("--crate-type").flat_map(|list| list.split(','));
        let mut products = self.values("--emit").flat_map(|list| list.split(','));
        let is_linked = types.all(|own| matches!(own, "bin" | "cdylib"))
            && products.all(|own| own.starts_with("link") || own.starts_with("dep-info"));
        self.codegen("lto").filter(|kind| is_linked && !NO.contains(kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_linked_program_with_lto_is_taken() {
        for (line, kind) in [
            ("--crate-type bin --emit=dep-info,link -C lto", Some("")),
            ("--test -C lto=fat -Clto=thin", Some("thin")),
            ("--crate-type=cdylib --codegen lto=yes", Some("yes")),
            ("--crate-type bin -C lto=off", None),
            ("--crate-type bin -C linker-plugin-lto", None),
            ("--crate-type cdylib --crate-type staticlib -C lto", None),
            ("--crate-type bin --emit link,asm -C lto", None),
        ] {
            assert_eq!(Arguments(line.split(' ').collect()).lto_of_program(), kind, "{line}");
        }
    }
}
