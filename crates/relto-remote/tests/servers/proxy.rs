//! A loopback proxy to put in front of a server: it delays, stalls or cuts connections, and can
//! listen with TLS, on a Unix socket or as an HTTP proxy.

// Each test program uses its own part of this file.
#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc as blocking};
use std::time::Duration;
use std::{io, thread};

use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto};

#[derive(Clone, Copy, Default)]
struct Conditions {
    round_trip: Duration,
    longest_silence: Option<Duration>,
    stalled: bool,
    down: bool,
    cuts: u64,
}

#[derive(Default)]
struct Line {
    conditions: watch::Sender<Conditions>,
    bytes_to_server: AtomicU64,
}

enum Front {
    Tcp(Option<TlsAcceptor>),
    /// With the one host and port that clients may ask for.
    Tunnel(&'static str),
    Unix(PathBuf),
}

/// Stops when dropped. Every `upstream` is `grpc://127.0.0.1:PORT`.
pub struct Proxy {
    endpoint: String,
    line: Arc<Line>,
    _stop: oneshot::Sender<()>,
}

impl Proxy {
    pub fn start(upstream: &str) -> Self {
        Self::listen(upstream, Front::Tcp(None))
    }

    /// With `mutual`, clients must show a certificate from the same authority.
    pub fn start_tls(upstream: &str, certificates: &Certificates, mutual: bool) -> Self {
        Self::listen(upstream, Front::Tcp(Some(certificates.acceptor(mutual))))
    }

    pub fn start_tunnel(upstream: &str, name: &'static str) -> Self {
        Self::listen(upstream, Front::Tunnel(name))
    }

    pub fn start_unix(upstream: &str, socket: &Path) -> Self {
        Self::listen(upstream, Front::Unix(socket.into()))
    }

    /// What a client should be given as its remote.
    pub fn endpoint(&self) -> String {
        self.endpoint.clone()
    }

    /// Adds latency, half in each direction, without limiting bandwidth.
    pub fn delay(&self, round_trip: Duration) {
        self.line.conditions.send_modify(|now| now.round_trip = round_trip);
    }

    pub fn drop_when_idle_for(&self, silence: Duration) {
        self.line.conditions.send_modify(|now| now.longest_silence = Some(silence));
    }

    /// From now on, accepts connections and keeps them open but passes nothing.
    pub fn stall(&self) {
        self.line.conditions.send_modify(|now| now.stalled = true);
    }

    /// Drops the open connections. New ones work.
    pub fn cut(&self) {
        self.line.conditions.send_modify(|now| now.cuts += 1);
    }

    /// Drops the open connections and every later one, while keeping hold of the port.
    pub fn go_down(&self) {
        self.line.conditions.send_modify(|now| now.down = true);
    }

    pub fn bytes_to_server(&self) -> u64 {
        self.line.bytes_to_server.load(Relaxed)
    }

    fn listen(upstream: &str, front: Front) -> Self {
        let port = upstream.strip_prefix("grpc://127.0.0.1:").and_then(|port| port.parse().ok());
        let port: u16 = port.expect("the upstream must be grpc://127.0.0.1:PORT");
        let line = Arc::new(Line::default());
        let (stop, stopped) = oneshot::channel();
        let (announce, announced) = blocking::channel();
        let serving = line.clone().serve(front, port, announce);
        thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                tokio::select! { _ = stopped => {}, failed = serving => failed.unwrap() }
            });
        });
        Self { endpoint: announced.recv().unwrap(), line, _stop: stop }
    }
}

impl Line {
    async fn serve(
        self: Arc<Self>,
        front: Front,
        upstream: u16,
        announce: blocking::Sender<String>,
    ) -> io::Result<()> {
        match front {
            Front::Unix(socket) => {
                let listener = UnixListener::bind(&socket)?;
                announce.send(format!("unix:{}", socket.display())).unwrap();
                loop {
                    tokio::spawn(self.clone().relay(listener.accept().await?.0, upstream));
                }
            }
            Front::Tunnel(name) => {
                let listener = TcpListener::bind("127.0.0.1:0").await?;
                announce.send(format!("http://{}", listener.local_addr()?)).unwrap();
                loop {
                    let (mut client, mut head) = (listener.accept().await?.0, Vec::new());
                    while !head.ends_with(b"\r\n\r\n") {
                        head.push(client.read_u8().await?);
                    }
                    assert!(head.starts_with(format!("CONNECT {name} ").as_bytes()));
                    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                    tokio::spawn(self.clone().relay(client, upstream));
                }
            }
            Front::Tcp(tls) => {
                let listener = TcpListener::bind("127.0.0.1:0").await?;
                let scheme = if tls.is_some() { "grpcs" } else { "grpc" };
                announce.send(format!("{scheme}://{}", listener.local_addr()?)).unwrap();
                loop {
                    let (client, _) = listener.accept().await?;
                    let (line, tls) = (self.clone(), tls.clone());
                    tokio::spawn(async move {
                        client.set_nodelay(true)?;
                        match tls {
                            Some(tls) => line.relay(tls.accept(client).await?, upstream).await,
                            None => line.relay(client, upstream).await,
                        }
                    });
                }
            }
        }
    }

    async fn relay(
        self: Arc<Self>,
        client: impl AsyncRead + AsyncWrite,
        upstream: u16,
    ) -> io::Result<()> {
        let mut conditions = self.conditions.subscribe();
        let cuts = conditions.borrow().cuts;
        let server = TcpStream::connect(("127.0.0.1", upstream)).await?;
        server.set_nodelay(true)?;
        let (from_server, to_server) = server.into_split();
        let (from_client, to_client) = tokio::io::split(client);
        tokio::select! {
            biased;
            _ = conditions.wait_for(|now| now.down || now.cuts != cuts) => Ok(()),
            ended = self.carry(from_client, to_server, Some(&self.bytes_to_server)) => ended,
            ended = self.carry(from_server, to_client, None) => ended,
        }
    }

    async fn carry(
        &self,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        counter: Option<&AtomicU64>,
    ) -> io::Result<()> {
        let (send, mut in_flight) = mpsc::unbounded_channel();
        let reading = async move {
            let mut buffer = vec![0; 1 << 16];
            let silence = self.conditions.borrow().longest_silence.unwrap_or(Duration::MAX);
            while let Ok(Ok(read @ 1..)) = timeout(silence, from.read(&mut buffer)).await {
                let due = Instant::now() + self.conditions.borrow().round_trip / 2;
                let _ = send.send((due, buffer[..read].to_vec()));
            }
            Ok(())
        };
        let writing = async {
            while let Some((due, bytes)) = in_flight.recv().await {
                if due > Instant::now() {
                    sleep_until(due).await;
                }
                let _ = self.conditions.subscribe().wait_for(|now| !now.stalled).await;
                counter.map(|counter| counter.fetch_add(bytes.len() as u64, Relaxed));
                to.write_all(&bytes).await?;
                to.flush().await?;
            }
            Ok(())
        };
        tokio::try_join!(reading, writing).map(drop)
    }
}

/// A throwaway authority, with a certificate for 127.0.0.1 and one for a client.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn generate() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
        let server = format!("{signed} -addext subjectAltName=IP:127.0.0.1");
        for (name, options) in [("ca", ""), ("server", &server), ("client", signed)] {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
            );
            let mut openssl = Command::new("openssl");
            openssl.args(arguments.split_whitespace()).current_dir(&folder);
            let output = openssl.output().expect("the TLS tests need openssl");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        Self(folder)
    }

    pub fn ca(&self) -> PathBuf {
        self.0.path().join("ca.pem")
    }

    pub fn client_certificate(&self) -> PathBuf {
        self.0.path().join("client.pem")
    }

    pub fn client_key(&self) -> PathBuf {
        self.0.path().join("client.key")
    }

    fn acceptor(&self, mutual: bool) -> TlsAcceptor {
        // Deprecated for lacking post-quantum algorithms, but it is what the client uses.
        #[allow(deprecated)]
        let provider = Arc::new(crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(self.ca()).unwrap()).unwrap();
        let clients = match mutual {
            true => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let certificate = CertificateDer::from_pem_file(self.0.path().join("server.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.0.path().join("server.key")).unwrap();
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![certificate], key)
            .unwrap();
        config.alpn_protocols = vec![b"h2".to_vec()];
        Arc::new(config).into()
    }
}
