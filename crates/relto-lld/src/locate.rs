//! Finds the lld that the build would have used, which may be a script that adds options.

use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, iter};

use anyhow::{Context, Result};
use memchr::memmem;
use relto_base::env::in_path_folders;
use relto_base::os::process;
use relto_base::paths::{folder_of, path_of};
use relto_lto::release::NEWEST;

use crate::callers::{file_number, is_another_program, is_elf};
use crate::dispatch;
use crate::driver::Driver;
use crate::flavour::Flavour;
use crate::identity::lld_major;

/// `bitcode_major` is the release that wrote the link's bitcode, which an older lld cannot read.
pub fn find_lld(
    chosen: Option<&Path>,
    flavour: Flavour,
    bitcode_major: Option<u32>,
) -> Result<PathBuf> {
    let name = flavour.program();
    // Under a name such as `ld`, the next program need not be an lld.
    let own_name = dispatch::own_name(flavour)
        .filter(|own| own != name && (own.contains("lld") || own.contains("wasm-ld")));
    let mut search = Search { name, own_name, started: Vec::new() };
    if let Some(folder) = chosen {
        return search.in_folder(folder).with_context(|| {
            format!(
                "RELTO_LLVM (`llvm` in the settings file) names {}, which has no {name}",
                folder.display()
            )
        });
    }
    if let Some(lld) = search.of_caller() {
        return Ok(lld);
    }
    let is_new_enough = |lld: &PathBuf| {
        bitcode_major.is_none_or(|major| lld_major(lld, flavour).is_ok_and(|own| own >= major))
    };
    let found = search.installed().find(is_new_enough).or_else(|| search.installed().next());
    found.with_context(|| {
        format!("found no {name}: install lld, or set RELTO_LLVM to the folder that has it")
    })
}

struct Search {
    /// The flavour's usual one.
    name: &'static str,
    /// Another name of lld that relto was called by, such as `ld.lld-19`.
    own_name: Option<String>,
    /// The scripts that the compilers above ran as their linker, whose options are in already.
    started: Vec<String>,
}

impl Search {
    fn first(&self, files: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
        let is_new = |file: &PathBuf| file_number(file).is_some_and(|n| !self.started.contains(&n));
        files.into_iter().filter(is_new).map(unwrapped).find(|lld| is_another_program(lld))
    }

    fn in_folder(&self, folder: &Path) -> Option<PathBuf> {
        let names = self.own_name.as_deref().into_iter().chain([self.name, "lld", "rust-lld"]);
        self.first(names.map(|name| folder.join(name)))
    }

    /// The lld of the nearest compiler among this process's ancestors that has one.
    fn of_caller(&mut self) -> Option<PathBuf> {
        // Enough for rustc, gcc, collect2 and a shell or two.
        const GENERATIONS: usize = 6;
        let ancestors = iter::successors(Some(parent_id()), |&pid| process::parent_of(pid));
        let mut has_driver = false;
        ancestors.take(GENERATIONS).find_map(|pid| {
            let program = fs::read_link(process::program_of(pid)).ok()?;
            let folder = program.parent()?;
            match program.file_name()?.to_str()? {
                "rustc" => self.of_rust(folder.parent()?, has_driver),
                "lld" => self.in_folder(folder),
                "collect2" => {
                    has_driver = true;
                    self.of_driver(&Driver::gcc())
                }
                name if name.contains("clang") || name.starts_with("flang") => {
                    has_driver = true;
                    let driver = Driver::clang(folder, process::arguments_of(pid));
                    self.of_driver(&driver).or_else(|| self.in_folder(folder))
                }
                _ => None,
            }
        })
    }

    fn of_driver(&mut self, driver: &Driver) -> Option<PathBuf> {
        let started = driver.started(self.own_name.as_deref().unwrap_or(self.name));
        let script = started.filter(|linker| !is_elf(linker).unwrap_or(true));
        self.started.extend(script.and_then(|script| file_number(&script)));
        let by_own_name = self.own_name.iter().flat_map(|name| {
            driver.places(name.as_ref()).into_iter().chain(in_path_folders(name.as_ref()))
        });
        self.first(by_own_name.chain(driver.places(self.name.as_ref())))
    }

    /// rustc runs `rust-lld` itself, but gives a compiler driver the folder `gcc-ld`.
    fn of_rust(&self, sysroot: &Path, has_driver: bool) -> Option<PathBuf> {
        fs::read_dir(sysroot.join("lib/rustlib")).ok()?.flatten().find_map(|target| {
            let bin = target.path().join("bin");
            let for_driver = has_driver.then(|| bin.join("gcc-ld").join(self.name));
            self.first(for_driver).or_else(|| self.in_folder(&bin))
        })
    }

    /// In the order of `PATH`, then numbered ones from the newest, then the Rust toolchain's.
    fn installed(&self) -> impl Iterator<Item = PathBuf> {
        let on_path = |name: String| {
            let files: Vec<_> = in_path_folders(name.as_ref()).collect();
            files.into_iter().filter_map(|file| self.first([file]))
        };
        let folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
        let numbered = (10..NEWEST + 10).rev().map(|major| format!("{}-{major}", self.name));
        let rust = iter::once_with(|| {
            let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().ok()?.stdout;
            self.of_rust(path_of(sysroot.trim_ascii_end()), false)
        });
        let by_own_name = self.own_name.clone().into_iter().flat_map(on_path);
        by_own_name
            .chain(folders.into_iter().filter_map(|folder| self.in_folder(&folder)))
            .chain(numbered.flat_map(on_path))
            .chain(rust.flatten())
    }
}

/// rustc's own programs in `gcc-ld` only run the `rust-lld` above them. Distributions put others there.
fn unwrapped(lld: PathBuf) -> PathBuf {
    const LARGEST_WRAPPER: u64 = 8 << 20;
    let is_wrapper = || {
        lld.metadata().is_ok_and(|file| file.len() < LARGEST_WRAPPER)
            && fs::read(&lld).is_ok_and(|content| {
                content.starts_with(b"\x7fELF")
                    && memmem::find(&content, b"lld-wrapper: ").is_some()
            })
    };
    let real = (folder_of(&lld).ends_with("gcc-ld") && is_wrapper()).then(|| lld.canonicalize());
    let above = real.and_then(|real| Some(real.ok()?.parent()?.with_file_name("rust-lld")));
    above.unwrap_or(lld)
}
