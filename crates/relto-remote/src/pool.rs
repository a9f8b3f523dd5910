//! Connections to the server, opened as requests need them.
//!
//! Servers and proxies commonly allow 100 streams on a connection and make the rest wait. That
//! would cap the actions in flight, and turn one round trip of lookups into many.

use std::sync::{Arc, Mutex};

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use relto_base::threads::lock;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use super::fault::{Fault, Result, read_file, root_cause};
use crate::settings::RemoteSettings;

const STREAMS_PER_CONNECTION: usize = 100;
const MOST_CONNECTIONS: usize = 64;

#[derive(Default)]
pub struct Pool(Mutex<Vec<Arc<Channel>>>);

impl Pool {
    /// The connection counts as carrying one more stream for as long as the result lives.
    pub fn lease(&self, route: &Route) -> Arc<Channel> {
        let mut channels = lock(&self.0);
        let full = channels.len() == MOST_CONNECTIONS;
        match channels.iter().min_by_key(|channel| Arc::strong_count(channel)) {
            Some(idlest) if full || Arc::strong_count(idlest) <= STREAMS_PER_CONNECTION => {
                idlest.clone()
            }
            _ => {
                let channel = Arc::new(route.connect());
                channels.push(channel.clone());
                channel
            }
        }
    }

    pub fn is_busy(&self) -> bool {
        lock(&self.0).iter().any(|channel| Arc::strong_count(channel) > 1)
    }
}

/// The way to the server.
pub struct Route {
    endpoint: Endpoint,
    tunnel: Option<Tunnel<HttpConnector>>,
}

impl Route {
    pub fn new(settings: &RemoteSettings) -> Result<Self> {
        // gRPC's own libraries go by `HTTPS_PROXY` with or without TLS.
        let host = settings.endpoint.split_once("://").filter(|(scheme, _)| *scheme != "unix");
        let address = host.and_then(|(_, host)| format!("https://{host}").parse().ok());
        let tunnel = address.and_then(|address| settings.proxy_for(&address)).map(|proxy| {
            let mut connector = HttpConnector::new();
            connector.set_nodelay(true);
            let tunnel = Tunnel::new(proxy.uri().clone(), connector);
            proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth)
        });
        Ok(Self { endpoint: endpoint(settings)?, tunnel })
    }

    fn connect(&self) -> Channel {
        match self.tunnel.clone() {
            Some(tunnel) => self.endpoint.connect_with_connector_lazy(tunnel),
            None => self.endpoint.connect_lazy(),
        }
    }
}

fn endpoint(settings: &RemoteSettings) -> Result<Endpoint> {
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
    // Balancers and NATs drop a silent connection, as one is while its actions run.
    let endpoint = endpoint.http2_keep_alive_interval(settings.keep_alive);
    let endpoint = endpoint.keep_alive_timeout(settings.timeout);
    // Wide windows keep a distant server's downloads bound by bandwidth, not by round trips.
    Ok(endpoint.initial_stream_window_size(8 << 20).initial_connection_window_size(32 << 20))
}

fn tls(settings: &RemoteSettings) -> Result<ClientTlsConfig> {
    let mut config = match &settings.ca {
        Some(path) => {
            ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read_file(path)?))
        }
        None => ClientTlsConfig::new().with_native_roots(),
    };
    if let (Some(certificate), Some(key)) = (&settings.client_certificate, &settings.client_key) {
        config = config.identity(Identity::from_pem(read_file(certificate)?, read_file(key)?));
    }
    Ok(config)
}
