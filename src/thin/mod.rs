//! Turns the thin link's decisions into jobs with keys.

mod digests;
pub mod effects;
pub mod facts;
pub mod key;
mod lines;
pub mod modules;
mod name_order;
mod node_digests;
pub mod outline;
pub mod plan;
pub mod recipe;
mod terms;
mod variable_order;
