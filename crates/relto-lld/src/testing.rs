//! Runs the installed toolchain, for the tests that hold relto against it.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use crate::callers::Tool;
use crate::flavour::Flavour;
use crate::locate::find_lld;
use crate::toolchain::Toolchain;

/// `RELTO_LLVM` chooses another release.
pub fn toolchain(flavour: Flavour) -> Toolchain {
    let chosen = std::env::var_os("RELTO_LLVM");
    let lld = find_lld(chosen.as_deref().map(Path::new), flavour, None).unwrap();
    Toolchain::of(&lld, flavour).unwrap()
}

/// Standard output and standard error.
pub fn run_lld(flavour: Flavour, args: &[impl AsRef<OsStr>], folder: &Path) -> String {
    let emulation = ["-m", "i386pep"].into_iter().filter(|_| flavour == Flavour::MinGw);
    let mut lld = toolchain(flavour).command(Tool::Lld, emulation).unwrap();
    let output = lld.args(args).current_dir(folder).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// With the toolchain's programs first on the path.
pub fn shell(script: &str, folder: &Path) {
    let script =
        format!("set -e; PATH={}:$PATH; {script}", toolchain(Flavour::Elf).bin().display());
    assert!(
        Command::new("sh").args(["-c", &script]).current_dir(folder).status().unwrap().success()
    );
}
