//! The job that merges and optimises the whole program. Without partitions, it also generates the
//! code. It is the user's own link, stopped early, so its bytes are lld's by construction.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::Result;
use index_vec::IndexSlice;
use relto_base::digest::{Digest, Hasher};
use relto_base::paths::joined;
use relto_engine::action::Action;
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::exec::{self, ExecContext};
use relto_engine::executor::{Attempt, Batch, Executor, Overheads, Place};
use relto_engine::job::JobId;
use relto_engine::local::Death;
use relto_lld::diagnostics;
use relto_lld::linker::{Linker, STOP_AFTER_LTO};
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;
use relto_lto::config::LtoConfig;
use relto_lto::keys::Keys;

use super::linked::LinkedFiles;
use crate::link::jobs::keys::KeyBase;
use crate::link::jobs::log::JobLog;
use crate::link::jobs::tools::deliver_side_files;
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

pub struct Merger<'a> {
    pub linker: Linker<'a>,
    pub config: &'a LtoConfig,
    pub stamps: Stamps<'a>,
    pub linked: LinkedFiles<'a>,
    /// Whether it stops after the optimiser.
    pub is_split: bool,
}

impl Merger<'_> {
    /// The object, or with partitions the optimised module. `None` if the job failed.
    pub fn merge(
        &self,
        context: &ExecContext,
        base: &KeyBase,
        log: &mut JobLog,
    ) -> Result<Option<Vec<u8>>> {
        let (journal, content) = (log.journal, self.linked.resolution.digest);
        let (kind, phase) =
            if self.is_split { ("optimise", "optimise") } else { ("full", "back ends") };
        let key = |content: Digest| {
            Hasher::new("merged").digest(&base.digest(kind)).digest(&content).finish()
        };
        let key = content.filter(|_| !self.linker.command.keeps_temporaries()).map(key);
        let jobs =
            [journal.job(NAME, self.linked.size(), key.map_or_else(Keys::default, Keys::exact))];
        let merged = OnceLock::new();
        let deliver = |_, result: ActionResult| {
            deliver_side_files(&result, &self.side_files())?;
            merged.get_or_init(|| result.object);
            Ok(())
        };
        let context = ExecContext { distributor: None, ..*context };
        let mut outcome =
            exec::run(&context, phase, IndexSlice::new(&jobs), self, &deliver)?.raw.remove(0);
        outcome.diagnostics = diagnostics::with_names(&outcome.diagnostics, &self.linked.ids());

        let content = content.unwrap_or_default();
        if self.is_split && !outcome.has_failed {
            // The report's jobs are then the partitions.
            log.verdict.diagnostics.extend(outcome.diagnostics);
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

    /// The arguments that make lld write what the job is for, and where that will be.
    fn args(&self, output: &Path) -> (Vec<OsString>, PathBuf) {
        let with = |dropped: &[Opt], own: &[&str]| {
            [self.linker.side_args(dropped), own.iter().map(Into::into).collect()].concat()
        };
        let release = self.linker.toolchain.release;
        if !self.is_split {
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
        let dwo = self.config.dwo(0).filter(|_| !self.is_split);
        dwo.into_iter()
            .chain(self.linker.command.path(Opt::OptRemarksFilename).map(PathBuf::from))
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
                fs::copy(file.path(), joined(self.linker.command.output(), format!(".{end}")))?;
            }
        }
        Ok(())
    }
}

impl Executor for Merger<'_> {
    fn overheads(&self) -> Overheads {
        Overheads { batch: None, single: Some(0.0) }
    }

    fn run(&self, batch: &mut Batch) -> Result<()> {
        let output = batch.folder.join("out");
        let (mut args, product) = self.args(&output);
        args.extend([STOP_AFTER_LTO.into(), "-o".into(), output.into()]);
        // A file from an earlier link must not pass for this one's.
        self.side_files()
            .iter()
            .filter(|stale| stale.is_file())
            .for_each(|stale| _ = fs::remove_file(stale));
        let start = Instant::now();
        let (exit, diagnostics) = self.linker.run(args, batch.folder, batch.stop)?;
        let diagnostics = diagnostics::without(&diagnostics, &self.linked.resolution.preamble);
        if self.linker.command.keeps_temporaries() {
            self.keep_temporaries(batch.folder)?;
        }
        let attempt = match exit.status.signal() {
            Some(signal) => Death { signal, diagnostics }
                .attempt(self.linker.by_hand(self.linker.side_args(&[]))),
            None if !exit.status.success() => Attempt::Failed(diagnostics),
            None => Attempt::Built(ActionResult {
                object: fs::read(product).unwrap_or_default(),
                diagnostics: diagnostics::without_names(&diagnostics, &self.linked.ids()),
                side_files: self.side_files().iter().map(|path| fs::read(path).ok()).collect(),
                cost: Cost { seconds: start.elapsed().as_secs_f64(), peak_bytes: exit.peak_bytes },
            }),
        };
        (batch.report)(batch.jobs[0], attempt).map(drop)
    }

    fn action(&self, _: JobId, _: Place) -> Result<Option<Action>> {
        Ok(None)
    }

    fn check_inputs(&self, _: JobId) -> Result<()> {
        self.stamps.check_all()
    }
}
