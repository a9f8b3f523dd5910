//! `RELTO_VERIFY`: links a second time, without anything that relto adds, and compares.
//!
//! A link that is not exact has no bytes to compare with. Its exports must still be plain lld's.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use relto_base::os::child::Stop;
use relto_base::os::stamp::Stamped;
use relto_base::paths::joined;
use relto_base::trace::{self, phase};
use relto_lld::command::CommandLine;
use relto_lld::flavour::{Flavour, Own};
use relto_lld::inputs::Inputs;
use relto_lld::linker::Linker;
use relto_lld::options::Opt;

use super::admission::Admitted;
use super::pipeline::{self, Linked};
use crate::report::line::Mode;
use crate::report::reason::demangled;
use crate::report::timeline::Timeline;
use crate::settings::{Partitions, Settings};

/// `false` on a difference. Both files are then kept, under other names.
pub fn check(
    command: &CommandLine,
    admitted: &Admitted,
    linked: &Linked,
    settings: &Settings,
    timeline: &Timeline,
) -> bool {
    if let Some(obstacle) = obstacle(command, &admitted.inputs) {
        trace::warn(format!("the output is not verified: {obstacle}"));
        return true;
    }
    if linked.record.report.mode == Mode::Passthrough {
        return true;
    }
    let Linked { resources, partitions, .. } = linked;
    let linker = Linker {
        toolchain: &admitted.toolchain,
        command,
        scratch: &resources.scratch,
        standby: &Default::default(),
    };
    let link_again = || match *partitions {
        partitions if settings.exact && partitions != Partitions::Off => {
            let settings =
                Settings { jobs: Some(resources.local_jobs), partitions, ..settings.clone() };
            timeline.muted(|| link_uncached(linker, admitted, settings))
        }
        _ => link_plainly(linker, resources.local_jobs),
    };
    let difference = if settings.exact { other_bytes } else { other_exports };
    let compared = phase("verify", || compare(command.output(), link_again, difference));
    let report = |error: &anyhow::Error| {
        trace::relay(format!("relto: error: verification failed: {error:#}\n").as_bytes())
    };
    compared.inspect_err(report).is_ok()
}

fn obstacle(command: &CommandLine, inputs: &Inputs) -> Option<&'static str> {
    if command.value(Opt::BuildId).is_some_and(|kind| kind == "uuid") {
        return Some("--build-id=uuid makes every link differ");
    }
    if command.values(Opt::ShuffleSections).any(|rule| rule.as_encoded_bytes().ends_with(b"=0")) {
        return Some("--shuffle-sections with seed 0 makes every link differ");
    }
    if command.records_itself() {
        return Some("its PDB records lld's cache");
    }
    let unchanged = inputs.files.iter().try_for_each(Stamped::check);
    unchanged.err().map(|_| "an input was replaced during the link")
}

/// The second link writes the same path, since a library without a soname holds its own name.
/// `link_again` returns whose output there then is.
fn compare(
    output: &Path,
    link_again: impl FnOnce() -> Result<&'static str>,
    difference: fn(&[u8], &[u8]) -> Option<String>,
) -> Result<()> {
    let [our_copy, their_copy] = [".relto", ".expected"].map(|suffix| joined(output, suffix));
    let rename = |from: &Path, to: &Path| {
        fs::rename(from, to).with_context(|| format!("cannot rename {}", from.display()))
    };
    rename(output, our_copy.as_ref())?;
    let other =
        link_again().with_context(|| format!("the output is kept as {}", our_copy.display()))?;
    let (ours, theirs) = (fs::read(&our_copy)?, fs::read(output)?);
    let Some(difference) = difference(&ours, &theirs) else {
        return rename(our_copy.as_ref(), output);
    };
    rename(output, their_copy.as_ref())?;
    bail!(
        "{} differs from {other} {difference}. Both are kept, as {} and {}",
        output.display(),
        our_copy.display(),
        their_copy.display()
    )
}

/// The user's link, with nothing to print. `--lto-obj-path` stays, since it can change the output.
fn quiet_args(command: &CommandLine) -> Vec<OsString> {
    if command.flavour != Flavour::Elf {
        return command.words_without(&[]);
    }
    let mut args =
        command.words_where(|option| !option.effect().only_reports() || option == Opt::LtoObjPath);
    args.push("--no-warnings".into());
    args
}

fn link_plainly(linker: Linker, jobs: usize) -> Result<&'static str> {
    let mut args = quiet_args(linker.command);
    args.extend(linker.command.flavour.spell(&[Own::Jobs(jobs)]));
    let (exit, diagnostics) =
        linker.run(args, &linker.scratch.folder("verify")?, &Stop::gentle())?;
    let diagnostics = String::from_utf8_lossy(&diagnostics);
    ensure!(exit.status.success(), "plain lld failed:\n{}", diagnostics.trim_end());
    Ok("plain lld's")
}

fn link_uncached(linker: Linker, admitted: &Admitted, settings: Settings) -> Result<&'static str> {
    let cache_dir = Some(linker.scratch.folder("verify")?.join("cache"));
    let settings = Settings { cache_dir, remote: None, ..settings };
    let command = CommandLine::parse(linker.command.flavour, quiet_args(linker.command))?;
    let linked = pipeline::run(&command, admitted, None, &settings)?;
    ensure!(linked.record.exit_code == 0, "an uncached local link failed");
    Ok("an uncached local link's")
}

fn other_bytes(ours: &[u8], theirs: &[u8]) -> Option<String> {
    (ours != theirs).then(|| first_difference(ours, theirs))
}

/// A WebAssembly module counts as having none.
fn other_exports(ours: &[u8], theirs: &[u8]) -> Option<String> {
    let exports = |bytes| -> BTreeSet<Vec<u8>> {
        let Ok(file) = object::File::parse(bytes) else { return BTreeSet::new() };
        let exports = file.exports().into_iter().flatten().flatten();
        let exports = exports.filter_map(|export| Some(export.name().into_name()?.into()));
        let mut exports: BTreeSet<Vec<u8>> = exports.collect();
        // A dead reference to a library's variable can add a copy of it there.
        for symbol in file.dynamic_symbols() {
            let section = symbol.section_index().and_then(|at| file.section_by_index(at).ok());
            if section.is_some_and(|section| section.kind() == SectionKind::UninitializedData) {
                exports.remove(symbol.name_bytes().unwrap_or_default());
            }
        }
        exports
    };
    let name = (&exports(ours) ^ &exports(theirs)).pop_first()?;
    Some(format!("in whether it exports {}", demangled(&String::from_utf8_lossy(&name))))
}

/// Code and data are looked at first: a build id or a table of addresses only follows from them.
fn first_difference(ours: &[u8], theirs: &[u8]) -> String {
    let mismatch = |a: &[u8], b: &[u8]| {
        a.iter().zip(b).position(|(a, b)| a != b).unwrap_or(a.len().min(b.len()))
    };
    let in_sections = || {
        let (ours, theirs) = (object::File::parse(ours).ok()?, object::File::parse(theirs).ok()?);
        let mut pairs: Vec<_> = ours.sections().zip(theirs.sections()).collect();
        pairs.sort_by_key(|(section, _)| {
            !ours
                .symbols()
                .any(|symbol| symbol.section_index() == Some(section.index()) && symbol.size() > 0)
        });
        pairs
            .sort_by_key(|(section, _)| section.name().is_ok_and(|name| name.starts_with(".note")));
        let (section, other) = pairs
            .into_iter()
            .find(|(a, b)| a.name().ok() != b.name().ok() || a.data().ok() != b.data().ok())?;
        let offset = mismatch(section.data().ok()?, other.data().ok()?) as u64;
        let mut symbols =
            ours.symbols().filter(|symbol| symbol.section_index() == Some(section.index()));
        let symbol = symbols.find(|symbol| {
            (symbol.address()..symbol.address() + symbol.size())
                .contains(&(section.address() + offset))
        });
        let symbol = symbol
            .and_then(|symbol| symbol.name().ok())
            .map(|name| format!(", in {}", demangled(name)));
        Some(format!(
            "in section {} at offset {offset:#x}{}",
            section.name().ok()?,
            symbol.unwrap_or_default()
        ))
    };
    in_sections().unwrap_or_else(|| format!("at byte {:#x}", mismatch(ours, theirs)))
}
