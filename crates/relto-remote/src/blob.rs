//! Blobs: content named by digest and size, as the server's store (the CAS) knows it.

use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use prost::Message;
use relto_base::digest::Digest;
use relto_engine::action::{Content, Input};

use super::fault::{Fault, Result};
use super::reapi;

/// Bitcode gains little from higher levels, and the cores have compiling to do.
pub const ZSTD_LEVEL: i32 = 1;
/// What a batch spends on each blob besides its content.
const BATCH_OVERHEAD: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlobId {
    pub digest: Digest,
    pub size: u64,
}

impl BlobId {
    pub fn of(bytes: &[u8]) -> Self {
        Self { digest: Digest::of(bytes), size: bytes.len() as u64 }
    }

    pub fn to_wire(self) -> reapi::Digest {
        reapi::Digest { hash: self.digest.to_string(), size_bytes: self.size as i64 }
    }

    pub fn from_wire(wire: Option<&reapi::Digest>) -> Result<Self> {
        let parse = |wire: &reapi::Digest| {
            let digest = Digest::from_hex(&wire.hash)?;
            Some(Self { digest, size: wire.size_bytes.try_into().ok()? })
        };
        wire.and_then(parse).ok_or_else(|| Fault::bad_answer("the server sent a malformed digest"))
    }

    /// Its part of a ByteStream resource name.
    pub fn path(self, compressed: bool) -> String {
        format!("{}/{self}", if compressed { "compressed-blobs/zstd" } else { "blobs" })
    }

    pub fn fits_in_batch(self, limit: u64) -> bool {
        self.size + BATCH_OVERHEAD <= limit
    }

    /// The content, if what was received is really this blob.
    pub fn verify(self, mut received: Vec<u8>, compressed: bool) -> Result<Vec<u8>> {
        let wrong = || Fault::bad_answer(format_args!("the server sent wrong content for {self}"));
        if compressed {
            let mut plain = Vec::new();
            zstd::Decoder::with_buffer(&received[..])
                .and_then(|decoder| decoder.take(self.size + 1).read_to_end(&mut plain))
                .map_err(|_| wrong())?;
            received = plain;
        }
        if Self::of(&received) == self { Ok(received) } else { Err(wrong()) }
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.digest, self.size)
    }
}

/// A blob that this machine can supply.
#[derive(Clone)]
pub struct Blob {
    pub id: BlobId,
    pub content: Content,
}

impl Blob {
    pub fn from_bytes(bytes: Arc<[u8]>) -> Self {
        Self { id: BlobId::of(&bytes), content: Content::Bytes(bytes) }
    }

    pub fn from_message(message: &impl Message) -> Self {
        Self::from_bytes(message.encode_to_vec().into())
    }

    pub fn from_input(input: &Input) -> Self {
        let id = BlobId { digest: input.digest, size: input.size };
        Self { id, content: input.content.clone() }
    }

    /// The whole content, refused if its file changed since it was digested.
    pub fn read(&self) -> io::Result<Arc<[u8]>> {
        let BlobId { digest, size } = self.id;
        Input { name: String::new(), digest, size, content: self.content.clone() }.read()
    }

    /// For content too large to hold. The server checks it against the digest.
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.content {
            Content::Bytes(bytes) => Box::new(Cursor::new(bytes.clone())),
            Content::File(path) => Box::new(File::open(path)?),
        })
    }
}

/// Groups items, in order, into batches of at most `limit` bytes. A larger item is left alone.
pub fn batches<T>(items: Vec<T>, limit: u64, id: impl Fn(&T) -> BlobId) -> Vec<Vec<T>> {
    let (mut batches, mut open, mut filled) = (Vec::new(), Vec::new(), 0);
    for item in items {
        if !id(&item).fits_in_batch(limit) {
            batches.push(vec![item]);
            continue;
        }
        let size = id(&item).size + BATCH_OVERHEAD;
        if filled + size > limit {
            batches.push(std::mem::take(&mut open));
            filled = 0;
        }
        filled += size;
        open.push(item);
    }
    batches.extend((!open.is_empty()).then_some(open));
    batches
}

/// As `off_thread`, unless the work is on so few `bytes` that waking a thread would cost more.
pub async fn by_size<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    const FEW: usize = 16 << 10;
    if bytes < FEW { Ok(work()) } else { off_thread(work).await }
}

/// Keeps hashing, compression and file access off the network thread.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Fault::local)
}
