//! What each flavour calls the module in an archive's member (`BitcodeFile`, in `InputFiles.cpp`).

use std::ffi::OsString;
use std::path::Path;

use relto_base::paths::{joined, path_of};

use crate::archive::Member;

#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// wasm's too.
    Elf,
    MachO,
    Coff,
    CoffWholeArchive,
    /// What later releases do instead, if that archive is thin.
    AsListed,
}

impl Naming {
    /// `index` counts the archive's members, and `file` holds this one.
    pub fn id(self, archive: &Path, member: &Member, index: usize, file: &Path) -> OsString {
        let name = path_of(&member.name).file_name().unwrap_or_default();
        match self {
            Self::Elf => member_id(archive, member),
            Self::MachO => {
                joined(joined(joined(archive, "("), name), format!("){}", member.header))
            }
            Self::Coff if member.content.is_none() => file.into(),
            Self::Coff => joined(joined(archive, name), member.header.to_string()),
            Self::AsListed => path_of(&member.name).into(),
            Self::CoffWholeArchive => joined(joined(archive, name), index.to_string()),
        }
    }
}

/// In an ELF link.
pub fn member_id(archive: &Path, member: &Member) -> OsString {
    let start = joined(joined(archive, "("), path_of(&member.name).file_name().unwrap_or_default());
    joined(start, format!(" at {})", member.header))
}
