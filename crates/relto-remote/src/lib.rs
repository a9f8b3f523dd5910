//! A client of the Bazel Remote Execution API (REAPI), for a shared cache and remote back ends, and
//! in `http` one of servers that only store files.
//!
//! Callers see blocking functions that cannot fail. Whatever goes wrong becomes a miss or
//! `Outcome::Unavailable`, and its first cause becomes the link's one warning. Behind them,
//! tokio runs on a thread that exists only when a remote is set.
//!
//! Internal to relto: any release may change any of it.

mod action;
mod blob;
mod cache;
mod client;
mod connection;
mod credentials;
mod doctor;
mod download;
mod fault;
mod health;
mod http;
mod job;
mod operation;
mod pool;
mod remote;
mod session;
pub mod settings;
mod toolchain;
mod toolchain_check;
mod traffic;
mod trees;
mod upload;
mod workers;

use bazel_remote_apis::build::bazel::remote::execution::v2 as reapi;

pub use self::doctor::probe;
pub use self::remote::Remote;
pub use self::toolchain::{ToolFile, Toolchain};
pub use self::traffic::Summary;
