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
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use super::record::Record;
use super::{Link, janitor};
use crate::fatal::Fatal;
use crate::job::Cost;
use crate::lld::command::LISTINGS;
use crate::lld::dtlto::{self, Plan};
use crate::lld::names::Names;
use crate::lld::{diagnostics, toolchain};
use crate::sys::child::{Child, Ids, Stop};
use crate::sys::folders::{folder_of, joined, path_of};
use crate::sys::log::Log;
use crate::sys::range_lock::RangeLocks;
use crate::sys::{process, signals};

pub const FLAG: &str = "--relto-hand-off";
const GO_ON: u8 = b'y';

/// lld found fault with the link before LTO. Plain lld will say so in its own words.
#[derive(Debug)]
pub struct Refused(String);

impl Refused {
    pub fn with(printed: &[u8]) -> Self {
        let printed = String::from_utf8_lossy(printed);
        Self(
            printed
                .lines()
                .find_map(|line| line.split_once("error: "))
                .unwrap_or_default()
                .1
                .into(),
        )
    }
}

impl std::fmt::Display for Refused {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "lld stopped before any back end ran: {}", self.0)
    }
}

/// The distributor's whole life.
pub fn hand_off(jobs: &Path) -> Result<bool> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.write_all(&[jobs.as_os_str().as_bytes(), &[0]].concat())?;
    let mut answer = [0];
    Ok(socket.read_exact(&mut answer).is_ok() && answer == [GO_ON])
}

/// Who removes the files that lld makes for its distributor.
#[derive(Clone, Copy, PartialEq)]
pub enum Sweeper {
    Nobody,
    Lld,
    /// lld lists them in time that grows with the square of their number, unless it is to keep them.
    /// But then it also keeps the names of values, so this is for links with no Full LTO part.
    Relto,
}

impl Sweeper {
    /// With fewer modules, lld's time does not show.
    pub const MANY_MODULES: usize = 1000;
}

pub struct Paused<'a> {
    link: &'a Link<'a>,
    child: Option<Child>,
    pub pid: u32,
    started_at: SystemTime,
    socket: UnixStream,
    /// Standard output, then standard error.
    logs: [Log; 2],
    /// What lld had printed to standard error by the hand-off.
    pub preamble: Vec<u8>,
    sweeper: Sweeper,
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

impl<'a> Paused<'a> {
    pub fn start(link: &'a Link, mut args: Vec<OsString>, sweeper: Sweeper) -> Result<Self> {
        // The file itself may be replaced while this runs.
        let own = Some(PathBuf::from(format!("/proc/{}/exe", std::process::id())))
            .filter(|own| own.exists());
        args.push(joined("--thinlto-distributor=", own.map_or_else(std::env::current_exe, Ok)?));
        args.push(format!("--thinlto-distributor-arg={FLAG}").into());
        // No back end runs in this lld, so it has no imports to save.
        args.extend((sweeper == Sweeper::Relto).then(|| "--save-temps=import".into()));
        args.extend(link.style().has_colour.then(|| "--color-diagnostics".into()));
        let logs = [Log::new(link.scratch())?, Log::new(link.scratch())?];
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = link.toolchain.lld(args, link.scratch())?;
        // In a first link it mostly waits, holding its memory.
        if link.resources.is_first_link() {
            toolchain::spare_memory(&mut command);
        }
        command.stdin(OwnedFd::from(theirs)).stdout(logs[0].writer()?).stderr(logs[1].writer()?);
        let (started_at, ids) =
            (SystemTime::now(), ids_beside(link.command.output()).map(Arc::new));
        let child = Child::spawn_with_id(command, &Stop::gentle(), ids.clone())?;
        if sweeper != Sweeper::Nobody {
            link.resources.scratch.sweep_if_killed(link.command.output(), child.id());
        }
        Ok(Self {
            link,
            pid: child.id(),
            child: Some(child),
            started_at,
            socket,
            logs,
            preamble: Vec::new(),
            sweeper,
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
        // lld has read its inputs by now, and relto must be looking at the same ones.
        self.link.check_unchanged()?;
        path.strip_suffix(&[0]).map(|path| Plan::read(path_of(path))).transpose()
    }

    /// What it would cost another lld to get this far. On a busy machine, the clock overstates it.
    pub fn cost(&self) -> Cost {
        let waited = self.started_at.elapsed().unwrap_or_default().as_secs_f64();
        let seconds = process::cpu_seconds(self.pid).filter(|&used| used > 0.0).unwrap_or(waited);
        Cost { seconds, peak_bytes: crate::sys::memory::peak_of(&self.pid.to_string()) }
    }

    /// For an lld that needed no distributor.
    pub fn accept_as_is(mut self, names: &Names, reason: &str) -> Result<Record> {
        ensure!(
            self.child.take().is_some_and(|child| child.wait().status.success()),
            Refused::with(&self.preamble)
        );
        self.replay(names, &[])?;
        Ok(Record::passthrough(self.link.command.output(), reason.into()))
    }

    /// Lets lld write the output, unless a back end failed, and prints what plain lld would have.
    pub fn finish(mut self, names: &Names, record: &mut Record) -> Result<()> {
        let (printed, is_fatal) = self.link.style().apply(&record.printed);
        let child = self.child.take().context("lld has ended")?;
        if is_fatal || record.has_failed_job {
            drop(child);
            record.exit_code = 1;
            return self.replay(names, &printed);
        }
        let exit = self.link.timeline.phase("final link", || {
            let _ = self.socket.write_all(&[GO_ON]);
            child.wait()
        });
        ensure!(signals::received().is_none(), "interrupted");
        self.replay(names, &printed)?;
        if let Some(signal) = exit.status.signal() {
            // lld writes its output through a mapping.
            let hint = if signal == libc::SIGBUS { "; is the output's disk full?" } else { "" };
            bail!(Fatal(format!("ld.lld died of {}{hint}", signals::name(signal))));
        }
        // lld has removed its own, and a large folder is slow to list.
        if self.sweeper == Sweeper::Lld && exit.status.success() {
            self.sweeper = Sweeper::Nobody;
        }
        record.exit_code = exit.status.code().unwrap_or(1);
        Ok(())
    }

    fn replay(&self, names: &Names, back_ends: &[u8]) -> Result<()> {
        for (option, path) in
            LISTINGS.split(' ').filter_map(|option| Some((option, self.link.command.path(option)?)))
        {
            let is_own_file =
                !path.starts_with("/dev") && !path.starts_with("/proc") && path.is_file();
            if is_own_file && !names.is_empty() {
                let text = fs::read(path)?;
                let restored = if option == "dependency-file" {
                    names.restore_in_makefile(&text)
                } else {
                    names.restore(&text)
                }?;
                if restored != text {
                    fs::write(path, restored)
                        .with_context(|| format!("cannot write {}", path.display()))?;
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
        self.link.timeline.relay(&stderr);
        Ok(())
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        drop(self.child.take());
        if self.sweeper != Sweeper::Nobody {
            janitor::sweep(self.link.command.output(), self.pid, self.started_at);
        }
    }
}
