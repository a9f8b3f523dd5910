//! Requests to a REAPI server, and what it offers.

use std::sync::{Arc, OnceLock};

use prost::Message;
use tokio::sync::OnceCell;
use tokio::time::sleep;
use tonic::Request;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::transport::Channel;
use uuid::Uuid;

use super::blob::BlobId;
use super::fault::{Fault, Result};
use super::pool::{Pool, Route};
use super::reapi;
use super::reapi::capabilities_client::CapabilitiesClient;
use super::session::{Attempt, Session};

/// The largest message we accept. tonic's default is less than some servers inline.
pub const LARGEST_MESSAGE: usize = 64 << 20;
/// Well under gRPC's usual 4 MiB, and small enough to show progress on a slow line.
const LARGEST_BATCH: u64 = 1 << 20;

/// What the server offers.
#[derive(Clone, Copy)]
pub struct Offer {
    pub execution: bool,
    pub cache_writes: bool,
    pub zstd_streams: bool,
    pub zstd_batches: bool,
    pub batch_bytes: u64,
    pub largest_blob: Option<u64>,
}

impl Offer {
    fn from_capabilities(capabilities: reapi::ServerCapabilities) -> Result<Self> {
        let cache = capabilities.cache_capabilities.unwrap_or_default();
        let (sha256, zstd) =
            (reapi::digest_function::Value::Sha256 as i32, reapi::compressor::Value::Zstd as i32);
        if !cache.digest_functions.is_empty() && !cache.digest_functions.contains(&sha256) {
            return Err(Fault::local("the server does not offer SHA-256 digests"));
        }
        Ok(Self {
            execution: capabilities.execution_capabilities.is_some_and(|it| it.exec_enabled),
            cache_writes: cache.action_cache_update_capabilities.is_none_or(|it| it.update_enabled),
            zstd_streams: cache.supported_compressors.contains(&zstd),
            zstd_batches: cache.supported_batch_update_compressors.contains(&zstd),
            batch_bytes: match u64::try_from(cache.max_batch_total_size_bytes) {
                Ok(limit @ 1..) => limit.min(LARGEST_BATCH),
                _ => LARGEST_BATCH,
            },
            largest_blob: u64::try_from(cache.max_cas_blob_size_bytes)
                .ok()
                .filter(|&size| size > 0),
        })
    }
}

/// One attempt at a request, with the connection that carries it.
pub struct Call {
    channel: Arc<Channel>,
    invocation: Uuid,
    pub attempt: Attempt,
}

impl Call {
    pub fn channel(&self) -> Channel {
        Channel::clone(&self.channel)
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        self.with_metadata(String::new(), message)
    }

    /// Buildfarm takes equal metadata for a repeated request, and then skips its action cache.
    pub fn request_about<T>(&self, action: BlobId, message: T) -> Request<T> {
        self.with_metadata(action.digest.to_string(), message)
    }

    /// Bazel's worker rejects a request that has none.
    fn with_metadata<T>(&self, action_id: String, message: T) -> Request<T> {
        let metadata = reapi::RequestMetadata {
            tool_details: Some(reapi::ToolDetails {
                tool_name: "relto".into(),
                tool_version: env!("CARGO_PKG_VERSION").into(),
            }),
            tool_invocation_id: self.invocation.to_string(),
            action_id,
            ..Default::default()
        };
        let mut headers = MetadataMap::from_headers((*self.attempt.headers).clone());
        headers.insert_bin(
            "build.bazel.remote.execution.v2.requestmetadata-bin",
            MetadataValue::from_bytes(&metadata.encode_to_vec()),
        );
        Request::from_parts(headers, Default::default(), message)
    }
}

pub struct Connection {
    pub session: Arc<Session>,
    /// Names this link to the server.
    invocation: Uuid,
    route: OnceLock<Result<Route>>,
    offer: OnceCell<Result<Offer>>,
    requests: Pool,
    /// Apart from the rest, which would otherwise queue behind these long-lived streams.
    executions: Pool,
}

impl Connection {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            session,
            invocation: Uuid::new_v4(),
            route: OnceLock::new(),
            offer: OnceCell::new(),
            requests: Pool::default(),
            executions: Pool::default(),
        }
    }

    pub fn instance(&self) -> String {
        self.session.settings.instance.clone()
    }

    /// A ByteStream resource name.
    pub fn resource(&self, path: &str) -> String {
        match self.session.settings.instance.as_str() {
            "" => path.into(),
            instance => format!("{instance}/{path}"),
        }
    }

    pub async fn offer(&self) -> Result<Offer> {
        let ask = || async {
            let answer = self.call("connecting", |call| self.capabilities(call)).await;
            let offer = answer.and_then(Offer::from_capabilities);
            offer.inspect_err(|fault| self.session.health.trip(fault))
        };
        self.offer.get_or_init(ask).await.clone()
    }

    async fn capabilities(&self, call: Call) -> Result<reapi::ServerCapabilities> {
        let request = reapi::GetCapabilitiesRequest { instance_name: self.instance() };
        let mut service = CapabilitiesClient::new(call.channel());
        Ok(service.get_capabilities(call.request(request)).await?.into_inner())
    }

    /// Checks on the server whenever running actions leave the line silent: a long compile and a
    /// stalled server look alike. HTTP/2 pings would do, but servers hang up on clients that send
    /// them this often.
    pub async fn keep_watch(&self) {
        let session = &self.session;
        let interval = session.settings.timeout / 4;
        let watch = async {
            loop {
                sleep(interval).await;
                let is_silent = session.health.progress.last().elapsed() >= interval;
                if self.executions.is_busy() && is_silent {
                    let call = self.prepare(&self.requests, session.attempt().await?)?;
                    let progress = call.attempt.progress.clone();
                    let _ = session.timed(progress, self.capabilities(call)).await;
                }
            }
        };
        let _: Result<()> = session.health.guard(watch).await;
    }

    /// As `Session::call`.
    pub async fn call<T, F: Future<Output = Result<T>>>(
        &self,
        activity: &str,
        request: impl Fn(Call) -> F,
    ) -> Result<T> {
        let request = &request;
        let leased = |attempt| async move {
            let call = self.prepare(&self.requests, attempt)?;
            let _lease = call.channel.clone();
            request(call).await
        };
        self.session.call(activity, leased).await
    }

    /// For a stream that stays open while an action runs.
    pub async fn execution_call(&self) -> Result<Call> {
        self.prepare(&self.executions, self.session.attempt().await?)
    }

    fn prepare(&self, pool: &Pool, attempt: Attempt) -> Result<Call> {
        let route = self.route.get_or_init(|| Route::new(&self.session.settings));
        let channel = pool.lease(route.as_ref().map_err(Fault::clone)?);
        Ok(Call { channel, invocation: self.invocation, attempt })
    }
}
