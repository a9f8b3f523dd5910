//! The scheduler: a thread per local core, beside the cluster and other links.
//!
//! `queue` says what should run, `cores` whether it may, and claims keep two links from compiling
//! the same job. The calling thread hears from the cluster, watches claims and shows progress.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashSet;

use super::backend::{Attempt, Crash, Turn};
use super::cluster::Cluster;
use super::cores::{Cores, Permit};
use super::queue::{self, Queue, Share, State};
use super::{Ledger, Source};
use crate::sys::child::Stop;
use crate::sys::leases::Leases;
use crate::sys::threads::{lock, without_panic};
use crate::sys::{memory, signals};

/// How often locks held by other processes are tried again.
const TICK: Duration = Duration::from_millis(10);

pub(super) struct Board {
    pub queue: Queue,
    /// Jobs that the cluster may stop working on.
    pub finished_here: Vec<usize>,
    cores: Cores,
    stops: Vec<Stop>,
    crashed: HashSet<usize>,
    /// A worker has been asked to give its core to another link.
    is_yielding: bool,
    error: Option<anyhow::Error>,
}

impl Board {
    fn is_over(&self) -> bool {
        self.error.is_some() || self.queue.unfinished() == 0
    }
}

pub(super) struct Scheduler<'a> {
    pub ledger: &'a Ledger<'a>,
    board: Mutex<Board>,
    changed: Condvar,
    /// Held by the one idle worker that looks for a turn, so that many idle ones cost nothing.
    seeker: Mutex<()>,
    claims: Option<Leases>,
    /// After this, a job that another link has claimed is compiled here too.
    claims_expire: Instant,
    pub news: mpsc::Sender<Option<super::cluster::Reply>>,
}

pub fn run(ledger: &Ledger) -> Result<()> {
    let (means, open) = (ledger.means, ledger.open_jobs());
    let (total, count) = (open.len(), means.local_jobs.min(open.len()));
    let budget = means.memory.unwrap_or_else(memory::available);
    let queue = Queue::new(
        queue::expected_costs(ledger.jobs),
        open,
        count,
        ledger.backend.overheads(),
        budget,
    );
    let patience =
        |least: f64| Duration::from_secs_f64((4.0 * queue.remaining_seconds()).max(least).min(1e6));
    let (cores, claims_expire) =
        (Cores::new(means.local_jobs, patience(1.0)), Instant::now() + patience(30.0));
    let board = Board {
        queue,
        finished_here: Vec::new(),
        cores,
        stops: vec![Stop::default(); count],
        crashed: HashSet::default(),
        is_yielding: false,
        error: None,
    };
    let (news, replies) = mpsc::channel();
    let scheduler = Scheduler {
        ledger,
        board: Mutex::new(board),
        changed: Condvar::new(),
        seeker: Mutex::new(()),
        claims: means.cache.claims().map(Leases::new),
        claims_expire,
        news,
    };
    let mut cluster = Cluster::new(&scheduler, count);
    thread::scope(|scope| {
        let scheduler = &scheduler;
        scheduler.guarded(|| {
            for worker in 0..count {
                let work = move || scheduler.guarded(|| scheduler.work(worker));
                thread::Builder::new()
                    .spawn_scoped(scope, work)
                    .context("cannot start a thread")?;
            }
            while !scheduler.board().is_over() {
                let wait = if cluster.submit_next()? { Duration::ZERO } else { TICK };
                if let Ok(Some(reply)) = replies.recv_timeout(wait) {
                    cluster.receive(reply)?;
                }
                cluster.cancel_finished();
                scheduler.board().cores.renew();
                scheduler.claims.iter().for_each(Leases::renew);
                if !wait.is_zero() {
                    scheduler.watch_claims()?;
                    means
                        .timeline
                        .show_progress(total - scheduler.board().queue.unfinished(), total);
                }
                ensure!(signals::received().is_none(), "interrupted");
            }
            Ok(())
        });
    });
    cluster.cancel_finished();
    scheduler.board().error.take().map_or(Ok(()), Err)
}

impl Scheduler<'_> {
    pub fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.board)
    }

    /// An error or a panic on one thread stops them all.
    fn guarded(&self, work: impl FnOnce() -> Result<()>) {
        if let Err(error) = without_panic(work) {
            let mut board = self.board();
            board.error.get_or_insert(error);
            board.stops.iter().for_each(Stop::raise);
        }
        self.changed.notify_all();
        let _ = self.news.send(None);
    }

    /// Moves a job on, and stops a worker that was running it and has nothing else.
    pub fn set(&self, job: usize, state: State) {
        let mut board = self.board();
        if let Some(worker) =
            board.queue.set(job, state).filter(|&worker| !board.queue.has_jobs(worker))
        {
            board.stops[worker].raise();
        }
        self.unclaim(job);
        self.changed.notify_all();
    }

    fn claim_number(&self, job: usize) -> Option<(&Leases, u64)> {
        Some((self.claims.as_ref()?, self.ledger.jobs[job].keys.all().next()?.prefix()))
    }

    /// Returns whether this link should compile the job. If not, it is done or claimed.
    pub fn claim(&self, job: usize) -> Result<bool> {
        let is_ours = self.claim_number(job).is_none_or(|(claims, number)| claims.try_take(number));
        let state = if self.ledger.take_cached(job, Source::OtherLink)? {
            State::Done
        } else if is_ours || Instant::now() >= self.claims_expire {
            return Ok(true);
        } else {
            State::Claimed
        };
        self.set(job, state);
        Ok(false)
    }

    fn unclaim(&self, job: usize) {
        self.claim_number(job).inspect(|(claims, number)| claims.release(*number));
    }

    fn watch_claims(&self) -> Result<()> {
        // Testing a lock walks all of the file's locks, so a long list is sampled at both ends.
        const SAMPLE: usize = 32;
        let claimed: Vec<usize> = self.board().queue.jobs_in(State::Claimed).collect();
        let is_held = |job: usize| {
            self.claim_number(job).is_some_and(|(claims, number)| claims.is_held_by_another(number))
        };
        let ends = claimed
            .iter()
            .enumerate()
            .filter(|(at, _)| *at < SAMPLE || at + SAMPLE >= claimed.len());
        for (_, &job) in
            ends.filter(|(_, job)| !is_held(**job) || Instant::now() >= self.claims_expire)
        {
            let is_done = self.ledger.take_cached(job, Source::OtherLink)?;
            self.set(job, if is_done { State::Done } else { State::Pending });
        }
        Ok(())
    }

    fn work(&self, worker: usize) -> Result<()> {
        while let Some((share, permit, stop)) = self.next_turn(worker) {
            let result = self.take_turn(worker, share, &stop);
            let mut board = self.board();
            board.queue.release(worker).into_iter().for_each(|job| self.unclaim(job));
            board.cores.give_back(permit);
            board.is_yielding = false;
            self.changed.notify_all();
            // Being stopped makes a turn fail, and is no fault.
            result.or_else(|error| {
                if stop.is_raised() && error.is::<crate::sys::child::Stopped>() {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        }
        Ok(())
    }

    fn next_turn(&self, worker: usize) -> Option<(Share, Permit, Stop)> {
        let _seeking = lock(&self.seeker);
        let mut board = self.board();
        while !board.is_over() && signals::received().is_none() {
            let free_memory =
                || if self.ledger.means.memory.is_some() { u64::MAX } else { memory::available() };
            match board.queue.propose(board.cores.are_scarce(), free_memory) {
                None => board.cores.stop_asking(),
                Some(share) => {
                    if let Some(permit) = board.cores.try_take() {
                        board.queue.assign(worker, &share.jobs);
                        board.stops[worker] = Stop::default();
                        return Some((share, permit, board.stops[worker].clone()));
                    }
                }
            }
            board =
                self.changed.wait_timeout(board, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    fn take_turn(&self, worker: usize, share: Share, stop: &Stop) -> Result<()> {
        let mut jobs = Vec::new();
        for job in share.jobs {
            jobs.extend(self.claim(job)?.then_some(job));
        }
        if jobs.is_empty() {
            return Ok(());
        }
        let folder =
            tempfile::Builder::new().prefix("job").tempdir_in(self.ledger.means.scratch)?;
        let (mut start, mut reports) = (Instant::now(), 0);
        let mut report = |job: usize, attempt: Attempt| {
            start = self.ledger.note_run(job, format!("local {}", worker + 1), start);
            reports += 1;
            self.record(job, attempt, share.is_retry)?;
            let mut board = self.board();
            let yields = !board.is_yielding && board.cores.should_yield();
            board.is_yielding |= yields;
            Ok(board.queue.has_jobs(worker) && !yields)
        };
        let mut turn = Turn {
            jobs: &jobs,
            is_retry: share.is_retry,
            folder: folder.path(),
            stop,
            report: &mut report,
        };
        self.ledger.backend.run(&mut turn)?;
        ensure!(reports > 0 || stop.is_raised(), "a back end ended without a result");
        Ok(())
    }

    fn record(&self, job: usize, attempt: Attempt, is_retry: bool) -> Result<()> {
        let state = match attempt {
            Attempt::Built(product) => {
                self.board().queue.learn(job, product.cost.seconds);
                self.ledger.take_built(job, product, Source::Local)?;
                State::Done
            }
            Attempt::Unclear if is_retry => {
                bail!("only plain lld can tell how {} ends", self.ledger.jobs[job].name)
            }
            Attempt::Unclear => State::Retry { is_exclusive: false },
            // Most often the kernel wanted its memory back.
            Attempt::Crashed(crash) if self.board().crashed.insert(job) => {
                if crash.signal != libc::SIGKILL {
                    self.ledger
                        .means
                        .timeline
                        .warn(format!("{}\nTrying it again.", self.describe(job, &crash)));
                }
                State::Retry { is_exclusive: true }
            }
            Attempt::Crashed(crash) => {
                let message = format!("relto: error: {}\n", self.describe(job, &crash));
                self.fail(job, [crash.printed, message.into()].concat(), true)?
            }
            Attempt::Failed(printed) => self.fail(job, printed, false)?,
        };
        self.set(job, state);
        self.board().finished_here.extend((state == State::Done).then_some(job));
        Ok(())
    }

    /// An input that changed would explain a failure, so that is reported first.
    fn fail(&self, job: usize, printed: Vec<u8>, has_crashed: bool) -> Result<State> {
        self.ledger.backend.check_inputs(job)?;
        // Plain lld needs no temporary files, and may well succeed.
        let says = |cause: &&str| memchr::memmem::find(&printed, cause.as_bytes()).is_some();
        if let Some(cause) =
            ["No space left on device", "Disk quota exceeded"].into_iter().find(says)
        {
            bail!("a back end cannot write in {}: {cause}", self.ledger.means.scratch.display());
        }
        self.ledger.take_failure(job, printed, Source::Local, has_crashed);
        Ok(State::Done)
    }

    fn describe(&self, job: usize, crash: &Crash) -> String {
        let (name, signal) = (&self.ledger.jobs[job].name, signals::name(crash.signal));
        let hint = if crash.signal == libc::SIGKILL { ", perhaps for want of memory" } else { "" };
        format!(
            "the back end for {name} died of {signal}{hint}. To reproduce it:\n  {}",
            crash.command
        )
    }
}
