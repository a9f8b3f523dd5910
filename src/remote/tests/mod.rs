//! The client against real servers on loopback, directly and through proxies that misbehave.

mod access;
mod cache;
#[path = "../../../tests/support/cluster.rs"]
mod cluster;
mod compression;
mod execution;
mod faults;
mod fixtures;
#[path = "../../../tests/support/grpc.rs"]
mod grpc;
mod meddler;
#[path = "../../../tests/support/proxy.rs"]
mod proxy;
