//! The headers of every request: the user's, a credential helper's, and REAPI's own.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prost::Message;
use relto_base::threads::lock;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;
use tonic::codegen::http::{HeaderMap, HeaderName, HeaderValue};
use tonic::metadata::{MetadataMap, MetadataValue};

use super::fault::{Fault, Result};
use super::reapi;
use crate::settings::RemoteSettings;

/// A server that rejects fresh credentials will reject the next ones too.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(30);
/// Shorter words, such as `Bearer` or `1`, are not secrets and occur in ordinary messages.
const SHORTEST_SECRET: usize = 7;

pub struct Credentials {
    /// Names this link to the server.
    invocation: String,
    current: tokio::sync::Mutex<Current>,
    values_sent: Mutex<Vec<String>>,
}

#[derive(Default)]
struct Current {
    headers: Option<Result<Arc<MetadataMap>>>,
    renewed: Option<Instant>,
}

impl Credentials {
    pub fn new(invocation: String) -> Self {
        Self { invocation, current: Default::default(), values_sent: Mutex::default() }
    }

    pub async fn headers(&self, settings: &RemoteSettings) -> Result<Arc<MetadataMap>> {
        let mut current = self.current.lock().await;
        if let Some(headers) = &current.headers {
            return headers.clone();
        }
        current.headers.insert(self.gather(settings).await).clone()
    }

    /// Called when the server rejects `stale`, as it does once a token expires.
    /// Returns whether there may be other headers to try.
    pub async fn renew(&self, settings: &RemoteSettings, stale: &Arc<MetadataMap>) -> bool {
        let mut current = self.current.lock().await;
        if !matches!(&current.headers, Some(Ok(headers)) if Arc::ptr_eq(headers, stale)) {
            return true;
        }
        let due = settings.credential_helper.is_some()
            && current.renewed.is_none_or(|time| time.elapsed() > RENEWAL_INTERVAL);
        if due {
            *current = Current { headers: None, renewed: Some(Instant::now()) };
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

    async fn gather(&self, settings: &RemoteSettings) -> Result<Arc<MetadataMap>> {
        let mut pairs = settings.headers.clone();
        if let Some(helper) = &settings.credential_helper {
            let granted = timeout(settings.timeout, ask_helper(helper, &settings.endpoint))
                .await
                .unwrap_or_else(|_| Err(io::Error::other("no answer within remote_timeout")))
                .map_err(|error| {
                    Fault::local(format_args!("credential helper {}: {error}", helper.display()))
                })?;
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
        let mut headers = MetadataMap::from_headers(headers);
        // Bazel's worker rejects requests without this.
        headers.insert_bin(
            "build.bazel.remote.execution.v2.requestmetadata-bin",
            MetadataValue::from_bytes(&self.request_metadata().encode_to_vec()),
        );
        Ok(Arc::new(headers))
    }

    fn request_metadata(&self) -> reapi::RequestMetadata {
        reapi::RequestMetadata {
            tool_details: Some(reapi::ToolDetails {
                tool_name: "relto".into(),
                tool_version: env!("CARGO_PKG_VERSION").into(),
            }),
            tool_invocation_id: self.invocation.clone(),
            ..Default::default()
        }
    }
}

/// Runs `HELPER get`. Nothing it prints reaches an error, as any of it may be secret.
async fn ask_helper(helper: &Path, endpoint: &str) -> io::Result<BTreeMap<String, Vec<String>>> {
    #[derive(Deserialize)]
    struct Answer {
        #[serde(default)]
        headers: BTreeMap<String, Vec<String>>,
    }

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
    serde_json::from_slice::<Answer>(&output.stdout)
        .map(|answer| answer.headers)
        .map_err(|_| io::Error::other(r#"expected {"headers": {"NAME": ["VALUE"]}}"#))
}
