//! One line on the terminal that says what a slow link is doing.

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use relto_base::threads::lock;

const QUIET_TIME: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

pub struct Progress {
    bar: ProgressBar,
    /// The phase and its count of jobs. Between phases, nothing is drawn.
    doing: Arc<Mutex<Option<(String, String)>>>,
}

impl Progress {
    pub fn start(elapsed: Duration) -> Self {
        let doing = Arc::new(Mutex::new(None));
        let theirs = doing.clone();
        let line = move |state: &ProgressState, out: &mut dyn Write| {
            if let Some((phase, count)) =
                lock(&theirs).as_ref().filter(|_| state.elapsed() >= QUIET_TIME)
            {
                let _ = write!(out, "relto: {phase}{count}, {} s", state.elapsed().as_secs());
            }
        };
        let style = ProgressStyle::with_template("{line}").expect("the template is valid");
        let bar =
            ProgressBar::no_length().with_style(style.with_key("line", line)).with_elapsed(elapsed);
        bar.enable_steady_tick(TICK);
        Self { bar, doing }
    }

    pub fn set_phase(&self, phase: Option<&str>) {
        *lock(&self.doing) = phase.map(|phase| (phase.into(), String::new()));
        self.bar.force_draw();
    }

    pub fn set_count(&self, count: String) {
        if let Some(doing) = lock(&self.doing).as_mut() {
            doing.1 = count;
        }
    }

    /// Takes the line away while `print` runs.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }
}
