//! `relto distribute`: serves a plain lld's DTLTO jobs from the same cache, cores and cluster.
//!
//! It sees only the job file, so it runs the commands in there as they are, and keys on what the
//! compiler says it would make of them.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use foldhash::HashMap;

use super::record::Record;
use super::resources::{self, Resources};
use super::thin::{add_outcomes, job_of};
use crate::digest::Digest;
use crate::exec::backend::{Attempt, Backend, Overheads, Place, Turn};
use crate::exec::distributor::compiler::{self, Expansion, describe_argument, describe_compiler};
use crate::exec::{self, steps};
use crate::job::portable::{Finished, Portable, Step, Tool};
use crate::job::product::Product;
use crate::job::{Job, Keys};
use crate::lld::config::LlvmOption;
use crate::lld::dtlto::{self, Common, Plan};
use crate::lld::inputs::{Bitcode, Slice};
use crate::lld::toolchain::{self, Toolchain};
use crate::report::line::Mode;
use crate::report::timeline::Timeline;
use crate::settings::Settings;
use crate::sys::child::quoted;
use crate::sys::stamp::Stamped;
use crate::sys::{signals, threads};
use crate::thin::facts::Facts;
use crate::thin::key::Keyer;
use crate::thin::modules::Modules;
use crate::thin::plan::{Request, Task};
use crate::thin::recipe::Recipe;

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
    /// Its jobs get the edit-aware key, and can go to a cluster.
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
    signals::watch()?;
    timeline.allow_progress();
    let (compiler, args) = plan.common.args.split_first().expect("a plan names its compiler");
    let described = args.iter().chain(&plan.common.inputs).map(|arg| describe_argument(arg));
    let expansion = (!settings.disable).then(|| Expansion::of(&plan.common.args)).flatten();
    let trust = Trust::of(&plan.common, expansion.as_ref());
    let described = described.chain(expansion.map(|expansion| expansion.description));
    let request = resources::Request {
        output: plan.common.linker_output.as_ref(),
        lld_cache: None,
        lld_policy: "",
        local_jobs: settings.jobs.unwrap_or_else(threads::cores),
        toolchain: toolchain.as_ref(),
        distributor: None,
        description: [describe_compiler(compiler)].into_iter().chain(described).collect(),
    };
    let resources = Resources::new(settings, request)?;
    let served = serve(&plan, trust, &resources, &timeline);
    let exit_code = served.map(|record| record.close(resources, settings, &timeline));
    signals::received().map_or(exit_code, |signal| signals::die_of(signal))
}

/// Names a compiler if lld named none. Returns its toolchain, if a cluster could run it.
fn find_compiler(plan: &mut Plan, settings: &Settings) -> Result<Option<Toolchain>> {
    let compiler = &mut plan.common.args[0];
    if compiler.is_empty() {
        let lld = fs::canonicalize(toolchain::find_lld(settings.llvm.as_deref(), None)?)?;
        *compiler = lld.with_file_name(Tool::Clang.file_name()).to_string_lossy().into();
    }
    let real = compiler::real_path(compiler);
    let toolchain = real
        .as_ref()
        .filter(|_| settings.remote.is_some())
        .and_then(|real| Toolchain::of(&real.with_file_name(Tool::Lld.file_name())).ok());
    Ok(toolchain.filter(|toolchain| {
        toolchain.clang().map(|clang| &clang.identity.parts[0].path) == real.as_ref()
    }))
}

fn serve(plan: &Plan, trust: Trust, resources: &Resources, timeline: &Timeline) -> Result<Record> {
    let (files, numbers) = files_of(plan)?;
    let modules = Modules::new(&files, &resources.cache);
    let facts = Facts::of([], &modules);
    let is_plain = trust == Trust::Plain;
    let reads_module_name =
        plan.common.args[1..].iter().any(|arg| LlvmOption(arg.clone()).reads_module_name());
    let (keyer, setting) = (
        Keyer {
            modules: &modules,
            facts: &facts,
            allows_late_binding: is_plain,
            reads_module_name,
        },
        resources.setting("distribute"),
    );

    let prepare = |number: usize| {
        let job = &plan.jobs[number];
        let request = Request::of(
            job,
            job.modules().map(|path| (numbers[path.as_str()], path.as_bytes().into())).collect(),
        );
        let task = Task::new(&request, &modules).ok().filter(|_| has_usual_shape(job));
        let keys = task
            .as_ref()
            .filter(|_| trust != Trust::Opaque)
            .map_or_else(Keys::default, |task| keyer.keys(task, &setting));
        let task = task.unwrap_or_else(|| Task {
            files: vec![request.files[0].0],
            index: Default::default(),
            number: 0,
            output: request.output,
        });
        let job = job_of(&task, &modules, keys, resources);
        (task, job)
    };
    let (tasks, jobs): (Vec<Task>, Vec<Job>) =
        timeline.phase("keys", || threads::map(resources.local_jobs, plan.jobs.len(), prepare));
    let backend =
        Commands { plan, tasks: &tasks, jobs: &jobs, modules: &modules, facts: &facts, is_plain };
    let deliver = |job: usize, product: Product| super::write(&tasks[job].output, &product.object);
    let outcomes = exec::run(&resources.means(timeline), "back ends", &jobs, &backend, &deliver)?;

    let mut record = Record::new(Mode::Distribute, &resources.output);
    for (at, outcome) in outcomes.into_iter().enumerate() {
        if modules.load(tasks[at].files[0]).is_ok() {
            let (task, job) = (&tasks[at..=at], &jobs[at..=at]);
            add_outcomes(&mut record, resources, task, &modules, job, vec![outcome]);
        } else {
            // The compiler may read what relto cannot, such as a later release's bitcode.
            record.add(resources, &jobs[at], &Digest::of(&[]), outcome, || None);
        }
    }
    timeline.relay(&record.printed);
    record.exit_code = record.has_failed_job.into();
    let is_copy = |file: &&Bitcode| file.id != *file.name;
    record.report.extracted = files.iter().filter(is_copy).count();
    Ok(record)
}

/// Every module that the plan names, with its number by path.
fn files_of(plan: &Plan) -> Result<(Vec<Bitcode>, HashMap<&str, usize>)> {
    let (mut files, mut numbers) = (Vec::new(), HashMap::default());
    let lld_pid = plan
        .jobs
        .first()
        .and_then(|job| job.outputs[0].rsplit('.').nth(2)?.parse().ok())
        .unwrap_or(0);
    for path in plan.jobs.iter().flat_map(dtlto::Job::modules) {
        if *numbers.entry(path.as_str()).or_insert(files.len()) == files.len() {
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

struct Commands<'a> {
    plan: &'a Plan,
    tasks: &'a [Task],
    jobs: &'a [Job],
    modules: &'a Modules<'a>,
    facts: &'a Facts<'a>,
    is_plain: bool,
}

impl Commands<'_> {
    /// Only a job of the usual shape has a key, so its last argument is its output.
    fn is_portable(&self, job: usize) -> bool {
        let reads_name = |&file: &usize| self.modules.get(file).outline.reads_module_name;
        self.is_plain
            && self.jobs[job].keys.exact.is_some()
            && !self.tasks[job].files.iter().any(reads_name)
    }
}

impl Backend for Commands<'_> {
    fn overheads(&self) -> Overheads {
        Overheads { batch: None, single: Some(0.0) }
    }

    fn run(&self, turn: &mut Turn) -> Result<()> {
        let (number, start) = (turn.jobs[0], Instant::now());
        let words = || self.plan.common.args.iter().chain(&self.plan.jobs[number].args);
        let mut command = Command::new(&self.plan.common.args[0]);
        let output = if self.is_portable(number) {
            // The cluster's result may be delivered while this runs.
            let own = turn.folder.join("out.o");
            command.args(words().skip(1).take(words().count() - 2)).arg(&own);
            own
        } else {
            command.args(words().skip(1));
            // A file from an earlier link must not pass for this one's.
            let _ = fs::remove_file(&self.tasks[number].output);
            self.tasks[number].output.clone()
        };
        let (exit, mut printed) = steps::run_logged(command, turn.folder, turn.stop)?;
        let finished = Finished {
            outputs: vec![fs::read(output).ok()],
            seconds: start.elapsed().as_secs_f64(),
            peak_bytes: exit.peak_bytes,
            ..Finished::default()
        };
        let attempt = match (exit.status.signal(), steps::outputs_of(finished)) {
            (Some(signal), _) => steps::Death { signal, printed }.attempt(quoted(words())),
            (None, Ok(product)) if exit.status.success() => {
                Attempt::Built(Product { printed, ..product })
            }
            (None, _) => {
                printed.extend(
                    format!(
                        "relto: error: the compiler wrote no valid object for {}\n",
                        self.jobs[number].name
                    )
                    .bytes(),
                );
                Attempt::Failed(printed)
            }
        };
        (turn.report)(number, attempt).map(drop)
    }

    fn portable(&self, job: usize, place: Place) -> Result<Option<Portable>> {
        ensure!(place == Place::Cluster, "a distributor runs its own commands");
        if !self.is_portable(job) {
            return Ok(None);
        }
        let recipe = Recipe::new(&self.tasks[job], self.modules, self.facts, "", None)?;
        let index = recipe.index_flag();
        // A worker's configuration files are no part of the key.
        let own = ["--no-default-config", "-x", "ir", recipe.module(), &index, "-o", "out.o"]
            .map(String::from);
        let step = Step {
            tool: Tool::Clang,
            args: [&self.plan.common.args[1..], &own].concat(),
            outputs: vec!["out.o".into()],
        };
        Ok(Some(Portable { inputs: recipe.inputs, steps: vec![step] }))
    }

    fn check_inputs(&self, job: usize) -> Result<()> {
        self.tasks[job]
            .files
            .iter()
            .try_for_each(|&file| self.modules.files[file].slice.file.check())
    }
}
