//! How each of a link's jobs ended, gathered step by step for lld and for the report.

use relto_base::digest::Digest;
use relto_engine::job::Job;
use relto_engine::ledger::Outcome;
use relto_lld::diagnostics;
use relto_lld::handoff::Verdict;

use super::journal::Journal;
use crate::report::history::Mark;
use crate::report::line::JobLine;
use crate::report::reason::Reason;

pub struct JobLog<'a> {
    pub journal: &'a Journal,
    /// In link order.
    pub jobs: Vec<(JobLine, Mark)>,
    pub verdict: Verdict,
    /// Why some code could not be cut into partitions.
    pub kept_together: Vec<String>,
    /// As the report has it.
    pub tail_off: Option<String>,
    /// Those under which the results may be cached.
    pub keys: Vec<Digest>,
}

impl<'a> JobLog<'a> {
    pub fn new(journal: &'a Journal) -> Self {
        Self {
            journal,
            jobs: Vec::new(),
            verdict: Verdict::default(),
            kept_together: Vec::new(),
            tail_off: None,
            keys: Vec::new(),
        }
    }

    /// `content` is the digest of the job's own bitcode. `of_imports` seeks the cause of a miss in
    /// the modules that it imports from. Returns that cause, if it missed.
    pub fn add(
        &mut self,
        job: &Job,
        content: &Digest,
        outcome: Outcome,
        of_imports: impl FnOnce() -> Option<Reason>,
    ) -> Option<&mut Reason> {
        self.keys.extend(job.keys.all());
        let mark = Mark::of(job, content, outcome.cost);
        let line = self.add_line(&job.name, job.size, mark, outcome, of_imports);
        line.import_key_off = job.keys.obstacle().map(String::from);
        line.why.as_mut()
    }

    /// As `add`, for a module that may never have been a job of relto's.
    pub fn add_line(
        &mut self,
        name: &str,
        size: u64,
        mark: Mark,
        outcome: Outcome,
        of_imports: impl FnOnce() -> Option<Reason>,
    ) -> &mut JobLine {
        let hit = outcome.source.is_hit();
        let why = (!hit).then(|| {
            let (description, had_entry) = (&self.journal.description, outcome.had_unfit_entry);
            self.journal.past().reason(name, &mark, description, had_entry, of_imports)
        });
        let line = JobLine {
            name: name.into(),
            hit,
            source: outcome.source,
            why,
            import_key_off: None,
            differs: None,
            local_only: outcome.local_only.map(String::from),
            size,
            object_bytes: outcome.object_bytes,
            seconds: outcome.cost.seconds,
        };
        diagnostics::append(&mut self.verdict.diagnostics, &outcome.diagnostics);
        self.verdict.has_failed |= outcome.has_failed;
        self.jobs.push((line, mark));
        &mut self.jobs.last_mut().expect("it was just added").0
    }
}
