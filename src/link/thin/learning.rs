//! Copies what lld compiled into relto's own cache, where keys that outlast an edit can find it.

use std::fs;

use foldhash::HashMap;
use index_vec::IndexSlice;
use relto_base::digest::Digest;
use relto_base::threads;
use relto_engine::action_result::{ActionResult, Cost};
use relto_engine::job::{Entry, Job, JobId};
use relto_engine::ledger;
use relto_lld::diagnostics::Style;
use relto_lld::options::Opt;

use super::modules::Modules;
use super::plan::{Plan, Position, Work};
use super::precedent::Precedent;
use super::private_cache::{Origin, PrivateCache};
use super::results::Results;
use super::route::TINY_SECONDS;
use super::watched::Watched;
use crate::link::context::Link;
use crate::link::jobs::keys::{JobKeys, check_object};

/// Of this link's entries, stores those from earlier links that relto's cache lacks. Returns
/// their keys.
pub fn store_earlier(
    link: Link,
    plan: &Plan,
    results: &Results,
    private: &PrivateCache,
    modules: &Modules,
    threads: usize,
) -> HashMap<Position, Digest> {
    let entry = |at: Position| {
        let name = plan.modules[at].entry.as_ref().filter(|_| results.rows[at].job.is_none())?;
        Some((name, private.note.entries.get(name)?))
    };
    let is_wanted = |&at: &Position| {
        entry(at).is_some_and(|(_, entry)| {
            let is_worth_it = entry.seconds >= TINY_SECONDS / 4.0
                || link.is_eager
                || link.exec.shared_cache.is_some();
            // What went into an older object is known only from its own entry.
            let is_known = link.is_exact() || entry.origin != Origin::Search;
            !entry.stored.is_some_and(|key| link.exec.cache.has(&key)) && is_worth_it && is_known
        })
    };
    let wanted = plan.modules.indices().filter(is_wanted).collect();
    let Ok(work) = plan.work(wanted, modules, threads) else { return HashMap::default() };
    let keys = plan.keys(link, &work, threads);
    let stored: Vec<_> = threads::map_each(threads, &work.positions, |job, &at| {
        let (name, entry) = entry(at)?;
        Precedent::set(link, plan, &work.tasks[job]);
        let has_remarks = entry.origin == Origin::Direct { has_remarks: true };
        let inlinings = has_remarks.then_some(&private.note.inlinings);
        let seal = |mut result: ActionResult| {
            if let Some(dwo) = entry.dwo {
                result.side_files.push(Some(dwo.read(link)?));
            }
            JobKeys(keys[job].clone()).seal_with(&result, inlinings)
        };
        Some((at, store(link, private, name, entry.seconds, &entry.diagnostics, seal)?))
    });
    stored.into_iter().flatten().collect()
}

/// Stores the objects that lld compiled in this link.
pub fn store_new(
    link: Link,
    work: &Work,
    jobs: &IndexSlice<JobId, [Job]>,
    results: &Results,
    private: &PrivateCache,
    watched: &Watched,
) {
    if !watched.were_silent || link.linker.command.has(Opt::OptRemarksFilename) {
        return;
    }
    let each = |job: JobId, &at: &Position| {
        let name = results.entry(at).filter(|name| watched.traffic.compiled.contains_key(*name))?;
        let seconds = results.rows[at].outcome.as_ref()?.cost.seconds;
        let number = work.tasks[job].number;
        let seal = |mut result: ActionResult| {
            if link.config.dwo_folder.is_some() {
                result
                    .side_files
                    .push(Some(private.dwo_writes.dwo(link, number, &result.object)?.1));
            }
            let remarks = watched.remarks.iter().map(|all| fs::read(all.of(number as usize)).ok());
            result.side_files.extend(remarks);
            jobs[job].keys.seal(&result)
        };
        store(link, private, name, seconds, &[], seal)
    };
    let _: Vec<_> = threads::map_each(link.exec.limits.local_jobs, &work.positions, each);
}

fn store(
    link: Link,
    private: &PrivateCache,
    name: &str,
    seconds: f64,
    diagnostics: &[u8],
    seal: impl FnOnce(ActionResult) -> Option<Entry>,
) -> Option<Digest> {
    // What lld hid cannot be kept for a link that would show it.
    (!Style::of(link.linker.command).warnings_are_hidden).then_some(())?;
    let object = private.folder.get(name).filter(|object| check_object(object).is_ok())?;
    let (diagnostics, cost) = (diagnostics.into(), Cost { seconds, peak_bytes: 0 });
    let result = ActionResult { object, diagnostics, side_files: Vec::new(), cost };
    Some(ledger::store(link.exec.cache, link.exec.shared_cache, seal(result)?))
}
