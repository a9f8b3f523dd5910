//! Decides, from recorded times, whether looking for reuse will pay.
//!
//! A search costs about one more link with nothing to compile. It can save the modules that import
//! from an edited one, any that relto has met elsewhere, one whose code has only moved, and most of one
//! that is compiled in partitions.

use anyhow::{Result, anyhow, ensure};
use relto_base::digest::{Digest, Hasher};
use relto_base::os::memory;
use relto_base::threads;
use relto_engine::job::Job;
use relto_engine::scheduler::{Reservation, guess_cost};
use relto_lld::diagnostics::Style;
use relto_lld::flavour::Flavour;
use relto_lld::options::Opt;
use relto_lto::llvm_options::LlvmOption;
use relto_lto::thin::module::FileId;

use super::modules::{self, Modules};
use super::oversized::Oversized;
use super::private_cache::PrivateCache;
use crate::link::context::Link;
use crate::report::line::Report;
use crate::report::passthrough::Passthrough;
use crate::settings::{Backend, Partitions};

/// In units of a search's cost: the compiling from which one that finds nothing adds under a quarter,
const WORTH_A_SEARCH: f64 = 3.0;
/// what it must then stand to save,
const LEAST_GAIN: f64 = 1.5;
/// the same two where an importer hits unless it inlined what changed, which is rare,
const INEXACT: (f64, f64) = (1.5, 1.25);
/// and the compiling from which it hardly shows, in a first link and in a later one. Jobs are then
/// scheduled, shared with other links, and kept one by one.
const LONG: [f64; 2] = [8.0, 50.0];
/// Below this, storing a module's object costs too large a part of compiling it.
pub const TINY_SECONDS: f64 = 0.04;
/// So many edited modules stand for all, in asking whether relto has met them.
const SAMPLE: usize = 8;

pub enum Route {
    /// lld goes by its own keys, and compiles on these cores.
    Direct(Reservation),
    /// relto plants what it finds. lld compiles the rest on these cores, or with none relto does.
    Search(Option<Reservation>),
}

/// If lld `has_crashed`, only the scheduler can tell in which module, or give it more memory.
pub fn choose(link: Link, private: &PrivateCache, has_crashed: bool) -> Result<Route> {
    let Link { linker, exec, .. } = link;
    let (outlook, threads) = (Outlook::of(link, private), exec.limits.local_jobs);
    // Such a link cannot be done twice, so all must be checked before it.
    let is_final = link.stamps.replaced_by(linker.command.output()).is_some();
    let must_search = is_final || !all_entries_last(link, private) || private.doubts_numbers(link);
    let has_side_files = linker.command.has_any([Opt::DwoDir, Opt::OptRemarksFilename]);
    let reason = || anyhow!("split DWARF and remarks files are left to lld, except on ELF");
    ensure!(
        !has_side_files || linker.command.flavour == Flavour::Elf,
        Passthrough::Option(reason())
    );
    if !can_search(link) {
        let reason =
            anyhow!("its cache key does not cover this link, and relto cannot see its imports");
        ensure!(!must_search && exec.distributor.is_none(), Passthrough::Toolchain(reason));
        return Ok(Route::Direct(outlook.kept(Reservation::take(threads))));
    }

    let in_searches = |seconds: f64| seconds / outlook.search_seconds;
    let work = in_searches(outlook.wall(outlook.edited_seconds + outlook.importers_seconds));
    let is_tiny = outlook.edited_seconds < TINY_SECONDS * outlook.edited.len() as f64;
    let is_long = is_long(link, private, outlook.wall(outlook.edited_seconds));
    if has_crashed
        || is_final
        || linker.command.has(Opt::OptRemarksFilename)
        || needs_scheduler(link, private, &outlook)
        || is_long && !is_tiny && has_batches(link)
    {
        return Ok(Route::Search(None));
    }
    let cores = Reservation::take(threads);
    let is_starved =
        cores.count() == 0 && work >= WORTH_A_SEARCH || cores.count() < threads && is_long;
    if is_starved || link.is_eager && private.is_first_link {
        return Ok(Route::Search(None));
    }
    let gain = || {
        let met = outlook.edited_seconds * outlook.share_met(link, private);
        in_searches((outlook.importers_seconds + met) / threads as f64)
    };
    let gain_by_moves =
        || in_searches(outlook.wall(outlook.edited_seconds)) * outlook.share_moved(link, private);
    let (least_work, least_gain) =
        if link.is_exact() { (WORTH_A_SEARCH, LEAST_GAIN) } else { INEXACT };
    let splits = outlook.edited.iter().any(|&file| private.files[file].wants_partitions(link));
    if link.is_eager
        || must_search
        || splits && (work >= least_work || link.partitions != Partitions::Auto)
        || !private.lasts
        || work >= least_work && (gain() >= least_gain || gain_by_moves() >= least_gain)
    {
        // What lld compiles with its warnings hidden could not be stored.
        let is_heard = !Style::of(linker.command).warnings_are_hidden;
        return Ok(Route::Search(is_heard.then_some(cores)));
    }
    outlook.sample(private).for_each(|digest| exec.cache.put(&met_key(&digest), &[]));
    Ok(Route::Direct(outlook.kept(cores)))
}

/// Whether a direct link took so much longer than was thought that side passes would hardly show.
pub fn is_worth_learning(link: Link, private: &PrivateCache, report: &Report) -> bool {
    let compiled = report.modules.iter().filter(|job| !job.hit).map(|job| job.seconds);
    let (count, seconds) = (compiled.clone().count(), compiled.clone().sum::<f64>());
    let wall = compiled.fold(seconds / link.exec.limits.local_jobs as f64, f64::max);
    can_search(link) && seconds >= TINY_SECONDS * count as f64 && is_long(link, private, wall)
}

/// Whether the jobs that a search has not found are too much to leave to lld.
pub fn are_long<'a>(
    link: Link,
    private: &PrivateCache,
    jobs: impl Iterator<Item = &'a Job>,
) -> bool {
    let seconds: Vec<f64> =
        jobs.map(|job| job.remembered.unwrap_or(guess_cost(job.size)).seconds).collect();
    let total: f64 = seconds.iter().sum();
    total >= TINY_SECONDS * seconds.len() as f64
        && has_batches(link)
        && is_long(link, private, total / link.exec.limits.local_jobs as f64)
}

/// Otherwise relto's scheduler needs a process for each module, which lld's own threads spare.
fn has_batches(link: Link) -> bool {
    link.config.dwo_folder.is_none()
}

fn is_long(link: Link, private: &PrivateCache, wall_seconds: f64) -> bool {
    wall_seconds >= LONG[usize::from(!private.is_first_link)] * search_seconds(link, private)
}

fn can_search(link: Link) -> bool {
    let is_wasm = link.linker.command.flavour == Flavour::Wasm;
    link.linker.toolchain.release.is_some_and(|release| !is_wasm || release.indexes_wasm)
}

/// Whether the options and every module leave lld's entries good for another link.
pub fn all_entries_last(link: Link, private: &PrivateCache) -> bool {
    suits_lld_s_key(link) && private.files.indices().all(|file| private.trusts(file))
}

/// Whether the options leave lld's entries good for another link.
pub fn suits_lld_s_key(link: Link) -> bool {
    // A native file can then turn whole-program visibility off, which the key does not show.
    let checks_vtables = link.linker.command.has(Opt::LtoValidateAllVtablesHaveTypeInfos);
    !link.linker.command.has(Opt::OptRemarksFilename)
        && !checks_vtables
        && !link.config.reads_module_name()
        && link.config.llvm_options.iter().all(LlvmOption::suits_lld_s_key)
        && !link.config.keeps_objects
        && !link.linker.command.keeps_temporaries()
}

/// Whether the link asks for something that lld's own threads cannot give.
fn needs_scheduler(link: Link, private: &PrivateCache, outlook: &Outlook) -> bool {
    let Link { inputs, exec, .. } = link;
    let peak = |&file: &FileId| guess_cost(inputs.bitcode[file].slice.size()).peak_bytes;
    let mut peaks: Vec<u64> = outlook.edited.iter().map(peak).collect();
    peaks.sort_unstable();
    let is_tight =
        || peaks.iter().rev().take(exec.limits.local_jobs).sum::<u64>() > memory::available();
    exec.shared_cache.is_some()
        || exec.distributor.is_some()
        || exec.limits.memory.is_some()
        || link.backend != Backend::Auto
        || Oversized::choose(link, private).extra_objects().is_some()
        || private.note.has_untraced_messages
        || outlook.edited.iter().any(|&file| private.files[file].experience.spoke)
        || peaks.len() > 1 && is_tight()
}

/// What a link is likely to compile.
struct Outlook {
    /// Those of which lld's cache has no entry at all.
    edited: Vec<FileId>,
    edited_seconds: f64,
    longest_seconds: f64,
    importers_seconds: f64,
    search_seconds: f64,
    threads: usize,
}

impl Outlook {
    fn of(link: Link, private: &PrivateCache) -> Self {
        let (files, note) = (&private.files, &private.note);
        let seconds = |file: FileId| {
            let guess = || guess_cost(link.inputs.bitcode[file].slice.size()).seconds;
            files[file].experience.seconds.unwrap_or_else(guess)
        };
        let edited: Vec<FileId> = private.without_entry().collect();
        let linked = files.indices().filter(|&file| {
            files[file].outline.hash.is_some() && !files[file].experience.is_unused
        });
        let importers = |&file: &FileId| {
            let experience = files[file].experience;
            let is_new = experience.seconds.is_none();
            experience.importers_seconds.unwrap_or(if is_new { 0.0 } else { note.waste_seconds })
        };
        let edited_seconds: f64 = edited.iter().copied().map(seconds).sum();
        let all_others = linked.map(seconds).sum::<f64>() - edited_seconds;
        Self {
            edited_seconds,
            longest_seconds: edited.iter().copied().map(seconds).fold(0.0, f64::max),
            importers_seconds: edited.iter().map(importers).sum::<f64>().min(all_others),
            search_seconds: search_seconds(link, private),
            threads: link.exec.limits.local_jobs,
            edited,
        }
    }

    fn wall(&self, seconds: f64) -> f64 {
        (seconds / self.threads as f64).max(self.longest_seconds)
    }

    /// The same content gives the same sample, whatever link it is in.
    fn sample(&self, private: &PrivateCache) -> impl ExactSizeIterator<Item = Digest> + use<> {
        let mut digests: Vec<_> =
            self.edited.iter().map(|&file| private.files[file].outline.digest).collect();
        digests.sort_unstable();
        digests.into_iter().take(SAMPLE)
    }

    /// Of the edited modules, the part that an earlier link of any output has had.
    fn share_met(&self, link: Link, private: &PrivateCache) -> f64 {
        let (cache, sample) = (link.exec.cache, self.sample(private));
        let count = sample.len().max(1);
        let is_met = |digest: &Digest| {
            cache.has(&met_key(digest)) || cache.has(&modules::fingerprint_key(digest))
        };
        sample.filter(is_met).count() as f64 / count as f64
    }

    /// Of the edited modules, the part whose code has only moved, so that their objects will hit.
    fn share_moved(&self, link: Link, private: &PrivateCache) -> f64 {
        let (cache, sample) = (link.exec.cache, &self.edited[..self.edited.len().min(SAMPLE)]);
        let modules = Modules::new(&link.inputs.bitcode, cache);
        let has_moved = |at: usize| {
            // Without this, no search has stored its object.
            let then = modules::cached_fingerprint(cache, &private.files[sample[at]].lookalike?)?;
            let then = then.details.ok()?;
            then.whole_item.filter(|_| !then.pins_lines)?;
            let now = modules.load(sample[at]).ok()?.fingerprint.details.as_ref().ok()?;
            (now.whole == then.whole).then_some(())
        };
        let moved: Vec<_> = threads::map(self.threads, sample.len(), has_moved);
        moved.iter().flatten().count() as f64 / sample.len().max(1) as f64
    }

    /// lld gets a thread for each of `cores`, but those that it will hardly use stay free for others.
    fn kept(&self, mut cores: Reservation) -> Reservation {
        if self.importers_seconds == 0.0 {
            cores.keep(self.edited.len().max(1));
        }
        cores
    }
}

pub fn search_seconds(link: Link, private: &PrivateCache) -> f64 {
    private.note.search_seconds.unwrap_or_else(|| {
        // Each pass repeats the Full LTO part.
        let full = sizes(link, private, false).map(|size| guess_cost(size).seconds);
        thin_link_seconds(link, private) + full.sum::<f64>()
    })
}

/// A guess, from sizes alone.
pub fn thin_link_seconds(link: Link, private: &PrivateCache) -> f64 {
    const START: f64 = 0.06;
    const PER_MODULE: f64 = 0.000_15;
    const BYTES_PER_SECOND: f64 = 80e6;
    let each = sizes(link, private, true).map(|size| PER_MODULE + size as f64 / BYTES_PER_SECOND);
    START + each.sum::<f64>()
}

/// Of the ThinLTO modules, or of the others.
fn sizes(link: Link, private: &PrivateCache, are_thin: bool) -> impl Iterator<Item = u64> {
    let files = link.inputs.bitcode.iter().zip(&private.files);
    let files = files.filter(move |(_, known)| known.outline.hash.is_some() == are_thin);
    files.map(|(file, _)| file.slice.size())
}

fn met_key(content: &Digest) -> Digest {
    Hasher::new("met").digest(content).finish()
}
