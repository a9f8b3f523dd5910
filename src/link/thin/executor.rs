//! Compiles ThinLTO modules: one alone with clang, which is quick to start, and many together with
//! lld, which must first repeat the thin link. A cluster too gets lld only where clang cannot serve.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Mutex;

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result, anyhow, ensure};
use foldhash::{HashMap, HashSet};
use index_vec::{IndexSlice, IndexVec};
use relto_base::paths::joined;
use relto_base::threads::lock;
use relto_engine::action::{Action, Finished};
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::exec::{self, ExecContext};
use relto_engine::executor::{Attempt, Batch, Executor, Overheads, Place, Portable};
use relto_engine::job::{Job, JobId};
use relto_engine::ledger::Outcome;
use relto_engine::local::{self, Death};
use relto_lld::diagnostics;
use relto_lld::flavour::Flavour;
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;

use super::clang::Clang;
use super::modules::Modules;
use super::plan::{Plan, Position, Work};
use super::recipe::Recipe;
use super::remarks::Remarks;
use super::remote_lld::RemoteLld;
use crate::link::jobs::keys::check_object;
use crate::link::jobs::lld_batch::LldBatch;
use crate::link::jobs::tools::{self, deliver_side_files, pinned};
use crate::link::partitions::CannotSplit;
use crate::settings::Backend;

/// What a clang process costs beyond the same job in a batch, mostly in page faults.
const CLANG_SECONDS: f64 = 0.07;

pub struct ThinExecutor<'a> {
    pub clang: Clang<'a>,
    pub remote_lld: RemoteLld<'a>,
    pub stamps: Stamps<'a>,
    pub backend: Backend,
    pub modules: &'a Modules<'a>,
    pub plan: &'a Plan,
    pub work: &'a Work,
}

/// Puts a job's object where lld will look for it.
pub type Plant<'a> = &'a (dyn Fn(JobId, &[u8]) -> Result<()> + Sync);
/// The results of the jobs that stop after the optimiser.
pub type Optimised = HashMap<JobId, Vec<u8>>;
pub type Found = (IndexVec<JobId, Option<Outcome>>, Optimised);

impl ThinExecutor<'_> {
    /// Plants each object, but for the jobs that stop early, whose optimised modules it returns.
    /// If it `leaves_misses`, a job that the cache lacks has no outcome.
    pub fn compile_all(
        &self,
        context: &ExecContext,
        jobs: &IndexSlice<JobId, [Job]>,
        leaves_misses: bool,
        plant: Plant,
    ) -> Result<Found> {
        let optimised = Mutex::new(HashMap::default());
        let deliver = |job: JobId, result: ActionResult| {
            if self.stops_early(job) {
                lock(&optimised).insert(job, result.object);
                return Ok(());
            }
            deliver_side_files(&result, &self.side_files(job))?;
            plant(job, &result.object)
        };
        let outcomes = match leaves_misses {
            true => exec::find(context, jobs, self, &deliver)?,
            false => exec::run(context, "back ends", jobs, self, &deliver)?
                .into_iter()
                .map(Some)
                .collect(),
        };
        Ok((outcomes, std::mem::take(&mut lock(&optimised))))
    }

    fn stops_early(&self, job: JobId) -> bool {
        self.work.stops_early.contains(&job)
    }

    /// Where plain lld puts them.
    fn side_files(&self, job: JobId) -> Vec<PathBuf> {
        let task = &self.work.tasks[job];
        let command = self.clang.linker.command;
        let format = command.value(Opt::OptRemarksFormat);
        let remarks =
            command.path(Opt::OptRemarksFilename).map(|start| Remarks::of_user(start, format));
        (self.clang.config.dwo(task.number))
            .into_iter()
            .chain(remarks.map(|all| all.of(task.number as usize)))
            .collect()
    }

    /// In a batch, tasks have other numbers, and lld cannot stop after the optimiser.
    fn needs_clang(&self, job: JobId) -> bool {
        self.clang.config.dwo_folder.is_some() || self.stops_early(job)
    }

    fn id(&self, job: JobId) -> &OsString {
        &self.modules.files[self.work.tasks[job].own().file].id
    }

    fn ids(&self, job: JobId) -> Vec<&[u8]> {
        self.work.tasks[job].modules.iter().map(|module| &module.id[..]).collect()
    }

    /// Only ELF's lld can be told which modules to compile.
    fn selection(&self, jobs: &[JobId]) -> impl Iterator<Item = OsString> {
        let jobs = jobs.iter().filter(|_| self.clang.linker.command.flavour == Flavour::Elf);
        jobs.map(|&job| joined("--thinlto-single-module=", self.id(job)))
    }

    fn by_hand(&self, job: JobId) -> String {
        let linker = self.clang.linker;
        linker.by_hand(linker.side_args(&[]).into_iter().chain(self.selection(&[job])).collect())
    }

    fn compile(&self, batch: &mut Batch) -> Result<()> {
        let wants_clang = batch.jobs.len() == 1 && !batch.is_retry && self.backend != Backend::Lld;
        let job =
            batch.jobs.iter().copied().find(|&job| self.needs_clang(job)).unwrap_or(batch.jobs[0]);
        let may_use_clang = (wants_clang || self.needs_clang(job)) && self.clang.is_installed();
        let attempt = match may_use_clang
            .then(|| self.action(job, Place::Here))
            .transpose()?
            .and_then(Result::ok)
        {
            Some(action) if batch.is_retry => self.run_both(batch, job, &action)?,
            Some(action) => match self.run_clang(batch, &action)? {
                Ok(finished) => local::result_of(finished, check_object)
                    .map_or(Attempt::Unclear, Attempt::Built),
                Err(death) => death.attempt(self.by_hand(job)),
            },
            None => {
                ensure!(
                    !self.needs_clang(job),
                    "split DWARF needs a clang that can compile as lld would"
                );
                return self.run_lld(batch);
            }
        };
        (batch.report)(job, attempt).map(drop)
    }

    fn run_clang(&self, batch: &Batch, action: &Action) -> Result<Result<Finished, Death>> {
        local::run(action, batch, |step| tools::command_for(self.clang.linker.toolchain, step))
    }

    /// The modules that lld compiles when it is asked for `jobs`, and what it prints before that.
    fn selected(&self, jobs: &[JobId]) -> Result<(Vec<Position>, Vec<u8>)> {
        let (linker, plan) = (self.clang.linker, self.plan);
        let mut preamble = plan.survey.preamble.clone();
        if linker.command.flavour != Flavour::Elf {
            return Ok((jobs.iter().map(|&job| self.work.positions[job]).collect(), preamble));
        }
        // lld selects every module whose identifier contains one of those it is given.
        let ids = AhoCorasick::new(jobs.iter().map(|&job| self.id(job).as_bytes()))?;
        let id = |at: Position| &self.modules.files[plan.modules[at].file()].id;
        let selected: Vec<_> =
            plan.modules.indices().filter(|&at| ids.is_match(id(at).as_bytes())).collect();
        // It says so once for each that matches.
        for &at in &selected {
            let count = ids.find_overlapping_iter(id(at).as_bytes()).count();
            preamble.extend(linker.announcement(id(at)).repeat(count));
        }
        Ok((selected, preamble))
    }

    fn run_lld(&self, batch: &mut Batch) -> Result<()> {
        let (linker, plan, jobs) = (self.clang.linker, self.plan, batch.jobs);
        let wanted: HashMap<Position, JobId> =
            jobs.iter().map(|&job| (self.work.positions[job], job)).collect();
        let format = linker.command.value(Opt::OptRemarksFormat);
        let remarks = match linker.command.has(Opt::OptRemarksFilename) {
            true => Some(Remarks::of_user(&batch.folder.join("remarks"), format)),
            false => plan.asks_for_remarks.then(|| Remarks::in_folder(batch.folder.into())),
        };
        let mut args = linker.side_args(&[Opt::OptRemarksFilename]);
        args.extend(self.selection(jobs).chain(remarks.iter().flat_map(Remarks::args)));
        let (selected, preamble) = self.selected(jobs)?;
        let entry = |at: Position| plan.modules[at].entry.as_deref();
        let own: Vec<&str> = selected.iter().copied().filter_map(entry).collect();
        let distinct: HashSet<&str> = own.iter().copied().collect();
        let lld = LldBatch {
            args,
            modules: selected.iter().map(|at| wanted.get(at).copied()).collect(),
            can_stream: distinct.len() == selected.len(),
            preamble: &preamble,
            start_seconds: plan.survey.seconds,
            side_files: &|position| remarks.iter().map(|all| all.of(position + 1)).collect(),
            check_inputs: &|| self.stamps.check_all(),
            command_for: &|job| self.by_hand(job),
        };
        if linker.command.flavour == Flavour::Elf {
            return lld.run(linker.toolchain, batch);
        }
        let others =
            plan.modules.indices().filter_map(entry).filter(|entry| !distinct.contains(entry));
        lld.run_by_entries(linker.toolchain, batch, &own, &others.collect())
    }

    /// clang's result with lld's diagnostics, for a job whose result lld cannot make.
    fn run_both(&self, batch: &Batch, job: JobId, action: &Action) -> Result<Attempt> {
        let Clang { linker, config, .. } = self.clang;
        let mut args = linker.side_args(&[Opt::DwoDir]);
        args.extend(
            config.dwo_folder.iter().map(|_| joined("--plugin-opt=dwo_dir=", batch.folder)),
        );
        if self.stops_early(job) {
            let can_stop =
                linker.toolchain.release.is_some_and(|release| release.emits_optimised_module);
            ensure!(
                can_stop,
                anyhow!("this lld cannot stop after the optimiser").context(CannotSplit)
            );
            args.push("--lto-emit-llvm".into());
        }
        args.extend(self.selection(&[job]));
        args.extend(["--thinlto-jobs=1".into(), "-o".into(), batch.folder.join("out").into()]);
        let (exit, diagnostics) = linker.run(args, batch.folder, batch.stop)?;
        let diagnostics = diagnostics::without(&diagnostics, &self.selected(&[job])?.1);
        if exit.status.code() == Some(1) {
            return Ok(Attempt::Failed(diagnostics));
        }
        let finished = match self.run_clang(batch, action)? {
            Ok(finished) => Some(finished).filter(|finished| finished.exit_code == 0),
            Err(death) => return Ok(death.attempt(self.by_hand(job))),
        };
        let result = finished.and_then(|finished| local::outputs_of(finished, check_object).ok());
        let result =
            result.with_context(|| format!("clang cannot compile {}", self.id(job).display()))?;
        Ok(Attempt::Built(ActionResult { diagnostics, ..result }))
    }
}

impl Executor for ThinExecutor<'_> {
    fn overheads(&self) -> Overheads {
        let (tasks, thin_link) = (&self.work.tasks, &self.plan.survey);
        let has_flags = tasks.first().is_some_and(|task| self.clang.flags(task, "").is_some());
        let has_clang = has_flags && self.backend != Backend::Lld && self.clang.is_installed();
        let has_batches = self.clang.config.dwo_folder.is_none()
            && !(has_clang && self.backend == Backend::Clang);
        let start = Cost { seconds: thin_link.seconds, peak_bytes: thin_link.peak_bytes };
        Overheads {
            batch: has_batches.then_some(start),
            single: (has_clang || !has_batches).then_some(CLANG_SECONDS),
        }
    }

    fn run(&self, batch: &mut Batch) -> Result<()> {
        let report = &mut |job, mut attempt| {
            // The cache may keep no paths.
            if let Attempt::Built(ActionResult { diagnostics, .. }) = &mut attempt {
                *diagnostics = diagnostics::without_names(diagnostics, &self.ids(job));
            }
            (batch.report)(job, attempt)
        };
        self.compile(&mut Batch { report, ..*batch })
    }

    fn action(&self, job: JobId, place: Place) -> Result<Portable> {
        let task = &self.work.tasks[job];
        let prefix = if let Place::Distributor(prefix) = place { prefix } else { "" };
        let Some(flags) = self.clang.flags(task, prefix) else {
            return Ok(match place {
                Place::Cluster if !self.stops_early(job) => {
                    self.remote_lld.action(task, self.work.positions[job])
                }
                _ => Err(pinned::NEEDS_CLANG),
            });
        };
        let folder = (place != Place::Cluster).then(|| self.clang.linker.scratch.path());
        let recipe = Recipe::new(task, self.modules, &self.plan.combined_index, prefix, folder)?;
        Ok(Ok(self.clang.action(
            task,
            &flags,
            recipe,
            self.stops_early(job),
            self.plan.asks_for_remarks,
        )))
    }

    fn excuse(&self, job: JobId, finished: &mut Finished) -> Vec<u8> {
        match self.clang.flags(&self.work.tasks[job], "") {
            Some(_) => Vec::new(),
            None => self.remote_lld.excuse(self.work.positions[job], finished),
        }
    }

    fn check_inputs(&self, job: JobId) -> Result<()> {
        self.modules.check_unchanged(&self.work.tasks[job])?;
        self.stamps.check_tools()
    }
}
