//! One line on the terminal that says what a slow link is doing.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use relto_base::threads::lock;

const QUIET_TIME: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Nothing is drawn between phases, or before `show`.
#[derive(Default)]
pub struct Progress {
    phase: Option<String>,
    pub count: String,
    is_drawn: bool,
}

impl Progress {
    pub fn show(progress: Arc<Mutex<Self>>, start: Instant) {
        let _ = thread::Builder::new().spawn(move || {
            thread::sleep(QUIET_TIME.saturating_sub(start.elapsed()));
            loop {
                lock(&progress).draw(start.elapsed());
                thread::sleep(TICK);
            }
        });
    }

    pub fn set_phase(&mut self, phase: Option<String>) {
        (self.phase, self.count) = (phase, String::new());
        self.print(b"");
    }

    /// To standard error, in the line's place.
    pub fn print(&mut self, text: &[u8]) {
        let clear = if std::mem::take(&mut self.is_drawn) { "\r\x1b[K" } else { "" };
        let _ = io::stderr().write_all(&[clear.as_bytes(), text].concat());
    }

    fn draw(&mut self, elapsed: Duration) {
        if let Some(phase) = &self.phase {
            self.print(format!("relto: {phase}{}, {} s", self.count, elapsed.as_secs()).as_bytes());
            self.is_drawn = true;
        }
    }
}
