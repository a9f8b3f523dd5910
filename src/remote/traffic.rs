//! What was sent and received, for the link's report and trace.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::{Summary, Transfer};
use crate::sys::threads::lock;

#[derive(Default)]
pub struct Traffic {
    uploaded: AtomicU64,
    downloaded: AtomicU64,
    transfers: Mutex<Vec<Transfer>>,
}

impl Traffic {
    pub fn sent(&self, bytes: usize) {
        self.uploaded.fetch_add(bytes as u64, Relaxed);
    }

    pub fn received(&self, bytes: usize) {
        self.downloaded.fetch_add(bytes as u64, Relaxed);
    }

    /// Records a transfer that ends now.
    pub fn span(&self, name: &'static str, start: Instant) {
        lock(&self.transfers).push(Transfer { name, start, end: Instant::now() });
    }

    pub fn summary(&self, warning: Option<String>) -> Summary {
        Summary {
            warning,
            uploaded_bytes: self.uploaded.load(Relaxed),
            downloaded_bytes: self.downloaded.load(Relaxed),
            transfers: lock(&self.transfers).clone(),
        }
    }
}
