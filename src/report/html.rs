//! `relto explain --html`: one page with no script and nothing to fetch.

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use relto_base::trace::PHASES;

use super::explain::{fate, headline};
use super::history::History;
use super::line::JobLine;
use super::timeline::Span;
use super::trace::lanes;

const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn page(history: &History) -> String {
    let report = &history.report;
    let path = critical_path(&history.spans);
    let timed = |span: &&Span| {
        vec![format!("{:.3} s", span.end - span.start), span.name.clone(), span.lane.clone()]
    };
    let mut fates: BTreeMap<(bool, &str), Vec<&JobLine>> = BTreeMap::new();
    report.modules.iter().for_each(|job| fates.entry((!job.hit, fate(job))).or_default().push(job));
    let fates = fates.into_iter().map(|((is_miss, fate), jobs)| {
        let seconds: f64 = jobs.iter().map(|job| job.seconds).sum();
        let worth = format!("{seconds:.2} s {}", if is_miss { "spent" } else { "saved" });
        vec![
            jobs.len().to_string(),
            if is_miss { "miss" } else { "hit" }.into(),
            fate.into(),
            worth,
        ]
    });
    let mut compiled: Vec<&JobLine> = report.modules.iter().filter(|job| !job.hit).collect();
    compiled.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let compiled = compiled.into_iter().map(|job| {
        vec![
            format!("{:.3} s", job.seconds),
            job.name.clone(),
            job.why.as_ref().map(ToString::to_string).unwrap_or_default(),
        ]
    });
    let notes = report.warnings.iter().chain(&report.kept_together).map(|note| vec![note.clone()]);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            meta http-equiv="Content-Security-Policy" content=(POLICY);
            title { "relto: " (report.output) }
            style { (PreEscaped(STYLE)) }
            h1 { (report.output) }
            p { (headline(report)) }
            (timeline(&history.spans, &path))
            (table("Hits and misses", &["Jobs", "Result", "Reason", "Back-end time"], fates))
            (table("Critical path", &["Time", "Step", "Lane"], path.iter().map(timed)))
            (table("Compiled", &["Time", "Job", "Why"], compiled))
            (table("Notes", &["Note"], notes))
        }
    };
    page.into_string() + "\n"
}

/// The link's steps, with each step that ran jobs replaced by the jobs of the lane that ended last.
fn critical_path(spans: &[Span]) -> Vec<&Span> {
    let lanes = lanes(spans);
    let (phases, others): (Vec<_>, Vec<_>) =
        lanes.iter().partition(|(_, spans)| spans[0].lane == PHASES);
    let within = |phase: &Span, lane: &[&'_ Span]| -> Vec<usize> {
        (0..lane.len())
            .filter(|&at| lane[at].start >= phase.start && lane[at].end <= phase.end)
            .collect()
    };
    let expand = |phase: &'_ Span| {
        let candidates = others.iter().filter(|(name, _)| {
            ["local", "remote", "distributor"].iter().any(|start| name.starts_with(start))
        });
        let runs = candidates.map(|(_, lane)| {
            within(phase, lane).into_iter().map(|at| lane[at]).collect::<Vec<_>>()
        });
        let end = |run: &Vec<&Span>| run.last().map_or(0.0, |span| span.end);
        runs.filter(|run| !run.is_empty()).max_by(|a, b| end(a).total_cmp(&end(b)))
    };
    phases
        .iter()
        .flat_map(|(_, spans)| spans)
        .flat_map(|&phase| expand(phase).unwrap_or(vec![phase]))
        .collect()
}

fn timeline(spans: &[Span], path: &[&Span]) -> Markup {
    let Some(total) = spans.iter().map(|span| span.end).reduce(f64::max) else { return html! {} };
    let bar = |span: &Span| {
        let is_critical = path.iter().any(|&step| std::ptr::eq(step, span));
        let seconds = span.end - span.start;
        let [left, width] = [span.start, seconds].map(|time| 100.0 * time / total);
        let place = format!("left:{left:.3}%;width:{width:.3}%");
        let title = format!("{}: {seconds:.3} s", span.name);
        html! { div.bar.critical[is_critical] style=(place) title=(title) { (span.name) } }
    };
    html! {
        h2 { "Timeline" }
        p { (format!("0 to {total:.2} s. The critical path is orange.")) }
        @for (name, spans) in lanes(spans) {
            div.lane { span { (name) } div.track { @for span in spans { (bar(span)) } } }
        }
    }
}

fn table(title: &str, heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Markup {
    let rows: Vec<_> = rows.collect();
    html! {
        @if !rows.is_empty() {
            h2 { (title) }
            table {
                tr { @for head in heads { th { (head) } } }
                @for row in rows { tr { @for cell in row { td { (cell) } } } }
            }
        }
    }
}
