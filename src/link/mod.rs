//! A link from start to end. `run` tells the story; `thin` and `full` are its two pipelines.

mod carriers;
pub mod distribute;
mod full;
pub mod janitor;
mod partitions;
pub mod paused;
mod plain;
mod record;
mod resources;
mod stand_in;
mod thin;
mod verify;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use self::record::Record;
use self::resources::Resources;
pub use self::resources::journal;
use crate::bitcode::file::File;
use crate::exec::distributor::Distributor;
use crate::fatal::Fatal;
use crate::job::KEY_FORMAT;
use crate::job::product::Product;
use crate::lld::command::{CommandLine, REPORTING};
use crate::lld::config::Config;
use crate::lld::diagnostics::Style;
use crate::lld::inputs::Inputs;
use crate::lld::toolchain::{self, Toolchain};
use crate::report::line::Mode;
use crate::report::timeline::{self, Timeline};
use crate::settings::sources::variable;
use crate::settings::{self, Partitions, Settings};
use crate::sys::{signals, threads};

/// Links as `ld.lld ARGS` would, and returns its exit code. `flavour` is lld's, if not ELF.
pub fn run(args: &[OsString], flavour: Option<&str>, settings: &Settings) -> Result<i32> {
    let timeline = Timeline::start();
    let command = CommandLine::read(args);
    let mut plain = plain::Plain::new(args, flavour, command.as_ref().ok(), settings, &timeline);
    let attempt = || {
        ensure!(!settings.disable, "relto is disabled");
        ensure!(flavour.is_none(), "only ELF links are accelerated");
        let command = command.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let mut inputs = timeline.phase("inputs", || Inputs::find(command));
        ensure!(!inputs.bitcode.is_empty(), "the link has no bitcode");
        plain.loses_partitions =
            partitions_asked(command, settings).is_ok_and(|asked| asked != Partitions::Off);
        let first = inputs.bitcode[0].slice.read().unwrap_or_default();
        let lld = toolchain::find_lld(
            settings.llvm.as_deref(),
            File::parse(&first).ok().and_then(|file| file.producer_major()),
        );
        let toolchain = Toolchain::of(plain.lld.insert(lld.map_err(Fatal::of)?))?;
        inputs.problem.take().map_or(Ok(()), Err)?;
        ensure!(variable("LLD_REPRODUCE").is_none(), "LLD_REPRODUCE is set");
        let config = Config::of(command)?;
        signals::watch()?;
        timeline.allow_progress();
        let mut link = Link::new(settings, command, &inputs, &config, &toolchain, &timeline)?;
        let mut record = link.run()?;
        if settings.verify && record.exit_code == 0 {
            verify::check(&link, &mut record);
        }
        Ok(record.close(link.resources, settings, &timeline))
    };
    let result = threads::without_panic(attempt);
    if let Some(signal) = signals::received() {
        signals::die_of(signal);
    }
    match result {
        Err(reason) if !reason.is::<Fatal>() => Err(plain.exec(&reason)),
        result => result,
    }
}

/// One link that relto has taken on.
pub struct Link<'a> {
    settings: &'a Settings,
    command: &'a CommandLine,
    inputs: &'a Inputs,
    config: &'a Config,
    toolchain: &'a Toolchain,
    timeline: &'a Timeline,
    partitions: Partitions,
    resources: Resources,
}

impl<'a> Link<'a> {
    fn new(
        settings: &'a Settings,
        command: &'a CommandLine,
        inputs: &'a Inputs,
        config: &'a Config,
        toolchain: &'a Toolchain,
        timeline: &'a Timeline,
    ) -> Result<Self> {
        let partitions = partitions_asked(command, settings)?;
        let threads = command
            .value("threads")
            .and_then(|threads| threads.to_str()?.parse().ok())
            .filter(|&threads| threads > 0);
        let jobs = parsed(command, "thinlto-jobs", settings::job_count)?
            .unwrap_or(settings.jobs.or(threads));
        let distributor = Distributor::of(command, toolchain)?;
        let mut description =
            vec![format!("toolchain {} ({KEY_FORMAT})", toolchain.lld.identity.digest())];
        description.extend(
            config
                .description
                .iter()
                .cloned()
                .chain(distributor.iter().flat_map(Distributor::description)),
        );
        let request = resources::Request {
            output: command.output(),
            lld_cache: command.path("thinlto-cache-dir"),
            lld_policy: &command
                .value("thinlto-cache-policy")
                .unwrap_or_default()
                .to_string_lossy(),
            local_jobs: jobs.unwrap_or_else(threads::cores),
            toolchain: Some(toolchain),
            distributor,
            description,
        };
        let resources = Resources::new(settings, request)?;
        Ok(Self { settings, command, inputs, config, toolchain, timeline, partitions, resources })
    }

    fn run(&mut self) -> Result<Record> {
        let pipeline = if self.mode()? == Mode::Full { full::link } else { thin::link };
        let mut record = match pipeline(self) {
            Err(error) if error.is::<partitions::CannotSplit>() => {
                let rule = error.downcast_ref::<crate::split::NeedsWhole>();
                if rule.is_none() {
                    self.timeline.warn(format!("linking without partitions: {error:#}"));
                }
                self.partitions = Partitions::Off;
                let mut record = pipeline(self)?;
                record.report.kept_together.extend(rule.map(|rule| format!("everything: {rule}")));
                Ok(record)
            }
            result => result,
        }?;
        record.lld_trace = self.command.last("time-trace").map(|arg| match arg.text() {
            path if path.is_empty() => {
                crate::sys::folders::joined(self.command.output(), ".time-trace").into()
            }
            path => PathBuf::from(path),
        });
        Ok(record)
    }

    /// In a link with both kinds of module, lld keeps the Full LTO part.
    fn mode(&self) -> Result<Mode> {
        if self.command.value("lto").is_some_and(|kind| kind == "full") {
            return Ok(Mode::Full);
        }
        for bitcode in &self.inputs.bitcode {
            if bitcode.kinds()?.has_thin {
                return Ok(Mode::Thin);
            }
        }
        Ok(Mode::Full)
    }

    fn scratch(&self) -> &Path {
        self.resources.scratch.path()
    }

    /// A new, empty folder in the scratch folder.
    fn folder(&self, name: &str) -> Result<PathBuf> {
        Ok(tempfile::Builder::new().prefix(name).tempdir_in(self.scratch())?.keep())
    }

    /// The arguments for a run of lld beside the real link, which must print and write nothing of
    /// its own. The caller names the output.
    fn side_args(&self, dropped: &str) -> Vec<OsString> {
        self.command.words_without(&[REPORTING, "output threads thinlto-jobs", dropped])
    }

    /// How a person would run lld with `args`, to see a crash again.
    fn command_by_hand(&self, args: Vec<OsString>) -> String {
        let program = &self.toolchain.lld.path;
        let flavour = ["-flavor", "gnu"]
            .into_iter()
            .filter(|_| !program.ends_with("ld.lld"))
            .map(OsString::from);
        let words = [program.into()]
            .into_iter()
            .chain(flavour)
            .chain(args)
            .chain(["-o".into(), "/dev/null".into()]);
        crate::sys::child::quoted::<OsString>(words)
    }

    fn keeps_temporaries(&self) -> bool {
        self.command.has("save-temps")
    }

    fn style(&self) -> Style {
        let colour = self
            .command
            .last("color-diagnostics no-color-diagnostics")
            .filter(|arg| arg.text() != "auto");
        Style {
            warnings_are_fatal: self.command.is_on("fatal-warnings"),
            warnings_are_hidden: self.command.has("no-warnings"),
            has_colour: colour.map_or_else(timeline::has_terminal, |arg| {
                arg.name == "color-diagnostics" && arg.text() != "never"
            }),
        }
    }

    /// Fails if anything that any run of lld reads has changed since the link began.
    fn check_unchanged(&self) -> Result<()> {
        self.inputs.check_unchanged()?;
        self.check_tools()
    }

    fn check_tools(&self) -> Result<()> {
        self.config.check_unchanged()?;
        self.toolchain.lld.identity.check_unchanged()
    }
}

/// The last value of an option that relto obeys in lld's place.
fn parsed<T>(command: &CommandLine, name: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
    let parsed = command.last(name).map(|arg| {
        parse(&arg.text().to_string_lossy())
            .with_context(|| format!("--{name}={}", arg.text().display()))
    });
    Ok(parsed.transpose().map_err(Fatal::of)?)
}

fn partitions_asked(command: &CommandLine, settings: &Settings) -> Result<Partitions> {
    let count = |text: &str| {
        text.parse().ok().filter(|&count| count > 0).context("expected a number above 0")
    };
    Ok(parsed(command, "lto-partitions", count)?.map_or(settings.partitions, Partitions::at_least))
}

fn write(path: &Path, content: &[u8]) -> Result<()> {
    std::fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}

/// Puts split DWARF and remarks where lld would have.
fn deliver_side_files(product: &Product, paths: &[PathBuf]) -> Result<()> {
    for (path, content) in paths.iter().zip(&product.side_files) {
        std::fs::create_dir_all(crate::sys::folders::folder_of(path))?;
        content.iter().try_for_each(|content| write(path, content))?;
    }
    Ok(())
}
