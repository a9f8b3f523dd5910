//! Tells the options under which the same inputs do not give the same results, or give more of them.

use anyhow::{Result, bail, ensure};

use crate::command::CommandLine;
use crate::options::Opt;

const UNREPEATABLE: &[(Opt, &str)] = &[
    (Opt::DwoDir, WRITES),
    (Opt::ErrorHandlingScript, RUNS),
    (Opt::LoadPassPlugin, RUNS),
    (Opt::LtoObjPath, WRITES),
    (Opt::ManifestInput, "may run mt.exe"),
    (Opt::OptRemarksFilename, WRITES),
    (Opt::SaveTemps, WRITES),
    (Opt::ThinltoDistributor, RUNS),
    (Opt::ThinltoEmitImportsFiles, WRITES),
    (Opt::ThinltoEmitIndexFiles, WRITES),
    (Opt::TimeTrace, MEASURES),
    (Opt::Timing, MEASURES),
];
const MEASURES: &str = "measures the link";
const RUNS: &str = "runs code that could do anything";
const WRITES: &str = "writes files of its own";

pub fn check(command: &CommandLine) -> Result<()> {
    let listed =
        UNREPEATABLE.iter().filter_map(|&(option, why)| Some((command.last(option)?, why)));
    let uuid = command.last(Opt::BuildId).filter(|arg| arg.text() == "uuid");
    let mut shuffles = command.args.iter().filter(|arg| arg.option == Opt::ShuffleSections);
    let unseeded = shuffles.find(|arg| {
        let text = arg.text().to_string_lossy();
        let seed = text.rsplit('=').next().and_then(|seed| seed.parse::<i32>().ok());
        seed.is_none_or(|seed| seed == 0)
    });
    let random = uuid.into_iter().chain(unseeded).map(|arg| (arg, "is random"));
    if let Some((arg, why)) = listed.chain(random).next() {
        bail!("{} {why}", arg.words[0].display());
    }
    ensure!(!command.records_time(), "the output records the time");
    let machine = command.value(Opt::Emulation).unwrap_or_default().to_ascii_lowercase();
    let is_hybrid = ["arm64x", "arm64xpe"].iter().any(|hybrid| machine == *hybrid);
    ensure!(!is_hybrid, "ARM64X objects hold others, which may ask for libraries");
    Ok(())
}
