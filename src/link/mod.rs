//! A link from start to end. `run` tells the story; `thin::link` and `full::link` are its pipelines.

mod admission;
mod context;
mod crates;
pub mod distribute;
mod fatal;
mod full;
mod jobs;
mod partitions;
mod pipeline;
mod plain;
mod record;
mod replay;
mod resources;
mod strict;
mod thin;
mod verify;

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use relto_base::os::{child, signals};
use relto_base::threads;
use relto_base::trace::phase;
use relto_lld::command::CommandLine;
use relto_lld::flavour::Flavour;
use relto_lld::scratch::Scratch;
use relto_lld::standby::Standby;

use self::admission::{Admitted, admit};
use self::fatal::is_fatal;
pub use self::jobs::tools::for_cluster;
use self::plain::{Known, Plain};
pub use self::resources::journal_cache;
use crate::report::passthrough::Passthrough;
use crate::report::timeline::Timeline;
use crate::settings::Settings;

/// Links as `ld.lld ARGS` would, and returns its exit code.
pub fn run(args: &[OsString], flavour: Flavour, settings: &Settings) -> Result<i32> {
    let timeline = Timeline::start();
    let command = CommandLine::read(flavour, args);
    let mut known = Known::default();
    let result = threads::without_panic(|| {
        ensure!(!settings.disable, Passthrough::Disabled);
        let command =
            command.as_ref().map_err(|error| Passthrough::CommandLine(anyhow!("{error:#}")))?;
        if let Some(lto) = settings.crate_lto.filter(|&lto| crates::need_converting(command, lto)) {
            let scratch = Scratch::new()?;
            let command = phase("crates", || crates::convert(command, lto, &scratch))?;
            let admitted = admit(&command, settings, &mut known)?;
            return accelerate(&command, &admitted, None, settings, &timeline);
        }
        let mut early = None;
        if !settings.verify && replay::replay(command, settings, &timeline, &mut early) {
            return Ok(0);
        }
        let admitted = admit(command, settings, &mut known)?;
        let standby = early.filter(|early| early.lld == admitted.toolchain.lld.path);
        accelerate(command, &admitted, standby.map(|early| early.standby), settings, &timeline)
    });
    signals::stop_watching();
    if let Some(signal) = signals::received() {
        signals::die_of(signal);
    }
    match result {
        Err(error) if !is_fatal(&error) => {
            let (command, reason) = (command.as_ref().ok(), Passthrough::of(error));
            let output = command.map_or(Path::new("a.out"), CommandLine::output);
            if strict::forbids(&reason, settings) && !command.is_some_and(CommandLine::is_question)
            {
                return Err(strict::fail(output, &reason, settings, &timeline));
            }
            Err(Plain { args, flavour, command, output, settings, known }.exec(&reason, &timeline))
        }
        result => result,
    }
}

fn accelerate(
    command: &CommandLine,
    admitted: &Admitted,
    standby: Option<Standby>,
    settings: &Settings,
    timeline: &Timeline,
) -> Result<i32> {
    child::stop_all_on_interrupt()?;
    timeline.allow_progress();
    let mut linked = pipeline::run(command, admitted, standby, settings)?;
    if linked.record.exit_code != 0 {
        admission::warn_of_gcc(&admitted.inputs);
    }
    if settings.verify && linked.record.exit_code == 0 {
        let is_verified = verify::check(command, admitted, &linked, settings, timeline);
        linked.record.exit_code = (!is_verified).into();
    }
    Ok(linked.record.close(linked.resources, settings, timeline))
}
