//! Gets every job's result: from a cache, another link, a cluster or a local core. It knows nothing
//! of LLVM. Start at `exec::run`.
//!
//! Internal to relto: any release may change any of it.

pub mod action;
pub mod action_result;
pub mod cache;
pub mod exec;
pub mod executor;
pub mod job;
pub mod ledger;
pub mod local;
pub mod remote;
pub mod scheduler;
