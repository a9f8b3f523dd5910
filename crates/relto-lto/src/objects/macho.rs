//! Mach-O objects.
//!
//! `MachObjectWriter::computeSymbolTable` sorts the exported symbols by name, and the undefined ones.
//! lld writes symbols in the order that it meets them, so new names need a new order, and relocations
//! new numbers.

use std::mem::offset_of;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::read::macho::{MachHeader, Nlist, Section as _, Segment};
use object::{LittleEndian as LE, macho};

use super::format::{
    Kind, Object, Rename, Section, Symbol, offset_of, read_word, span, write_word,
};

type SymbolTable = macho::SymtabCommand<LE>;

/// The first lists symbols by number, and the second is sorted by their names.
const SECTIONS_OF_SYMBOLS: [&[u8]; 2] = [b"__cg_profile", b"__auth_ptr"];

const RELOCATION_SIZE: usize = 8;
/// In a relocation's first word. The second is then an address.
const IS_SCATTERED: u32 = 1 << 31;
/// In its second word, which otherwise names a section or an addend.
const NAMES_SYMBOL: u32 = 1 << 27;
const SYMBOL_NUMBER: u32 = (1 << 24) - 1;

#[derive(Default)]
pub struct MachO<'a> {
    bytes: &'a [u8],
    sections: Vec<Section<'a>>,
    relocations: Vec<Range<usize>>,
    /// Each with where its entry is, which starts with the offset of its name.
    symbols: Vec<(Range<usize>, Symbol<'a>)>,
    /// Where the load command for symbols and strings is, if there are any.
    command: Option<usize>,
    strings: Range<usize>,
    /// The runs of `symbols` that are sorted.
    sorted: Vec<Range<usize>>,
    /// Whether it has stubs, which are sorted by name, or symbols that give another's name.
    has_indirect_symbols: bool,
}

impl<'a> MachO<'a> {
    pub fn parse<Header: MachHeader<Endian = LE>>(bytes: &'a [u8]) -> Result<Self> {
        let header = Header::parse(bytes, 0)?;
        ensure!(header.is_little_endian(), "the object is big-endian");
        ensure!(header.filetype(LE) == macho::MH_OBJECT, "the object is not relocatable");
        let mut object = Self { bytes, ..Self::default() };
        let mut commands = header.load_commands(LE, bytes, 0)?;
        while let Some(command) = commands.next()? {
            if let Some((segment, sections)) = Header::Segment::from_command(command)? {
                object.read_sections::<Header>(segment.sections(LE, sections)?)?;
            } else if let Some(table) = command.symtab()? {
                object.read_symbols::<Header>(table)?;
            } else if let Some(runs) = command.dysymtab()? {
                for (start, count) in
                    [(runs.iextdefsym, runs.nextdefsym), (runs.iundefsym, runs.nundefsym)]
                {
                    let start = start.get(LE) as usize;
                    object.sorted.push(start..start + count.get(LE) as usize);
                }
                object.has_indirect_symbols |= runs.nindirectsyms.get(LE) > 0;
            }
        }
        Ok(object)
    }

    fn read_sections<Header: MachHeader<Endian = LE>>(
        &mut self,
        sections: &'a [Header::Section],
    ) -> Result<()> {
        for section in sections {
            let (start, size) = section.file_range(LE, section.offset(LE).into()).unwrap_or((0, 0));
            let range = span(self.bytes, start, size)?;
            self.sections.push(Section { name: section.name(), range });
            let size = u64::from(section.nreloc(LE)) * RELOCATION_SIZE as u64;
            self.relocations.push(span(self.bytes, section.reloff(LE).into(), size)?);
        }
        Ok(())
    }

    fn read_symbols<Header: MachHeader<Endian = LE>>(
        &mut self,
        command: &'a SymbolTable,
    ) -> Result<()> {
        ensure!(self.command.is_none(), "the object has two symbol tables");
        self.command = Some(offset_of(command, self.bytes));
        let (start, size) = (command.stroff.get(LE), command.strsize.get(LE));
        self.strings = span(self.bytes, start.into(), size.into())?;
        let table = command.symbols::<Header, _>(LE, self.bytes)?;
        for entry in table.iter() {
            let kind = if entry.is_definition() { Kind::Defined } else { Kind::Other };
            let symbol = Symbol { name: entry.name(LE, table.strings())?, kind };
            let start = offset_of(entry, self.bytes);
            self.symbols.push((start..start + size_of_val(entry), symbol));
            self.has_indirect_symbols |= entry.n_type().typ() == macho::N_INDR;
        }
        Ok(())
    }

    /// The symbols' present numbers, in the order that `names` would give them.
    fn order_by(&self, names: &[&[u8]]) -> Result<Vec<usize>> {
        let mut order: Vec<usize> = (0..names.len()).collect();
        for run in &self.sorted {
            let symbols = self.symbols.get(run.clone()).context("a symbol is out of range")?;
            ensure!(symbols.is_sorted_by_key(|(_, symbol)| symbol.name), "symbols are not sorted");
            order[run.clone()].sort_by_key(|&number| names[number]);
        }
        Ok(order)
    }

    fn reorder(&self, copy: &mut [u8], order: &[usize]) -> Result<()> {
        let entries: Vec<u8> =
            order.iter().flat_map(|&old| &copy[self.symbols[old].0.clone()]).copied().collect();
        let start = self.symbols.first().map_or(0, |(entry, _)| entry.start);
        copy[start..][..entries.len()].copy_from_slice(&entries);

        let mut numbers = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, &old)| numbers[old] = new);
        for at in self.relocations.iter().flat_map(|all| all.clone().step_by(RELOCATION_SIZE)) {
            let (address, target) = (read_word(self.bytes, at)?, read_word(self.bytes, at + 4)?);
            if address & IS_SCATTERED == 0 && target & NAMES_SYMBOL != 0 {
                let number = numbers.get((target & SYMBOL_NUMBER) as usize);
                let number = number.context("a symbol is out of range")?;
                write_word(copy, at + 4, (target & !SYMBOL_NUMBER) as usize | number)?;
            }
        }
        Ok(())
    }
}

impl<'a> Object<'a> for MachO<'a> {
    fn sections(&self) -> Vec<Section<'a>> {
        self.sections.clone()
    }

    fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        Ok(self.symbols.iter().map(|(_, symbol)| *symbol).collect())
    }

    fn names(&self) -> Result<Vec<&'a [u8]>> {
        Ok(self.symbols.iter().map(|(_, symbol)| symbol.name).collect())
    }

    fn name_ranges(&self) -> Result<Vec<Range<usize>>> {
        let lists_symbols =
            self.sections.iter().any(|section| SECTIONS_OF_SYMBOLS.contains(&section.name));
        ensure!(!lists_symbols && !self.has_indirect_symbols, "a table follows the order of names");
        Ok(vec![self.strings.clone()])
    }

    /// A longer string table goes at the end of the file.
    fn renamed(&self, rename: Rename) -> Result<Vec<u8>> {
        let mut copy = self.bytes.to_vec();
        let Some(command) = self.command else { return Ok(copy) };
        let mut strings = self.bytes[self.strings.clone()].to_vec();
        let new: Vec<_> = self.symbols.iter().map(|(_, symbol)| rename(symbol.name)).collect();
        let mut names = Vec::new();
        for ((entry, symbol), name) in self.symbols.iter().zip(&new) {
            if let Some(name) = name {
                write_word(&mut copy, entry.start, strings.len())?;
                strings.extend(name.iter().chain(&[0]));
            }
            names.push(name.as_deref().unwrap_or(symbol.name));
        }
        self.reorder(&mut copy, &self.order_by(&names)?)?;
        write_word(&mut copy, command + offset_of!(SymbolTable, stroff), self.bytes.len())?;
        write_word(&mut copy, command + offset_of!(SymbolTable, strsize), strings.len())?;
        copy.extend(strings);
        Ok(copy)
    }

    fn decorates_names(&self) -> bool {
        true
    }
}
