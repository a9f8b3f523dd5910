//! Gathers what a link needs, chooses its pipeline, and runs it.

use anyhow::Result;
use relto_base::trace;
use relto_lld::command::CommandLine;
use relto_lld::config::Config;
use relto_lld::inputs::Inputs;
use relto_lld::linker::Linker;
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;
use relto_lld::toolchain::Toolchain;
use relto_lto::split::NeedsWhole;

use super::context::Link;
use super::jobs::distributor::OutsideDistributor;
use super::jobs::keys::KeyBase;
use super::partitions::CannotSplit;
use super::record::Record;
use super::resources::{Needs, Resources};
use super::{admission, full, thin};
use crate::settings::{Partitions, Settings};

pub struct Linked {
    pub record: Record,
    pub resources: Resources,
    /// `Off` if the code could not be split after all.
    pub partitions: Partitions,
}

pub fn run(
    command: &CommandLine,
    inputs: &Inputs,
    config: &Config,
    toolchain: &Toolchain,
    settings: &Settings,
) -> Result<Linked> {
    let mut partitions = admission::partitions(command, settings)?;
    let local_jobs = admission::local_jobs(command, settings)?;
    let distributor = OutsideDistributor::of(command, toolchain)?;
    let key_base = KeyBase::of_link(toolchain, &config.lto, distributor.as_ref());
    let needs = Needs {
        output: command.output(),
        lld_cache: command.path(Opt::ThinltoCacheDir),
        lld_policy: &command.value(Opt::ThinltoCachePolicy).unwrap_or_default().to_string_lossy(),
        local_jobs,
        toolchain: Some(toolchain),
        distributor,
        key_base: &key_base,
    };
    let resources = Resources::new(settings, needs)?;

    let pipeline = if is_thin(command, inputs)? { thin::link } else { full::link };
    let link = |partitions| {
        pipeline(Link {
            linker: Linker { toolchain, command, scratch: &resources.scratch },
            inputs,
            config: &config.lto,
            stamps: Stamps {
                inputs: &inputs.files,
                config: &config.stamps,
                lld: &toolchain.lld.identity,
            },
            key_base: &key_base,
            journal: &resources.journal,
            exec: resources.context(),
            backend: settings.backend,
            partitions,
        })
    };
    let mut record = match link(partitions) {
        Err(error) if error.is::<CannotSplit>() => {
            let rule = error.downcast_ref::<NeedsWhole>();
            if rule.is_none() {
                trace::warn(format!("linking without partitions: {error:#}"));
            }
            partitions = Partitions::Off;
            let mut record = link(partitions)?;
            record.report.kept_together.extend(rule.map(|rule| format!("everything: {rule}")));
            record
        }
        result => result?,
    };
    record.lld_trace = command.time_trace();
    Ok(Linked { record, resources, partitions })
}

/// In a link with both kinds of module, lld keeps the Full LTO part.
fn is_thin(command: &CommandLine, inputs: &Inputs) -> Result<bool> {
    if command.value(Opt::UnifiedLto).is_some_and(|kind| kind == "full") {
        return Ok(false);
    }
    for bitcode in &inputs.bitcode {
        if bitcode.kinds()?.has_thin {
            return Ok(true);
        }
    }
    Ok(false)
}
