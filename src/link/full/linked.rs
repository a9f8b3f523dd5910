//! The bitcode files of a Full LTO link, as messages name them. Keys go by their content alone.

use std::os::unix::ffi::OsStrExt;

use foldhash::HashSet;
use relto_base::digest::{Digest, Hasher};
use relto_engine::cache::Cache;
use relto_lld::inputs::{Bitcode, Inputs};
use relto_lld::stubs::Resolution;

use crate::report::reason::Reason;

#[derive(Clone, Copy)]
pub struct LinkedFiles<'a> {
    pub inputs: &'a Inputs,
    pub resolution: &'a Resolution,
}

impl LinkedFiles<'_> {
    fn files(&self) -> impl Iterator<Item = &Bitcode> {
        self.resolution.linked.iter().map(|&file| &self.inputs.bitcode[file])
    }

    pub fn size(&self) -> u64 {
        self.files().map(|file| file.slice.size()).sum()
    }

    pub fn ids(&self) -> Vec<&[u8]> {
        self.files().map(|file| file.id.as_bytes()).collect()
    }

    /// Keeps the files' digests under `content`, for the next link to compare with.
    pub fn remember(&self, cache: &Cache, content: &Digest) {
        let digests: Vec<u8> = self.resolution.contents.iter().flat_map(|file| file.0).collect();
        cache.put(&key(content), &digests);
    }

    pub fn change_since(&self, cache: &Cache, content: &Digest) -> Option<Reason> {
        let before = cache.get(&key(content))?;
        let before: HashSet<&[u8]> = before.chunks(size_of::<Digest>()).collect();
        let files: Vec<String> = self
            .files()
            .zip(&self.resolution.contents)
            .filter(|(_, digest)| !before.contains(&digest.0[..]))
            .map(|(file, _)| file.name.clone())
            .collect();
        Some(if files.is_empty() { Reason::Resolution } else { Reason::Inputs { files } })
    }
}

fn key(content: &Digest) -> Digest {
    Hasher::new("linked files").digest(content).finish()
}
