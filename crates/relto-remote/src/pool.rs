//! Connections to the server, opened as requests need them.
//!
//! Servers and proxies commonly allow 100 streams on a connection and make the rest wait. That
//! would cap the actions in flight, and turn one round trip of lookups into many.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use relto_base::threads::lock;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use super::fault::{Fault, Result, root_cause};
use crate::settings::RemoteSettings;

const STREAMS_PER_CONNECTION: usize = 100;
const MOST_CONNECTIONS: usize = 64;

#[derive(Default)]
pub struct Pool(Mutex<Vec<Arc<Channel>>>);

impl Pool {
    /// The connection counts as carrying one more stream for as long as the result lives.
    pub fn lease(&self, endpoint: &Endpoint) -> Arc<Channel> {
        let mut channels = lock(&self.0);
        let full = channels.len() == MOST_CONNECTIONS;
        match channels.iter().min_by_key(|channel| Arc::strong_count(channel)) {
            Some(idlest) if full || Arc::strong_count(idlest) <= STREAMS_PER_CONNECTION => {
                idlest.clone()
            }
            _ => {
                let channel = Arc::new(endpoint.connect_lazy());
                channels.push(channel.clone());
                channel
            }
        }
    }

    pub fn is_busy(&self) -> bool {
        lock(&self.0).iter().any(|channel| Arc::strong_count(channel) > 1)
    }
}

pub fn endpoint(settings: &RemoteSettings) -> Result<Endpoint> {
    let invalid = |error: tonic::transport::Error| Fault::local(root_cause(&error));
    let endpoint = match settings.endpoint.split_once("://") {
        // tonic encrypts only under the scheme `https`.
        Some(("grpcs", address)) => Endpoint::from_shared(format!("https://{address}"))
            .map_err(invalid)?
            .tls_config(tls(settings)?)
            .map_err(|error| invalid(error).during("setting up TLS"))?,
        Some(("grpc", address)) => {
            Endpoint::from_shared(format!("http://{address}")).map_err(invalid)?
        }
        _ => Endpoint::from_shared(settings.endpoint.clone()).map_err(invalid)?,
    };
    // Wide windows keep a distant server's downloads bound by bandwidth, not by round trips.
    Ok(endpoint.initial_stream_window_size(8 << 20).initial_connection_window_size(32 << 20))
}

fn tls(settings: &RemoteSettings) -> Result<ClientTlsConfig> {
    let read = |path: &Path| {
        fs::read(path)
            .map_err(|error| Fault::local(format_args!("cannot read {}: {error}", path.display())))
    };
    let mut config = match &settings.ca {
        Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    if let (Some(certificate), Some(key)) = (&settings.client_certificate, &settings.client_key) {
        config = config.identity(Identity::from_pem(read(certificate)?, read(key)?));
    }
    Ok(config)
}
