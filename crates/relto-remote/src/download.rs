//! Fetches blobs, in batches or streams as their size demands, and checks every one.

use std::collections::HashMap;
use std::sync::Arc;

use bazel_remote_apis::google::bytestream::ReadRequest;
use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Semaphore, SemaphorePermit};
use tonic::Code;

use super::blob::{BlobId, batches, by_size, off_thread};
use super::connection::{Call, Connection, LARGEST_MESSAGE, Offer};
use super::fault::{Fault, Result};
use super::health::Flag;
use super::reapi::compressor::Value as Compressor;
use super::reapi::content_addressable_storage_client::ContentAddressableStorageClient as CasClient;
use super::{reapi, traffic};

/// Enough to fill a fast, distant line.
const BYTES_IN_FLIGHT: u32 = 64 << 20;

/// A blob that a result names, with any content that the server sent along.
pub struct Named {
    pub id: BlobId,
    pub inline: Vec<u8>,
}

impl Named {
    pub fn output(file: reapi::OutputFile) -> Result<Self> {
        Ok(Self { id: BlobId::from_wire(file.digest.as_ref())?, inline: file.contents })
    }

    /// Standard output or error, which may come with no digest.
    pub fn diagnostics(digest: Option<reapi::Digest>, inline: Vec<u8>) -> Result<Self> {
        let id = match digest {
            Some(digest) => BlobId::from_wire(Some(&digest))?,
            None => BlobId::of(&inline),
        };
        Ok(Self { id, inline })
    }
}

/// A blob's position among those asked for.
type Index = usize;

pub struct Downloader {
    connection: Arc<Connection>,
    budget: Semaphore,
    lacks_batch_reads: Flag,
}

impl Downloader {
    pub fn new(connection: Arc<Connection>) -> Self {
        let budget = Semaphore::new(BYTES_IN_FLIGHT as usize);
        Self { connection, budget, lacks_batch_reads: Flag::default() }
    }

    /// The verified content of each blob, in order.
    pub async fn fetch(&self, blobs: Vec<Named>) -> Vec<Result<Vec<u8>>> {
        let offer = match self.connection.offer().await {
            Ok(offer) => offer,
            Err(fault) => return vec![Err(fault); blobs.len()],
        };
        let (mut contents, mut absent) = (Vec::new(), Vec::new());
        let (mut firsts, mut repeats) = (HashMap::new(), Vec::new());
        for (index, Named { id, inline }) in blobs.into_iter().enumerate() {
            self.connection.session.traffic.received(inline.len());
            let content = id.verify(inline, false);
            if content.is_err() {
                match *firsts.entry(id).or_insert(index) {
                    first if first == index => absent.push((index, id)),
                    first => repeats.push((index, first)),
                }
            }
            contents.push(content);
        }
        let batches = batches(absent, offer.batch_bytes, |&(_, id)| id);
        let mut reads: FuturesUnordered<_> =
            batches.into_iter().map(|batch| self.read(batch, offer)).collect();
        while let Some(read) = reads.next().await {
            read.into_iter().for_each(|(index, content)| contents[index] = content);
        }
        repeats.into_iter().for_each(|(index, first)| contents[index] = contents[first].clone());
        contents
    }

    async fn read(
        &self,
        batch: Vec<(Index, BlobId)>,
        offer: Offer,
    ) -> Vec<(Index, Result<Vec<u8>>)> {
        let (indices, ids): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let _budget = self.reserve(ids.iter().map(|id| id.size).sum()).await;
        let mut transfer = traffic::transfer();
        let mut batched = None;
        if ids[0].fits_in_batch(offer.batch_bytes) && !self.lacks_batch_reads.is_raised() {
            match self.read_batch(&ids, offer).await {
                Ok(contents) => batched = Some(contents),
                Err(fault) if fault.code == Code::Unimplemented => self.lacks_batch_reads.raise(),
                Err(fault) => batched = Some(vec![Err(fault); ids.len()]),
            }
        }
        let contents = match batched {
            Some(contents) => contents,
            None => join_all(ids.iter().map(|&id| self.read_stream(id, offer.zstd_streams))).await,
        };
        transfer.end("download");
        indices.into_iter().zip(contents).collect()
    }

    async fn reserve(&self, bytes: u64) -> Option<SemaphorePermit<'_>> {
        self.budget.acquire_many(bytes.min(BYTES_IN_FLIGHT.into()) as u32).await.ok()
    }

    async fn read_batch(&self, ids: &[BlobId], offer: Offer) -> Result<Vec<Result<Vec<u8>>>> {
        let zstd = Compressor::Zstd as i32;
        let read = |call: Call| async move {
            let request = reapi::BatchReadBlobsRequest {
                instance_name: self.connection.instance(),
                digests: ids.iter().map(|id| id.to_wire()).collect(),
                acceptable_compressors: offer.zstd_streams.then_some(zstd).into_iter().collect(),
                ..Default::default()
            };
            let mut service =
                CasClient::new(call.channel()).max_decoding_message_size(LARGEST_MESSAGE);
            Ok(service.batch_read_blobs(call.request(request)).await?.into_inner().responses)
        };
        let responses = self.connection.call("downloading", read).await?;
        self.connection
            .session
            .traffic
            .received(responses.iter().map(|each| each.data.len()).sum());
        let ids = ids.to_vec();
        by_size(ids.iter().map(|id| id.size as usize).sum(), move || {
            let mut received = HashMap::new();
            for response in responses {
                let id = BlobId::from_wire(response.digest.as_ref())?;
                let content = Fault::check(response.status)
                    .and_then(|()| id.verify(response.data, response.compressor == zstd));
                received.insert(id, content.map_err(|fault| fault.during("downloading")));
            }
            let left_out = |id| Err(Fault::bad_answer(format_args!("the server left out {id}")));
            let content = |id| received.get(id).cloned().unwrap_or_else(|| left_out(id));
            Ok(ids.iter().map(content).collect())
        })
        .await?
    }

    async fn read_stream(&self, id: BlobId, compressed: bool) -> Result<Vec<u8>> {
        let connection = &self.connection;
        // Compression can add a little.
        let most = id.size.saturating_add(id.size / 8 + 1024);
        let read = |call: Call| async move {
            let resource_name = connection.resource(&id.path(compressed));
            let request = call.request(ReadRequest { resource_name, ..Default::default() });
            let mut service =
                ByteStreamClient::new(call.channel()).max_decoding_message_size(LARGEST_MESSAGE);
            let mut chunks = service.read(request).await?.into_inner();
            let mut received = Vec::new();
            while let Some(chunk) = chunks.message().await? {
                if !chunk.data.is_empty() {
                    call.attempt.progress.mark();
                    connection.session.health.progress.mark();
                }
                connection.session.traffic.received(chunk.data.len());
                received.extend(chunk.data);
                if received.len() as u64 > most {
                    return Err(Fault::bad_answer(format_args!("too much content for {id}")));
                }
            }
            Ok(received)
        };
        let received = connection.call("downloading", read).await?;
        off_thread(move || id.verify(received, compressed)).await?
    }
}
