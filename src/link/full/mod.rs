//! The Full LTO pipeline, in place of `LTO::runRegularLTO` (`LTO/LTO.cpp`).
//!
//! lld has no seam here, so one is made. Stubs with the inputs' symbol tables and no code resolve
//! just as the inputs do, in a moment. One link of stubs tells the resolution, and so the key.
//! Another takes relto's objects, and writes the output.

mod cut;
mod linked;
mod merged;
mod optimised;
pub mod whole;

use anyhow::{Result, anyhow, ensure};
use index_vec::IndexVec;
use memchr::memmem;
use relto_base::os::files::write;
use relto_base::os::log::Printed;
use relto_base::paths::joined;
use relto_base::trace::phase;
use relto_lld::command::CommandLine;
use relto_lld::handoff::{self, FullObjects};
use relto_lld::names::{Names, full_object};
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;
use relto_lld::stubs::{Resolution, Stubs};
use relto_lto::split::NeedsWhole;

pub use self::cut::WithoutTail;
use self::linked::LinkedFiles;
use self::merged::{After, Merger};
use super::context::Link;
use super::jobs::log::JobLog;
use super::partitions::{self, CannotSplit, Generated, Generator, Splitter, Whole};
use super::record::Record;
use crate::report::line::Mode;
use crate::report::passthrough::Passthrough;
use crate::settings::Partitions;

pub fn link(link: Link) -> Result<Record> {
    let Link { linker, inputs, config, stamps, journal, exec, .. } = link;
    let (command, threads) = (linker.command, exec.limits.local_jobs);
    ensure!(
        !command.has(Opt::ThinltoEmitIndexFiles),
        Passthrough::Option(anyhow!("--thinlto-emit-index-files is left to lld under Full LTO"))
    );

    // A link of stubs tells which files are in the program, and how their symbols resolve.
    let mut stubs = phase("stubs", || Stubs::write(linker, inputs, threads))?;
    let resolution = phase("resolution", || stubs.resolve(linker, config))?;
    ensure!(!resolution.linked.is_empty(), Passthrough::NothingLinked("bitcode"));

    let mut log = JobLog::new(journal);
    let compiled = compile(link, &resolution, &mut stubs.names, &mut log)?;
    let Generated { objects, old_names } = &compiled.generated;
    keep_objects(command, objects)?;

    // A last link of the stubs takes the objects, and writes the output.
    let full = FullObjects {
        objects,
        names: &vec![full_object(command.output()); objects.len()],
        resolution: &resolution,
        verdict: &log.verdict,
        extra_args: link.extra_args,
        threads,
    };
    let (exit_code, printed) = handoff::link_objects(linker, stamps, &mut stubs, full)?;
    compiled.check_link(exit_code, &printed)?;
    partitions::restore_names(command.output(), old_names, exit_code)?;
    let record = Record::new(Mode::Full, command.output(), log, 0, exit_code);
    Ok(Record { printed, names: stubs.names, is_repeatable: resolution.digest.is_some(), ..record })
}

pub struct Compiled {
    pub generated: Generated,
    has_tail: bool,
}

impl Compiled {
    /// A partition may have kept a reference that the whole program would have lost, and partitions
    /// take a few more bytes than a region may have.
    pub fn check_link(&self, exit_code: i32, printed: &Printed) -> Result<()> {
        const OVERFLOWS: [&str; 3] = ["will not fit in region", "overlaps with", "out of range"];
        let says = |words: &&str| memmem::find(&printed.stderr, words.as_bytes()).is_some();
        // Some options make a warning of that.
        let has_linked = exit_code == 0 && !says(&"undefined symbol");
        if has_linked || self.generated.objects.len() < 2 && !self.has_tail {
            return Ok(());
        }
        if OVERFLOWS.iter().any(says) {
            let rule = NeedsWhole("the partitions' code does not fit".into());
            return Err(anyhow!(rule).context(CannotSplit));
        }
        ensure!(!self.has_tail, WithoutTail("the link failed with the tail in them".into()));
        Ok(())
    }
}

/// Makes the objects of the files in `resolution`. Adds to `names` the statics that they rename.
pub fn compile(
    link: Link,
    resolution: &Resolution,
    names: &mut Names,
    log: &mut JobLog,
) -> Result<Compiled> {
    let Link { linker, inputs, config, stamps, key_base, exec, partitions, .. } = link;
    let is_split = partitions != Partitions::Off;
    let cut = is_split.then(|| cut::choose(link, resolution, log)).transpose()?.flatten();

    // One job, keyed on the resolution, merges the program and runs the passes that need all of it.
    let end = match &cut {
        Some(cut) => After::Head(&cut.head),
        None if is_split => After::Optimiser,
        None => After::Generator,
    };
    let sentry = stamps.post_sentry();
    let link = Link { stamps: Stamps { sentry: sentry.as_deref(), ..stamps }, ..link };
    let merged = Merger { link, linked: LinkedFiles { inputs, resolution }, end }.merge(log)?;
    let module = match merged {
        Some(module) if is_split => module,
        object => {
            let generated = Generated { objects: Vec::from_iter(object), ..Generated::default() };
            return Ok(Compiled { generated, has_tail: false });
        }
    };

    // The rest is a job for each partition.
    let threads = exec.limits.local_jobs;
    let splitter = Splitter { linker, inputs, config, partitions, key_base, threads };
    let split = splitter.split(&Whole::program(&module, cut.as_ref()), names, log);
    drop(module);
    let generated = split.map(IndexVec::from).and_then(|split| {
        Generator { linker, config, stamps, partitions: &split }.generate(&exec, key_base, log)
    });
    let generated = generated.map_err(|error| match error.downcast_ref::<NeedsWhole>() {
        Some(rule) if cut.is_some() => WithoutTail(rule.to_string()).into(),
        _ => error,
    })?;
    Ok(Compiled { generated, has_tail: cut.is_some() })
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
