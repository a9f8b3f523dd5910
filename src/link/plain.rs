//! The safety net: records why, then becomes plain lld.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::Error;

use super::record::Record;
use crate::lld::command::{Arg, CommandLine, INPUT};
use crate::lld::toolchain;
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
    /// lld's own partitions miscompile, so a link that relto could not split is not split.
    pub drops_partitions: bool,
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
            drops_partitions: false,
        }
    }

    /// Returns only if lld cannot be run.
    pub fn exec(self, reason: &Error) -> Error {
        let lld = match self
            .lld
            .clone()
            .map_or_else(|| toolchain::find_lld(self.settings.llvm.as_deref(), None), Ok)
        {
            Ok(lld) => lld,
            Err(error) => return error,
        };
        if self.drops_partitions && !reason.is::<super::paused::Refused>() {
            self.timeline.warn(format!("linking without partitions: {reason:#}"));
        }
        let output = self.command.map_or(Path::new("a.out"), CommandLine::output);
        let is_question = self.command.is_some_and(|command| {
            command.has("version help") || command.has("v V") && !command.has(INPUT)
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

    /// As they came, unless lld would not know one of them.
    fn words(&self) -> Vec<OsString> {
        let is_dropped = |arg: &Arg| self.drops_partitions && arg.name == "lto-partitions";
        match self.command {
            Some(command) if command.args.iter().any(Arg::is_respelt) => command
                .args
                .iter()
                .filter(|arg| !is_dropped(arg))
                .flat_map(Arg::lld_words)
                .collect(),
            _ => self
                .args
                .iter()
                .cloned()
                .chain(self.drops_partitions.then(|| "--lto-partitions=1".into()))
                .collect(),
        }
    }
}
