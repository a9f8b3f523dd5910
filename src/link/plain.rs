//! The safety net: records why, then becomes plain lld.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::Error;
use relto_base::trace;
use relto_lld::callers::lld_command;
use relto_lld::command::{Arg, CommandLine};
use relto_lld::flavour::Flavour;
use relto_lld::locate::find_lld;
use relto_lld::splitter;

use super::record::Record;
use crate::report::passthrough::Passthrough;
use crate::report::timeline::Timeline;
use crate::settings::Settings;

/// What relto had found out by the time it gave up.
#[derive(Default)]
pub struct Known {
    pub lld: Option<PathBuf>,
    /// Whether it would have split the link's code.
    pub has_partitions: bool,
}

pub struct Plain<'a> {
    pub args: &'a [OsString],
    pub flavour: Flavour,
    /// `None` if the arguments are no command line that relto can read.
    pub command: Option<&'a CommandLine>,
    pub output: &'a Path,
    pub settings: &'a Settings,
    pub known: Known,
}

impl Plain<'_> {
    /// Returns only if lld cannot be run.
    pub fn exec(self, reason: &Passthrough, timeline: &Timeline) -> Error {
        let find = || match find_lld(self.settings.llvm.as_deref(), self.flavour, None) {
            Err(_) if self.settings.disable => find_lld(None, self.flavour, None),
            found => found,
        };
        let lld = match self.known.lld.clone().map_or_else(find, Ok) {
            Ok(lld) => lld,
            Err(error) => return error,
        };
        if self.known.has_partitions && !matches!(reason, Passthrough::Refused(_)) {
            trace::warn(format!("linking without partitions: {reason}"));
        }
        if !self.command.is_some_and(CommandLine::is_question) {
            Record::passthrough(self.output, reason).publish(None, self.settings, timeline);
        }
        let mut command = lld_command(&lld, self.flavour);
        Error::from(command.args(self.words()).exec())
            .context(format!("cannot run {}", lld.display()))
    }

    /// As they came, unless lld would not know one of them, or would split the link's code itself.
    fn words(&self) -> Vec<OsString> {
        let mut words = match self.command {
            Some(command) if command.args.iter().any(Arg::is_respelt) => {
                command.args.iter().flat_map(Arg::lld_words).collect()
            }
            _ => self.args.to_vec(),
        };
        if !self.settings.disable {
            words.extend(splitter::switch_off(self.args, self.flavour).map(OsString::from));
        }
        words
    }
}
