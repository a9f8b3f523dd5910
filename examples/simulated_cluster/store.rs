//! The simulated cluster's blobs and action cache, in memory.

use std::collections::HashMap;
use std::sync::Arc;

use bazel_remote_apis::google::bytestream::{
    ReadRequest, ReadResponse, WriteRequest, WriteResponse,
};
use prost::Message;
use sha2::{Digest as _, Sha256};
use tonic::Status;

use crate::grpc::{Call, Replies};
use crate::reapi;

/// Both maps are keyed by hash.
#[derive(Default)]
pub struct Store {
    blobs: HashMap<String, Arc<[u8]>>,
    results: HashMap<String, reapi::ActionResult>,
}

pub fn hash_of(digest: &Option<reapi::Digest>) -> &str {
    digest.as_ref().map_or("", |digest| &digest.hash)
}

impl Store {
    pub fn put(&mut self, content: &[u8]) -> Option<reapi::Digest> {
        let hash = format!("{:x}", Sha256::digest(content));
        self.blobs.entry(hash.clone()).or_insert_with(|| content.into());
        Some(reapi::Digest { hash, size_bytes: content.len() as i64 })
    }

    pub fn get(&self, digest: &Option<reapi::Digest>) -> Result<Arc<[u8]>, Status> {
        match digest {
            Some(digest) if digest.size_bytes == 0 => Ok(Arc::default()),
            _ => self.get_by_hash(hash_of(digest)),
        }
    }

    pub fn decode<M: Message + Default>(
        &self,
        digest: &Option<reapi::Digest>,
    ) -> Result<M, Status> {
        M::decode(&*self.get(digest)?).map_err(|error| Status::invalid_argument(error.to_string()))
    }

    fn get_by_hash(&self, hash: &str) -> Result<Arc<[u8]>, Status> {
        self.blobs.get(hash).cloned().ok_or_else(|| Status::not_found(hash))
    }

    pub fn answer(&mut self, call: &Call, replies: &mut Replies) -> Result<(), Status> {
        let reply = match call.method() {
            "GetCapabilities" => capabilities().encode_to_vec(),
            "FindMissingBlobs" => {
                let mut digests = call.decode::<reapi::FindMissingBlobsRequest>()?.blob_digests;
                digests.retain(|digest| !self.blobs.contains_key(&digest.hash));
                reapi::FindMissingBlobsResponse { missing_blob_digests: digests }.encode_to_vec()
            }
            "BatchUpdateBlobs" => self.write_batch(call.decode()?).encode_to_vec(),
            "BatchReadBlobs" => self.read_batch(call.decode()?)?.encode_to_vec(),
            "Write" => {
                let chunks = call.messages.iter().flat_map(|it| WriteRequest::decode(&it[..]));
                let content = chunks.map(|chunk| chunk.data).collect::<Vec<_>>().concat();
                self.put(&content);
                WriteResponse { committed_size: content.len() as i64 }.encode_to_vec()
            }
            "Read" => {
                let name = call.decode::<ReadRequest>()?.resource_name;
                let content = self.get_by_hash(name.rsplit('/').nth(1).unwrap_or_default())?;
                for chunk in content.chunks(1 << 20) {
                    replies.send(&ReadResponse { data: chunk.into() }.encode_to_vec());
                }
                return Ok(());
            }
            "GetActionResult" => {
                let digest = call.decode::<reapi::GetActionResultRequest>()?.action_digest;
                self.results.get(hash_of(&digest)).ok_or(Status::not_found(""))?.encode_to_vec()
            }
            "UpdateActionResult" => {
                let request: reapi::UpdateActionResultRequest = call.decode()?;
                let result = request.action_result.unwrap_or_default();
                self.results.insert(hash_of(&request.action_digest).into(), result.clone());
                result.encode_to_vec()
            }
            other => return Err(Status::unimplemented(other)),
        };
        replies.send(&reply);
        Ok(())
    }

    fn write_batch(
        &mut self,
        batch: reapi::BatchUpdateBlobsRequest,
    ) -> reapi::BatchUpdateBlobsResponse {
        let stored = |digest| reapi::batch_update_blobs_response::Response { digest, status: None };
        let responses = batch.requests.iter().map(|blob| stored(self.put(&blob.data))).collect();
        reapi::BatchUpdateBlobsResponse { responses }
    }

    fn read_batch(
        &self,
        batch: reapi::BatchReadBlobsRequest,
    ) -> Result<reapi::BatchReadBlobsResponse, Status> {
        let read = |digest| {
            let data = self.get(&digest)?.to_vec();
            Ok(reapi::batch_read_blobs_response::Response { digest, data, ..Default::default() })
        };
        let responses = batch.digests.into_iter().map(Some).map(read);
        Ok(reapi::BatchReadBlobsResponse { responses: responses.collect::<Result<_, Status>>()? })
    }
}

fn capabilities() -> reapi::ServerCapabilities {
    let execution = reapi::ExecutionCapabilities { exec_enabled: true, ..Default::default() };
    reapi::ServerCapabilities { execution_capabilities: Some(execution), ..Default::default() }
}
