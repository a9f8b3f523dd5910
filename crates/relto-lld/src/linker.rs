//! Runs lld beside the real link: the user's command again, stopped early or told to do less.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use relto_base::os::child::{Exit, Stop, run_apart};
use relto_base::os::log::Printed;
use relto_base::paths::quoted;
use relto_base::threads::lock;

use crate::command::CommandLine;
use crate::diagnostics;
use crate::flavour::{Flavour, Own};
use crate::options::Opt;
use crate::scratch::Scratch;
use crate::standby::Standby;
use crate::toolchain::Toolchain;

/// No identifier holds this, so lld compiles no ThinLTO module, and writes no output.
pub const STOP_AFTER_LTO: &str = "--thinlto-single-module=\x01none\x01";

/// What lld then prints.
pub const STOPPED_AFTER_LTO: &[u8] = b"warning: [ThinLTO] No module compiled\n";

/// Which lld, what the user asked of it, and where it may work.
#[derive(Clone, Copy)]
pub struct Linker<'a> {
    pub toolchain: &'a Toolchain,
    pub command: &'a CommandLine,
    pub scratch: &'a Scratch,
    /// For the next run that is on the critical path.
    pub standby: &'a Mutex<Option<Standby>>,
}

impl Linker<'_> {
    /// The arguments of a run that must print and write nothing of its own. The caller names the
    /// output, and the number of threads.
    pub fn side_args(self, dropped: &[Opt]) -> Vec<OsString> {
        self.command.words_where(|option| {
            let is_the_caller_s = matches!(option, Opt::Output | Opt::Threads | Opt::ThinltoJobs);
            !is_the_caller_s && !option.effect().only_reports() && !dropped.contains(&option)
        })
    }

    /// Runs lld to its end, and returns all that it printed, as `diagnostics::marked`. `folder` takes any response file.
    pub fn run(self, args: Vec<OsString>, folder: &Path, stop: &Stop) -> Result<(Exit, Vec<u8>)> {
        let (exit, printed) = run_apart(self.toolchain.lld(args, folder)?, folder, stop)?;
        Ok((exit, diagnostics::marked(printed)))
    }

    /// Has an lld ready for `run_soon`, for as long as the calling thread lasts.
    pub fn stand_by(self) {
        *lock(self.standby) = Standby::start(self.toolchain, self.scratch.path());
    }

    /// Runs the lld that stands by, or else a new one.
    pub fn run_soon(
        self,
        standby: Option<Standby>,
        args: Vec<OsString>,
    ) -> Result<(Exit, Printed)> {
        let folder = self.scratch.path();
        let anew = |args| run_apart(self.toolchain.lld(args, folder)?, folder, &Stop::gentle());
        standby.and_then(|standby| standby.run(&args)).unwrap_or_else(|| anew(args))
    }

    pub fn take_standby(self) -> Option<Standby> {
        lock(self.standby).take()
    }

    /// What lld prints, before any back end starts, of a module that `--thinlto-single-module` selects.
    pub fn announcement(self, id: &OsStr) -> Vec<u8> {
        let is_made =
            self.toolchain.release.is_some_and(|release| release.announces_single_modules);
        let words = [b"[ThinLTO] Selecting ", id.as_encoded_bytes(), b" to compile\n"];
        if is_made { words.concat() } else { Vec::new() }
    }

    /// How a person would run lld with `args`, to see a crash again.
    pub fn by_hand(self, args: Vec<OsString>) -> String {
        let (program, flavour) = (&self.toolchain.lld.path, self.command.flavour);
        let name = match flavour {
            Flavour::Elf | Flavour::MinGw => "gnu",
            _ => flavour.program(),
        };
        let choice =
            ["-flavor", name].into_iter().filter(|_| !program.ends_with(flavour.program()));
        let start = [program.into()].into_iter().chain(choice.map(OsString::from));
        quoted(start.chain(args).chain(flavour.spell(&[Own::Output("/dev/null".as_ref())])))
    }
}
