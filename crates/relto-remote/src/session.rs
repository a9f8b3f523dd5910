//! One link's dealings with a server of any kind: timeouts, retries, and when to give it up.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use relto_base::os::signals;
use tokio::time::{Instant, sleep, timeout};
use tonic::Code;
use tonic::codegen::http::HeaderMap;

use crate::credentials::Credentials;
use crate::fault::{Fault, Result};
use crate::health::{Gate, Health, Pending, Progress};
use crate::settings::RemoteSettings;
use crate::traffic::{Summary, Traffic};

/// How many timeouts a link waits for a server that is slow, but alive.
const SLOW_TIMEOUTS: u32 = 4;
const LONGEST_CAUSE: usize = 400;

/// What one attempt at a request needs.
pub struct Attempt {
    pub headers: Arc<HeaderMap>,
    /// A streaming request marks this for each piece, to put its timeout off.
    pub progress: Progress,
}

pub struct Session {
    pub settings: RemoteSettings,
    pub health: Health,
    pub traffic: Traffic,
    pub publications: Pending,
    publishing: Gate,
    /// Why the server takes no entries from this user.
    refusal: OnceLock<Fault>,
    credentials: Credentials,
}

impl Session {
    pub fn new(settings: &RemoteSettings) -> Self {
        Self {
            settings: settings.clone(),
            health: Health::default(),
            traffic: Traffic::default(),
            publications: Pending::default(),
            publishing: Gate::default(),
            refusal: OnceLock::new(),
            credentials: Credentials::default(),
        }
    }

    /// The longest wait for a server that is slow, but alive.
    pub fn patience(&self) -> Duration {
        self.settings.timeout.saturating_mul(SLOW_TIMEOUTS)
    }

    pub async fn attempt(&self) -> Result<Attempt> {
        let headers = self.credentials.headers(&self.settings).await?;
        Ok(Attempt { headers, progress: Progress::default() })
    }

    /// Makes a request that should be answered promptly, retrying faults that may pass.
    pub async fn call<T, F: Future<Output = Result<T>>>(
        &self,
        activity: &str,
        request: impl Fn(Attempt) -> F,
    ) -> Result<T> {
        let attempts = async {
            let mut waits = self.back_off().build();
            loop {
                let (began, attempt) = (Instant::now(), self.attempt().await?);
                let headers = attempt.headers.clone();
                let fault = match self.timed(attempt.progress.clone(), request(attempt)).await {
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
                let Some(wait) = self.wait_after(&fault, waits.next()) else {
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

    /// The waits before retries: about 0.1 s, 0.3 s, 0.9 s and then 2.7 s, with jitter to spread
    /// clients.
    pub fn back_off(&self) -> ExponentialBuilder {
        // The jitter adds half as much again, on average.
        let (first, longest) = (Duration::from_millis(67), Duration::from_millis(1800));
        let waits = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest);
        waits.with_factor(3.0).with_jitter().with_max_times(self.settings.retries as usize)
    }

    /// At least as long as the server asks. `None` if there is to be no retry.
    pub fn wait_after(&self, fault: &Fault, planned: Option<Duration>) -> Option<Duration> {
        (fault.delay <= self.settings.timeout).then_some(planned?.max(fault.delay))
    }

    /// Servers give either code for a token that has expired.
    pub async fn renewed_credentials(&self, fault: &Fault, sent: &Arc<HeaderMap>) -> bool {
        matches!(fault.code, Code::Unauthenticated | Code::PermissionDenied)
            && self.credentials.renew(&self.settings, sent).await
    }

    /// Awaits a request for as long as it, or within reason any other, makes headway.
    /// A server that lets all of them wait for a whole timeout is given up.
    pub async fn timed<T>(
        &self,
        own: Progress,
        request: impl Future<Output = Result<T>>,
    ) -> Result<T> {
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
            if own.last().elapsed() >= self.patience() {
                return Err(fault);
            }
            wait = limit - silence;
        }
    }

    /// An absent or evicted entry is an ordinary miss; any other miss deserves a warning.
    pub fn hit<T>(&self, result: Result<T>) -> Option<T> {
        match &result {
            Err(fault) if fault.code != Code::NotFound => self.health.warn(fault),
            _ => {}
        }
        result.ok()
    }

    /// Runs `write`, unless or until the server has shown that it takes no entries.
    pub async fn publish(&self, write: impl Future<Output = Result<()>>) {
        let result = tokio::select! {
            biased;
            () = self.publishing.shut.raised() => return,
            result = write => result,
        };
        self.publishing.record(&result);
        match result {
            Ok(()) => {}
            Err(fault) if fault.is_refusal() => _ = self.refusal.set(fault),
            Err(fault) => self.health.warn(&fault),
        }
    }

    /// Waits a bounded time for entries to be published.
    pub async fn finish(&self, interrupted: bool) {
        let publishing = async {
            tokio::select! {
                () = self.publications.drained() => {}
                () = interruption() => {}
            }
        };
        if !interrupted && timeout(self.patience(), publishing).await.is_err() {
            self.health.warn(&Fault::local("too slow to take all new cache entries"));
        }
        self.health.close();
    }

    /// One line that names the server and the fault, fit to be shown.
    pub fn describe(&self, fault: &Fault) -> String {
        let cause = self.credentials.redact(fault.to_string());
        let words = cause.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        format!("{}: {line:.LONGEST_CAUSE$}", self.settings.endpoint)
    }

    pub fn summary(&self) -> Summary {
        let describe = |fault: Option<&Fault>| fault.map(|fault| self.describe(fault));
        Summary {
            warning: describe(self.health.first_fault()),
            refusal: describe(self.refusal.get()),
            ..self.traffic.summary()
        }
    }
}

/// Ends once the process has been told to stop.
pub async fn interruption() {
    while signals::received().is_none() {
        sleep(Duration::from_millis(20)).await;
    }
}
