//! The operating system: children, signals, locks and limits. All `unsafe` code is here.

pub mod child;
pub mod folders;
pub mod jobserver;
pub mod log;
pub mod memory;
pub mod process;
pub mod range_lock;
pub mod signals;
pub mod stamp;
pub mod threads;
