//! Turns the thin link's decisions into jobs with keys.

mod analysis;
pub mod combined_index;
mod digests;
pub mod effects;
pub mod fingerprint;
pub mod key;
mod lines;
pub mod module;
mod name_order;
mod name_uses;
mod node_digests;
mod structs;
pub mod task;
mod terms;
mod variable_order;
