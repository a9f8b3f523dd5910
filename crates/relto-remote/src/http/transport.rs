//! One HTTP request for one file, and what its status means.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_LENGTH, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Body, Certificate, Client, ClientBuilder, Identity, Method, Proxy, StatusCode};
use tokio_rustls::rustls::crypto;
use tonic::Code;
use tonic::codegen::http::{HeaderMap, Uri};

use super::s3::Bucket;
use crate::fault::{Fault, Result, read_file, root_cause};
use crate::health::Progress;
use crate::session::{Attempt, Session};
use crate::settings::RemoteSettings;

/// A server that sends more is not sending an entry.
const LARGEST_FILE: usize = 2 << 30;

/// Of an upload. Each that the connection takes counts as headway.
const PIECE: usize = 64 << 10;

pub struct Transport {
    client: Client,
    /// With no slash at its end.
    folder: String,
    bucket: Option<Bucket>,
}

impl Transport {
    pub fn new(settings: &RemoteSettings) -> Result<Self> {
        // Deprecated for lacking post-quantum algorithms, but it is what tonic brings.
        #[allow(deprecated)]
        let _ = crypto::ring::default_provider().install_default();
        let path = settings.endpoint.strip_prefix("s3://");
        let bucket = path.map(|path| Bucket::new(path, settings.cloud_credentials)).transpose()?;
        let folder = bucket.as_ref().map_or(&settings.endpoint, |bucket| &bucket.folder);
        let address: Uri = folder.parse().map_err(Fault::local)?;

        // A redirection would take the headers, and their secrets, to another host.
        let mut builder = Client::builder().redirect(Policy::none()).no_proxy();
        builder = builder.user_agent(concat!("relto/", env!("CARGO_PKG_VERSION")));
        if let Some(found) = settings.proxy_for(&address) {
            let proxy = Proxy::all(found.uri().to_string()).map_err(not_set_up)?;
            builder = builder.proxy(
                found.basic_auth().cloned().into_iter().fold(proxy, Proxy::custom_http_auth),
            );
        }
        builder = match address.scheme_str() {
            Some("https") => with_tls(builder, settings)?,
            // Reading the system's certificates would take longer than most lookups.
            _ => builder.tls_certs_only([]),
        };
        let client = builder.build().map_err(not_set_up)?;
        Ok(Self { client, folder: folder.trim_end_matches('/').into(), bucket })
    }

    /// Returns the answer's body, or `None` if there is no such file.
    pub async fn send(
        &self,
        session: &Session,
        attempt: Attempt,
        method: Method,
        name: &str,
        body: Bytes,
    ) -> Result<Option<Vec<u8>>> {
        let (url, size) = (format!("{}/{name}", self.folder), body.len());
        let mut headers = HeaderMap::clone(&attempt.headers);
        if let Some(bucket) = &self.bucket {
            headers = bucket.signed(&method, &url, headers, &body).await?;
        }
        let mut request = self.client.request(method, url).headers(headers);
        if size > 0 {
            let progress = [attempt.progress.clone(), session.health.progress.clone()];
            let piece = move |start: usize| {
                progress.iter().for_each(Progress::mark);
                Ok::<_, Infallible>(body.slice(start..size.min(start + PIECE)))
            };
            let pieces = futures_util::stream::iter((0..size).step_by(PIECE).map(piece));
            request = request.header(CONTENT_LENGTH, size).body(Body::wrap_stream(pieces));
        }
        let mut response = request.send().await.map_err(broken)?;
        session.traffic.sent(size);

        let mut received = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            attempt.progress.mark();
            session.health.progress.mark();
            received.extend_from_slice(&chunk);
            if received.len() > LARGEST_FILE {
                return Err(Fault::bad_answer(format_args!("too much content for {name}")));
            }
        }
        match response.status() {
            status if status.is_success() => {
                session.traffic.received(received.len());
                Ok(Some(received))
            }
            StatusCode::NOT_FOUND if error_name(&received) != Some("NoSuchBucket") => Ok(None),
            status => Err(refused(status, response.headers(), &received)),
        }
    }
}

fn with_tls(mut builder: ClientBuilder, settings: &RemoteSettings) -> Result<ClientBuilder> {
    if let Some(path) = &settings.ca {
        let roots = Certificate::from_pem_bundle(&read_file(path)?).map_err(not_set_up)?;
        builder = builder.tls_certs_only(roots);
    }
    if let (Some(certificate), Some(key)) = (&settings.client_certificate, &settings.client_key) {
        let both = [read_file(certificate)?, read_file(key)?].join(&b'\n');
        builder = builder.identity(Identity::from_pem(&both).map_err(not_set_up)?);
    }
    Ok(builder)
}

fn not_set_up(error: reqwest::Error) -> Fault {
    Fault::local(root_cause(&error)).during("setting up the connection")
}

fn broken(error: reqwest::Error) -> Fault {
    Fault::new(Code::Unavailable, root_cause(&error))
}

/// S3's. The rest of a body is never shown, since it may quote the request's credentials.
fn error_name(body: &[u8]) -> Option<&str> {
    Some(str::from_utf8(body).ok()?.split_once("<Code>")?.1.split_once('<')?.0)
}

fn refused(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Fault {
    let code = match status.as_u16() {
        401 => Code::Unauthenticated,
        403 => Code::PermissionDenied,
        405 | 501 => Code::Unimplemented,
        413 | 507 => Code::OutOfRange,
        408 | 429 | 500.. => Code::Internal,
        _ => Code::InvalidArgument,
    };
    let name = error_name(body).map_or(String::new(), |name| format!(" ({name})"));
    let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Fault::new(code, format_args!("HTTP {status}{name}"))
        .after(Duration::from_secs(seconds.unwrap_or(0)))
}
