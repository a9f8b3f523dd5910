//! Tells the options under which the same inputs do not give the same results, or give more of them.

use anyhow::{Result, bail};

use crate::command::CommandLine;
use crate::options::Opt;

const UNREPEATABLE: &[(Opt, &str)] = &[
    (Opt::DwoDir, WRITES),
    (Opt::ErrorHandlingScript, RUNS),
    (Opt::LoadPassPlugin, RUNS),
    (Opt::LtoObjPath, WRITES),
    (Opt::OptRemarksFilename, WRITES),
    (Opt::SaveTemps, WRITES),
    (Opt::ThinltoDistributor, RUNS),
    (Opt::ThinltoEmitImportsFiles, WRITES),
    (Opt::ThinltoEmitIndexFiles, WRITES),
    (Opt::TimeTrace, "measures the link"),
];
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
    Ok(())
}
