//! All that is particular to Linux, and all `unsafe` code. Elsewhere relto needs only what the
//! standard library offers on any Unix.

mod cgroup;
pub mod child;
pub mod files;
pub mod folders;
pub mod foreground;
pub mod glibc;
pub mod jobserver;
pub mod leases;
pub mod log;
pub mod memory;
pub mod process;
pub mod range_lock;
pub mod sentry;
pub mod signals;
pub mod stamp;
pub mod watch;
