//! Makes the symbol table of the linked output read as the whole module's would.
//!
//! Sanitizers, profilers and debuggers go by it. Nothing that is loaded refers to it, and the linker
//! has made hidden symbols local by now, so the old names can no longer capture a reference.

use anyhow::Result;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, FileKind, ReadRef, StringTable};

use super::old_names::OldNames;
use crate::elf::Layout;
use crate::split::names;

/// Bytes to write at an offset.
pub type Patch = (u64, Vec<u8>);

impl OldNames {
    /// Nothing, if the output has no symbol table that can be read.
    pub fn patches<'a>(&self, output: impl ReadRef<'a>) -> Result<Vec<Patch>> {
        match FileKind::parse(output) {
            Ok(FileKind::Elf32) => self.patches_as::<FileHeader32<Endianness>>(output),
            Ok(FileKind::Elf64) => self.patches_as::<FileHeader64<Endianness>>(output),
            _ => Ok(Vec::new()),
        }
    }

    fn patches_as<'a, Header: FileHeader<Endian = Endianness>>(
        &self,
        output: impl ReadRef<'a>,
    ) -> Result<Vec<Patch>> {
        let header = Header::parse(output)?;
        let (endian, layout) = (header.endian()?, Layout::of(header));
        let sections = header.section_headers(endian, output)?;
        let found = sections.iter().position(|own| own.sh_type(endian) == elf::SHT_SYMTAB);
        let indices = found.map(|index| [index, sections[index].sh_link(endian) as usize]);
        let is_plain = |&index: &usize| {
            sections
                .get(index)
                .is_some_and(|own| !own.sh_flags(endian).intersects(elf::SHF_COMPRESSED))
        };
        let Some(indices) = indices.filter(|both| both.iter().all(is_plain)) else {
            return Ok(Vec::new());
        };
        let symbols: &[Header::Sym] = sections[indices[0]].data_as_array(endian, output)?;
        let strings = sections[indices[1]].data(endian, output)?;
        let strings: StringTable = StringTable::new(strings);
        // Under `-r` and `--emit-relocs`, relocations go by a symbol's number.
        let can_drop = sections.iter().all(|own| own.sh_link(endian) as usize != indices[0]);

        let respell = self.speller()?;
        let (mut table, mut names, mut locals) = (Vec::new(), vec![0], 0);
        for symbol in symbols {
            let mut name = symbol.name(endian, strings)?.to_vec();
            let mut entry = object::bytes_of(symbol).to_vec();
            if symbol.is_local() {
                let is_dropped = symbol.is_undefined(endian) && names::is_made(&name);
                if can_drop && (is_dropped || self.is_addition(&name)) {
                    continue;
                }
                name = respell(&name);
                locals += 1;
            }
            layout.name(&mut entry, &name, &mut names);
            table.extend(entry);
        }

        let mut patches = Vec::new();
        for (index, mut content) in indices.into_iter().zip([table, names]) {
            let (mut start, room) = sections[index].file_range(endian).unwrap_or_default();
            let mut entry = object::bytes_of(&sections[index]).to_vec();
            // Only the names can have grown.
            if content.len() as u64 > room {
                start = output.len().unwrap_or_default();
            }
            layout.place(&mut entry, start as usize, content.len());
            if index == indices[0] {
                layout.set_local_count(&mut entry, locals);
            }
            content.resize(content.len().max(room as usize), 0);
            let place = header.e_shoff(endian).into() + (index * entry.len()) as u64;
            patches.extend([(start, content), (place, entry)]);
        }
        Ok(patches)
    }
}
