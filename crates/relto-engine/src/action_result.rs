//! What a back end made, and its form in a cache.

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 3;
/// It differs only in that its diagnostics do not tell standard output from standard error.
const ONE_STREAM_FORMAT: u32 = 2;

/// Fails unless the bytes are a whole object. A back end can fail, exit with 0 and write nothing.
pub type Check = fn(&[u8]) -> Result<()>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub seconds: f64,
    /// Zero if it was not measured.
    pub peak_bytes: u64,
}

#[derive(Clone, Default)]
pub struct ActionResult {
    /// An object; or bitcode, from a job that stops after the optimiser.
    pub object: Vec<u8>,
    /// Warnings, in lld's words.
    pub diagnostics: Vec<u8>,
    /// Split DWARF or remarks, in an order that the job knows. `None` where one was not written.
    pub side_files: Vec<Option<Vec<u8>>>,
    pub cost: Cost,
}

/// Follows the object in an entry, and is followed by its own length in eight bytes.
#[derive(Serialize, Deserialize)]
struct Trailer<'a, Note> {
    format: u32,
    diagnostics: &'a [u8],
    #[serde(borrow)]
    side_files: Vec<Option<&'a [u8]>>,
    note: Note,
    seconds: f64,
    peak_bytes: u64,
}

impl ActionResult {
    /// `note` is whatever the job's keys need to remember with it.
    pub fn encode(&self, note: impl Serialize) -> Vec<u8> {
        let trailer = Trailer {
            format: if self.diagnostics.is_empty() { ONE_STREAM_FORMAT } else { FORMAT },
            diagnostics: &self.diagnostics,
            side_files: self.side_files.iter().map(Option::as_deref).collect(),
            note,
            seconds: self.cost.seconds,
            peak_bytes: self.cost.peak_bytes,
        };
        let trailer = postcard::to_stdvec(&trailer).expect("plain data can be serialised");
        [&self.object, &trailer, &(trailer.len() as u64).to_le_bytes()[..]].concat()
    }

    pub fn decode<Note: DeserializeOwned>(mut entry: Vec<u8>) -> Result<(Self, Note)> {
        let (rest, length) = entry.split_last_chunk().context("the entry is cut short")?;
        let end = rest
            .len()
            .checked_sub(u64::from_le_bytes(*length) as usize)
            .context("the entry is cut short")?;
        let trailer: Trailer<Note> = postcard::from_bytes(&rest[end..])?;
        let is_silent = trailer.format == ONE_STREAM_FORMAT && trailer.diagnostics.is_empty();
        ensure!(trailer.format == FORMAT || is_silent, "the entry has another format");
        let (diagnostics, note) = (trailer.diagnostics.into(), trailer.note);
        let side_files = trailer.side_files.into_iter().map(|file| file.map(Vec::from)).collect();
        let cost = Cost { seconds: trailer.seconds, peak_bytes: trailer.peak_bytes };
        entry.truncate(end);
        Ok((Self { object: entry, diagnostics, side_files, cost }, note))
    }
}
