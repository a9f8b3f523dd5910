//! What each piece of an object defines and refers to.

use std::collections::BTreeMap;

use anyhow::Result;
use object::elf::SHF_LINK_ORDER;
use object::{
    File, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, Symbol, SymbolKind,
};

/// The starts of the names of sections that describe code, and are needed only if that is.
const DESCRIPTIONS: [&str; 5] =
    [".eh_frame", ".sframe", ".gcc_except_table", ".ARM.extab", "__mcount_loc"];

/// These keep nothing alive.
const IGNORED: [&str; 2] = [".debug_", ".llvm.call-graph-profile"];
const COLLECTED: [&str; 6] = [".text.", ".data.", ".rodata.", ".bss.", ".tdata.", ".tbss."];
/// `LowerEmuTLS` makes these two of a thread-local.
const EMULATED: [&[u8]; 2] = [b"__emutls_v.", b"__emutls_t."];

/// A definition that other objects can name, or all the rest of a section.
#[derive(Default)]
pub struct Piece<'a> {
    /// Its symbols that other objects can name.
    pub defines: Vec<&'a [u8]>,
    /// The symbols that it refers to and that are not local.
    pub symbols: Vec<&'a [u8]>,
    /// The pieces of its own object that it refers to by local symbols.
    pub neighbours: Vec<usize>,
    /// Whether it has a section to itself, of a kind that `--gc-sections` drops.
    pub is_collectable: bool,
}

/// The rest of each section has the section's number.
pub fn pieces(object: &[u8]) -> Result<Vec<Piece<'_>>> {
    let file = File::parse(object)?;
    let mut all: Vec<Piece> = (0..=file.sections().count()).map(|_| Piece::default()).collect();
    // By its section and start, each definition's end and piece.
    let mut extents: BTreeMap<(usize, u64), (u64, usize)> = BTreeMap::new();
    for symbol in file.symbols().filter(|symbol| !symbol.is_local()) {
        let Some(section) = symbol.section_index() else { continue };
        // The address of a Thumb function is odd.
        let start = symbol.address() & !u64::from(symbol.kind() == SymbolKind::Text);
        let (size, name) =
            file.section_by_index(section).and_then(|own| Ok((own.size(), own.name_bytes()?)))?;
        let is_collectable = symbol.size() == size && has_start(name, &COLLECTED);
        let &mut (_, piece) = extents.entry((section.0, start)).or_insert_with(|| {
            all.push(Piece { is_collectable, ..Piece::default() });
            (start.saturating_add(symbol.size()), all.len() - 1)
        });
        all[piece].defines.push(name_of(&symbol)?);
    }
    let piece_at = |section: usize, offset: u64| {
        let before = extents.range((section, 0)..=(section, offset)).next_back();
        before.filter(|(_, (end, _))| offset < *end).map_or(section, |(_, &(_, piece))| piece)
    };

    for section in file.sections() {
        let SectionFlags::Elf { sh_flags, .. } = section.flags() else { continue };
        let name = section.name_bytes()?;
        let describes = sh_flags.intersects(SHF_LINK_ORDER) || has_start(name, &DESCRIPTIONS);
        for (offset, relocation) in section.relocations().take_while(|_| !has_start(name, &IGNORED))
        {
            let own = &mut all[piece_at(section.index().0, offset)];
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(index)?;
            if !symbol.is_local() {
                own.symbols.push(name_of(&symbol)?);
            } else if !describes {
                own.neighbours.extend(symbol.section_index().map(|index| index.0));
            }
        }
    }
    Ok(all)
}

fn has_start(name: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start.as_bytes()))
}

/// As the module has it.
fn name_of<'a>(symbol: &Symbol<'a, '_>) -> Result<&'a [u8]> {
    let name = symbol.name_bytes()?;
    Ok(EMULATED.iter().find_map(|start| name.strip_prefix(*start)).unwrap_or(name))
}
