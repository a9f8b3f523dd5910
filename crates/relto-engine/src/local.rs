//! Runs an action on this machine.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use relto_base::os::child::run_logged;
use relto_base::paths::folder_of;

use crate::action::{Action, Content, Finished, Step};
use crate::action_result::{ActionResult, Check, Cost};
use crate::executor::{Attempt, Batch, Crash};

/// Why a run's outputs cannot be used as they are.
#[derive(PartialEq)]
pub enum Doubt {
    /// It failed or warned, in words that may not be lld's.
    Spoke,
    NoObject,
}

pub fn result_of(finished: Finished, check: Check) -> Result<ActionResult, Doubt> {
    if finished.exit_code != 0 || !finished.diagnostics.is_empty() {
        return Err(Doubt::Spoke);
    }
    outputs_of(finished, check)
}

/// Whatever was printed.
pub fn outputs_of(finished: Finished, check: Check) -> Result<ActionResult, Doubt> {
    let mut outputs = finished.outputs.into_iter();
    let result = ActionResult {
        object: outputs.next().flatten().unwrap_or_default(),
        side_files: outputs.collect(),
        diagnostics: Vec::new(),
        cost: Cost { seconds: finished.seconds, peak_bytes: finished.peak_bytes },
    };
    check(&result.object).map_or(Err(Doubt::NoObject), |()| Ok(result))
}

/// Puts the inputs where their names say, under `folder`, and makes room for the outputs.
pub fn lay_out(action: &Action, folder: &Path) -> Result<()> {
    let names = action
        .inputs
        .iter()
        .map(|input| &input.name)
        .chain(action.steps.iter().flat_map(|step| &step.outputs));
    let mut folders: Vec<_> = names.map(|name| folder_of(&folder.join(name)).to_owned()).collect();
    folders.dedup();
    folders.iter().try_for_each(fs::create_dir_all)?;
    for input in &action.inputs {
        match &input.content {
            Content::Bytes(bytes) => fs::write(folder.join(&input.name), bytes)?,
            Content::File(path) => {
                std::os::unix::fs::symlink(std::path::absolute(path)?, folder.join(&input.name))?
            }
        }
    }
    Ok(())
}

/// A step died of a signal.
pub struct Death {
    pub signal: i32,
    pub diagnostics: Vec<u8>,
}

impl Death {
    /// `command` says how to reproduce it.
    pub fn attempt(self, command: String) -> Attempt {
        Attempt::Crashed(Crash { signal: self.signal, command, diagnostics: self.diagnostics })
    }
}

/// `command_for` finds each step's tool.
pub fn run(
    action: &Action,
    batch: &Batch,
    command_for: impl Fn(&Step) -> Result<Command>,
) -> Result<Result<Finished, Death>> {
    lay_out(action, batch.folder)?;
    let (start, mut finished) = (Instant::now(), Finished::default());
    for step in &action.steps {
        let mut command = command_for(step)?;
        command.current_dir(batch.folder);
        let (exit, diagnostics) = run_logged(command, batch.folder, batch.stop)?;
        finished.diagnostics.extend(diagnostics);
        finished.peak_bytes = finished.peak_bytes.max(exit.peak_bytes);
        finished.outputs =
            step.outputs.iter().map(|name| fs::read(batch.folder.join(name)).ok()).collect();
        match exit.status.signal() {
            Some(signal) => return Ok(Err(Death { signal, diagnostics: finished.diagnostics })),
            None if exit.status.success() => {}
            None => return Ok(Ok(Finished { exit_code: 1, ..finished })),
        }
    }
    Ok(Ok(Finished { seconds: start.elapsed().as_secs_f64(), ..finished }))
}
