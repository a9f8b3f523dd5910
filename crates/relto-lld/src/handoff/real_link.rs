//! The user's own link, with a cache folder of relto's. What it prints is held back, since it may
//! have to be done again.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Result, bail};
use memchr::memmem;
use relto_base::os::child::Exit;
use relto_base::os::log::Printed;
use relto_base::os::{files, signals};
use relto_base::paths::joined;

use crate::command::CommandLine;
use crate::diagnostics::{self, Style};
use crate::error::Died;
use crate::flavour::Own;
use crate::linker::Linker;
use crate::names::Names;
use crate::options::{Effect, Opt};
use crate::scratch;

/// How the back ends that relto ran did, for lld to report as its own.
#[derive(Clone, Default)]
pub struct Verdict {
    /// In link order.
    pub diagnostics: Vec<u8>,
    pub has_failed: bool,
}

impl Verdict {
    /// What plain lld would print if its own back ends failed so; `None` if the link goes on.
    pub fn failure(&self, command: &CommandLine, preamble: &[u8]) -> Option<Printed> {
        let (style, mut all) = (Style::of(command), preamble.to_vec());
        diagnostics::append(&mut all, &self.diagnostics);
        let (text, is_fatal) = style.apply(&all);
        (is_fatal || self.has_failed).then(|| diagnostics::parted(&text))
    }
}

#[derive(Clone)]
pub struct RealLink<'a> {
    pub linker: Linker<'a>,
    /// The user's, and any that name more inputs.
    pub args: Vec<OsString>,
    pub cache: Option<&'a Path>,
    /// How many back ends may run at once.
    pub jobs: usize,
}

impl RealLink<'_> {
    pub fn run(&self) -> Result<Ended> {
        let Linker { command, scratch, .. } = self.linker;
        let mut own = Vec::from_iter(self.cache.map(Own::Cache));
        // Whatever is added here would show in a PDB, and so in the program.
        if !command.records_itself() {
            own.push(Own::Jobs(self.jobs.max(1)));
            own.extend(self.cache.map(|_| Own::NoPruning));
            own.extend(Style::of(command).has_colour.then_some(Own::Colour));
        }
        let args = [self.args.clone(), command.flavour.spell(&own)].concat();
        let start = SystemTime::now();
        scratch.sweep_if_killed(command.output());
        let ran = self.linker.run_soon(self.linker.take_standby(), args);
        if !ran.as_ref().is_ok_and(|(exit, _)| exit.status.code().is_some()) {
            scratch::sweep(command.output(), start);
        }
        ran.map(|(exit, printed)| Ended { exit, printed })
    }
}

pub struct Ended {
    pub exit: Exit,
    pub printed: Printed,
}

impl Ended {
    pub fn has_linked(&self) -> bool {
        self.exit.status.success()
    }

    /// Whether it failed in a way that its cache may be to blame for.
    pub fn blames(&self, cache: &Path) -> bool {
        const SIGNS: [&str; 4] = [
            "IO failure on output stream",
            "can't create cache directory",
            "Can't get a temporary file",
            "Failed to rename temporary file",
        ];
        let says = |sign: &[u8]| memmem::find(&self.printed.stderr, sign).is_some();
        // A crash report quotes the command line, but names no file in the folder.
        let names_file = says(joined(cache, "/").as_bytes());
        !self.has_linked() && (names_file || SIGNS.iter().any(|sign| says(sign.as_bytes())))
    }

    pub fn has_crashed(&self) -> bool {
        self.exit.status.signal().is_some()
    }

    /// Returns the exit code, and what plain lld would have printed. `back_ends` is what those that
    /// relto ran said, which belongs after `preamble`.
    pub fn conclude(
        self,
        command: &CommandLine,
        names: &Names,
        preamble: &[u8],
        back_ends: &[u8],
    ) -> Result<(i32, Printed)> {
        restore_listings(command, names)?;
        let back_ends = diagnostics::parted(&Style::of(command).apply(back_ends).0);
        let own = names.restore(&self.printed.stderr)?;
        let (before, after) = own.split_at(diagnostics::end_of(preamble, &own));
        let mut stderr = before.to_vec();
        if back_ends.stderr.is_empty() {
            stderr.extend(after);
        } else {
            diagnostics::append(&mut stderr, &names.restore(&back_ends.stderr)?);
            diagnostics::append(&mut stderr, after);
        }
        let stdout = names.restore(&[back_ends.stdout, self.printed.stdout].concat())?;
        let printed = Printed { stdout, stderr };
        if let Some(signal) = self.exit.status.signal() {
            printed.relay();
            // lld writes its output through a mapping.
            let hint = if signal == signals::SIGBUS { "; is the output's disk full?" } else { "" };
            let program = command.flavour.program();
            bail!(Died { program, signal: signals::name(signal), hint });
        }
        Ok((self.exit.status.code().unwrap_or(1), printed))
    }
}

fn restore_listings(command: &CommandLine, names: &Names) -> Result<()> {
    for option in Opt::with_effect(Effect::Listing).filter(|_| !names.is_empty()) {
        let is_own_file = |path: &&Path| !files::is_special(path) && path.is_file();
        let Some(path) = command.path(option).filter(is_own_file) else { continue };
        let text = fs::read(path)?;
        let restored = match option {
            Opt::DependencyFile => names.restore_in_makefile(&text)?,
            _ => names.restore(&text)?,
        };
        if restored != text {
            files::write(path, &restored)?;
        }
    }
    Ok(())
}
