//! The ThinLTO pipeline: the user's link, with a cache for lld that relto has prepared.
//!
//! `route` weighs whether to `search` relto's own cache for more objects first, or to go `direct`.

mod attribution;
mod clang;
mod dead_references;
mod direct;
mod edited;
mod editing;
mod executor;
mod importer;
mod joined_keys;
mod learning;
mod locality;
mod mixed;
pub mod modules;
mod outline;
mod oversized;
mod plan;
mod precedent;
mod private_cache;
pub mod recipe;
mod remarks;
mod remote_lld;
mod results;
mod route;
mod search;
mod split_dwarf;
mod watched;

use anyhow::Result;
use relto_base::trace::phase;
use relto_lto::exactness::Exactness;

use self::dead_references::Doubt;
use self::private_cache::{PrivateCache, Sick};
use self::route::Route;
use super::context::Link;
use super::record::Record;

pub fn link(link: Link) -> Result<Record> {
    let careful = Link { exactness: Exactness::Careful, ..link };
    if link.takes_liberties() && !dead_references::can_be_caught(link) {
        return with_sound_cache(careful, None);
    }
    with_sound_cache(link, None).or_else(|error| match error.downcast_ref() {
        Some(doubt) => with_sound_cache(careful, Some(doubt)),
        None => Err(error),
    })
}

/// `doubt` is about the first link, if this is the second.
fn with_sound_cache(link: Link, doubt: Option<&Doubt>) -> Result<Record> {
    attempt(link, None, doubt).or_else(|error| match error.downcast_ref() {
        Some(sick) => attempt(link, Some(sick), doubt),
        None => Err(error),
    })
}

/// `before` is what went wrong with the first, if this is the second.
fn attempt(link: Link, before: Option<&Sick>, doubt: Option<&Doubt>) -> Result<Record> {
    let lasts = !matches!(before, Some(Sick::Folder(_)));
    let mut private = phase("outlines", || PrivateCache::open(link, lasts))?;
    let mut reasons = Vec::new();
    let linked = match mixed::link(link, &mut private, &mut reasons).transpose() {
        Some(linked) => linked,
        None => match route::choose(link, &private, matches!(before, Some(Sick::Crash)))? {
            Route::Direct(cores) => direct::link(link, &mut private, cores).inspect(|record| {
                if route::is_worth_learning(link, &private, &record.report) {
                    // The output is written, so a failure here costs only later hits.
                    let _ = search::learn(link, &mut private);
                }
            }),
            Route::Search(cores) => search::link(link, &mut private, cores, None),
        },
    };
    let linked = linked.and_then(|mut record| {
        match doubt {
            None => dead_references::check(link, &mut private, &record)?,
            Some(doubt) => doubt.settle(link, &mut private, &mut record),
        }
        Ok(record)
    });
    private.close(link.exec.cache, linked.as_ref().err());
    let mut record = linked?;
    record.is_repeatable = !private.files.iter().any(|file| file.outline.reads_files);
    record.report.kept_together.extend(reasons);
    record.keys.splice(..0, private.keys());
    Ok(record)
}
