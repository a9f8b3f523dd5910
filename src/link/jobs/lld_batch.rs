//! Uses lld as its own back end: one single-threaded process that compiles chosen modules.
//!
//! lld writes no object until all are done, except into its own cache. So each batch gets an empty
//! one, and a watch reports the objects as they land, in link order. Its messages go to a file in
//! the same folder, so the order of events also tells which module each belongs to.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashSet;
use relto_base::os::child::{Child, Exit, run_apart};
use relto_base::os::log::{Log, Printed};
use relto_base::os::watch::{Event, Watch};
use relto_base::paths::joined;
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::executor::{Attempt, Batch, Crash};
use relto_engine::job::JobId;
use relto_lld::diagnostics;
use relto_lld::flavour::Own;
use relto_lld::handoff::{ENTRY_PREFIX, UNOPENED};
use relto_lld::toolchain::Toolchain;

pub struct LldBatch<'a> {
    /// A whole command line but for the number of threads. It need name no output.
    pub args: Vec<OsString>,
    /// What lld will compile, in order: a job of the batch, or `None` for any other module.
    pub modules: Vec<Option<JobId>>,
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
    pub command_for: &'a dyn Fn(JobId) -> String,
}

impl LldBatch<'_> {
    pub fn run(&self, toolchain: &Toolchain, batch: &mut Batch) -> Result<()> {
        let are_apart =
            || (self.side_files)(0).iter().all(|file| !(self.side_files)(1).contains(file));
        let streams = self.can_stream && self.modules.len() > 1 && are_apart();
        match streams.then(|| Objects::watch(&batch.folder.join("objects")).ok()).flatten() {
            Some(watch) => self.stream(toolchain, batch, watch),
            None => self.run_whole(toolchain, batch),
        }
    }

    /// For a flavour that cannot be told which modules to compile. Its cache then has a file that
    /// cannot be opened for each of the `others`, so it compiles just `own`, and fails.
    pub fn run_by_entries(
        &self,
        toolchain: &Toolchain,
        batch: &mut Batch,
        own: &[&str],
        others: &HashSet<&str>,
    ) -> Result<()> {
        let folder = batch.folder.join("objects");
        let watch = Objects::watch(&folder).ok().filter(|_| self.can_stream && own.len() > 1);
        others.iter().try_for_each(|entry| symlink(UNOPENED, folder.join(entry)))?;
        if let Some(watch) = watch {
            return self.stream(toolchain, batch, watch);
        }
        let cache = toolchain.flavour.spell(&[Own::Cache(&folder), Own::NoPruning]);
        let (start, command) = (Instant::now(), self.command(toolchain, batch.folder, cache)?);
        let (exit, printed) = run_apart(command, batch.folder, batch.stop)?;
        (self.check_inputs)()?;
        let said = diagnostics::before_naming(&diagnostics::marked(printed), &folder);
        let said = diagnostics::without(&said, self.preamble);
        // With no other module, lld goes on to link, and may have more to say.
        let is_clear = said.is_empty() || own.len() == 1 && !others.is_empty();
        let has_error = memchr::memmem::find(&said, b"error").is_some();
        let cost = Cost { seconds: self.seconds_each(start), peak_bytes: 0 };
        for (&job, entry) in batch.jobs.iter().zip(own) {
            let attempt = match fs::read(folder.join(entry)) {
                Ok(object) if is_clear && !has_error => Attempt::Built(ActionResult {
                    object,
                    diagnostics: said.clone(),
                    side_files: Vec::new(),
                    cost,
                }),
                _ => self
                    .crash(job, &exit, said.clone())
                    .filter(|_| own.len() == 1)
                    .unwrap_or(Attempt::Unclear),
            };
            (batch.report)(job, attempt)?;
        }
        Ok(())
    }

    fn seconds_each(&self, start: Instant) -> f64 {
        let seconds = start.elapsed().as_secs_f64();
        (seconds - self.start_seconds).max(seconds / 10.0) / self.modules.len() as f64
    }

    fn command(
        &self,
        toolchain: &Toolchain,
        folder: &Path,
        destination: Vec<OsString>,
    ) -> Result<std::process::Command> {
        let own = [Own::Output(&folder.join("out")), Own::Jobs(1), Own::Threads(1)];
        toolchain
            .lld([self.args.clone(), destination, toolchain.flavour.spell(&own)].concat(), folder)
    }

    fn crash(&self, job: JobId, exit: &Exit, diagnostics: Vec<u8>) -> Option<Attempt> {
        exit.status.signal().map(|signal| {
            Attempt::Crashed(Crash { signal, command: (self.command_for)(job), diagnostics })
        })
    }

    fn run_whole(&self, toolchain: &Toolchain, batch: &mut Batch) -> Result<()> {
        let (start, objects) = (Instant::now(), batch.folder.join("object"));
        let command =
            self.command(toolchain, batch.folder, vec![joined("--lto-obj-path=", &objects)])?;
        let (exit, printed) = run_apart(command, batch.folder, batch.stop)?;
        (self.check_inputs)()?;
        let diagnostics = diagnostics::without(&diagnostics::marked(printed), self.preamble);
        let is_alone = batch.jobs.len() == 1;
        let seconds = self.seconds_each(start);
        for (position, job) in
            self.modules.iter().enumerate().filter_map(|(position, job)| Some((position, (*job)?)))
        {
            let attempt = match (exit.status.success(), is_alone) {
                (true, _) if is_alone || diagnostics.is_empty() => Attempt::Built(ActionResult {
                    object: fs::read(joined(&objects, (position + 1).to_string()))
                        .unwrap_or_default(),
                    diagnostics: diagnostics.clone(),
                    side_files: self.read_side_files(position),
                    cost: Cost { seconds, peak_bytes: 0 },
                }),
                (false, true) => self
                    .crash(job, &exit, diagnostics.clone())
                    .unwrap_or(Attempt::Failed(diagnostics.clone())),
                _ => Attempt::Unclear,
            };
            (batch.report)(job, attempt)?;
        }
        Ok(())
    }

    fn read_side_files(&self, position: usize) -> Vec<Option<Vec<u8>>> {
        (self.side_files)(position).iter().map(|path| fs::read(path).ok()).collect()
    }

    /// They are complete a moment after the object: when lld starts the next module's, or exits.
    fn await_side_files(
        &self,
        position: usize,
        watch: &mut Objects,
        lifeline: &std::io::PipeReader,
    ) -> Result<bool> {
        const TICK: Duration = Duration::from_micros(250);
        const MOST_TICKS: usize = 20_000;
        if (self.side_files)(position).is_empty() {
            return Ok(true);
        }
        if position + 1 == self.modules.len() {
            return Ok(watch.next_object(lifeline)?.is_none());
        }
        let next = (self.side_files)(position + 1);
        let has_started = |_| {
            next.iter().any(|file| file.exists()) || {
                thread::sleep(TICK);
                false
            }
        };
        Ok((0..MOST_TICKS).any(has_started))
    }

    fn stream(&self, toolchain: &Toolchain, batch: &mut Batch, mut watch: Objects) -> Result<()> {
        let cache = toolchain.flavour.spell(&[Own::Cache(&watch.folder), Own::NoPruning]);
        let (mut command, stdout) =
            (self.command(toolchain, batch.folder, cache)?, Log::new(batch.folder)?);
        // Its input is one end of a pipe, only so that the other end tells when it has exited.
        let (lifeline, theirs) = std::io::pipe()?;
        let log = || File::options().append(true).open(watch.folder.join(LOG));
        command.stdin(Stdio::from(theirs)).stdout(stdout.writer()?).stderr(log()?);
        let child = Child::spawn(command, batch.stop)?;
        let (mut start, mut spent) = (Instant::now(), self.start_seconds);
        for (position, &job) in self.modules.iter().enumerate() {
            let Some((path, diagnostics)) = watch.next_object(&lifeline)? else {
                let exit = child.wait();
                batch.stop.check()?;
                let Some(job) = self.modules[position..].iter().find_map(|&job| job) else {
                    return Ok(());
                };
                return (batch.report)(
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
            // The order of events does not tell whose remarks those are.
            if !diagnostics::without(
                &diagnostics::marked(Printed { stdout: stdout.read()?, stderr: Vec::new() }),
                self.preamble,
            )
            .is_empty()
            {
                return (batch.report)(job, Attempt::Unclear).map(drop);
            }
            let diagnostics = diagnostics.map(|diagnostics| {
                if position == 0 {
                    diagnostics::without(&diagnostics, self.preamble)
                } else {
                    diagnostics
                }
            });
            // An error does not stop lld from writing the object. Only its exit code would tell.
            let attempt = match diagnostics
                .map(|diagnostics| diagnostics::before_naming(&diagnostics, &watch.folder))
                .filter(|diagnostics| memchr::memmem::find(diagnostics, b"error").is_none())
            {
                Some(_) if !self.await_side_files(position, &mut watch, &lifeline)? => {
                    Attempt::Unclear
                }
                Some(diagnostics) => Attempt::Built(ActionResult {
                    object: fs::read(&path)?,
                    diagnostics,
                    side_files: self.read_side_files(position),
                    cost,
                }),
                None => Attempt::Unclear,
            };
            if !(batch.report)(job, attempt)? {
                break;
            }
        }
        Ok(())
    }
}

const LOG: &str = "log";

/// Those that land in a batch's cache folder.
struct Objects {
    folder: PathBuf,
    watch: Watch,
    events: VecDeque<Event>,
    log: File,
    /// The last text read may have held the start of the next module's.
    is_tangled: bool,
}

impl Objects {
    fn watch(folder: &Path) -> Result<Self> {
        fs::create_dir(folder)?;
        File::create(folder.join(LOG))?;
        Ok(Self {
            folder: folder.into(),
            watch: Watch::with_log(folder, &folder.join(LOG))?,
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
                Some(Event::Logged) => has_printed = true,
                Some(Event::Read(_)) => {}
                Some(Event::Arrived(name)) => {
                    return Ok(Some((
                        self.folder.join(name),
                        if has_printed { self.text()? } else { Some(Vec::new()) },
                    )));
                }
                None => {
                    let has_exited = self.watch.wait(lifeline)?;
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
        let runs_on = self.events.contains(&Event::Logged) || !text.ends_with(b"\n");
        let was_tangled = std::mem::replace(&mut self.is_tangled, runs_on);
        Ok((!runs_on && !was_tangled).then_some(text))
    }

    fn collect(&mut self) -> Result<()> {
        let is_wanted = |event: &Event| match event {
            Event::Arrived(name) => name.as_encoded_bytes().starts_with(ENTRY_PREFIX.as_bytes()),
            Event::Logged | Event::Read(_) => true,
        };
        self.events.extend(self.watch.events()?.into_iter().filter(is_wanted));
        Ok(())
    }
}
