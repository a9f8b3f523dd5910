//! Empty ThinLTO modules, for which lld takes an object from its cache.
//!
//! lld resolves symbols from a bitcode file's symbol table, not from its IR. So an empty module
//! with another file's tables takes that file's part in resolution, and leaves its code to relto.
//!
//! See `irsymtab::readBitcode` in `Object/IRSymtab.h`.

use anyhow::{Context, Result};

use super::ModuleHash;
use super::codes::{SYMBOL_TABLE_VERSION, block, constant, linkage, module, summary, types};
use super::file::File;
use super::header::ModuleHeader;
use super::reader::Block;
use super::writer::{StringTable, Writer};

/// Stands in for `original` in symbol resolution. lld must be told not to rebuild the symbol
/// table, which it would do from the empty module if another release wrote it.
pub fn stub(original: &File, header: &ModuleHeader) -> Result<Vec<u8>> {
    let (tables, _) = tables_of(original)?;
    let mut writer = empty_module(original, header, hash(0));
    tables.iter().for_each(|table| writer.copy_block(table));
    Ok(writer.finish())
}

/// As `stub`, but still a Full LTO module, with the original's summary and `size` bytes. So the thin
/// link decides just as it would with the original, and there is no code to compile.
pub fn hollow(original: &File, header: &ModuleHeader, size: usize) -> Result<Vec<u8>> {
    const EXPLICIT_TYPE: u64 = 2;
    const PADDING: u32 = 100;
    const BLOCK_HEADER_BYTES: usize = 8;
    let ((tables, symbol_count), mut writer) = (tables_of(original)?, Writer::new());
    writer.identification(&original.producer);
    writer.block(block::MODULE, |writer| {
        writer.record(module::VERSION, &[module::CURRENT_VERSION]);
        writer.block(block::TYPES, |writer| {
            writer.record(types::COUNT, &[1]);
            writer.record(types::INTEGER, &[8]);
        });
        writer.text_record(module::TRIPLE, &[], &header.triple);
        writer.text_record(module::DATA_LAYOUT, &[], &header.data_layout);
        writer.text_record(module::SOURCE, &[], &header.source);
        // The summary goes by these records' order, names and locality. `LTO::addRegularLTO` wants a
        // global for each symbol in the table, those of assembly included.
        let named = header.symbols.iter().map(|symbol| {
            let linkage = if symbol.is_local { linkage::INTERNAL } else { linkage::EXTERNAL };
            [symbol.name_offset, symbol.name.len() as u64, linkage]
        });
        let spare = symbol_count.saturating_sub(header.symbols.len());
        let zero = (header.symbols.len() + spare) as u64 + 1;
        for [offset, size, linkage] in named.chain(vec![[0, 0, linkage::EXTERNAL]; spare]) {
            writer.record(module::VARIABLE, &[offset, size, 0, EXPLICIT_TYPE, zero, linkage, 0, 0]);
        }
        writer.block(block::CONSTANTS, |writer| {
            writer.record(constant::SET_TYPE, &[0]);
            writer.record(constant::NULL, &[]);
        });
        header.full_summary().inspect(|summary| writer.copy_block(summary));
    });
    tables.iter().for_each(|table| writer.copy_block(table));
    let room = size.checked_sub(writer.written().len() + BLOCK_HEADER_BYTES);
    let content = vec![0; room.filter(|room| room % 4 == 0).context("it has too little code")?];
    writer.copy_block(&Block { id: PADDING, width: 2, content: &content });
    Ok(writer.finish())
}

/// Its symbol table and its string table, and the number of its symbols.
fn tables_of<'a>(original: &File<'a>) -> Result<([Block<'a>; 2], usize)> {
    const VERSION_WORD: usize = 0;
    const MODULE_COUNT_WORD: usize = 4;
    const SYMBOL_COUNT_WORD: usize = 8;
    let symbols = original.symbol_table.context("it has no symbol table")?;
    let table = symbols.blob()?;
    let word = |index: usize| Some(u32::from_le_bytes(*table.get(index * 4..)?.first_chunk()?));
    let (version, modules) = (word(VERSION_WORD), word(MODULE_COUNT_WORD));
    anyhow::ensure!(
        version == Some(SYMBOL_TABLE_VERSION) && modules == Some(1) && original.modules.len() == 1,
        "its symbol table is of another format, or covers several modules"
    );
    let count = (word(SYMBOL_COUNT_WORD).unwrap_or(0) as usize).min(table.len());
    Ok(([symbols, original.string_table.context("it has no string table")?], count))
}

/// Has no symbols: it only gives one more object a way into the link. Each `number` gives
/// a module with a cache key of its own.
pub fn placeholder(like: &File, header: &ModuleHeader, number: usize) -> Vec<u8> {
    let mut writer = empty_module(like, header, hash(number as u64 + 1));
    writer.tables_without_symbols(StringTable::default(), &like.producer, &header.triple, b"");
    writer.finish()
}

/// lld does not look in its cache for a module whose hash is zero.
fn hash(number: u64) -> ModuleHash {
    let [first, second] = [*b"relt", *b"o\0\0\0"].map(u32::from_be_bytes);
    [first, second, 0, (number >> 32) as u32, number as u32]
}

fn empty_module(like: &File, header: &ModuleHeader, hash: ModuleHash) -> Writer {
    let mut writer = Writer::new();
    writer.identification(&like.producer);
    writer.block(block::MODULE, |writer| {
        writer.record(module::VERSION, &[module::CURRENT_VERSION]);
        writer.text_record(module::TRIPLE, &[], &header.triple);
        writer.text_record(module::DATA_LAYOUT, &[], &header.data_layout);
        // LLVM takes a module with no source name for a combined index.
        writer.text_record(module::SOURCE, &[], b"-");
        writer.block(block::THIN_SUMMARY, |writer| {
            writer.record(summary::VERSION, &[summary::OLDEST_VERSION]);
            writer.record(summary::FLAGS, &[0]);
        });
        writer.record(module::HASH, &hash.map(u64::from));
    });
    writer
}
