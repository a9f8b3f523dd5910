//! Numbered locks between processes, as bytes of one file. The kernel frees a dead process's.

#![allow(unsafe_code)] // Neither std nor rustix wraps locks on a range of an open file.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// Threads that share one of these share its locks.
pub struct RangeLocks(pub File);

impl RangeLocks {
    /// `false` only if another process holds it. Where locks do not work, all are granted.
    pub fn try_lock(&self, number: u64) -> bool {
        let refusals = [Some(libc::EAGAIN), Some(libc::EACCES)];
        let result = self.request(libc::F_OFD_SETLK, libc::F_WRLCK, number);
        !result.is_err_and(|error| refusals.contains(&error.raw_os_error()))
    }

    /// Holds it beside any others that do the same.
    pub fn share(&self, number: u64) {
        let _ = self.request(libc::F_OFD_SETLK, libc::F_RDLCK, number);
    }

    pub fn unlock(&self, number: u64) {
        let _ = self.request(libc::F_OFD_SETLK, libc::F_UNLCK, number);
    }

    pub fn is_held_by_another(&self, number: u64) -> bool {
        self.request(libc::F_OFD_GETLK, libc::F_WRLCK, number)
            .is_ok_and(|kind| kind != libc::F_UNLCK)
    }

    fn request(&self, command: i32, kind: i32, number: u64) -> io::Result<i32> {
        // SAFETY: `flock` is plain numbers.
        let mut range: libc::flock = unsafe { std::mem::zeroed() };
        // Neighbouring locks would merge, so each leaves a gap.
        let start = (number % (1 << 61) * 2) as libc::off_t;
        (range.l_type, range.l_start, range.l_len) = (kind as _, start, 1);
        // SAFETY: the file is open, and `range` outlives the call.
        match unsafe { libc::fcntl(self.0.as_raw_fd(), command, &mut range) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(range.l_type.into()),
        }
    }
}
