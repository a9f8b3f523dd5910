//! Runs a ThinLTO back end as far as its imports, and no further.

use std::sync::OnceLock;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use index_vec::IndexSlice;
use relto_base::graph;
use relto_bitcode::Guid;
use relto_bitcode::index::Details;
use relto_engine::action::{Action, Step};
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::exec::{self, ExecContext};
use relto_engine::executor::{Attempt, Batch, Executor, Overheads, Place, Portable};
use relto_engine::job::JobId;
use relto_engine::local;
use relto_lld::toolchain::Toolchain;
use relto_lto::clang::Flags;
use relto_lto::keys::Keys;
use relto_lto::thin::task::Task;

use super::recipe::Recipe;
use crate::link::context::Link;
use crate::link::jobs::keys::check_object;
use crate::link::jobs::tools::{self, CLANG};

/// The task with only the imports that its module reaches through variables, and through functions
/// that are `is_small`. To load the others takes as long again, and no partition would carry them.
pub fn with_small_imports(task: &Task, is_small: impl Fn(Guid) -> bool) -> Option<Task> {
    let mut mentions: HashMap<Guid, Vec<Guid>> = HashMap::default();
    for (position, module) in task.modules.iter().enumerate().skip(1) {
        let fingerprint = &module.fingerprint;
        for summary in task.summaries(position) {
            match summary.details {
                Details::Function(_) if !is_small(summary.guid) => continue,
                Details::Function(_) | Details::Variable(_) => {}
                Details::Alias(_) => continue,
            }
            let definitions = &fingerprint.details.as_ref().ok()?.definitions;
            let definition = definitions[module.symbol(summary.guid)? as usize].as_ref()?;
            let guid = |&symbol: &u32| fingerprint.symbols[symbol as usize].guid;
            mentions.entry(summary.guid).or_default().extend(definition.mentions.iter().map(guid));
        }
    }
    let own = task.own().fingerprint.symbols.iter().map(|symbol| symbol.guid);
    let reached = graph::reachable(own, |guid| mentions.get(&guid).into_iter().flatten().copied());
    let kept: HashSet<Guid> =
        reached.into_iter().filter(|guid| mentions.contains_key(guid)).collect();
    let mut task = task.clone();
    task.index.summaries.retain(|summary| summary.module == 0 || kept.contains(&summary.guid));
    Some(task)
}

/// Returns the module as the optimiser would get it. `name` is the job's.
pub fn import(link: Link, name: &str, flags: &Flags, recipe: Recipe) -> Result<(Vec<u8>, Cost)> {
    let output = recipe.name("imported.bc");
    let mut args = flags.importer();
    args.push(recipe.index_flag());
    args.extend(["-o", &output, "-x", "ir", recipe.module()].map(String::from));
    let size = recipe.inputs[0].size;
    let steps = vec![Step { tool: CLANG, args, outputs: vec![output] }];
    let action = Action::new(recipe.inputs, steps);
    let importer = Importer { toolchain: link.linker.toolchain, action };

    // The next edit would change any key, and it is over before a cluster could answer.
    let jobs = [link.journal.job(name, size, Keys::default())];
    let context = ExecContext { shared_cache: None, cluster: None, distributor: None, ..link.exec };
    let imported = OnceLock::new();
    let deliver = |_, result: ActionResult| {
        imported.get_or_init(|| (result.object, result.cost));
        Ok(())
    };
    exec::run(&context, "import", IndexSlice::new(&jobs), &importer, &deliver)?;
    imported.into_inner().context("clang cannot import into it without a word")
}

struct Importer<'a> {
    toolchain: &'a Toolchain,
    action: Action,
}

impl Executor for Importer<'_> {
    fn overheads(&self) -> Overheads {
        Overheads { batch: None, single: Some(0.0) }
    }

    /// The whole module's back end will tell of any trouble, in lld's words.
    fn run(&self, batch: &mut Batch) -> Result<()> {
        let ended =
            local::run(&self.action, batch, |step| tools::command_for(self.toolchain, step))?;
        let result = ended.ok().and_then(|finished| local::result_of(finished, check_object).ok());
        (batch.report)(batch.jobs[0], result.map_or(Attempt::Failed(Vec::new()), Attempt::Built))
            .map(drop)
    }

    fn action(&self, _: JobId, _: Place) -> Result<Portable> {
        Ok(Ok(self.action.clone()))
    }

    /// Its result is not cached, and what is made of it is checked.
    fn check_inputs(&self, _: JobId) -> Result<()> {
        Ok(())
    }
}
