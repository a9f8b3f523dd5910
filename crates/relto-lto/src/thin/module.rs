//! A ThinLTO module of the link, as keys see it.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use relto_base::digest::Digest;
use relto_bitcode::Guid;

use super::fingerprint::ModuleFingerprint;

index_vec::define_index_type! {
    /// A bitcode file, by its place among those that the link may use.
    pub struct FileId = usize;
    DISPLAY_FORMAT = "{}";
}

pub struct Module {
    pub file: FileId,
    /// `Module::getModuleIdentifier`, by which LLVM orders imports.
    pub id: Vec<u8>,
    pub digest: Digest,
    pub fingerprint: Arc<ModuleFingerprint>,
    by_guid: OnceLock<HashMap<Guid, u32>>,
}

impl Module {
    pub fn new(file: FileId, id: Vec<u8>, digest: Digest, fingerprint: ModuleFingerprint) -> Self {
        Self { file, id, digest, fingerprint: Arc::new(fingerprint), by_guid: OnceLock::new() }
    }

    /// `None` also if two of its symbols share a GUID.
    pub fn symbol(&self, guid: Guid) -> Option<u32> {
        let by_guid = self.by_guid();
        by_guid.get(&guid).copied().filter(|_| by_guid.len() == self.fingerprint.symbols.len())
    }

    pub fn has(&self, guid: Guid) -> bool {
        self.by_guid().contains_key(&guid)
    }

    fn by_guid(&self) -> &HashMap<Guid, u32> {
        let guids = self.fingerprint.symbols.iter().map(|symbol| symbol.guid);
        self.by_guid.get_or_init(|| guids.zip(0..).collect())
    }
}
