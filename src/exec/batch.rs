//! Uses lld as its own back end: one single-threaded process that compiles chosen modules.
//!
//! lld writes no object until all are done, except into its own cache. So each batch gets an empty
//! one, and inotify reports the objects as they land, in link order. Its messages go to a file in
//! the same folder, so the order of events also tells which module each belongs to.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, bail};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::backend::{Attempt, Crash, Turn};
use super::steps::run_logged;
use crate::job::Cost;
use crate::job::product::Product;
use crate::lld::diagnostics;
use crate::lld::toolchain::Toolchain;
use crate::sys::child::{Child, Exit};
use crate::sys::folders::{joined, path_of};

pub struct Batch<'a> {
    /// A whole command line but for the number of threads. It need name no output.
    pub args: Vec<OsString>,
    /// What lld will compile, in order: a job of the turn, or `None` for any other module.
    pub modules: Vec<Option<usize>>,
    /// Whether each module has a hash of its own. lld caches no others.
    pub can_stream: bool,
    /// What lld prints before any back end starts.
    pub preamble: &'a [u8],
    pub start_seconds: f64,
    /// The side files of the module at a position.
    pub side_files: &'a dyn Fn(usize) -> Vec<PathBuf>,
    /// Fails if any input of the link has changed.
    pub check_inputs: &'a dyn Fn() -> Result<()>,
    /// A command that reproduces a job's crash.
    pub command_for: &'a dyn Fn(usize) -> String,
}

impl Batch<'_> {
    pub fn run(&self, toolchain: &Toolchain, turn: &mut Turn) -> Result<()> {
        // Side files are complete only some time after the object.
        let streams = self.can_stream && self.modules.len() > 1 && (self.side_files)(0).is_empty();
        match streams.then(|| Watch::new(&turn.folder.join("objects")).ok()).flatten() {
            Some(watch) => self.stream(toolchain, turn, watch),
            None => self.run_whole(toolchain, turn),
        }
    }

    fn command(
        &self,
        toolchain: &Toolchain,
        folder: &Path,
        destination: OsString,
    ) -> Result<std::process::Command> {
        let output = ["-o".into(), folder.join("out").into()];
        let own = [destination, "--thinlto-jobs=1".into(), "--threads=1".into()];
        toolchain.lld(output.into_iter().chain(self.args.clone()).chain(own).collect(), folder)
    }

    fn crash(&self, job: usize, exit: &Exit, printed: Vec<u8>) -> Option<Attempt> {
        exit.status.signal().map(|signal| {
            Attempt::Crashed(Crash { signal, command: (self.command_for)(job), printed })
        })
    }

    fn run_whole(&self, toolchain: &Toolchain, turn: &mut Turn) -> Result<()> {
        let (start, objects) = (Instant::now(), turn.folder.join("object"));
        let command = self.command(toolchain, turn.folder, joined("--lto-obj-path=", &objects))?;
        let (exit, printed) = run_logged(command, turn.folder, turn.stop)?;
        (self.check_inputs)()?;
        let printed = diagnostics::without(&printed, self.preamble);
        let is_alone = turn.jobs.len() == 1;
        let seconds = start.elapsed().as_secs_f64();
        let seconds =
            (seconds - self.start_seconds).max(seconds / 10.0) / self.modules.len() as f64;
        for (position, job) in
            self.modules.iter().enumerate().filter_map(|(position, job)| Some((position, (*job)?)))
        {
            let attempt = match (exit.status.success(), is_alone) {
                (true, _) if is_alone || printed.is_empty() => Attempt::Built(Product {
                    object: fs::read(joined(&objects, (position + 1).to_string()))
                        .unwrap_or_default(),
                    printed: printed.clone(),
                    side_files: (self.side_files)(position)
                        .iter()
                        .map(|path| fs::read(path).ok())
                        .collect(),
                    cost: Cost { seconds, peak_bytes: 0 },
                }),
                (false, true) => self
                    .crash(job, &exit, printed.clone())
                    .unwrap_or(Attempt::Failed(printed.clone())),
                _ => Attempt::Unclear,
            };
            (turn.report)(job, attempt)?;
        }
        Ok(())
    }

    fn stream(&self, toolchain: &Toolchain, turn: &mut Turn, mut watch: Watch) -> Result<()> {
        let mut command =
            self.command(toolchain, turn.folder, joined("--thinlto-cache-dir=", &watch.folder))?;
        // Its input is one end of a pipe, only so that the other end tells when it has exited.
        let (lifeline, theirs) = std::io::pipe()?;
        let log = || File::options().append(true).open(watch.folder.join(LOG));
        command.arg("--thinlto-cache-policy=prune_after=0s:cache_size=0%:cache_size_files=0");
        command.stdin(Stdio::from(theirs)).stdout(log()?).stderr(log()?);
        let child = Child::spawn(command, turn.stop)?;
        let (mut start, mut spent) = (Instant::now(), self.start_seconds);
        for (position, &job) in self.modules.iter().enumerate() {
            let Some((path, printed)) = watch.next_object(&lifeline)? else {
                let exit = child.wait();
                turn.stop.check()?;
                let Some(job) = self.modules[position..].iter().find_map(|&job| job) else {
                    return Ok(());
                };
                return (turn.report)(
                    job,
                    self.crash(job, &exit, Vec::new()).unwrap_or(Attempt::Unclear),
                )
                .map(drop);
            };
            let seconds = std::mem::replace(&mut start, Instant::now()).elapsed().as_secs_f64();
            let cost = Cost {
                seconds: (seconds - std::mem::take(&mut spent)).max(seconds / 10.0),
                peak_bytes: 0,
            };
            if position == 0 {
                (self.check_inputs)()?;
            }
            let Some(job) = job else { continue };
            let printed = printed.map(|printed| {
                if position == 0 { diagnostics::without(&printed, self.preamble) } else { printed }
            });
            // An error does not stop lld from writing the object. Only its exit code would tell.
            let attempt =
                match printed.filter(|printed| memchr::memmem::find(printed, b"error").is_none()) {
                    Some(printed) => Attempt::Built(Product {
                        object: fs::read(&path)?,
                        printed,
                        side_files: Vec::new(),
                        cost,
                    }),
                    None => Attempt::Unclear,
                };
            if !(turn.report)(job, attempt)? {
                break;
            }
        }
        Ok(())
    }
}

const LOG: &str = "log";

enum Event {
    Printed,
    Object(PathBuf),
}

struct Watch {
    folder: PathBuf,
    inotify: OwnedFd,
    events: VecDeque<Event>,
    log: File,
    /// The last text read may have held the start of the next module's.
    is_tangled: bool,
}

impl Watch {
    fn new(folder: &Path) -> Result<Self> {
        fs::create_dir(folder)?;
        File::create(folder.join(LOG))?;
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&inotify, folder, WatchFlags::MOVED_TO)?;
        inotify::add_watch(&inotify, folder.join(LOG), WatchFlags::MODIFY)?;
        Ok(Self {
            folder: folder.into(),
            inotify,
            events: VecDeque::new(),
            log: File::open(folder.join(LOG))?,
            is_tangled: false,
        })
    }

    /// The next object with what its module printed, if that is certain; `None` once lld is gone.
    fn next_object(
        &mut self,
        lifeline: &std::io::PipeReader,
    ) -> Result<Option<(PathBuf, Option<Vec<u8>>)>> {
        let mut has_printed = false;
        loop {
            match self.events.pop_front() {
                Some(Event::Printed) => has_printed = true,
                Some(Event::Object(path)) => {
                    return Ok(Some((
                        path,
                        if has_printed { self.text()? } else { Some(Vec::new()) },
                    )));
                }
                None => {
                    let mut sources = [
                        PollFd::new(&self.inotify, PollFlags::IN),
                        PollFd::new(lifeline, PollFlags::IN),
                    ];
                    rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
                    let has_exited = !sources[1].revents().is_empty();
                    self.collect()?;
                    if has_exited && self.events.is_empty() {
                        return Ok(None);
                    }
                }
            }
        }
    }

    fn text(&mut self) -> Result<Option<Vec<u8>>> {
        let mut text = Vec::new();
        self.log.read_to_end(&mut text)?;
        self.collect()?;
        let runs_on = self.events.iter().any(|event| matches!(event, Event::Printed))
            || !text.ends_with(b"\n");
        let was_tangled = std::mem::replace(&mut self.is_tangled, runs_on);
        Ok((!runs_on && !was_tangled).then_some(text))
    }

    fn collect(&mut self) -> Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            match reader.next() {
                Err(Errno::AGAIN) => return Ok(()),
                Err(error) => return Err(error.into()),
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    bail!("lost track of a back end's objects")
                }
                Ok(event) => match event.file_name().map(|name| name.to_bytes()) {
                    Some(name) if name.starts_with(b"llvmcache-") => {
                        self.events.push_back(Event::Object(self.folder.join(path_of(name))))
                    }
                    Some(_) => {}
                    None => self.events.push_back(Event::Printed),
                },
            }
        }
    }
}
