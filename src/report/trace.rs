//! A link's spans in the Chrome trace format, alone or inside lld's `--time-trace`.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use relto_base::trace::PHASES;
use serde_json::{Value, json};

use super::timeline::Span;

/// Spans by lane. Where those of one lane overlap, as remote jobs do, it becomes several.
pub fn lanes(spans: &[Span]) -> Vec<(String, Vec<&Span>)> {
    let mut sorted: Vec<&Span> = spans.iter().collect();
    let order = |span: &Span| {
        (span.lane != PHASES, !span.lane.starts_with("local"), span.lane.len(), span.lane.clone())
    };
    sorted.sort_by(|a, b| order(a).cmp(&order(b)).then(a.start.total_cmp(&b.start)));
    let mut named = Vec::new();
    for group in sorted.chunk_by(|a, b| a.lane == b.lane) {
        let mut rows: Vec<Vec<&Span>> = Vec::new();
        for &span in group {
            match rows.iter_mut().find(|row| row.last().is_some_and(|last| last.end <= span.start))
            {
                Some(row) => row.push(span),
                None => rows.push(vec![span]),
            }
        }
        let is_numbered = rows.len() > 1 || group[0].lane == "remote";
        named.extend(rows.into_iter().zip(1..).map(|(row, number)| {
            (
                if is_numbered { format!("{} {number}", row[0].lane) } else { row[0].lane.clone() },
                row,
            )
        }));
    }
    named
}

fn events(spans: &[Span]) -> Vec<Value> {
    let pid = std::process::id();
    let mut events = vec![
        json!({"ph": "M", "pid": pid, "tid": 0, "name": "process_name", "args": {"name": "relto"}}),
    ];
    for ((lane, spans), tid) in lanes(spans).into_iter().zip(1..) {
        events.push(json!({"ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": {"name": lane}}));
        events.extend(spans.into_iter().map(|span| {
            let [start, end] = [span.start, span.end].map(|seconds| (seconds * 1e6) as u64);
            json!({"ph": "X", "pid": pid, "tid": tid, "name": span.name, "ts": start, "dur": end - start})
        }));
    }
    events
}

pub fn write(path: &Path, spans: &[Span]) -> Result<()> {
    let trace = json!({"traceEvents": events(spans), "displayTimeUnit": "ms"});
    fs::write(path, trace.to_string())
        .with_context(|| format!("cannot write the trace to {}", path.display()))
}

/// lld's clock starts after relto's, so its events are moved to relto's.
pub fn add_to_lld_s(path: &Path, spans: &[Span], started_at: SystemTime) -> Result<()> {
    let add = || {
        let mut trace: Value = serde_json::from_slice(&fs::read(path)?)?;
        let ours = started_at.duration_since(SystemTime::UNIX_EPOCH)?.as_micros() as u64;
        let delay = trace["beginningOfTime"].as_u64().unwrap_or(ours).saturating_sub(ours);
        let listed = trace
            .get_mut("traceEvents")
            .and_then(Value::as_array_mut)
            .context("it has no events")?;
        listed
            .iter_mut()
            .filter_map(|event| event.get_mut("ts"))
            .for_each(|time| *time = (time.as_u64().unwrap_or(0) + delay).into());
        listed.extend(events(spans));
        trace["beginningOfTime"] = ours.into();
        Ok::<_, anyhow::Error>(fs::write(path, trace.to_string())?)
    };
    add().with_context(|| format!("cannot add to the time trace {}", path.display()))
}
