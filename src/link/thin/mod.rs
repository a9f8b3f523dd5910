//! The ThinLTO pipeline: lld's thin link, then relto's jobs, then lld's final link.

mod backend;
mod head_start;
mod oversized;
mod requests;

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};

use self::backend::ThinBackend;
use self::head_start::{HeadStart, WithHeadStart};
use self::oversized::Oversized;
use super::Link;
use super::paused::{Paused, Sweeper};
use super::record::Record;
use super::resources::Resources;
use super::stand_in::StandIns;
use crate::bitcode::index::Index;
use crate::digest::{Digest, Hasher};
use crate::exec::{self, Outcome, steps};
use crate::job::product::Product;
use crate::job::{Job, Keys};
use crate::lld::dtlto::Plan;
use crate::report::line::Mode;
use crate::report::reason::Reason;
use crate::sys::child::Stop;
use crate::sys::folders::joined;
use crate::sys::threads;
use crate::thin::facts::Facts;
use crate::thin::key::{self, Keyer};
use crate::thin::modules::{Modules, cached_outline};
use crate::thin::plan::Task;

const INDEX_FILES: &str = "thinlto-emit-index-files thinlto-emit-imports-files";

pub fn link(link: &Link) -> Result<Record> {
    let (timeline, resources) = (link.timeline, &link.resources);
    let modules = Modules::new(&link.inputs.bitcode, &resources.cache);
    let mut stand_ins = timeline.phase("extraction", || StandIns::new(link))?;
    let oversized = Oversized::choose(link)?;

    let args = [
        stand_ins.command.words_without(&[INDEX_FILES]),
        stand_ins.remaps.clone(),
        oversized.carriers.args(link),
    ]
    .concat();
    let mut lld = Paused::start(link, args, sweeper(link))?;
    let (plan, head_start) =
        timeline.phase("thin link", || wait_and_load(link, &mut lld, &modules));
    let Some(plan) = plan? else {
        return lld.accept_as_is(&stand_ins.names, "lld linked no ThinLTO module");
    };
    let thin_link = lld.cost();

    let (tasks, facts, jobs) = timeline.phase("keys", || {
        let requests =
            requests::trace(link, &oversized.carriers.others(&plan), lld.pid, &mut stand_ins)?;
        let mut tasks: Vec<Task> =
            threads::map::<_, Result<_>>(resources.local_jobs, requests.len(), |job| {
                Task::new(&requests[job], &modules)
            })?;
        let facts = facts(link, &tasks, &modules)?;
        tasks.iter_mut().for_each(|task| facts.add_cfi_names(task));
        let mut jobs = jobs(link, &tasks, &modules, &facts, &oversized);
        head_start.iter().for_each(|head_start| head_start.put_first(&tasks, &mut jobs));
        Ok::<_, anyhow::Error>((tasks, facts, jobs))
    })?;

    let preamble = stand_ins.names.restore(&lld.preamble)?;
    let backend = ThinBackend {
        link,
        tasks: &tasks,
        modules: &modules,
        facts: &facts,
        oversized: &oversized,
        preamble: &preamble,
        thin_link,
    };
    let deliver = |job: usize, product: Product| {
        let task = &tasks[job];
        head_start.iter().filter(|head_start| head_start.is_for(task)).for_each(HeadStart::abandon);
        if oversized.splits(task, &modules) {
            return oversized.keep(task, product);
        }
        super::deliver_side_files(&product, &backend.side_files(task.number))?;
        super::write(&task.output, &product.object)
    };
    let hurried = WithHeadStart(&backend, head_start.as_ref());
    let mut outcomes =
        exec::run(&resources.means(timeline), "back ends", &jobs, &hurried, &deliver)?;
    for (job, outcome) in outcomes.iter_mut().enumerate() {
        outcome.printed = backend.with_names(job, &outcome.printed);
    }

    let mut record = Record::new(Mode::Thin, link.command.output());
    add_outcomes(&mut record, resources, &tasks, &modules, &jobs, outcomes);
    oversized.finish(&plan, &tasks, &modules, &mut stand_ins.names, &mut record)?;
    record.report.extracted = stand_ins.extracted + modules.extracted.load(Ordering::Relaxed);
    if link.command.has("thinlto-emit-index-files") {
        timeline.phase("index files", || write_index_files(link))?;
    }
    lld.finish(&stand_ins.names, &mut record)?;
    oversized.restore_names(&record)?;
    Ok(record)
}

fn sweeper(link: &Link) -> Sweeper {
    /// What relto can look through in the time that lld spends on each pair of modules.
    const BYTES_PER_PAIR: u64 = 40;
    let files = &link.inputs.bitcode;
    let bytes: u64 = files.iter().map(|file| file.slice.size()).sum();
    let is_worth_a_look = files.len() >= Sweeper::MANY_MODULES
        && bytes < (files.len() as u64).pow(2) * BYTES_PER_PAIR;
    let are_all_thin = || {
        let is_thin = |file: usize| files[file].kinds().is_ok_and(|kinds| !kinds.has_full);
        !threads::map::<_, Vec<_>>(link.resources.local_jobs, files.len(), is_thin).contains(&false)
    };
    match link.keeps_temporaries() {
        true => Sweeper::Nobody,
        false if is_worth_a_look && are_all_thin() => Sweeper::Relto,
        false => Sweeper::Lld,
    }
}

/// While lld runs the thin link, reads what the keys will need.
fn wait_and_load(
    link: &Link,
    lld: &mut Paused,
    modules: &Modules,
) -> (Result<Option<Plan>>, Option<HeadStart>) {
    let is_ready = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let loader = scope.spawn(|| {
            link.resources.past();
            let head_start = HeadStart::try_to_begin(link, modules, &is_ready);
            modules.load_until(&is_ready);
            // A second lld would repeat the Full LTO part of a mixed link.
            head_start.filter(|_| !(0..modules.files.len()).any(|it| modules.has_full_summary(it)))
        });
        let plan = lld.wait_for_jobs();
        is_ready.store(true, Ordering::Relaxed);
        (plan, threads::join(loader))
    })
}

/// The shards together tell all that the index does, unless it has summaries of Full LTO modules.
fn facts<'a>(link: &Link, tasks: &[Task], modules: &'a Modules) -> Result<Facts<'a>> {
    let are_mixed: Vec<bool> =
        threads::map(link.resources.local_jobs, modules.files.len(), |file| {
            modules.has_full_summary(file)
        });
    let smallest =
        tasks.iter().map(|task| &modules.files[task.files[0]]).min_by_key(|file| file.slice.size());
    let Some(smallest) = smallest.filter(|_| are_mixed.contains(&true) || link.command.has("lto"))
    else {
        return Ok(Facts::of(tasks.iter().map(|task| &task.index), modules));
    };
    // lld writes the index only on its way to some back end, so it gets the least work there is.
    let folder = link.folder("index")?;
    let mut args = link.side_args("save-temps dwo_dir opt-remarks-filename");
    args.extend(
        ["--save-temps=combinedindex", "--lto-emit-llvm", "--thinlto-jobs=1", "-o"].map(Into::into),
    );
    args.extend([folder.join("out").into(), joined("--thinlto-single-module=", &smallest.id)]);
    steps::run_logged(link.toolchain.lld(args, &folder)?, &folder, &Stop::default())?;
    link.check_unchanged()?;
    let index = Index::parse(
        &fs::read(folder.join("out.index.bc")).context("lld wrote no combined index")?,
    )?;
    Ok(Facts::of([&index], modules))
}

fn jobs(
    link: &Link,
    tasks: &[Task],
    modules: &Modules,
    facts: &Facts,
    oversized: &Oversized,
) -> Vec<Job> {
    let resources = &link.resources;
    let allows_late_binding = link.config.allows_late_binding && resources.allows_late_binding();
    let reads_module_name = link.config.reads_module_name;
    let keyer = Keyer { modules, facts, allows_late_binding, reads_module_name };
    let setting = resources.setting("thin");
    threads::map(resources.local_jobs, tasks.len(), |job| {
        let task = &tasks[job];
        let keys = match link.config.dwo_folder {
            _ if link.keeps_temporaries() => Keys::default(),
            _ if oversized.splits(task, modules) => Keys {
                exact: keyer.keys(task, &resources.setting("optimise")).exact,
                ..Keys::default()
            },
            // The object names its `.dwo` file, which is named by the task's number.
            Some(_) => keyer.keys(
                task,
                &Hasher::new("task").digest(&setting).number(task.number.into()).finish(),
            ),
            None => keyer.keys(task, &setting),
        };
        job_of(task, modules, keys, resources)
    })
}

pub fn job_of(task: &Task, modules: &Modules, keys: Keys, resources: &Resources) -> Job {
    let file = &modules.files[task.files[0]];
    Job {
        name: file.name.clone(),
        size: file.slice.size(),
        keys,
        remembered: resources.past().cost(&file.name),
    }
}

pub fn add_outcomes(
    record: &mut Record,
    resources: &Resources,
    tasks: &[Task],
    modules: &Modules,
    jobs: &[Job],
    outcomes: Vec<Outcome>,
) {
    for ((task, job), outcome) in tasks.iter().zip(jobs).zip(outcomes) {
        let content: &Digest = &modules.get(task.files[0]).digest;
        record.add(resources, job, content, outcome, || changed_import(resources, task, modules));
    }
}

/// The import that best explains a miss: one with changed definitions, else any that changed.
fn changed_import(resources: &Resources, task: &Task, modules: &Modules) -> Option<Reason> {
    let changed = task.files.iter().enumerate().skip(1).filter_map(|(position, &file)| {
        let (name, module) = (&modules.files[file].name, modules.get(file));
        let before = resources.past().content(name).filter(|before| *before != module.digest)?;
        let old = cached_outline(&resources.cache, &before);
        Some((
            old.map(|old| key::changed_imports(task, position, module, &old)).unwrap_or_default(),
            name,
        ))
    });
    changed
        .max_by_key(|(symbols, _)| symbols.len())
        .map(|(symbols, name)| Reason::import(&symbols, name))
}

/// An index-only link writes the same files as an in-process one.
fn write_index_files(link: &Link) -> Result<()> {
    let folder = link.folder("index-only")?;
    let mut args = link.side_args("save-temps dwo_dir opt-remarks-filename");
    args.extend(
        link.command
            .has("thinlto-emit-imports-files")
            .then(|| "--thinlto-emit-imports-files".into()),
    );
    args.extend(["--thinlto-index-only".into(), "-o".into(), folder.join("out").into()]);
    let (exit, _) =
        steps::run_logged(link.toolchain.lld(args, &folder)?, &folder, &Stop::default())?;
    ensure!(exit.status.success(), "lld could not write the index files");
    Ok(())
}
