//! `RELTO_VERIFY`: links a second time, without anything that relto adds, and compares.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use object::{Object, ObjectSection, ObjectSymbol};

use super::Link;
use super::record::Record;
use crate::exec::steps;
use crate::lld::command::{CommandLine, REPORTING};
use crate::report::line::Mode;
use crate::report::reason::demangled;
use crate::report::timeline::Timeline;
use crate::settings::{Partitions, Settings};
use crate::sys::child::Stop;
use crate::sys::folders::joined;

/// On a difference the link fails, and both files are kept under other names.
pub fn check(link: &Link, record: &mut Record) {
    if let Some(obstacle) = obstacle(link) {
        return link.timeline.warn(format!("the output is not verified: {obstacle}"));
    }
    if record.report.mode != Mode::Passthrough
        && let Err(error) = link.timeline.phase("verify", || compare(link))
    {
        link.timeline.relay(format!("relto: error: verification failed: {error:#}\n").as_bytes());
        record.exit_code = 1;
    }
}

fn obstacle(link: &Link) -> Option<&'static str> {
    if link.command.value("build-id").is_some_and(|kind| kind == "uuid") {
        return Some("--build-id=uuid makes every link differ");
    }
    if link.command.values("shuffle-sections").any(|rule| rule.as_encoded_bytes().ends_with(b"=0"))
    {
        return Some("--shuffle-sections with seed 0 makes every link differ");
    }
    link.inputs.check_unchanged().err().map(|_| "an input was replaced during the link")
}

/// The second link writes the same path, since a library without a soname holds its own name.
fn compare(link: &Link) -> Result<()> {
    let output = link.command.output();
    let [our_copy, their_copy] = [".relto", ".expected"].map(|suffix| joined(output, suffix));
    let rename = |from: &Path, to: &Path| {
        fs::rename(from, to).with_context(|| format!("cannot rename {}", from.display()))
    };
    rename(output, our_copy.as_ref())?;
    let other = link_again(link)
        .with_context(|| format!("the output is kept as {}", our_copy.display()))?;
    let (ours, theirs) = (fs::read(&our_copy)?, fs::read(output)?);
    if ours == theirs {
        return rename(our_copy.as_ref(), output);
    }
    rename(output, their_copy.as_ref())?;
    bail!(
        "{} differs from {other} {}. Both are kept, as {} and {}",
        output.display(),
        first_difference(&ours, &theirs),
        our_copy.display(),
        their_copy.display()
    )
}

/// Returns whose output there now is.
fn link_again(link: &Link) -> Result<&'static str> {
    let folder = link.folder("verify")?;
    let mut args = link.command.words_without(&[&REPORTING.replace(" lto-obj-path", "")]);
    args.push("--no-warnings".into());
    if link.partitions != Partitions::Off {
        relink(link, &CommandLine::parse(args)?, &folder)?;
        return Ok("an uncached local link's");
    }
    args.push(format!("--thinlto-jobs={}", link.resources.local_jobs).into());
    let (exit, printed) =
        steps::run_logged(link.toolchain.lld(args, &folder)?, &folder, &Stop::gentle())?;
    let printed = String::from_utf8_lossy(&printed);
    ensure!(exit.status.success(), "plain lld failed:\n{}", printed.trim_end());
    Ok("plain lld's")
}

fn relink(link: &Link, command: &CommandLine, folder: &Path) -> Result<()> {
    let (cache_dir, jobs) = (Some(folder.join("cache")), Some(link.resources.local_jobs));
    let settings = Settings {
        cache_dir,
        jobs,
        remote: None,
        partitions: link.partitions,
        ..link.settings.clone()
    };
    // Arguments have moved, and stand-ins replace them by position.
    let (inputs, timeline) = (crate::lld::inputs::Inputs::find(command), Timeline::start());
    let record =
        Link::new(&settings, command, &inputs, link.config, link.toolchain, &timeline)?.run()?;
    ensure!(record.exit_code == 0, "an uncached local link failed");
    Ok(())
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
