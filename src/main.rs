//! relto stands in for `ld.lld` and makes link-time optimisation incremental, parallel and
//! distributed. `docs/architecture.md` has the map.

mod bitcode;
mod digest;
mod graph;
mod ir;
mod job;
mod lld;
mod remote;
mod settings;
mod split;
mod thin;

fn main() {}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
