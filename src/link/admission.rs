//! Decides whether relto takes a link on, and reads the options that it obeys in lld's place.

use anyhow::{Context, Result, ensure};
use relto_base::env::variable;
use relto_base::os::process::MOST_CPUS;
use relto_base::threads;
use relto_base::trace::{phase, warn};
use relto_bitcode::file::File;
use relto_lld::command::CommandLine;
use relto_lld::config::{self, Config};
use relto_lld::gcc::GccLto;
use relto_lld::inputs::Inputs;
use relto_lld::locate::find_lld;
use relto_lld::options::Opt;
use relto_lld::toolchain::Toolchain;

use super::fatal::Fatal;
use super::plain::Known;
use crate::report::passthrough::Passthrough;
use crate::settings::{self, Partitions, Settings};

pub struct Admitted {
    /// The release of LLVM that wrote the first bitcode file.
    pub bitcode_release: Option<u32>,
    pub inputs: Inputs,
    pub config: Config,
    pub toolchain: Toolchain,
}

/// Notes in `known` what a plain link could use, should this one not be admitted or not go through.
pub fn admit(command: &CommandLine, settings: &Settings, known: &mut Known) -> Result<Admitted> {
    let mut inputs = phase("inputs", || Inputs::find(command));
    let first = inputs.bitcode.first().ok_or_else(|| without_bitcode(&inputs))?;
    known.has_partitions =
        partitions(command, settings).is_ok_and(|asked| asked != Partitions::Off);

    let first = first.slice.read().unwrap_or_default();
    let release = File::parse(&first).ok().and_then(|file| file.producer_major());
    let lld = find_lld(settings.llvm.as_deref(), command.flavour, release).map_err(Fatal::of)?;
    let toolchain =
        Toolchain::of(known.lld.insert(lld), command.flavour).map_err(Passthrough::Toolchain)?;

    inputs.problem.take().map_or(Ok(()), |problem| Err(Passthrough::Input(problem)))?;
    ensure!(variable("LLD_REPRODUCE").is_none(), Passthrough::Reproduce);
    let mut config = config::read(command).map_err(Passthrough::Option)?;
    config.add_plugin_libraries(&toolchain.lld.path).map_err(Passthrough::Option)?;
    Ok(Admitted { bitcode_release: release, inputs, config, toolchain })
}

fn without_bitcode(inputs: &Inputs) -> Passthrough {
    /// Enough to reach the user's own files among the compiler's, at no cost to a large link.
    const SAMPLE: usize = 32;
    let found = GccLto::find(inputs, SAMPLE);
    found.iter().filter(|found| found.is_slim).for_each(|found| warn(found.to_string()));
    found.map_or(Passthrough::NoBitcode, Passthrough::Gcc)
}

/// For a link that failed, perhaps for want of the symbols of such an object.
pub fn warn_of_gcc(inputs: &Inputs) {
    let found = GccLto::find(inputs, usize::MAX).filter(|found| found.is_slim);
    found.inspect(|found| warn(found.to_string()));
}

pub fn partitions(command: &CommandLine, settings: &Settings) -> Result<Partitions> {
    let count = |text: &str| {
        text.parse().ok().filter(|&count| count > 0).context("expected a number above 0")
    };
    Ok(parsed(command, Opt::LtoPartitions, count)?
        .map_or(settings.partitions, Partitions::at_least))
}

pub fn local_jobs(command: &CommandLine, settings: &Settings) -> Result<usize> {
    let threads = command.value(Opt::Threads).and_then(|threads| threads.to_str()?.parse().ok());
    let otherwise = settings.jobs.or(threads.filter(|&threads| threads > 0));
    let jobs = parsed(command, Opt::ThinltoJobs, settings::job_count)?.unwrap_or(otherwise);
    Ok(jobs.unwrap_or_else(threads::cores).min(MOST_CPUS))
}

/// An option's last value.
fn parsed<T>(
    command: &CommandLine,
    option: Opt,
    parse: fn(&str) -> Result<T>,
) -> Result<Option<T>> {
    let parsed = command.last(option).map(|arg| {
        parse(&arg.text().to_string_lossy())
            .with_context(|| format!("--{}={}", option.name(), arg.text().display()))
    });
    Ok(parsed.transpose().map_err(Passthrough::Option)?)
}
