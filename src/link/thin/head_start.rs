//! Starts compiling an edited module while lld is still busy with the thin link.
//!
//! After a typical edit, that one module is the critical path and the other cores are idle. Its job
//! is not known until the thin link ends, but a second lld can work it out at the same time.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::backend::ThinBackend;
use crate::exec::backend::{Attempt, Backend, Overheads, Place, Turn};
use crate::exec::{self, steps};
use crate::job::portable::Portable;
use crate::job::product::Product;
use crate::job::{Cost, Job};
use crate::link::Link;
use crate::lld::diagnostics;
use crate::settings::{Backend as Choice, Partitions};
use crate::sys::child::Stop;
use crate::sys::folders::joined;
use crate::sys::threads::lock;
use crate::thin::modules::Modules;
use crate::thin::plan::Task;

/// With fewer modules, the thin link ends before a second lld has started.
const FEWEST_MODULES: usize = 32;
/// A second thin link is worth it if the module takes a second for every so many bytes of bitcode.
const BYTES_PER_SECOND: f64 = 150e6;

/// What lld printed and how long it took, if it succeeded.
type Run = JoinHandle<Option<(Vec<u8>, f64)>>;

pub struct HeadStart {
    file: usize,
    object: PathBuf,
    stop: Stop,
    run: Mutex<Option<Run>>,
}

impl HeadStart {
    pub fn try_to_begin(link: &Link, modules: &Modules, is_late: &AtomicBool) -> Option<Self> {
        let (resources, files) = (&link.resources, modules.files);
        let is_plain = !link.command.has("dwo_dir opt-remarks-filename save-temps")
            && link.partitions == Partitions::Off;
        let is_local = link.settings.backend != Choice::Clang
            && resources.remote.is_none()
            && resources.distributor.is_none();
        if !is_plain || !is_local || files.len() < FEWEST_MODULES {
            return None;
        }
        let is_in_time = || !is_late.load(Ordering::Relaxed);
        let edited = (0..files.len()).take_while(|_| is_in_time()).filter_map(|file| {
            let (name, past) = (&files[file].name, resources.past());
            (past.content(name)? != modules.digest(file).ok()?)
                .then_some((file, past.cost(name)?.seconds))
        });
        let (file, seconds) = edited.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let bytes: u64 = files.iter().map(|file| file.slice.size()).sum();
        let id = &files[file].id;
        let selected = files
            .iter()
            .filter(|other| memchr::memmem::find(other.id.as_bytes(), id.as_bytes()).is_some());
        if seconds * BYTES_PER_SECOND < bytes as f64
            || selected.count() > 1
            || !is_in_time()
            || !exec::has_spare_core(resources.local_jobs)
        {
            return None;
        }

        let folder = link.folder("head-start").ok()?;
        let mut args = link.side_args("");
        args.extend([
            joined("--thinlto-single-module=", id),
            joined("--lto-obj-path=", folder.join("object")),
        ]);
        args.extend(["--threads=1".into(), "-o".into(), folder.join("out").into()]);
        let (command, stop) = (link.toolchain.lld(args, &folder).ok()?, Stop::default());
        let (object, its_stop, start) = (folder.join("object1"), stop.clone(), Instant::now());
        let run = thread::Builder::new().spawn(move || {
            let (exit, printed) = steps::run_logged(command, &folder, &its_stop).ok()?;
            exit.status.success().then(|| (printed, start.elapsed().as_secs_f64()))
        });
        Some(Self { file, object, stop, run: Mutex::new(Some(run.ok()?)) })
    }

    /// Makes its job look the costliest, so that the first core taken is the one it is using.
    pub fn put_first(&self, tasks: &[Task], jobs: &mut [Job]) {
        let longest = jobs
            .iter()
            .filter_map(|job| job.remembered)
            .map(|cost| cost.seconds)
            .fold(0.0, f64::max);
        let own = tasks.iter().zip(jobs).filter(|(task, _)| self.is_for(task));
        own.for_each(|(_, job)| {
            job.remembered = Some(Cost { seconds: longest.next_up(), peak_bytes: 0 })
        });
    }

    pub fn is_for(&self, task: &Task) -> bool {
        task.files[0] == self.file
    }

    pub fn abandon(&self) {
        self.stop.raise();
    }

    /// `None` if it failed, which a run in the usual way will then explain.
    fn product(&self, backend: &ThinBackend, stop: &Stop) -> Result<Option<Product>> {
        let Some(run) = lock(&self.run).take() else { return Ok(None) };
        while !run.is_finished() {
            stop.is_raised().then(|| self.abandon());
            thread::sleep(Duration::from_millis(1));
        }
        let Ok(Some((printed, seconds))) = run.join() else { return Ok(None) };
        backend.link.check_unchanged()?;
        Ok(fs::read(&self.object).ok().map(|object| Product {
            object,
            printed: diagnostics::without(&printed, backend.preamble),
            side_files: Vec::new(),
            cost: Cost {
                seconds: (seconds - backend.thin_link.seconds).max(seconds / 4.0),
                peak_bytes: 0,
            },
        }))
    }
}

impl Drop for HeadStart {
    fn drop(&mut self) {
        self.abandon();
        lock(&self.run).take().map(Run::join);
    }
}

/// The usual back end, but for the job that has a head start.
pub struct WithHeadStart<'a>(pub &'a ThinBackend<'a>, pub Option<&'a HeadStart>);

impl Backend for WithHeadStart<'_> {
    fn overheads(&self) -> Overheads {
        self.0.overheads()
    }

    fn run(&self, turn: &mut Turn) -> Result<()> {
        if let (Some(head_start), &[job]) = (self.1, turn.jobs)
            && head_start.is_for(&self.0.tasks[job])
            && let Some(product) = head_start.product(self.0, turn.stop)?
        {
            return (turn.report)(job, Attempt::Built(self.0.without_names(job, product)))
                .map(drop);
        }
        self.0.run(turn)
    }

    fn portable(&self, job: usize, place: Place) -> Result<Option<Portable>> {
        self.0.portable(job, place)
    }

    fn check_inputs(&self, job: usize) -> Result<()> {
        self.0.check_inputs(job)
    }
}
