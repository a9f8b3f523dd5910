//! What relto knows of lld: its options, inputs, toolchain and messages, and how objects reach it.
//! It knows nothing of caches or clusters.
//!
//! Internal to relto: any release may change any of it.

pub mod archive;
pub mod callers;
pub mod coff;
pub mod command;
pub mod compiler;
pub mod config;
pub mod diagnostics;
pub mod dispatch;
mod driver;
pub mod dtlto;
pub mod error;
pub mod flavour;
pub mod footprint;
pub mod gcc;
pub mod handoff;
pub mod hollow;
pub mod identity;
pub mod inputs;
pub mod linker;
pub mod locate;
pub mod names;
pub mod options;
mod plugins;
mod remap;
pub mod reproducer;
pub mod response;
pub mod scratch;
pub mod script;
pub mod splitter;
pub mod stamps;
pub mod standby;
pub mod stubs;
#[cfg(test)]
mod testing;
pub mod toolchain;
pub mod universal;
mod visibility;
