//! One budget of cores for the machine: the build's jobserver, or else a lease per core that all of
//! a user's links share.

use std::fs::OpenOptions;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jobserver::{Acquired, HelperThread};
use relto_base::os::folders;
use relto_base::os::jobserver::inherited;
use relto_base::os::leases::Leases;
use relto_base::os::process::{self, MOST_CPUS};
use relto_base::threads::lock;

/// Shared by the links that have work and no core at all.
const HUNGRY: u64 = 1 << 20;

/// The right to keep one core busy.
pub enum Permit {
    /// The token that the build spent on this link, or a core taken after too long a wait.
    Own,
    Token(#[expect(dead_code, reason = "dropping it gives it back")] Acquired),
    Slot(u64),
}

#[derive(Default)]
struct Tokens {
    spare: Option<Acquired>,
    is_requested: bool,
    is_wanted: bool,
}

enum Budget {
    Jobserver(HelperThread, Arc<Mutex<Tokens>>),
    Machine(Leases, Vec<u64>),
    Unshared,
}

pub struct Cores {
    budget: Budget,
    has_own: bool,
    slots: Vec<u64>,
    /// The holder of a core may be slow to end a job, so no link waits for ever.
    deadline: Instant,
    /// Requests refused in a row.
    refusals: u32,
}

impl Cores {
    pub fn new(count: usize, patience: Duration) -> Self {
        let budget = if inherited().is_some() { jobserver() } else { machine(count) };
        Self {
            budget: budget.unwrap_or(Budget::Unshared),
            has_own: false,
            slots: Vec::new(),
            deadline: Instant::now() + patience,
            refusals: 0,
        }
    }

    /// Shows other links that this one is still running.
    pub fn renew(&self) {
        if let Budget::Machine(leases, _) = &self.budget {
            leases.renew();
        }
    }

    /// Never blocks.
    pub fn try_take(&mut self) -> Option<Permit> {
        let permit = self.ask();
        self.refusals = if permit.is_some() { 0 } else { self.refusals.saturating_add(1) };
        permit
    }

    /// Whether others are using the cores, so that this link can count on no more than it has.
    pub fn are_scarce(&self) -> bool {
        // A jobserver refuses the first request for a token, even if it has one.
        self.refusals > 2
    }

    fn ask(&mut self) -> Option<Permit> {
        let permit = match &self.budget {
            Budget::Unshared => Permit::Own,
            Budget::Jobserver(..) if !self.has_own => Permit::Own,
            Budget::Jobserver(helper, tokens) => {
                let mut tokens = lock(tokens);
                tokens.is_wanted = tokens.spare.is_none();
                if tokens.is_wanted && !std::mem::replace(&mut tokens.is_requested, true) {
                    helper.request_token();
                }
                Permit::Token(tokens.spare.take()?)
            }
            Budget::Machine(leases, numbers) => {
                let is_fed = self.held() > 0;
                let may_take =
                    |number: &&u64| !self.slots.contains(number) && leases.try_take(**number);
                let slot = if is_fed && leases.is_held_by_another(HUNGRY) {
                    None
                } else {
                    numbers.iter().find(may_take)
                };
                let overdue = (!is_fed && Instant::now() >= self.deadline).then_some(Permit::Own);
                let permit = slot.map(|&number| Permit::Slot(number)).or(overdue);
                if is_fed || permit.is_some() {
                    leases.release(HUNGRY)
                } else {
                    leases.share(HUNGRY)
                }
                permit?
            }
        };
        match permit {
            Permit::Own => self.has_own = true,
            Permit::Slot(number) => self.slots.push(number),
            Permit::Token(_) => {}
        }
        Some(permit)
    }

    pub fn give_back(&mut self, permit: Permit) {
        match (permit, &self.budget) {
            (Permit::Own, _) => self.has_own = false,
            (Permit::Slot(number), Budget::Machine(leases, _)) => {
                leases.release(number);
                self.slots.retain(|&held| held != number);
            }
            _ => {}
        }
    }

    /// There is nothing to run for now.
    pub fn stop_asking(&self) {
        match &self.budget {
            Budget::Jobserver(_, tokens) => {
                let mut tokens = lock(tokens);
                (tokens.spare, tokens.is_wanted) = (None, false);
            }
            Budget::Machine(leases, _) => leases.release(HUNGRY),
            Budget::Unshared => {}
        }
    }

    /// Whether this link has several cores while another has none.
    pub fn should_yield(&self) -> bool {
        matches!(&self.budget, Budget::Machine(leases, _) if self.held() > 1 && leases.is_held_by_another(HUNGRY))
    }

    fn held(&self) -> usize {
        self.slots.len() + usize::from(self.has_own)
    }
}

fn jobserver() -> Option<Budget> {
    let tokens = Arc::new(Mutex::new(Tokens::default()));
    let theirs = tokens.clone();
    let helper = inherited()?.clone().into_helper_thread(move |token| {
        let mut tokens = lock(&theirs);
        tokens.spare = token.ok().filter(|_| tokens.is_wanted);
        tokens.is_requested = false;
    });
    Some(Budget::Jobserver(helper.ok()?, tokens))
}

/// Leases are numbered by CPU, so that links confined to different CPUs do not wait for each other.
fn machine(count: usize) -> Option<Budget> {
    let file = OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(folders::meeting_place()?.join("cores"))
        .ok()?;
    let cpus = process::allowed_cpus()?.chain(MOST_CPUS..);
    let numbers = cpus
        .take(count.min(MOST_CPUS).max(relto_base::threads::cores()))
        .map(|cpu| cpu as u64)
        .collect();
    Some(Budget::Machine(Leases::new(file), numbers))
}

/// Cores for one process that runs several jobs, and cannot take or give any on its way.
pub struct Reservation {
    cores: Cores,
    permits: Vec<Permit>,
    count: usize,
}

impl Reservation {
    /// Takes those that are free now, up to `wanted`.
    pub fn take(wanted: usize) -> Self {
        /// A jobserver's token comes through another thread.
        const TOKEN_WAIT: Duration = Duration::from_millis(3);
        let (mut cores, mut permits) = (Cores::new(wanted, Duration::from_secs(1)), Vec::new());
        let mut last = Instant::now();
        while permits.len() < wanted {
            match cores.try_take() {
                Some(permit) => {
                    permits.push(permit);
                    last = Instant::now();
                }
                None if inherited().is_some() && last.elapsed() < TOKEN_WAIT => {
                    std::thread::sleep(TOKEN_WAIT / 20)
                }
                None => break,
            }
        }
        cores.stop_asking();
        Self { cores, count: permits.len(), permits }
    }

    /// How many it took.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Gives back all but so many.
    pub fn keep(&mut self, count: usize) {
        for permit in self.permits.split_off(count.min(self.permits.len())) {
            self.cores.give_back(permit);
        }
    }

    /// Call it several times a second.
    pub fn renew(&self) {
        self.cores.renew();
    }
}
