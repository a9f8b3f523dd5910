//! The headers of every request: the user's, and a credential helper's.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use chrono::DateTime;
use relto_base::threads::lock;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;
use tonic::codegen::http::{HeaderMap, HeaderName, HeaderValue};

use super::fault::{Fault, Result};
use crate::settings::RemoteSettings;

/// A server that rejects fresh credentials will reject the next ones too.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(30);
/// Headers are renewed so long before they expire, but last at least as long.
const MARGIN: Duration = Duration::from_secs(1);
/// Shorter words, such as `Bearer` or `1`, are not secrets and occur in ordinary messages.
const SHORTEST_SECRET: usize = 7;

#[derive(Default)]
pub struct Credentials {
    current: tokio::sync::Mutex<Current>,
    values_sent: Mutex<Vec<String>>,
}

#[derive(Default)]
struct Current {
    headers: Option<Result<Arc<HeaderMap>>>,
    expires: Option<SystemTime>,
    renewed: Option<Instant>,
}

impl Credentials {
    pub async fn headers(&self, settings: &RemoteSettings) -> Result<Arc<HeaderMap>> {
        let mut current = self.current.lock().await;
        let is_valid = current.expires.is_none_or(|time| SystemTime::now() < time);
        if let Some(headers) = current.headers.as_ref().filter(|_| is_valid) {
            return headers.clone();
        }
        let gathered = self.gather(settings).await;
        let expires = gathered.as_ref().ok().and_then(|(_, expires)| *expires);
        current.expires = expires.map(|time| (time - MARGIN).max(SystemTime::now() + MARGIN));
        current.headers.insert(gathered.map(|(headers, _)| Arc::new(headers))).clone()
    }

    /// Called when the server rejects `stale`, as it does once a token expires.
    /// Returns whether there may be other headers to try.
    pub async fn renew(&self, settings: &RemoteSettings, stale: &Arc<HeaderMap>) -> bool {
        let mut current = self.current.lock().await;
        if !matches!(&current.headers, Some(Ok(headers)) if Arc::ptr_eq(headers, stale)) {
            return true;
        }
        let due = settings.credential_helper.is_some()
            && current.renewed.is_none_or(|time| time.elapsed() > RENEWAL_INTERVAL);
        if due {
            *current = Current { renewed: Some(Instant::now()), ..Current::default() };
        }
        due
    }

    /// Removes header values from text, since a server may quote them in an error.
    pub fn redact(&self, mut text: String) -> String {
        for value in lock(&self.values_sent).iter() {
            let words = value.split([' ', ';', ',']).filter(|word| word.len() >= SHORTEST_SECRET);
            let whole = Some(value.as_str()).filter(|value| value.len() > 3);
            for secret in whole.into_iter().chain(words) {
                text = text.replace(secret, "[redacted]");
            }
        }
        text
    }

    /// With when they expire.
    async fn gather(&self, settings: &RemoteSettings) -> Result<(HeaderMap, Option<SystemTime>)> {
        let (mut pairs, mut expires) = (settings.headers.clone(), None);
        if let Some(helper) = &settings.credential_helper {
            let answer = timeout(settings.timeout, ask_helper(helper, &settings.endpoint))
                .await
                .unwrap_or_else(|_| Err(io::Error::other("no answer within remote_timeout")))
                .map_err(|error| {
                    Fault::local(format_args!("credential helper {}: {error}", helper.display()))
                })?;
            let time = answer.expires.and_then(|text| DateTime::parse_from_rfc3339(&text).ok());
            expires = time.map(SystemTime::from);
            let granted = answer.headers;
            pairs.retain(|(name, _)| !granted.keys().any(|other| other.eq_ignore_ascii_case(name)));
            for (name, values) in granted {
                pairs.extend(values.into_iter().map(|value| (name.clone(), value)));
            }
        }
        let mut headers = HeaderMap::new();
        for (name, text) in pairs {
            // Not even the name is shown: in a mistyped pair it may be the secret.
            let (Ok(name), Ok(mut value)) =
                (name.parse::<HeaderName>(), text.parse::<HeaderValue>())
            else {
                return Err(Fault::local("a header holds a character that HTTP does not allow"));
            };
            value.set_sensitive(true);
            headers.append(name, value);
            lock(&self.values_sent).push(text);
        }
        Ok((headers, expires))
    }
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    headers: BTreeMap<String, Vec<String>>,
    expires: Option<String>,
}

/// Runs `HELPER get`. Nothing it prints reaches an error, as any of it may be secret.
async fn ask_helper(helper: &Path, endpoint: &str) -> io::Result<Answer> {
    // Helpers written for Bazel expect a web address.
    let uri = match endpoint.strip_prefix("grpc") {
        Some(rest) => format!("http{rest}"),
        None => endpoint.into(),
    };
    let mut child = Command::new(helper)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut input) = child.stdin.take() {
        // A helper that knows only one server need not read this.
        let _ = input.write_all(serde_json::json!({ "uri": uri }).to_string().as_bytes()).await;
    }
    let output = child.wait_with_output().await?;
    if !output.status.success() {
        return Err(io::Error::other(output.status.to_string()));
    }
    serde_json::from_slice(&output.stdout)
        .map_err(|_| io::Error::other(r#"expected {"headers": {"NAME": ["VALUE"]}}"#))
}
