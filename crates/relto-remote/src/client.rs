//! The state that one link's work with a REAPI server shares.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};

use super::Toolchain;
use super::connection::Connection;
use super::download::Downloader;
use super::health::{Flag, Gate, Pending};
use super::session::Session;
use super::trees::Trees;
use super::upload::Uploader;
use super::workers::Workers;

pub struct Client {
    pub session: Arc<Session>,
    pub connection: Arc<Connection>,
    pub uploader: Arc<Uploader>,
    pub downloader: Downloader,
    pub workers: Workers,
    pub trees: Trees,
    /// One for each job in flight, granted first come, first served.
    pub slots: Semaphore,
    pub executing: Gate,
    /// Raised when the link wants no more jobs.
    pub ending: Flag,
    pub jobs: Pending,
    /// Held by the one that looks out for a lull.
    lull: Mutex<()>,
}

impl Client {
    pub fn new(session: Arc<Session>, toolchain: Toolchain) -> Self {
        let connection = Arc::new(Connection::new(session.clone()));
        Self {
            uploader: Arc::new(Uploader::new(connection.clone())),
            downloader: Downloader::new(connection.clone()),
            connection,
            workers: Workers::new(&session.settings.toolchain, toolchain),
            trees: Trees::default(),
            slots: Semaphore::new(session.settings.jobs.min(Semaphore::MAX_PERMITS)),
            executing: Gate::default(),
            ending: Flag::default(),
            jobs: Pending::default(),
            lull: Mutex::default(),
            session,
        }
    }

    /// Returns once the cluster has room to spare. Until then, jobs need this thread more than
    /// entries do.
    pub async fn await_lull(&self) {
        let _turn = self.lull.lock().await;
        while self.slots.available_permits() < self.session.settings.jobs / 2 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub async fn end_jobs(&self) {
        self.ending.raise();
        self.jobs.drained().await;
    }
}
