//! Moves the offsets of entries in `.debug_pubnames` and its like (`DwarfDebug::emitDebugPubSection`).

use anyhow::Result;
use gimli::Reader;

use super::splice::{Relocated, Spliced, put_word, reader};

/// Each with whether a byte of flags comes before a name.
pub const SECTIONS: [(&str, bool); 4] = [
    (".debug_pubnames", false),
    (".debug_pubtypes", false),
    (".debug_gnu_pubnames", true),
    (".debug_gnu_pubtypes", true),
];

/// Under split DWARF a table has its skeleton's length, and the offsets of the one unit in `dwo`.
pub fn rewrite(
    table: Relocated,
    has_flags: bool,
    info: &Spliced,
    dwo: Option<&Spliced>,
) -> Result<Vec<u8>> {
    let (mut new, whole) = (table.raw.to_vec(), reader(&table.filled));
    let mut rest = whole;
    while !rest.is_empty() {
        let length = rest.read_u32()? as usize;
        let mut set = rest.split(length)?;
        let _version = set.read_u16()?;
        let unit = set.read_u32()? as usize;
        let within = |offset: usize| info.moved(unit + offset) - info.moved(unit);
        put_word(&mut new, set.offset_from(whole), within(set.read_u32()? as usize))?;
        while let (at, offset @ 1..) = (set.offset_from(whole), set.read_u32()? as usize) {
            put_word(&mut new, at, dwo.map_or_else(|| within(offset), |dwo| dwo.moved(offset)))?;
            set.skip(has_flags.into())?;
            set.read_null_terminated_slice()?;
        }
    }
    Ok(new)
}
