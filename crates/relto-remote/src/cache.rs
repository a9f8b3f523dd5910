//! The shared cache, kept in the server's action cache.
//!
//! Each key stands for an action that is never run, whose one output is the entry. The action is
//! well formed and uploaded, because some servers check it before they keep a result.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use relto_base::digest::Digest;
use tonic::Code;

use super::action::{EncodedAction, Spec};
use super::blob::{Blob, BlobId, by_size};
use super::client::Client;
use super::connection::{Call, LARGEST_MESSAGE};
use super::download::Named;
use super::fault::{Fault, Result};
use super::reapi::action_cache_client::ActionCacheClient;
use super::{reapi, traffic};

const ENTRY: &str = "entry";

fn action_for(key: Digest) -> Result<EncodedAction> {
    let arguments = vec!["relto-cache-entry-v1".into(), key.to_string()];
    Spec { arguments, outputs: vec![ENTRY.into()], ..Default::default() }.encode()
}

impl Client {
    /// REAPI has no batch lookup, so all the requests go out before any answer is awaited.
    pub async fn lookup(&self, keys: &[Digest]) -> Vec<Option<Vec<u8>>> {
        let mut entries = vec![None; keys.len()];
        if keys.is_empty() || self.connection.offer().await.is_err() {
            return entries;
        }
        let mut transfer = traffic::transfer();
        let finding: FuturesOrdered<_> = keys.iter().map(|&key| self.find_entry(key)).collect();
        let found: Vec<_> = finding.collect().await;
        transfer.end("lookup");
        let (indices, blobs): (Vec<_>, Vec<_>) = (found.into_iter().enumerate())
            .filter_map(|(index, found)| Some((index, self.session.hit(found)?)))
            .unzip();
        for (index, content) in indices.into_iter().zip(self.downloader.fetch(blobs).await) {
            entries[index] = self.session.hit(content);
        }
        entries
    }

    async fn find_entry(&self, key: Digest) -> Result<Named> {
        let result = self.cached_result(action_for(key)?.id).await?;
        let entry = result.output_files.into_iter().find(|file| file.path == ENTRY);
        Named::output(entry.ok_or_else(|| Fault::bad_answer("a cached result has no entry"))?)
    }

    /// It asks for no file inline: that would come uncompressed, and once for each key that has it.
    pub async fn cached_result(&self, action: BlobId) -> Result<reapi::ActionResult> {
        let get = |call: Call| async move {
            let request = reapi::GetActionResultRequest {
                instance_name: self.connection.instance(),
                action_digest: Some(action.to_wire()),
                ..Default::default()
            };
            let mut service =
                ActionCacheClient::new(call.channel()).max_decoding_message_size(LARGEST_MESSAGE);
            Ok(service.get_action_result(call.request_about(action, request)).await?.into_inner())
        };
        self.connection.call("reading the shared cache", get).await
    }

    pub async fn write_entry(&self, key: Digest, entry: Arc<[u8]>) -> Result<()> {
        if !self.connection.offer().await?.cache_writes {
            let refusal = "only the server's workers may write its action cache";
            return Err(Fault::new(Code::PermissionDenied, refusal));
        }
        self.await_lull().await;
        let EncodedAction { id: action, mut blobs } = action_for(key)?;
        let entry = by_size(entry.len(), || Blob::from_bytes(entry)).await?;
        let entry_id = entry.id;
        blobs.push(entry);
        self.uploader.ensure(&blobs).await?;
        drop(blobs);
        let update = |call: Call| async move {
            let digest = Some(entry_id.to_wire());
            let file = reapi::OutputFile { path: ENTRY.into(), digest, ..Default::default() };
            let result = reapi::ActionResult { output_files: vec![file], ..Default::default() };
            let request = reapi::UpdateActionResultRequest {
                instance_name: self.connection.instance(),
                action_digest: Some(action.to_wire()),
                action_result: Some(result),
                ..Default::default()
            };
            let mut service = ActionCacheClient::new(call.channel());
            service.update_action_result(call.request_about(action, request)).await?;
            Ok(())
        };
        self.connection.call("writing the shared cache", update).await
    }
}
