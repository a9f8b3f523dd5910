//! A client of the Bazel Remote Execution API (REAPI): a shared cache and remote back ends.
//!
//! Callers see blocking functions that cannot fail. Whatever goes wrong becomes a miss or
//! [`Outcome::Unavailable`], and its first cause becomes the link's one warning. Behind them,
//! tokio runs on a thread that exists only when a remote is set.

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
mod job;
mod operation;
mod pool;
#[cfg(test)]
mod tests;
mod traffic;
mod upload;
mod workers;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use bazel_remote_apis::build::bazel::remote::execution::v2 as reapi;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use self::client::Client;
pub use self::doctor::probe;
use crate::digest::Digest;
use crate::job::portable::{Finished, Portable, Tool};
use crate::settings::remote::RemoteSettings;
use crate::sys::signals;
use crate::sys::threads::lock;

/// The local toolchain, which a worker's must equal.
#[derive(Clone, Debug)]
pub struct Toolchain {
    pub bin: PathBuf,
    pub files: Vec<ToolFile>,
}

#[derive(Clone, Debug)]
pub struct ToolFile {
    /// `None` for a shared library.
    pub tool: Option<Tool>,
    pub path: PathBuf,
    /// The file name, or a library's soname.
    pub name: String,
    pub digest: Digest,
    pub size: u64,
}

#[derive(Debug)]
pub enum Outcome {
    /// The tool ran. A failure is the job's own, and would recur anywhere.
    Finished(Finished),
    /// The cluster did not deliver, or the job was cancelled.
    Unavailable,
}

#[derive(Debug, Default)]
pub struct Summary {
    /// One line that names the endpoint and the first thing that went wrong.
    pub warning: Option<String>,
    /// Blob content as it travelled, so after compression.
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    pub transfers: Vec<Transfer>,
}

#[derive(Clone, Debug)]
pub struct Transfer {
    pub name: &'static str,
    pub start: Instant,
    pub end: Instant,
}

pub struct Remote {
    client: Arc<Client>,
    /// `None` if the system would not start the thread.
    network: Option<NetworkThread>,
    /// Dropping a sender cancels its job.
    running: Mutex<HashMap<usize, oneshot::Sender<()>>>,
}

impl Remote {
    /// Starts connecting in the background.
    pub fn new(settings: &RemoteSettings, toolchain: Toolchain) -> Self {
        let client = Arc::new(Client::new(settings, toolchain));
        let network = NetworkThread::start()
            .inspect_err(|error| client.connection.health.trip(&fault::Fault::local(error)))
            .ok();
        let remote = Self { client: client.clone(), network, running: Mutex::default() };
        remote.spawn(async move { client.connection.keep_watch().await });
        remote
    }

    /// How many jobs it runs at once.
    pub fn most_jobs(&self) -> usize {
        self.client.connection.settings.jobs
    }

    /// The shared cache's entry for each key.
    pub fn lookup(&self, keys: &[Digest]) -> Vec<Option<Vec<u8>>> {
        let (client, wanted) = (self.client.clone(), keys.to_vec());
        let found = self.wait_for(async move {
            tokio::select! {
                entries = client.lookup(&wanted) => Some(entries),
                () = interruption() => None,
            }
        });
        found.flatten().unwrap_or_else(|| vec![None; keys.len()])
    }

    /// Adds an entry to the shared cache, in the background.
    pub fn publish(&self, key: Digest, entry: Arc<[u8]>) {
        if self.client.connection.settings.read_only {
            return;
        }
        let client = self.client.clone();
        let pending = client.publications.begin();
        self.spawn(async move {
            client.publish(key, entry).await;
            drop(pending);
        });
    }

    /// Queues a job. Jobs start in the order given, and `done` is called exactly once, usually
    /// on another thread. `id` must differ from that of every job still running.
    pub fn execute(&self, id: usize, job: Portable, done: Box<dyn FnOnce(Outcome) + Send>) {
        let reply = Reply(Some(done));
        let (cancel, cancelled) = oneshot::channel();
        lock(&self.running).insert(id, cancel);
        let client = self.client.clone();
        let pending = client.jobs.begin();
        self.spawn(async move {
            let work = async {
                let slot = client.slots.acquire().await.ok()?;
                // Boxed, so that a queued job takes little memory.
                Some((Box::pin(client.run_job(&job)).await?, slot))
            };
            let ran = tokio::select! {
                biased;
                _ = cancelled => None,
                () = client.ending.raised() => None,
                ran = work => ran,
            };
            // The slot is held until the outputs are taken, so they cannot pile up.
            let (finished, _slot) = ran.unzip();
            let outcome = finished.map_or(Outcome::Unavailable, Outcome::Finished);
            let _ = tokio::task::spawn_blocking(|| reply.send(outcome)).await;
            drop(pending);
        });
    }

    /// Stops a job, on the cluster too if it can. Does nothing to a job that has ended.
    pub fn cancel(&self, id: usize) {
        lock(&self.running).remove(&id);
    }

    /// Cancels what still runs, and waits a bounded time for entries to be published.
    pub fn finish(&self, interrupted: bool) -> Summary {
        let client = self.client.clone();
        self.wait_for(async move { client.finish(interrupted).await });
        self.client.connection.summary()
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(network) = &self.network {
            network.handle.spawn(task);
        }
    }

    fn wait_for<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (send, receive) = mpsc::channel();
        self.spawn(async move {
            let _ = send.send(task.await);
        });
        receive.recv().ok()
    }
}

/// Runs tasks until it is dropped.
struct NetworkThread {
    handle: Handle,
    _stop: oneshot::Sender<()>,
}

impl NetworkThread {
    fn start() -> io::Result<Self> {
        let runtime =
            runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        thread::Builder::new().name("remote".into()).spawn(move || {
            let _ = runtime.block_on(stopped);
            runtime.shutdown_background();
        })?;
        Ok(Self { handle, _stop: stop })
    }
}

/// A job's callback, which is called even if the job's task is dropped.
struct Reply(Option<Box<dyn FnOnce(Outcome) + Send>>);

impl Reply {
    fn send(mut self, outcome: Outcome) {
        if let Some(done) = self.0.take() {
            done(outcome);
        }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if let Some(done) = self.0.take() {
            done(Outcome::Unavailable);
        }
    }
}

/// Ends once the process has been told to stop.
async fn interruption() {
    while signals::received().is_none() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
