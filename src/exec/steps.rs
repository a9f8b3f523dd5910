//! Runs a portable job on this machine.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Result;

use super::backend::{Attempt, Crash, Turn};
use crate::job::Cost;
use crate::job::portable::{Content, Finished, Portable};
use crate::job::product::Product;
use crate::lld::toolchain::Toolchain;
use crate::sys::child::{Child, Exit, Stop};
use crate::sys::folders::folder_of;
use crate::sys::log::Log;

/// Why a run's outputs cannot be used as they are.
#[derive(PartialEq)]
pub enum Doubt {
    /// It failed or warned, in clang's words.
    Spoke,
    NoObject,
}

pub fn product_of(finished: Finished) -> Result<Product, Doubt> {
    if finished.exit_code != 0 || !finished.printed.is_empty() {
        return Err(Doubt::Spoke);
    }
    outputs_of(finished)
}

/// Whatever was printed.
pub fn outputs_of(finished: Finished) -> Result<Product, Doubt> {
    let mut outputs = finished.outputs.into_iter();
    let product = Product {
        object: outputs.next().flatten().unwrap_or_default(),
        side_files: outputs.collect(),
        printed: Vec::new(),
        cost: Cost { seconds: finished.seconds, peak_bytes: finished.peak_bytes },
    };
    product.check().map_or(Err(Doubt::NoObject), |()| Ok(product))
}

/// Puts the inputs where their names say, under `folder`, and makes room for the outputs.
pub fn lay_out(job: &Portable, folder: &Path) -> Result<()> {
    let names = job
        .inputs
        .iter()
        .map(|input| &input.name)
        .chain(job.steps.iter().flat_map(|step| &step.outputs));
    let mut folders: Vec<_> = names.map(|name| folder_of(&folder.join(name)).to_owned()).collect();
    folders.dedup();
    folders.iter().try_for_each(fs::create_dir_all)?;
    for input in &job.inputs {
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
    pub printed: Vec<u8>,
}

impl Death {
    /// `command` says how to reproduce it.
    pub fn attempt(self, command: String) -> Attempt {
        Attempt::Crashed(Crash { signal: self.signal, command, printed: self.printed })
    }
}

pub fn run(job: &Portable, toolchain: &Toolchain, turn: &Turn) -> Result<Result<Finished, Death>> {
    lay_out(job, turn.folder)?;
    let (start, mut finished) = (Instant::now(), Finished::default());
    for step in &job.steps {
        let mut command = toolchain.command(step.tool, &step.args)?;
        command.current_dir(turn.folder);
        let (exit, printed) = run_logged(command, turn.folder, turn.stop)?;
        finished.printed.extend(printed);
        finished.peak_bytes = finished.peak_bytes.max(exit.peak_bytes);
        finished.outputs =
            step.outputs.iter().map(|name| fs::read(turn.folder.join(name)).ok()).collect();
        match exit.status.signal() {
            Some(signal) => return Ok(Err(Death { signal, printed: finished.printed })),
            None if exit.status.success() => {}
            None => return Ok(Ok(Finished { exit_code: 1, ..finished })),
        }
    }
    Ok(Ok(Finished { seconds: start.elapsed().as_secs_f64(), ..finished }))
}

/// Runs the turn's one job. `command` says how to reproduce a crash.
pub fn attempt(
    job: &Portable,
    toolchain: &Toolchain,
    turn: &Turn,
    command: impl FnOnce() -> String,
) -> Result<Attempt> {
    Ok(match run(job, toolchain, turn)? {
        Ok(finished) => product_of(finished).map_or(Attempt::Unclear, Attempt::Built),
        Err(death) => death.attempt(command()),
    })
}

/// Runs a command to its end, and returns all that it printed.
pub fn run_logged(mut command: Command, folder: &Path, stop: &Stop) -> Result<(Exit, Vec<u8>)> {
    let log = Log::new(folder)?;
    command.stdin(Stdio::null()).stdout(log.writer()?).stderr(log.writer()?);
    let exit = Child::spawn(command, stop)?.wait();
    stop.check()?;
    Ok((exit, log.read()?))
}
