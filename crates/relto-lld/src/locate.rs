//! Finds the lld that the build would have used.

use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, iter};

use anyhow::{Context, Result};
use relto_base::os::process;
use relto_base::paths::path_of;
use relto_lto::release::NEWEST;

use crate::callers::{Tool, is_another_program};
use crate::flavour::Flavour;
use crate::identity::Identity;

/// `bitcode_major` is the release that wrote the link's bitcode, which an older lld cannot read.
pub fn find_lld(chosen: Option<&Path>, _: Flavour, bitcode_major: Option<u32>) -> Result<PathBuf> {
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

/// The lld of the nearest clang or rustc among this process's ancestors.
fn of_caller() -> Option<PathBuf> {
    // Enough for rustc, gcc, collect2 and a shell or two.
    const GENERATIONS: usize = 6;
    iter::successors(Some(parent_id()), |&pid| process::parent_of(pid)).take(GENERATIONS).find_map(
        |pid| {
            let program = fs::read_link(process::program_of(pid)).ok()?;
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
    let numbered = (10..NEWEST + 10).rev().flat_map(move |major| {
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
