//! Collects what a link did, and at its end writes the report, the history and the traces.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::resources::{self, Resources};
use crate::cache::policy::Policy;
use crate::digest::Digest;
use crate::exec::Outcome;
use crate::job::Job;
use crate::lld::diagnostics;
use crate::report::history::{History, Mark};
use crate::report::line::{JobLine, Mode, Report};
use crate::report::reason::Reason;
use crate::report::timeline::Timeline;
use crate::report::{explain, trace};
use crate::settings::Settings;
use crate::sys::memory;

pub struct Record {
    pub report: Report,
    pub exit_code: i32,
    pub lld_trace: Option<PathBuf>,
    /// What the back ends printed, in link order.
    pub printed: Vec<u8>,
    pub has_failed_job: bool,
    output: PathBuf,
    marks: Vec<Mark>,
}

impl Record {
    pub fn new(mode: Mode, output: &Path) -> Self {
        let report = Report { mode, output: output.display().to_string(), ..Report::default() };
        Self {
            report,
            exit_code: 0,
            lld_trace: None,
            printed: Vec::new(),
            has_failed_job: false,
            output: output.into(),
            marks: Vec::new(),
        }
    }

    pub fn passthrough(output: &Path, reason: String) -> Self {
        let mut record = Self::new(Mode::Passthrough, output);
        record.report.reason = Some(reason);
        record
    }

    /// `content` is the digest of the job's own bitcode.
    pub fn add(
        &mut self,
        resources: &Resources,
        job: &Job,
        content: &Digest,
        outcome: Outcome,
        of_imports: impl FnOnce() -> Option<Reason>,
    ) {
        let (mark, hit) = (Mark::of(job, content, outcome.cost), outcome.source.is_hit());
        self.report.modules.push(JobLine {
            name: job.name.clone(),
            hit,
            source: outcome.source,
            why: (!hit).then(|| {
                let (description, had_entry) = (&resources.description, outcome.had_unfit_entry);
                resources.past().reason(&job.name, &mark, description, had_entry, of_imports)
            }),
            size: job.size,
            object_bytes: outcome.object_bytes,
            seconds: outcome.cost.seconds,
        });
        self.marks.push(mark);
        diagnostics::append(&mut self.printed, &outcome.printed);
        self.has_failed_job |= outcome.has_failed;
    }

    /// Returns the link's exit code.
    pub fn close(
        mut self,
        mut resources: Resources,
        settings: &Settings,
        timeline: &Timeline,
    ) -> i32 {
        let summary = resources
            .remote
            .is_some()
            .then(|| timeline.phase("uploads", || resources.finish_remote()));
        if let Some(summary) = summary.flatten() {
            (self.report.uploaded_bytes, self.report.downloaded_bytes) =
                (summary.uploaded_bytes, summary.downloaded_bytes);
            summary.transfers.iter().for_each(|transfer| {
                timeline.add("transfers".into(), transfer.name, transfer.start, transfer.end)
            });
            summary.warning.into_iter().for_each(|warning| timeline.warn_once("cluster", warning));
        }
        resources
            .cache
            .problem()
            .inspect(|problem| timeline.warn(format!("{problem}; this link's work is not kept")));
        timeline.phase("cleanup", || resources.scratch.clear());
        let exit_code = self.exit_code;
        self.report.exit_code = Some(exit_code);
        self.publish(Some(&resources), settings, timeline);
        resources.keep_up();
        exit_code
    }

    pub fn publish(
        mut self,
        resources: Option<&Resources>,
        settings: &Settings,
        timeline: &Timeline,
    ) {
        let spans = timeline.spans();
        self.report.count_jobs();
        (self.report.seconds, self.report.peak_bytes) =
            (timeline.seconds(), memory::peak_of("self"));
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
            .for_each(|error| timeline.warn(format!("{error:#}")));
        if settings.disable {
            return;
        }
        let time = timeline
            .started_at
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let description =
            resources.map(|resources| resources.description.clone()).unwrap_or_default();
        let history = History { report: self.report, marks: self.marks, description, spans, time };
        let journal = resources::journal(settings);
        match resources
            .map(|resources| &resources.cache)
            .filter(|cache| cache.root() == journal.root())
        {
            Some(cache) => history.save(cache, &self.output),
            None => {
                history.save(&journal, &self.output);
                // Without a limit of the user's, the last link's policy may have allowed more.
                let policy = Policy {
                    max_size: settings.max_size,
                    bytes: Some(u64::MAX),
                    ..Policy::default()
                };
                resources::keep_up(&journal, &policy);
            }
        }
    }
}
