//! Reports, in order, the files that are renamed into a folder, and either the writes to one log
//! file, or the files that are read or written.

use std::ffi::OsString;
use std::io::PipeReader;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use anyhow::{Result, bail};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::paths::path_of;

#[derive(PartialEq)]
pub enum Event {
    Logged,
    /// With the file's name. It was renamed, or closed by a writer.
    Arrived(OsString),
    /// It was closed by someone who could not write to it.
    Read(OsString),
}

pub struct Watch(OwnedFd, i32);

impl Watch {
    pub fn with_log(folder: &Path, log: &Path) -> Result<Self> {
        let watch = Self::new(folder, WatchFlags::MOVED_TO)?;
        inotify::add_watch(&watch.0, log, WatchFlags::MODIFY)?;
        Ok(watch)
    }

    pub fn with_reads(folder: &Path) -> Result<Self> {
        Self::new(folder, WatchFlags::MOVED_TO | WatchFlags::CLOSE_NOWRITE)
    }

    /// Equal events in a row count as one, so the writes themselves are watched to keep them apart.
    pub fn with_writes(folder: &Path) -> Result<Self> {
        Self::new(folder, WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE | WatchFlags::MODIFY)
    }

    fn new(folder: &Path, events: WatchFlags) -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let number = inotify::add_watch(&inotify, folder, events)?;
        Ok(Self(inotify, number))
    }

    /// Closing a live watch blocks for up to 20 ms. This lets the kernel tidy up meanwhile, and
    /// leaves the descriptor to the end of the process.
    pub fn retire(self) {
        let _ = inotify::remove_watch(&self.0, self.1);
        std::mem::forget(self);
    }

    /// Waits for an event, or for the pipe's other end to close. Returns whether it has closed.
    pub fn wait(&self, pipe: &PipeReader) -> Result<bool> {
        let mut sources = [PollFd::new(&self.0, PollFlags::IN), PollFd::new(pipe, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
        Ok(!sources[1].revents().is_empty())
    }

    /// Those that have happened since the last call.
    pub fn events(&self) -> Result<Vec<Event>> {
        let (mut buffer, mut events) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut reader = inotify::Reader::new(&self.0, &mut buffer);
        loop {
            match reader.next() {
                Err(Errno::AGAIN) => return Ok(events),
                Err(error) => return Err(error.into()),
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    bail!("lost track of a back end's objects")
                }
                Ok(event) => {
                    let name = event.file_name().map(|name| path_of(name.to_bytes()).into());
                    let is = |kind| event.events().contains(kind);
                    events.extend(match name {
                        Some(name) if is(ReadFlags::MOVED_TO) || is(ReadFlags::CLOSE_WRITE) => {
                            Some(Event::Arrived(name))
                        }
                        Some(name) => is(ReadFlags::CLOSE_NOWRITE).then_some(Event::Read(name)),
                        None => is(ReadFlags::MODIFY).then_some(Event::Logged),
                    });
                }
            }
        }
    }
}
