//! A little-endian 64-bit ELF object, read into parts that can be renumbered, and written back.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};

use crate::split::needs_whole::NeedsWhole;

pub const HEADER_SIZE: usize = 64;
const SECTION_SIZE: usize = 64;
const SYMBOL_SIZE: usize = 24;

pub const SHT_NULL: u32 = 0;
const SHT_SYMTAB: u32 = 2;
const SHT_STRTAB: u32 = 3;
pub const SHT_RELA: u32 = 4;
const SHT_NOBITS: u32 = 8;
pub const SHT_REL: u32 = 9;
pub const SHT_GROUP: u32 = 17;
const SHT_CREL: u32 = 0x4000_0014;
pub const SHT_LLVM_ADDRSIG: u32 = 0x6fff_4c03;
const SHT_LLVM_CALL_GRAPH_PROFILE: u32 = 0x6fff_4c09;
/// The kinds of section that link to the symbol table.
const NAME_SYMBOLS: [u32; 5] =
    [SHT_GROUP, SHT_RELA, SHT_REL, SHT_LLVM_ADDRSIG, SHT_LLVM_CALL_GRAPH_PROFILE];
pub const SHF_LINK_ORDER: u64 = 0x80;
pub const SHF_GROUP: u64 = 0x200;
const SHF_COMPRESSED: u64 = 0x800;
pub const SHN_LORESERVE: u32 = 0xff00;
pub const SHN_ABS: u32 = 0xfff1;
pub const STB_LOCAL: u8 = 0;
pub const STB_WEAK: u8 = 2;
pub const STT_SECTION: u8 = 3;
pub const STT_FILE: u8 = 4;
/// The bits of `Symbol::other` that hold it.
pub const VISIBILITY: u8 = 3;

pub struct Relocatable<'a> {
    pub header: &'a [u8],
    /// The tables of symbols and names are `SHT_NULL` here.
    pub sections: Vec<Section<'a>>,
    /// Locals need not come first.
    pub symbols: Vec<Symbol<'a>>,
}

#[derive(Default)]
pub struct Section<'a> {
    pub name: Cow<'a, [u8]>,
    pub kind: u32,
    pub flags: u64,
    pub link: u32,
    pub info: u32,
    alignment: u64,
    entry_size: u64,
    /// Of `SHT_NOBITS`.
    size: u64,
    /// Less what the next two hold.
    pub content: Cow<'a, [u8]>,
    pub relocations: Vec<Relocation>,
    /// The sections of a group, or the symbols whose addresses are significant.
    pub members: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: u32,
    pub addend: u64,
}

#[derive(Clone, Default)]
pub struct Symbol<'a> {
    pub name: Cow<'a, [u8]>,
    pub binding: u8,
    pub kind: u8,
    pub other: u8,
    pub section: u32,
    pub value: u64,
    pub size: u64,
}

impl Symbol<'_> {
    pub fn is_defined(&self) -> bool {
        self.section != 0
    }
}

fn number(entry: &[u8], start: usize, size: usize) -> u64 {
    entry.iter().skip(start).take(size).rfold(0, |high, &low| high << 8 | u64::from(low))
}

fn put(out: &mut Vec<u8>, fields: &[(u64, usize)]) {
    fields.iter().for_each(|&(value, size)| out.extend_from_slice(&value.to_le_bytes()[..size]));
}

fn piece(bytes: &[u8], start: u64, size: u64) -> Result<&[u8]> {
    let piece = bytes.get(start as usize..).and_then(|rest| rest.get(..size as usize));
    piece.context("the object is cut short")
}

fn name_of<'a>(entry: &[u8], names: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    let name = names.get(number(entry, 0, 4) as usize..).context("a name is out of range")?;
    Ok(name[..memchr::memchr(0, name).unwrap_or(name.len())].into())
}

fn cannot_join(what: &str) -> NeedsWhole {
    NeedsWhole(format!("objects with {what} cannot be joined"))
}

impl<'a> Relocatable<'a> {
    /// LLVM keeps the names of symbols and sections in one table.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = piece(bytes, 0, HEADER_SIZE as u64)?;
        ensure!(header.starts_with(b"\x7fELF\x02\x01"), cannot_join("this word size or order"));
        let table = piece(bytes, number(header, 40, 8), number(header, 60, 2) * 64)?;
        let headers = table.as_chunks::<SECTION_SIZE>().0;
        let names = headers.get(number(header, 62, 2) as usize);
        let names = names.context(cannot_join("so many sections"))?;
        let names = piece(bytes, number(names, 24, 8), number(names, 32, 8))?;
        let mut object = Self { header, sections: Vec::new(), symbols: Vec::new() };
        for header in headers {
            let mut section = Section::parse(header, bytes, names)?;
            if section.kind == SHT_SYMTAB {
                let entries = section.content.as_chunks::<SYMBOL_SIZE>().0.iter();
                object.symbols =
                    entries.map(|entry| Symbol::parse(entry, names)).collect::<Result<_>>()?;
            }
            if matches!(section.kind, SHT_SYMTAB | SHT_STRTAB) {
                section = Section::default();
            }
            object.sections.push(section);
        }
        Ok(object)
    }

    /// `mark` follows the header.
    pub fn write(mut self, mark: &[u8]) -> Result<Vec<u8>> {
        let (symbol_table, name_table) = (self.sections.len(), self.sections.len() + 1);
        ensure!(name_table < SHN_LORESERVE as usize, cannot_join("so many sections"));
        let mut order: Vec<usize> = (0..self.symbols.len()).collect();
        order.sort_by_key(|&old| self.symbols[old].binding != STB_LOCAL);
        let mut numbers = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&old, new)| numbers[old] = new);

        let mut names = vec![0];
        let mut add_name = |name: &[u8]| {
            let start = if name.is_empty() { 0 } else { names.len() as u64 };
            names.extend(name.iter().chain(name.first().map(|_| &0)));
            start
        };
        let mut symbols = Vec::new();
        for (position, symbol) in order.iter().map(|&old| &self.symbols[old]).enumerate() {
            let is_lost = position > 0 && symbol.binding == STB_LOCAL && !symbol.is_defined();
            ensure!(!is_lost, "no partition defines {}", symbol.name.escape_ascii());
            symbol.write(add_name(&symbol.name), &mut symbols);
        }
        let locals = self.symbols.iter().filter(|symbol| symbol.binding == STB_LOCAL).count();
        self.sections.push(Section {
            name: b".symtab".into(),
            kind: SHT_SYMTAB,
            link: name_table as u32,
            info: locals as u32,
            alignment: 8,
            entry_size: SYMBOL_SIZE as u64,
            content: symbols.into(),
            ..Section::default()
        });
        let name = b".strtab".into();
        self.sections.push(Section { name, kind: SHT_STRTAB, alignment: 1, ..Section::default() });
        let starts: Vec<u64> = self.sections.iter().map(|own| add_name(&own.name)).collect();
        self.sections[name_table].content = names.into();

        let (mut out, mut headers) = ([self.header, mark].concat(), vec![0; SECTION_SIZE]);
        for (section, name) in self.sections.iter_mut().zip(starts).skip(1) {
            if section.kind == SHT_GROUP {
                section.info = numbers[section.info as usize];
            }
            if NAME_SYMBOLS.contains(&section.kind) {
                section.link = symbol_table as u32;
            }
            section.write(name, &numbers, &mut out, &mut headers);
        }
        out.resize(out.len().next_multiple_of(8), 0);
        let table = out.len() as u64;
        out[40..48].copy_from_slice(&table.to_le_bytes());
        out[60..62].copy_from_slice(&(self.sections.len() as u16).to_le_bytes());
        out[62..64].copy_from_slice(&(name_table as u16).to_le_bytes());
        out.extend(headers);
        Ok(out)
    }
}

impl<'a> Section<'a> {
    fn parse(header: &[u8], bytes: &'a [u8], names: &'a [u8]) -> Result<Self> {
        let field = |start, size| number(header, start, size);
        let mut section = Self {
            name: name_of(header, names)?,
            kind: field(4, 4) as u32,
            flags: field(8, 8),
            size: field(32, 8),
            link: field(40, 4) as u32,
            info: field(44, 4) as u32,
            alignment: field(48, 8),
            entry_size: field(56, 8),
            ..Self::default()
        };
        let is_packed = section.kind == SHT_CREL || section.flags & SHF_COMPRESSED != 0;
        ensure!(!is_packed, cannot_join("compressed sections or relocations"));
        let has_content = !matches!(section.kind, SHT_NULL | SHT_NOBITS);
        let content = if has_content { piece(bytes, field(24, 8), section.size)? } else { &[] };
        match section.kind {
            SHT_RELA | SHT_REL => {
                let entries = content.chunks_exact(if section.kind == SHT_REL { 16 } else { 24 });
                section.relocations.extend(entries.map(|entry| Relocation {
                    offset: number(entry, 0, 8),
                    kind: number(entry, 8, 4) as u32,
                    symbol: number(entry, 12, 4) as u32,
                    addend: number(entry, 16, 8),
                }));
            }
            SHT_GROUP => {
                let (flags, members) = content.split_at_checked(4).context("a group is empty")?;
                section.content = flags.into();
                section.members = members.chunks(4).map(|word| number(word, 0, 4) as u32).collect();
            }
            SHT_LLVM_ADDRSIG => {
                let decode = |bytes: &[u8]| {
                    bytes.iter().rfold(0, |high, &low| high << 7 | u32::from(low & 0x7f))
                };
                section.members =
                    content.split_inclusive(|&byte| byte < 0x80).map(decode).collect();
            }
            _ => section.content = content.into(),
        }
        Ok(section)
    }

    /// One like it under another name, with nothing in it.
    pub fn emptied(&self, name: Vec<u8>) -> Self {
        let Self { kind, flags, link, info, alignment, entry_size, size, .. } = *self;
        let name = name.into();
        Self { name, kind, flags, link, info, alignment, entry_size, size, ..Self::default() }
    }

    /// `numbers` has each symbol's number in the file.
    fn write(&self, name: u64, numbers: &[u32], out: &mut Vec<u8>, headers: &mut Vec<u8>) {
        out.resize(out.len().next_multiple_of(8), 0);
        let start = out.len();
        out.extend_from_slice(&self.content);
        for &Relocation { offset, kind, symbol, addend } in &self.relocations {
            let (symbol, width) =
                (numbers[symbol as usize], if self.kind == SHT_REL { 0 } else { 8 });
            put(out, &[(offset, 8), (kind.into(), 4), (symbol.into(), 4), (addend, width)]);
        }
        for &member in &self.members {
            if self.kind == SHT_GROUP {
                put(out, &[(member.into(), 4)]);
                continue;
            }
            let mut rest = numbers[member as usize];
            while rest >= 0x80 {
                out.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            out.push(rest as u8);
        }
        let size = if self.kind == SHT_NOBITS { self.size } else { (out.len() - start) as u64 };
        put(headers, &[(name, 4), (self.kind.into(), 4), (self.flags, 8), (0, 8)]);
        put(headers, &[(start as u64, 8), (size, 8), (self.link.into(), 4), (self.info.into(), 4)]);
        put(headers, &[(self.alignment, 8), (self.entry_size, 8)]);
    }
}

impl<'a> Symbol<'a> {
    fn parse(entry: &[u8; SYMBOL_SIZE], names: &'a [u8]) -> Result<Self> {
        Ok(Self {
            name: name_of(entry, names)?,
            binding: entry[4] >> 4,
            kind: entry[4] & 0xf,
            other: entry[5],
            section: number(entry, 6, 2) as u32,
            value: number(entry, 8, 8),
            size: number(entry, 16, 8),
        })
    }

    fn write(&self, name: u64, out: &mut Vec<u8>) {
        put(out, &[(name, 4), ((self.binding << 4 | self.kind).into(), 1), (self.other.into(), 1)]);
        put(out, &[(self.section.into(), 2), (self.value, 8), (self.size, 8)]);
    }
}
