//! COFF objects, for MSVC and MinGW, with either width of section number.
//!
//! `WinCOFFObjectWriter` lists sections and symbols as it meets them, so new names move nothing.

use std::mem::offset_of;
use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use object::read::coff::{CoffHeader, Symbol as _};
use object::{ReadRef, SymbolIndex, pe};

use super::format::{
    Kind, Object, Rename, Section, Symbol, offset_of, read_word, span, write_word,
};

/// CodeView cuts a name short to fit a record (`emitNullTerminatedSymbolName`).
const LONGEST_NAME: usize = 0xf000;

pub struct Coff<'a> {
    pub bytes: &'a [u8],
    /// Each with where its header is, which starts with its name.
    pub sections: Vec<(usize, Section<'a>)>,
    /// Likewise.
    symbols: Vec<(usize, Symbol<'a>)>,
    /// Where the file's header says where they are.
    pub symbols_field: usize,
    /// Starts with its own size.
    strings: Range<usize>,
    is_arm64ec: bool,
}

impl<'a> Coff<'a> {
    pub fn parse<Header: CoffHeader>(bytes: &'a [u8]) -> Result<Self> {
        let mut offset = 0;
        let header = Header::parse(bytes, &mut offset)?;
        let table = header.symbols(bytes)?;
        ensure!(header.pointer_to_symbol_table() != 0, "the object has no symbol table");
        let start = u64::from(header.pointer_to_symbol_table())
            + u64::from(header.number_of_symbols()) * size_of::<Header::SymbolBytes>() as u64;
        let strings = span(bytes, start, read_word(bytes, start as usize)?.max(4).into())?;

        let section = |header: &'a pe::ImageSectionHeader| {
            header.coff_relocations(bytes)?;
            let data = header.coff_data(bytes).map_err(|()| anyhow!("the object is cut short"))?;
            let start = header.coff_file_range().map_or(0, |(start, _)| start as usize);
            let range = if data.is_empty() { 0..0 } else { start..start + data.len() };
            Ok((offset_of(header, bytes), Section { name: header.name(table.strings())?, range }))
        };
        let symbol = |(index, symbol): (SymbolIndex, &'a Header::Symbol)| {
            let (name, kind) = if symbol.has_aux_file_name() {
                (table.aux_file_name(index, symbol.number_of_aux_symbols())?, Kind::Source)
            } else if symbol.has_aux_section() || symbol.section().is_none() {
                (symbol.name(table.strings())?, Kind::Other)
            } else {
                (symbol.name(table.strings())?, Kind::Defined)
            };
            Ok((offset_of(symbol, bytes), Symbol { name, kind }))
        };
        Ok(Self {
            bytes,
            sections: header.sections(bytes, offset)?.iter().map(section).collect::<Result<_>>()?,
            symbols: table.iter().map(symbol).collect::<Result<_>>()?,
            symbols_field: match Header::is_type_bigobj() {
                true => offset_of!(pe::AnonObjectHeaderBigobj, pointer_to_symbol_table),
                false => offset_of!(pe::ImageFileHeader, pointer_to_symbol_table),
            },
            strings,
            is_arm64ec: header.machine() == pe::IMAGE_FILE_MACHINE_ARM64EC,
        })
    }

    /// Those of the section whose header is at `header`.
    pub fn relocations(&self, header: usize) -> Result<Range<usize>> {
        let header = self.bytes.read_at::<pe::ImageSectionHeader>(header as u64);
        let all = header
            .map_err(|()| anyhow!("the object is cut short"))?
            .coff_relocations(self.bytes)?;
        let start = all.first().map_or(0, |first| offset_of(first, self.bytes));
        Ok(start..start + size_of_val(all))
    }

    /// The source file's name is kept apart, in the records after its symbol.
    fn named_symbols(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        let symbols = self.symbols.iter().filter(|(_, symbol)| symbol.kind != Kind::Source);
        symbols.map(|(field, symbol)| (*field, symbol.name))
    }
}

impl<'a> Object<'a> for Coff<'a> {
    fn sections(&self) -> Vec<Section<'a>> {
        self.sections.iter().map(|(_, section)| section.clone()).collect()
    }

    fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        Ok(self.symbols.iter().map(|(_, symbol)| *symbol).collect())
    }

    fn names(&self) -> Result<Vec<&'a [u8]>> {
        let sections = self.sections.iter().map(|(_, section)| section.name);
        Ok(sections.chain(self.named_symbols().map(|(_, name)| name)).collect())
    }

    fn name_ranges(&self) -> Result<Vec<Range<usize>>> {
        ensure!(!self.is_arm64ec, "ARM64EC puts a mark inside names");
        let is_whole = self.named_symbols().all(|(_, name)| name.len() < LONGEST_NAME);
        ensure!(is_whole, "a name is too long for CodeView");
        Ok(vec![self.strings.clone()])
    }

    /// The string table grows at the end of the file.
    fn renamed(&self, rename: Rename) -> Result<Vec<u8>> {
        ensure!(self.strings.end == self.bytes.len(), "the string table is not last");
        let mut copy = self.bytes.to_vec();
        let add = |copy: &mut Vec<u8>, name: Vec<u8>| {
            let offset = copy.len() - self.strings.start;
            copy.extend(name.into_iter().chain([0]));
            offset
        };
        for (field, section) in &self.sections {
            if let Some(name) = rename(section.name) {
                let reference = section_name(add(&mut copy, name))?;
                copy[*field..][..reference.len()].copy_from_slice(&reference);
            }
        }
        for (field, old) in self.named_symbols() {
            if let Some(name) = rename(old) {
                // `MachineModuleInfoCOFF::GetGVStubList`
                ensure!(!old.starts_with(b".refptr."), "pointers to symbols are sorted by name");
                let offset = add(&mut copy, name);
                write_word(&mut copy, field, 0)?;
                write_word(&mut copy, field + 4, offset)?;
            }
        }
        let size = copy.len() - self.strings.start;
        write_word(&mut copy, self.strings.start, size)?;
        Ok(copy)
    }

    fn decorates_names(&self) -> bool {
        true
    }
}

/// How a section's header points into the string table: `COFF::encodeSectionName`.
fn section_name(offset: usize) -> Result<[u8; 8]> {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let offset = u64::from(u32::try_from(offset).context("the object is too large")?);
    let mut field = [0; 8];
    let decimal = format!("/{offset}");
    if let Some(start) = field.get_mut(..decimal.len()) {
        start.copy_from_slice(decimal.as_bytes());
    } else {
        field.fill(b'/');
        for (place, digit) in field.iter_mut().rev().take(6).enumerate() {
            *digit = DIGITS[(offset >> (6 * place)) as usize % 64];
        }
    }
    Ok(field)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_far_section_name_is_in_base_64() {
        assert_eq!(&section_name(4).unwrap(), b"/4\0\0\0\0\0\0");
        assert_eq!(&section_name(9_999_999).unwrap(), b"/9999999");
        assert_eq!(&section_name(10_000_000).unwrap(), b"//AAmJaA");
    }
}
