//! Requests to the server: what it offers, timeouts, retries, and when to give it up.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request};
use uuid::Uuid;

use super::credentials::Credentials;
use super::fault::{Fault, Result};
use super::health::{Health, Progress};
use super::pool::{self, Pool};
use super::reapi::capabilities_client::CapabilitiesClient;
use super::traffic::Traffic;
use super::{Summary, reapi};
use crate::settings::RemoteSettings;

/// The largest message we accept. tonic's default is less than some servers inline.
pub const LARGEST_MESSAGE: usize = 64 << 20;
/// Well under gRPC's usual 4 MiB, and small enough to show progress on a slow line.
const LARGEST_BATCH: u64 = 1 << 20;
/// How many timeouts a request may wait its turn while others make headway.
const QUEUE_TIMEOUTS: u32 = 4;
const LONGEST_CAUSE: usize = 400;

/// What the server offers.
#[derive(Clone, Copy)]
pub struct Offer {
    pub execution: bool,
    pub cache_writes: bool,
    pub zstd_streams: bool,
    pub zstd_batches: bool,
    pub batch_bytes: u64,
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
        })
    }
}

/// What one attempt at a request needs.
pub struct Call {
    channel: Arc<Channel>,
    pub headers: Arc<MetadataMap>,
    /// A streaming request marks this for each piece, to put its timeout off.
    pub progress: Progress,
}

impl Call {
    pub fn channel(&self) -> Channel {
        Channel::clone(&self.channel)
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(MetadataMap::clone(&self.headers), Default::default(), message)
    }
}

pub struct Connection {
    pub settings: RemoteSettings,
    pub health: Health,
    pub traffic: Traffic,
    credentials: Credentials,
    endpoint: OnceLock<Result<Endpoint>>,
    offer: OnceCell<Result<Offer>>,
    requests: Pool,
    /// Apart from the rest, which would otherwise queue behind these long-lived streams.
    executions: Pool,
}

impl Connection {
    pub fn new(settings: &RemoteSettings) -> Self {
        Self {
            settings: settings.clone(),
            health: Health::default(),
            traffic: Traffic::default(),
            credentials: Credentials::new(Uuid::new_v4().to_string()),
            endpoint: OnceLock::new(),
            offer: OnceCell::new(),
            requests: Pool::default(),
            executions: Pool::default(),
        }
    }

    pub fn instance(&self) -> String {
        self.settings.instance.clone()
    }

    /// A ByteStream resource name.
    pub fn resource(&self, path: &str) -> String {
        match self.settings.instance.as_str() {
            "" => path.into(),
            instance => format!("{instance}/{path}"),
        }
    }

    pub async fn offer(&self) -> Result<Offer> {
        let ask = || async {
            let answer = self.call("connecting", |call| self.capabilities(call)).await;
            answer.and_then(Offer::from_capabilities).inspect_err(|fault| self.health.trip(fault))
        };
        self.offer.get_or_init(ask).await.clone()
    }

    async fn capabilities(&self, call: Call) -> Result<reapi::ServerCapabilities> {
        let request = reapi::GetCapabilitiesRequest { instance_name: self.instance() };
        let mut service = CapabilitiesClient::new(call.channel());
        Ok(service.get_capabilities(call.request(request)).await?.into_inner())
    }

    /// Connects, then checks on the server whenever running actions leave the line silent: a long
    /// compile and a stalled server look alike. HTTP/2 pings would do, but servers hang up on
    /// clients that send them this often.
    pub async fn keep_watch(&self) {
        if self.offer().await.is_err() {
            return;
        }
        let interval = self.settings.timeout / 4;
        let watch = async {
            loop {
                sleep(interval).await;
                if self.executions.is_busy() && self.health.progress.last().elapsed() >= interval {
                    let call = self.prepare(&self.requests).await?;
                    let _ = self.timed(call.progress.clone(), self.capabilities(call)).await;
                }
            }
        };
        let _: Result<()> = self.health.guard(watch).await;
    }

    /// Makes a request that should be answered promptly, retrying faults that may pass.
    pub async fn call<T, F: Future<Output = Result<T>>>(
        &self,
        activity: &str,
        attempt: impl Fn(Call) -> F,
    ) -> Result<T> {
        let attempts = async {
            let mut waits = back_off(&self.settings).build();
            loop {
                let began = Instant::now();
                let call = self.prepare(&self.requests).await?;
                let (_lease, headers) = (call.channel.clone(), call.headers.clone());
                let fault = match self.timed(call.progress.clone(), attempt(call)).await {
                    Ok(answer) => {
                        self.health.progress.mark();
                        return Ok(answer);
                    }
                    Err(fault) => fault.during(activity),
                };
                let renewed = self.renewed_credentials(&fault, &headers).await;
                if !renewed && !fault.is_transient() {
                    return Err(fault);
                }
                let Some(wait) = waits.next() else {
                    if fault.code == Code::Unavailable && self.health.progress.last() <= began {
                        self.health.trip(&fault);
                    }
                    return Err(fault.settled());
                };
                sleep(wait).await;
            }
        };
        self.health.guard(attempts).await
    }

    /// For a stream that stays open while an action runs.
    pub async fn execution_call(&self) -> Result<Call> {
        self.prepare(&self.executions).await
    }

    pub async fn renewed_credentials(&self, fault: &Fault, sent: &Arc<MetadataMap>) -> bool {
        fault.code == Code::Unauthenticated && self.credentials.renew(&self.settings, sent).await
    }

    async fn prepare(&self, pool: &Pool) -> Result<Call> {
        let endpoint = self.endpoint.get_or_init(|| pool::endpoint(&self.settings));
        let endpoint = endpoint.as_ref().map_err(Fault::clone)?;
        let headers = self.credentials.headers(&self.settings).await?;
        Ok(Call { channel: pool.lease(endpoint), headers, progress: Progress::default() })
    }

    /// Awaits a request for as long as it, or within reason any other, makes headway.
    /// A server that lets all of them wait for a whole timeout is given up.
    async fn timed<T>(&self, own: Progress, request: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.settings.timeout;
        let mut request = pin!(request);
        let mut wait = limit;
        loop {
            if let Ok(result) = timeout(wait, &mut request).await {
                return result;
            }
            let silence = own.last().max(self.health.progress.last()).elapsed();
            let fault = Fault::new(Code::DeadlineExceeded, format_args!("no answer for {limit:?}"));
            if silence >= limit {
                self.health.trip(&fault);
                return Err(fault.settled());
            }
            if own.last().elapsed() >= limit.saturating_mul(QUEUE_TIMEOUTS) {
                return Err(fault);
            }
            wait = limit - silence;
        }
    }

    /// One line that names the server and the fault, fit to be shown.
    pub fn describe(&self, fault: &Fault) -> String {
        let cause = self.credentials.redact(fault.to_string());
        let words = cause.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        format!("{}: {line:.LONGEST_CAUSE$}", self.settings.endpoint)
    }

    pub fn summary(&self) -> Summary {
        self.traffic.summary(self.health.first_fault().map(|fault| self.describe(fault)))
    }
}

/// The waits before retries: about 0.1 s, 0.3 s, 0.9 s and then 2.7 s, with jitter to spread clients.
pub fn back_off(settings: &RemoteSettings) -> ExponentialBuilder {
    // The jitter adds half as much again, on average.
    let (first, longest) = (Duration::from_millis(67), Duration::from_millis(1800));
    let waits = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest);
    waits.with_factor(3.0).with_jitter().with_max_times(settings.retries as usize)
}
