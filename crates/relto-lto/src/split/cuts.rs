//! Cuts a sequence of definitions into runs whose ends stay put when code elsewhere changes.
//!
//! Cutting at every so many instructions would move all later cuts when one function grows. Here
//! each item draws a lot from its own name, and a run ends after every item whose lot is small.
//! Heavy items draw smaller lots, so that runs have about the same weight.

use relto_base::digest::Hasher;

/// Larger programs get heavier partitions, as each costs a file and a cache entry.
const PLENTY: usize = 2048;

pub struct Item {
    pub name: Vec<u8>,
    /// Zero forbids a cut after it.
    pub weight: u64,
}

pub struct Cuts {
    /// The items that a run may end with, by lot.
    ranked: Vec<(u64, usize)>,
    items: usize,
}

impl Cuts {
    pub fn rank(items: &[Item]) -> Self {
        let last = items.iter().rposition(|item| item.weight > 0).unwrap_or(0);
        let candidates = items[..last].iter().zip(0..).filter(|(item, _)| item.weight > 0);
        // Rounding keeps most edits from changing the lot of the function that they touch.
        let lot = |item: &Item| {
            Hasher::new("cut").bytes(&item.name).finish().prefix() >> item.weight.ilog2()
        };
        let mut ranked: Vec<_> = candidates.map(|(item, index)| (lot(item), index)).collect();
        ranked.sort_unstable();
        Self { ranked, items: items.len() }
    }

    /// How many runs there are when they weigh about `weight`.
    pub fn natural_count(&self, mut weight: u64) -> usize {
        loop {
            let count = 1 + self.ranked.partition_point(|&(lot, _)| lot < u64::MAX / weight);
            if count <= PLENTY {
                return count;
            }
            weight = weight.saturating_mul(2);
        }
    }

    /// Where each of up to `count` runs ends. Fewer runs have a subset of the ends of more.
    pub fn ends(&self, count: usize) -> Vec<usize> {
        let cuts = self.ranked.iter().take(count.saturating_sub(1)).map(|&(_, index)| index + 1);
        let mut ends: Vec<usize> = cuts.chain([self.items]).collect();
        ends.sort_unstable();
        ends
    }
}
