//! Sends the server the blobs it lacks, each at most once in a link.
//!
//! Jobs share most of their inputs. So requests gather for a moment, the server is asked about all
//! of them at once, and a job that needs a blob already under way waits for that same upload.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bazel_remote_apis::google::bytestream::WriteRequest;
use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use relto_base::threads::lock;
use tokio::sync::{Semaphore, SetOnce, mpsc};

use super::blob::{Blob, BlobId, ZSTD_LEVEL, batches, off_thread};
use super::connection::{Call, Connection, Offer};
use super::fault::{Fault, Result};
use super::reapi::batch_update_blobs_request::Request as BatchItem;
use super::reapi::compressor::Value as Compressor;
use super::reapi::content_addressable_storage_client::ContentAddressableStorageClient as CasClient;
use super::{reapi, traffic};

const GATHERING: Duration = Duration::from_millis(3);
const DIGESTS_PER_QUERY: usize = 8192;
/// Content is read only once its upload has a lane, which bounds memory.
const LANES: usize = 8;
const CHUNK_BYTES: u64 = 256 << 10;

/// Set once the blob is known to be on the server, or known not to get there.
type Arrival = Arc<SetOnce<Result<()>>>;

struct Wanted {
    blob: Blob,
    arrival: Arrival,
}

impl Wanted {
    fn settle(&self, result: Result<()>) {
        let _ = self.arrival.set(result);
    }
}

#[derive(Default)]
struct State {
    known: HashMap<BlobId, Arrival>,
    gathered: Vec<Wanted>,
}

pub struct Uploader {
    connection: Arc<Connection>,
    state: Mutex<State>,
    lanes: Semaphore,
    refusal: OnceLock<Fault>,
}

impl Uploader {
    pub fn new(connection: Arc<Connection>) -> Self {
        let lanes = Semaphore::new(LANES);
        Self { connection, state: Mutex::default(), lanes, refusal: OnceLock::new() }
    }

    /// Returns once the server has all of `blobs`.
    pub async fn ensure(self: &Arc<Self>, blobs: &[Blob]) -> Result<()> {
        for arrival in self.request(blobs) {
            arrival.wait().await.clone()?;
        }
        Ok(())
    }

    /// Makes the next `ensure` ask the server again, which may have evicted these.
    pub fn doubt(&self, blobs: &[Blob]) {
        let mut state = lock(&self.state);
        for blob in blobs {
            if state.known.get(&blob.id).is_some_and(|arrival| arrival.initialized()) {
                state.known.remove(&blob.id);
            }
        }
    }

    fn request(self: &Arc<Self>, blobs: &[Blob]) -> Vec<Arrival> {
        let State { known, gathered } = &mut *lock(&self.state);
        let was_idle = gathered.is_empty();
        // Every server has the empty blob, though some report it missing.
        let arrivals = blobs.iter().filter(|blob| blob.id.size > 0).map(|blob| {
            let arrival = known.entry(blob.id).or_insert_with(|| {
                let arrival = Arrival::default();
                gathered.push(Wanted { blob: blob.clone(), arrival: arrival.clone() });
                arrival
            });
            arrival.clone()
        });
        let arrivals = arrivals.collect();
        if was_idle && !gathered.is_empty() {
            tokio::spawn(self.clone().gather());
        }
        arrivals
    }

    async fn gather(self: Arc<Self>) {
        tokio::time::sleep(GATHERING).await;
        let mut wanted = std::mem::take(&mut lock(&self.state).gathered).into_iter().peekable();
        while wanted.peek().is_some() {
            let group = wanted.by_ref().take(DIGESTS_PER_QUERY).collect();
            tokio::spawn(self.clone().send_missing(group));
        }
    }

    async fn send_missing(self: Arc<Self>, mut wanted: Vec<Wanted>) {
        let (offer, missing) = match self.find_missing(&wanted).await {
            Ok(answer) => answer,
            Err(fault) => return wanted.iter().for_each(|each| each.settle(Err(fault.clone()))),
        };
        let present = wanted.extract_if(.., |each| !missing.contains(&each.blob.id));
        present.for_each(|each| each.settle(Ok(())));
        let most = offer.largest_blob.unwrap_or(u64::MAX);
        for each in wanted.extract_if(.., |each| each.blob.id.size > most) {
            let size = each.blob.id.size;
            let excess =
                format_args!("a file of {size} bytes is over the server's limit of {most}");
            each.settle(Err(Fault::local(excess)));
        }
        for batch in batches(wanted, offer.batch_bytes, |each| each.blob.id) {
            tokio::spawn(self.clone().send(batch, offer));
        }
    }

    async fn find_missing(&self, wanted: &[Wanted]) -> Result<(Offer, HashSet<BlobId>)> {
        let offer = self.connection.offer().await?;
        let mut transfer = traffic::transfer();
        let ask = |call: Call| async move {
            let request = reapi::FindMissingBlobsRequest {
                instance_name: self.connection.instance(),
                blob_digests: wanted.iter().map(|each| each.blob.id.to_wire()).collect(),
                ..Default::default()
            };
            Ok(CasClient::new(call.channel()).find_missing_blobs(call.request(request)).await?)
        };
        let answer = self.connection.call("asking for missing blobs", ask).await?.into_inner();
        transfer.end("find missing");
        let missing = answer.missing_blob_digests.iter().map(|wire| BlobId::from_wire(Some(wire)));
        Ok((offer, missing.collect::<Result<_>>()?))
    }

    async fn send(self: Arc<Self>, batch: Vec<Wanted>, offer: Offer) {
        let _lane = self.lanes.acquire().await;
        let mut transfer = traffic::transfer();
        let sending = async {
            match (self.refusal.get(), &batch[..]) {
                (Some(refusal), _) => Err(refusal.clone()),
                (None, [large]) if !large.blob.id.fits_in_batch(offer.batch_bytes) => {
                    let write = |call| self.write_stream(call, &large.blob, offer.zstd_streams);
                    self.connection.call("uploading", write).await
                }
                (None, _) => self.write_batch(&batch, offer.zstd_batches).await,
            }
        };
        let result = self.connection.session.health.guard(sending).await;
        match &result {
            Ok(()) => transfer.end("upload"),
            Err(fault) if fault.is_refusal() => _ = self.refusal.set(fault.clone()),
            Err(_) => {}
        }
        batch.iter().for_each(|each| each.settle(result.clone()));
    }

    /// Settles the blobs that the server takes or that cannot be read, and retries only the rest.
    async fn write_batch(&self, batch: &[Wanted], compress: bool) -> Result<()> {
        let write = |call: Call| async move {
            let unsent: HashMap<_, _> = (batch.iter().filter(|each| !each.arrival.initialized()))
                .map(|each| (each.blob.id, each))
                .collect();
            let blobs: Vec<_> = unsent.values().map(|each| each.blob.clone()).collect();
            let pack = move || blobs.iter().map(|blob| (blob.id, pack(blob, compress))).collect();
            let packed: Vec<_> = off_thread(pack).await?;
            let mut requests = Vec::new();
            for (id, item) in packed {
                match item {
                    Ok(item) => requests.push(item),
                    Err(error) => unsent[&id].settle(Err(unreadable(error))),
                }
            }
            let bytes = requests.iter().map(|item| item.data.len()).sum();
            let instance_name = self.connection.instance();
            let request =
                reapi::BatchUpdateBlobsRequest { instance_name, requests, ..Default::default() };
            let mut service = CasClient::new(call.channel());
            let answer = service.batch_update_blobs(call.request(request)).await?.into_inner();
            self.connection.session.traffic.sent(bytes);
            let mut result = Ok(());
            for response in answer.responses {
                // Bazel's worker does not say which blob each status is about.
                let id = BlobId::from_wire(response.digest.as_ref()).ok();
                let sent = id.and_then(|id| unsent.get(&id));
                match Fault::check(response.status) {
                    Ok(()) => sent.into_iter().for_each(|each| each.settle(Ok(()))),
                    Err(fault) => result = Err(fault),
                }
            }
            result
        };
        self.connection.call("uploading", write).await
    }

    async fn write_stream(&self, call: Call, blob: &Blob, compress: bool) -> Result<()> {
        let path = format!("uploads/{}/{}", uuid::Uuid::new_v4(), blob.id.path(compress));
        let (name, source) = (self.connection.resource(&path), blob.clone());
        let (chunks, mut queue) = mpsc::channel(2);
        let reading = off_thread(move || cut_into_chunks(&source, compress, name, chunks));
        let (connection, progress) = (self.connection.clone(), call.attempt.progress.clone());
        let requests = futures_util::stream::poll_fn(move |context| {
            let chunk = std::task::ready!(queue.poll_recv(context));
            if let Some(WriteRequest { data, .. }) = &chunk {
                progress.mark();
                connection.session.health.progress.mark();
                connection.session.traffic.sent(data.len());
            }
            chunk.into()
        });
        let mut service = ByteStreamClient::new(call.channel());
        let mut writing = std::pin::pin!(service.write(call.request(requests)));
        // A server that has just got the blob from someone else answers before the end.
        let answer = tokio::select! {
            biased;
            read = reading => {
                read?.map_err(unreadable)?;
                writing.await?
            }
            answer = &mut writing => answer?,
        };
        // Servers disagree on what the size of a compressed write is.
        if !compress && answer.get_ref().committed_size != blob.id.size as i64 {
            return Err(Fault::bad_answer(format_args!("the server kept part of {}", blob.id)));
        }
        Ok(())
    }
}

fn unreadable(error: io::Error) -> Fault {
    Fault::local(error).during("reading an input")
}

fn pack(blob: &Blob, compress: bool) -> io::Result<BatchItem> {
    let plain = blob.read()?;
    let packed = compress.then(|| zstd::bulk::compress(&plain, ZSTD_LEVEL)).transpose()?;
    let (data, compressor) = match packed {
        Some(packed) if packed.len() < plain.len() => (packed, Compressor::Zstd),
        _ => (plain.to_vec(), Compressor::Identity),
    };
    Ok(BatchItem { digest: Some(blob.id.to_wire()), data, compressor: compressor.into() })
}

fn cut_into_chunks(
    blob: &Blob,
    compress: bool,
    resource_name: String,
    chunks: mpsc::Sender<WriteRequest>,
) -> io::Result<()> {
    let mut source = blob.open()?;
    if compress {
        source = Box::new(zstd::stream::read::Encoder::new(source, ZSTD_LEVEL)?);
    }
    let mut read_chunk = || {
        let mut data = Vec::with_capacity(CHUNK_BYTES as usize);
        source.by_ref().take(CHUNK_BYTES).read_to_end(&mut data).map(|_| data)
    };
    let (mut data, mut write_offset) = (read_chunk()?, 0);
    loop {
        let next = read_chunk()?;
        let (size, finish_write) = (data.len() as i64, next.is_empty());
        let resource_name = resource_name.clone();
        let chunk = WriteRequest { resource_name, write_offset, finish_write, data };
        if chunks.blocking_send(chunk).is_err() || finish_write {
            return Ok(());
        }
        (data, write_offset) = (next, write_offset + size);
    }
}
