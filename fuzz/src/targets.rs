//! A function per kind of input. Any error is fine; a panic, a hang or runaway memory is a finding.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use crate::bitcode::file::File;
use crate::bitcode::index::Index;
use crate::bitcode::stub;
use crate::bitcode::survey::Survey;
use crate::cache::policy::Policy;
use crate::job::product::Product;
use crate::job::rebind::{self, Binding, Late};
use crate::lld::command::CommandLine;
use crate::lld::dtlto::Plan;
use crate::lld::script::Script;
use crate::lld::{archive, response};
use crate::settings::Settings;
use crate::settings::sources::Sources;
use crate::thin::outline::Outline;

pub const ALL: &[(&str, fn(&[u8]))] = &[
    ("bitcode", bitcode),
    ("split", split),
    ("shard", shard),
    ("archive", archive),
    ("command", command),
    ("entry", entry),
    ("settings", settings),
];

/// Surveys, stubs, the IR reader and outlines.
fn bitcode(bytes: &[u8]) {
    let Ok(file) = File::parse(bytes) else { return };
    file.producer_major();
    for survey in Survey::all(&file).unwrap_or_default() {
        let _ = stub::stub(&file, &survey);
        File::parse(&stub::carrier(&file, &survey)).expect("a carrier is bitcode");
    }
    let _ = Outline::of(bytes);
}

fn split(bytes: &[u8]) {
    let options = crate::split::Options {
        hides_checksums: true,
        at_least: 3,
        at_most: 8,
        relocatable: false,
        merges_strings: true,
        is_pic: true,
        tag: "",
        suffixes: &[],
        describes_frames: false,
        listed_names: &[],
        tags_elsewhere: &|tags| tags.clone(),
        threads: 1,
    };
    let _ = crate::split::split(bytes, &options);
}

fn shard(bytes: &[u8]) {
    let Ok(index) = Index::parse(bytes) else { return };
    let written = index.write(&vec!["m"; index.modules.len()]);
    let again = Index::parse(&written).expect("a written index reads back");
    assert_eq!((index.modules, index.type_ids), (again.modules, again.type_ids));
}

fn archive(bytes: &[u8]) {
    for member in archive::members_of(bytes).unwrap_or_default() {
        assert!(member.content.is_none_or(|at| at.start <= at.end && at.end <= bytes.len() as u64));
    }
}

/// As a linker script, and as a response file whose second half is every file that it includes.
fn command(bytes: &[u8]) {
    Script::parse(bytes);
    let mut read =
        |path: &[u8], _| Ok(bytes[if path == b"top" { 0 } else { bytes.len() / 2 }..].into());
    let Ok(words) = response::expand(&[OsString::from("@top")], &mut read) else { return };
    let written = response::write(&words).expect("expanded words can be written");
    assert_eq!(response::expand(&["@top".into()], &mut |_, _| Ok(written.clone())).unwrap(), words);
    if let Ok(command) = CommandLine::parse(words) {
        command.output();
        command.words_without(&["output"]);
    }
}

/// A cache entry, whose object is then given other late-bound names.
fn entry(bytes: &[u8]) {
    let Ok((mut product, bound)) = Product::decode(bytes.into()) else { return };
    let _ = product.check();
    // They are the first of its private fields.
    let bindings: Vec<Binding> =
        postcard::from_bytes(&postcard::to_stdvec(&bound).unwrap()).unwrap();
    let mut late = Late { bindings, ..Late::default() };
    late.bound_in(&product.object);
    let _ = late.bind(&mut product.object, &bound);
    let old = late.bindings.clone();
    for binding in &mut late.bindings {
        binding.suffix /= 7;
        binding.checksum = binding.checksum.map(|checksum| checksum.map(|byte| !byte));
        binding.numbered_names.reverse();
    }
    let _ = rebind::rebind(&mut product.object, &old, &late.bindings);
}

/// As a settings file, a cache policy and lld's job file.
fn settings(bytes: &[u8]) {
    let mut sources = Sources::default();
    if sources.add_file(bytes, Path::new("/config.toml")).is_ok() {
        let _ = Settings::from_sources(&sources);
    }
    if let Ok(policy) = Policy::new(None, &String::from_utf8_lossy(bytes)) {
        policy.size_limit(u64::MAX);
        Policy::new(None, &policy.text()).expect("a written policy reads back");
    }
    if bytes.starts_with(b"{") {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        for job in Plan::read(file.path()).map(|plan| plan.jobs).unwrap_or_default() {
            job.modules().for_each(|module| _ = job.output(module.as_ref(), "out".as_ref()));
            job.task();
        }
    }
}
