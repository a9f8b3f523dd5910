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
use index_vec::IndexSlice;
use relto_base::os::child::{Stop, run_logged};
use relto_base::paths::joined;
use relto_base::threads::{self, lock};
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::exec::ExecContext;
use relto_engine::job::{Job, JobId};
use relto_engine::scheduler::has_spare_core;
use relto_lld::diagnostics;
use relto_lld::handoff::ThinLinkCost;
use relto_lld::linker::Linker;
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;
use relto_lto::thin::module::FileId;
use relto_lto::thin::task::Task;

use super::modules::Modules;
use crate::link::jobs::journal::Journal;
use crate::report::history::Past;
use crate::settings::{Backend, Partitions};

/// With fewer modules, the thin link ends before a second lld has started.
const FEWEST_MODULES: usize = 32;
/// A second thin link is worth it if the module takes a second for every so many bytes of bitcode.
const BYTES_PER_SECOND: f64 = 150e6;

/// What relto does with the time that the thin link takes.
pub struct Speculation<'a> {
    linker: Linker<'a>,
    local_jobs: usize,
    may_compile: bool,
}

impl<'a> Speculation<'a> {
    pub fn new(
        linker: Linker<'a>,
        exec: &ExecContext,
        backend: Backend,
        partitions: Partitions,
    ) -> Self {
        let is_plain =
            !linker.command.has_any([Opt::DwoDir, Opt::OptRemarksFilename, Opt::SaveTemps])
                && partitions == Partitions::Off;
        let is_local =
            backend != Backend::Clang && exec.shared_cache.is_none() && exec.distributor.is_none();
        Self { linker, local_jobs: exec.limits.local_jobs, may_compile: is_plain && is_local }
    }

    /// While `thin_link` runs, reads what the keys will need, and may begin a compile.
    pub fn beside<T>(
        &self,
        modules: &Modules,
        journal: &Journal,
        thin_link: impl FnOnce() -> T,
    ) -> (T, Option<SpeculativeCompile>) {
        let is_late = AtomicBool::new(false);
        thread::scope(|scope| {
            let loader = scope.spawn(|| {
                let compile = self.begin(modules, journal.past(), &is_late);
                modules.load_until(&is_late);
                // A second lld would repeat the Full LTO part of a mixed link.
                compile
                    .filter(|_| !modules.files.indices().any(|file| modules.has_full_summary(file)))
            });
            let result = thin_link();
            is_late.store(true, Ordering::Relaxed);
            (result, threads::join(loader))
        })
    }

    fn begin(
        &self,
        modules: &Modules,
        past: &Past,
        is_late: &AtomicBool,
    ) -> Option<SpeculativeCompile> {
        let files = Some(modules.files)
            .filter(|files| self.may_compile && files.len() >= FEWEST_MODULES)?;
        let is_in_time = || !is_late.load(Ordering::Relaxed);
        let edited = files.indices().take_while(|_| is_in_time()).filter_map(|file| {
            let name = &files[file].name;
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
            || !has_spare_core(self.local_jobs)
        {
            return None;
        }

        let folder = self.linker.scratch.folder("speculative").ok()?;
        let mut args = self.linker.side_args(&[]);
        args.extend([
            joined("--thinlto-single-module=", id),
            joined("--lto-obj-path=", folder.join("object")),
        ]);
        args.extend(["--threads=1".into(), "-o".into(), folder.join("out").into()]);
        let (command, stop) = (self.linker.toolchain.lld(args, &folder).ok()?, Stop::default());
        let (object, its_stop, start) = (folder.join("object1"), stop.clone(), Instant::now());
        let run = thread::Builder::new().spawn(move || {
            let (exit, diagnostics) = run_logged(command, &folder, &its_stop).ok()?;
            exit.status.success().then(|| (diagnostics, start.elapsed().as_secs_f64()))
        });
        Some(SpeculativeCompile { file, object, stop, run: Mutex::new(Some(run.ok()?)) })
    }
}

/// What lld printed and how long it took, if it succeeded.
type Run = JoinHandle<Option<(Vec<u8>, f64)>>;

pub struct SpeculativeCompile {
    file: FileId,
    object: PathBuf,
    stop: Stop,
    run: Mutex<Option<Run>>,
}

impl SpeculativeCompile {
    /// Makes its job look the costliest, so that the first core taken is the one it is using.
    pub fn put_first(
        &self,
        tasks: &IndexSlice<JobId, [Task]>,
        jobs: &mut IndexSlice<JobId, [Job]>,
    ) {
        let remembered = jobs.iter().filter_map(|job| job.remembered);
        let longest = remembered.map(|cost| cost.seconds).fold(0.0, f64::max);
        if let Some(job) = tasks.position(|task| self.is_for(task)) {
            jobs[job].remembered = Some(Cost { seconds: longest.next_up(), peak_bytes: 0 });
        }
    }

    pub fn is_for(&self, task: &Task) -> bool {
        task.own().file == self.file
    }

    pub fn abandon(&self) {
        self.stop.raise();
    }

    /// `None` if it failed, which a run in the usual way will then explain.
    pub fn result(
        &self,
        thin_link: &ThinLinkCost,
        stamps: Stamps,
        stop: &Stop,
    ) -> Result<Option<ActionResult>> {
        let Some(run) = lock(&self.run).take() else { return Ok(None) };
        while !run.is_finished() {
            stop.is_raised().then(|| self.abandon());
            thread::sleep(Duration::from_millis(1));
        }
        let Ok(Some((diagnostics, seconds))) = run.join() else { return Ok(None) };
        stamps.check_all()?;
        Ok(fs::read(&self.object).ok().map(|object| ActionResult {
            object,
            diagnostics: diagnostics::without(&diagnostics, &thin_link.preamble),
            side_files: Vec::new(),
            cost: Cost { seconds: (seconds - thin_link.seconds).max(seconds / 4.0), peak_bytes: 0 },
        }))
    }
}

impl Drop for SpeculativeCompile {
    fn drop(&mut self) {
        self.abandon();
        lock(&self.run).take().map(Run::join);
    }
}
