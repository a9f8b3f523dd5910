//! Checks a relocatable object, and renames its symbols and sections.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind};

/// Writes the fields of section headers and symbols, each given from its first byte.
#[derive(Clone, Copy)]
pub struct Layout {
    is_64: bool,
    is_big_endian: bool,
}

impl Layout {
    pub fn of(header: &impl FileHeader) -> Self {
        Self { is_64: header.is_type_64(), is_big_endian: header.is_big_endian() }
    }

    /// Adds `name` to a string table. Section headers and symbols alike start with its offset.
    pub fn name(self, entry: &mut [u8], name: &[u8], table: &mut Vec<u8>) {
        self.put(&mut entry[..4], if name.is_empty() { 0 } else { table.len() });
        if !name.is_empty() {
            table.extend(name.iter().chain(&[0]));
        }
    }

    /// Says where a section's content is: `sh_offset` and `sh_size`.
    pub fn place(self, header: &mut [u8], start: usize, size: usize) {
        let (field, width) = if self.is_64 { (24, 8) } else { (16, 4) };
        self.put(&mut header[field..][..width], start);
        self.put(&mut header[field + width..][..width], size);
    }

    /// A symbol table's `sh_info`.
    pub fn set_local_count(self, header: &mut [u8], count: usize) {
        self.put(&mut header[if self.is_64 { 44 } else { 28 }..][..4], count);
    }

    pub fn symbol_size(self) -> usize {
        if self.is_64 { 24 } else { 16 }
    }

    /// In `st_info`.
    pub fn set_binding(self, symbol: &mut [u8], binding: u8) {
        let field = &mut symbol[if self.is_64 { 4 } else { 12 }];
        *field = binding << 4 | *field & 0xf;
    }

    /// In `st_other`.
    pub fn set_visibility(self, symbol: &mut [u8], visibility: u8) {
        let field = &mut symbol[if self.is_64 { 5 } else { 13 }];
        *field = *field & !3 | visibility;
    }

    fn put(self, field: &mut [u8], value: usize) {
        field.copy_from_slice(&(value as u64).to_le_bytes()[..field.len()]);
        if self.is_big_endian {
            field.reverse();
        }
    }
}

pub struct Section<'a> {
    pub name: &'a [u8],
    pub range: Range<usize>,
    pub is_compressed: bool,
    /// Where its header is in the file.
    header: usize,
    /// For a symbol table, the size of a symbol and the section with their names.
    symbols: Option<(usize, usize)>,
}

pub struct Elf<'a> {
    pub(crate) bytes: &'a [u8],
    pub sections: Vec<Section<'a>>,
    section_names: usize,
    layout: Layout,
}

impl<'a> Elf<'a> {
    /// Fails unless `bytes` is a whole relocatable object.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        match FileKind::parse(bytes).ok() {
            Some(FileKind::Elf32) => Self::parse_as::<FileHeader32<Endianness>>(bytes),
            Some(FileKind::Elf64) => Self::parse_as::<FileHeader64<Endianness>>(bytes),
            _ if bytes.is_empty() => anyhow::bail!("the object is empty"),
            _ => anyhow::bail!("the object is not ELF"),
        }
    }

    fn parse_as<Header: FileHeader<Endian = Endianness>>(bytes: &'a [u8]) -> Result<Self> {
        let header = Header::parse(bytes)?;
        let endian = header.endian()?;
        ensure!(header.e_type(endian) == elf::ET_REL, "the object is not relocatable");
        let table = header.sections(endian, bytes)?;
        let first_header = header.e_shoff(endian).into() as usize;
        let sections = table.iter().enumerate().map(|(index, section)| {
            let size = section.data(endian, bytes)?.len();
            let start = if size == 0 { 0 } else { section.sh_offset(endian).into() as usize };
            let is_symbols = section.sh_type(endian) == elf::SHT_SYMTAB;
            Ok(Section {
                name: table.section_name(endian, section)?,
                range: start..start + size,
                is_compressed: section.compression(endian, bytes)?.is_some(),
                header: first_header + index * size_of::<Header::SectionHeader>(),
                symbols: is_symbols
                    .then(|| (size_of::<Header::Sym>(), section.sh_link(endian) as usize)),
            })
        });
        let sections = sections.collect::<Result<Vec<_>>>()?;
        ensure!(!sections.is_empty(), "the object has no sections");
        let section_names = header.shstrndx(endian, bytes)? as usize;
        Ok(Self { bytes, sections, section_names, layout: Layout::of(header) })
    }

    /// The one string table in which LLVM keeps the names of both symbols and sections.
    pub(crate) fn string_table(&self) -> Result<Range<usize>> {
        let mut symbol_names = self.sections.iter().filter_map(|section| section.symbols);
        ensure!(
            symbol_names.all(|(_, table)| table == self.section_names),
            "names are in two tables"
        );
        Ok(self.sections[self.section_names].range.clone())
    }

    /// The name of every section and symbol, with where in the file its offset is stored.
    pub(crate) fn named_fields(&self) -> Result<Vec<(usize, &'a [u8])>> {
        let names = &self.bytes[self.string_table()?];
        // Section headers and symbols alike start with the offset of their name.
        let symbols = self.sections.iter().flat_map(|section| {
            let (size, _) = section.symbols?;
            Some(
                (0..section.range.len() / size)
                    .map(move |index| section.range.start + index * size),
            )
        });
        let named = |field: usize| {
            let word = *self.bytes[field..].first_chunk().context("the object is cut short")?;
            let offset = if self.layout.is_big_endian {
                u32::from_be_bytes(word)
            } else {
                u32::from_le_bytes(word)
            };
            let name = names.get(offset as usize..).context("a name is out of range")?;
            Ok((field, &name[..memchr::memchr(0, name).unwrap_or(name.len())]))
        };
        self.sections
            .iter()
            .map(|section| section.header)
            .chain(symbols.flatten())
            .map(named)
            .collect()
    }

    /// A copy with a longer string table at its end. Nothing else moves.
    pub fn with_names(&self, rename: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Result<Vec<u8>> {
        let (mut copy, mut names) =
            (self.bytes.to_vec(), self.bytes[self.string_table()?].to_vec());
        for (field, name) in self.named_fields()? {
            if let Some(name) = rename(name) {
                self.layout.name(&mut copy[field..], &name, &mut names);
            }
        }
        let header = self.sections[self.section_names].header;
        self.layout.place(&mut copy[header..], self.bytes.len(), names.len());
        copy.extend(names);
        Ok(copy)
    }
}
