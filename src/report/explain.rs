//! `relto explain`: the last link of an output, in words.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::SystemTime;

use relto_base::trace::PHASES;
use relto_engine::ledger::Source;

use super::history::History;
use super::line::{JobLine, Mode, Report, Route};
use super::reason::{counted, first_few};
use super::timeline::Span;

/// Of jobs with one and the same reason, only so many are listed unless all are asked for.
const MOST_LISTED: usize = 8;

pub fn text(history: &History, lists_all: bool) -> String {
    let report = &history.report;
    let mut text =
        format!("{}, linked {}\n{}\n", report.output, age(history.time), headline(report));
    text.push_str(match report.route {
        Some(Route::Replay) => "No input had changed, so relto restored the output without running lld.\n",
        Some(Route::Direct) => {
            "relto did not look for reuse, since lld alone was likely to be quicker or is all that can be used here. RELTO_EAGER=1 makes it look.\n"
        }
        Some(Route::Search) | None => "",
    });
    if let Some(folder) = &report.lld_cache {
        let _ = writeln!(text, "The PDB is that of lld with /lldltocache:{folder}");
    }
    if let Some(option) = &report.import_key_off {
        let _ = writeln!(
            text,
            "The import key is off because of {option}, so an edit recompiles every module that imports from the edited one."
        );
    }
    if let Some(reason) = &report.tail_off {
        let _ = writeln!(
            text,
            "Partitions only generate code, so an edit reruns all of the optimiser: {reason}."
        );
    }
    let mut by_reason: BTreeMap<String, Vec<&JobLine>> = BTreeMap::new();
    for job in report.modules.iter().filter(|job| !job.hit) {
        let reason = job.differs.clone().or_else(|| Some(job.why.as_ref()?.to_string()));
        by_reason.entry(reason.unwrap_or_default()).or_default().push(job);
    }
    let mut compiled = Vec::new();
    for (reason, mut jobs) in by_reason {
        jobs.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let listed = if lists_all { jobs.len() } else { jobs.len().min(MOST_LISTED) };
        compiled.extend(
            jobs[..listed]
                .iter()
                .map(|job| format!("{:7.2} s  {}: {reason}", job.seconds, job.name)),
        );
        compiled.extend((listed < jobs.len()).then(|| {
            format!(
                "           and {} more for that reason (--all lists them)",
                jobs.len() - listed
            )
        }));
    }
    let grouped = |cause: fn(&JobLine) -> &Option<String>| {
        let mut by_cause: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for job in &report.modules {
            cause(job).iter().for_each(|why| by_cause.entry(why).or_default().push(&job.name));
        }
        let lines = by_cause.into_iter().map(|(why, names)| {
            format!("{}: {why}", if lists_all { names.join(", ") } else { first_few(&names) })
        });
        lines.collect()
    };
    let timed = |(name, seconds): (String, f64)| format!("{seconds:7.2} s  {name}");
    let sections = [
        ("Compiled", compiled),
        ("Without the import key", grouped(|job| &job.import_key_off)),
        ("Not sent to the cluster", grouped(|job| &job.local_only)),
        ("Kept together", report.kept_together.clone()),
        ("Warnings", report.warnings.clone()),
        ("Where the time went", phases(&history.spans).into_iter().map(timed).collect()),
    ];
    for (title, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        let _ = writeln!(text, "\n{title}:\n  {}", lines.join("\n  "));
    }
    // Names come from files, and must not steer the terminal.
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

pub fn headline(report: &Report) -> String {
    let (kind, unit) = match report.mode {
        Mode::Passthrough => {
            return format!(
                "Passed to plain lld: {}.",
                report.reason.as_deref().unwrap_or_default()
            );
        }
        Mode::Thin => ("ThinLTO", "module"),
        Mode::Full => ("Full LTO", "partition"),
        Mode::Distribute => ("ThinLTO for a plain lld", "module"),
    };
    let jobs = counted(report.jobs as u64, unit);
    let remote = if report.remote > 0 {
        format!(" ({} on the cluster)", report.remote)
    } else {
        String::new()
    };
    let failure =
        if report.exit_code.is_some_and(|code| code != 0) { " The link failed." } else { "" };
    let Report { hits, compiled, seconds, .. } = report;
    format!(
        "{kind}: {jobs}, {hits} cached, {compiled} compiled{remote}, in {seconds:.2} s.{failure}"
    )
}

/// The seconds of each step, in the order in which they first came.
pub fn phases(spans: &[Span]) -> Vec<(String, f64)> {
    let mut totals: Vec<(String, f64)> = Vec::new();
    for span in spans.iter().filter(|span| span.lane == PHASES) {
        match totals.iter_mut().find(|(name, _)| *name == span.name) {
            Some((_, seconds)) => *seconds += span.end - span.start,
            None => totals.push((span.name.clone(), span.end - span.start)),
        }
    }
    totals
}

/// What became of a job, in a few words.
pub fn fate(job: &JobLine) -> &'static str {
    match (job.source, &job.why) {
        (Source::Cache, _) => "local cache",
        (Source::SharedCache, _) => "shared cache",
        (Source::OtherLink, _) => "another link",
        (_, Some(reason)) => reason.title(),
        (_, None) => "compiled",
    }
}

fn age(time: u64) -> String {
    let now =
        SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    match now.saturating_sub(time) {
        seconds @ ..120 => format!("{seconds} s ago"),
        seconds @ ..7200 => format!("{} minutes ago", seconds / 60),
        seconds @ ..172_800 => format!("{} hours ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}
