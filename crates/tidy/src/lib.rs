//! Holds the source against the layers and invariants of `docs/architecture.md`.

#![cfg(test)]

mod source;

use std::collections::BTreeSet;
use std::fs;

use relto_base::graph;

use self::source::{Package, root};

/// Each package, with those of relto's own that it may depend on.
const LAYERS: [(&str, &[&str]); 7] = [
    ("relto", &["base", "bitcode", "engine", "lld", "lto", "remote"]),
    ("relto-lld", &["base", "bitcode", "lto"]),
    ("relto-remote", &["base", "engine"]),
    ("relto-lto", &["base", "bitcode"]),
    ("relto-engine", &["base"]),
    ("relto-bitcode", &["base"]),
    ("relto-base", &[]),
];

fn packages() -> impl Iterator<Item = Package> {
    LAYERS.iter().map(|(name, _)| Package::read(name))
}

#[test]
fn every_crate_has_a_layer() {
    for folder in fs::read_dir(root().join("crates")).unwrap() {
        let name = folder.unwrap().file_name();
        assert!(name == "tidy" || LAYERS.iter().any(|(known, _)| name == *known), "{name:?}");
    }
}

#[test]
fn crates_import_downward_only() {
    for (package, (_, below)) in packages().zip(LAYERS) {
        let dependencies = package.manifest["dependencies"].as_table().unwrap();
        for own in dependencies.keys().filter_map(|name| name.strip_prefix("relto-")) {
            assert!(below.contains(&own), "{} must not know relto-{own}", package.name);
        }
    }
}

#[test]
fn libraries_are_internal_and_say_so() {
    for package in packages().filter(|package| package.name != "relto") {
        assert_eq!(package.manifest["package"]["publish"].as_bool(), Some(false));
        assert!(package.files[0].text.contains("//! Internal to relto"), "{}", package.name);
    }
    assert!(!root().join("src/lib.rs").exists(), "relto offers no Rust API");
}

#[test]
fn no_files_import_each_other() {
    let mut cycles = Vec::new();
    for package in packages() {
        let imports: Vec<_> = (0..package.files.len()).map(|file| package.imports(file)).collect();
        let reached =
            |file: usize| graph::reachable(imports[file].clone(), |at| imports[at].clone());
        for (file, direct) in imports.iter().enumerate() {
            let back = direct.iter().filter(|&&other| reached(other).contains(&file));
            let path = |file: usize| package.files[file].path.display();
            cycles.extend(back.map(|&other| format!("{} -> {}", path(file), path(other))));
        }
    }
    assert!(cycles.is_empty(), "these imports are on a cycle:\n{}", cycles.join("\n"));
}

/// Fails if a file that `is_bound` names a path that starts with one of `forbidden`.
fn forbid(forbidden: &[&str], is_bound: impl Fn(&str) -> bool) {
    let files = packages().flat_map(|package| package.files);
    let bound: Vec<_> = files.filter(|file| is_bound(&file.path.to_string_lossy())).collect();
    assert!(!bound.is_empty());
    let mut found = BTreeSet::new();
    for file in bound {
        let paths = file.paths.iter().map(|path| path.join("::")).chain(file.strings);
        let is_forbidden = |path: &String| forbidden.iter().any(|start| path.starts_with(start));
        found.extend(paths.filter(is_forbidden).map(|path| format!("{:?}: {path}", file.path)));
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn keys_splitting_and_fix_ups_do_no_input_or_output() {
    let system = ["std::fs", "std::io", "std::net", "std::os", "std::process", "std::time"];
    let own = ["relto_base::env", "relto_base::os", "relto_base::trace", "tempfile"];
    let pure = ["crates/relto-bitcode/", "crates/relto-lto/", "scheduler/queue.rs"];
    forbid(&[&system[..], &own].concat(), |file| pure.iter().any(|part| file.contains(part)));
}

#[test]
fn only_one_folder_knows_linux() {
    let linux =
        ["libc::", "procfs", "rustix", "signal_hook", "std::os::linux", "/proc", "/sys/", "GLIBC"];
    forbid(&linux, |file| !file.starts_with("crates/relto-base/src/os/"));
}

#[test]
fn every_file_opens_with_its_job() {
    for file in packages().flat_map(|package| package.files) {
        assert!(file.text.starts_with("//! "), "{:?}", file.path);
    }
}
