//! How to reach a server, and what it is asked to do.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Intercept;
pub use hyper_util::client::proxy::matcher::Matcher as Proxies;
use relto_engine::remote::Execution;
use tonic::transport::Uri;

#[derive(Clone, Debug, PartialEq)]
pub enum WorkerToolchain {
    /// Workers have the toolchain in the same folder as this machine.
    SameFolder,
    Folder(String),
    Upload,
}

/// Not `Debug`: headers hold secrets.
#[derive(Clone)]
pub struct RemoteSettings {
    pub endpoint: String,
    pub execution: Execution,
    pub read_only: bool,
    pub instance: String,
    pub headers: Vec<(String, String)>,
    pub credential_helper: Option<PathBuf>,
    /// Whether S3's may come from the metadata service of an instance or a container.
    pub cloud_credentials: bool,
    pub proxies: Arc<Proxies>,
    pub ca: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub platform: Vec<(String, String)>,
    pub toolchain: WorkerToolchain,
    pub jobs: usize,
    pub timeout: Duration,
    pub job_timeout: Duration,
    pub keep_alive: Duration,
    pub retries: u32,
}

/// Of the servers that only store files.
pub const STORAGE_SCHEMES: [&str; 3] = ["http://", "https://", "s3://"];

impl RemoteSettings {
    pub fn is_storage(&self) -> bool {
        STORAGE_SCHEMES.iter().any(|scheme| self.endpoint.starts_with(scheme))
    }

    /// As in Go's clients, no proxy stands before this machine.
    pub fn proxy_for(&self, address: &Uri) -> Option<Intercept> {
        let host = address.host()?.trim_matches(['[', ']']);
        let is_here = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        self.proxies.intercept(address).filter(|_| !is_here)
    }
}
