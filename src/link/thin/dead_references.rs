//! Catches a reference that lld would have optimised away, to a symbol that exists nowhere.
//!
//! With `if (enabled()) feature();`, lld may never need what `feature` calls. A partition sees too
//! little to tell, and a kept object knew an older `enabled`. An executable then fails to link, and a
//! shared library fails to load. Any edit can bring this about, so each inexact link is checked.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use memchr::memmem;
use object::elf::{FileHeader32, FileHeader64, SHF_ALLOC, SHT_DYNSYM};
use object::read::elf::{FileHeader, Rel, Rela, SectionHeader, Sym};
use object::{Endianness, ReadCache, StringTable};
use relto_base::digest::Digest;
use relto_base::trace::phase;
use relto_lld::flavour::Flavour;
use relto_lld::options::Opt;
use relto_lto::split;

use super::private_cache::{Origin, PrivateCache};
use super::route;
use crate::link::context::Link;
use crate::link::record::Record;

/// As `Note::unresolved`.
type Symbols = HashSet<(Vec<u8>, bool)>;

/// The link must be done again, with no object but those that lld would compile.
#[derive(Debug, thiserror::Error)]
#[error("an object may have a dead reference")]
pub struct Doubt {
    missing: Symbols,
    /// The digests of the modules whose objects were made of partitions.
    split: Vec<Digest>,
}

/// Whether a dead reference would show, in a link that can then be done again.
pub fn can_be_caught(link: Link) -> bool {
    let command = link.linker.command;
    let hides_symbols = command.values(Opt::Keyword).any(|word| word == "nosectionheader");
    !hides_symbols
        && !command.has(Opt::Relocatable)
        && link.stamps.replaced_by(command.output()).is_none()
}

/// On a `Doubt`, the objects in question have left lld's cache.
pub fn check(link: Link, private: &mut PrivateCache, record: &Record) -> Result<(), Doubt> {
    if !link.takes_liberties() || record.report.modules.is_empty() {
        return Ok(());
    }
    let all = phase("references", || missing(link, record));
    // A plugin lacks its host's symbols in every link.
    private.note.unresolved.retain(|name| all.contains(name) && record.exit_code == 0);
    let missing = &all - &private.note.unresolved;
    if missing.is_empty() {
        return Ok(());
    }

    // A dead reference can keep a section of another object, and lld may give it another name.
    let command = link.linker.command;
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let is_direct = command.flavour == Flavour::Elf
        && !command.has_any([Opt::GcSections, Opt::Wrap, Opt::Defsym])
        && missing.iter().all(|(name, _)| name.iter().all(is_plain));
    let (mut suspects, mut split) = (Vec::new(), Vec::new());
    for (name, entry) in private.note.live().filter(|(_, entry)| entry.origin == Origin::Search) {
        let object = private.folder.get(name).unwrap_or_default();
        if !is_direct || missing.iter().any(|(name, _)| memmem::find(&object, name).is_some()) {
            suspects.push(name.clone());
            split.extend(split::is_joined(&object).then_some(entry.content));
        }
    }
    let has_unlisted = !route::all_entries_last(link, private) || link.config.dwo_folder.is_some();
    let has_hits = record.report.modules.iter().any(|job| job.hit);
    if split.is_empty() && (!has_hits || suspects.is_empty() && !has_unlisted) {
        private.note.unresolved.extend(missing.into_iter().filter(|_| record.exit_code == 0));
        return Ok(());
    }
    for name in &suspects {
        private.note.entries.remove(name);
        private.folder.remove(name);
    }
    Err(Doubt { missing, split })
}

impl Doubt {
    /// Takes the second link. What that lacks too is the program's own affair.
    pub fn settle(&self, link: Link, private: &mut PrivateCache, record: &mut Record) {
        const REASON: &str = "its partitions need a symbol that the link does not define";
        if record.exit_code != 0 {
            return;
        }
        private.note.unresolved = missing(link, record);
        let was_dead = !self.missing.is_subset(&private.note.unresolved);
        for (known, file) in private.files.iter_mut().zip(&link.inputs.bitcode) {
            if was_dead && self.split.contains(&known.outline.digest) {
                known.experience.editing.note_refusal();
                record.report.kept_together.push(format!("{}: {REASON}", file.name));
            }
        }
    }
}

/// The symbols that the link lacks. Any other error stands for one by its words.
fn missing(link: Link, record: &Record) -> Symbols {
    let has = |line: &[u8], word: &str| memmem::find(line, word.as_bytes());
    let complaint = |line: &[u8]| {
        const NAMING: &str = "undefined symbol: ";
        let name = has(line, NAMING).map(|at| &line[at + NAMING.len()..]);
        name.or(has(line, "error: ").or(has(line, "undefined")).map(|_| line))
            .map(|name| (name.into(), false))
    };
    let mut missing: Symbols =
        record.printed.stderr.split(|&byte| byte == b'\n').filter_map(complaint).collect();
    missing.extend(unresolved(link).into_iter().filter(|_| record.exit_code == 0));
    missing
}

/// The symbols that an ELF output needs when it is loaded, and that none of the link's libraries has.
fn unresolved(link: Link) -> Symbols {
    let dynamic = |path: &Path, are_defined: bool| {
        dynamic_symbols::<FileHeader64<Endianness>>(path, are_defined)
            .or_else(|_| dynamic_symbols::<FileHeader32<Endianness>>(path, are_defined))
            .unwrap_or_default()
    };
    let mut needed = dynamic(link.linker.command.output(), false);
    let may_be_library = |path: &&Path| path.extension().is_none_or(|end| end != "o" && end != "a");
    for path in link.inputs.files.iter().map(|file| file.path.as_path()).filter(may_be_library) {
        if !needed.is_empty() {
            let defined = dynamic(path, true);
            needed.retain(|(name, _)| !defined.contains(&(name.clone(), false)));
        }
    }
    needed
}

/// Those that the file defines, or else those that it cannot do without.
fn dynamic_symbols<Elf: FileHeader>(path: &Path, are_defined: bool) -> Result<Symbols> {
    let file = &ReadCache::new(File::open(path)?);
    let header = Elf::parse(file)?;
    let endian = header.endian()?;
    let sections = header.section_headers(endian, file)?;
    let table = sections.iter().find(|section| section.sh_type(endian) == SHT_DYNSYM);
    let strings = table.and_then(|table| sections.get(table.sh_link(endian) as usize));
    let Some((table, strings)) = table.zip(strings) else { return Ok(Symbols::default()) };
    let strings: StringTable = StringTable::new(strings.data(endian, file)?);
    let symbols: &[Elf::Sym] = table.data_as_array(endian, file)?;
    let mut numbers = Vec::from_iter((0..symbols.len() as u32).map(|number| (number, false)));
    for section in sections.iter().filter(|_| !are_defined) {
        let is_loaded = section.sh_flags(endian).contains(SHF_ALLOC);
        let rel = is_loaded.then(|| section.rel(endian, file)).transpose()?.flatten();
        let rela = is_loaded.then(|| section.rela(endian, file)).transpose()?.flatten();
        let rel = rel.iter().flat_map(|(all, _)| *all).map(|each| each.r_sym(endian));
        let rela = rela.iter().flat_map(|(all, _)| *all).map(|each| each.r_sym(endian, false));
        numbers.extend(rel.chain(rela).filter(|&number| number > 0).map(|number| (number, true)));
    }
    let all = numbers.into_iter().filter_map(|(at, is)| Some((symbols.get(at as usize)?, is)));
    let wanted = all.filter(|(symbol, _)| match symbol.is_undefined(endian) {
        true => !are_defined && !symbol.is_weak() && !symbol.is_local(),
        false => are_defined,
    });
    wanted
        .map(|(symbol, is_relocated)| Ok((symbol.name(endian, strings)?.into(), is_relocated)))
        .collect()
}
