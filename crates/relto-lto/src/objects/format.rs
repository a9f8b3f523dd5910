//! What every object format offers.

use std::ops::Range;

use anyhow::{Context, Result};

#[derive(Clone)]
pub struct Section<'a> {
    pub name: &'a [u8],
    pub range: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Defined,
    /// Its name is the source file's.
    Source,
    /// It is undefined, or stands for a section.
    Other,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub kind: Kind,
}

/// Gives `None` for a name that stays.
pub type Rename<'r> = &'r dyn Fn(&[u8]) -> Option<Vec<u8>>;

pub trait Object<'a> {
    fn sections(&self) -> Vec<Section<'a>>;

    fn symbols(&self) -> Result<Vec<Symbol<'a>>>;

    /// Every name that `renamed` would offer to change.
    fn names(&self) -> Result<Vec<&'a [u8]>>;

    /// The parts of the file that hold those and nothing else, in order. Fails if the file could
    /// also have a name in a form that no search would find.
    fn name_ranges(&self) -> Result<Vec<Range<usize>>>;

    /// A copy that links as would an object compiled with the new names. Fails if there is none.
    fn renamed(&self, rename: Rename) -> Result<Vec<u8>>;

    /// Whether anything can be joined to a name from the IR, as in `_f@8`, `__imp_f` and
    /// `.text$f`. Otherwise a prefix ends in a dot.
    fn decorates_names(&self) -> bool;
}

/// `size` bytes from `start`, which must be in the file.
pub fn span(bytes: &[u8], start: u64, size: u64) -> Result<Range<usize>> {
    let end = start.checked_add(size).filter(|&end| end <= bytes.len() as u64);
    Ok(start as usize..end.context("the object is cut short")? as usize)
}

/// Where `part`, which borrows from `bytes`, starts.
pub fn offset_of<Part: ?Sized>(part: &Part, bytes: &[u8]) -> usize {
    std::ptr::from_ref(part).addr() - bytes.as_ptr().addr()
}

pub fn read_word(bytes: &[u8], at: usize) -> Result<u32> {
    let word = bytes.get(at..).and_then(<[u8]>::first_chunk);
    Ok(u32::from_le_bytes(*word.context("the object is cut short")?))
}

pub fn write_word(bytes: &mut [u8], at: usize, value: usize) -> Result<()> {
    let word = u32::try_from(value).context("the object is too large")?;
    bytes[at..][..4].copy_from_slice(&word.to_le_bytes());
    Ok(())
}
