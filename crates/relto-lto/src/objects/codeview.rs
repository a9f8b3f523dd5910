//! The path that a COFF object gives for itself, which lld copies into a PDB.
//!
//! A back end writes there the cache entry that it is filling (`CodeViewDebug::emitObjName`). An
//! object that is used for another entry must name that one, or the PDB would tell where it came
//! from, and so would the image, which holds the PDB's hash.

use std::mem::offset_of;

use anyhow::{Context, Result, ensure};
use object::pe::{ImageRelocation, ImageSectionHeader};

use super::coff::Coff;
use super::format::{read_word, write_word};

/// The section starts with its version, then the kind and the size of a list of records.
const VERSION_AND_KIND: &[u8] = b"\x04\0\0\0\xf1\0\0\0";
const LIST_SIZE: usize = 8;
const FIRST_RECORD: usize = 12;
/// After a record's size: `S_OBJNAME`, and a signature that LLVM leaves empty.
const OBJECT_NAME: &[u8] = b"\x01\x11\0\0\0\0";

/// `None` if it has no CodeView. The changed section goes before the symbol table, which moves.
pub fn with_own_path(object: &Coff, path: &[u8]) -> Result<Option<Vec<u8>>> {
    let found = object.sections.iter().find(|(_, section)| section.name == b".debug$S");
    let Some((header, section)) = found else { return Ok(None) };
    let old = &object.bytes[section.range.clone()];
    let (start, old_record, rest) = split(old).context("CodeView starts with an unknown record")?;
    let record = record(path)?;
    let shift = |offset: u32| (offset as usize + record.len()).saturating_sub(old_record.len());
    let mut new = [start, &record, rest].concat();
    write_word(&mut new, LIST_SIZE, shift(read_word(old, LIST_SIZE)?))?;

    let mut copy = object.bytes.to_vec();
    for at in object.relocations(*header)?.step_by(size_of::<ImageRelocation>()) {
        write_word(&mut copy, at, shift(read_word(object.bytes, at)?))?;
    }
    let symbols = read_word(object.bytes, object.symbols_field)? as usize;
    let is_last = object.sections.iter().all(|(_, each)| each.range.end <= symbols);
    ensure!(is_last, "the symbol table is not last");
    write_word(&mut copy, header + offset_of!(ImageSectionHeader, size_of_raw_data), new.len())?;
    write_word(&mut copy, header + offset_of!(ImageSectionHeader, pointer_to_raw_data), symbols)?;
    write_word(&mut copy, object.symbols_field, symbols + new.len())?;
    copy.splice(symbols..symbols, new);
    Ok(Some(copy))
}

/// What is before the record with the path, the record, and what is after it.
fn split(section: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let (start, records) = section.split_at_checked(FIRST_RECORD)?;
    let (size, content) = records.split_first_chunk()?;
    let (record, rest) = records.split_at_checked(2 + usize::from(u16::from_le_bytes(*size)))?;
    let is_known = start.starts_with(VERSION_AND_KIND) && content.starts_with(OBJECT_NAME);
    is_known.then_some((start, record, rest))
}

fn record(path: &[u8]) -> Result<Vec<u8>> {
    let mut record = [&[0; 2], OBJECT_NAME, path, &[0]].concat();
    record.resize(record.len().next_multiple_of(4), 0);
    let size = u16::try_from(record.len() - 2).context("the path is too long for CodeView")?;
    record[..2].copy_from_slice(&size.to_le_bytes());
    Ok(record)
}
