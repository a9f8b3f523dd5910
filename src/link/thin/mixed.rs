//! Caches the Full LTO part of a link that has both kinds of module.
//!
//! lld would compile that part in every run. So it is made as in a Full LTO link, the thin link is
//! shown hollow modules in its place, and a link of stubs takes the objects of both.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use relto_base::digest::{Digest, Hasher};
use relto_base::os::child::Stop;
use relto_base::trace::phase;
use relto_engine::scheduler::guess_cost;
use relto_lld::command::CommandLine;
use relto_lld::error::{Obstacle, Refused};
use relto_lld::flavour::Flavour;
use relto_lld::handoff::{self, FullObjects, Verdict};
use relto_lld::linker::{Linker, STOP_AFTER_LTO};
use relto_lld::names::{Names, full_object};
use relto_lld::options::Opt;
use relto_lld::stubs::{Resolution, Stubs};
use relto_lld::{diagnostics, hollow};
use relto_lto::thin::module::FileId;

use super::private_cache::PrivateCache;
use super::{route, search};
use crate::link::context::Link;
use crate::link::jobs::log::JobLog;
use crate::link::record::Record;
use crate::link::{full, partitions};
use crate::report::history;
use crate::report::line::Mode;
use crate::settings::Partitions;

/// This route runs lld about so many times more than the direct one.
const EXTRA_RUNS: f64 = 6.0;
/// Under `Partitions::Auto`, a smaller part stays whole.
const WORTH_SPLITTING: u64 = 128 << 10;
/// They name files by lld's own tasks, or make it take ThinLTO modules for Full LTO.
const OBSTACLES: [Opt; 8] = [
    Opt::DwoDir,
    Opt::LtoObjPath,
    Opt::OptRemarksFilename,
    Opt::SaveTemps,
    Opt::ThinltoEmitImportsFiles,
    Opt::ThinltoEmitIndexFiles,
    Opt::TimeTrace,
    Opt::UnifiedLto,
];

/// `None` if lld is to compile the Full LTO part itself. `reasons` then gains any but its size.
pub fn link(
    link: Link,
    private: &mut PrivateCache,
    reasons: &mut Vec<String>,
) -> Result<Option<Record>> {
    let files = private.files.indices().filter(|&file| is_full(private, file));
    let most = size_of_all(link, files);
    // Much of an archive may never be linked, and it takes a run of lld to tell.
    let was_too_little = || link.exec.cache.get(&size_key(link)) == Some(most.to_le_bytes().into());
    if !is_worthwhile(link, private, most) || !wants_split(link, most) && was_too_little() {
        return Ok(None);
    }
    match apart(link, private, most) {
        Err(error) if error.is::<Obstacle>() || error.is::<Refused>() => {
            reasons.push(format!("the Full LTO modules, which lld compiles: {error:#}"));
            Ok(None)
        }
        linked => linked,
    }
}

fn is_full(private: &PrivateCache, file: FileId) -> bool {
    private.files[file].outline.hash.is_none()
}

fn size_of_all(link: Link, files: impl Iterator<Item = FileId>) -> u64 {
    files.map(|file| link.inputs.bitcode[file].slice.size()).sum()
}

/// Its entry has the size of all the Full LTO bitcode when too little of that was last linked.
fn size_key(link: Link) -> Digest {
    Hasher::new("mixed").digest(&history::key(Some(link.linker.command.output()))).finish()
}

/// This changes the bytes, so it goes by nothing but the link itself.
fn wants_split(link: Link, size: u64) -> bool {
    match link.partitions {
        Partitions::Off => false,
        Partitions::Auto => size >= WORTH_SPLITTING,
        Partitions::AtLeast(_) => size > 0,
    }
}

fn is_worthwhile(link: Link, private: &PrivateCache, size: u64) -> bool {
    let pays = || guess_cost(size).seconds >= EXTRA_RUNS * route::thin_link_seconds(link, private);
    link.linker.command.flavour == Flavour::Elf
        && size > 0
        && (wants_split(link, size) || link.is_eager || pays())
}

fn apart(link: Link, private: &mut PrivateCache, most: u64) -> Result<Option<Record>> {
    let Link { linker, inputs, config, stamps, journal, exec, .. } = link;
    let (command, threads) = (linker.command, exec.limits.local_jobs);
    check(link, private)?;
    let obstacle = |error: anyhow::Error| Obstacle(format!("{error:#}"));
    let mut stubs = phase("stubs", || Stubs::write(linker, inputs, threads)).map_err(obstacle)?;
    let all = phase("resolution", || stubs.resolve(linker, config))?;
    ensure!(!all.traits.has_type_tests, Obstacle("type tests join them to the others".into()));
    let (linked, contents): (Vec<_>, Vec<_>) =
        all.linked.iter().zip(&all.contents).filter(|(file, _)| is_full(private, **file)).unzip();
    let size = size_of_all(link, linked.iter().copied());
    if !is_worthwhile(link, private, size) {
        exec.cache.put(&size_key(link), &most.to_le_bytes());
        return Ok(None);
    }
    let is_all_full = linked.len() == all.linked.len();
    let hollows = phase("stubs", || hollow::write(linker, inputs, &all.linked, &linked));
    let hollow = CommandLine::parse(
        command.flavour,
        [command.words_without(&[]), hollows.map_err(obstacle)?].concat(),
    )?;

    let digest = Some(phase("merge", || merged_digest(linker, &contents))?);
    let part = Resolution { linked, contents, digest, preamble: all.preamble.clone(), ..all };
    let partitions = if wants_split(link, size) { link.partitions } else { Partitions::Off };
    let mut log = JobLog::new(journal);
    let compiled = full::compile(Link { partitions, ..link }, &part, &mut stubs.names, &mut log)?;

    let (own, own_verdict) = (&compiled.generated.objects, std::mem::take(&mut log.verdict));
    let mut hand_off = |thin: Vec<(PathBuf, Vec<u8>)>, said: &Verdict, renamed: &mut Names| {
        let first = own.iter().map(|object| (full_object(command.output()), object.clone()));
        let (names, objects): (Vec<_>, Vec<_>) = first.chain(thin).unzip();
        let mut verdict = own_verdict.clone();
        if !verdict.has_failed {
            diagnostics::append(&mut verdict.diagnostics, &said.diagnostics);
            verdict.has_failed = said.has_failed;
        }
        stubs.names.append(std::mem::take(renamed));
        let (objects, names, verdict) = (&objects, &names, &verdict);
        let extra_args = link.extra_args;
        let full = FullObjects { objects, names, resolution: &part, verdict, extra_args, threads };
        handoff::link_objects(linker, stamps, &mut stubs, full)
    };
    let mut record = if is_all_full {
        let (exit_code, printed) =
            hand_off(Vec::new(), &Verdict::default(), &mut Names::default())?;
        Record {
            printed,
            ..Record::new(Mode::Full, command.output(), JobLog::new(journal), 0, exit_code)
        }
    } else {
        let thin = Link { linker: Linker { command: &hollow, ..linker }, ..link };
        search::link(thin, private, None, Some(&mut hand_off))?
    };
    compiled.check_link(record.exit_code, &record.printed)?;
    partitions::restore_names(command.output(), &compiled.generated.old_names, record.exit_code)?;
    record.prepend(log);
    Ok(Some(Record { names: stubs.names, ..record }))
}

fn check(link: Link, private: &PrivateCache) -> Result<()> {
    let Link { linker, stamps, .. } = link;
    ensure!(linker.toolchain.release.is_some(), Obstacle("this lld is too new".into()));
    if let Some(arg) = linker.command.last_of(OBSTACLES) {
        anyhow::bail!(Obstacle(format!("the link has {}", arg.words[0].display())));
    }
    let mut outlines = private.files.iter().map(|file| &file.outline);
    ensure!(
        outlines.all(|own| own.suits_lld_s_key && !(own.hash.is_some() && own.has_full_summary)),
        Obstacle("a module has both parts, reads a file or needs the whole index".into())
    );
    let is_final = stamps.replaced_by(linker.command.output()).is_some();
    ensure!(!is_final, Obstacle("the output replaces an input".into()));
    Ok(())
}

/// The ThinLTO modules decide what the part must keep and export. All of that shows in the module
/// that lld merges, which it can write without running a pass.
fn merged_digest(linker: Linker, contents: &[Digest]) -> Result<Digest> {
    const ONLY_MERGE: [&str; 5] = [
        "--lto-emit-llvm",
        "--lto-newpm-passes=no-op-module",
        "--disable-verify",
        STOP_AFTER_LTO,
        "-o",
    ];
    let folder = linker.scratch.folder("merged")?;
    let output = folder.join("out");
    let own = ONLY_MERGE.into_iter().map(Into::into).chain([output.clone().into()]);
    let args = linker.side_args(&[]).into_iter().chain(own).collect();
    let (exit, said) = linker.run(args, &folder, &Stop::default())?;
    ensure!(exit.status.success(), Refused::with(&said));
    let mut key = Hasher::new("merged part");
    Ok(contents.iter().fold(key.digest(&Digest::of_file(&output)?), Hasher::digest).finish())
}
