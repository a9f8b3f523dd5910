//! Replaces ranges of a section, and tells where the rest has gone.

use std::ops::Range;

use anyhow::{Context, Result};
use gimli::{EndianSlice, LittleEndian};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

pub fn reader(bytes: &[u8]) -> Reader<'_> {
    EndianSlice::new(bytes, LittleEndian)
}

/// A section as it is in the file, and with each offset that a relocation gives filled in.
#[derive(Default)]
pub struct Relocated<'a> {
    pub raw: &'a [u8],
    pub filled: Vec<u8>,
}

pub struct Splice<'a> {
    old: &'a [u8],
    copied: usize,
    spliced: Spliced,
}

#[derive(Default)]
pub struct Spliced {
    pub bytes: Vec<u8>,
    /// The old and new offset of each place from which the distance between them is another.
    shifts: Vec<(usize, usize)>,
    /// The old offsets that another section may point to.
    pub targets: Vec<usize>,
}

impl<'a> Splice<'a> {
    pub fn new(old: &'a [u8]) -> Self {
        Self { old, copied: 0, spliced: Spliced::default() }
    }

    /// Ranges must come in order.
    pub fn replace(&mut self, range: Range<usize>, new: &[u8]) {
        let Spliced { bytes, shifts, .. } = &mut self.spliced;
        bytes.extend_from_slice(&self.old[self.copied..range.start]);
        bytes.extend_from_slice(new);
        self.copied = range.end;
        if range.len() != new.len() {
            shifts.push((range.end, bytes.len()));
        }
    }

    /// `units` are the old ranges of the section's units, each of which starts with its length.
    pub fn finish(mut self, units: &[Range<usize>], targets: Vec<usize>) -> Result<Spliced> {
        self.replace(self.old.len()..self.old.len(), &[]);
        let mut spliced = Spliced { targets, ..self.spliced };
        for unit in units {
            let length = spliced.moved(unit.end) - spliced.moved(unit.start) - 4;
            spliced.put(unit.start, length)?;
        }
        Ok(spliced)
    }
}

impl Spliced {
    pub fn has_moved(&self) -> bool {
        !self.shifts.is_empty()
    }

    pub fn moved(&self, old: usize) -> usize {
        let before = self.shifts.partition_point(|&(from, _)| from <= old).checked_sub(1);
        before.map_or(old, |at| self.shifts[at].1 + (old - self.shifts[at].0))
    }

    /// Writes the four bytes that were at `old`.
    pub fn put(&mut self, old: usize, value: usize) -> Result<()> {
        let at = self.moved(old);
        put_word(&mut self.bytes, at, value)
    }
}

pub fn put_word(bytes: &mut [u8], at: usize, value: usize) -> Result<()> {
    let field = bytes.get_mut(at..).and_then(<[u8]>::first_chunk_mut);
    *field.context("a section is cut short")? = u32::try_from(value)?.to_le_bytes();
    Ok(())
}
