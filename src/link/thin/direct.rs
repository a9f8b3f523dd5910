//! The direct route: the user's link and nothing more, with the entries that lld's cache has.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use index_vec::{IndexVec, index_vec};
use relto_base::digest::Digest;
use relto_base::threads;
use relto_base::trace::phase;
use relto_engine::ledger::{Outcome, Source};
use relto_engine::scheduler::Reservation;
use relto_lld::handoff::RealLink;
use relto_lld::inputs::Bitcode;
use relto_lld::names::Names;
use relto_lto::thin::module::FileId;

use super::private_cache::{Entry, Origin, PrivateCache};
use super::watched::{self, Compiled, Traffic};
use super::{attribution, route, split_dwarf};
use crate::link::context::Link;
use crate::link::jobs::log::JobLog;
use crate::link::record::Record;
use crate::report::history::Mark;
use crate::report::line::{Mode, Route};
use crate::report::passthrough::Passthrough;
use crate::report::reason::Reason;

/// The name of each linked module's entry.
type Used<'a> = IndexVec<FileId, Option<&'a str>>;

pub fn link(link: Link, private: &mut PrivateCache, cores: Reservation) -> Result<Record> {
    let Link { linker, inputs, stamps, journal, extra_args, .. } = link;
    let (command, files) = (linker.command, &inputs.bitcode);
    let (folder, jobs) = (private.folder.path().to_owned(), cores.count());
    let args = [command.words_without(&[]), extra_args.into()].concat();
    let real = RealLink { linker, args, cache: Some(&folder), jobs };
    let beside = || (private.check_live(), journal.past());
    let (watched, _) = watched::run(&real, private, stamps, Some(&cores), beside)?;
    drop(cores);

    let traffic = &watched.traffic;
    let edited = private.without_entry().collect();
    let mut used = hits(private, traffic);
    phase("entries", || {
        let count = traffic.compiled.len();
        let inlinings = watched.remarks.as_ref().and_then(|all| all.inlinings(count, jobs));
        let origin = Origin::Direct { has_remarks: inlinings.is_some() };
        private.note.inlinings.extend(inlinings.unwrap_or_default());
        adopt(link, private, traffic, origin, &mut used, jobs)
    });
    let mut log = JobLog::new(journal);
    for (file, name) in used.iter_enumerated().filter_map(|(file, name)| Some((file, (*name)?))) {
        let Entry { content, seconds, diagnostics, mark, .. } = private.note.entries[name].clone();
        let source = if traffic.hits.contains(name) { Source::Cache } else { Source::Local };
        let size = private.folder.size_of(name).unwrap_or(0);
        let outcome = Outcome { diagnostics, ..Outcome::silent(source, seconds, size) };
        let mark = Mark { content: content.to_string(), key: Some(mark), peak_bytes: 0 };
        let Bitcode { name, slice, .. } = &files[file];
        log.add_line(name, slice.size(), mark, outcome, || Some(Reason::NotSought));
    }

    // A link that fails early tells nothing of which modules it would use.
    if !log.jobs.is_empty() {
        remember(private, &used, traffic, &edited);
    }
    let is_sure = traffic.compiled.len() == 1 && watched.ended.has_linked();
    add_dwo_files(link, private, &used, traffic, is_sure);
    private.note.messages = watched.messages;
    private.note.has_untraced_messages = !watched.were_silent;
    private
        .note
        .entries
        .retain(|name, _| watched.were_silent || !traffic.compiled.contains_key(name));
    let (preamble, said) = (&private.note.preamble, &log.verdict.diagnostics);
    let (exit_code, printed) =
        watched.ended.conclude(command, &Names::default(), preamble, said)?;
    if log.jobs.is_empty() {
        let reason = Passthrough::of_no_module(exit_code, &printed.stderr);
        return Ok(Record { exit_code, printed, ..Record::passthrough(command.output(), &reason) });
    }
    let mut record = Record::new(Mode::Thin, command.output(), log, 0, exit_code);
    (record.printed, record.report.route) = (printed, Some(Route::Direct));
    record.report.lld_cache = private.recorded_by(command);
    Ok(record)
}

fn hits<'a>(private: &PrivateCache, traffic: &'a Traffic) -> Used<'a> {
    let content = |name: &'a String| Some((private.note.entries.get(name)?.content, name.as_str()));
    let by_content: HashMap<Digest, &str> = traffic.hits.iter().filter_map(content).collect();
    // Of two equal files, both may be linked, or only the one that was before.
    let before = private.files.iter().filter(|file| !file.experience.is_unused);
    let before: HashSet<Digest> = before.map(|file| file.outline.digest).collect();
    let mut used = index_vec![None; private.files.len()];
    for (file, known) in private.files.iter_enumerated() {
        let is_spare = known.experience.is_unused && before.contains(&known.outline.digest);
        used[file] = by_content.get(&known.outline.digest).copied().filter(|_| !is_spare);
    }
    used
}

/// Takes lld's new objects into the private cache, and into `used`.
fn adopt<'a>(
    link: Link,
    private: &mut PrivateCache,
    traffic: &'a Traffic,
    origin: Origin,
    used: &mut Used<'a>,
    lanes: usize,
) {
    let (files, threads) = (&link.inputs.bitcode, link.exec.limits.local_jobs);
    let names: Vec<&str> = traffic.compiled.keys().map(String::as_str).collect();
    let symbols =
        |at: usize| attribution::symbols_of(&private.folder.adopt(names[at]).unwrap_or_default());
    let objects: Vec<_> = threads::map(threads, names.len(), symbols);
    let open = files
        .indices()
        .filter(|&file| used[file].is_none() && private.files[file].outline.hash.is_some());
    let (unused, mut candidates): (Vec<_>, Vec<_>) =
        open.partition(|&file| private.files[file].experience.is_unused);
    // Reading every member that no link has needed would be slow.
    if candidates.len() != names.len() {
        candidates.extend(unused);
    }
    let sources = attribution::attribute(&objects, &candidates, files, threads);
    let (names, sources): (Vec<&str>, Vec<FileId>) =
        names.into_iter().zip(sources).filter_map(|(name, file)| Some((name, file?))).unzip();

    let compiled = names.iter().zip(&sources).map(|(entry, &file)| Compiled {
        entry,
        name: &files[file].name,
        size: files[file].slice.size(),
    });
    let thin_link = route::search_seconds(link, private) / 2.0;
    let seconds = traffic.seconds(&compiled.collect::<Vec<_>>(), lanes, thin_link);
    for ((name, file), seconds) in names.into_iter().zip(sources).zip(seconds) {
        let entry = Entry::of_lld_s(name, private.files[file].outline.digest, seconds, origin);
        private.note.entries.insert(name.into(), entry);
        used[file] = Some(name);
    }
}

/// Unless it `is_sure` of each new object's module, the next link checks those that no signature confirms.
fn add_dwo_files(
    link: Link,
    private: &mut PrivateCache,
    used: &Used,
    traffic: &Traffic,
    is_sure: bool,
) {
    let tasks = split_dwarf::numbers(&private.files);
    let tasks = Vec::from_iter(tasks.filter_map(|(file, number)| Some((used[file]?, number))));
    private.add_dwo_files(link, tasks.into_iter());
    let mut new = traffic.compiled.keys().filter_map(|name| private.note.entries.get(name)?.dwo);
    if !is_sure && new.any(|dwo| !dwo.is_signed) {
        private.note.numbering = None;
    }
}

/// Notes what each module took, and what the edit cost in others.
fn remember(private: &mut PrivateCache, used: &Used, traffic: &Traffic, edited: &HashSet<FileId>) {
    let mut waste = 0.0;
    for (file, known) in private.files.iter_mut_enumerated() {
        known.experience.is_unused = used[file].is_none();
        if let Some(name) = used[file].filter(|name| traffic.compiled.contains_key(*name)) {
            let seconds = *known.experience.seconds.insert(private.note.entries[name].seconds);
            waste += if edited.contains(&file) { 0.0 } else { seconds };
        }
    }
    let linked: Vec<FileId> = edited.iter().copied().filter(|&file| used[file].is_some()).collect();
    if let [only] = linked[..] {
        private.files[only].experience.importers_seconds = Some(waste);
    }
    private.note.waste_seconds = private.note.waste_seconds.max(waste);
    private.set_live(used.iter().copied().flatten());
}
