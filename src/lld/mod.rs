//! What relto knows of lld: its command line, its inputs, its toolchain and its DTLTO protocol.

pub mod archive;
pub mod clang;
pub mod command;
pub mod config;
pub mod diagnostics;
pub mod dtlto;
pub mod identity;
pub mod inputs;
mod llvm_options;
pub mod names;
mod options;
pub mod response;
pub mod script;
mod search;
pub mod splitter;
pub mod toolchain;
