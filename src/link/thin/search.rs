//! The route that looks for reuse: side passes tell what lld will ask for, and relto plants what
//! its own keys find, or its own jobs make.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, ensure};
use foldhash::HashSet;
use index_vec::IndexSlice;
use relto_base::os::files;
use relto_base::os::log::Printed;
use relto_base::paths::joined;
use relto_base::threads::{self, lock};
use relto_base::trace::phase;
use relto_engine::job::{Job, JobId};
use relto_engine::scheduler::Reservation;
use relto_lld::error::Obstacle;
use relto_lld::handoff::{Ended, Placeholders, RealLink, Survey, Verdict};
use relto_lld::names::{Names, Patterns, thin_object};
use relto_lld::options::Opt;
use relto_lto::keys::Keys;
use relto_lto::objects;
use relto_lto::thin::module::FileId;

use super::clang::Clang;
use super::edited::{self, Edited, Fate};
use super::executor::{Optimised, Plant, ThinExecutor};
use super::joined_keys::JoinedKeys;
use super::modules::Modules;
use super::oversized::Oversized;
use super::plan::{Plan, Planned, Work};
use super::precedent::Precedent;
use super::private_cache::{PrivateCache, Sick};
use super::remote_lld::RemoteLld;
use super::results::Results;
use super::{learning, route, watched};
use crate::link::context::Link;
use crate::link::jobs::log::JobLog;
use crate::link::partitions::{self, Generator, Splitter};
use crate::link::record::Record;
use crate::report::line::Mode;
use crate::report::passthrough::Passthrough;

/// Stands in for the real link. It takes the objects, each after lld's name for it.
pub type HandOff<'a> =
    &'a mut dyn FnMut(Vec<(PathBuf, Vec<u8>)>, &Verdict, &mut Names) -> Result<(i32, Printed)>;

/// lld compiles what is missing on `cores`. With none, relto's scheduler does.
pub fn link(
    link: Link,
    private: &mut PrivateCache,
    mut cores: Option<Reservation>,
    hand_off: Option<HandOff>,
) -> Result<Record> {
    let Link { linker, inputs, config, stamps, key_base, journal, exec, partitions, .. } = link;
    let (command, output, threads) =
        (linker.command, linker.command.output(), exec.limits.local_jobs);
    let digests = private.files.iter().map(|file| file.outline.digest);
    let modules = Modules::with_digests(&inputs.bitcode, exec.cache, digests);
    let oversized = Oversized::choose(link, private);
    let placeholders = match oversized.extra_objects() {
        Some((count, like)) => Placeholders::new(linker.scratch, &inputs.bitcode[like], count)?,
        None => Placeholders::default(),
    };

    // lld resolves symbols and decides the imports.
    let plan = survey(link, private, &modules, &placeholders)?;
    ensure!(!plan.modules.is_empty(), Passthrough::NothingLinked("ThinLTO module"));

    // Each module that lld's cache lacks becomes a job, keyed on what it imports.
    let can_last = |module: &Planned| {
        let suits = |&file: &FileId| private.trusts(file);
        route::suits_lld_s_key(link)
            && module.files.iter().all(suits)
            && !oversized.has(module.file())
    };
    let can_last = plan.modules.iter().map(can_last).collect();
    let mut results = Results::start(link, &plan, can_last, private)?;
    let clang = Clang { linker, config, has_distributor: exec.distributor.is_some() };
    let (work, keys, jobs) = phase("keys", || {
        let open = results
            .open()
            .filter(|&at| plan.modules[at].entry.is_some() && !command.keeps_temporaries());
        let mut work = plan.work(open.collect(), &modules, threads)?;
        work.stops_early = oversized.jobs_to_split(&work.tasks, clang);
        let keys = plan.keys(link, &work, threads);
        let mut jobs = modules.jobs(&work.tasks, keys.clone(), journal);
        for (job, &at) in work.positions.iter_enumerated() {
            if private.files[plan.modules[at].file()].takes_joined(link)
                && results.rows[at].can_last
            {
                jobs[job].keys = Box::new(JoinedKeys::new(&keys[job]));
            }
        }
        anyhow::Ok((work, keys, jobs))
    })?;

    // Their objects come from a cache or a back end, or are left to lld.
    let search =
        Search { link, plan: &plan, modules: &modules, work: &work, keys: &keys, jobs: &jobs };
    let planter =
        Planter { private, writes_pdb: command.records_itself(), planted: Mutex::default() };
    let plant =
        |job: JobId, object: &[u8]| planter.plant(&plan.modules[work.positions[job]].entry, object);
    let (mut names, mut parts) = (Names::default(), JobLog::new(journal));
    let (optimised, fates) =
        search.compile(clang, private, &mut cores, &mut results, &plant, &mut parts)?;

    // An oversized module's job stopped after the optimiser. Its code is generated in partitions.
    let splitter = Splitter { linker, inputs, config, partitions, key_base, threads };
    let split = oversized.split(&splitter, &work.tasks, optimised, &mut names, &mut parts)?;
    let generator = Generator { linker, config, stamps, partitions: &split.partitions };
    let generated = generator.generate(&exec, key_base, &mut parts)?;
    let verdict = results.verdict(&parts.verdict);
    let failure = verdict.failure(command, &plan.survey.preamble);
    let (extra, real_names) = match failure {
        None => split.deliver(generated.objects, output, &plant)?,
        Some(_) => Default::default(),
    };

    // lld links, and what the back ends said is printed as if they had been its own.
    let (exit_code, printed) = match (hand_off, failure) {
        (Some(hand_off), failure) => {
            let objects = failure.map_or_else(|| planted(link, &plan, private), |_| Ok(Vec::new()));
            let objects = objects?.into_iter().chain(real_names.into_iter().zip(extra)).collect();
            results.keep(link, private, Default::default());
            hand_off(objects, &verdict, &mut names)?
        }
        (None, Some(printed)) => (1, printed),
        (None, None) => {
            let patterns = Patterns::new(&inputs.script_patterns);
            placeholders.name(output, &patterns, &real_names, &mut names)?;
            let objects = extra.into_iter().chain(std::iter::repeat(Vec::new()));
            for (entry, object) in plan.placeholders.iter().zip(objects) {
                planter.plant(&Some(entry.clone()), &object)?;
            }
            let ended = search.run_lld(&placeholders, private, cores, &mut results)?;
            ended.conclude(command, &names, &plan.survey.preamble, &verdict.diagnostics)?
        }
    };
    edited::remember(fates, private);
    partitions::restore_names(output, &generated.old_names, exit_code)?;

    let mut log = results.into_log(
        link,
        private,
        |job| modules.changed_import(&work.tasks[job], journal),
        |job| Precedent::replace(link, &plan, &work.tasks[job]),
    );
    log.jobs.extend(parts.jobs);
    (log.kept_together, log.keys) = (parts.kept_together, parts.keys);
    let mut record = Record::new(Mode::Thin, output, log, modules.extracted(), exit_code);
    (record.printed, record.names) = (printed, names);
    record.report.lld_cache = private.recorded_by(command);
    Ok(record)
}

/// What a search has found out once it has its keys.
struct Search<'a> {
    link: Link<'a>,
    plan: &'a Plan,
    modules: &'a Modules<'a>,
    work: &'a Work,
    keys: &'a IndexSlice<JobId, [Keys]>,
    jobs: &'a IndexSlice<JobId, [Job]>,
}

impl Search<'_> {
    /// Gives up `cores` if the misses are too much to leave to lld.
    fn compile(
        &self,
        clang: Clang,
        private: &PrivateCache,
        cores: &mut Option<Reservation>,
        results: &mut Results,
        plant: Plant,
        parts: &mut JobLog,
    ) -> Result<(Optimised, Vec<Fate>)> {
        let Self { link, plan, modules, work, keys, jobs } = *self;
        let Link { linker, inputs, config, stamps, backend, .. } = link;
        let remote_lld =
            RemoteLld { linker, inputs, config, stamps, plan, copy: Default::default() };
        let executor = ThinExecutor { clang, remote_lld, stamps, backend, modules, plan, work };
        // Only lld's own back ends show in its trace.
        let is_traced = link.linker.command.has(Opt::TimeTrace) && work.stops_early.is_empty();
        let leaves_misses = cores.is_some() || is_traced;
        let edited = Edited { link, clang, plan, modules, work, keys, jobs, private };
        let finds_first = leaves_misses || edited.wanting().next().is_some();

        let find = || executor.compile_all(&link.exec, jobs, finds_first, plant);
        let (mut fates, mut had_cores) = (Vec::new(), false);
        let split = |job: JobId| {
            // Its partitions need the cores that were held for lld.
            had_cores |= cores.take().is_some();
            let (can_last, mut outcome) = (results.rows[work.positions[job]].can_last, None);
            fates.push(edited.compile(job, can_last, &mut outcome, plant, parts)?);
            Ok(outcome)
        };
        let (mut outcomes, mut optimised) = edited.find_or_split(find, split)?;
        if had_cores {
            *cores = Some(Reservation::take(link.exec.limits.local_jobs));
        }

        let misses = jobs.iter().zip(&outcomes).filter(|(_, found)| found.is_none());
        let is_starved = had_cores && cores.as_ref().is_some_and(|cores| cores.count() == 0);
        if misses.clone().next().is_some()
            && (!leaves_misses
                || is_starved
                || !is_traced && route::are_long(link, private, misses.map(|(job, _)| job)))
        {
            *cores = None;
            let all;
            (all, optimised) = executor.compile_all(&link.exec, jobs, false, plant)?;
            outcomes = outcomes.into_iter().zip(all).map(|(first, now)| first.or(now)).collect();
        }
        results.add(link.exec.cache, work, jobs, outcomes);
        Ok((optimised, fates))
    }

    /// The real link. What lld compiles in it is kept in both caches.
    fn run_lld(
        &self,
        placeholders: &Placeholders,
        private: &mut PrivateCache,
        cores: Option<Reservation>,
        results: &mut Results,
    ) -> Result<Ended> {
        let Self { link, plan, modules, work, jobs, .. } = *self;
        let (command, folder) = (link.linker.command, private.folder.path().to_owned());
        let real = RealLink {
            linker: link.linker,
            args: [command.words_without(&[]), placeholders.args(command), link.extra_args.into()]
                .concat(),
            cache: (!command.keeps_temporaries()).then_some(&folder),
            jobs: cores.as_ref().map_or(link.exec.limits.local_jobs, Reservation::count),
        };
        let beside = || {
            plan.survey.clear();
            learning::store_earlier(link, plan, results, private, modules, 1)
        };
        let (watched, stored) = watched::run(&real, private, link.stamps, cores.as_ref(), beside)?;
        drop(cores);

        results.add_lld_s(link, private, &watched, real.jobs);
        private.note.messages = watched.messages;
        private.note.has_untraced_messages = !watched.were_silent;
        phase("entries", || learning::store_new(link, work, jobs, results, private, &watched));
        results.keep(link, private, stored);
        fill_objects(link, plan, private)?;
        Ok(watched.ended)
    }
}

/// After a direct link, stores its objects under relto's keys, and finds out what imports what.
pub fn learn(link: Link, private: &mut PrivateCache) -> Result<()> {
    let digests = private.files.iter().map(|file| file.outline.digest);
    let modules = Modules::with_digests(&link.inputs.bitcode, link.exec.cache, digests);
    let plan = survey(link, private, &modules, &Placeholders::default())?;
    let results =
        Results::start(link, &plan, plan.modules.iter().map(|_| true).collect(), private)?;
    let threads = link.exec.limits.local_jobs;
    let stored = phase("keys", || {
        learning::store_earlier(link, &plan, &results, private, &modules, threads)
    });
    results.keep(link, private, stored);
    Ok(())
}

fn survey(
    link: Link,
    private: &mut PrivateCache,
    modules: &Modules,
    placeholders: &Placeholders,
) -> Result<Plan> {
    /// With these, a side pass would write files where the real link does.
    const SIDE_FILES: &[Opt] = &[Opt::SaveTemps, Opt::OptRemarksFilename];
    /// So many edited modules are read meanwhile. More would delay the keys, which use every core.
    const MOST_AHEAD: usize = 4;
    let Link { linker, inputs, stamps, journal, exec, .. } = link;
    // The shards together tell all that the index does, unless it has summaries of Full LTO modules.
    let needs_index = linker.command.has(Opt::UnifiedLto)
        || private.files.iter().any(|file| file.outline.has_full_summary);
    let args = |dropped: &[Opt]| {
        [linker.side_args(&[SIDE_FILES, dropped].concat()), placeholders.args(linker.command)]
            .concat()
    };
    let start = Instant::now();
    let plan = phase("thin link", || {
        let prepare = || {
            private.check_live();
            private.without_entry().take(MOST_AHEAD).for_each(|file| _ = modules.load(file));
            journal.past();
        };
        let take = || Survey::take(linker, inputs, &args, needs_index, exec.limits.local_jobs);
        let ((), survey) = threads::both(2, prepare, take);
        // lld has read its inputs by now, and relto must be looking at the same ones.
        stamps.check_all()?;
        Plan::read(link, survey?, &private.files, placeholders, needs_index)
    })?;
    private.note.search_seconds = Some(start.elapsed().as_secs_f64());
    private.note.preamble = plan.survey.preamble.clone();
    Ok(plan)
}

struct Planter<'a> {
    private: &'a PrivateCache,
    writes_pdb: bool,
    /// Equal modules share an entry.
    planted: Mutex<HashSet<String>>,
}

impl Planter<'_> {
    fn plant(&self, entry: &Option<String>, object: &[u8]) -> Result<()> {
        let is_new = |entry: &&String| lock(&self.planted).insert((*entry).clone());
        let Some(entry) = entry.as_ref().filter(is_new) else { return Ok(()) };
        let (folder, mut renamed) = (&self.private.folder, None);
        // An object that lld compiles names its own file, and a PDB keeps that.
        if self.writes_pdb {
            renamed =
                objects::with_own_path(object, folder.path().join(entry).as_os_str().as_bytes())?;
        }
        Ok(folder.put(entry, renamed.as_deref().unwrap_or(object)).map_err(Sick::Folder)?)
    }
}

/// Each module's object, after lld's name for it.
fn planted(link: Link, plan: &Plan, private: &PrivateCache) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let object = |module: &Planned| {
        let entry = module.entry.as_ref().ok_or_else(|| Obstacle("a module has no hash".into()))?;
        let name =
            thin_object(&link.inputs.bitcode[module.file()].id, link.linker.command.output());
        Ok((name, private.folder.get(entry).ok_or(Sick::Entry)?))
    };
    plan.modules.iter().map(object).collect()
}

/// With a cache, lld leaves the files of `--lto-obj-path` empty.
fn fill_objects(link: Link, plan: &Plan, private: &PrivateCache) -> Result<()> {
    let Some(start) = link.linker.command.path(Opt::LtoObjPath) else { return Ok(()) };
    for Planned { number, entry, .. } in &plan.modules {
        let path = PathBuf::from(joined(start, number.to_string()));
        let is_empty = path.metadata().is_ok_and(|file| file.len() == 0);
        let object =
            entry.as_ref().filter(|_| is_empty).and_then(|entry| private.folder.get(entry));
        object.map_or(Ok(()), |object| files::write(&path, &object))?;
    }
    Ok(())
}
