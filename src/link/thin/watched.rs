//! Runs the real link under a watch on its cache, and vouches afterwards for all that lld read there.

use std::fs;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use relto_base::checksum::Checksum;
use relto_base::os::log::Printed;
use relto_base::os::watch::{Event, Watch};
use relto_base::threads;
use relto_base::trace::{self, phase};
use relto_engine::cache::folder::Folder;
use relto_engine::scheduler::Reservation;
use relto_lld::diagnostics;
use relto_lld::handoff::{ENTRY_PREFIX, Ended, RealLink};
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;

use super::private_cache::{PrivateCache, Sick};
use super::remarks::Remarks;

const TICK: Duration = Duration::from_millis(5);

pub struct Watched {
    pub ended: Ended,
    pub traffic: Traffic,
    /// Whether it is certain that the back ends in lld printed nothing.
    pub were_silent: bool,
    /// Of what lld prints when it compiles nothing, if that is now known.
    pub messages: Option<Checksum>,
    /// Those about inlining, if they were asked for.
    pub remarks: Option<Remarks>,
}

/// What lld did with its cache.
pub struct Traffic {
    pub hits: HashSet<String>,
    /// With when each came.
    pub compiled: HashMap<String, Instant>,
    /// Those that lld read and that are not as the manifest has them.
    doubted: Vec<String>,
    start: Instant,
    first_event: Option<Instant>,
}

/// `beside` runs meanwhile, on a core that lld leaves idle during its thin link.
pub fn run<T: Send>(
    link: &RealLink,
    private: &PrivateCache,
    stamps: Stamps,
    cores: Option<&Reservation>,
    beside: impl FnOnce() -> T + Send,
) -> Result<(Watched, T)> {
    let (folder, output) = (&private.folder, link.linker.command.output());
    let (watch, has_ended) = (Watch::with_reads(folder.path())?, AtomicBool::new(false));
    let name = if cores.is_some() { "back ends" } else { "final link" };
    let remarks = private.asks_for_remarks.then(|| link.linker.scratch.folder("remarks"));
    let remarks = remarks.transpose()?.map(Remarks::in_folder);
    let mut first = link.clone();
    first.args.extend(remarks.iter().flat_map(Remarks::args));
    let (ended, traffic, besides) = phase(name, || {
        thread::scope(|scope| {
            let follower = scope.spawn(|| Traffic::follow(&watch, private, cores, &has_ended));
            let helper = scope.spawn(beside);
            let ended = first.run();
            has_ended.store(true, Ordering::SeqCst);
            follower.thread().unpark();
            (ended, threads::join(follower), threads::join(helper))
        })
    });
    watch.retire();
    let (ended, traffic) = (ended?, traffic?);

    let vouch = |damaged: &[&String]| {
        damaged.iter().for_each(|name| folder.remove(name));
        if !damaged.is_empty() {
            ended.has_linked().then(|| fs::remove_file(output));
            bail!(Sick::Entry);
        }
        stamps.check_after(output, link.jobs)
    };
    phase("checks", || vouch(&Vec::from_iter(&traffic.doubted)))?;
    if ended.blames(folder.path()) {
        bail!(Sick::Folder(io::Error::other(diagnostics::first_error(&ended.printed.stderr))));
    }

    ensure!(!ended.has_crashed() || cores.is_none(), Sick::Crash);

    let own = Some(checksum(&ended.printed, private));
    let is_known = ended.printed == Printed::default() || own == private.note.messages;
    let (were_silent, messages) = if traffic.compiled.is_empty() || is_known {
        (true, own)
    } else if !ended.has_linked() {
        (diagnostics::are_about_symbols(&ended.printed), private.note.messages)
    } else if link.cache.is_none() || link.linker.command.has(Opt::TimeTrace) {
        (false, None)
    } else {
        // Now that lld has every object, it prints only what is not the back ends'.
        let again = phase("messages", || link.run())?;
        ensure!(again.has_linked(), "lld failed to link a second time");
        vouch(&Vec::from_iter(traffic.hits.iter().filter(|name| !folder.is_sound(name))))?;
        (again.printed == ended.printed, Some(checksum(&again.printed, private)))
    };
    Ok((Watched { ended, traffic, were_silent, messages, remarks }, besides))
}

/// It covers the Full LTO modules too, since a warning can move from that part to a back end.
fn checksum(printed: &Printed, private: &PrivateCache) -> Checksum {
    let outlines = private.files.iter().map(|file| &file.outline);
    let full = outlines.filter(|outline| outline.hash.is_none() || outline.has_full_summary);
    let digests = full.flat_map(|outline| outline.digest.0);
    Checksum::of(&digests.chain(diagnostics::marked(printed.clone())).collect::<Vec<u8>>())
}

impl Traffic {
    fn follow(
        watch: &Watch,
        private: &PrivateCache,
        cores: Option<&Reservation>,
        has_ended: &AtomicBool,
    ) -> Result<Self> {
        let (hits, compiled, doubted) = Default::default();
        let mut traffic =
            Self { hits, compiled, doubted, start: Instant::now(), first_event: None };
        loop {
            let is_last = has_ended.load(Ordering::SeqCst);
            watch.events()?.into_iter().for_each(|event| traffic.note(event, &private.folder));
            private.dwo_writes.catch_up();
            if is_last {
                // lld also reads each file that it writes.
                traffic.hits.retain(|name| !traffic.compiled.contains_key(name));
                traffic.doubted.retain(|name| traffic.hits.contains(name));
                return Ok(traffic);
            }
            cores.inspect(|cores| cores.renew());
            thread::park_timeout(TICK);
        }
    }

    fn note(&mut self, event: Event, folder: &Folder) {
        let (Event::Read(name) | Event::Arrived(name)) = &event else { return };
        let Some(name) = name.to_str().filter(|name| name.starts_with(ENTRY_PREFIX)) else {
            return;
        };
        self.first_event.get_or_insert_with(Instant::now);
        if matches!(event, Event::Read(_)) {
            self.hits.insert(name.into());
            // lld has copied a small file by now, and closes a large one only as it ends.
            self.doubted.extend((!folder.is_sound(name)).then(|| name.into()));
        } else {
            self.compiled.insert(name.into(), Instant::now());
        }
    }

    /// The seconds of each module that lld compiled, which are also put on the trace.
    ///
    /// Only their ends were seen. But several threads take the largest first, each as one comes
    /// free (`LTO::runThinLTO`), and none before the thin link has ended.
    pub fn seconds(&self, modules: &[Compiled], threads: usize, thin_link: f64) -> Vec<f64> {
        let guess = self.start + Duration::from_secs_f64(thin_link);
        let mut free_at =
            vec![self.first_event.map_or(guess, |first| first.min(guess)); threads.max(1)];
        let end_of = |at: usize| self.compiled[modules[at].entry];
        let mut order: Vec<usize> = (0..modules.len()).collect();
        order.sort_by_key(|&at| {
            (std::cmp::Reverse((threads > 1).then_some(modules[at].size)), end_of(at))
        });
        let mut seconds = vec![0.0; modules.len()];
        for at in order {
            let lane = (0..free_at.len()).min_by_key(|&lane| free_at[lane]).unwrap_or(0);
            let start = std::mem::replace(&mut free_at[lane], end_of(at)).min(end_of(at));
            trace::past_activity(
                &format!("local {}", lane + 1),
                modules[at].name,
                start,
                end_of(at),
            );
            seconds[at] = (end_of(at) - start).max(TICK / 2).as_secs_f64();
        }
        seconds
    }
}

/// A module that lld compiled.
pub struct Compiled<'a> {
    pub entry: &'a str,
    pub name: &'a str,
    pub size: u64,
}
