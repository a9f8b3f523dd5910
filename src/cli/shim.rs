//! `relto shim`: for compilers that find their linker by name, in a folder given with `-B`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub fn create(folder: &Path) -> Result<String> {
    let relto = std::env::current_exe().context("cannot find relto's own path")?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let links = ["ld.lld", "lld", "lld-link", "ld64.lld", "wasm-ld"].map(|name| folder.join(name));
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
        std::os::unix::fs::symlink(&relto, link)
            .with_context(|| format!("cannot create {}", link.display()))?;
    }
    Ok(format!("Give the compiler: -fuse-ld=lld -B {}\n", std::path::absolute(folder)?.display()))
}
