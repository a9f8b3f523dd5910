//! What was sent and received, for the link's report and trace.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use relto_base::trace::Activity;

/// Ending it shows a transfer in the link's trace.
pub fn transfer() -> Activity {
    Activity::begin("transfers")
}

#[derive(Debug, Default)]
pub struct Summary {
    /// One line that names the endpoint and the first thing that went wrong.
    pub warning: Option<String>,
    /// The same for a server that takes no entries from this user, which every link will find.
    pub refusal: Option<String>,
    /// Blob content as it travelled, so after compression.
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
}

#[derive(Default)]
pub struct Traffic {
    uploaded: AtomicU64,
    downloaded: AtomicU64,
}

impl Traffic {
    pub fn sent(&self, bytes: usize) {
        self.uploaded.fetch_add(bytes as u64, Relaxed);
    }

    pub fn received(&self, bytes: usize) {
        self.downloaded.fetch_add(bytes as u64, Relaxed);
    }

    pub fn summary(&self) -> Summary {
        Summary {
            uploaded_bytes: self.uploaded.load(Relaxed),
            downloaded_bytes: self.downloaded.load(Relaxed),
            ..Summary::default()
        }
    }
}
