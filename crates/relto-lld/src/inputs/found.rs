//! What a search for a link's inputs finds.

use std::ffi::OsString;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use index_vec::IndexVec;
use relto_base::os::stamp::Stamped;
use relto_bitcode::file;
use relto_bitcode::header::ModuleHeader;
use relto_lto::thin::module::FileId;

index_vec::define_index_type! {
    /// An archive, by its place among those that hold bitcode.
    pub struct ArchiveId = usize;
    DISPLAY_FORMAT = "{}";
}

/// Some of a file.
#[derive(Clone)]
pub struct Slice {
    pub file: Stamped,
    pub range: Range<u64>,
}

impl Slice {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size() as usize];
        let read = File::open(&self.file.path)
            .and_then(|file| file.read_exact_at(&mut bytes, self.range.start));
        self.file.check()?;
        read.with_context(|| format!("cannot read {}", self.file.path.display()))?;
        Ok(bytes)
    }
}

/// A bitcode module that the link may use.
pub struct Bitcode {
    /// lld's own identifier: a path, or for a member such as `ARCHIVE(MEMBER at OFFSET)`.
    pub id: OsString,
    /// As diagnostics name it.
    pub name: String,
    pub slice: Slice,
    /// Whether it is only part of its file: as an archive's member or a FatLTO section is.
    pub is_embedded: bool,
    pub archive: Option<ArchiveId>,
}

/// The kinds of module in a bitcode file.
pub struct Kinds {
    pub has_thin: bool,
    pub has_full: bool,
    /// Whether one for Full LTO brings the thin link a summary.
    pub has_full_summary: bool,
}

impl Bitcode {
    pub fn kinds(&self) -> Result<Kinds> {
        let look = || {
            let bytes = self.slice.read()?;
            let modules = ModuleHeader::all(&file::File::parse(&bytes)?)?;
            anyhow::Ok(Kinds {
                has_thin: modules.iter().any(|module| module.is_thin),
                has_full: modules.iter().any(|module| !module.is_thin),
                has_full_summary: modules.iter().any(|module| module.has_full_summary),
            })
        };
        look().with_context(|| self.name.clone())
    }
}

pub struct Member {
    pub name: Vec<u8>,
    pub slice: Slice,
    pub bitcode: Option<FileId>,
}

/// An archive that holds bitcode.
pub struct Archive {
    pub path: PathBuf,
    pub is_thin: bool,
    pub members: Vec<Member>,
}

#[derive(Default)]
pub struct Inputs {
    pub bitcode: IndexVec<FileId, Bitcode>,
    pub archives: IndexVec<ArchiveId, Archive>,
    pub files: Vec<Stamped>,
    /// Where lld will look for a file, and find none.
    pub absent: Vec<PathBuf>,
    /// Folders to search, which Mach-O's driver expects to exist.
    pub needed_folders: Vec<PathBuf>,
    /// Where ELF's driver looks for libraries.
    pub folders: Vec<PathBuf>,
    /// The names that COFF's driver will also look for in its own installation.
    pub sought_beside_lld: Vec<PathBuf>,
    /// Why lld may read or write files that are not known here.
    pub doubt: Option<String>,
    /// Words of linker scripts that may be matched against the names of inputs.
    pub script_patterns: Vec<String>,
    /// What could not be examined. lld will most likely refuse it too.
    pub problem: Option<anyhow::Error>,
}
