//! What happened when, and all that relto itself says during a link.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use crate::settings::sources::variable;
use crate::sys::threads::lock;

/// The lane of the link's own steps, which follow one another.
pub const PHASES: &str = "link";

const QUIET_TIME: Duration = Duration::from_secs(1);
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub lane: String,
    pub name: String,
    /// Seconds since the link began.
    pub start: f64,
    pub end: f64,
}

#[derive(Default)]
struct State {
    spans: Vec<Span>,
    /// With the topic of each.
    warnings: Vec<(&'static str, String)>,
    phase: &'static str,
    /// Jobs finished, and to finish.
    progress: Option<(usize, usize)>,
    is_drawn: bool,
}

impl State {
    fn print(&mut self, text: &[u8]) {
        let clear = if std::mem::take(&mut self.is_drawn) { CLEAR_LINE } else { "" };
        let _ = io::stderr().write_all(&[clear.as_bytes(), text].concat());
    }
}

pub struct Timeline {
    start: Instant,
    pub started_at: SystemTime,
    state: Arc<Mutex<State>>,
}

pub fn has_terminal() -> bool {
    io::stderr().is_terminal() && variable("TERM").is_some_and(|terminal| terminal != "dumb")
}

impl Timeline {
    pub fn start() -> Self {
        Self { start: Instant::now(), started_at: SystemTime::now(), state: Arc::default() }
    }

    /// Build tools capture output, so progress is for terminals alone.
    pub fn allow_progress(&self) {
        let (state, start) = (Arc::downgrade(&self.state), self.start);
        if has_terminal() {
            let _ = std::thread::Builder::new().spawn(move || draw_progress(&state, start));
        }
    }

    pub fn seconds(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    pub fn phase<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        lock(&self.state).phase = name;
        let result = work();
        self.add(PHASES.into(), name, start, Instant::now());
        let mut state = lock(&self.state);
        (state.phase, state.progress) = ("", None);
        state.print(b"");
        result
    }

    pub fn add(&self, lane: String, name: &str, start: Instant, end: Instant) {
        let [start, end] = [start, end].map(|time| (time - self.start).as_secs_f64());
        lock(&self.state).spans.push(Span { lane, name: name.into(), start, end });
    }

    pub fn spans(&self) -> Vec<Span> {
        lock(&self.state).spans.clone()
    }

    pub fn show_progress(&self, finished: usize, total: usize) {
        lock(&self.state).progress = Some((finished, total));
    }

    pub fn warn(&self, message: String) {
        self.warn_once("", message);
    }

    /// Only the first warning on a topic is given.
    pub fn warn_once(&self, topic: &'static str, message: String) {
        let mut state = lock(&self.state);
        if state
            .warnings
            .iter()
            .all(|(earlier, text)| (topic.is_empty() || *earlier != topic) && *text != message)
        {
            state.print(format!("relto: warning: {message}\n").as_bytes());
            state.warnings.push((topic, message));
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        lock(&self.state).warnings.iter().map(|(_, message)| message.clone()).collect()
    }

    /// Passes on what another program printed.
    pub fn relay(&self, printed: &[u8]) {
        lock(&self.state).print(printed);
    }
}

fn draw_progress(state: &Weak<Mutex<State>>, start: Instant) {
    std::thread::sleep(QUIET_TIME.saturating_sub(start.elapsed()));
    while let Some(state) = state.upgrade() {
        let mut state = lock(&state);
        if !state.phase.is_empty() {
            let count = state
                .progress
                .map(|(finished, total)| format!(" {finished}/{total}"))
                .unwrap_or_default();
            let line = format!("relto: {}{count}, {} s", state.phase, start.elapsed().as_secs());
            state.print(line.as_bytes());
            state.is_drawn = true;
        }
        drop(state);
        std::thread::sleep(Duration::from_millis(100));
    }
}
