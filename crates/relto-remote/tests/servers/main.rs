//! The client against real servers on loopback, directly and through proxies that misbehave.

mod access;
mod cache;
mod cluster;
mod compression;
mod execution;
mod faults;
mod fixtures;
mod grpc;
mod meddler;
mod proxy;
mod rules;

use bazel_remote_apis::build::bazel::remote::execution::v2 as reapi;
use relto_base::digest::Digest;

/// How requests name a blob with this content.
fn on_wire(content: &[u8]) -> reapi::Digest {
    reapi::Digest { hash: Digest::of(content).to_string(), size_bytes: content.len() as i64 }
}
