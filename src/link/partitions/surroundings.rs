//! Finds out what the rest of the link says about the names in a module.

use std::fs;

use anyhow::Result;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind, ReadCache, ReadRef};
use relto_base::threads;
use relto_lld::command::CommandLine;
use relto_lld::inputs::Inputs;
use relto_lld::options::Opt;
use relto_lto::config::LtoConfig;
use relto_lto::split::{self, Tags};
use relto_lto::thin::module::FileId;

/// Options whose files list symbols by name.
const LISTS: [Opt; 4] = [
    Opt::CallGraphOrderingFile,
    Opt::LtoBasicBlockSections,
    Opt::RetainSymbolsFile,
    Opt::SymbolOrderingFile,
];

/// Every line and word of the files that may name a static.
pub fn listed_names(command: &CommandLine, config: &LtoConfig, inputs: &Inputs) -> Vec<Vec<u8>> {
    let paths = LISTS.into_iter().filter_map(|option| command.path(option));
    let values = config.llvm_options.iter().filter(|own| own.name() == "basic-block-sections");
    let mut names = Vec::new();
    for path in paths.chain(values.filter_map(|option| Some(option.value()?.as_ref()))) {
        // lld also seeks such a file in its library folders, and reports a missing one.
        let files = inputs.files.iter().map(|file| file.path.as_path());
        let mut places = [path].into_iter().chain(files.filter(|file| file.ends_with(path)));
        let text = places.find_map(|place| fs::read(place).ok()).unwrap_or_default();
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let words = text.split(|byte| byte.is_ascii_whitespace() || b"/!".contains(byte));
        names.extend(lines.chain(words).filter(|name| !name.is_empty()).map(Vec::from));
    }
    names
}

/// Those of `tags` that debug information outside the module may define. `thin_file` is the module's
/// place among the bitcode; under Full LTO it holds them all.
pub fn tags_elsewhere<'t>(
    inputs: &Inputs,
    thin_file: Option<FileId>,
    tags: &Tags<'t>,
    threads: usize,
) -> Tags<'t> {
    let (files, bitcode) = (&inputs.files, &inputs.bitcode);
    let in_input = |number: usize| match number.checked_sub(files.len()).map(FileId::new) {
        None => in_file(&ReadCache::new(fs::File::open(&files[number].path)?), tags),
        Some(other) if thin_file.is_none_or(|own| own == other) => Ok(Tags::default()),
        Some(other) => split::tags_defined(&bitcode[other].slice.read()?, tags),
    };
    let count = files.len() + bitcode.len();
    // What cannot be read may hold any.
    threads::map::<_, Result<Vec<_>>>(threads, count, in_input)
        .map_or_else(|_| tags.clone(), |found| found.into_iter().flatten().collect())
}

fn in_file<'t>(file: &ReadCache<fs::File>, tags: &Tags<'t>) -> Result<Tags<'t>> {
    let Ok(archive) = ArchiveFile::parse(file) else { return in_object(file, tags) };
    let mut found = Tags::default();
    // The members of a thin archive are among the link's files.
    for member in archive.members().take_while(|_| !archive.is_thin()) {
        let (start, size) = member?.file_range();
        found.extend(in_object(file.range(start, size), tags)?);
    }
    Ok(found)
}

fn in_object<'a, 't>(object: impl ReadRef<'a>, tags: &Tags<'t>) -> Result<Tags<'t>> {
    match FileKind::parse(object) {
        Ok(FileKind::Elf32) => in_elf::<FileHeader32<Endianness>>(object, tags),
        Ok(FileKind::Elf64) => in_elf::<FileHeader64<Endianness>>(object, tags),
        _ => Ok(Tags::default()),
    }
}

fn in_elf<'a, 't, Header: FileHeader<Endian = Endianness>>(
    object: impl ReadRef<'a>,
    tags: &Tags<'t>,
) -> Result<Tags<'t>> {
    let header = Header::parse(object)?;
    let endian = header.endian()?;
    let sections = header.section_headers(endian, object)?;
    let mut found = Tags::default();
    let Some(names) = header.shstrndx(endian, object).ok().and_then(|at| sections.get(at as usize))
    else {
        return Ok(found);
    };
    let names = names.data(endian, object)?;
    for section in sections {
        let name = names.get(section.sh_name(endian) as usize..).unwrap_or_default();
        // gcc writes a name of up to three bytes in place, and not among the strings.
        if name.starts_with(b".debug_info\0") {
            found.extend(tags.iter().filter(|tag| tag.len() <= 3));
        } else if name.starts_with(b".debug_str\0") {
            if section.sh_flags(endian).intersects(elf::SHF_COMPRESSED) {
                return Ok(tags.clone());
            }
            let strings = section.data(endian, object)?.split(|&byte| byte == 0);
            found.extend(strings.filter_map(|text| tags.get(text)));
        }
    }
    Ok(found)
}
