//! What each loaded section of an object defines and refers to.

use anyhow::Result;
use object::elf::{SHF_ALLOC, SHF_LINK_ORDER};
use object::{File, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags};

/// The starts of the names of sections that describe code, and are needed only if that is.
const DESCRIPTIONS: [&str; 5] =
    [".eh_frame", ".sframe", ".gcc_except_table", ".ARM.extab", "__mcount_loc"];

#[derive(Default)]
pub struct Section<'a> {
    /// Its symbols that other objects can name.
    pub defines: Vec<&'a [u8]>,
    /// The symbols that it refers to and that are not local.
    pub symbols: Vec<&'a [u8]>,
    /// The sections of its own object that it refers to by local symbols.
    pub neighbours: Vec<usize>,
}

/// By their numbers.
pub fn sections(object: &[u8]) -> Result<Vec<Section<'_>>> {
    let file = File::parse(object)?;
    let mut all: Vec<Section> = (0..=file.sections().count()).map(|_| Section::default()).collect();
    for symbol in file.symbols().filter(|symbol| !symbol.is_local()) {
        if let Some(own) = symbol.section_index().and_then(|index| all.get_mut(index.0)) {
            own.defines.push(symbol.name_bytes()?);
        }
    }
    for section in file.sections() {
        let SectionFlags::Elf { sh_flags, .. } = section.flags() else { continue };
        let name = section.name_bytes()?;
        let describes = sh_flags.intersects(SHF_LINK_ORDER)
            || DESCRIPTIONS.iter().any(|start| name.starts_with(start.as_bytes()));
        let own = &mut all[section.index().0];
        for (_, relocation) in section.relocations().take_while(|_| sh_flags.intersects(SHF_ALLOC))
        {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(index)?;
            if !symbol.is_local() {
                own.symbols.push(symbol.name_bytes()?);
            } else if !describes {
                own.neighbours.extend(symbol.section_index().map(|index| index.0));
            }
        }
    }
    Ok(all)
}
