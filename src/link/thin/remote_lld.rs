//! A ThinLTO task as an action for lld, where clang cannot serve. The action holds the whole link.

use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use foldhash::HashMap;
use relto_base::digest::Digest;
use relto_base::threads;
use relto_base::trace;
use relto_engine::action::{Action, Content, Finished, Input, Step};
use relto_engine::executor::Portable;
use relto_lld::diagnostics;
use relto_lld::inputs::Inputs;
use relto_lld::linker::Linker;
use relto_lld::options::Opt;
use relto_lld::reproducer::Reproducer;
use relto_lld::stamps::Stamps;
use relto_lto::config::{BackendOption, LtoConfig};
use relto_lto::thin::module::FileId;
use relto_lto::thin::task::Task;

use super::plan::{Plan, Position};
use crate::link::jobs::tools::{LLD, pinned};

pub struct RemoteLld<'a> {
    pub linker: Linker<'a>,
    pub inputs: &'a Inputs,
    pub config: &'a LtoConfig,
    pub stamps: Stamps<'a>,
    pub plan: &'a Plan,
    /// Made for the first job that needs it. `None` if it cannot be.
    pub copy: OnceLock<Option<Copy>>,
}

pub struct Copy {
    reproducer: Reproducer,
    inputs: Arc<[Input]>,
    positions: HashMap<FileId, Position>,
}

impl RemoteLld<'_> {
    pub fn action(&self, task: &Task, at: Position) -> Portable {
        self.check(task)?;
        let explain = |error: &anyhow::Error| {
            trace::warn_once("cluster", format!("cannot copy the link for the cluster: {error:#}"))
        };
        let copy = self.copy.get_or_init(|| self.make_copy().inspect_err(explain).ok());
        let Copy { reproducer, inputs, positions } = copy.as_ref().ok_or(pinned::NO_COPY)?;
        // LLVM imports in the order of these, and lld's key does not show it.
        let ids =
            task.modules[1..].iter().map(|each| &reproducer.ids[positions[&each.file].index()]);
        if !ids.is_sorted() {
            return Err(pinned::IMPORT_ORDER);
        }

        let entry = self.plan.modules[at].entry.as_deref().ok_or(pinned::NO_COPY)?;
        let others = self.plan.entries().take_while(|_| !reproducer.can_select());
        let blocker = |(other, _)| {
            Input::from_bytes(format!("{}/none", Reproducer::place_of(other)), Arc::default())
        };
        let blockers = others.filter(|(other, _)| *other != entry).map(blocker).collect();
        let (args, outputs) = (reproducer.job_args(at.index()), vec![Reproducer::place_of(entry)]);
        let action = Action::new(blockers, vec![Step { tool: LLD, args, outputs }]);
        Ok(Action { shared: Some(inputs.clone()), ..action })
    }

    /// As `Executor::excuse`. Such a run may fail, for want of the other modules' objects.
    pub fn excuse(&self, at: Position, finished: &mut Finished) -> Vec<u8> {
        let Some(Some(Copy { reproducer, .. })) = self.copy.get() else { return Vec::new() };
        let words = reproducer.back_end_s_words(at.index(), &finished.diagnostics);
        let Some(words) = words.filter(|words| diagnostics::name_nothing(words)) else {
            return Vec::new();
        };
        finished.diagnostics.clear();
        finished.exit_code -= i32::from(finished.exit_code == 1 && !reproducer.can_select());
        words
    }

    fn check(&self, task: &Task) -> Result<(), &'static str> {
        let (config, command) = (self.config, self.linker.command);
        let mut fingerprints = task.modules.iter().map(|module| &module.fingerprint);
        // `--reproduce` takes no other file of a back end's along.
        let is_profile = |option: &&_| matches!(option, BackendOption::SampleProfile(_));
        if fingerprints.clone().any(|each| each.reads_files) {
            Err(pinned::READS_FILES)
        } else if config.files().count() > config.options.iter().filter(is_profile).count() {
            Err(pinned::OPTION_NAMES_FILE)
        } else if config.reads_module_name() || fingerprints.any(|each| each.reads_module_name) {
            Err(pinned::READS_NAME)
        } else if config.dwo_folder.is_some() || command.has(Opt::OptRemarksFilename) {
            Err(pinned::SIDE_FILES)
        } else if command.has(Opt::RemapInputs) {
            Err(pinned::MIXED)
        } else {
            Ok(())
        }
    }

    fn make_copy(&self) -> Result<Copy> {
        let args = self.linker.side_args(&[Opt::SaveTemps, Opt::LtoObjPath]);
        let reproducer = Reproducer::make(self.linker, self.inputs, args)?;
        self.stamps.check_all()?;
        ensure!(reproducer.ids.len() == self.plan.modules.len(), "the copy has other modules");
        let input = |at: usize| {
            let name = reproducer.files[at].clone();
            let path = reproducer.root.join(&name);
            let (digest, size) = (Digest::of_file(&path)?, path.metadata()?.len());
            Ok(Input { name, digest, size, content: Content::File(path) })
        };
        let inputs = threads::map::<_, Result<_>>(threads::cores(), reproducer.files.len(), input)?;
        let modules = self.plan.modules.iter_enumerated();
        let positions = modules.map(|(at, module)| (module.file(), at)).collect();
        Ok(Copy { reproducer, inputs, positions })
    }
}
