//! Compiles a module that is being edited in partitions, so that an edit costs only those it changes.
//!
//! The module is split after its imports and before the optimiser. The partitions' objects are
//! joined into one, so to the rest of this link, and to later ones, it is a module like any other.

use anyhow::{Context, Result, anyhow, ensure};
use index_vec::{IndexSlice, IndexVec};
use relto_base::digest::Hasher;
use relto_base::threads;
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::job::{Job, JobId};
use relto_engine::ledger::{self, Outcome, Source};
use relto_lld::names::Names;
use relto_lto::clang::Flags;
use relto_lto::keys::Keys;
use relto_lto::split::{NeedsWhole, Stage};
use relto_lto::thin::module::FileId;

use super::clang::Clang;
use super::editing::MOST_AT_ONCE;
use super::executor::{Found, Plant};
use super::importer;
use super::joined_keys::JoinedKeys;
use super::modules::Modules;
use super::oversized::stable_suffixes;
use super::plan::{Plan, Work};
use super::private_cache::PrivateCache;
use super::recipe::Recipe;
use crate::link::context::Link;
use crate::link::jobs::log::JobLog;
use crate::link::partitions::{Generator, Joined, LinesLost, Splitter, Whole};

/// The inliner seldom takes a larger function, and each copy is optimised again.
const LARGEST_COPY: u64 = 30;

pub struct Edited<'a> {
    pub link: Link<'a>,
    pub clang: Clang<'a>,
    pub plan: &'a Plan,
    pub modules: &'a Modules<'a>,
    pub work: &'a Work,
    pub keys: &'a IndexSlice<JobId, [Keys]>,
    pub jobs: &'a IndexSlice<JobId, [Job]>,
    pub private: &'a PrivateCache,
}

/// What became of a module that was to be split.
pub struct Fate {
    file: FileId,
    /// What it would take to compile it all; `None` if it stays whole.
    seconds: Option<f64>,
}

impl Edited<'_> {
    fn file(&self, job: JobId) -> FileId {
        self.work.tasks[job].own().file
    }

    pub fn wanting(&self) -> impl Iterator<Item = JobId> {
        let wants = |&job: &JobId| self.private.files[self.file(job)].wants_partitions(self.link);
        self.jobs.indices().filter(wants)
    }

    /// Gives `split` the edited modules that `find` misses. One that is sure to miss starts while
    /// the others are sought.
    pub fn find_or_split(
        &self,
        find: impl FnOnce() -> Result<Found> + Send,
        mut split: impl FnMut(JobId) -> Result<Option<Outcome>> + Send,
    ) -> Result<Found> {
        let Self { link, jobs, .. } = *self;
        let mut split_all = |chosen: &[JobId]| {
            chosen.iter().map(|&job| Ok((job, split(job)?))).collect::<Result<Vec<_>>>()
        };
        let early =
            self.choose(|job| !jobs[job].keys.all().iter().any(|key| link.exec.cache.has(key)));
        let threads = if early.is_empty() { 1 } else { link.exec.limits.local_jobs };
        let (found, made) = threads::both(threads, find, || split_all(&early));
        let ((mut outcomes, optimised), made) = (found?, made?);
        let late = self.choose(|job| outcomes[job].is_none() && !early.contains(&job));
        for (job, outcome) in made.into_iter().chain(split_all(&late)?) {
            outcomes[job] = outcome;
        }
        Ok((outcomes, optimised))
    }

    /// Of the jobs that are `is_open`. They are split one by one, so many are quicker whole.
    fn choose(&self, is_open: impl Fn(JobId) -> bool) -> Vec<JobId> {
        let mut chosen: Vec<JobId> = self.wanting().filter(|&job| is_open(job)).collect();
        chosen.sort_by_key(|&job| !self.private.files[self.file(job)].experience.editing.is_edited);
        chosen.truncate(MOST_AT_ONCE);
        chosen
    }

    /// Sets `outcome` and plants the object, or else says in `log` why the module stays whole.
    pub fn compile(
        &self,
        job: JobId,
        can_last: bool,
        outcome: &mut Option<Outcome>,
        plant: Plant,
        log: &mut JobLog,
    ) -> Result<Fate> {
        let (file, name) = (self.file(job), &self.jobs[job].name);
        let made =
            threads::without_panic(|| self.in_partitions(job, self.flags(job, can_last)?, log));
        let (Joined { object, seconds, source }, import) = match made {
            Ok(made) => made,
            Err(error) => {
                let rule = error.downcast_ref::<NeedsWhole>().map(ToString::to_string);
                let reason = rule.unwrap_or_else(|| format!("{error:#}"));
                log.kept_together.push(format!("{name}: {reason}"));
                return Ok(Fate { file, seconds: None });
            }
        };
        self.modules.check_unchanged(&self.work.tasks[job])?;
        self.link.stamps.check_tools()?;
        plant(job, &object)?;
        *outcome = Some(Outcome::silent(Source::Local, import.seconds, object.len() as u64));
        let cost = Cost { seconds, peak_bytes: 0 };
        let result = ActionResult { object, cost, ..ActionResult::default() };
        if let Some(entry) =
            JoinedKeys::new(&self.keys[job]).seal_joined(&result, &source.inlinings)
        {
            ledger::store(self.link.exec.cache, None, entry);
        }
        Ok(Fate { file, seconds: Some(seconds) })
    }

    /// Fails with the reason if the link or the module rules partitions out.
    fn flags(&self, job: JobId, can_last: bool) -> Result<Flags> {
        let (link, task) = (self.link, &self.work.tasks[job]);
        ensure!(link.exec.distributor.is_none(), "an outside distributor compiles whole modules");
        ensure!(link.config.dwo_folder.is_none(), "split DWARF has one file for each module");
        ensure!(can_last && self.private.lasts, "its object cannot stay in lld's cache");
        let details = task.own().fingerprint.details.as_ref().map_err(|why| anyhow!("{why}"))?;
        ensure!(!details.is_optimised_as_one, "GPU and OpenMP passes need the whole module");
        let index = &task.index;
        ensure!(
            index.cfi_definitions.is_empty()
                && index.cfi_declarations.is_empty()
                && index.type_ids.is_empty(),
            "control-flow integrity and devirtualisation need the combined index"
        );
        let flags = self.clang.flags(task, "").filter(Flags::can_take_two_steps);
        flags.context("clang cannot optimise it as lld would")
    }

    fn in_partitions(&self, job: JobId, flags: Flags, log: &mut JobLog) -> Result<(Joined, Cost)> {
        let (link, task, name) = (self.link, &self.work.tasks[job], &self.jobs[job].name);
        let request = self.plan.survey.requests.iter().find(|each| each.number == task.number);
        let sizes = request.context("it has no shard")?.function_sizes()?;
        let is_small = |guid| sizes.get(&guid).is_some_and(|&size| size <= LARGEST_COPY);
        let lean = importer::with_small_imports(task, is_small);
        let (task, folder) = (lean.as_ref().unwrap_or(task), Some(link.linker.scratch.path()));
        let recipe = Recipe::new(task, self.modules, &self.plan.combined_index, "", folder)?;
        let (bitcode, cost) = importer::import(link, name, &flags, recipe)?;

        // Names that are made from it end up local, so it need not be unique in the link.
        let tag = Hasher::new("tag").bytes(&task.own().fingerprint.source).finish().prefix();
        let whole = Whole {
            bitcode: &bitcode,
            stage: Stage::Optimise { largest_copy: LARGEST_COPY },
            tail: &[],
            hides_lines: task.modules.iter().all(|module| {
                module.fingerprint.details.as_ref().is_ok_and(|details| !details.pins_lines)
            }),
            at_most: usize::MAX,
            id: &task.own().id,
            file: Some(task.own().file),
            name: &format!("{name}, "),
            tag: &format!("{tag:016x}-"),
            suffixes: &stable_suffixes(task),
        };
        let joined = match self.split_and_join(&whole, log) {
            Err(error) if error.is::<LinesLost>() => {
                self.split_and_join(&Whole { hides_lines: false, ..whole }, log)
            }
            joined => joined,
        };
        Ok((joined?, cost))
    }

    fn split_and_join(&self, whole: &Whole, log: &mut JobLog) -> Result<Joined> {
        let Link { linker, inputs, config, stamps, partitions, key_base, exec, .. } = self.link;
        let threads = exec.limits.local_jobs;
        let splitter = Splitter { linker, inputs, config, partitions, key_base, threads };
        let mut own = JobLog::new(log.journal);
        let partitions: IndexVec<JobId, _> =
            splitter.split(whole, &mut Names::default(), &mut own)?.into();
        let generator = Generator { linker, config, stamps, partitions: &partitions };
        let joined = generator.join(&exec, key_base, &mut own)?;
        log.jobs.extend(own.jobs);
        log.keys.extend(own.keys);
        log.kept_together.extend(own.kept_together);
        Ok(joined)
    }
}

/// The report has only its import for such a module's time, but routes go by what it takes whole.
pub fn remember(fates: Vec<Fate>, private: &mut PrivateCache) {
    for Fate { file, seconds } in fates {
        let known = &mut private.files[file];
        let Some(seconds) = seconds else {
            known.experience.editing.note_refusal();
            continue;
        };
        known.experience.editing.note_split();
        known.experience.seconds = Some(seconds);
        let entries = private.note.entries.values_mut();
        let own = entries.filter(|entry| entry.content == known.outline.digest);
        own.for_each(|entry| entry.seconds = seconds);
    }
}
