//! Reads and replaces an ELF object's debug sections, and keeps the relocations in step.

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use object::elf::{self, FileHeader64, Rela64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex};

use super::splice::{Relocated, Spliced, put_word};
use super::statements::Code;
use crate::elf::Layout;

type Header = FileHeader64<LE>;
/// The section that they are for, and where they start in the file.
type Relocations<'a> = (SectionIndex, usize, &'a [Rela64<LE>]);

/// Any other debug section could hold a line, or the offset of an entry.
const KNOWN: [&str; 21] = [
    "abbrev",
    "addr",
    "aranges",
    "frame",
    "gdb_scripts",
    "gnu_pubnames",
    "gnu_pubtypes",
    "info",
    "line",
    "line_str",
    "loc",
    "loclists",
    "macinfo",
    "macro",
    "names",
    "pubnames",
    "pubtypes",
    "ranges",
    "rnglists",
    "str",
    "str_offsets",
];

pub struct Sections<'a> {
    old: &'a [u8],
    header: &'a Header,
    table: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
    debug: Vec<(&'a [u8], SectionIndex, &'a SectionHeader64<LE>)>,
    new: Vec<u8>,
}

impl<'a> Sections<'a> {
    pub fn read(old: &'a [u8]) -> Result<Self> {
        let is_known = |header: &&Header| {
            header.is_little_endian()
                && matches!(header.e_machine(LE), elf::EM_X86_64 | elf::EM_AARCH64)
        };
        let header = Header::parse(old).ok().filter(is_known);
        let header = header.context("lines are only moved in ELF for x86-64 and AArch64")?;
        let table = header.sections(LE, old)?;
        let mut debug = Vec::new();
        for (index, section) in table.enumerate() {
            let name = table.section_name(LE, section)?;
            let shown = || String::from_utf8_lossy(name);
            let is_unread = name.starts_with(b".crel.debug_") || name.starts_with(b".rel.debug_");
            ensure!(!is_unread, "it has {}", shown());
            let Some(kind) = name.strip_prefix(b".debug_") else { continue };
            let kind = kind.strip_suffix(b".dwo").unwrap_or(kind);
            ensure!(KNOWN.iter().any(|known| known.as_bytes() == kind), "it has {}", shown());
            ensure!(section.compression(LE, old)?.is_none(), "{} is compressed", shown());
            debug.push((name, index, section));
        }
        let symbols = table.symbols(LE, old, elf::SHT_SYMTAB)?;
        Ok(Self { old, header, table, symbols, debug, new: old.into() })
    }

    fn find(&self, name: &str) -> Result<Option<(SectionIndex, &'a SectionHeader64<LE>)>> {
        let mut found = self.debug.iter().filter(|(own, ..)| *own == name.as_bytes());
        let first = found.next().map(|&(_, index, section)| (index, section));
        ensure!(found.next().is_none(), "it has type units");
        Ok(first)
    }

    pub fn data(&self, name: &str) -> Result<Option<&'a [u8]>> {
        Ok(self.find(name)?.map(|(_, section)| section.data(LE, self.old)).transpose()?)
    }

    /// Those for each debug section.
    fn relocations(&self) -> Result<Vec<Relocations<'a>>> {
        let mut all = Vec::new();
        for section in self.table.iter().filter(|section| section.sh_type(LE) == elf::SHT_RELA) {
            let target = section.info_link(LE);
            if self.debug.binary_search_by_key(&target.0, |(_, index, _)| index.0).is_ok() {
                let start = section.sh_offset(LE) as usize;
                all.push((target, start, section.data_as_array(LE, self.old)?));
            }
        }
        Ok(all)
    }

    /// The debug section to whose start it adds its addend, if any.
    fn base(&self, relocation: &Rela64<LE>) -> Result<Option<SectionIndex>> {
        let index = SymbolIndex(relocation.r_sym(LE, false) as usize);
        if index.0 == 0 {
            return Ok(None);
        }
        let symbol = self.symbols.symbol(index)?;
        let is_debug = |section: &SectionIndex| self.debug.iter().any(|each| each.1 == *section);
        let section = self.symbols.symbol_section(LE, symbol, index)?.filter(is_debug);
        let is_plain = section.is_none() || symbol.st_type() == elf::STT_SECTION;
        ensure!(is_plain, "a debug section has a label");
        Ok(section)
    }

    pub fn relocated(&self, name: &str) -> Result<Option<Relocated<'a>>> {
        let Some((index, section)) = self.find(name)? else { return Ok(None) };
        let raw = section.data(LE, self.old)?;
        let mut filled = raw.to_vec();
        for (.., relocations) in self.relocations()?.into_iter().filter(|each| each.0 == index) {
            for relocation in relocations {
                if self.base(relocation)?.is_some() {
                    let (at, value) = (relocation.r_offset.get(LE), relocation.r_addend.get(LE));
                    put_word(&mut filled, at as usize, value as usize)?;
                }
            }
        }
        Ok(Some(Relocated { raw, filled }))
    }

    /// What follows each address that `.debug_line` holds, by where it holds it.
    pub fn code_by_address_field(&self) -> Result<HashMap<usize, Code<'a>>> {
        let names =
            self.table.iter().filter_map(|section| self.table.section_name(LE, section).ok());
        let has_landing_pads = names.into_iter().any(|name| name.starts_with(b".gcc_except_table"));
        let is_x86 = self.header.e_machine(LE) == elf::EM_X86_64;
        let code = |relocation: &Rela64<LE>| {
            let index = SymbolIndex(relocation.r_sym(LE, false) as usize);
            let symbol = self.symbols.symbol(index).ok()?;
            let section = self.table.section(self.symbols.symbol_section(LE, symbol, index).ok()??);
            let start = symbol.st_value.get(LE).checked_add_signed(relocation.r_addend.get(LE))?;
            let bytes = section.ok()?.data(LE, self.old).ok()?.get(start as usize..)?;
            Some((relocation.r_offset.get(LE) as usize, Code { bytes, is_x86, has_landing_pads }))
        };
        let lines = self.find(".debug_line")?.map(|(index, _)| index);
        let own = self.relocations()?.into_iter().filter(|(target, ..)| Some(*target) == lines);
        Ok(own.flat_map(|(.., relocations)| relocations).filter_map(code).collect())
    }

    /// What does not fit in its old place goes to the end of the file.
    pub fn replace(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let Some((index, section)) = self.find(name)? else { return Ok(()) };
        let (mut start, size) = (section.sh_offset(LE) as usize, section.data(LE, self.old)?.len());
        // A later search for a checksum must not find the old copy.
        self.new[start..][..size].fill(0);
        if bytes.len() > size {
            start = self.new.len();
            self.new.resize(start + bytes.len(), 0);
        }
        self.new[start..][..bytes.len()].copy_from_slice(bytes);
        let at = self.header.e_shoff(LE) as usize + index.0 * size_of::<SectionHeader64<LE>>();
        Layout::of(self.header).place(&mut self.new[at..], start, bytes.len());
        Ok(())
    }

    /// As `replace`, and moves each relocation that is in the section or points into it.
    pub fn splice(&mut self, name: &str, spliced: &Spliced) -> Result<()> {
        const ADDEND: usize = 16;
        self.replace(name, &spliced.bytes)?;
        let Some((index, _)) = self.find(name)?.filter(|_| spliced.has_moved()) else {
            return Ok(());
        };
        for (number, symbol) in self.symbols.enumerate() {
            let is_within = self.symbols.symbol_section(LE, symbol, number)? == Some(index);
            let at = symbol.st_value.get(LE) as usize;
            ensure!(!is_within || spliced.moved(at) == at, "a label in {name} would move");
        }
        for (target, start, relocations) in self.relocations()? {
            for (number, relocation) in relocations.iter().enumerate() {
                let (base, at) = (self.base(relocation)?, start + number * size_of_val(relocation));
                let mut put = |at: usize, old: usize| {
                    self.new[at..][..8].copy_from_slice(&(spliced.moved(old) as u64).to_le_bytes())
                };
                if target == index {
                    put(at, relocation.r_offset.get(LE) as usize);
                }
                if base == Some(index) {
                    let old = relocation.r_addend.get(LE) as usize;
                    ensure!(spliced.targets.binary_search(&old).is_ok(), "a label is amid {name}");
                    put(at + ADDEND, old);
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<u8> {
        self.new
    }

    /// As `finish`, for a file that is itself an output, and so must be laid out as LLVM would.
    pub fn finish_in_order(self) -> Result<Vec<u8>> {
        ensure!(self.in_order(self.old)? == self.old, "LLVM did not lay out its .dwo file");
        self.in_order(&self.new)
    }

    /// `file`, with its sections end to end in their old order, and then their headers.
    fn in_order(&self, file: &[u8]) -> Result<Vec<u8>> {
        const TABLE_OFFSET: usize = 40;
        let sections = self.header.section_headers(LE, file)?;
        let mut order = Vec::from_iter(self.table.enumerate().skip(1));
        order.sort_by_key(|(_, old)| (old.sh_offset(LE), old.sh_size(LE)));
        let mut headers = object::bytes_of_slice(sections).to_vec();
        let mut out = file[..size_of::<Header>()].to_vec();
        for (SectionIndex(index), _) in order {
            let section = &sections[index];
            let (data, alignment) = (section.data(LE, file)?, section.sh_addralign(LE).clamp(1, 8));
            out.resize(out.len().next_multiple_of(alignment as usize), 0);
            let header = &mut headers[index * size_of_val(section)..];
            Layout::of(self.header).place(header, out.len(), data.len());
            out.extend_from_slice(data);
        }
        let table = out.len().next_multiple_of(8);
        out.resize(table, 0);
        out[TABLE_OFFSET..][..8].copy_from_slice(&(table as u64).to_le_bytes());
        Ok([out, headers].concat())
    }
}
