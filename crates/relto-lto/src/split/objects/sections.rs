//! Checks that the linker can put the partitions' sections end to end, and places them as lld's.

use anyhow::{Result, ensure};
use foldhash::HashMap;

use super::elf::{Edit, Object};
use super::seams::Seam;
use crate::split::names;
use crate::split::needs_whole::NeedsWhole;

/// The starts of the names of sections that hold code, data or records that stand alone. The
/// program's own named sections are all in the first partition, so only the code generator's repeat.
const CONCATENATED: &str = ".text .ltext .data .ldata .sdata .tdata .rodata .lrodata .srodata .progmem \
    .toc .got2 .opd .eh_frame .sframe .gcc_except_table .ARM.extab .debug_ .mdebug. .pdr .comment \
    .note.GNU-stack .AMDGPU. __mcount_loc";

pub fn check(objects: &[Object]) -> Result<()> {
    let mut holders: HashMap<&[u8], usize> = HashMap::default();
    for (number, object) in objects.iter().enumerate() {
        ensure!(
            object.flags == objects[0].flags,
            NeedsWhole("the partitions' objects differ in their ABI flags".into())
        );
        for section in object.sections.iter().filter(|section| !section.is_known_to_linker) {
            let is_concatenated =
                CONCATENATED.split(' ').any(|start| section.name.starts_with(start.as_bytes()));
            ensure!(
                is_concatenated || *holders.entry(section.name).or_insert(number) == number,
                NeedsWhole(format!(
                    "{} may be a table for the whole module",
                    section.name.escape_ascii()
                ))
            );
        }
    }
    Ok(())
}

/// A linker script may name `.text.helper`, so a renamed static's sections keep its old name.
pub fn old_names(object: &Object, seam: &Seam) -> Vec<(usize, Edit)> {
    let edit = |(index, name): (usize, &[u8])| {
        memchr::memchr_iter(b'.', name).find_map(|dot| {
            let (kind, symbol) = name.split_at(dot + 1);
            let old = seam.old_names.get(symbol).filter(|_| names::is_made(symbol))?;
            Some((index, Edit::RenameSection([kind, old].concat())))
        })
    };
    object.sections.iter().map(|section| section.name).enumerate().filter_map(edit).collect()
}
