//! `relto distribute`: serves a plain lld's DTLTO jobs from the same cache, cores and cluster.
//!
//! It sees only the job file, so it runs the commands in there as they are, and keys on what the
//! compiler says it would make of them.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use index_vec::{IndexSlice, IndexVec};
use relto_base::digest::Digest;
use relto_base::os::child::{self, run_logged};
use relto_base::os::signals;
use relto_base::os::stamp::Stamped;
use relto_base::paths::quoted;
use relto_base::threads;
use relto_base::trace::{self, phase};
use relto_engine::action::{Action, Finished, Step};
use relto_engine::action_result::ActionResult;
use relto_engine::cache::policy::Policy;
use relto_engine::exec::{self, ExecContext};
use relto_engine::executor::{Attempt, Batch, Executor, Overheads, Place, Portable};
use relto_engine::job::{Job, JobId};
use relto_engine::local::{self, Death};
use relto_lld::callers::Tool;
use relto_lld::compiler::{self, Expansion, describe_argument, describe_compiler};
use relto_lld::dtlto::{self, Common, Plan, Request};
use relto_lld::flavour::Flavour;
use relto_lld::inputs::{Bitcode, Slice};
use relto_lld::locate::find_lld;
use relto_lld::toolchain::Toolchain;
use relto_lto::config::Leeway;
use relto_lto::exactness::Exactness;
use relto_lto::keys::Keys;
use relto_lto::llvm_options::LlvmOption;
use relto_lto::release::Release;
use relto_lto::thin::combined_index::CombinedIndexInfo;
use relto_lto::thin::key::Keyer;
use relto_lto::thin::module::FileId;
use relto_lto::thin::task::Task;

use super::jobs::journal::Journal;
use super::jobs::keys::{KeyBase, check_object};
use super::jobs::log::JobLog;
use super::jobs::tools::{CLANG, pinned};
use super::record::Record;
use super::resources::{Needs, Resources};
use super::thin::modules::Modules;
use super::thin::recipe::Recipe;
use crate::report::line::Mode;
use crate::report::timeline::Timeline;
use crate::settings::Settings;

/// How lld's own arguments start. These read and write no file, and care for no symbol's name.
const PLAIN_ARGUMENTS: [&str; 12] = [
    "--target=",
    "-O",
    "-W",
    "-faddrsig",
    "-ffunction-sections",
    "-fdata-sections",
    "-fpic",
    "-fPIC",
    "-fno-pic",
    "-march=x86",
    "-mcpu=gfx",
    "-nogpulib",
];

/// How far the job file's command is understood.
#[derive(Clone, Copy, PartialEq)]
enum Trust {
    /// Its jobs are run, and never cached.
    Opaque,
    /// Its jobs are keyed on whole modules, and run here.
    Cacheable,
    /// Its jobs get the import key, and can go to a cluster.
    Plain,
}

impl Trust {
    fn of(common: &Common, expansion: Option<&Expansion>) -> Self {
        let is_plain = |arg: &String| {
            arg == "-c"
                || PLAIN_ARGUMENTS.iter().any(|start| arg.starts_with(start)) && !arg.contains(',')
        };
        let is_plain = common.inputs.is_empty() && common.args[1..].iter().all(is_plain);
        match expansion.filter(|expansion| expansion.is_cacheable) {
            None => Self::Opaque,
            Some(expansion) if expansion.is_direct && is_plain => Self::Plain,
            Some(_) => Self::Cacheable,
        }
    }
}

pub fn run(path: &Path, settings: &Settings) -> Result<i32> {
    let timeline = Timeline::start();
    let mut plan = Plan::read(path)?;
    let toolchain = find_compiler(&mut plan, settings)?;
    child::stop_all_on_interrupt()?;
    timeline.allow_progress();
    let (compiler, args) = plan.common.args.split_first().expect("a plan names its compiler");
    let described = args.iter().chain(&plan.common.inputs).map(|arg| describe_argument(arg));
    let expansion = (!settings.disable).then(|| Expansion::of(&plan.common.args)).flatten();
    let trust = Trust::of(&plan.common, expansion.as_ref());
    let described = described.chain(expansion.map(|expansion| expansion.description));
    let description = [describe_compiler(compiler)].into_iter().chain(described).collect();
    let leeway = match trust {
        Trust::Plain => Ok(Leeway::FULL),
        _ => Err("the arguments for the distributor's compiler".into()),
    };
    let key_base = KeyBase { description, allows_fix_ups: true, leeway, asks_for_remarks: false };
    let needs = Needs {
        output: plan.common.linker_output.as_ref(),
        lld_cache: None,
        policy: Policy::new(settings.max_size, "")?,
        local_jobs: settings.jobs.unwrap_or_else(threads::cores),
        toolchain: toolchain.as_ref(),
        distributor: None,
        key_base: &key_base,
    };
    let resources = Resources::new(settings, needs)?;
    let served = serve(&plan, trust, &key_base, &resources.journal, &resources.context());
    let exit_code = served.map(|record| record.close(resources, settings, &timeline));
    signals::received().map_or(exit_code, |signal| signals::die_of(signal))
}

/// Names a compiler if lld named none. Returns its toolchain, if a cluster could run it.
fn find_compiler(plan: &mut Plan, settings: &Settings) -> Result<Option<Toolchain>> {
    let compiler = &mut plan.common.args[0];
    if compiler.is_empty() {
        let lld = fs::canonicalize(find_lld(settings.llvm.as_deref(), Flavour::Elf, None)?)?;
        *compiler = lld.with_file_name(Tool::Clang.file_name()).to_string_lossy().into();
    }
    let real = compiler::real_path(compiler);
    let toolchain = real.as_ref().filter(|_| settings.remote.is_some()).and_then(|real| {
        Toolchain::of(&real.with_file_name(Tool::Lld.file_name()), Flavour::Elf).ok()
    });
    Ok(toolchain.filter(|toolchain| {
        toolchain.clang().map(|clang| &clang.identity.files[0].path) == real.as_ref()
    }))
}

fn serve(
    plan: &Plan,
    trust: Trust,
    key_base: &KeyBase,
    journal: &Journal,
    context: &ExecContext,
) -> Result<Record> {
    let (files, numbers) = files_of(plan)?;
    let modules = Modules::new(&files, context.cache);
    let combined_index = Arc::new(CombinedIndexInfo::of([], files.len()));
    let is_plain = trust == Trust::Plain;
    let reads_module_name =
        plan.common.args[1..].iter().any(|arg| LlvmOption::new(arg).reads_module_name());
    let keyer = Keyer {
        release: Release::LATEST,
        combined_index: &combined_index,
        leeway: key_base.leeway.clone().ok(),
        exactness: Exactness::Exact,
        reads_module_name,
    };
    let setting = key_base.digest("distribute");

    let prepare = |_: JobId, listed: &dtlto::Job| {
        let named = listed.modules().map(|path| (numbers[path.as_str()], path.as_bytes().into()));
        let request = Request::of(listed, named.collect());
        let task = request
            .shard()
            .and_then(|shard| modules.task(&request.files, shard, request.number))
            .ok()
            .filter(|_| has_usual_shape(listed));
        let keyed = task.as_ref().filter(|_| trust != Trust::Opaque);
        let keys = keyed.map_or_else(Keys::default, |task| keyer.keys(task, &setting));
        let file = &files[request.files[0].0];
        (Order { request, task }, journal.job(&file.name, file.slice.size(), keys))
    };
    let (orders, jobs): (IndexVec<JobId, Order>, IndexVec<JobId, Job>) = phase("keys", || {
        threads::map_each(context.limits.local_jobs, IndexSlice::new(&plan.jobs), prepare)
    });
    let executor = Commands {
        plan,
        orders: &orders,
        jobs: &jobs,
        modules: &modules,
        combined_index: &combined_index,
        is_plain,
    };
    let deliver = |job: JobId, result: ActionResult| orders[job].request.answer(&result.object);
    let outcomes = exec::run(context, "back ends", &jobs, &executor, &deliver)?;

    let mut log = JobLog::new(journal);
    for ((job, Order { request, task }), outcome) in jobs.iter().zip(&orders).zip(outcomes) {
        // The compiler may read what relto cannot, such as a later release's bitcode.
        let content = modules.load(request.files[0].0).map_or(Digest::of(&[]), |own| own.digest);
        log.add(job, &content, outcome, || modules.changed_import(task.as_ref()?, journal));
    }
    trace::relay(&log.verdict.diagnostics);
    let (output, exit_code) = (plan.common.linker_output.as_ref(), log.verdict.has_failed.into());
    let extracted = files.iter().filter(|file| file.id != *file.name).count();
    let mut record = Record::new(Mode::Distribute, output, log, extracted, exit_code);
    record.report.import_key_off = key_base.leeway.clone().err();
    Ok(record)
}

type Files = IndexVec<FileId, Bitcode>;

/// Every module that the plan names, with its number by path.
fn files_of(plan: &Plan) -> Result<(Files, HashMap<&str, FileId>)> {
    let (mut files, mut numbers) = (IndexVec::new(), HashMap::default());
    let lld_pid = plan
        .jobs
        .first()
        .and_then(|job| job.outputs[0].rsplit('.').nth(2)?.parse().ok())
        .unwrap_or(0);
    for path in plan.jobs.iter().flat_map(dtlto::Job::modules) {
        if *numbers.entry(path.as_str()).or_insert(files.next_idx()) == files.next_idx() {
            let file = Stamped::now(path.as_ref())?;
            let name = dtlto::extracted_name(path, lld_pid).unwrap_or(path).into();
            let slice = Slice { range: 0..file.stamp.size(), file };
            files.push(Bitcode { id: path.into(), name, slice, is_embedded: false, archive: None });
        }
    }
    Ok((files, numbers))
}

fn has_usual_shape(job: &dtlto::Job) -> bool {
    job.outputs.len() == 1
        && job.args
            == [
                job.inputs[0].as_str(),
                &format!("-fthinlto-index={}", job.inputs[1]),
                "-o",
                &job.outputs[0],
            ]
}

/// A job of the file. It has no task if relto cannot read its modules, or its command.
struct Order {
    request: Request,
    task: Option<Task>,
}

struct Commands<'a> {
    plan: &'a Plan,
    orders: &'a IndexSlice<JobId, [Order]>,
    jobs: &'a IndexSlice<JobId, [Job]>,
    modules: &'a Modules<'a>,
    combined_index: &'a CombinedIndexInfo,
    is_plain: bool,
}

impl Commands<'_> {
    /// Its task, if it can run anywhere. It has the usual shape, so its last argument is its output.
    fn portable(&self, job: JobId) -> Option<&Task> {
        let task = self.orders[job].task.as_ref()?;
        let reads_name = task.modules.iter().any(|module| module.fingerprint.reads_module_name);
        (self.is_plain && !self.jobs[job].keys.all().is_empty() && !reads_name).then_some(task)
    }
}

impl Executor for Commands<'_> {
    fn overheads(&self) -> Overheads {
        Overheads { batch: None, single: Some(0.0) }
    }

    fn run(&self, batch: &mut Batch) -> Result<()> {
        let (number, start) = (batch.jobs[0], Instant::now());
        let listed = &self.plan.jobs[number.index()];
        let words = || self.plan.common.args.iter().chain(&listed.args);
        let mut command = Command::new(&self.plan.common.args[0]);
        let output = if self.portable(number).is_some() {
            // The cluster's result may be delivered while this runs.
            let own = batch.folder.join("out.o");
            command.args(words().skip(1).take(words().count() - 2)).arg(&own);
            own
        } else {
            command.args(words().skip(1));
            // A file from an earlier link must not pass for this one's.
            let _ = fs::remove_file(&listed.outputs[0]);
            (&listed.outputs[0]).into()
        };
        let (exit, mut diagnostics) = run_logged(command, batch.folder, batch.stop)?;
        let finished = Finished {
            outputs: vec![fs::read(output).ok()],
            seconds: start.elapsed().as_secs_f64(),
            peak_bytes: exit.peak_bytes,
            ..Finished::default()
        };
        let attempt = match (exit.status.signal(), local::outputs_of(finished, check_object)) {
            (Some(signal), _) => Death { signal, diagnostics }.attempt(quoted(words())),
            (None, Ok(result)) if exit.status.success() => {
                Attempt::Built(ActionResult { diagnostics, ..result })
            }
            (None, _) => {
                diagnostics.extend(
                    format!(
                        "relto: error: the compiler wrote no valid object for {}\n",
                        self.jobs[number].name
                    )
                    .bytes(),
                );
                Attempt::Failed(diagnostics)
            }
        };
        (batch.report)(number, attempt).map(drop)
    }

    fn action(&self, job: JobId, place: Place) -> Result<Portable> {
        ensure!(place == Place::Cluster, "a distributor runs its own commands");
        let Some(task) = self.portable(job) else { return Ok(Err(pinned::OWN_COMMAND)) };
        let recipe = Recipe::new(task, self.modules, self.combined_index, "", None)?;
        let index = recipe.index_flag();
        // A worker's configuration files are no part of the key.
        let own = ["--no-default-config", "-x", "ir", recipe.module(), &index, "-o", "out.o"]
            .map(String::from);
        let step = Step {
            tool: CLANG,
            args: [&self.plan.common.args[1..], &own].concat(),
            outputs: vec!["out.o".into()],
        };
        Ok(Ok(Action::new(recipe.inputs, vec![step])))
    }

    fn check_inputs(&self, job: JobId) -> Result<()> {
        let Order { request, task } = &self.orders[job];
        let own = || self.modules.files[request.files[0].0].slice.file.check();
        task.as_ref().map_or_else(own, |task| self.modules.check_unchanged(task))
    }
}
