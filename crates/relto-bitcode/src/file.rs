//! The top level of a bitcode file: modules, a symbol table and a string table.
//!
//! See `getBitcodeFileContents` in `Bitcode/BitcodeReader.h`.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::codes::{MAGIC, WRAPPER_MAGIC, block};
use super::reader::{self, Block, Item};
use super::text;

/// A record gives a name as its offset and its size in the string table.
pub const NAME_OPERANDS: usize = 2;

pub fn is_bitcode(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || start.starts_with(WRAPPER_MAGIC)
}

pub struct File<'a> {
    /// Who wrote it, such as `LLVM22.1.8`.
    pub producer: Vec<u8>,
    /// A split LTO unit has two: one for ThinLTO and one for Full LTO.
    pub modules: Vec<Block<'a>>,
    pub symbol_table: Option<Block<'a>>,
    pub string_table: Option<Block<'a>>,
    strings: &'a [u8],
}

impl<'a> File<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let content = unwrap(bytes).and_then(|bytes| bytes.strip_prefix(MAGIC));
        let mut file = Self {
            producer: Vec::new(),
            modules: Vec::new(),
            symbol_table: None,
            string_table: None,
            strings: &[],
        };
        for block in reader::top_level(content.context("not bitcode")?)? {
            match block.id {
                block::IDENTIFICATION => {
                    let mut reader = block.read_alone();
                    reader.next_record()?;
                    file.producer = text(&reader.operands);
                }
                block::MODULE => file.modules.push(block),
                block::SYMBOLS => file.symbol_table = Some(block),
                block::STRINGS => {
                    ensure!(file.string_table.is_none(), "several bitcode files are joined in one");
                    file.strings = block.blob()?;
                    file.string_table = Some(block);
                }
                _ => {}
            }
        }
        ensure!(!file.modules.is_empty(), "the bitcode holds no module");
        Ok(file)
    }

    /// The string that a record's first two `operands` point to.
    pub fn string(&self, operands: &[u64]) -> Result<&'a [u8]> {
        let found = operands
            .first_chunk()
            .and_then(|&[offset, size]| self.strings.get(offset as usize..)?.get(..size as usize));
        found.context("a name lies outside the string table")
    }

    /// Whether it may name libraries for the linker to add, as `#pragma comment(lib)` does on ELF.
    pub fn may_name_libraries(&self) -> bool {
        const LIBRARY_COUNT: Range<usize> = 72..76;
        let table = self.symbol_table.and_then(|table| table.blob().ok());
        table.and_then(|table| table.get(LIBRARY_COUNT)).is_none_or(|count| count != [0; 4])
    }

    /// The major version of the LLVM that wrote it.
    pub fn producer_major(&self) -> Option<u32> {
        major(&self.producer)
    }
}

/// A copy in which each ThinLTO summary is one for Full LTO. The two kinds of block differ only in
/// their ids, and the linker then merges the module, without reading what the summary shows is dead.
pub fn for_full_lto(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = bytes.to_vec();
    for module in File::parse(bytes)?.modules {
        let start = module.content.as_ptr().addr() - bytes.as_ptr().addr();
        let mut reader = module.read_alone();
        while let Some(item) = reader.next()? {
            if matches!(item, Item::Block(child) if child.id == block::THIN_SUMMARY) {
                let at = reader.block_id_position;
                let change = (block::THIN_SUMMARY ^ block::FULL_SUMMARY) << (at % 8);
                let place = copy[start + at / 8..].iter_mut();
                place.zip(change.to_le_bytes()).for_each(|(byte, change)| *byte ^= change);
            }
        }
    }
    Ok(copy)
}

pub(crate) fn major(producer: &[u8]) -> Option<u32> {
    let version = str::from_utf8(producer.strip_prefix(b"LLVM")?).ok()?;
    version.split('.').next()?.parse().ok()
}

fn unwrap(bytes: &[u8]) -> Option<&[u8]> {
    const OFFSET_FIELD: usize = 8;
    const SIZE_FIELD: usize = 12;
    if !bytes.starts_with(WRAPPER_MAGIC) {
        return Some(bytes);
    }
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    bytes.get(word(OFFSET_FIELD)?..)?.get(..word(SIZE_FIELD)?)
}
