//! Gathers what a link needs, chooses its pipeline, and runs it.

use std::sync::Mutex;
use std::thread;

use anyhow::Result;
use relto_base::threads;
use relto_base::trace::{self, phase};
use relto_engine::cache::policy::Policy;
use relto_lld::command::CommandLine;
use relto_lld::flavour::Flavour;
use relto_lld::inputs::Inputs;
use relto_lld::linker::Linker;
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;
use relto_lld::standby::Standby;
use relto_lto::exactness::Exactness;
use relto_lto::split::NeedsWhole;

use super::admission::Admitted;
use super::context::Link;
use super::fatal::Fatal;
use super::full::WithoutTail;
use super::jobs::distributor::OutsideDistributor;
use super::jobs::keys::KeyBase;
use super::partitions::{CannotSplit, JobFailed};
use super::record::Record;
use super::replay::Recorder;
use super::resources::{Needs, Resources};
use super::{admission, full, thin};
use crate::report::line::Mode;
use crate::report::passthrough::Passthrough;
use crate::settings::{Partitions, Settings};

pub struct Linked {
    pub record: Record,
    pub resources: Resources,
    /// `Off` if the code could not be split after all.
    pub partitions: Partitions,
}

pub fn run(
    command: &CommandLine,
    admitted: &Admitted,
    standby: Option<Standby>,
    settings: &Settings,
) -> Result<Linked> {
    let Admitted { inputs, config, toolchain, .. } = admitted;
    let has_seams = command.flavour == Flavour::Elf && toolchain.release.is_some();
    let asked = admission::partitions(command, settings)?;
    let partitions = if has_seams { asked } else { Partitions::Off };
    let local_jobs = admission::local_jobs(command, settings)?;
    let distributor = OutsideDistributor::of(command, toolchain)?;
    let key_base = KeyBase::of_link(toolchain, &config.lto, distributor.as_ref(), settings.exact);
    let needs = Needs {
        output: command.output(),
        lld_cache: command.path(Opt::ThinltoCacheDir),
        policy: Policy::new(settings.max_size, &command.cache_policy())
            .map_err(Passthrough::Option)?,
        local_jobs,
        toolchain: Some(toolchain),
        distributor,
        key_base: &key_base,
    };
    let resources = Resources::new(settings, needs)?;

    let pipeline = match is_thin(command, inputs)? {
        true => thin::link,
        false if !has_seams || command.keeps_temporaries() && partitions == Partitions::Off => {
            full::whole::link
        }
        false => full::link,
    };
    let linker =
        Linker { toolchain, command, scratch: &resources.scratch, standby: &Mutex::new(standby) };
    // rustc's links name its temporary files, so none could be replayed.
    let recorder =
        Recorder::new(linker, admitted, &resources.cache).filter(|_| settings.crate_lto.is_none());
    let link = Link {
        linker,
        inputs,
        config: &config.lto,
        stamps: Stamps {
            inputs: &inputs.files,
            absent: &inputs.absent,
            config: &config.stamps,
            lld: &toolchain.lld.identity,
            sentry: None,
        },
        key_base: &key_base,
        journal: &resources.journal,
        exec: resources.context(),
        backend: settings.backend,
        partitions,
        tail_off: None,
        is_eager: settings.eager,
        exactness: if settings.exact { Exactness::Exact } else { Exactness::Loose },
        extra_args: &recorder.as_ref().map(Recorder::args).unwrap_or_default(),
    };
    let replaced = link.stamps.replaced_by(command.output());
    let (linked, checksums) = thread::scope(|scope| {
        let reader = recorder.as_ref().map(|recorder| scope.spawn(|| recorder.read_inputs()));
        (with_or_without_partitions(pipeline, link), reader.map(threads::join))
    });
    // With an input gone, plain lld could not do the same link again.
    let is_past_return = || replaced.is_some_and(|input| input.check().is_err());
    let (mut record, partitions) =
        linked.map_err(|error| if is_past_return() { Fatal::of(error).into() } else { error })?;
    if record.report.mode == Mode::Thin {
        record.report.import_key_off = key_base.leeway.clone().err();
    }
    record.printed.stderr = toolchain.as_shown(&record.printed.stderr);
    record.printed.stderr.extend(resources.policy_warnings(&record.report).bytes());
    record.printed.relay();
    record.lld_trace = command.time_trace();
    if let Some((recorder, checksums)) = recorder.zip(checksums) {
        phase("recording", || recorder.finish(&record, checksums, settings, &resources.cache));
    }
    Ok(Linked { record, resources, partitions })
}

fn with_or_without_partitions(
    pipeline: fn(Link) -> Result<Record>,
    link: Link,
) -> Result<(Record, Partitions)> {
    let with_or_without_tail = pipeline(link).or_else(|error| match error.downcast_ref() {
        Some(WithoutTail(reason)) => pipeline(Link { tail_off: Some(reason), ..link }),
        None => Err(error),
    });
    let error = match with_or_without_tail {
        Err(error) if error.is::<CannotSplit>() => error,
        result => return Ok((result?, link.partitions)),
    };
    // Partitions are not to blame for an input that changed.
    link.stamps.check_all()?;
    let rule = error.downcast_ref::<NeedsWhole>();
    let mut record = pipeline(Link { partitions: Partitions::Off, ..link })?;
    // If lld fails on the whole program too, partitions were not to blame.
    if rule.is_none() && !(error.is::<JobFailed>() && record.exit_code != 0) {
        trace::warn(format!("linking without partitions: {error:#}"));
    }
    record.report.kept_together.extend(rule.map(|rule| format!("everything: {rule}")));
    // What went wrong may not go wrong again.
    record.is_repeatable &= rule.is_some();
    Ok((record, Partitions::Off))
}

/// A link with both kinds of module counts as one.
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
