//! Catches a reference that the whole module would have optimised away, to a symbol that exists nowhere.
//!
//! With `if (enabled()) feature();`, lld may never need what `feature` calls, where a partition sees
//! too little to tell. An executable then fails to link, and a shared library fails to load. Another
//! module's edit can bring this about, so each link that has an object made of partitions is checked.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use object::elf::{self, FileHeader64, SectionType};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, ReadCache, ReadRef, StringTable};
use relto_base::trace::phase;
use relto_lto::split;
use relto_lto::thin::module::FileId;

use super::private_cache::PrivateCache;
use crate::link::context::Link;
use crate::link::record::Record;

type Symbols = HashSet<Vec<u8>>;

/// The link must be done again, with these modules whole.
#[derive(Debug, thiserror::Error)]
#[error("partitions may have a dead reference")]
pub struct Doubt {
    files: Vec<FileId>,
}

/// On a `Doubt`, the objects in question have left lld's cache.
pub fn check(link: Link, private: &mut PrivateCache, record: &Record) -> Result<(), Doubt> {
    let split =
        private.files.iter_enumerated().filter(|(_, own)| own.experience.editing.was_split());
    let by_content: HashMap<_, _> = split.map(|(file, own)| (own.outline.digest, file)).collect();
    if by_content.is_empty() || record.report.modules.is_empty() {
        return Ok(());
    }
    let suspects: Vec<(String, FileId)> = phase("references", || {
        let has_complained = record.exit_code != 0
            || memchr::memmem::find(&record.printed.stderr, b"undefined").is_some();
        // What cannot be read may lack any.
        let unresolved = unresolved(link).ok().filter(|_| !has_complained);
        let is_suspect = |object: Vec<u8>| {
            let needs = |unresolved: &Symbols| {
                names(&object[..], elf::SHT_SYMTAB, |symbol| is_needed(symbol))
                    .map_or(true, |needed| !needed.is_disjoint(unresolved))
            };
            split::is_joined(&object) && unresolved.as_ref().is_none_or(needs)
        };
        let live =
            private.note.live().filter(|_| unresolved.as_ref().is_none_or(|all| !all.is_empty()));
        live.filter_map(|(name, entry)| Some((name.clone(), *by_content.get(&entry.content)?)))
            .filter(|(name, _)| private.folder.get(name).is_some_and(is_suspect))
            .collect()
    });
    for (name, _) in &suspects {
        private.note.entries.remove(name);
        private.folder.remove(name);
    }
    let files: Vec<FileId> = suspects.into_iter().map(|(_, file)| file).collect();
    if files.is_empty() { Ok(()) } else { Err(Doubt { files }) }
}

impl Doubt {
    /// Takes the second link. If that fails too, the fault was the program's own.
    pub fn settle(&self, link: Link, private: &mut PrivateCache, record: &mut Record) {
        const REASON: &str = "its partitions need a symbol that the link does not define";
        for &file in self.files.iter().filter(|_| record.exit_code == 0) {
            private.files[file].experience.editing.note_refusal();
            record
                .report
                .kept_together
                .push(format!("{}: {REASON}", link.inputs.bitcode[file].name));
        }
    }
}

/// The symbols that the output needs when it is loaded, and that none of the link's libraries has.
fn unresolved(link: Link) -> Result<Symbols> {
    let dynamic = |path: &Path, is_wanted: &dyn Fn(&Symbol) -> bool| {
        names(&ReadCache::new(File::open(path)?), elf::SHT_DYNSYM, is_wanted)
    };
    let mut needed = dynamic(link.linker.command.output(), &is_needed)?;
    let may_be_library = |path: &&Path| path.extension().is_none_or(|end| end != "o" && end != "a");
    for path in link.inputs.files.iter().map(|file| file.path.as_path()).filter(may_be_library) {
        if !needed.is_empty() {
            let defined = dynamic(path, &|symbol| !symbol.is_undefined(ENDIAN)).unwrap_or_default();
            needed.retain(|name| !defined.contains(name));
        }
    }
    Ok(needed)
}

/// Only such objects are ever joined.
type Header = FileHeader64<Endianness>;
type Symbol = <Header as FileHeader>::Sym;
const ENDIAN: Endianness = Endianness::Little;

fn is_needed(symbol: &Symbol) -> bool {
    symbol.is_undefined(ENDIAN) && !symbol.is_weak() && !symbol.is_local()
}

fn names<'a>(
    file: impl ReadRef<'a>,
    kind: SectionType,
    is_wanted: impl Fn(&Symbol) -> bool,
) -> Result<Symbols> {
    let sections = Header::parse(file)?.section_headers(ENDIAN, file)?;
    let table = sections.iter().find(|section| section.sh_type(ENDIAN) == kind);
    let strings = table.and_then(|table| sections.get(table.sh_link(ENDIAN) as usize));
    let Some((table, strings)) = table.zip(strings) else { return Ok(Symbols::default()) };
    let strings: StringTable = StringTable::new(strings.data(ENDIAN, file)?);
    let symbols: &[Symbol] = table.data_as_array(ENDIAN, file)?;
    let wanted = symbols.iter().filter(|symbol| is_wanted(symbol));
    wanted.map(|symbol| Ok(symbol.name(ENDIAN, strings)?.to_vec())).collect()
}
