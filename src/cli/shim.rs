//! Folders of links to relto under other programs' names, for compilers that find their linker by name.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use relto_base::digest::Hasher;
use relto_base::env::on_path;
use relto_base::os::folders;
use relto_lld::callers::SHIMS;
use relto_lto::release::{NEWEST, OLDEST};

const LINKERS: [&str; 5] = ["ld.lld", "lld", "lld-link", "ld64.lld", "wasm-ld"];

/// `relto shim`.
pub fn create(folder: &Path) -> Result<String> {
    let relto = std::env::current_exe().context("cannot find relto's own path")?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let links = LINKERS.map(|name| folder.join(name));
    for link in links.iter().filter(|link| link.symlink_metadata().is_ok()) {
        let is_shim =
            fs::read_link(link).is_ok_and(|target| target == relto || target.ends_with("relto"));
        ensure!(
            is_shim,
            "{} exists and is no link to relto; choose another folder",
            link.display()
        );
    }
    for link in links.iter().filter(|link| fs::read_link(link).ok().as_ref() != Some(&relto)) {
        let _ = fs::remove_file(link);
        symlink(&relto, link).with_context(|| format!("cannot create {}", link.display()))?;
    }
    Ok(format!("Give the compiler: -fuse-ld=lld -B {}\n", std::path::absolute(folder)?.display()))
}

/// With the names of lld that are on `PATH`, and no other: a build must find what it did before.
pub fn for_path() -> Result<PathBuf> {
    lasting(&installed().collect::<Vec<_>>(), "")
}

/// A compiler may have its lld beside it, and not on `PATH`.
pub fn for_compilers() -> Result<PathBuf> {
    let numbered = installed().filter(|name| !LINKERS.contains(&name.as_str()));
    lasting(&LINKERS.map(String::from).into_iter().chain(numbered).collect::<Vec<_>>(), "")
}

fn installed() -> impl Iterator<Item = String> {
    let suffixes = [String::new()].into_iter().chain((OLDEST..=NEWEST).map(|n| format!("-{n}")));
    let names = suffixes.flat_map(|suffix| LINKERS.map(|name| format!("{name}{suffix}")));
    names.filter(|name| on_path(name.as_ref()).is_some())
}

/// At a path that stays the same, since build tools remember it. Not in relto's cache, which others
/// may be allowed to write.
pub fn lasting(names: &[impl AsRef<str>], mark: &str) -> Result<PathBuf> {
    let fits_path = |home: &PathBuf| std::env::join_paths([home]).is_ok();
    let home = dirs::cache_dir().filter(fits_path).context("there is no home folder");
    home.and_then(|home| within(&home.join(SHIMS), names, mark))
        .or_else(|error| within(&folders::meeting_place().ok_or(error)?.join(SHIMS), names, mark))
}

/// A folder in which each name is this relto. Builds that run side by side only ever add the same links.
/// Each `mark` gives another.
pub fn within(parent: &Path, names: &[impl AsRef<str>], mark: &str) -> Result<PathBuf> {
    let relto = std::env::current_exe()?;
    let mut mark = Hasher::new(mark);
    names
        .iter()
        .map(AsRef::as_ref)
        .fold(mark.bytes(relto.as_os_str().as_encoded_bytes()), Hasher::bytes);
    let folder = std::path::absolute(parent.join(format!("relto-{:x}", mark.finish().prefix())))?;
    let link = |name: &str| match symlink(&relto, folder.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    };
    let made = fs::create_dir_all(&folder)
        .and_then(|()| names.iter().map(AsRef::as_ref).try_for_each(link));
    made.with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}
