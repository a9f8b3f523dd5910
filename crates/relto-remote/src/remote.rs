//! The blocking face of the clients.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use relto_base::digest::Digest;
use relto_base::threads::lock;
use relto_engine::action::Action;
use relto_engine::job::JobId;
use relto_engine::remote::{Execution, Outcome, RemoteExecutor, SharedCache};
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use crate::client::Client;
use crate::fault::{Fault, Result};
use crate::http::Storage;
use crate::session::{Session, interruption};
use crate::settings::RemoteSettings;
use crate::toolchain::Toolchain;
use crate::traffic::Summary;

#[derive(Clone)]
pub(crate) enum Server {
    Reapi(Arc<Client>),
    Http(Arc<Storage>),
}

impl Server {
    async fn connect(&self) {
        match self {
            Self::Reapi(client) => _ = client.connection.offer().await,
            Self::Http(storage) => _ = storage.open().await,
        }
    }

    pub async fn lookup(&self, keys: &[Digest]) -> Vec<Option<Vec<u8>>> {
        match self {
            Self::Reapi(client) => client.lookup(keys).await,
            Self::Http(storage) => storage.lookup(keys).await,
        }
    }

    pub async fn write(&self, key: Digest, entry: Arc<[u8]>) -> Result<()> {
        match self {
            Self::Reapi(client) => client.write_entry(key, entry).await,
            Self::Http(storage) => storage.write(key, entry).await,
        }
    }

    pub async fn offers_execution(&self) -> Result<bool> {
        match self {
            Self::Reapi(client) => Ok(client.connection.offer().await?.execution),
            Self::Http(_) => Ok(false),
        }
    }
}

pub struct Remote {
    pub(crate) session: Arc<Session>,
    pub(crate) server: Server,
    /// `None` if the system would not start the thread.
    network: Option<NetworkThread>,
    /// Dropping a sender abandons its job.
    running: Mutex<HashMap<JobId, oneshot::Sender<()>>>,
}

impl Remote {
    /// Starts connecting in the background, unless that would run a credential helper for a link
    /// that may need nothing.
    pub fn new(settings: &RemoteSettings, toolchain: Toolchain) -> Self {
        let session = Arc::new(Session::new(settings));
        let server = match settings.is_storage() {
            true => Server::Http(Arc::new(Storage::new(session.clone()))),
            false => Server::Reapi(Arc::new(Client::new(session.clone(), toolchain))),
        };
        let network = NetworkThread::start()
            .inspect_err(|error| session.health.trip(&Fault::local(error)))
            .ok();
        let remote = Self { session, server: server.clone(), network, running: Mutex::default() };
        if let Server::Reapi(client) = server.clone() {
            remote.spawn(async move { client.connection.keep_watch().await });
        }
        if settings.credential_helper.is_none() {
            remote.spawn(async move { server.connect().await });
        }
        remote
    }

    /// Abandons what still runs, and waits a bounded time for entries to be published.
    pub fn finish(&self, interrupted: bool) -> Summary {
        let (session, server) = (self.session.clone(), self.server.clone());
        self.wait_for(async move {
            if let Server::Reapi(client) = server {
                client.end_jobs().await;
            }
            session.finish(interrupted).await
        });
        self.session.summary()
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(network) = &self.network {
            network.handle.spawn(task);
        }
    }

    /// `None` if the link is interrupted first.
    fn ask<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> Option<T> {
        self.wait_for(async move {
            tokio::select! {
                answer = task => Some(answer),
                () = interruption() => None,
            }
        })?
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
        let (server, wanted) = (self.server.clone(), keys.to_vec());
        let found = self.ask(async move { server.lookup(&wanted).await });
        found.unwrap_or_else(|| vec![None; keys.len()])
    }

    fn publish(&self, key: Digest, entry: Arc<[u8]>) {
        if self.session.settings.read_only {
            return;
        }
        let (session, server) = (self.session.clone(), self.server.clone());
        let pending = session.publications.begin();
        self.spawn(async move {
            session.publish(server.write(key, entry)).await;
            drop(pending);
        });
    }
}

impl RemoteExecutor for Remote {
    fn takes_jobs(&self) -> bool {
        let (server, health) = (self.server.clone(), &self.session.health);
        let is_offered = self.ask(async move { server.offers_execution().await.ok() }).flatten();
        if is_offered == Some(false) && self.session.settings.execution == Execution::Remote {
            health.warn(&Fault::local("the server offers a cache but no execution"));
        }
        is_offered == Some(true) && !health.is_closed()
    }

    fn most_jobs(&self) -> usize {
        self.session.settings.jobs
    }

    fn execute(&self, id: JobId, job: Action, done: Box<dyn FnOnce(Outcome) + Send>) {
        let reply = Reply(Some(done));
        let Server::Reapi(client) = self.server.clone() else { return };
        let (cancel, cancelled) = oneshot::channel();
        lock(&self.running).insert(id, cancel);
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
