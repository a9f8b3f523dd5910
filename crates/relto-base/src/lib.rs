//! Digests, paths, threads, and in `os` all that is particular to Linux.
//!
//! Internal to relto: any release may change any of it.

pub mod checksum;
pub mod digest;
pub mod env;
pub mod graph;
pub mod os;
pub mod paths;
pub mod text;
pub mod threads;
pub mod trace;

/// Property tests run the same cases every time.
#[cfg(any(test, feature = "testing"))]
pub fn seeded_cases() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
