//! Recognises the objects of `gcc -flto`, whose intermediate code lld cannot read.

use std::fs::File;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile32, ElfFile64, FileHeader};
use object::{Endianness, Object, ObjectSection, ReadCache, ReadRef};

use crate::inputs::Inputs;

#[derive(Debug, thiserror::Error)]
#[error("GCC compiled {file} with -flto, and lld cannot read GCC's kind of LTO; use clang")]
pub struct GccLto {
    file: String,
    /// Whether it has no machine code either, so that lld takes it for an empty object.
    pub is_slim: bool,
}

impl GccLto {
    /// Looks at so many of the files, spread evenly, and of an archive at its first member.
    pub fn find(inputs: &Inputs, most: usize) -> Option<Self> {
        let sample = inputs.files.iter().step_by(inputs.files.len().div_ceil(most).max(1));
        let is_object = |path: &&Path| path.extension().is_some_and(|end| end == "o" || end == "a");
        sample.map(|file| file.path.as_path()).filter(is_object).find_map(|path| {
            let whole = &ReadCache::new(File::open(path).ok()?);
            let is_slim = match ArchiveFile::parse(whole) {
                Ok(archive) => {
                    let (start, size) = archive.members().next()?.ok()?.file_range();
                    slimness(whole.range(start, size))
                }
                Err(_) => slimness(whole),
            };
            Some(Self { file: path.display().to_string(), is_slim: is_slim? })
        })
    }
}

/// `None` unless it has GCC's intermediate code.
fn slimness<'a>(bytes: impl ReadRef<'a>) -> Option<bool> {
    fn of<'a, Header: FileHeader>(
        object: object::read::elf::ElfFile<'a, Header, impl ReadRef<'a>>,
    ) -> Option<bool> {
        let mut names = object.sections().filter_map(|section| section.name_bytes().ok());
        let has_lto = names.any(|name| name.starts_with(b".gnu.lto_"));
        has_lto.then(|| object.symbol_by_name("__gnu_lto_slim").is_some())
    }
    let wide = ElfFile64::<Endianness, _>::parse(bytes).map(of);
    wide.or_else(|_| ElfFile32::<Endianness, _>::parse(bytes).map(of)).ok()?
}
