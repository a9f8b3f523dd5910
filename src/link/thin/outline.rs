//! The little that every link must know of each bitcode file, and remembers for the next.

use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};
use foldhash::HashMap;
use index_vec::{IndexSlice, IndexVec, index_vec};
use memchr::memmem;
use relto_base::checksum::Checksum;
use relto_base::digest::{Digest, Hasher};
use relto_base::os::stamp::Stamp;
use relto_base::threads;
use relto_bitcode::ModuleHash;
use relto_bitcode::file::File;
use relto_bitcode::header::{ModuleHeader, Symbol};
use relto_lld::inputs::Bitcode;
use relto_lto::thin::fingerprint::ModuleFingerprint;
use relto_lto::thin::module::FileId;
use serde::{Deserialize, Serialize};

use super::editing::Editing;
use crate::link::context::Link;
use crate::settings::Partitions;

/// What a file's content tells, without its IR being understood.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outline {
    pub digest: Digest,
    /// That of its ThinLTO module, if it has one.
    pub hash: Option<ModuleHash>,
    pub has_full_summary: bool,
    pub instructions: u64,
    pub reads_files: bool,
    /// The marks of the names that it defines, and that are not `dso_local` by themselves.
    pub interposable: Vec<u64>,
    /// Those that it declares hidden or protected.
    pub narrowed: Vec<u64>,
    pub has_aliases: bool,
    /// Whether lld's own key covers all that it can do to an object, its own or an importer's.
    pub suits_lld_s_key: bool,
}

impl Outline {
    fn of(bytes: &[u8], digest: Digest) -> Result<Self> {
        let file = File::parse(bytes)?;
        let headers = ModuleHeader::all(&file)?;
        let (mut reads_files, mut needs_whole_index) = (false, false);
        for header in &headers {
            reads_files |= header.reads_files()?;
            needs_whole_index |= header.needs_whole_index()?;
        }
        let hash = headers.iter().find(|header| header.is_thin).map(|header| header.hash);
        let symbols = || headers.iter().flat_map(|header| &header.symbols);
        let interposable = symbols().filter(|symbol| symbol.is_defined && !symbol.is_dso_local);
        let interposable: Vec<u64> = interposable.map(|symbol| name_mark(symbol.name)).collect();
        // A ThinLTO definition's visibility is in its summary, and so in lld's key.
        let narrowed =
            symbols().filter(|symbol| symbol.is_narrowed && (!symbol.is_defined || hash.is_none()));
        let is_instrumented = headers
            .iter()
            .try_fold(false, |found, header| anyhow::Ok(found || header.instruments_late()?))?;
        // These are rare, so it is not asked whether anything makes such a definition `dso_local`.
        let has_unseen_uses = !interposable.is_empty()
            && (is_instrumented
                || headers.iter().any(has_uneven_alias)
                || symbols()
                    .any(|symbol| symbol.is_defined && symbol.name.starts_with(b"__stack_chk")));
        let is_hidden =
            reads_files || has_unseen_uses || ModuleFingerprint::reads_module_name(bytes);
        Ok(Self {
            digest,
            hash,
            has_full_summary: headers.iter().any(|header| header.has_full_summary),
            instructions: headers.iter().map(ModuleHeader::instruction_count).sum::<Result<_>>()?,
            reads_files,
            narrowed: narrowed
                .map(|symbol| name_mark(symbol.name))
                .chain(file.may_name_libraries().then_some(ANY_NAME))
                .collect(),
            interposable,
            has_aliases: symbols().any(|symbol| symbol.aliasee.is_some()),
            suits_lld_s_key: !is_hidden && !needs_whole_index && hash != Some([0; 5]),
        })
    }
}

/// Whether an alias binds more firmly than what it stands for, and so shows how that one resolves.
fn has_uneven_alias(header: &ModuleHeader) -> bool {
    let is_uneven = |alias: &Symbol, aliasee: Option<&Symbol>| {
        aliasee.is_none_or(|aliasee| {
            !aliasee.is_dso_local && (alias.is_dso_local || aliasee.is_weak && !alias.is_weak)
        })
    };
    header
        .symbols
        .iter()
        .any(|alias| alias.aliasee.is_some_and(|at| is_uneven(alias, header.symbols.get(at))))
}

/// The mark for an input that brings in libraries which relto has not seen.
pub const ANY_NAME: u64 = 0;

/// It leaves out a symbol's version.
pub fn name_mark(name: &[u8]) -> u64 {
    let name = &name[..memmem::find(name, b"@@").unwrap_or(name.len())];
    Checksum::of(name.strip_prefix(b"\x01").unwrap_or(name)).prefix()
}

/// What earlier links saw of the module in a file's place, whatever it held then.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Experience {
    pub is_unused: bool,
    pub seconds: Option<f64>,
    /// What the modules that import from it take together.
    pub importers_seconds: Option<f64>,
    /// Whether its back end printed anything.
    pub spoke: bool,
    pub editing: Editing,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct KnownFile {
    pub place: Place,
    /// With where in the file it starts. `None` if the file was too new for that to prove anything.
    stamp: Option<(Stamp, u64)>,
    pub outline: Outline,
    pub experience: Experience,
    /// Its digest in the last link, if it has changed since and still has as many instructions.
    #[serde(skip)]
    pub lookalike: Option<Digest>,
}

impl KnownFile {
    /// Whether the module should be split before the optimiser, if it has to be compiled.
    pub fn wants_partitions(&self, link: Link) -> bool {
        link.takes_liberties()
            && self.experience.editing.wants_partitions(link.partitions, self.outline.instructions)
    }

    /// Whether a cached object that was made of partitions will do.
    pub fn takes_joined(&self, link: Link) -> bool {
        link.takes_liberties()
            && link.partitions != Partitions::Off
            && self.experience.editing.takes_joined()
    }
}

/// A file's name, in a form that decides how it sorts among others and that an edit leaves alone.
pub type Place = u64;

/// Reads only the files that are not as `before` has them.
pub fn of_all(
    files: &IndexSlice<FileId, [Bitcode]>,
    before: &[KnownFile],
    threads: usize,
) -> Result<IndexVec<FileId, KnownFile>> {
    let (places, before): (_, HashMap<_, _>) =
        (places(files), before.iter().map(|known| (known.place, known)).collect());
    let known = threads::map_each::<_, _, _, Result<_>>(threads, files, |number, file| {
        let (place, stamp) = (places[number], (file.slice.file.stamp, file.slice.range.start));
        let before = before.get(&place).copied();
        if let Some(known) = before.filter(|known| known.stamp == Some(stamp)) {
            return Ok(known.clone());
        }
        let stamp = stamp.0.is_settled().then_some(stamp);
        let bytes = file.slice.read()?;
        let digest = Digest::of(&bytes);
        let outline = match before.filter(|known| known.outline.digest == digest) {
            Some(known) => known.outline.clone(),
            None => Outline::of(&bytes, digest).with_context(|| file.name.clone())?,
        };
        let experience = before.map(|known| known.experience).unwrap_or_default();
        let lookalike = (before.map(|known| &known.outline))
            .filter(|then| then.digest != digest && then.instructions == outline.instructions)
            .map(|then| then.digest);
        Ok(KnownFile { place, stamp, outline, experience, lookalike })
    });
    let mut known: IndexVec<FileId, KnownFile> = known?;
    let has_changed = |file: &&mut KnownFile| {
        before.get(&file.place).is_some_and(|then| then.outline.digest != file.outline.digest)
    };
    let edited: Vec<_> = known.iter_mut().filter(has_changed).collect();
    let count = edited.len();
    edited.into_iter().for_each(|file| file.experience.editing.note_edit(count));
    Ok(known)
}

/// A member's identifier ends with its offset, which shifts as its archive changes. That is left
/// out, and members that it alone could sort are told apart by their rank.
fn places(files: &IndexSlice<FileId, [Bitcode]>) -> IndexVec<FileId, Place> {
    let mut sorted: Vec<FileId> = files.indices().collect();
    sorted.sort_by_key(|&file| files[file].id.as_bytes());
    let (mut places, mut first, mut rank) = (index_vec![0; files.len()], None::<&[u8]>, 0);
    for file in sorted {
        let (id, is_member) = (files[file].id.as_bytes(), files[file].archive.is_some());
        let is_offset = |byte: &&u8| is_member && (byte.is_ascii_digit() || **byte == b')');
        let stem = &id[..id.len() - id.iter().rev().take_while(is_offset).count()];
        let shared = first.filter(|first| stem.starts_with(first) || first.starts_with(stem));
        rank = shared.map_or(0, |_| rank + 1);
        first =
            shared.into_iter().chain([stem]).min_by_key(|stem| stem.len()).filter(|_| is_member);
        let name = &files[file].name;
        places[file] = Hasher::new("").bytes(stem).bytes(name).number(rank).finish().prefix();
    }
    places
}
