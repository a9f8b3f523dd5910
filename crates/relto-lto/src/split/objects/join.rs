//! Joins the objects of a module's partitions into one, which can stand wherever the module's would.
//!
//! `ld.lld -r` cannot make symbols local, and loses the address-significance table and the call graph
//! profile. Here most sections are kept as they are, since ELF lets several share a name. Only those
//! of which lld expects one in an object are put end to end.

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::relocatable::{self as elf, Relocatable, Relocation, Section, Symbol};
use crate::split::needs_whole::NeedsWhole;

/// Follows the ELF header.
const MARK: &[u8] = b"relto partitions";

/// What becomes of a symbol that is global in the partitions.
pub enum Name {
    Local(Vec<u8>),
    Global(Vec<u8>),
}

pub fn is_joined(object: &[u8]) -> bool {
    object.get(elf::HEADER_SIZE..).is_some_and(|rest| rest.starts_with(MARK))
}

/// `of_local` respells sections too.
pub fn join(
    objects: &[Vec<u8>],
    of_local: &dyn Fn(&[u8]) -> Vec<u8>,
    of_global: &dyn Fn(&[u8]) -> Name,
) -> Result<Vec<u8>> {
    let parts: Vec<_> =
        objects.iter().map(|bytes| Relocatable::parse(bytes)).collect::<Result<_>>()?;
    let header = parts.first().context("there are no objects to join")?.header;
    let mut joined = Joined { sections: vec![Section::default()], ..Joined::default() };
    joined.symbols.push(Symbol::default());
    for part in &parts {
        let places = joined.place_sections(part, of_local);
        let symbols = joined.add_symbols(part, &places, of_local, of_global)?;
        joined.add_contents(part, &places, &symbols)?;
    }
    Relocatable { header, sections: joined.sections, symbols: joined.symbols }.write(MARK)
}

#[derive(Default)]
struct Joined<'a> {
    sections: Vec<Section<'a>>,
    symbols: Vec<Symbol<'a>>,
    /// The sections that all parts add to, by name.
    shared: HashMap<&'a [u8], u32>,
    section_symbols: HashMap<u32, u32>,
    /// By the name that the parts have for each.
    globals: HashMap<&'a [u8], u32>,
}

/// The number of a section in the joined object, and where one part's share of it starts.
type Place = (u32, u64);

/// Whether lld reads only one such section of an object, or all say the same.
fn is_shared(section: &Section) -> bool {
    let name = section.name.strip_prefix(b".rela").unwrap_or(&section.name);
    let is_known = name.starts_with(b".debug_")
        || matches!(name, b".eh_frame" | b".comment" | b".note.GNU-stack" | b".llvm_addrsig")
        || name.ends_with(b".llvm.call-graph-profile");
    is_known && section.flags & (elf::SHF_GROUP | elf::SHF_LINK_ORDER) == 0
}

impl<'a> Joined<'a> {
    fn place_sections(
        &mut self,
        part: &'a Relocatable<'a>,
        respell: &dyn Fn(&[u8]) -> Vec<u8>,
    ) -> Vec<Place> {
        let place = |section: &'a Section| {
            if section.kind == elf::SHT_NULL {
                return (0, 0);
            }
            let next = self.sections.len() as u32;
            let number = match is_shared(section) {
                true => *self.shared.entry(&section.name).or_insert(next),
                false => next,
            };
            if number == next {
                self.sections.push(section.emptied(respell(&section.name)));
            }
            (number, self.sections[number as usize].content.len() as u64)
        };
        part.sections.iter().map(place).collect()
    }

    /// Returns each symbol's new number, with what to add to the addends that go with it.
    fn add_symbols(
        &mut self,
        part: &'a Relocatable<'a>,
        places: &[Place],
        of_local: &dyn Fn(&[u8]) -> Vec<u8>,
        of_global: &dyn Fn(&[u8]) -> Name,
    ) -> Result<Vec<(u32, u64)>> {
        let mut numbers = vec![(0, 0)];
        for old in part.symbols.iter().skip(1) {
            let (section, start) = match old.section {
                elf::SHN_LORESERVE.. => (old.section, 0),
                own => *places.get(own as usize).context("a symbol has no section")?,
            };
            let (next, value) = (self.symbols.len() as u32, old.value.wrapping_add(start));
            let mut symbol = Symbol { section, value, ..old.clone() };
            let number = if old.kind == elf::STT_SECTION {
                symbol.value = 0;
                *self.section_symbols.entry(section).or_insert(next)
            } else if old.kind == elf::STT_FILE {
                *self.section_symbols.entry(elf::SHN_ABS).or_insert(next)
            } else if old.binding == elf::STB_LOCAL {
                symbol.name = of_local(&old.name).into();
                next
            } else {
                match of_global(&old.name) {
                    Name::Global(name) => symbol.name = name.into(),
                    Name::Local(name) => {
                        (symbol.name, symbol.binding) = (name.into(), elf::STB_LOCAL);
                        symbol.other &= !elf::VISIBILITY;
                    }
                }
                *self.globals.entry(&old.name).or_insert(next)
            };
            if number == next {
                self.symbols.push(symbol);
            } else if old.binding != elf::STB_LOCAL {
                resolve(&mut self.symbols[number as usize], symbol)?;
            }
            numbers.push((number, if old.kind == elf::STT_SECTION { start } else { 0 }));
        }
        Ok(numbers)
    }

    fn add_contents(
        &mut self,
        part: &'a Relocatable<'a>,
        places: &[Place],
        symbols: &[(u32, u64)],
    ) -> Result<()> {
        let place = |old: u32| places.get(old as usize).copied().context("a section is missing");
        let symbol = |old: u32| symbols.get(old as usize).copied().context("a symbol is missing");
        for (old, &(number, _)) in part.sections.iter().zip(places).filter(|(_, at)| at.0 > 0) {
            let new = &mut self.sections[number as usize];
            new.link = place(old.link)?.0;
            match old.kind {
                elf::SHT_RELA | elf::SHT_REL => {
                    let (target, start) = place(old.info)?;
                    new.info = target;
                    for relocation in &old.relocations {
                        let (symbol, shift) = symbol(relocation.symbol)?;
                        ensure!(old.kind == elf::SHT_RELA || shift == 0, "an addend is implicit");
                        new.relocations.push(Relocation {
                            offset: relocation.offset.wrapping_add(start),
                            addend: relocation.addend.wrapping_add(shift),
                            symbol,
                            ..*relocation
                        });
                    }
                }
                elf::SHT_GROUP => {
                    new.info = symbol(old.info)?.0;
                    new.content.clone_from(&old.content);
                    for &member in &old.members {
                        new.members.push(place(member)?.0);
                    }
                }
                elf::SHT_LLVM_ADDRSIG => {
                    for &member in &old.members {
                        new.members.push(symbol(member)?.0);
                    }
                }
                _ if new.content.is_empty() => new.content = old.content[..].into(),
                _ => new.content.to_mut().extend_from_slice(&old.content),
            }
        }
        Ok(())
    }
}

/// The code generator makes some weak symbols, such as `DW.ref.NAME`, wherever they are needed.
fn resolve<'a>(known: &mut Symbol<'a>, new: Symbol<'a>) -> Result<()> {
    match (known.is_defined(), new.is_defined()) {
        (false, true) => *known = new,
        (true, true) => ensure!(
            known.binding == elf::STB_WEAK && new.binding == elf::STB_WEAK,
            NeedsWhole(format!("two partitions define {}", new.name.escape_ascii()))
        ),
        (false, false) => {
            known.binding = known.binding.max(new.binding);
            known.kind = known.kind.max(new.kind);
            known.other = known.other.max(new.other);
        }
        (true, false) => {}
    }
    Ok(())
}
