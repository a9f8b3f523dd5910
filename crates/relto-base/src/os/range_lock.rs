//! Locks on single bytes of a file, between processes. The kernel frees a dead process's.

#![allow(unsafe_code)] // Neither std nor rustix wraps locks on a range of an open file.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// Threads that share one of these share its locks. Where locks do not work, none is ever seen.
pub struct RangeLocks(pub File);

impl RangeLocks {
    /// Holds it beside any others that do the same.
    pub fn share(&self, byte: u64) {
        self.request(libc::F_OFD_SETLK, libc::F_RDLCK, byte..byte + 1);
    }

    pub fn unlock(&self, byte: u64) {
        self.request(libc::F_OFD_SETLK, libc::F_UNLCK, byte..byte + 1);
    }

    /// Any one of these bytes that another holds.
    pub fn held_by_another(&self, bytes: Range<u64>) -> Option<u64> {
        // To the kernel, a length of zero means all the rest.
        let bytes = Some(bytes).filter(|bytes| !bytes.is_empty())?;
        let found = self.request(libc::F_OFD_GETLK, libc::F_WRLCK, bytes.clone())?;
        (i32::from(found.l_type) != libc::F_UNLCK).then(|| bytes.start.max(found.l_start as u64))
    }

    fn request(&self, command: i32, kind: i32, bytes: Range<u64>) -> Option<libc::flock> {
        // SAFETY: `flock` is plain numbers.
        let mut range: libc::flock = unsafe { std::mem::zeroed() };
        (range.l_type, range.l_start) = (kind as _, bytes.start as _);
        range.l_len = (bytes.end - bytes.start) as _;
        // SAFETY: the file is open, and `range` outlives the call.
        (unsafe { libc::fcntl(self.0.as_raw_fd(), command, &mut range) } != -1).then_some(range)
    }
}
