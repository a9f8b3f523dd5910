//! The Full LTO pipeline.
//!
//! lld has no seam here, so one is made. Stubs with the inputs' symbol tables and no code resolve
//! just as the inputs do, in a moment. One link of stubs tells the resolution, and so the key.
//! Another takes relto's objects through a distributor, and writes the output.

mod inputs;
mod merged;
mod stubs;
mod visibility;

use anyhow::{Result, ensure};

use self::stubs::Stubs;
use super::carriers::Carriers;
use super::partitions::{self, Whole};
use super::paused::{Paused, Refused, Sweeper};
use super::record::Record;
use super::{Link, write};
use crate::lld::names::full_object;
use crate::report::line::Mode;
use crate::settings::Partitions;
use crate::split::OldNames;
use crate::sys::folders::joined;

/// Options that would act on the stubs as if they were the program.
const NOT_FOR_STUBS: &str =
    "dwo_dir lto lto-obj-path opt-remarks-filename save-temps thinlto-emit-imports-files";

pub fn link(link: &Link) -> Result<Record> {
    ensure!(
        !link.command.has("thinlto-emit-index-files"),
        "--thinlto-emit-index-files is left to lld under Full LTO"
    );
    let mut record = Record::new(Mode::Full, link.command.output());
    let mut stubs = link.timeline.phase("stubs", || Stubs::write(link))?;
    let resolution = link.timeline.phase("resolution", || stubs.resolve(link))?;
    ensure!(!resolution.linked.is_empty(), "lld linked no bitcode");

    let mut old_names = OldNames::default();
    let objects = match merged::run(link, &resolution, &mut record)? {
        None => Vec::new(),
        Some(object) if link.partitions == Partitions::Off => vec![object],
        Some(optimised) => {
            let whole = Whole {
                bitcode: &optimised,
                at_most: usize::MAX,
                id: b"ld-temp.o",
                file: None,
                name: "",
                tag: "",
                suffixes: &[],
            };
            let pieces = partitions::split(link, &whole, &mut stubs.names, &mut record)?;
            drop(optimised);
            partitions::generate(link, &pieces, &mut old_names, &mut record)?
        }
    };
    keep_objects(link, &objects)?;

    let carriers =
        Carriers::new(link, &link.inputs.bitcode[resolution.linked[0]], objects.len().max(1))?;
    let mut lld = Paused::start(
        link,
        [link.command.words_without(&[NOT_FOR_STUBS]), stubs.args.clone(), carriers.args(link)]
            .concat(),
        if resolution.linked.len() < Sweeper::MANY_MODULES { Sweeper::Lld } else { Sweeper::Relto },
    )?;
    link.timeline.phase("stub link", || {
        let plan =
            lld.wait_for_jobs()?.ok_or_else(|| anyhow::anyhow!(Refused::with(&lld.preamble)))?;
        link.check_unchanged()?;
        for job in carriers.others(&plan) {
            write(&job.output(job.inputs[0].as_ref(), link.command.output()), &[])?;
        }
        let named: Vec<_> = objects
            .iter()
            .map(|object| (&object[..], full_object(link.command.output())))
            .collect();
        carriers.load(link, &plan, &named, &mut stubs.names)
    })?;
    lld.finish(&stubs.names, &mut record)?;
    partitions::restore_names(link, &old_names, &record)?;
    Ok(record)
}

/// Under `--lto-obj-path` and `--save-temps`, with lld's names.
fn keep_objects(link: &Link, objects: &[Vec<u8>]) -> Result<()> {
    for (number, object) in objects.iter().enumerate() {
        let number = if number == 0 { String::new() } else { number.to_string() };
        if let Some(path) = link.command.path("lto-obj-path") {
            write(joined(path, &number).as_ref(), object)?;
        }
        if link.keeps_temporaries() {
            write(
                joined(link.command.output(), format!(".lto.{number}.o").replace("..", "."))
                    .as_ref(),
                object,
            )?;
        }
    }
    Ok(())
}
