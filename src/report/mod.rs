//! What relto tells of a link: the report line, counters, traces, progress and `relto explain`.

pub mod counters;
pub mod explain;
pub mod history;
pub mod html;
pub mod line;
pub mod passthrough;
mod progress;
pub mod reason;
pub mod timeline;
pub mod trace;
