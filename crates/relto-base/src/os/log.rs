//! What a child prints, kept in memory: on a full disk, the message that says so would be lost.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::fs::{MemfdFlags, OFlags};
use serde::{Deserialize, Serialize};

use crate::trace;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Printed {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Printed {
    /// Prints it as this process's own.
    pub fn relay(&self) {
        let _ = io::stdout().write_all(&self.stdout).and_then(|()| io::stdout().flush());
        trace::relay(&self.stderr);
    }
}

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

    /// By which a child can open it, for as long as this process has it.
    pub fn path(&self) -> Option<PathBuf> {
        let own = Path::new("/proc").join(std::fs::read_link("/proc/self").ok()?);
        Some(own.join(format!("fd/{}", self.0.as_raw_fd()))).filter(|path| path.exists())
    }

    pub fn append(&self, text: &[u8]) -> io::Result<()> {
        (&self.0).write_all(text)
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut diagnostics = vec![0; self.0.metadata()?.len() as usize];
        self.0.read_exact_at(&mut diagnostics, 0).map(|()| diagnostics)
    }
}
