//! Joins LLVM's jobs to the engine: their keys and cache entries, their history, and the ways to
//! run them that every pipeline shares.

pub mod distributor;
pub mod journal;
pub mod keys;
pub mod lld_batch;
pub mod log;
pub mod tools;
