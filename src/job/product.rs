//! What a back end made, and its form in a cache.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Cost;
use super::elf::Elf;
use super::rebind::Bound;
use crate::bitcode::file::{File, is_bitcode};

const FORMAT: u32 = 2;

#[derive(Clone, Default)]
pub struct Product {
    /// An ELF object; or bitcode, from a job that stops after the optimiser.
    pub object: Vec<u8>,
    /// Warnings, in lld's words.
    pub printed: Vec<u8>,
    /// Split DWARF or remarks, in an order that the job knows. `None` where one was not written.
    pub side_files: Vec<Option<Vec<u8>>>,
    pub cost: Cost,
}

/// Follows the object in an entry, and is followed by its own length in eight bytes.
#[derive(Serialize, Deserialize)]
struct Trailer<'a> {
    format: u32,
    printed: &'a [u8],
    #[serde(borrow)]
    side_files: Vec<Option<&'a [u8]>>,
    bound: Bound,
    seconds: f64,
    peak_bytes: u64,
}

impl Product {
    /// clang can fail, exit with 0 and write an empty file, which lld would link without a word.
    pub fn check(&self) -> Result<()> {
        if is_bitcode(&self.object) {
            File::parse(&self.object).map(drop)
        } else {
            Elf::parse(&self.object).map(drop)
        }
    }

    pub fn encode(&self, bound: Bound) -> Vec<u8> {
        let trailer = Trailer {
            format: FORMAT,
            printed: &self.printed,
            side_files: self.side_files.iter().map(Option::as_deref).collect(),
            bound,
            seconds: self.cost.seconds,
            peak_bytes: self.cost.peak_bytes,
        };
        let trailer = postcard::to_stdvec(&trailer).expect("plain data can be serialised");
        [&self.object, &trailer, &(trailer.len() as u64).to_le_bytes()[..]].concat()
    }

    pub fn decode(mut entry: Vec<u8>) -> Result<(Self, Bound)> {
        let (rest, length) = entry.split_last_chunk().context("the entry is cut short")?;
        let end = rest
            .len()
            .checked_sub(u64::from_le_bytes(*length) as usize)
            .context("the entry is cut short")?;
        let trailer: Trailer = postcard::from_bytes(&rest[end..])?;
        ensure!(trailer.format == FORMAT, "the entry has another format");
        let (printed, bound) = (trailer.printed.into(), trailer.bound);
        let side_files = trailer.side_files.into_iter().map(|file| file.map(Vec::from)).collect();
        let cost = Cost { seconds: trailer.seconds, peak_bytes: trailer.peak_bytes };
        entry.truncate(end);
        Ok((Self { object: entry, printed, side_files, cost }, bound))
    }
}
