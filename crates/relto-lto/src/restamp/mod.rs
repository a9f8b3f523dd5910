//! Rewrites the line numbers in an object's DWARF, to what LLVM would write for code that has moved.
//!
//! A line is stored in as few bytes as it needs, in `.debug_line` and in `.debug_info` alike. So both
//! can change their length, and all that points into them moves too. Whatever is not known to come
//! out as LLVM's own bytes is refused.

mod entries;
mod line_table;
mod moves;
mod name_table;
mod sections;
mod splice;
mod statements;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};
use foldhash::HashMap;

use self::entries::Entries;
use self::line_table::LineTables;
pub use self::moves::{Moves, SourceFile};
use self::sections::Sections;
use self::statements::{Code, Row};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fidelity {
    /// LLVM's own bytes.
    #[default]
    Bytes,
    /// The right lines. A debugger may stop once more or less where code from two files meets.
    Behaviour,
}

/// Takes an ELF object for x86-64 or AArch64. Fails if it shows a line that `moves` lacks.
pub fn apply(object: &[u8], moves: &Moves, fidelity: Fidelity) -> Result<Vec<u8>> {
    Ok(apply_with_dwo(object, None, moves, fidelity)?.0)
}

/// As `apply`, with the object's `.dwo` file if it has split DWARF.
pub fn apply_with_dwo(
    object: &[u8],
    dwo: Option<&[u8]>,
    moves: &Moves,
    fidelity: Fidelity,
) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
    let mut sections = Sections::read(object)?;
    let Some(lines) = sections.relocated(".debug_line")? else {
        ensure!(sections.data(".debug_info")?.is_none(), "the object has no line table");
        return Ok((object.into(), dwo.map(Vec::from)));
    };
    let strings = sections.data(".debug_line_str")?.unwrap_or_default();
    let code = match moves.hides_jumps {
        true => HashMap::default(),
        false => sections.code_by_address_field()?,
    };
    let is_fit = |start: Option<usize>, rows: &[Row], size: usize| {
        let code = start.and_then(|start| code.get(&start));
        let code = code.and_then(|code| Some(Code { bytes: code.bytes.get(..size)?, ..*code }));
        fidelity == Fidelity::Behaviour
            || statements::stay(rows, code) && statements::stay_beside(rows, &moves.silent)
    };
    let (tables, new_lines) = LineTables::rewrite(lines, strings, moves, is_fit)?;

    let info = sections.relocated(".debug_info")?.unwrap_or_default();
    let abbreviations = sections.data(".debug_abbrev")?.unwrap_or_default();
    let entries = Entries::rewrite(info, abbreviations, &tables)?;
    ensure!(!entries.has_skeleton || dwo.is_some(), "its split DWARF is not at hand");

    let mut split = dwo.map(Sections::read).transpose()?;
    let mut in_dwo = None;
    if let Some(split) = &mut split
        && let Some(info) = split.relocated(".debug_info.dwo")?
    {
        let abbreviations = split.data(".debug_abbrev.dwo")?.unwrap_or_default();
        let entries = Entries::rewrite(info, abbreviations, &tables)?;
        split.replace(".debug_abbrev.dwo", &entries.abbreviations)?;
        split.splice(".debug_info.dwo", &entries.info)?;
        in_dwo = Some(entries.info);
    }

    if entries.info.has_moved() || in_dwo.as_ref().is_some_and(|info| info.has_moved()) {
        ensure!(sections.data(".debug_names")?.is_none(), "its .debug_names would change");
        for (name, has_flags) in name_table::SECTIONS {
            if let Some(table) = sections.relocated(name)? {
                let moved = name_table::rewrite(table, has_flags, &entries.info, in_dwo.as_ref())?;
                sections.replace(name, &moved)?;
            }
        }
    }
    sections.replace(".debug_abbrev", &entries.abbreviations)?;
    sections.splice(".debug_info", &entries.info)?;
    sections.splice(".debug_line", &new_lines)?;
    Ok((sections.finish(), split.map(Sections::finish_in_order).transpose()?))
}
