//! The bitcode files of a Full LTO link, as messages name them. Keys go by their content alone.

use std::os::unix::ffi::OsStrExt;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use foldhash::HashSet;

use super::stubs::Resolution;
use crate::digest::{Digest, Hasher};
use crate::link::Link;
use crate::lld::inputs::Bitcode;
use crate::report::reason::Reason;

#[derive(Clone, Copy)]
pub struct Linked<'a> {
    pub link: &'a Link<'a>,
    pub resolution: &'a Resolution,
}

impl Linked<'_> {
    fn files(&self) -> impl Iterator<Item = &Bitcode> {
        self.resolution.linked.iter().map(|&file| &self.link.inputs.bitcode[file])
    }

    /// lld's name for each file, and what stands for it in the cache.
    fn spellings(&self) -> (Vec<Vec<u8>>, Vec<Vec<u8>>) {
        let both = |(place, file): (usize, &Bitcode)| {
            (file.id.as_bytes().to_vec(), format!("\0{place}\0").into_bytes())
        };
        self.files().enumerate().map(both).unzip()
    }

    /// A cached warning may be replayed in a link whose files have other names.
    pub fn without_names(&self, printed: &[u8]) -> Result<Vec<u8>> {
        if printed.is_empty() {
            return Ok(Vec::new());
        }
        let (names, places) = self.spellings();
        replace_words(printed, &names, &places)
    }

    pub fn with_names(&self, printed: &[u8]) -> Result<Vec<u8>> {
        if printed.is_empty() {
            return Ok(Vec::new());
        }
        let (names, places) = self.spellings();
        replace_words(printed, &places, &names)
    }

    /// Keeps the files' digests under `content`, for the next link to compare with.
    pub fn remember(&self, content: &Digest) {
        let digests: Vec<u8> = self.resolution.contents.iter().flat_map(|file| file.0).collect();
        self.link.resources.cache.put(&key(content), &digests);
    }

    pub fn change_since(&self, content: &Digest) -> Option<Reason> {
        let before = self.link.resources.cache.get(&key(content))?;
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

/// Leaves `a.o` alone in `data.o`.
fn replace_words(text: &[u8], from: &[Vec<u8>], to: &[Vec<u8>]) -> Result<Vec<u8>> {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| b" \n'\"():".contains(byte));
    let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(from)?;
    let mut replaced = Vec::new();
    finder.replace_all_with_bytes(text, &mut replaced, |found, word, replaced| {
        let is_whole = is_edge(text[..found.start()].last()) && is_edge(text.get(found.end()));
        replaced.extend(if is_whole { &to[found.pattern()] } else { word });
        true
    });
    Ok(replaced)
}
