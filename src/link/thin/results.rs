//! Where each module's object came from in a search, for the report and for the private cache.

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use index_vec::{IndexSlice, IndexVec};
use relto_base::digest::Digest;
use relto_engine::cache::Cache;
use relto_engine::job::{Job, JobId};
use relto_engine::ledger::{Outcome, Source};
use relto_lld::diagnostics;
use relto_lld::error::Obstacle;
use relto_lld::handoff::Verdict;

use super::plan::{Plan, Position, Work};
use super::private_cache::{Entry, Origin, PrivateCache};
use super::watched::{Compiled, Watched};
use crate::link::context::Link;
use crate::link::jobs::log::JobLog;
use crate::report::history::Mark;
use crate::report::reason::Reason;

const UNFIT: &str = "its cached object was made where promoted names or lines had another order";

#[derive(Default)]
pub struct Row {
    /// `None` while it is left to lld.
    pub outcome: Option<Outcome>,
    /// Whether its entry is good for another link.
    pub can_last: bool,
    /// `None` if lld's cache had it, or if only lld can compile it.
    pub job: Option<JobId>,
    /// The job's, the likeliest first.
    keys: Vec<Digest>,
    mark: Option<u64>,
    /// Whether relto's cache had an entry for its job, which may not have fitted.
    had_entry: bool,
    import_key: Option<Digest>,
    /// Why its job has none.
    obstacle: Option<String>,
}

pub struct Results<'a> {
    plan: &'a Plan,
    pub rows: IndexVec<Position, Row>,
}

impl<'a> Results<'a> {
    /// Takes those that lld's cache has, and removes any other file that lld would read there.
    pub fn start(
        link: Link,
        plan: &'a Plan,
        can_last: IndexVec<Position, bool>,
        private: &mut PrivateCache,
    ) -> Result<Self> {
        let numbers: HashMap<&str, u32> = plan.entries().collect();
        private.renumber(|name, number| numbers.get(name) == Some(&number));
        let (mut rows, mut seen) = (IndexVec::new(), HashSet::default());
        for (module, can_last) in plan.modules.iter().zip(can_last) {
            let mut row = Row { can_last, ..Row::default() };
            if let Some(name) = &module.entry {
                ensure!(
                    seen.insert(name) || can_last && link.config.dwo_folder.is_none(),
                    Obstacle("lld's cache key does not tell two modules apart".into())
                );
                match private
                    .note
                    .entries
                    .get(name)
                    .filter(|entry| entry.decisions.is_none_or(|then| then == module.decisions))
                    .filter(|_| can_last && private.folder.is_sound(name))
                {
                    Some(Entry { seconds, diagnostics, mark, .. }) => {
                        let size = private.folder.size_of(name).unwrap_or(0);
                        let outcome = Outcome::silent(Source::Cache, *seconds, size);
                        row.outcome = Some(Outcome { diagnostics: diagnostics.clone(), ..outcome });
                        row.mark = Some(*mark);
                    }
                    None => {
                        private.note.entries.remove(name).inspect(|_| private.folder.remove(name));
                    }
                }
            }
            rows.push(row);
        }
        Ok(Self { plan, rows })
    }

    pub fn entry(&self, at: Position) -> Option<&'a str> {
        self.plan.modules[at].entry.as_deref()
    }

    pub fn open(&self) -> impl Iterator<Item = Position> {
        self.rows.indices().filter(|&at| self.rows[at].outcome.is_none())
    }

    pub fn add(
        &mut self,
        cache: &Cache,
        work: &Work,
        jobs: &IndexSlice<JobId, [Job]>,
        outcomes: IndexVec<JobId, Option<Outcome>>,
    ) {
        for (job, mut outcome) in outcomes.into_iter_enumerated() {
            let row = &mut self.rows[work.positions[job]];
            (row.job, row.keys) = (Some(job), jobs[job].keys.all());
            row.import_key = jobs[job].keys.tentative();
            row.obstacle = jobs[job].keys.obstacle().map(String::from);
            row.mark = row.keys.first().map(Digest::prefix);
            row.had_entry =
                outcome.is_none() && jobs[job].keys.tentative().is_some_and(|key| cache.has(&key));
            if let Some(Outcome { diagnostics, .. }) = &mut outcome {
                let ids: Vec<_> =
                    work.tasks[job].modules.iter().map(|module| &module.id[..]).collect();
                let named = diagnostics::with_names(diagnostics, &ids);
                // A member's name has its offset, which the next link may shift.
                row.can_last &= named == *diagnostics;
                *diagnostics = named;
            }
            row.outcome = outcome;
        }
    }

    /// Of the jobs so far, and then of `more`.
    pub fn verdict(&self, more: &Verdict) -> Verdict {
        let outcomes = self.rows.iter().filter_map(|row| row.outcome.as_ref());
        let all = outcomes.map(|outcome| (&outcome.diagnostics, outcome.has_failed));
        let mut verdict = Verdict::default();
        for (said, has_failed) in all.chain([(&more.diagnostics, more.has_failed)]) {
            diagnostics::append(&mut verdict.diagnostics, said);
            verdict.has_failed |= has_failed;
        }
        verdict
    }

    /// Takes in the modules that lld compiled itself.
    pub fn add_lld_s(
        &mut self,
        link: Link,
        private: &PrivateCache,
        watched: &Watched,
        lanes: usize,
    ) {
        let mut positions = Vec::new();
        let mut compiled = Vec::new();
        for (at, module) in self.plan.modules.iter_enumerated() {
            let entry =
                module.entry.as_ref().filter(|entry| watched.traffic.compiled.contains_key(*entry));
            let file = &link.inputs.bitcode[module.file()];
            if let Some(entry) = entry {
                positions.push(at);
                compiled.push(Compiled { entry, name: &file.name, size: file.slice.size() });
            }
        }
        let seconds = watched.traffic.seconds(&compiled, lanes, self.plan.survey.seconds);
        for ((at, module), seconds) in positions.into_iter().zip(compiled).zip(seconds) {
            let size = private.folder.adopt(module.entry).map_or(0, |object| object.len() as u64);
            let (outcome, had_unfit_entry) =
                (Outcome::silent(Source::Local, seconds, size), self.rows[at].had_entry);
            self.rows[at].outcome = Some(Outcome { had_unfit_entry, ..outcome });
            self.rows[at].can_last &= watched.were_silent;
        }
    }

    /// Notes this link's entries, and what each module and its importers take. `stored` has the
    /// keys under which older entries have just been stored.
    pub fn keep(&self, link: Link, private: &mut PrivateCache, stored: HashMap<Position, Digest>) {
        let PrivateCache { note, files, .. } = private;
        for file in files.iter_mut() {
            (file.experience.is_unused, file.experience.importers_seconds) = (true, Some(0.0));
        }
        let mut live = Vec::new();
        for ((at, module), row) in self.plan.modules.iter_enumerated().zip(&self.rows) {
            files[module.file()].experience.is_unused = false;
            let (Some(name), Some(outcome)) = (&module.entry, &row.outcome) else { continue };
            let (seconds, own) = (outcome.cost.seconds, &mut files[module.file()]);
            (own.experience.seconds, own.experience.spoke) =
                (Some(seconds), !outcome.diagnostics.is_empty());
            let fresh = || {
                let mut entry = Entry::of_lld_s(name, own.outline.digest, seconds, Origin::Search);
                (entry.diagnostics, entry.mark) =
                    (outcome.diagnostics.clone(), row.mark.unwrap_or(0));
                entry.stored = row.keys.iter().copied().find(|key| link.exec.cache.has(key));
                entry
            };
            if row.can_last {
                let entry = note.entries.entry(name.clone()).or_insert_with(fresh);
                (entry.content, entry.decisions) = (own.outline.digest, Some(module.decisions));
                entry.stored = stored.get(&at).copied().or(entry.stored);
                live.push(name.as_str());
            } else {
                note.entries.remove(name);
            }
            for &source in &module.files[1..] {
                *files[source].experience.importers_seconds.get_or_insert(0.0) += seconds;
            }
        }
        private.set_live(live.into_iter());
        private.add_dwo_files(link, self.plan.entries());
    }

    /// `of_imports` seeks the cause of a job's miss in the modules that it imports from, and
    /// `of_precedent` in the link for which its module was last compiled.
    pub fn into_log<'l>(
        self,
        link: Link<'l>,
        private: &PrivateCache,
        of_imports: impl Fn(JobId) -> Option<Reason>,
        of_precedent: impl Fn(JobId) -> Option<String>,
    ) -> JobLog<'l> {
        let mut log = JobLog::new(link.journal);
        for (module, row) in self.plan.modules.iter().zip(self.rows) {
            let mut outcome = row.outcome.unwrap_or_else(|| Outcome::silent(Source::Local, 0.0, 0));
            let content = private.files[module.file()].outline.digest.to_string();
            let mark = Mark { content, key: row.mark, peak_bytes: outcome.cost.peak_bytes };
            let file = &link.inputs.bitcode[module.file()];
            let is_left_out = |key: &Digest| {
                let cache = link.exec.cache;
                !cache.has(key) && row.keys.get(1).is_some_and(|exact| cache.has(exact))
            };
            let of_result = row.import_key.filter(is_left_out).map(|_| {
                match diagnostics::name_nothing(&outcome.diagnostics) {
                    true => {
                        "its object has pseudo-probes, or a promoted name that cannot be replaced"
                            .into()
                    }
                    false => "it gives diagnostics".into(),
                }
            });
            // Nothing was evicted, since nothing was ever under that key.
            outcome.had_unfit_entry |= of_result.is_some();
            let unfit = (outcome.had_unfit_entry && of_result.is_none()).then(|| UNFIT.into());
            let line =
                log.add_line(&file.name, file.slice.size(), mark, outcome, || of_imports(row.job?));
            line.import_key_off = row.obstacle.or(of_result);
            let differs = row.job.filter(|_| !line.hit).and_then(&of_precedent);
            let is_vague =
                matches!(line.why, Some(Reason::FirstLink | Reason::New | Reason::Decisions));
            line.differs = unfit.or(differs).filter(|_| is_vague);
        }
        log
    }
}
