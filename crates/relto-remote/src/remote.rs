//! The blocking face of the client.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use relto_base::digest::Digest;
use relto_base::threads::lock;
use relto_engine::action::Action;
use relto_engine::job::JobId;
use relto_engine::remote::{Outcome, RemoteExecutor, SharedCache};
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use crate::client::{Client, interruption};
use crate::fault::Fault;
use crate::settings::RemoteSettings;
use crate::toolchain::Toolchain;
use crate::traffic::Summary;

pub struct Remote {
    pub(crate) client: Arc<Client>,
    /// `None` if the system would not start the thread.
    network: Option<NetworkThread>,
    /// Dropping a sender cancels its job.
    running: Mutex<HashMap<JobId, oneshot::Sender<()>>>,
}

impl Remote {
    /// Starts connecting in the background.
    pub fn new(settings: &RemoteSettings, toolchain: Toolchain) -> Self {
        let client = Arc::new(Client::new(settings, toolchain));
        let network = NetworkThread::start()
            .inspect_err(|error| client.connection.health.trip(&Fault::local(error)))
            .ok();
        let remote = Self { client: client.clone(), network, running: Mutex::default() };
        remote.spawn(async move { client.connection.keep_watch().await });
        remote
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

    pub(crate) fn wait_for<T: Send + 'static>(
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

impl SharedCache for Remote {
    fn lookup(&self, keys: &[Digest]) -> Vec<Option<Vec<u8>>> {
        let (client, wanted) = (self.client.clone(), keys.to_vec());
        let found = self.wait_for(async move {
            tokio::select! {
                entries = client.lookup(&wanted) => Some(entries),
                () = interruption() => None,
            }
        });
        found.flatten().unwrap_or_else(|| vec![None; keys.len()])
    }

    fn publish(&self, key: Digest, entry: Arc<[u8]>) {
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
}

impl RemoteExecutor for Remote {
    fn most_jobs(&self) -> usize {
        self.client.connection.settings.jobs
    }

    fn execute(&self, id: JobId, job: Action, done: Box<dyn FnOnce(Outcome) + Send>) {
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

    fn cancel(&self, id: JobId) {
        lock(&self.running).remove(&id);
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
