//! Turns the thin link's decisions into jobs with keys.

mod analysis;
pub mod combined_index;
pub mod decisions;
mod digests;
pub mod effects;
pub mod fingerprint;
mod headers;
mod imports;
pub mod inlined;
pub mod key;
pub(crate) mod library_calls;
mod lines;
pub mod module;
mod name_order;
mod name_uses;
mod node_digests;
mod profiles;
mod structs;
mod survey;
pub mod task;
mod terms;
mod variable_order;
