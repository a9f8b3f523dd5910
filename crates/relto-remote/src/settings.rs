//! How to reach a cluster, and what it is asked to do.

use std::path::PathBuf;
use std::time::Duration;

use relto_engine::remote::Execution;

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
    pub ca: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub platform: Vec<(String, String)>,
    pub toolchain: WorkerToolchain,
    pub jobs: usize,
    pub timeout: Duration,
    pub job_timeout: Duration,
    pub retries: u32,
}
