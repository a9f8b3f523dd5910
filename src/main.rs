//! relto stands in for `ld.lld` and makes link-time optimisation incremental, parallel and
//! distributed. `docs/architecture.md` has the map.

mod bitcode;
mod cache;
mod cli;
mod digest;
mod exec;
mod fatal;
mod graph;
mod ir;
mod job;
mod link;
mod lld;
mod remote;
mod report;
mod settings;
mod split;
mod sys;
mod text;
mod thin;

use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    sys::jobserver::inherited();
    match cli::run(std::env::args_os().collect()) {
        Ok(code) => ExitCode::from(code as u8),
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "relto: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
