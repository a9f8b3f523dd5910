//! Where the compiler that started the link looks for its linker: clang's `ToolChain::GetLinkerPath`
//! and `Driver::GetProgramPath`, and gcc's `collect2`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use relto_base::env::{in_path_folders, variable};
use relto_base::paths::{joined, path_of};

use crate::callers::file_number;
use crate::response;

#[derive(Default)]
pub struct Driver {
    /// From `-B`, then `COMPILER_PATH`. Each is a folder, or the start of a file's name.
    prefixes: Vec<PathBuf>,
    /// The compiler's own.
    folder: Option<PathBuf>,
    target: Option<PathBuf>,
    /// The program that it was told to run in lld's place.
    linker: Option<PathBuf>,
}

impl Driver {
    /// gcc passes its `-B` folders on in `COMPILER_PATH`.
    pub fn gcc() -> Self {
        let prefixes = variable("COMPILER_PATH").iter().flat_map(env::split_paths).collect();
        Self { prefixes, ..Self::default() }
    }

    pub fn clang(folder: &Path, args: Vec<OsString>) -> Self {
        let has_files = args.iter().any(|word| word.as_bytes().starts_with(b"@"));
        let expanded = has_files.then(|| response::expand_files(&args).ok()).flatten();
        let args = expanded.unwrap_or(args);

        let mut driver = Self { folder: Some(folder.into()), ..Self::default() };
        let mut used = None;
        let mut words = args.iter().map(|word| word.as_bytes());
        while let Some(word) = words.next() {
            let value = |option: &str| word.strip_prefix(option.as_bytes()).map(path_of);
            match word {
                // The next word is another program's, such as the linker's `-Bstatic`.
                b"-Xlinker" | b"-Xclang" | b"-mllvm" => _ = words.next(),
                b"-B" | b"--prefix" => {
                    driver.prefixes.extend(words.next().map(|word| path_of(word).into()));
                }
                b"-target" => driver.target = words.next().map(|word| path_of(word).into()),
                _ => {
                    driver.prefixes.extend(value("-B").or(value("--prefix=")).map(Into::into));
                    driver.target = value("--target=").map(Into::into).or(driver.target);
                    driver.linker = value("--ld-path=").map(Into::into).or(driver.linker);
                    used = value("-fuse-ld=").or(used);
                }
            }
        }
        let is_lld = |used: &&Path| ["lld", "lld-link"].map(Path::new).contains(used);
        driver.linker = driver.linker.or(used.filter(|used| !is_lld(used)).map(Into::into));
        driver.prefixes.extend(Self::gcc().prefixes);
        driver
    }

    /// The files that it would take for `name` before it searched `PATH` for that name, in order.
    pub fn places(&self, name: &OsStr) -> Vec<PathBuf> {
        let after = |prefix: &PathBuf| {
            if prefix.is_dir() { prefix.join(name) } else { joined(prefix, name).into() }
        };
        let mut places: Vec<_> = self.prefixes.iter().map(after).collect();
        if let Some(target) = &self.target {
            let name = joined(joined(target, "-"), name);
            places.extend(self.folder.iter().map(|folder| folder.join(&name)));
            places.extend(in_path_folders(name.as_ref()));
        }
        places.extend(self.folder.iter().map(|folder| folder.join(name)));
        places
    }

    /// The program that it did run, which therefore leads to relto. `name` is lld's.
    pub fn started(&self, name: &str) -> Option<PathBuf> {
        let name = self.linker.as_deref().unwrap_or(name.as_ref());
        if name.components().count() > 1 {
            return Some(name.into());
        }
        let mut places = self.places(name.as_ref()).into_iter().chain(in_path_folders(name));
        places.find(|place| file_number(place).is_some())
    }
}
