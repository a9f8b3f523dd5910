//! The places in source files that a module's debug information names.

pub mod sites;
