//! The state that one link's remote work shares, and how that work ends.

use std::sync::Arc;
use std::time::Duration;

use relto_base::os::signals;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use super::Toolchain;
use super::connection::Connection;
use super::download::Downloader;
use super::fault::Fault;
use super::health::{Flag, Gate};
use super::upload::Uploader;
use super::workers::Workers;
use crate::settings::RemoteSettings;

/// How long a link waits for the server to hear of cancellations.
const CANCEL_GRACE: Duration = Duration::from_millis(300);
/// How many timeouts a finished link waits for a slow but live server to take its entries.
const PUBLISH_TIMEOUTS: u32 = 4;

pub struct Client {
    pub connection: Arc<Connection>,
    pub uploader: Arc<Uploader>,
    pub downloader: Downloader,
    pub workers: Workers,
    /// One for each job in flight, granted first come, first served.
    pub slots: Semaphore,
    pub executing: Gate,
    pub publishing: Gate,
    /// Raised when the link wants no more jobs.
    pub ending: Flag,
    pub jobs: Pending,
    pub cancellations: Pending,
    pub publications: Pending,
}

impl Client {
    pub fn new(settings: &RemoteSettings, toolchain: Toolchain) -> Self {
        let connection = Arc::new(Connection::new(settings));
        Self {
            uploader: Arc::new(Uploader::new(connection.clone())),
            downloader: Downloader::new(connection.clone()),
            connection,
            workers: Workers::new(&settings.toolchain, toolchain),
            slots: Semaphore::new(settings.jobs.min(Semaphore::MAX_PERMITS)),
            executing: Gate::default(),
            publishing: Gate::default(),
            ending: Flag::default(),
            jobs: Pending::default(),
            cancellations: Pending::default(),
            publications: Pending::default(),
        }
    }

    pub async fn finish(&self, interrupted: bool) {
        let connection = &self.connection;
        self.ending.raise();
        self.jobs.drained().await;
        let cancelling = timeout(CANCEL_GRACE, self.cancellations.drained());
        let patience = match interrupted {
            true => Duration::ZERO,
            false => connection.settings.timeout.saturating_mul(PUBLISH_TIMEOUTS),
        };
        let publishing = async {
            tokio::select! {
                () = self.publications.drained() => {}
                () = interruption() => {}
            }
        };
        let (_, published) = tokio::join!(cancelling, timeout(patience, publishing));
        if published.is_err() && !interrupted {
            connection.health.warn(&Fault::local("too slow to take all new cache entries"));
        }
        connection.health.close();
    }
}

/// Counts unfinished tasks.
#[derive(Default)]
pub struct Pending(watch::Sender<()>);

impl Pending {
    /// The task is unfinished until the result is dropped.
    pub fn begin(&self) -> watch::Receiver<()> {
        self.0.subscribe()
    }

    async fn drained(&self) {
        self.0.closed().await;
    }
}

/// Ends once the process has been told to stop.
pub async fn interruption() {
    while signals::received().is_none() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
