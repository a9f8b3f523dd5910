//! The real link: lld, stopped at the moment it hands its jobs to a distributor.
//!
//! That distributor is relto again. It only passes the job file's path up through lld's standard
//! input, a socket, and waits to hear that the objects are in place.

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use relto_base::os::child::{Child, Ids, Stop};
use relto_base::os::log::Log;
use relto_base::os::range_lock::RangeLocks;
use relto_base::os::{files, glibc, memory, process, signals};
use relto_base::paths::{folder_of, joined, path_of};
use relto_base::trace::{self, phase};

use crate::command::CommandLine;
use crate::diagnostics::{self, Style};
use crate::dtlto::{self, Plan};
use crate::error::{Died, Refused};
use crate::linker::Linker;
use crate::names::Names;
use crate::options::{Effect, Opt};
use crate::scratch;

pub const FLAG: &str = "--relto-hand-off";
const GO_ON: u8 = b'y';

/// The distributor's whole life.
pub fn act_as_distributor(jobs: &Path) -> Result<bool> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.write_all(&[jobs.as_os_str().as_bytes(), &[0]].concat())?;
    let mut answer = [0];
    Ok(socket.read_exact(&mut answer).is_ok() && answer == [GO_ON])
}

/// Who removes the files that lld makes for its distributor.
#[derive(Clone, Copy, PartialEq)]
pub enum Cleaner {
    Nobody,
    Lld,
    /// lld lists them in time that grows with the square of their number, unless it is to keep them.
    /// But then it also keeps the names of values, so this is for links with no Full LTO part.
    Relto,
}

impl Cleaner {
    /// With fewer modules, lld's time does not show.
    pub const MANY_MODULES: usize = 1000;
}

pub struct DtltoSession<'a> {
    command: &'a CommandLine,
    child: Option<Child>,
    pub pid: u32,
    started_at: SystemTime,
    socket: UnixStream,
    /// Standard output, then standard error.
    logs: [Log; 2],
    /// What lld had printed to standard error by the hand-off.
    pub preamble: Vec<u8>,
    cleaner: Cleaner,
    _ids: Option<Arc<Ids>>,
}

/// lld names its files beside the output by its process id, and writes through whatever has such a
/// name. So it must have an id that no other link is using there, and under which nothing is left.
fn ids_beside(output: &Path) -> Option<Ids> {
    let files = fs::read_dir(folder_of(output)).ok()?.flatten();
    let in_use =
        files.filter_map(|file| dtlto::maker_of(&file.file_name().to_string_lossy())).collect();
    Some(Ids { locks: RangeLocks(fs::File::open(folder_of(output)).ok()?), in_use })
}

impl<'a> DtltoSession<'a> {
    /// In a first link lld mostly waits, holding its memory, and so is told to hold less.
    pub fn start(
        linker: Linker<'a>,
        mut args: Vec<OsString>,
        cleaner: Cleaner,
        is_first_link: bool,
    ) -> Result<Self> {
        // The file itself may be replaced while this runs.
        let own = Some(process::program_of(std::process::id())).filter(|own| own.exists());
        args.push(joined("--thinlto-distributor=", own.map_or_else(std::env::current_exe, Ok)?));
        args.push(format!("--thinlto-distributor-arg={FLAG}").into());
        // No back end runs in this lld, so it has no imports to save.
        args.extend((cleaner == Cleaner::Relto).then(|| "--save-temps=import".into()));
        args.extend(Style::of(linker.command).has_colour.then(|| "--color-diagnostics".into()));
        let logs = [Log::new(linker.scratch.path())?, Log::new(linker.scratch.path())?];
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = linker.toolchain.lld(args, linker.scratch.path())?;
        if is_first_link {
            glibc::spare_memory(&mut command);
        }
        command.stdin(OwnedFd::from(theirs)).stdout(logs[0].writer()?).stderr(logs[1].writer()?);
        let (started_at, ids) =
            (SystemTime::now(), ids_beside(linker.command.output()).map(Arc::new));
        let child = Child::spawn_with_id(command, &Stop::gentle(), ids.clone())?;
        if cleaner != Cleaner::Nobody {
            linker.scratch.sweep_if_killed(linker.command.output(), child.id());
        }
        Ok(Self {
            command: linker.command,
            pid: child.id(),
            child: Some(child),
            started_at,
            socket,
            logs,
            preamble: Vec::new(),
            cleaner,
            _ids: ids,
        })
    }

    /// `None` if lld has ended without any.
    pub fn wait_for_jobs(&mut self) -> Result<Option<Plan>> {
        let mut path = Vec::new();
        BufReader::new(&self.socket).read_until(0, &mut path)?;
        self.preamble = self.logs[1].read()?;
        // After some errors lld goes on without the module, and the fault may be its distributor's alone.
        ensure!(
            memchr::memmem::find(&self.preamble, b"error: ").is_none(),
            Refused::with(&self.preamble)
        );
        path.strip_suffix(&[0]).map(|path| Plan::read(path_of(path))).transpose()
    }

    /// The seconds and the memory that another lld would need to get this far. On a busy machine,
    /// the clock overstates it.
    pub fn cost(&self) -> (f64, u64) {
        let waited = self.started_at.elapsed().unwrap_or_default().as_secs_f64();
        let seconds = process::cpu_seconds(self.pid).filter(|&used| used > 0.0).unwrap_or(waited);
        (seconds, memory::peak_of(self.pid))
    }

    /// For an lld that needed no distributor.
    pub fn accept_as_is(mut self, names: &Names) -> Result<()> {
        let has_linked = self.child.take().is_some_and(|child| child.wait().status.success());
        ensure!(has_linked, Refused::with(&self.preamble));
        self.replay(names, &[])
    }

    /// Lets lld write the output, unless a back end failed, and prints what plain lld would have.
    /// Returns the exit code.
    pub fn finish(mut self, names: &Names, back_ends: &[u8], has_failed: bool) -> Result<i32> {
        let (diagnostics, is_fatal) = Style::of(self.command).apply(back_ends);
        let child = self.child.take().context("lld has ended")?;
        if is_fatal || has_failed {
            drop(child);
            return self.replay(names, &diagnostics).map(|()| 1);
        }
        let exit = phase("final link", || {
            let _ = self.socket.write_all(&[GO_ON]);
            child.wait()
        });
        ensure!(signals::received().is_none(), "interrupted");
        self.replay(names, &diagnostics)?;
        if let Some(signal) = exit.status.signal() {
            // lld writes its output through a mapping.
            let hint = if signal == signals::SIGBUS { "; is the output's disk full?" } else { "" };
            bail!(Died { signal: signals::name(signal), hint });
        }
        // lld has removed its own, and a large folder is slow to list.
        if self.cleaner == Cleaner::Lld && exit.status.success() {
            self.cleaner = Cleaner::Nobody;
        }
        Ok(exit.status.code().unwrap_or(1))
    }

    fn replay(&self, names: &Names, back_ends: &[u8]) -> Result<()> {
        for option in Opt::with_effect(Effect::Listing) {
            let Some(path) = self.command.path(option) else { continue };
            let is_own_file = !files::is_special(path) && path.is_file();
            if is_own_file && !names.is_empty() {
                let text = fs::read(path)?;
                let restored = if option == Opt::DependencyFile {
                    names.restore_in_makefile(&text)
                } else {
                    names.restore(&text)
                }?;
                if restored != text {
                    files::write(path, &restored)?;
                }
            }
        }
        let [stdout, stderr] = self.logs.each_ref().map(Log::read);
        let (stdout, stderr) = (stdout?, stderr?);
        let (before, after) = stderr.split_at(self.preamble.len().min(stderr.len()));
        let mut stderr = before.to_vec();
        [back_ends, after].iter().for_each(|more| diagnostics::append(&mut stderr, more));
        let stderr = names.restore(&stderr)?;
        let _ =
            io::stdout().write_all(&names.restore(&stdout)?).and_then(|()| io::stdout().flush());
        trace::relay(&stderr);
        Ok(())
    }
}

impl Drop for DtltoSession<'_> {
    fn drop(&mut self) {
        drop(self.child.take());
        if self.cleaner != Cleaner::Nobody {
            scratch::sweep(self.command.output(), self.pid, self.started_at);
        }
    }
}
