//! What a child prints, kept in memory: on a full disk, the message that says so would be lost.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Stdio;

use rustix::fs::{MemfdFlags, OFlags};

pub struct Log(File);

impl Log {
    /// It is a file in `folder` where the kernel refuses one in memory.
    pub fn new(folder: &Path) -> io::Result<Self> {
        let file = rustix::fs::memfd_create("relto-log", MemfdFlags::CLOEXEC)
            .map(File::from)
            .or_else(|_| tempfile::tempfile_in(folder))?;
        rustix::fs::fcntl_setfl(&file, OFlags::APPEND)?;
        Ok(Self(file))
    }

    pub fn writer(&self) -> io::Result<Stdio> {
        self.0.try_clone().map(Stdio::from)
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut diagnostics = vec![0; self.0.metadata()?.len() as usize];
        self.0.read_exact_at(&mut diagnostics, 0).map(|()| diagnostics)
    }
}
