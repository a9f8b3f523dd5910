//! A function per kind of input. Any error is fine; a panic, a hang or runaway memory is a finding.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_bitcode::index::Index;
use relto_bitcode::stub;
use relto_engine::action_result::ActionResult;
use relto_engine::cache::policy::Policy;
use relto_lld::command::CommandLine;
use relto_lld::dtlto::Plan;
use relto_lld::flavour::Flavour;
use relto_lld::options::Opt;
use relto_lld::script::Script;
use relto_lld::{archive, response};
use relto_lto::fix_ups::{self, Binding, FixUps};
use relto_lto::keys::Record;
use relto_lto::restamp::{self, Fidelity, Moves};
use relto_lto::thin::fingerprint::ModuleFingerprint;

use crate::settings::Settings;
use crate::settings::sources::Sources;

pub type Target = fn(&[u8]);

pub const ALL: &[(&str, Target)] = &[
    ("bitcode", bitcode),
    ("split", split),
    ("shard", shard),
    ("archive", archive),
    ("command", command),
    ("entry", entry),
    ("settings", settings),
];

/// Headers, stubs, the IR reader and fingerprints.
fn bitcode(bytes: &[u8]) {
    let Ok(file) = File::parse(bytes) else { return };
    file.producer_major();
    for header in ModuleHeader::all(&file).unwrap_or_default() {
        let _ = header.needs_whole_index();
        let _ = stub::stub(&file, &header);
        File::parse(&stub::placeholder(&file, &header, 0)).expect("a placeholder is bitcode");
    }
    let _ = ModuleFingerprint::of(bytes);
}

fn split(bytes: &[u8]) {
    let options = relto_lto::split::Options {
        stage: relto_lto::split::Stage::Tail,
        sets_code_model: false,
        hides_checksums: true,
        hides_lines: true,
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
    let _ = relto_lto::split::split(bytes, &options);
}

fn shard(bytes: &[u8]) {
    let Ok(index) = Index::parse(bytes) else { return };
    let written = index.write(&vec!["m"; index.modules.len()]);
    let again = Index::parse(&written).expect("a written index reads back");
    assert_eq!((index.modules, index.type_ids), (again.modules, again.type_ids));
}

/// Also as a COFF object and as a universal file.
fn archive(bytes: &[u8]) {
    let mut read = |range: std::ops::Range<u64>| {
        let part = bytes.get(range.start as usize..range.end as usize);
        part.map(<[u8]>::to_vec).ok_or(std::io::ErrorKind::UnexpectedEof.into())
    };
    let _ = relto_lld::coff::Requests::of(bytes.len() as u64, &mut read, true);
    let _ = relto_lld::coff::fat_payload(&mut read);
    relto_lld::universal::slice_for(bytes, "arm64");
    for member in archive::members_of(bytes).unwrap_or_default() {
        assert!(member.content.is_none_or(|at| at.start <= at.end && at.end <= bytes.len() as u64));
    }
}

/// As a linker script, and as a response file whose second half is every file that it includes.
fn command(bytes: &[u8]) {
    Script::parse(bytes);
    let mut read =
        |path: &[u8], _| Ok(Some(bytes[if path == b"top" { 0 } else { bytes.len() / 2 }..].into()));
    for flavour in Flavour::ALL {
        let (quoting, top) = (response::Quoting::of(flavour, &[]), [OsString::from("@top")]);
        let Ok(words) = quoting.expand(&top, &mut read) else { continue };
        let written = response::write(flavour, &words).expect("expanded words can be written");
        assert_eq!(quoting.expand(&top, &mut |_, _| Ok(Some(written.clone()))).unwrap(), words);
        if let Ok(command) = CommandLine::parse(flavour, words) {
            command.output();
            command.cache_policy();
            command.words_without(&[Opt::Output, Opt::ThinltoJobs]);
        }
    }
}

/// A cache entry, whose object is then given other names by fix-ups.
fn entry(bytes: &[u8]) {
    let Ok((mut result, record)) = ActionResult::decode::<Record>(bytes.into()) else {
        return;
    };
    let _ = relto_lto::objects::defined_names(&result.object);
    // They are the first of its private fields.
    let (own_suffix, bindings): (u64, Vec<Binding>) =
        postcard::from_bytes(&postcard::to_stdvec(&record.fix_ups).unwrap()).unwrap();
    let mut fix_ups = FixUps { own_suffix, bindings, ..FixUps::default() };
    fix_ups.record_for(&result.object, None);
    let _ = fix_ups.bind(&mut result.object, &mut None, &record.fix_ups);
    let mut moves = Moves::default();
    moves.lets_others_stay = true;
    let _ = restamp::apply(&result.object, &moves, Fidelity::Bytes);
    let old = fix_ups.bindings.clone();
    for binding in &mut fix_ups.bindings {
        binding.suffix /= 7;
        binding.numbered_names.reverse();
    }
    let _ = fix_ups::rebind(&mut result.object, &old, &fix_ups.bindings);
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
            let _ = (job.modules().count(), job.task());
            job.task();
        }
    }
}
