//! Reads an object's sections and symbols, and edits its symbol table.

use std::ops::Range;

use anyhow::{Result, ensure};
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, FileKind};

use crate::elf::Layout;

const GLOBAL: u8 = 1;
const WEAK: u8 = 2;
const HIDDEN: u8 = 2;

pub struct Section<'a> {
    pub name: &'a [u8],
    /// It has a type of its own, or the linker keeps or drops it with some other section.
    pub is_known_to_linker: bool,
}

pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub index: usize,
    pub is_defined: bool,
    pub is_local: bool,
    pub is_weak: bool,
    pub is_hidden: bool,
}

/// A change to the symbol, or the section, with some index.
pub enum Edit {
    Rename(Vec<u8>),
    Weaken,
    Hide,
    /// Adds a hidden symbol of this name for the same address.
    Export(Vec<u8>),
    RenameSection(Vec<u8>),
}

/// Where a section's header and its content are in the file.
struct Place {
    header: usize,
    content: Range<usize>,
}

pub struct Object<'a> {
    bytes: &'a [u8],
    /// What the header says of the processor and the ABI.
    pub flags: &'a [u8],
    pub sections: Vec<Section<'a>>,
    /// Without those of files and sections.
    pub symbols: Vec<Symbol<'a>>,
    section_headers: Vec<usize>,
    table: Place,
    names: Place,
    has_long_indices: bool,
    layout: Layout,
}

impl<'a> Object<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        match FileKind::parse(bytes)? {
            FileKind::Elf32 => Self::parse_as::<FileHeader32<Endianness>>(bytes),
            _ => Self::parse_as::<FileHeader64<Endianness>>(bytes),
        }
    }

    fn parse_as<Header: FileHeader<Endian = Endianness>>(bytes: &'a [u8]) -> Result<Self> {
        let header = Header::parse(bytes)?;
        let endian = header.endian()?;
        let sections = header.sections(endian, bytes)?;
        let table = sections.symbols(endian, bytes, elf::SHT_SYMTAB)?;
        let header_of = |index: usize| {
            header.e_shoff(endian).into() as usize + index * size_of::<Header::SectionHeader>()
        };
        let place = |index| -> Result<Place> {
            let section = sections.section(index)?;
            let start = section.sh_offset(endian).into() as usize;
            Ok(Place {
                header: header_of(index.0),
                content: start..start + section.data(endian, bytes)?.len(),
            })
        };
        let section = |section: &Header::SectionHeader| {
            Ok(Section {
                name: sections.section_name(endian, section)?,
                is_known_to_linker: section.sh_type(endian) != elf::SHT_PROGBITS
                    || section.sh_flags(endian).intersects(elf::SHF_LINK_ORDER | elf::SHF_GROUP),
            })
        };
        let symbol = |(index, symbol): (usize, &Header::Sym)| {
            Ok(Symbol {
                name: table.symbol_name(endian, symbol)?,
                index,
                is_defined: !symbol.is_undefined(endian),
                is_local: symbol.is_local(),
                is_weak: symbol.is_weak(),
                is_hidden: symbol.st_visibility() == elf::STV_HIDDEN,
            })
        };
        let is_named = |(_, symbol): &(usize, &Header::Sym)| {
            ![elf::STT_FILE, elf::STT_SECTION].contains(&symbol.st_type())
        };
        ensure!(
            header.shstrndx(endian, bytes)? as usize == table.string_section().0,
            "names are in two tables"
        );
        let symbols = table.iter().enumerate().skip(1).filter(is_named);
        Ok(Self {
            bytes,
            flags: &bytes[if header.is_type_64() { 48 } else { 36 }..][..4],
            sections: sections.iter().map(section).collect::<Result<_>>()?,
            symbols: symbols.map(symbol).collect::<Result<_>>()?,
            section_headers: (0..sections.len()).map(header_of).collect(),
            table: place(table.section())?,
            names: place(table.string_section())?,
            has_long_indices: table.shndx_section().0 != 0,
            layout: Layout::of(header),
        })
    }

    /// A copy with new tables at its end. No symbol moves, so relocations stay right.
    pub fn edited(&self, edits: &[(usize, Edit)]) -> Result<Vec<u8>> {
        let (layout, size) = (self.layout, self.layout.symbol_size());
        let [mut table, mut names] =
            [&self.table, &self.names].map(|place| self.bytes[place.content.clone()].to_vec());
        let mut copy = self.bytes.to_vec();
        for (index, edit) in edits {
            let symbol = index * size;
            let (name_field, name) = match edit {
                Edit::Rename(name) => (&mut table[symbol..], name),
                Edit::Weaken => {
                    layout.set_binding(&mut table[symbol..], WEAK);
                    continue;
                }
                Edit::Hide => {
                    layout.set_visibility(&mut table[symbol..], HIDDEN);
                    continue;
                }
                Edit::Export(name) => {
                    ensure!(!self.has_long_indices, "an object has too many sections");
                    let added = table.len();
                    table.extend_from_within(symbol..symbol + size);
                    layout.set_binding(&mut table[added..], GLOBAL);
                    layout.set_visibility(&mut table[added..], HIDDEN);
                    (&mut table[added..], name)
                }
                Edit::RenameSection(name) => (&mut copy[self.section_headers[*index]..], name),
            };
            layout.name(name_field, name, &mut names);
        }
        for (place, content) in [(&self.table, table), (&self.names, names)] {
            let start = copy.len().next_multiple_of(size_of::<u64>());
            layout.place(&mut copy[place.header..], start, content.len());
            copy.resize(start, 0);
            copy.extend(content);
        }
        Ok(copy)
    }
}
