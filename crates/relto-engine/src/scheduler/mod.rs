//! The scheduler: a thread per local core, beside the cluster and other links.
//!
//! `queue` says what should run, `cores` whether it may, and claims keep two links from compiling
//! the same job. The calling thread hears from the cluster, watches claims and shows progress.

mod cluster;
mod cores;
mod queue;
mod state;
mod workers;

use std::sync::{Condvar, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use relto_base::os::child::Stop;
use relto_base::os::leases::Leases;
use relto_base::os::{memory, signals};
use relto_base::trace;

use self::cluster::Cluster;
use self::cores::Cores;
pub use self::cores::Reservation;
use self::queue::Queue;
pub use self::queue::guess_cost;
pub use self::state::Limits;
use self::state::{Scheduler, SchedulerState, TICK};
use crate::ledger::Ledger;
use crate::remote::{Execution, RemoteExecutor};

pub(crate) fn run(
    ledger: &Ledger,
    limits: Limits,
    remote: Option<(&dyn RemoteExecutor, Execution)>,
) -> Result<()> {
    let open = ledger.open_jobs();
    let (total, count) = (open.len(), limits.local_jobs.min(open.len()));
    let budget = limits.memory.unwrap_or_else(memory::available);
    let queue = Queue::new(
        queue::expected_costs(ledger.jobs),
        open,
        count,
        ledger.executor.overheads(),
        budget,
    );
    let patience =
        |least: f64| Duration::from_secs_f64((4.0 * queue.remaining_seconds()).max(least).min(1e6));
    let (cores, claims_expire) =
        (Cores::new(limits.local_jobs, patience(1.0)), Instant::now() + patience(30.0));
    let state = SchedulerState {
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
        limits,
        state: Mutex::new(state),
        changed: Condvar::new(),
        seeker: Mutex::new(()),
        claims: ledger.cache.claims().map(Leases::new),
        claims_expire,
        news,
    };
    let mut cluster = Cluster::new(&scheduler, remote, count);
    thread::scope(|scope| {
        let scheduler = &scheduler;
        scheduler.guarded(|| {
            for worker in 0..count {
                let work = move || scheduler.guarded(|| scheduler.work(worker));
                thread::Builder::new()
                    .spawn_scoped(scope, work)
                    .context("cannot start a thread")?;
            }
            while !scheduler.state().is_over() {
                let wait = if cluster.submit_next()? { Duration::ZERO } else { TICK };
                if let Ok(Some(reply)) = replies.recv_timeout(wait) {
                    cluster.receive(reply)?;
                }
                cluster.cancel_finished();
                scheduler.state().cores.renew();
                scheduler.claims.iter().for_each(Leases::renew);
                if !wait.is_zero() {
                    scheduler.watch_claims()?;
                    trace::progress(total - scheduler.state().queue.unfinished(), total);
                }
                ensure!(signals::received().is_none(), "interrupted");
            }
            Ok(())
        });
    });
    cluster.cancel_finished();
    scheduler.state().error.take().map_or(Ok(()), Err)
}
