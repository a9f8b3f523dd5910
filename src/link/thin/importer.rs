//! Runs a ThinLTO back end as far as its imports, and no further.

use std::sync::OnceLock;

use anyhow::{Context, Result};
use index_vec::IndexSlice;
use relto_engine::action::{Action, Step};
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::exec::{self, ExecContext};
use relto_engine::executor::{Attempt, Batch, Executor, Overheads, Place};
use relto_engine::job::JobId;
use relto_engine::local;
use relto_lld::toolchain::Toolchain;
use relto_lto::clang::Flags;
use relto_lto::keys::Keys;

use super::recipe::Recipe;
use crate::link::context::Link;
use crate::link::jobs::keys::check_object;
use crate::link::jobs::tools::{self, CLANG};

/// Returns the module as the optimiser would get it. `name` is the job's.
pub fn import(link: Link, name: &str, flags: &Flags, recipe: Recipe) -> Result<(Vec<u8>, Cost)> {
    let output = recipe.name("imported.bc");
    let mut args = flags.importer();
    args.push(recipe.index_flag());
    args.extend(["-o", &output, "-x", "ir", recipe.module()].map(String::from));
    let size = recipe.inputs[0].size;
    let steps = vec![Step { tool: CLANG, args, outputs: vec![output] }];
    let action = Action { inputs: recipe.inputs, steps };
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

    fn action(&self, _: JobId, _: Place) -> Result<Option<Action>> {
        Ok(None)
    }

    /// Its result is not cached, and what is made of it is checked.
    fn check_inputs(&self, _: JobId) -> Result<()> {
        Ok(())
    }
}
