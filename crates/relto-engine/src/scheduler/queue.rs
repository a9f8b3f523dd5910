//! Decides which jobs each local worker runs next. No I/O and no clock.
//!
//! The costliest jobs should start first, so that no core is left alone with one at the end. But
//! a process per job wastes about a fifth of a cold link, and a batch runs in link order. So a
//! worker takes the costliest jobs that remain, up to most of its fair share, and leaves the small
//! ones to even out the end. Then idle workers take over the ends of other workers' batches.

use std::collections::VecDeque;

use index_vec::{IndexSlice, IndexVec, index_vec};

use crate::action_result::Cost;
use crate::executor::Overheads;
use crate::job::{Job, JobId};

/// For jobs that have never run. The speed is corrected as jobs end.
const BYTES_PER_SECOND: f64 = 150_000.0;
const LEAST_MEMORY: u64 = 64 << 20;
const MEMORY_PER_BYTE: u64 = 50;
/// The part of its fair share that a worker takes while large jobs remain.
const EARLY_SHARE: f64 = 0.85;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Pending,
    /// To be run on its own, and if it crashed, with nothing else running.
    Retry {
        is_exclusive: bool,
    },
    Local,
    /// Left to the cluster alone.
    Remote,
    /// On the cluster, and a local core that has nothing better to do may race it.
    Raceable,
    /// Another link is compiling it.
    Claimed,
    Done,
}

#[derive(Debug, PartialEq)]
pub struct Share {
    pub jobs: Vec<JobId>,
    pub is_retry: bool,
}

#[derive(Default)]
struct Worker {
    /// The first is running.
    jobs: VecDeque<JobId>,
    memory: u64,
    is_exclusive: bool,
}

pub struct Queue {
    states: IndexVec<JobId, State>,
    costs: IndexVec<JobId, Cost>,
    /// Unfinished jobs, the costliest first.
    order: Vec<JobId>,
    workers: Vec<Worker>,
    overheads: Overheads,
    memory: u64,
    /// The expected and the real seconds of finished jobs.
    experience: (f64, f64),
    has_started: bool,
}

/// What each job is expected to cost: what it did last time, else in proportion to its size.
pub fn expected_costs(jobs: &IndexSlice<JobId, [Job]>) -> IndexVec<JobId, Cost> {
    let known = jobs.iter().filter_map(|job| Some((job.size as f64, job.remembered?.seconds)));
    let (bytes, seconds) =
        known.fold((BYTES_PER_SECOND / 10.0, 0.1), |sum, each| (sum.0 + each.0, sum.1 + each.1));
    let expected = |job: &Job| Cost {
        seconds: job.remembered.map_or(job.size as f64 * seconds / bytes, |cost| cost.seconds),
        peak_bytes: job
            .remembered
            .map(|cost| cost.peak_bytes)
            .filter(|&peak| peak > 0)
            .unwrap_or(guess_cost(job.size).peak_bytes),
    };
    jobs.iter().map(expected).collect()
}

/// Of a job that has never run, from the size of its input.
pub fn guess_cost(size: u64) -> Cost {
    Cost {
        seconds: size as f64 / BYTES_PER_SECOND,
        peak_bytes: LEAST_MEMORY + size * MEMORY_PER_BYTE,
    }
}

impl Queue {
    pub fn new(
        costs: IndexVec<JobId, Cost>,
        mut open: Vec<JobId>,
        workers: usize,
        overheads: Overheads,
        memory: u64,
    ) -> Self {
        let mut states = index_vec![State::Done; costs.len()];
        open.iter().for_each(|&job| states[job] = State::Pending);
        open.sort_by(|&a, &b| costs[b].seconds.total_cmp(&costs[a].seconds));
        let workers = (0..workers).map(|_| Worker::default()).collect();
        Self {
            states,
            costs,
            order: open,
            workers,
            overheads,
            memory,
            experience: (1.0, 1.0),
            has_started: false,
        }
    }

    pub fn state(&self, job: JobId) -> State {
        self.states[job]
    }

    /// The costliest first.
    pub fn jobs_in(&self, state: State) -> impl DoubleEndedIterator<Item = JobId> {
        self.order.iter().copied().filter(move |&job| self.states[job] == state)
    }

    pub fn unfinished(&self) -> usize {
        self.order.len()
    }

    pub fn remaining_seconds(&self) -> f64 {
        self.seconds(&self.order)
    }

    /// Returns the worker that was running the job, if one was.
    pub fn set(&mut self, job: JobId, state: State) -> Option<usize> {
        let before = self.states[job];
        if before == State::Done {
            return None;
        }
        self.states[job] = state;
        if state == State::Done {
            self.order.retain(|&other| other != job);
        }
        let owner = (before == State::Local)
            .then(|| self.workers.iter().position(|worker| worker.jobs.contains(&job)))??;
        self.workers[owner].jobs.retain(|&other| other != job);
        Some(owner)
    }

    pub fn learn(&mut self, job: JobId, seconds: f64) {
        self.experience =
            (self.experience.0 + self.costs[job].seconds, self.experience.1 + seconds);
    }

    pub fn has_jobs(&self, worker: usize) -> bool {
        !self.workers[worker].jobs.is_empty()
    }

    /// Ends a worker's batch. Returns the jobs it had left, which are pending again.
    pub fn release(&mut self, worker: usize) -> Vec<JobId> {
        let left = Vec::from(std::mem::take(&mut self.workers[worker]).jobs);
        left.iter().for_each(|&job| self.states[job] = State::Pending);
        left
    }

    /// What an idle worker should run now, if anything. `free_memory` is the machine's.
    pub fn propose(
        &self,
        cores_are_scarce: bool,
        free_memory: impl FnOnce() -> u64,
    ) -> Option<Share> {
        let busy = || self.workers.iter().filter(|worker| worker.memory > 0);
        let is_idle = busy().next().is_none();
        if busy().any(|worker| worker.is_exclusive) {
            return None;
        }
        if let Some(job) = self.jobs_in(State::Retry { is_exclusive: true }).next() {
            return is_idle.then(|| Share { jobs: vec![job], is_retry: true });
        }
        let retry = self.jobs_in(State::Retry { is_exclusive: false }).next();
        let cores = if cores_are_scarce { busy().count() + 1 } else { self.workers.len() };
        let mut jobs = retry
            .map(|job| vec![job])
            .or_else(|| self.fair_share(cores))
            .or_else(|| self.stolen())
            .or_else(|| self.raced())?;
        jobs.sort_unstable();
        let needed = self.memory_for(&jobs);
        let total = busy().map(|worker| worker.memory).fold(needed, u64::saturating_add);
        let fits = || total <= self.memory && needed <= free_memory();
        (is_idle || fits()).then_some(Share { jobs, is_retry: retry.is_some() })
    }

    pub fn assign(&mut self, worker: usize, jobs: &[JobId]) {
        let is_exclusive = self.states[jobs[0]] == State::Retry { is_exclusive: true };
        jobs.iter().for_each(|&job| _ = self.set(job, State::Local));
        self.workers[worker] = Worker {
            jobs: jobs.iter().copied().collect(),
            memory: self.memory_for(jobs),
            is_exclusive,
        };
        self.has_started = true;
    }

    fn seconds<'j>(&self, jobs: impl IntoIterator<Item = &'j JobId>) -> f64 {
        jobs.into_iter().map(|&job| self.costs[job].seconds).sum::<f64>() * self.experience.1
            / self.experience.0
    }

    fn memory_for(&self, jobs: &[JobId]) -> u64 {
        let is_batch = jobs.len() > 1 || self.overheads.single.is_none();
        let base = self.overheads.batch.filter(|_| is_batch).map_or(0, |cost| cost.peak_bytes);
        jobs.iter()
            .map(|&job| self.costs[job].peak_bytes)
            .max()
            .unwrap_or(0)
            .saturating_add(base + 1)
    }

    /// The seconds lost in starting `count` jobs together, and whether a batch loses least.
    fn overhead(&self, count: usize) -> (f64, bool) {
        let singly = self.overheads.single.map_or(f64::INFINITY, |each| each * count as f64);
        let batch = self.overheads.batch.map_or(f64::INFINITY, |cost| cost.seconds);
        (singly.min(batch), batch < singly)
    }

    fn fair_share(&self, cores: usize) -> Option<Vec<JobId>> {
        let pending: Vec<JobId> = self.jobs_in(State::Pending).collect();
        let largest = self.seconds([pending.first()?]);
        let running = self.workers.iter().flat_map(|worker| &worker.jobs);
        let share = self.seconds(pending.iter().chain(running)) / cores as f64;
        let is_small = largest <= self.overhead(pending.len()).0;
        let mut room = if is_small || cores == 1 { share * 1.001 } else { share * EARLY_SHARE };
        let fits = |job: &&JobId| {
            room -= self.seconds([*job]);
            room >= 0.0
        };
        let count = pending.iter().take_while(fits).count();
        // In a batch, the costliest job of all would not be the first to start.
        let is_crowded_out = cores < self.workers.len();
        let is_batch = (self.has_started || is_crowded_out) && count > 1 && self.overhead(count).1;
        Some(pending[..if is_batch { count } else { 1 }].into())
    }

    /// The end of the longest batch, if its worker and the thief would both be done sooner.
    fn stolen(&self) -> Option<Vec<JobId>> {
        let waiting = |worker: &Worker| self.seconds(worker.jobs.iter().skip(1));
        let victim = self
            .workers
            .iter()
            .filter(|worker| worker.jobs.len() > 1)
            .max_by(|a, b| waiting(a).total_cmp(&waiting(b)))?;
        let mut kept = waiting(victim) + self.seconds(victim.jobs.front()) / 2.0;
        let (mut taken, mut seconds) = (Vec::new(), 0.0);
        for job in victim.jobs.iter().skip(1).rev() {
            seconds += self.seconds([job]);
            if seconds + self.overhead(taken.len() + 1).0 >= kept {
                break;
            }
            kept -= self.seconds([job]);
            taken.push(*job);
        }
        taken.truncate(if self.overhead(taken.len()).1 { usize::MAX } else { 1 });
        Some(taken).filter(|taken| !taken.is_empty())
    }

    /// The cluster starts the costliest first, so the cheapest is the least likely to have begun.
    fn raced(&self) -> Option<Vec<JobId>> {
        self.jobs_in(State::Raceable).next_back().map(|job| vec![job])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BATCHES: Overheads =
        Overheads { batch: Some(Cost { seconds: 0.15, peak_bytes: 0 }), single: Some(0.07) };

    fn queue(seconds: &[f64], workers: usize, memory: u64) -> Queue {
        let costs = seconds.iter().map(|&seconds| Cost { seconds, peak_bytes: 100 }).collect();
        Queue::new(costs, (0..seconds.len()).map(JobId::new).collect(), workers, BATCHES, memory)
    }

    /// When the last job ends, and how many processes were started.
    fn simulate(mut queue: Queue) -> (f64, usize) {
        let (mut now, mut processes, mut ends) = (0.0, 0, vec![None; queue.workers.len()]);
        while queue.unfinished() > 0 {
            for (worker, end) in ends.iter_mut().enumerate().filter(|(_, end)| end.is_none()) {
                if let Some(Share { jobs, .. }) = queue.propose(false, || u64::MAX) {
                    queue.assign(worker, &jobs);
                    *end = Some(now + queue.overhead(jobs.len()).0 + queue.costs[jobs[0]].seconds);
                    processes += 1;
                }
            }
            let running =
                ends.iter().enumerate().filter_map(|(worker, end)| Some((worker, (*end)?)));
            let worker;
            (worker, now) = running.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            queue.set(queue.workers[worker].jobs[0], State::Done);
            ends[worker] =
                queue.workers[worker].jobs.front().map(|&next| now + queue.costs[next].seconds);
            if ends[worker].is_none() {
                queue.release(worker);
            }
        }
        (now, processes)
    }

    #[test]
    fn the_costliest_job_starts_first() {
        assert_eq!(queue(&[1.0, 3.0, 2.0], 1, u64::MAX).propose(false, || 0).unwrap().jobs, [1]);
    }

    #[test]
    fn a_link_that_can_get_one_core_runs_one_batch() {
        assert_eq!(queue(&[1.0; 9], 8, u64::MAX).propose(true, || 0).unwrap().jobs.len(), 9);
    }

    #[test]
    fn batches_are_few_and_end_together() {
        let mut random = fastrand::Rng::with_seed(1);
        let seconds: Vec<f64> = (0..1000).map(|_| random.f64().powi(6) * 3.0 + 0.02).collect();
        for workers in [2, 16] {
            let (makespan, processes) = simulate(queue(&seconds, workers, u64::MAX));
            assert!(
                makespan < 1.05 * seconds.iter().sum::<f64>() / workers as f64,
                "{workers}: {makespan}"
            );
            assert!(processes < 8 * workers, "{workers}: {processes}");
        }
    }

    #[test]
    fn one_job_runs_however_little_memory_there_is() {
        let mut queue = queue(&[1.0, 1.0], 2, 150);
        queue.assign(0, &queue.propose(false, || 0).unwrap().jobs);
        assert_eq!(queue.propose(false, || u64::MAX), None);
        queue.memory = 300;
        assert_eq!(queue.propose(false, || 50), None);
        assert!(queue.propose(false, || 200).is_some());
    }

    #[test]
    fn a_killed_job_runs_with_nothing_beside_it() {
        let mut queue = queue(&[1.0, 1.0, 1.0], 2, u64::MAX);
        queue.assign(0, &[JobId::new(0)]);
        queue.set(JobId::new(1), State::Retry { is_exclusive: true });
        assert_eq!(queue.propose(false, || u64::MAX), None);
        queue.set(JobId::new(0), State::Done);
        queue.release(0);
        assert_eq!(
            queue.propose(false, || u64::MAX),
            Some(Share { jobs: vec![JobId::new(1)], is_retry: true })
        );
        queue.assign(0, &[JobId::new(1)]);
        assert_eq!(queue.propose(false, || u64::MAX), None);
    }
}
