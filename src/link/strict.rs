//! `RELTO_STRICT`: a link that would lose its acceleration fails instead.

use std::fs;
use std::path::Path;

use anyhow::{Error, anyhow};

use super::record::Record;
use crate::report::passthrough::{NO_LTO, Passthrough};
use crate::report::timeline::Timeline;
use crate::settings::Settings;

pub fn forbids(reason: &Passthrough, settings: &Settings) -> bool {
    settings.strict && !settings.disable && !NO_LTO.contains(&reason.kind())
}

/// Records the link, and returns its error.
pub fn fail(
    output: &Path,
    reason: &Passthrough,
    settings: &Settings,
    timeline: &Timeline,
) -> Error {
    // A build tool would take an output of this link's for a finished one.
    let written = output.symlink_metadata().ok().filter(fs::Metadata::is_file);
    if written.and_then(|file| file.modified().ok()) >= Some(timeline.started_at) {
        let _ = fs::remove_file(output);
    }
    let mut record = Record::passthrough(output, reason);
    (record.exit_code, record.report.exit_code) = (1, Some(1));
    record.publish(None, settings, timeline);
    anyhow!("RELTO_STRICT is set, and this link would go to plain lld: {reason}")
}
