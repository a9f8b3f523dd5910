//! Numbered locks between links, which bind only while their holder is getting on with its work.
//!
//! A lock that a suspended link holds, or one that the kernel starves, would hold up every other.
//! Nobody can take a kernel lock away, so none here is exclusive. The file is a grid of bytes, with
//! a row for each lease and a column for each link, and a link marks the rows that it wants. It also
//! keeps one mark in a row of its own, whose column tells the time and its priority. Others pass
//! over its marks once that time is stale, or if that priority is below theirs.

use std::fs::File;
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use super::range_lock::RangeLocks;
use super::{cgroup, folders, process};
use crate::threads::lock;

const COLUMNS: u64 = 1 << 24;
/// The rows of leases. Those of links follow.
const LEASES: u64 = 1 << 38;
/// A link's own mark is in the column `rank * BEATS + beat`.
const BEATS: u64 = 1 << 16;
const BEAT: Duration = Duration::from_millis(50);
/// To mistake a slow link for a stopped one costs only some work done twice, or side by side.
const MOST_BEATS_MISSED: u16 = 8;

pub struct Leases {
    locks: RangeLocks,
    column: u64,
    is_in_slow_cgroup: bool,
    pulse: Mutex<Option<Pulse>>,
}

#[derive(Clone, Copy)]
struct Pulse {
    /// Higher for a link that gets less of a contested core.
    rank: u8,
    /// By the wall clock, which machines that share a cache have in common.
    beat: u16,
}

impl Leases {
    pub fn new(file: File) -> Self {
        let leases = Self {
            locks: RangeLocks(file),
            column: folders::unique_number() % COLUMNS,
            is_in_slow_cgroup: cgroup::has_low_cpu_weight(),
            pulse: Mutex::new(None),
        };
        leases.renew();
        leases
    }

    /// A holder calls this several times a second.
    pub fn renew(&self) {
        const SLOW_CGROUP: u8 = 128;
        let (mut pulse, beat) = (lock(&self.pulse), beat_now());
        if pulse.is_some_and(|last| last.beat == beat) {
            return;
        }
        let rank = process::own_rank() + SLOW_CGROUP * u8::from(self.is_in_slow_cgroup);
        let byte = |pulse: Pulse| {
            row(LEASES + self.column).start + u64::from(pulse.rank) * BEATS + u64::from(pulse.beat)
        };
        self.locks.share(byte(Pulse { rank, beat }));
        pulse.replace(Pulse { rank, beat }).inspect(|&last| self.locks.unlock(byte(last)));
    }

    /// `false` if another link holds it. Two that ask at one instant may both be refused.
    pub fn try_take(&self, number: u64) -> bool {
        self.share(number);
        let is_held = self.is_held_by_another(number);
        if is_held {
            self.release(number);
        }
        !is_held
    }

    /// Holds it beside any others.
    pub fn share(&self, number: u64) {
        self.locks.share(row(number % LEASES).start + self.column);
    }

    pub fn release(&self, number: u64) {
        self.locks.unlock(row(number % LEASES).start + self.column);
    }

    pub fn is_held_by_another(&self, number: u64) -> bool {
        let mut unsearched = vec![row(number % LEASES)];
        while let Some(bytes) = unsearched.pop() {
            match self.locks.held_by_another(bytes.clone()) {
                Some(byte) if self.is_rival(byte % COLUMNS) => return true,
                Some(byte) => unsearched.extend([bytes.start..byte, byte + 1..bytes.end]),
                None => {}
            }
        }
        false
    }

    /// Whether the link of this column is running, at no lower a priority than this one.
    fn is_rival(&self, column: u64) -> bool {
        let own_rank = lock(&self.pulse).map_or(0, |own| own.rank);
        self.locks.held_by_another(row(LEASES + column)).is_some_and(|byte| {
            let (rank, beat) = (byte % COLUMNS / BEATS, (byte % BEATS) as u16);
            let missed = (beat_now().wrapping_sub(beat) as i16).unsigned_abs();
            missed <= MOST_BEATS_MISSED && rank <= own_rank.into()
        })
    }
}

fn row(number: u64) -> Range<u64> {
    number * COLUMNS..(number + 1) * COLUMNS
}

fn beat_now() -> u16 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() / BEAT.as_millis()) as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_binds_only_while_its_holder_renews_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let [stopped, second, third] = [(); 3].map(|()| Leases::new(file.reopen().unwrap()));
        assert!(stopped.try_take(7));
        std::thread::sleep(BEAT * (MOST_BEATS_MISSED + 2).into());
        assert!(second.try_take(7));
        second.renew();
        assert!(!third.try_take(7));
        assert!(third.try_take(8));
        second.release(7);
        assert!(third.try_take(7));
    }
}
