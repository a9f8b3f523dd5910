//! Notices a path that leads to another file for a while, which no later look at it would show.

use std::ffi::OsString;
use std::fs;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::stamp::Changed;
use crate::paths::path_of;

/// The kernel's limit on the symbolic links in one path.
const MOST_LINKS: u32 = 40;

pub struct Sentry {
    /// Closing it would block for up to 20 ms, so that is left to the end of the process.
    inotify: ManuallyDrop<OwnedFd>,
    /// Each step of each path, by its folder's watch and its name.
    steps: HashMap<(i32, OsString), PathBuf>,
    changed: OnceLock<PathBuf>,
}

impl Sentry {
    /// The paths need not exist. A missing folder cannot be watched, so making it is a change.
    pub fn over<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<Self> {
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
        Ok(Self { inotify: ManuallyDrop::new(inotify), steps, changed: OnceLock::new() })
    }

    pub fn check(&self) -> Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&*self.inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            let name = event.file_name().map(|name| path_of(name.to_bytes()).into());
            if let Some(path) = name.and_then(|name| self.steps.get(&(event.wd(), name))) {
                self.changed.get_or_init(|| path.clone());
            }
        }
        self.changed.get().map_or(Ok(()), |path| Err(Changed(path.display().to_string()).into()))
    }
}
