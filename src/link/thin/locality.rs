//! Finds the modules whose definitions another input can make `dso_local`.
//!
//! lld's key has that flag only where a summary refers to the symbol. But a back end also reaches
//! symbols by aliases, by instrumentation, and by calls of its own. lld sets the flag in
//! `BitcodeCompiler::add`:
//!
//! | Output | Unless it is absolute, a definition is `dso_local` |
//! |---|---|
//! | An ELF library | If any input names it as hidden or protected |
//! | An ELF program | Always |
//! | Mach-O | By options and by the other inputs, so there any module with aliases is suspect |

use std::fs::{self, File};
use std::io::Read;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use index_vec::IndexSlice;
use object::{Object, ObjectSymbol, SymbolFlags, SymbolSection};
use relto_base::os::stamp::{Stamp, Stamped};
use relto_lld::archive;
use relto_lld::command::CommandLine;
use relto_lld::flavour::Flavour;
use relto_lld::inputs::Inputs;
use relto_lld::options::Opt;
use relto_lto::thin::module::FileId;
use serde::{Deserialize, Serialize};

use super::outline::{ANY_NAME, KnownFile, name_mark};

/// A native input, with the names that it has as hidden, protected or absolute.
#[derive(Serialize, Deserialize)]
pub struct Native(Stamp, Vec<u64>);

/// `natives` has what the last link found, and then this one's.
pub fn narrowed(
    command: &CommandLine,
    inputs: &Inputs,
    files: &IndexSlice<FileId, [KnownFile]>,
    natives: &mut Vec<Native>,
) -> Result<Vec<FileId>> {
    let is_library =
        command.flavour == Flavour::Elf && command.has_any([Opt::Shared, Opt::Relocatable]);
    let is_open = |&file: &FileId| {
        let outline = &files[file].outline;
        !outline.interposable.is_empty() && (is_library || outline.has_aliases)
    };
    let open: Vec<FileId> = files.indices().filter(is_open).collect();
    match command.flavour {
        Flavour::Elf if !open.is_empty() => {}
        Flavour::MachO => return Ok(open),
        _ => return Ok(Vec::new()),
    }
    let mut names: HashSet<u64> =
        files.iter().flat_map(|file| &file.outline.narrowed).copied().collect();
    let loose = inputs.bitcode.iter().filter(|file| !file.is_embedded);
    let loose: HashSet<_> = loose.map(|file| file.slice.file.path.as_os_str()).collect();
    let mut before: HashMap<Stamp, Vec<u64>> =
        natives.drain(..).map(|Native(stamp, own)| (stamp, own)).collect();
    for file in inputs.files.iter().filter(|file| !loose.contains(file.path.as_os_str())) {
        let is_settled = file.stamp.is_settled();
        let own = before.remove(&file.stamp).map_or_else(|| of_native(inputs, file), Ok)?;
        names.extend(&own);
        natives.extend(is_settled.then_some(Native(file.stamp, own)));
    }
    let is_narrowed = |&file: &FileId| {
        files[file]
            .outline
            .interposable
            .iter()
            .any(|name| names.contains(name) || names.contains(&ANY_NAME))
    };
    Ok(open.into_iter().filter(is_narrowed).collect())
}

fn of_native(inputs: &Inputs, file: &Stamped) -> Result<Vec<u64>> {
    /// As far as an ELF file's type.
    const START: u64 = 18;
    let mut names = Vec::new();
    if let Some(archive) = inputs.archives.iter().find(|archive| archive.path == file.path) {
        for member in archive.members.iter().filter(|member| member.bitcode.is_none()) {
            names.extend(of_object(&member.slice.read()?));
        }
        return Ok(names);
    }
    let mut start = Vec::new();
    File::open(&file.path)?.take(START).read_to_end(&mut start)?;
    if start.starts_with(archive::MAGIC) {
        let bytes = fs::read(&file.path)?;
        for range in archive::members_of(&bytes)?.into_iter().filter_map(|member| member.content) {
            names.extend(of_object(&bytes[range.start as usize..range.end as usize]));
        }
    } else if start.ends_with(&[1, 0]) || start.ends_with(&[0, 1]) {
        names = of_object(&fs::read(&file.path)?);
    }
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

fn of_object(bytes: &[u8]) -> Vec<u64> {
    let Ok(object) = object::File::parse(bytes) else { return Vec::new() };
    let libraries = object.section_by_name(".deplibs").map(|_| ANY_NAME);
    let symbols = object.symbols().filter(|symbol| {
        let is_narrowed =
            matches!(symbol.flags(), SymbolFlags::Elf { st_other, .. } if st_other.0 & 3 != 0);
        !symbol.is_local() && (is_narrowed || symbol.section() == SymbolSection::Absolute)
    });
    symbols.filter_map(|symbol| symbol.name_bytes().ok()).map(name_mark).chain(libraries).collect()
}
