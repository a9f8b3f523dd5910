//! The least of a gRPC server: every method is messages in, messages out.

// Each program uses its own part of this file.
#![allow(dead_code)]

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use prost::Message;
use tokio::net::TcpListener;
use tonic::Status;
use tonic::codegen::http::{HeaderMap, Request, Response};

/// A request, read to its end.
pub struct Call {
    /// Such as `/google.bytestream.ByteStream/Read`.
    pub path: String,
    pub headers: HeaderMap,
    pub messages: Vec<Vec<u8>>,
}

impl Call {
    /// Such as `Read`.
    pub fn method(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn decode<M: Message + Default>(&self) -> Result<M, Status> {
        let first = self.messages.first().and_then(|bytes| M::decode(&bytes[..]).ok());
        first.ok_or_else(|| Status::invalid_argument("malformed request"))
    }
}

pub struct Replies(SendStream<Bytes>);

impl Replies {
    pub fn send(&mut self, message: &[u8]) {
        let mut frame = BytesMut::with_capacity(5 + message.len());
        frame.put_u8(0);
        frame.put_u32(message.len() as u32);
        frame.put_slice(message);
        // The client may have gone, which is its right.
        let _ = self.0.send_data(frame.freeze(), false);
    }
}

pub trait Service: Clone + Send + 'static {
    fn answer(
        self,
        call: Call,
        replies: &mut Replies,
    ) -> impl Future<Output = Result<(), Status>> + Send;
}

/// Like many real servers, allows 100 streams on a connection.
pub async fn serve(listener: TcpListener, service: impl Service) {
    while let Ok((socket, _)) = listener.accept().await {
        let _ = socket.set_nodelay(true);
        let service = service.clone();
        tokio::spawn(async move {
            let mut settings = h2::server::Builder::new();
            settings.max_concurrent_streams(100);
            settings.initial_window_size(4 << 20).initial_connection_window_size(16 << 20);
            let Ok(mut connection) = settings.handshake(socket).await else { return };
            while let Some(Ok((request, respond))) = connection.accept().await {
                tokio::spawn(handle(service.clone(), request, respond));
            }
        });
    }
}

async fn handle(
    service: impl Service,
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
) -> Result<(), h2::Error> {
    let (head, mut body) = request.into_parts();
    let mut received = BytesMut::new();
    while let Some(data) = body.data().await.transpose()? {
        body.flow_control().release_capacity(data.len())?;
        received.put(data);
    }
    let mut messages = Vec::new();
    while received.len() >= 5 {
        received.advance(1);
        let length = (received.get_u32() as usize).min(received.len());
        messages.push(received.split_to(length).to_vec());
    }
    let response = Response::builder().header("content-type", "application/grpc").body(());
    let mut replies = Replies(respond.send_response(response.unwrap(), false)?);
    let call = Call { path: head.uri.path().into(), headers: head.headers, messages };
    let status = service.answer(call, &mut replies).await.err().unwrap_or(Status::ok(""));
    let mut trailers = HeaderMap::new();
    status.add_header(&mut trailers).unwrap();
    replies.0.send_trailers(trailers)
}
