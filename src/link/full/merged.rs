//! The job that merges the whole program, and takes it as far as it must go in one piece. It is the
//! user's own link, stopped early, so without partitions its bytes are lld's by construction.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Result, anyhow};
use index_vec::IndexSlice;
use relto_base::digest::{Digest, Hasher};
use relto_base::paths::joined;
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::exec::{self, ExecContext};
use relto_engine::executor::{Attempt, Batch, Executor, Overheads, Place, Portable};
use relto_engine::job::JobId;
use relto_engine::ledger::Source;
use relto_engine::local::Death;
use relto_lld::diagnostics;
use relto_lld::linker::STOP_AFTER_LTO;
use relto_lld::options::Opt;
use relto_lto::keys::Keys;

use super::linked::LinkedFiles;
use super::optimised::{Ran, Shortcut};
use crate::link::context::Link;
use crate::link::jobs::log::JobLog;
use crate::link::jobs::tools::deliver_side_files;
use crate::link::jobs::tools::pinned;
use crate::link::partitions::{CannotSplit, JobFailed};
use crate::report::reason::Reason;

const NAME: &str = "the whole program";

/// Stands in for `--lto-emit-llvm`. The code generator stops before its first pass and prints text,
/// which lld accepts only in place of assembly.
const SAVE_AND_STOP: [&str; 4] = [
    "--save-temps=precodegen",
    "--lto-emit-asm",
    "-mllvm",
    "-stop-before=pre-isel-intrinsic-lowering",
];

#[derive(Clone, Copy, PartialEq)]
pub enum After<'a> {
    /// With lld's options for that.
    Head(&'a [String]),
    Optimiser,
    Generator,
}

#[derive(Clone, Copy)]
pub struct Merger<'a> {
    pub link: Link<'a>,
    pub linked: LinkedFiles<'a>,
    pub end: After<'a>,
}

struct Run<'a> {
    merger: Merger<'a>,
    shortcut: Option<Shortcut<'a>>,
    took_shortcut: AtomicBool,
}

impl Merger<'_> {
    /// The object, or with partitions the module. `None` if the job failed.
    pub fn merge(self, log: &mut JobLog) -> Result<Option<Vec<u8>>> {
        let (journal, resolution) = (log.journal, self.linked.resolution);
        let (content, context) = (resolution.digest, self.link.exec);
        let (kind, phase) =
            if self.is_split() { ("optimise", "optimise") } else { ("full", "back ends") };
        let key = |content: Digest| {
            let mut key = Hasher::new("merged");
            key.digest(&self.link.key_base.digest(kind)).digest(&content);
            self.head().iter().fold(&mut key, Hasher::bytes).finish()
        };
        let key = content.filter(|_| !self.link.linker.command.keeps_temporaries()).map(key);
        let shortcut = key.filter(|_| !self.is_split());
        let shortcut = shortcut.and_then(|key| Shortcut::of(self.link, resolution, key));
        let run = Run { merger: self, shortcut, took_shortcut: AtomicBool::new(false) };
        let jobs =
            [journal.job(NAME, self.linked.size(), key.map_or_else(Keys::default, Keys::exact))];
        let merged = OnceLock::new();
        let deliver = |_, result: ActionResult| {
            deliver_side_files(&result, &self.side_files())?;
            merged.get_or_init(|| result.object);
            Ok(())
        };
        let context = ExecContext { distributor: None, ..context };
        let mut outcome =
            exec::run(&context, phase, IndexSlice::new(&jobs), &run, &deliver)?.raw.remove(0);
        outcome.diagnostics = diagnostics::with_names(&outcome.diagnostics, &self.linked.ids());

        if run.took_shortcut.into_inner() {
            outcome.source = Source::Cache;
        }

        let content = content.unwrap_or_default();
        if self.is_split() && outcome.has_crashed {
            return Err(anyhow!(outcome.crash_report()).context(CannotSplit));
        } else if matches!(self.end, After::Head(_)) && outcome.has_failed {
            let cause = diagnostics::first_error(&outcome.diagnostics);
            return Err(anyhow!(JobFailed { job: NAME, cause }).context(CannotSplit));
        } else if self.is_split() && !outcome.has_failed {
            // The report's jobs are then the partitions.
            log.verdict.diagnostics.extend(outcome.diagnostics);
            log.keys.extend(key);
        } else if let Some(why) = log.add(&jobs[0], &content, outcome, || None) {
            self.linked.remember(context.cache, &content);
            let before = journal.past().content(NAME).filter(|_| *why == Reason::Changed);
            if let Some(change) =
                before.and_then(|before| self.linked.change_since(context.cache, &before))
            {
                *why = change;
            }
        }
        Ok(merged.into_inner())
    }

    fn is_split(&self) -> bool {
        self.end != After::Generator
    }

    fn head(&self) -> &[String] {
        if let After::Head(head) = self.end { head } else { &[] }
    }

    /// The arguments that make lld write what the job is for, and where that will be.
    fn args(&self, output: &Path) -> (Vec<OsString>, PathBuf) {
        let with = |dropped: &[Opt], own: &[&str]| {
            let own = self.head().iter().map(Into::into).chain(own.iter().map(Into::into));
            self.link.linker.side_args(dropped).into_iter().chain(own).collect::<Vec<_>>()
        };
        let release = self.link.linker.toolchain.release;
        if !self.is_split() {
            let object = output.with_file_name("object");
            ([with(&[], &[]), vec![joined("--lto-obj-path=", &object)]].concat(), object)
        } else if release.is_none_or(|release| release.emits_optimised_module) {
            (with(&[], &["--lto-emit-llvm"]), output.into())
        } else {
            let module = joined(output, ".0.5.precodegen.bc");
            (with(&[Opt::DwoDir, Opt::LtoObjPath], &SAVE_AND_STOP), module.into())
        }
    }

    fn side_files(&self) -> Vec<PathBuf> {
        let dwo = self.link.config.dwo(0).filter(|_| !self.is_split());
        dwo.into_iter()
            .chain(self.link.linker.command.path(Opt::OptRemarksFilename).map(PathBuf::from))
            .collect()
    }

    /// `--save-temps` names its files after the output, which here is not the user's.
    fn keep_temporaries(&self, folder: &Path) -> Result<()> {
        for file in fs::read_dir(folder)?.flatten() {
            if let Some(end) = file
                .file_name()
                .to_str()
                .and_then(|name| name.strip_prefix("out."))
                .filter(|end| !end.starts_with("lto."))
            {
                fs::copy(
                    file.path(),
                    joined(self.link.linker.command.output(), format!(".{end}")),
                )?;
            }
        }
        Ok(())
    }
}

impl Executor for Run<'_> {
    fn overheads(&self) -> Overheads {
        Overheads { batch: None, single: Some(0.0) }
    }

    fn has_fallback(&self) -> bool {
        self.merger.is_split()
    }

    fn run(&self, batch: &mut Batch) -> Result<()> {
        let (merger, output) = (self.merger, batch.folder.join("out"));
        let (linker, (mut args, product)) = (merger.link.linker, merger.args(&output));
        args.extend([STOP_AFTER_LTO.into(), "-o".into(), output.into()]);
        // A file from an earlier link must not pass for this one's.
        let stale = merger.side_files().into_iter().filter(|stale| stale.is_file());
        stale.for_each(|stale| _ = fs::remove_file(stale));
        let start = Instant::now();
        let (exit, diagnostics) = match &self.shortcut {
            None => linker.run(args, batch.folder, batch.stop)?,
            Some(shortcut) => {
                match shortcut.run(linker, args, (batch.folder, &product), batch.stop)? {
                    Ran::Whole(exit, diagnostics) => (exit, diagnostics),
                    Ran::Stopped(result) => {
                        self.took_shortcut.store(true, Ordering::SeqCst);
                        return (batch.report)(batch.jobs[0], Attempt::Built(result)).map(drop);
                    }
                }
            }
        };
        let diagnostics = diagnostics::without(&diagnostics, &merger.linked.resolution.preamble);
        if linker.command.keeps_temporaries() {
            merger.keep_temporaries(batch.folder)?;
        }
        let attempt = match exit.status.signal() {
            Some(signal) => {
                Death { signal, diagnostics }.attempt(linker.by_hand(linker.side_args(&[])))
            }
            None if !exit.status.success() => Attempt::Failed(diagnostics),
            None => Attempt::Built(ActionResult {
                object: fs::read(product).unwrap_or_default(),
                diagnostics: diagnostics::without_names(&diagnostics, &merger.linked.ids()),
                side_files: merger.side_files().iter().map(|path| fs::read(path).ok()).collect(),
                cost: Cost { seconds: start.elapsed().as_secs_f64(), peak_bytes: exit.peak_bytes },
            }),
        };
        (batch.report)(batch.jobs[0], attempt).map(drop)
    }

    fn action(&self, _: JobId, _: Place) -> Result<Portable> {
        Ok(Err(pinned::WHOLE_PROGRAM))
    }

    fn check_inputs(&self, _: JobId) -> Result<()> {
        self.merger.link.stamps.check_all()
    }
}
