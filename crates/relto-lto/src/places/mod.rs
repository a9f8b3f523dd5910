//! The places in source files that a module's debug information names.
//!
//! An edit shifts the lines of all that is below it, and changes its file's checksum. So digests leave
//! both out. A module's `graph` keeps them, and a job walks the part of it that it has into a
//! `sequence`. Two jobs with equal digests and sequences of one shape then differ place by place.

pub mod graph;
pub mod scopes;
pub mod sequence;
pub mod sites;
