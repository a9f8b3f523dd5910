//! The shared cache on a server that only stores files: plain HTTP with GET and PUT, or S3.

mod entry;
mod s3;
mod transport;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use relto_base::digest::Digest;
use reqwest::Method;
use tokio::sync::{OnceCell, Semaphore};
use tonic::Code;

use self::transport::Transport;
use crate::blob::off_thread;
use crate::fault::{Fault, Result};
use crate::health::Gate;
use crate::session::Session;
use crate::traffic;

/// Under HTTP/1 each takes a connection. nginx allows 512 in all, by default.
const READS_AT_ONCE: usize = 64;
const WRITES_AT_ONCE: usize = 16;

pub struct Storage {
    session: Arc<Session>,
    transport: OnceCell<Result<Arc<Transport>>>,
    reading: Gate,
    reads: Semaphore,
    writes: Semaphore,
}

impl Storage {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            session,
            transport: OnceCell::new(),
            reading: Gate::default(),
            reads: Semaphore::new(READS_AT_ONCE),
            writes: Semaphore::new(WRITES_AT_ONCE),
        }
    }

    /// Reads certificates and credentials from their files. It sends nothing.
    pub async fn open(&self) -> Result<Arc<Transport>> {
        let open = || async {
            let opened = Transport::new(&self.session.settings).map(Arc::new);
            opened.inspect_err(|fault| self.session.health.trip(fault))
        };
        self.transport.get_or_init(open).await.clone()
    }

    pub async fn lookup(&self, keys: &[Digest]) -> Vec<Option<Vec<u8>>> {
        let (session, mut transfer) = (&self.session, traffic::transfer());
        let finding: FuturesOrdered<_> = keys.iter().map(|&key| self.find(key)).collect();
        let mut finding = std::pin::pin!(finding.collect());
        // A trickle of bytes would pass for headway for ever.
        let entries = match tokio::time::timeout(session.patience(), &mut finding).await {
            Ok(entries) => entries,
            Err(_) => {
                let slowness = format!("too slow to answer within {:?}", session.patience());
                session.health.trip(&Fault::local(slowness));
                finding.await
            }
        };
        transfer.end("lookup");
        entries
    }

    async fn find(&self, key: Digest) -> Option<Vec<u8>> {
        let _lane = self.reads.acquire().await;
        if self.reading.shut.is_raised() {
            return None;
        }
        let fetched =
            self.request("reading the shared cache", Method::GET, key, Bytes::new()).await;
        self.reading.record(&fetched);
        let stored = self.session.hit(fetched)??;
        self.session.hit(off_thread(move || entry::unpack(&key, &stored)).await.flatten())
    }

    pub async fn write(&self, key: Digest, content: Arc<[u8]>) -> Result<()> {
        let _lane = self.writes.acquire().await;
        let mut transfer = traffic::transfer();
        let stored = off_thread(move || entry::pack(&key, &content)).await??;
        let answer = self.request("writing the shared cache", Method::PUT, key, stored.into());
        let missing = "writing the shared cache: there is no such folder";
        answer.await?.ok_or_else(|| Fault::new(Code::NotFound, missing))?;
        transfer.end("upload");
        Ok(())
    }

    /// `None` if the server says that there is no such file.
    async fn request(
        &self,
        activity: &str,
        method: Method,
        key: Digest,
        body: Bytes,
    ) -> Result<Option<Vec<u8>>> {
        let (transport, name) = (self.open().await?, entry::name(&key));
        let send =
            |attempt| transport.send(&self.session, attempt, method.clone(), &name, body.clone());
        self.session.call(activity, send).await
    }
}
