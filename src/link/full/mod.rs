//! The Full LTO pipeline, in place of `LTO::runRegularLTO` (`LTO/LTO.cpp`).
//!
//! lld has no seam here, so one is made. Stubs with the inputs' symbol tables and no code resolve
//! just as the inputs do, in a moment. One link of stubs tells the resolution, and so the key.
//! Another takes relto's objects, and writes the output.

mod linked;
mod merged;
pub mod whole;

use anyhow::{Result, anyhow, ensure};
use index_vec::IndexVec;
use relto_base::os::files::write;
use relto_base::paths::joined;
use relto_base::trace::phase;
use relto_lld::command::CommandLine;
use relto_lld::handoff::{self, FullObjects};
use relto_lld::options::Opt;
use relto_lld::stubs::Stubs;

use self::linked::LinkedFiles;
use self::merged::Merger;
use super::context::Link;
use super::jobs::log::JobLog;
use super::partitions::{self, Generated, Generator, Splitter, Whole};
use super::record::Record;
use crate::report::line::Mode;
use crate::report::passthrough::Passthrough;
use crate::settings::Partitions;

pub fn link(link: Link) -> Result<Record> {
    let Link { linker, inputs, config, stamps, key_base, journal, exec, partitions, .. } = link;
    let (command, threads) = (linker.command, exec.limits.local_jobs);
    ensure!(
        !command.has(Opt::ThinltoEmitIndexFiles),
        Passthrough::Option(anyhow!("--thinlto-emit-index-files is left to lld under Full LTO"))
    );

    // A link of stubs tells which files are in the program, and how their symbols resolve.
    let mut stubs = phase("stubs", || Stubs::write(linker, inputs, threads))?;
    let resolution = phase("resolution", || stubs.resolve(linker, config))?;
    ensure!(!resolution.linked.is_empty(), Passthrough::NothingLinked("bitcode"));

    // One job, keyed on that, merges and optimises the program.
    let mut log = JobLog::new(journal);
    let (linked, is_split) =
        (LinkedFiles { inputs, resolution: &resolution }, partitions != Partitions::Off);
    let merged =
        Merger { linker, config, stamps, linked, is_split }.merge(&exec, key_base, &mut log)?;

    // Without partitions, that job made the object too. With them, each is a job of its own.
    let generated = match merged {
        Some(optimised) if is_split => {
            let splitter = Splitter { linker, inputs, config, partitions, key_base, threads };
            let split = IndexVec::from(splitter.split(
                &Whole::program(&optimised),
                &mut stubs.names,
                &mut log,
            )?);
            drop(optimised);
            Generator { linker, config, stamps, partitions: &split }
                .generate(&exec, key_base, &mut log)?
        }
        object => Generated { objects: Vec::from_iter(object), ..Generated::default() },
    };
    keep_objects(command, &generated.objects)?;

    // A last link of the stubs takes the objects, and writes the output.
    let full = FullObjects {
        objects: &generated.objects,
        resolution: &resolution,
        verdict: &log.verdict,
        extra_args: link.extra_args,
        threads,
    };
    let (exit_code, printed) = handoff::link_objects(linker, stamps, &mut stubs, full)?;
    partitions::restore_names(command.output(), &generated.old_names, exit_code)?;
    let record = Record::new(Mode::Full, command.output(), log, 0, exit_code);
    Ok(Record { printed, names: stubs.names, is_repeatable: resolution.digest.is_some(), ..record })
}

/// Under `--lto-obj-path` and `--save-temps`, with lld's names.
fn keep_objects(command: &CommandLine, objects: &[Vec<u8>]) -> Result<()> {
    for (number, object) in objects.iter().enumerate() {
        let number = if number == 0 { String::new() } else { number.to_string() };
        if let Some(path) = command.path(Opt::LtoObjPath) {
            write(joined(path, &number).as_ref(), object)?;
        }
        if command.keeps_temporaries() {
            write(
                joined(command.output(), format!(".lto.{number}.o").replace("..", ".")).as_ref(),
                object,
            )?;
        }
    }
    Ok(())
}
