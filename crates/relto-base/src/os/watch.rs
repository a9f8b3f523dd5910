//! Reports, in order, the files that are renamed into a folder and the writes to one log file.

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
    /// With the file's name.
    Arrived(OsString),
}

pub struct Watch(OwnedFd);

impl Watch {
    pub fn new(folder: &Path, log: &Path) -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&inotify, folder, WatchFlags::MOVED_TO)?;
        inotify::add_watch(&inotify, log, WatchFlags::MODIFY)?;
        Ok(Self(inotify))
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
                Ok(event) => events.push(match event.file_name() {
                    Some(name) => Event::Arrived(path_of(name.to_bytes()).into()),
                    None => Event::Logged,
                }),
            }
        }
    }
}
