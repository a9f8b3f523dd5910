mod digests;
mod node_digests;
pub mod outline;
