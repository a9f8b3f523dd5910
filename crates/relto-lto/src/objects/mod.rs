//! Relocatable objects in any of lld's formats: ELF, COFF, Mach-O and WebAssembly.

mod codeview;
mod coff;
pub mod dwo;
mod elf;
mod format;
mod macho;
mod wasm;

use anyhow::{Result, bail};
use object::{FileKind, LittleEndian, macho as mach, pe};

use self::coff::Coff;
use self::format::Kind;
pub(crate) use self::format::{Object, Section};
use self::macho::MachO;
use self::wasm::Wasm;
use crate::elf::Elf;

/// Fails unless `bytes` is a whole relocatable object.
pub(crate) fn parse(bytes: &[u8]) -> Result<Box<dyn Object<'_> + '_>> {
    Ok(match FileKind::parse(bytes).ok() {
        Some(FileKind::Elf32 | FileKind::Elf64) => Box::new(Elf::parse(bytes)?),
        Some(FileKind::Coff) => Box::new(Coff::parse::<pe::ImageFileHeader>(bytes)?),
        Some(FileKind::CoffBig) => Box::new(Coff::parse::<pe::AnonObjectHeaderBigobj>(bytes)?),
        Some(FileKind::MachO32) => {
            Box::new(MachO::parse::<mach::MachHeader32<LittleEndian>>(bytes)?)
        }
        Some(FileKind::MachO64) => {
            Box::new(MachO::parse::<mach::MachHeader64<LittleEndian>>(bytes)?)
        }
        _ if bytes.starts_with(wasm::MAGIC) => Box::new(Wasm::parse(bytes)?),
        _ if bytes.is_empty() => bail!("the object is empty"),
        _ => bail!("the object is not ELF, COFF, Mach-O or WebAssembly"),
    })
}

/// Fails unless `bytes` is a whole relocatable object.
pub fn check(bytes: &[u8]) -> Result<()> {
    parse(bytes).map(drop)
}

/// The symbols that it defines, local ones too, as its format spells them. None if it is no object.
pub fn defined_names(bytes: &[u8]) -> Vec<&[u8]> {
    names_of(bytes, Kind::Defined).collect()
}

/// The source file that it names. Only ELF and COFF have a symbol for that.
pub fn source_name(bytes: &[u8]) -> Option<&[u8]> {
    names_of(bytes, Kind::Source).next()
}

/// Makes an object with CodeView say that it was written to `path`. `None` if it has none.
pub fn with_own_path(bytes: &[u8], path: &[u8]) -> Result<Option<Vec<u8>>> {
    let object = match FileKind::parse(bytes).ok() {
        Some(FileKind::Coff) => Coff::parse::<pe::ImageFileHeader>(bytes)?,
        Some(FileKind::CoffBig) => Coff::parse::<pe::AnonObjectHeaderBigobj>(bytes)?,
        _ => return Ok(None),
    };
    codeview::with_own_path(&object, path)
}

fn names_of(bytes: &[u8], kind: Kind) -> impl Iterator<Item = &[u8]> {
    let symbols = parse(bytes).and_then(|object| object.symbols()).unwrap_or_default();
    let chosen = symbols.into_iter().filter(move |symbol| symbol.kind == kind);
    chosen.map(|symbol| symbol.name).filter(|name| !name.is_empty())
}
