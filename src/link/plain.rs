//! The safety net: records why, then becomes plain lld.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::Error;

use super::record::Record;
use crate::lld::command::{Arg, CommandLine, INPUT};
use crate::lld::{splitter, toolchain};
use crate::report::timeline::Timeline;
use crate::settings::Settings;

pub struct Plain<'a> {
    args: &'a [OsString],
    flavour: Option<&'a str>,
    command: Option<&'a CommandLine>,
    settings: &'a Settings,
    timeline: &'a Timeline,
    /// If one has been found already.
    pub lld: Option<PathBuf>,
    /// Whether relto would have split the link's code, had it kept the link.
    pub loses_partitions: bool,
}

impl<'a> Plain<'a> {
    pub fn new(
        args: &'a [OsString],
        flavour: Option<&'a str>,
        command: Option<&'a CommandLine>,
        settings: &'a Settings,
        timeline: &'a Timeline,
    ) -> Self {
        Self {
            args,
            flavour,
            command: command.filter(|_| flavour.is_none()),
            settings,
            timeline,
            lld: None,
            loses_partitions: false,
        }
    }

    /// Returns only if lld cannot be run.
    pub fn exec(self, reason: &Error) -> Error {
        let find = || match toolchain::find_lld(self.settings.llvm.as_deref(), None) {
            Err(_) if self.settings.disable => toolchain::find_lld(None, None),
            found => found,
        };
        let lld = match self.lld.clone().map_or_else(find, Ok) {
            Ok(lld) => lld,
            Err(error) => return error,
        };
        if self.loses_partitions && !reason.is::<super::paused::Refused>() {
            self.timeline.warn(format!("linking without partitions: {reason:#}"));
        }
        let output = self.command.map_or(Path::new("a.out"), CommandLine::output);
        let is_question = self.command.is_some_and(|command| {
            command.has("version help") || command.has("v") && !command.has(INPUT)
        });
        if !is_question {
            Record::passthrough(output, format!("{reason:#}")).publish(
                None,
                self.settings,
                self.timeline,
            );
        }
        let mut command = toolchain::lld_command(&lld);
        if let Some(flavour) = self.flavour {
            command.arg0("lld").args(["-flavor", flavour]);
        }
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
