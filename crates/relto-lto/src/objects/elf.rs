//! ELF as one format among others.

use std::ops::Range;

use anyhow::{Result, ensure};
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, Sym};
use object::{Endianness, FileKind};

use super::format::{Kind, Object, Rename, Section, Symbol};
use crate::elf::Elf;

impl<'a> Object<'a> for Elf<'a> {
    fn sections(&self) -> Vec<Section<'a>> {
        let sections = self.sections.iter();
        sections.map(|each| Section { name: each.name, range: each.range.clone() }).collect()
    }

    fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        match FileKind::parse(self.bytes)? {
            FileKind::Elf32 => symbols::<FileHeader32<Endianness>>(self.bytes),
            _ => symbols::<FileHeader64<Endianness>>(self.bytes),
        }
    }

    fn names(&self) -> Result<Vec<&'a [u8]>> {
        Ok(self.named_fields()?.into_iter().map(|(_, name)| name).collect())
    }

    fn name_ranges(&self) -> Result<Vec<Range<usize>>> {
        let is_compressed = self.sections.iter().any(|section| section.is_compressed);
        ensure!(!is_compressed, "a section is compressed");
        Ok(vec![self.string_table()?])
    }

    fn renamed(&self, rename: Rename) -> Result<Vec<u8>> {
        self.with_names(rename)
    }

    fn decorates_names(&self) -> bool {
        false
    }
}

fn symbols<Header: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Vec<Symbol<'_>>> {
    let header = Header::parse(bytes)?;
    let endian = header.endian()?;
    let table = header.sections(endian, bytes)?.symbols(endian, bytes, elf::SHT_SYMTAB)?;
    let describe = |symbol: &Header::Sym| {
        let kind = match symbol.st_type() {
            elf::STT_FILE => Kind::Source,
            elf::STT_SECTION => Kind::Other,
            _ if symbol.is_undefined(endian) => Kind::Other,
            _ => Kind::Defined,
        };
        Ok(Symbol { name: table.symbol_name(endian, symbol)?, kind })
    };
    table.iter().map(describe).collect()
}
