//! What a link did, and at its end the report, the history and the traces.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use relto_base::digest::{Digest, Hasher};
use relto_base::os::log::Printed;
use relto_base::os::memory;
use relto_base::trace::{phase, warn, warn_once};
use relto_engine::cache::Cache;
use relto_engine::cache::policy::Policy;
use relto_lld::names::Names;

use super::jobs::log::JobLog;
use super::resources::{self, Resources};
use crate::report::counters::Counters;
use crate::report::history::{History, Mark};
use crate::report::line::{Mode, Report, Route};
use crate::report::passthrough::Passthrough;
use crate::report::timeline::Timeline;
use crate::report::{explain, trace};
use crate::settings::Settings;

#[derive(Default)]
pub struct Record {
    pub report: Report,
    pub exit_code: i32,
    pub lld_trace: Option<PathBuf>,
    /// What plain lld would print. `pipeline` prints it.
    pub printed: Printed,
    /// Those that lld had for the link's files.
    pub names: Names,
    /// Whether its inputs' assembly reads no other file.
    pub is_repeatable: bool,
    pub output: PathBuf,
    pub marks: Vec<Mark>,
    /// Of all in the cache that the next link will want.
    pub keys: Vec<Digest>,
    /// The toolchain, then the options.
    pub description: Vec<String>,
}

impl Record {
    /// `extracted` counts the bitcode files that had to be copied.
    pub fn new(mode: Mode, output: &Path, log: JobLog, extracted: usize, exit_code: i32) -> Self {
        let report = Report { mode, route: Some(Route::Search), extracted, ..Report::default() };
        let description = log.journal.description.clone();
        let mut record =
            Self { report, exit_code, output: output.into(), description, ..Self::default() };
        record.prepend(log);
        record
    }

    /// Adds jobs that come before those it has.
    pub fn prepend(&mut self, log: JobLog) {
        let (modules, marks): (Vec<_>, Vec<_>) = log.jobs.into_iter().unzip();
        self.report.modules.splice(..0, modules);
        self.marks.splice(..0, marks);
        self.report.kept_together.splice(..0, log.kept_together);
        self.report.tail_off = log.tail_off;
        self.keys.extend(log.keys);
    }

    pub fn passthrough(output: &Path, reason: &Passthrough) -> Self {
        let (reason, reason_kind) = (Some(reason.to_string()), Some(reason.kind().into()));
        let report = Report { mode: Mode::Passthrough, reason, reason_kind, ..Report::default() };
        Self { report, output: output.into(), ..Self::default() }
    }

    /// Returns the link's exit code.
    pub fn close(
        mut self,
        mut resources: Resources,
        settings: &Settings,
        timeline: &Timeline,
    ) -> i32 {
        let summary =
            resources.remote.is_some().then(|| phase("uploads", || resources.finish_remote()));
        if let Some(summary) = summary.flatten() {
            (self.report.uploaded_bytes, self.report.downloaded_bytes) =
                (summary.uploaded_bytes, summary.downloaded_bytes);
            summary.warning.iter().for_each(|warning| warn_once("cluster", warning));
            let refusal = summary.refusal.filter(|_| summary.warning.is_none());
            refusal.iter().for_each(|refusal| tell_of_refusal(refusal, settings));
            self.report.remote_error = summary.warning.or(refusal);
        }
        resources
            .cache
            .problem()
            .inspect(|problem| warn(format!("{problem}; this link's work is not kept")));
        phase("cleanup", || resources.scratch.clear());
        let exit_code = self.exit_code;
        self.report.exit_code = Some(exit_code);
        self.publish(Some(&resources.cache), settings, timeline);
        resources.prune_if_due();
        exit_code
    }

    pub fn publish(mut self, cache: Option<&Cache>, settings: &Settings, timeline: &Timeline) {
        let spans = timeline.spans();
        self.report.output = self.output.display().to_string();
        self.report.count_jobs();
        (self.report.seconds, self.report.peak_bytes) = (timeline.seconds(), memory::own_peak());
        (self.report.phases, self.report.warnings) =
            (explain::phases(&spans).into_iter().collect(), timeline.warnings());
        let lld_trace = self.lld_trace.filter(|path| self.exit_code == 0 && path.is_file());
        let written = [
            settings.report.as_ref().map(|path| self.report.append_to(path)),
            settings.trace.as_ref().map(|path| trace::write(path, &spans)),
            lld_trace.map(|path| trace::add_to_lld_s(&path, &spans, timeline.started_at)),
        ];
        written
            .into_iter()
            .filter_map(|result| result?.err())
            .for_each(|error| warn(format!("{error:#}")));
        if settings.disable {
            return;
        }
        let time = timeline
            .started_at
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        cache.inspect(|cache| cache.refresh(&self.keys));
        let Self { report, marks, description, .. } = self;
        let journal = resources::journal_cache(settings);
        journal.counters().map(|file| Counters::update(file, |counters| counters.add(&report)));
        Counters::update_runs(|counters| counters.add(&report));
        let history = History { report, marks, description, spans, time };
        match cache.filter(|cache| cache.root() == journal.root()) {
            Some(cache) => history.save(cache, &self.output),
            None => {
                history.save(&journal, &self.output);
                // Without a limit of the user's, the last link's policy may have allowed more.
                let policy = Policy {
                    max_size: settings.max_size,
                    bytes: Some(u64::MAX),
                    ..Policy::default()
                };
                resources::prune_if_due(&journal, &policy);
            }
        }
    }
}

/// Many servers let only CI write, so this is said once for each server and local cache.
fn tell_of_refusal(refusal: &str, settings: &Settings) {
    let Some(remote) = &settings.remote else { return };
    let key = Hasher::new("refusal").bytes(&remote.endpoint).bytes(&remote.instance).finish();
    let cache = resources::journal_cache(settings);
    if cache.get(&key).is_none() {
        cache.put(&key, &[]);
        warn(format!(
            "{refusal}, so your results are not shared; set remote_read_only if this cache is not \
             yours to write. This is said only once"
        ));
    }
}
