//! The operating system: children, signals, locks and limits. All `unsafe` code is here.

mod cgroup;
pub mod child;
pub mod folders;
pub mod jobserver;
pub mod leases;
pub mod log;
pub mod memory;
pub mod process;
pub mod range_lock;
pub mod signals;
pub mod stamp;
pub mod threads;
