//! relto stands in for `ld.lld` and makes link-time optimisation incremental, parallel and
//! distributed. `docs/architecture.md` has the map.

mod cli;
mod link;
mod report;
mod settings;

use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    relto_base::os::jobserver::inherited();
    match cli::run(std::env::args_os().collect()) {
        Ok(code) => ExitCode::from(code as u8),
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "relto: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
