//! Empty ThinLTO modules, which make lld ask its distributor for an object.
//!
//! lld resolves symbols from a bitcode file's symbol table, not from its IR. So an empty module
//! with another file's tables takes that file's part in resolution, and leaves its code to relto.

use anyhow::{Context, Result};

use super::codes::{SYMBOL_TABLE_VERSION, block, module, summary};
use super::file::File;
use super::survey::Survey;
use super::writer::{StringTable, Writer};

/// Stands in for `original` in symbol resolution. lld must be told not to rebuild the symbol
/// table, which it would do from the empty module if another release wrote it.
pub fn stub(original: &File, survey: &Survey) -> Result<Vec<u8>> {
    let symbols = original.symbol_table.context("it has no symbol table")?;
    let table = symbols.blob()?;
    let word = |index: usize| Some(u32::from_le_bytes(*table.get(index * 4..)?.first_chunk()?));
    let (version, modules) = (word(0), word(4));
    anyhow::ensure!(
        version == Some(SYMBOL_TABLE_VERSION) && modules == Some(1) && original.modules.len() == 1,
        "its symbol table is of another format, or covers several modules"
    );
    let mut writer = empty_module(original, survey);
    writer.copy_block(&symbols);
    writer.copy_block(&original.string_table.context("it has no string table")?);
    Ok(writer.finish())
}

/// Has no symbols: it only gives one more object a way into the link.
pub fn carrier(like: &File, survey: &Survey) -> Vec<u8> {
    let mut writer = empty_module(like, survey);
    writer.tables_without_symbols(StringTable::default(), &like.producer, &survey.triple, b"");
    writer.finish()
}

fn empty_module(like: &File, survey: &Survey) -> Writer {
    let mut writer = Writer::new();
    writer.identification(&like.producer);
    writer.block(block::MODULE, |writer| {
        writer.record(module::VERSION, &[2]);
        writer.text_record(module::TRIPLE, &[], &survey.triple);
        writer.text_record(module::DATA_LAYOUT, &[], &survey.data_layout);
        writer.block(block::THIN_SUMMARY, |writer| {
            writer.record(summary::VERSION, &[summary::CURRENT_VERSION]);
            writer.record(summary::FLAGS, &[0]);
        });
    });
    writer
}
