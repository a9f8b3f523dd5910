//! A gRPC proxy in front of a real server that records requests and changes what a test asks.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use bazel_remote_apis::google::longrunning::{Operation, operation};
use bytes::{Buf, BufMut};
use prost::Message;
use relto_base::threads::lock;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use super::grpc::{self, Call, Replies, Service};
use super::reapi;

pub enum Treatment {
    Forward,
    /// Forwards it after a silence.
    Delay(Duration),
    Fail(Status),
    /// Answers without asking the server.
    Answer(Vec<u8>),
    /// Sends these messages, and then nothing for ever.
    Hang(Vec<Vec<u8>>),
    /// Changes each of the server's messages.
    Edit(Edit),
    /// Sends the server these messages in place of the client's, and changes its own.
    Translate(Vec<Vec<u8>>, Edit),
}

type Edit = Box<dyn Fn(Vec<u8>) -> Vec<u8> + Send>;

impl Treatment {
    pub fn edit<M: Message + Default>(change: impl Fn(&mut M) + Send + 'static) -> Self {
        Self::Edit(Box::new(move |bytes| {
            let mut message = M::decode(&bytes[..]).unwrap();
            change(&mut message);
            message.encode_to_vec()
        }))
    }

    pub fn edit_execution(change: impl Fn(&mut reapi::ExecuteResponse) + Send + 'static) -> Self {
        Self::edit(move |update: &mut Operation| {
            if let Some(operation::Result::Response(any)) = &mut update.result {
                let mut response = reapi::ExecuteResponse::decode(&any.value[..]).unwrap();
                change(&mut response);
                any.value = response.encode_to_vec();
            }
        })
    }
}

/// Given a request and how many of its method came before.
type Rule = dyn Fn(&Call, usize) -> Treatment + Send + Sync;
type Log = Arc<Mutex<Vec<Arc<Call>>>>;

pub struct Meddler {
    pub endpoint: String,
    log: Log,
    _stop: oneshot::Sender<()>,
}

impl Meddler {
    pub fn start(
        upstream: &str,
        rule: impl Fn(&Call, usize) -> Treatment + Send + Sync + 'static,
    ) -> Self {
        let upstream = Endpoint::from_shared(upstream.replace("grpc:", "http:")).unwrap();
        let (log, rule) = (Log::default(), Arc::new(rule));
        let (stop, stopped) = oneshot::channel();
        let (announce, announced) = mpsc::channel();
        let requests = log.clone();
        let serving = async move {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            announce.send(format!("grpc://{}", listener.local_addr().unwrap())).unwrap();
            let relay = Relay { upstream: upstream.connect_lazy(), rule, log: requests };
            tokio::select! { _ = stopped => {}, () = grpc::serve(listener, relay) => {} }
        };
        thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(serving);
        });
        Self { endpoint: announced.recv().unwrap(), log, _stop: stop }
    }

    pub fn watching(upstream: &str) -> Self {
        Self::start(upstream, |_, _| Treatment::Forward)
    }

    pub fn requests<M: Message + Default>(&self, method: &str) -> Vec<M> {
        let log = lock(&self.log);
        let calls = log.iter().filter(|call| call.method() == method);
        calls.map(|call| call.decode().unwrap()).collect()
    }

    /// The one that was executed last.
    pub fn last_action(&self) -> reapi::Action {
        let executed = self.requests::<reapi::ExecuteRequest>("Execute").pop().unwrap();
        let batches = self.requests::<reapi::BatchUpdateBlobsRequest>("BatchUpdateBlobs");
        let mut blobs = batches.into_iter().flat_map(|batch| batch.requests);
        let action = blobs.find(|blob| blob.digest == executed.action_digest).unwrap();
        reapi::Action::decode(&action.data[..]).unwrap()
    }

    pub fn count(&self, method: &str) -> usize {
        self.requests::<()>(method).len()
    }

    pub fn wait_for(&self, method: &str, count: usize) {
        for _ in 0..12_000 {
            if self.count(method) >= count {
                return;
            }
            thread::sleep(Duration::from_millis(10));
        }
        panic!("{method} was not called {count} times");
    }
}

#[derive(Clone)]
struct Relay {
    upstream: Channel,
    rule: Arc<Rule>,
    log: Log,
}

impl Service for Relay {
    async fn answer(self, call: Call, replies: &mut Replies) -> Result<(), Status> {
        let call = Arc::new(call);
        let earlier = lock(&self.log).iter().filter(|other| other.path == call.path).count();
        lock(&self.log).push(call.clone());
        let (messages, edit): (_, Edit) = match (self.rule)(&call, earlier) {
            Treatment::Forward => (call.messages.clone(), Box::new(|message| message)),
            Treatment::Delay(silence) => {
                tokio::time::sleep(silence).await;
                (call.messages.clone(), Box::new(|message| message))
            }
            Treatment::Edit(edit) => (call.messages.clone(), edit),
            Treatment::Translate(messages, edit) => (messages, edit),
            Treatment::Fail(status) => return Err(status),
            Treatment::Answer(message) => {
                replies.send(&message);
                return Ok(());
            }
            Treatment::Hang(messages) => {
                messages.iter().for_each(|message| replies.send(message));
                std::future::pending().await
            }
        };
        let messages = futures_util::stream::iter(messages);
        let headers = MetadataMap::from_headers(call.headers.clone());
        let request = Request::from_parts(headers, Default::default(), messages);
        let mut client = tonic::client::Grpc::new(self.upstream);
        client.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        let answers = client.streaming(request, call.path.parse().unwrap(), Verbatim).await?;
        let mut answers = answers.into_inner();
        while let Some(message) = answers.message().await? {
            replies.send(&edit(message));
        }
        Ok(())
    }
}

/// Passes messages on without decoding them.
struct Verbatim;

impl Codec for Verbatim {
    type Encode = Vec<u8>;
    type Decode = Vec<u8>;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Verbatim {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, buffer: &mut EncodeBuf) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Vec<u8>;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<Vec<u8>>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining()).to_vec()))
    }
}
