//! Notices a path that leads to another file for a while, which no later look at it would show.

use std::ffi::OsString;
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::retry_on_intr;

use super::stamp::Changed;
use crate::paths::path_of;

/// The kernel's limit on the symbolic links in one path.
const MOST_LINKS: u32 = 40;

pub struct Sentry {
    inotify: OwnedFd,
    /// Each step of each path, by its folder's watch and its name.
    steps: HashMap<(i32, OsString), PathBuf>,
    changed: Mutex<Option<String>>,
}

impl Sentry {
    /// The paths need not exist. A missing folder cannot be watched, so making it is a change.
    pub fn over<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<Arc<Self>> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let events = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let mut pending: Vec<_> = paths.map(|path| (path.to_owned(), 0)).collect();
        let (mut seen, mut watches) = (HashSet::default(), HashMap::default());
        let mut steps = HashMap::default();
        while let Some((path, links)) = pending.pop() {
            let Some(folder) = path.parent().filter(|_| seen.insert(path.clone())) else {
                continue;
            };
            pending.push((folder.into(), links));
            if let (Ok(target), ..MOST_LINKS) = (fs::read_link(&path), links) {
                pending.push((folder.join(target), links + 1));
            }
            let add = || inotify::add_watch(&inotify, Path::new(".").join(folder), events).ok();
            let watch = *watches.entry(folder.to_owned()).or_insert_with(add);
            if let Some((watch, name)) = watch.zip(path.file_name()) {
                steps.insert((watch, name.into()), path);
            }
        }
        let sentry = Arc::new(Self { inotify, steps, changed: Mutex::default() });
        // A busy folder would fill the kernel's queue during a long job.
        let own = sentry.clone();
        thread::Builder::new().spawn(move || {
            let wait = || poll(&mut [PollFd::new(&own.inotify, PollFlags::IN)], None);
            while retry_on_intr(wait).is_ok() && own.check().is_ok() {}
        })?;
        Ok(sentry)
    }

    pub fn check(&self) -> Result<()> {
        let mut changed = self.changed.lock().unwrap_or_else(PoisonError::into_inner);
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            let name = event.file_name().map(|name| path_of(name.to_bytes()).into());
            if let Some(path) = name.and_then(|name| self.steps.get(&(event.wd(), name))) {
                *changed = Some(path.display().to_string());
            } else if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                *changed = Some("the folder of an input".into());
            }
        }
        changed.clone().map_or(Ok(()), |name| Err(Changed(name).into()))
    }
}
