//! Listens to `relto_base::trace`: keeps what happened when, and prints all that a link says.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use relto_base::env::has_terminal;
use relto_base::threads::lock;
use relto_base::trace::PHASES;
use serde::{Deserialize, Serialize};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use super::progress::Progress;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub lane: String,
    pub name: String,
    /// Seconds since the link began.
    pub start: f64,
    pub end: f64,
}

pub struct Timeline {
    start: Instant,
    pub started_at: SystemTime,
    open: Mutex<HashMap<Id, Span>>,
    spans: Mutex<Vec<Span>>,
    /// With the topic of each, if it has one.
    warnings: Mutex<Vec<(Option<String>, String)>>,
    progress: Arc<Mutex<Progress>>,
    is_muted: AtomicBool,
}

impl Timeline {
    /// A process has one, since it does one link.
    pub fn start() -> Arc<Self> {
        let timeline = Arc::new(Self {
            start: Instant::now(),
            started_at: SystemTime::now(),
            open: Mutex::default(),
            spans: Mutex::default(),
            warnings: Mutex::default(),
            progress: Arc::default(),
            is_muted: AtomicBool::new(false),
        });
        let listener = Registry::default().with(Listener(timeline.clone()));
        tracing::subscriber::set_global_default(listener).expect("it is the first");
        timeline
    }

    /// Build tools capture output, so progress is for terminals alone.
    pub fn allow_progress(&self) {
        if has_terminal() {
            Progress::show(self.progress.clone(), self.start);
        }
    }

    /// Keeps none of the spans that `work` begins.
    pub fn muted<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_muted.store(true, Ordering::Relaxed);
        let result = work();
        self.is_muted.store(false, Ordering::Relaxed);
        result
    }

    pub fn seconds(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    pub fn spans(&self) -> Vec<Span> {
        lock(&self.spans).clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        lock(&self.warnings).iter().map(|(_, message)| message.clone()).collect()
    }

    fn warn(&self, topic: Option<String>, message: String) {
        let mut warnings = lock(&self.warnings);
        let is_same =
            |(earlier, text): &(_, _)| topic.is_some() && *earlier == topic || *text == message;
        if !warnings.iter().any(is_same) {
            lock(&self.progress).print(format!("relto: warning: {message}\n").as_bytes());
            warnings.push((topic, message));
        }
    }
}

struct Listener(Arc<Timeline>);

impl Layer<Registry> for Listener {
    /// Libraries' own logs could hold secrets.
    fn enabled(&self, metadata: &Metadata, _: Context<Registry>) -> bool {
        metadata.target() == "relto_base::trace"
    }

    fn on_new_span(&self, attributes: &Attributes, id: &Id, _: Context<Registry>) {
        let (timeline, mut fields) = (&self.0, Fields::default());
        if timeline.is_muted.load(Ordering::Relaxed) {
            return;
        }
        attributes.record(&mut fields);
        let [lane, name] = ["lane", "name"].map(|field| fields.take(field).unwrap_or_default());
        if lane == PHASES {
            lock(&timeline.progress).set_phase(Some(name.clone()));
        }
        let start = timeline.seconds();
        lock(&timeline.open).insert(id.clone(), Span { lane, name, start, end: start });
    }

    fn on_record(&self, id: &Id, record: &Record, _: Context<Registry>) {
        let mut fields = Fields::default();
        record.record(&mut fields);
        if let Some(span) = lock(&self.0.open).get_mut(id) {
            span.name = fields.take("name").unwrap_or_default();
        }
    }

    fn on_close(&self, id: Id, _: Context<Registry>) {
        let timeline = &self.0;
        let Some(span) = lock(&timeline.open).remove(&id).filter(|span| !span.name.is_empty())
        else {
            return;
        };
        if span.lane == PHASES {
            lock(&timeline.progress).set_phase(None);
        }
        lock(&timeline.spans).push(Span { end: timeline.seconds(), ..span });
    }

    fn on_event(&self, event: &Event, _: Context<Registry>) {
        let (timeline, mut fields) = (&self.0, Fields::default());
        event.record(&mut fields);
        if let Some(warning) = fields.take("warning") {
            timeline.warn(fields.take("topic"), warning);
        } else if let Some(count) = fields.take("progress") {
            lock(&timeline.progress).count = count;
        } else if let [began, ended] = fields.seconds_ago[..] {
            let [lane, name] = ["lane", "name"].map(|field| fields.take(field).unwrap_or_default());
            let [start, end] = [began, ended].map(|ago| timeline.seconds() - ago);
            if !timeline.is_muted.load(Ordering::Relaxed) {
                lock(&timeline.spans).push(Span { lane, name, start, end });
            }
        } else if !fields.relayed.is_empty() {
            lock(&timeline.progress).print(&fields.relayed);
        }
    }
}

#[derive(Default)]
struct Fields {
    texts: HashMap<&'static str, String>,
    relayed: Vec<u8>,
    seconds_ago: Vec<f64>,
}

impl Fields {
    fn take(&mut self, name: &str) -> Option<String> {
        self.texts.remove(name)
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.texts.insert(field.name(), value.into());
    }

    fn record_f64(&mut self, _: &Field, value: f64) {
        self.seconds_ago.push(value);
    }

    fn record_bytes(&mut self, _: &Field, value: &[u8]) {
        self.relayed = value.into();
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}
