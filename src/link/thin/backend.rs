//! Compiles ThinLTO modules: one alone with clang, which is quick to start and can run anywhere,
//! and many together with lld, which must first repeat the thin link.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashSet;

use super::oversized::Oversized;
use crate::exec::backend::{Attempt, Backend, Overheads, Place, Turn};
use crate::exec::batch::Batch;
use crate::exec::steps;
use crate::job::Cost;
use crate::job::portable::{Content, Input, Portable, Step, Tool};
use crate::job::product::Product;
use crate::link::Link;
use crate::lld::clang::{self, Flags};
use crate::lld::config::ReadFile;
use crate::lld::diagnostics;
use crate::settings::Backend as Choice;
use crate::sys::folders::joined;
use crate::thin::facts::Facts;
use crate::thin::modules::Modules;
use crate::thin::outline::Outline;
use crate::thin::plan::Task;
use crate::thin::recipe::Recipe;

/// What a clang process costs beyond the same job in a batch, mostly in page faults.
const CLANG_SECONDS: f64 = 0.07;

pub struct ThinBackend<'a> {
    pub link: &'a Link<'a>,
    pub tasks: &'a [Task],
    pub modules: &'a Modules<'a>,
    pub facts: &'a Facts<'a>,
    pub oversized: &'a Oversized<'a>,
    pub preamble: &'a [u8],
    pub thin_link: Cost,
}

impl ThinBackend<'_> {
    /// Where plain lld puts the side files of the task with this number.
    pub fn side_files(&self, number: u32) -> Vec<PathBuf> {
        let remarks = self
            .link
            .command
            .path("opt-remarks-filename")
            .map(|path| self.remarks(path, number as usize));
        self.dwo(number).into_iter().chain(remarks).collect()
    }

    fn dwo(&self, number: u32) -> Option<PathBuf> {
        self.link.config.dwo_folder.as_ref().map(|folder| folder.join(format!("{number}.dwo")))
    }

    fn remarks(&self, start: &Path, number: usize) -> PathBuf {
        let format = self.link.command.value("opt-remarks-format").unwrap_or_default();
        joined(joined(start, format!(".thin.{number}.")), format).into()
    }

    /// In a batch, tasks have other numbers, and lld cannot stop after the optimiser.
    fn needs_clang(&self, job: usize) -> bool {
        self.link.config.dwo_folder.is_some()
            || self.oversized.splits(&self.tasks[job], self.modules)
    }

    fn id(&self, job: usize) -> &OsString {
        &self.modules.files[self.tasks[job].files[0]].id
    }

    fn ids(&self, job: usize) -> Vec<&[u8]> {
        self.tasks[job].files.iter().map(|&file| self.modules.files[file].id.as_bytes()).collect()
    }

    /// What a job printed, now or under other paths, with today's names for its modules.
    pub fn with_names(&self, job: usize, printed: &[u8]) -> Vec<u8> {
        diagnostics::with_names(printed, &self.ids(job))
    }

    /// The product as the cache may keep it.
    pub fn without_names(&self, job: usize, product: Product) -> Product {
        Product { printed: diagnostics::without_names(&product.printed, &self.ids(job)), ..product }
    }

    fn selection(&self, jobs: &[usize]) -> impl Iterator<Item = OsString> {
        jobs.iter().map(|&job| joined("--thinlto-single-module=", self.id(job)))
    }

    fn command_for(&self, job: usize) -> String {
        self.link.command_by_hand(
            self.link.side_args("").into_iter().chain(self.selection(&[job])).collect(),
        )
    }

    fn compile(&self, turn: &mut Turn) -> Result<()> {
        let wants_clang =
            turn.jobs.len() == 1 && !turn.is_retry && self.link.settings.backend != Choice::Lld;
        let job =
            turn.jobs.iter().copied().find(|&job| self.needs_clang(job)).unwrap_or(turn.jobs[0]);
        let may_use_clang =
            (wants_clang || self.needs_clang(job)) && self.link.toolchain.clang().is_some();
        let attempt =
            match may_use_clang.then(|| self.portable(job, Place::Here)).transpose()?.flatten() {
                Some(portable) if turn.is_retry => self.run_both(turn, job, &portable)?,
                Some(portable) => {
                    steps::attempt(&portable, self.link.toolchain, turn, || self.command_for(job))?
                }
                None => {
                    anyhow::ensure!(
                        !self.needs_clang(job),
                        "split DWARF needs a clang that can compile as lld would"
                    );
                    return self.run_batch(turn, turn.jobs);
                }
            };
        (turn.report)(job, attempt).map(drop)
    }

    fn run_batch(&self, turn: &mut Turn, jobs: &[usize]) -> Result<()> {
        // lld selects every module whose identifier contains one of those it is given.
        let wanted =
            aho_corasick::AhoCorasick::new(jobs.iter().map(|&job| self.id(job).as_bytes()))?;
        let selected: Vec<usize> =
            (0..self.tasks.len()).filter(|&job| wanted.is_match(self.id(job).as_bytes())).collect();
        let hashes: HashSet<_> =
            selected.iter().map(|&job| self.tasks[job].index.modules[0]).collect();
        let remarks =
            self.link.command.value("opt-remarks-filename").map(|_| turn.folder.join("remarks"));
        let mut args = self.link.side_args("opt-remarks-filename");
        args.extend(self.selection(jobs));
        args.extend(
            remarks.iter().map(|start| joined("--plugin-opt=opt-remarks-filename=", start)),
        );
        if self.link.keeps_temporaries() {
            // lld puts objects beside their modules, under names that start with the output's.
            let name = self.link.command.output().file_name().unwrap_or_default();
            args.extend(["-o".into(), self.link.folder("output")?.join(name).into()]);
        }
        let batch = Batch {
            args,
            modules: selected
                .iter()
                .map(|job| jobs.binary_search(job).is_ok().then_some(*job))
                .collect(),
            can_stream: hashes.len() == selected.len() && !hashes.contains(&[0; 5]),
            preamble: self.preamble,
            start_seconds: self.thin_link.seconds,
            side_files: &|position| {
                remarks.iter().map(|start| self.remarks(start, position + 1)).collect()
            },
            check_inputs: &|| self.link.check_unchanged(),
            command_for: &|job| self.command_for(job),
        };
        batch.run(self.link.toolchain, turn)
    }

    /// clang's product with lld's messages, for a job whose product lld cannot make.
    fn run_both(&self, turn: &Turn, job: usize, portable: &Portable) -> Result<Attempt> {
        let mut args = self.link.side_args("dwo_dir");
        args.extend(
            self.link
                .config
                .dwo_folder
                .iter()
                .map(|_| joined("--plugin-opt=dwo_dir=", turn.folder)),
        );
        args.extend(
            self.oversized.splits(&self.tasks[job], self.modules).then(|| "--lto-emit-llvm".into()),
        );
        args.extend(self.selection(&[job]).chain([
            "--thinlto-jobs=1".into(),
            "-o".into(),
            turn.folder.join("out").into(),
        ]));
        let (exit, printed) =
            steps::run_logged(self.link.toolchain.lld(args, turn.folder)?, turn.folder, turn.stop)?;
        let printed = diagnostics::without(&printed, self.preamble);
        if exit.status.code() == Some(1) {
            return Ok(Attempt::Failed(printed));
        }
        Ok(match steps::run(portable, self.link.toolchain, turn)? {
            Ok(finished) => {
                let product = Some(finished)
                    .filter(|finished| finished.exit_code == 0)
                    .and_then(|finished| steps::outputs_of(finished).ok());
                Attempt::Built(Product {
                    printed,
                    ..product.with_context(|| {
                        format!("clang cannot compile {}", self.id(job).display())
                    })?
                })
            }
            Err(crash) => crash.attempt(self.command_for(job)),
        })
    }
}

/// How a job names a file that the configuration reads.
fn name_of(prefix: &str, file: &ReadFile) -> String {
    format!("{prefix}{}", file.option)
}

/// `None` if clang cannot be made to compile the task as lld would.
pub fn flags(link: &Link, task: &Task, modules: &Modules, prefix: &str) -> Option<Flags> {
    // Assembly finds its files from the folder that the link runs in, and a job renames its module.
    let is_alike = |outline: &Outline| {
        !outline.reads_files
            && !outline.reads_module_name
            && !outline.shows_local_names
            && outline.target.keeps_its_features(link.config)
    };
    let is_portable = task.files.iter().all(|&file| is_alike(&modules.get(file).outline))
        && !link.config.reads_module_name
        && !link.config.llvm_options.iter().any(|option| option.shows_local_names())
        && !link.keeps_temporaries();
    let has_clang = || link.resources.distributor.is_some() || link.toolchain.clang().is_some();
    let flags = Flags::of(link.config, &modules.get(task.files[0]).outline.target, |file| {
        name_of(prefix, file)
    })?;
    (is_portable && (flags.takes_one_step() || flags.can_take_two_steps()) && has_clang())
        .then_some(flags)
}

impl Backend for ThinBackend<'_> {
    fn overheads(&self) -> Overheads {
        let has_flags = self
            .tasks
            .first()
            .is_some_and(|task| flags(self.link, task, self.modules, "").is_some());
        let has_clang = has_flags
            && self.link.settings.backend != Choice::Lld
            && self.link.toolchain.clang().is_some();
        let has_batches = self.link.config.dwo_folder.is_none()
            && !(has_clang && self.link.settings.backend == Choice::Clang);
        Overheads {
            batch: has_batches.then_some(self.thin_link),
            single: (has_clang || !has_batches).then_some(CLANG_SECONDS),
        }
    }

    fn run(&self, turn: &mut Turn) -> Result<()> {
        let report = &mut |job, attempt| match attempt {
            Attempt::Built(product) => {
                (turn.report)(job, Attempt::Built(self.without_names(job, product)))
            }
            other => (turn.report)(job, other),
        };
        self.compile(&mut Turn { report, ..*turn })
    }

    fn portable(&self, job: usize, place: Place) -> Result<Option<Portable>> {
        let (task, config) = (&self.tasks[job], self.link.config);
        let prefix = if let Place::Distributor(prefix) = place { prefix } else { "" };
        let Some(flags) = flags(self.link, task, self.modules, prefix) else { return Ok(None) };
        let mut recipe = Recipe::new(
            task,
            self.modules,
            self.facts,
            prefix,
            (place != Place::Cluster).then(|| self.link.scratch()),
        )?;
        for file in &config.files {
            let (name, content) = (name_of(prefix, file), Content::File(file.file.path.clone()));
            if recipe.inputs.iter().all(|input| input.name != name) {
                recipe.inputs.push(Input {
                    name,
                    digest: file.digest,
                    size: file.file.stamp.size(),
                    content,
                });
            }
        }
        let step = |mut args: Vec<String>, input: &str, outputs: Vec<String>| {
            if let (Some(name), [_, path]) = (self.dwo(task.number), &outputs[..]) {
                args.extend(clang::split_dwarf(&name.to_string_lossy(), path));
            }
            args.extend(["-o", &outputs[0], "-x", "ir", input].map(String::from));
            Step { tool: Tool::Clang, args, outputs }
        };
        let optimised = recipe.name("optimised.bc");
        let outputs = [recipe.name("out.o")]
            .into_iter()
            .chain(config.dwo_folder.iter().map(|_| recipe.name("out.dwo")))
            .collect();
        let first = |args: Vec<String>, outputs| {
            step([args, vec![recipe.index_flag()]].concat(), recipe.module(), outputs)
        };
        let steps = if self.oversized.splits(task, self.modules) {
            vec![first(flags.optimiser(), vec![optimised])]
        } else if flags.takes_one_step() {
            vec![first(flags.whole(), outputs)]
        } else {
            vec![
                first(flags.optimiser(), vec![optimised.clone()]),
                step(flags.generator(), &optimised, outputs),
            ]
        };
        Ok(Some(Portable { inputs: recipe.inputs, steps }))
    }

    fn check_inputs(&self, job: usize) -> Result<()> {
        self.tasks[job]
            .files
            .iter()
            .try_for_each(|&file| self.modules.files[file].slice.file.check())?;
        self.link.check_tools()
    }
}
