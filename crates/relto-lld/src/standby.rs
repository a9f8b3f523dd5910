//! An lld that is started before its arguments are known.
//!
//! Loading LLVM takes a fifth of a short link, and relto can do its own work meanwhile. This lld
//! waits on a response file that is a pipe, and then reads a second one that has its arguments.

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::Result;
use relto_base::os::child::{Child, Exit, Stop};
use relto_base::os::log::{Log, Printed};
use relto_base::os::process;
use relto_base::paths::joined;

use crate::callers::Tool;
use crate::flavour::Flavour;
use crate::response;
use crate::toolchain::Toolchain;

/// It is killed if it is dropped, or when the thread that started it ends.
pub struct Standby {
    child: Child,
    gate: PipeWriter,
    arguments: Log,
    logs: [Log; 2],
    stop: Stop,
}

impl Standby {
    /// `None` if it cannot be had. The other drivers record their command lines, or quote otherwise.
    pub fn start(toolchain: &Toolchain, folder: &Path) -> Option<Self> {
        (toolchain.flavour == Flavour::Elf).then_some(())?;
        let ((theirs, gate), stop) = (io::pipe().ok()?, Stop::gentle());
        let [arguments, stdout, stderr] = [(); 3].map(|()| Log::new(folder).ok());
        let (arguments, logs) = (arguments?, [stdout?, stderr?]);
        let files = [PathBuf::from(process::STANDARD_INPUT), arguments.path()?]
            .map(|file| joined("@", file));
        let mut command = toolchain.command(Tool::Lld, files).ok()?;
        command
            .stdin(Stdio::from(theirs))
            .stdout(logs[0].writer().ok()?)
            .stderr(logs[1].writer().ok()?);
        Some(Self { child: Child::spawn(command, &stop).ok()?, gate, arguments, logs, stop })
    }

    /// Lets it link. `None` if a response file cannot hold `args`.
    pub fn run(self, args: &[OsString]) -> Option<Result<(Exit, Printed)>> {
        let Self { child, gate, arguments, logs, stop } = self;
        let is_plain = |arg: &OsString| !arg.as_encoded_bytes().starts_with(b"@");
        args.iter().all(is_plain).then_some(())?;
        arguments.append(&response::write(Flavour::Elf, args).ok()?).ok()?;
        drop(gate);
        let exit = child.wait();
        Some(stop.check().and_then(|()| {
            Ok((exit, Printed { stdout: logs[0].read()?, stderr: logs[1].read()? }))
        }))
    }
}
