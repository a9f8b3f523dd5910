//! Whether a `.dwo` file is the other half of an object.

use anyhow::{Context, Result};
use gimli::{DebugAbbrev, DebugInfo, RunTimeEndian, UnitType};

/// Whether `dwo` has the signature of a skeleton unit in `object`, which covers the file's name.
/// `None` if neither has any, as without debug information.
pub fn signs(dwo: &[u8], object: &[u8]) -> Result<Option<bool>> {
    let (split, skeletons) = (signatures(dwo, ".dwo")?, signatures(object, "")?);
    let is_signed = split.first().is_some_and(|first| skeletons.contains(first));
    Ok((!split.is_empty() || !skeletons.is_empty()).then_some(is_signed))
}

fn signatures(file: &[u8], suffix: &str) -> Result<Vec<u64>> {
    let sections = super::parse(file)?.sections();
    let named = |name: &str| {
        let name = format!("{name}{suffix}");
        let all = sections.iter().filter(move |section| section.name == name.as_bytes());
        all.map(|section| &file[section.range.clone()])
    };
    let is_big = file.get(5) == Some(&object::elf::ELFDATA2MSB.0);
    let endian = if is_big { RunTimeEndian::Big } else { RunTimeEndian::Little };
    let abbreviations = DebugAbbrev::new(named(".debug_abbrev").next().unwrap_or_default(), endian);
    let mut all = Vec::new();
    for section in named(".debug_info") {
        let mut units = DebugInfo::new(section, endian).units();
        while let Some(unit) = units.next()? {
            match unit.type_() {
                UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => all.push(id.0),
                // Before DWARF 5 it is an attribute.
                UnitType::Compilation => {
                    let abbreviations = unit.abbreviations(&abbreviations)?;
                    let mut entries = unit.entries(&abbreviations);
                    let root = entries.next_dfs()?.context("a unit is empty")?;
                    let id = root.attr(gimli::DW_AT_GNU_dwo_id);
                    all.extend(id.and_then(|id| id.raw_value().udata_value()));
                }
                _ => {}
            }
        }
    }
    // A unit with nothing to split off has none.
    all.retain(|&id| id != 0);
    Ok(all)
}
