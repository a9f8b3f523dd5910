//! `relto explain --html`: one page with no script and nothing to fetch.

use std::collections::BTreeMap;

use super::explain::{fate, headline};
use super::history::History;
use super::line::JobLine;
use super::timeline::{PHASES, Span};
use super::trace::lanes;

const STYLE: &str = include_str!("page.css");

pub fn page(history: &History) -> String {
    let report = &history.report;
    let (output, path) = (escaped(&report.output), critical_path(&history.spans));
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
    let sections = [
        timeline(&history.spans, &path),
        table("Hits and misses", &["Jobs", "Result", "Reason", "Back-end time"], fates),
        table("Critical path", &["Time", "Step", "Lane"], path.iter().map(timed)),
        table("Compiled", &["Time", "Job", "Why"], compiled),
        table("Notes", &["Note"], notes),
    ];
    format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>relto: {output}</title>\n<style>{STYLE}</style>\n<h1>{output}</h1>\n<p>{}</p>\n{}</html>\n",
        escaped(&headline(report)),
        sections.concat()
    )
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

fn timeline(spans: &[Span], path: &[&Span]) -> String {
    let Some(total) = spans.iter().map(|span| span.end).reduce(f64::max) else {
        return String::new();
    };
    let bar = |span: &Span| {
        let class =
            if path.iter().any(|&step| std::ptr::eq(step, span)) { "bar critical" } else { "bar" };
        let (name, seconds) = (escaped(&span.name), span.end - span.start);
        let [left, width] = [span.start, seconds].map(|time| 100.0 * time / total);
        format!(
            "<div class=\"{class}\" style=\"left:{left:.3}%;width:{width:.3}%\" title=\"{name}: {seconds:.3} s\">{name}</div>"
        )
    };
    let row = |(name, spans): (String, Vec<&Span>)| {
        let bars: String = spans.into_iter().map(bar).collect();
        format!(
            "<div class=\"lane\"><span>{}</span><div class=\"track\">{bars}</div></div>\n",
            escaped(&name)
        )
    };
    let rows: String = lanes(spans).into_iter().map(row).collect();
    format!("<h2>Timeline</h2>\n<p>0 to {total:.2} s. The critical path is orange.</p>\n{rows}")
}

fn table(title: &str, heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let cells = |row: Vec<String>| {
        row.iter().map(|cell| format!("<td>{}</td>", escaped(cell))).collect::<String>()
    };
    let rows: String = rows.map(|row| format!("<tr>{}</tr>\n", cells(row))).collect();
    if rows.is_empty() {
        return rows;
    }
    format!(
        "<h2>{title}</h2>\n<table><tr><th>{}</th></tr>\n{rows}</table>\n",
        heads.join("</th><th>")
    )
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
