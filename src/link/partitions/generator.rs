//! Generates the code of partitions, after those passes of the optimiser that their module has not had.
//!
//! lld is the generator wherever a partition runs, since every toolchain has it. An outside
//! distributor gets the clang command that does the same.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use index_vec::{IndexSlice, IndexVec};
use relto_base::digest::{Digest, Hasher};
use relto_base::paths::joined;
use relto_base::threads::lock;
use relto_base::trace::phase;
use relto_engine::action::{Action, Input, Step};
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::exec::{self, ExecContext};
use relto_engine::executor::{Batch, Executor, Overheads, Place, Portable};
use relto_engine::job::{Job, JobId};
use relto_engine::ledger::Outcome;
use relto_lld::config::codegen_words;
use relto_lld::diagnostics;
use relto_lld::linker::Linker;
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;
use relto_lto::clang::{self, Flags, Target};
use relto_lto::config::LtoConfig;
use relto_lto::keys::Keys;
use relto_lto::split::{Dead, NeedsWhole, OldNames, Stage};

use super::splitter::{CannotSplit, JobFailed, PartitionJob, Source};
use crate::link::jobs::keys::KeyBase;
use crate::link::jobs::lld_batch::LldBatch;
use crate::link::jobs::log::JobLog;
use crate::link::jobs::tools::{CLANG, LLD, deliver_side_files, pinned};

/// What an lld process costs beyond the partitions in it.
const START: Cost = Cost { seconds: 0.05, peak_bytes: 0 };

/// Makes lld compile each of its inputs as it is, with no regard to the others.
const AS_THEY_ARE: &str = "-r --thinlto-single-module=.bc \
    -mllvm -thinlto-assume-merged -mllvm -disable-bitcode-version-upgrade";

pub struct Generator<'a> {
    pub linker: Linker<'a>,
    pub config: &'a LtoConfig,
    pub stamps: Stamps<'a>,
    pub partitions: &'a IndexSlice<JobId, [PartitionJob]>,
}

#[derive(Default)]
pub struct Generated {
    /// One for each partition.
    pub objects: Vec<Vec<u8>>,
    /// The statics that they rename.
    pub old_names: OldNames,
}

/// What each partition's job gave.
struct Made {
    objects: Vec<Vec<u8>>,
    diagnostics: Vec<Vec<u8>>,
}

/// The partitions of one module, made into the module's object.
pub struct Joined {
    pub object: Vec<u8>,
    /// What they took to compile, whenever that was.
    pub seconds: f64,
    pub source: Arc<Source>,
}

/// The module should be split again, with its lines as they are.
#[derive(Debug, thiserror::Error)]
#[error("a partition's line numbers cannot be restored")]
pub struct LinesLost;

fn keys_of(partition: &PartitionJob, setting: &Digest) -> Keys {
    let mut key = Hasher::new("partition");
    key.digest(setting).digest(&partition.input.digest).number(partition.is_pic.into());
    if partition.source.stage != Stage::Generate {
        partition.source.tail.iter().fold(key.bytes("optimise"), Hasher::bytes);
    }
    key.bytes(partition.dwo_folder.clone().unwrap_or_default().as_os_str().as_encoded_bytes());
    if partition.reads_files { Keys::default() } else { Keys::exact(key.finish()) }
}

/// The cut may be to blame for a failure, and the whole module may well compile.
fn check_all_compiled(outcomes: &[Outcome]) -> Result<()> {
    if let Some(crashed) = outcomes.iter().find(|outcome| outcome.has_crashed) {
        return Err(anyhow!(crashed.crash_report()).context(CannotSplit));
    }
    let Some(failed) = outcomes.iter().find(|outcome| outcome.has_failed) else { return Ok(()) };
    // Whether these arise depends on what was folded away, and on which code is beside them.
    const OF_CODE: [&str; 3] = ["dontcall-error", "asm", "constraint"];
    let cause = diagnostics::first_error(&failed.diagnostics);
    Err(match OF_CODE.iter().any(|word| cause.contains(word)) {
        true => anyhow!(NeedsWhole("a partition does not compile".into())).context(CannotSplit),
        false => anyhow!(JobFailed { job: "a partition", cause }).context(CannotSplit),
    })
}

impl Generator<'_> {
    pub fn generate(
        &self,
        context: &ExecContext,
        base: &KeyBase,
        log: &mut JobLog,
    ) -> Result<Generated> {
        if self.partitions.is_empty() {
            return Ok(Generated::default());
        }
        let jobs = self.jobs(base, log);
        let (objects, mut outcomes) = self.compile(context, &jobs)?;
        let mut made = Made { objects, diagnostics: self.take_diagnostics(&mut outcomes) };
        self.add_to(log, &jobs, outcomes);
        if self.partitions[0].source.stage == Stage::Tail {
            self.drop_dead(context, base, &mut made, log)?;
        }
        let generated = self.mend(made, log)?;
        if self.linker.command.keeps_temporaries() {
            for (job, partition) in self.partitions.iter_enumerated() {
                let path = joined(self.linker.command.output(), format!(".partition.{job}.bc"));
                fs::write(path, partition.input.read()?)?;
            }
        }
        Ok(generated)
    }

    /// As `generate`, for the partitions of one module. Only the whole module can give lld's words
    /// for what the optimiser says, so any message is a failure.
    pub fn join(&self, context: &ExecContext, base: &KeyBase, log: &mut JobLog) -> Result<Joined> {
        let jobs = self.jobs(base, log);
        let (objects, mut outcomes) = self.compile(context, &jobs)?;
        ensure!(
            self.take_diagnostics(&mut outcomes).iter().all(Vec::is_empty),
            NeedsWhole("only the whole module gives lld's words for a message".into())
        );
        let first = self.partitions.first().context("there are no partitions")?;
        let object = phase("join", || first.source.seams.join(&objects))?;
        let seconds = outcomes.iter().map(|outcome| outcome.cost.seconds).sum();
        self.add_to(log, &jobs, outcomes);
        Ok(Joined { object, seconds, source: first.source.clone() })
    }

    /// Compiles again, without them, the partitions whose statics have died in the tail.
    fn drop_dead(
        &self,
        context: &ExecContext,
        base: &KeyBase,
        made: &mut Made,
        log: &mut JobLog,
    ) -> Result<()> {
        let (command, threads) = (self.linker.command, context.limits.local_jobs);
        // A script may keep any section, and a dead function's warning is not lld's.
        let drops_sections = command.is_on(Opt::GcSections)
            && !command.has_any([Opt::Script, Opt::DefaultScript])
            && made.diagnostics.iter().all(Vec::is_empty);
        let mut dead = Dead::new(&self.partitions[0].source.seams);
        loop {
            let changed =
                phase("references", || dead.update(&made.objects, drops_sections, threads));
            let changed = changed.context(CannotSplit)?;
            if changed.is_empty() {
                return Ok(());
            }
            let again = changed.iter().map(|&at| self.partitions.raw[at].without(dead.of(at)));
            let again: IndexVec<JobId, _> = again.collect::<Result<_>>().context(CannotSplit)?;
            let generator = Generator { partitions: &again, ..*self };
            let jobs = generator.jobs(base, log);
            let (objects, mut outcomes) = generator.compile(context, &jobs)?;
            let diagnostics = self.take_diagnostics(&mut outcomes);
            generator.add_to(log, &jobs, outcomes);
            for (at, results) in changed.into_iter().zip(objects.into_iter().zip(diagnostics)) {
                (made.objects[at], made.diagnostics[at]) = results;
            }
        }
    }

    fn jobs(&self, base: &KeyBase, log: &JobLog) -> IndexVec<JobId, Job> {
        let setting = base.digest("partition");
        let job = |each: &PartitionJob| {
            log.journal.job(&each.name, each.input.size, keys_of(each, &setting))
        };
        self.partitions.iter().map(job).collect()
    }

    fn compile(
        &self,
        context: &ExecContext,
        jobs: &IndexSlice<JobId, [Job]>,
    ) -> Result<(Vec<Vec<u8>>, Vec<Outcome>)> {
        let objects = Mutex::new(vec![Vec::new(); jobs.len()]);
        let deliver = |job: JobId, mut result: ActionResult| {
            let partition = &self.partitions[job];
            for file in result.side_files.iter_mut().flatten().chain([&mut result.object]) {
                partition.source.checksums.restore(file);
                partition.source.seams.old_names.restore_callees(file).context(CannotSplit)?;
            }
            deliver_side_files(&result, &partition.side_files())?;
            let object = partition.lines.restore(result.object).context(LinesLost)?;
            lock(&objects)[job.index()] = object;
            Ok(())
        };
        let outcomes = exec::run(context, "back ends", jobs, self, &deliver)?.raw;
        check_all_compiled(&outcomes)?;
        Ok((std::mem::take(&mut lock(&objects)), outcomes))
    }

    fn add_to(&self, log: &mut JobLog, jobs: &IndexSlice<JobId, [Job]>, outcomes: Vec<Outcome>) {
        for ((job, partition), outcome) in jobs.iter().zip(self.partitions).zip(outcomes) {
            log.add(job, &partition.input.digest, outcome, || None);
        }
    }

    fn take_diagnostics(&self, outcomes: &mut [Outcome]) -> Vec<Vec<u8>> {
        // The result of an action holds all that lld printed.
        let preamble = self.linker.announcement("0.bc".as_ref());
        let own = |outcome: &mut Outcome| {
            diagnostics::without(&std::mem::take(&mut outcome.diagnostics), &preamble)
        };
        outcomes.iter_mut().map(own).collect()
    }

    /// Makes each module's objects and diagnostics read as the whole module's would.
    fn mend(&self, made: Made, log: &mut JobLog) -> Result<Generated> {
        let Made { mut objects, diagnostics } = made;
        let (mut old_names, mut start) = (OldNames::default(), 0);
        for module in
            self.partitions.raw.chunk_by(|one, other| Arc::ptr_eq(&one.source, &other.source))
        {
            let (source, own) = (&module[0].source, start..start + module.len());
            start = own.end;
            let reworded = source.seams.reword(
                &diagnostics[own.clone()],
                &source.id,
                &mut log.verdict.diagnostics,
            );
            reworded.context(CannotSplit)?;
            source.seams.mend(&mut objects[own], &mut old_names).context(CannotSplit)?;
        }
        Ok(Generated { objects, old_names })
    }

    /// All but the inputs and outputs.
    fn args(&self, partition: &PartitionJob) -> Vec<OsString> {
        let config = self.config;
        let mut args: Vec<OsString> = AS_THEY_ARE.split(' ').map(Into::into).collect();
        args.push(format!("--lto-CGO{}", config.codegen_level).into());
        let model =
            format!("-relocation-model={}", if partition.is_pic { "pic" } else { "static" });
        let options =
            [&model].into_iter().chain(config.llvm_options.iter().map(|option| &option.text));
        args.extend(options.flat_map(|option| ["-mllvm".into(), option.into()]));
        match partition.source.stage {
            Stage::Generate => args.push("--lto-newpm-passes=no-op-module".into()),
            Stage::Tail => args.extend(partition.source.tail.iter().map(Into::into)),
            Stage::Optimise { .. } => args.push(format!("--lto-O{}", config.opt_level).into()),
        }
        args.extend(codegen_words(self.linker.command));
        args.extend(
            partition.dwo_folder.iter().map(|folder| joined("--plugin-opt=dwo_dir=", folder)),
        );
        args
    }

    fn for_distributor(&self, partition: &PartitionJob, prefix: &str) -> Result<Portable> {
        let target = Target::read(&partition.input.read()?)?;
        let flags =
            Flags::of(self.config, &target, self.linker.toolchain.release, |_| String::new());
        let Some(mut args) = flags.filter(Flags::can_take_two_steps).map(|flags| flags.generator())
        else {
            return Ok(Err(pinned::NEEDS_CLANG));
        };
        let [name, object, dwo] =
            ["0.bc", "out.o", "out.dwo"].map(|name| format!("{prefix}{name}"));
        let mut outputs = vec![object.clone()];
        for file in partition.side_files() {
            args.extend(clang::split_dwarf(&file.to_string_lossy(), &dwo));
            outputs.push(dwo.clone());
        }
        args.extend(["-o", &object, "-x", "ir", &name].map(String::from));
        let input = Input { name, ..partition.input.clone() };
        Ok(Ok(Action::new(vec![input], vec![Step { tool: CLANG, args, outputs }])))
    }
}

impl Executor for Generator<'_> {
    fn overheads(&self) -> Overheads {
        let is_uniform = self.partitions.iter().all(|partition| {
            partition.dwo_folder.is_none() && partition.is_pic == self.partitions[0].is_pic
        });
        Overheads { batch: is_uniform.then_some(START), single: Some(START.seconds) }
    }

    fn has_fallback(&self) -> bool {
        true
    }

    fn run(&self, batch: &mut Batch) -> Result<()> {
        let first = &self.partitions[batch.jobs[0]];
        let (mut args, mut preamble) = (self.args(first), Vec::new());
        for &job in batch.jobs {
            let path = batch.folder.join(format!("{job}.bc"));
            fs::write(&path, self.partitions[job].input.read()?)?;
            preamble.extend(self.linker.announcement(path.as_os_str()));
            args.push(path.into());
        }
        // A file from an earlier link must not pass for this one's.
        first.side_files().iter().for_each(|stale| _ = fs::remove_file(stale));
        let command_for = |job: JobId| {
            let kept = joined(self.linker.command.output(), ".crash.bc");
            let _ = self.partitions[job].input.read().and_then(|bitcode| fs::write(&kept, bitcode));
            self.linker.by_hand([self.args(&self.partitions[job]), vec![kept]].concat())
        };
        let digests: foldhash::HashSet<_> =
            batch.jobs.iter().map(|&job| self.partitions[job].input.digest).collect();
        let lld = LldBatch {
            args,
            modules: batch.jobs.iter().copied().map(Some).collect(),
            can_stream: digests.len() == batch.jobs.len(),
            preamble: &preamble,
            start_seconds: START.seconds,
            side_files: &|_| first.side_files(),
            check_inputs: &|| Ok(()),
            command_for: &command_for,
        };
        let result = lld.run(self.linker.toolchain, batch);
        // That of the empty Full LTO module which `--lto-obj-path` makes lld compile.
        first.dwo_folder.iter().for_each(|folder| _ = fs::remove_file(folder.join("0.dwo")));
        result
    }

    fn action(&self, job: JobId, place: Place) -> Result<Portable> {
        let (partition, config) = (&self.partitions[job], self.config);
        let reads_options = config
            .files()
            .any(|file| !file.option.contains("profile") || !file.option.starts_with("lto-"));
        let is_below = |path: &PathBuf| {
            path.components().all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        match place {
            _ if partition.reads_files => Ok(Err(pinned::READS_FILES)),
            _ if reads_options => Ok(Err(pinned::OPTION_NAMES_FILE)),
            Place::Distributor(_) if partition.source.stage != Stage::Generate => {
                Ok(Err(pinned::NEEDS_CLANG))
            }
            Place::Distributor(prefix) => self.for_distributor(partition, prefix),
            _ if !partition.side_files().iter().all(is_below) => Ok(Err(pinned::SIDE_FILES)),
            _ => {
                let own = ["0.bc", "--thinlto-jobs=1", "--lto-obj-path=object", "-o", "out"]
                    .map(OsString::from);
                let text = |words: Vec<OsString>| {
                    words
                        .into_iter()
                        .map(|word| word.into_string().ok())
                        .collect::<Option<Vec<_>>>()
                };
                let outputs = ["object1".into()]
                    .into_iter()
                    .chain(partition.side_files().into_iter().map(OsString::from));
                // A worker's lld may have a name that chooses no driver.
                let driver = ["-flavor", "gnu"].map(OsString::from);
                let step = text([&driver[..], &self.args(partition), &own].concat())
                    .zip(text(outputs.collect()));
                let action = |(args, outputs)| {
                    Action::new(
                        vec![partition.input.clone()],
                        vec![Step { tool: LLD, args, outputs }],
                    )
                };
                Ok(step.map(action).ok_or(pinned::SIDE_FILES))
            }
        }
    }

    fn check_inputs(&self, _: JobId) -> Result<()> {
        self.stamps.check_tools()
    }
}
