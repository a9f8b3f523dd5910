//! Opens the files that a flavour's search leads to, and notes the bitcode in them.

use std::ffi::OsString;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use relto_base::os::files;
use relto_base::os::stamp::Stamped;
use relto_base::paths::path_of;
use relto_base::threads;
use relto_bitcode::file::is_bitcode;
use relto_lto::elf::Elf;
use relto_lto::thin::module::FileId;

use super::found::{Archive, ArchiveId, Bitcode, Inputs, Member, Slice};
use super::members::Naming;
use super::misses::Misses;
use super::window::Window;
use crate::command::CommandLine;
use crate::flavour::Flavour;
use crate::options::Opt;
use crate::{archive, coff, universal};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";

/// A file, or one architecture of it, with its first bytes.
#[derive(Clone)]
pub struct Opened {
    pub slice: Slice,
    pub start: Vec<u8>,
}

impl Opened {
    pub fn is_archive(&self) -> bool {
        self.start == archive::MAGIC || self.start == archive::THIN_MAGIC
    }

    fn of(path: &Path) -> Result<Self> {
        // Opening a pipe would wake its writer, so the stamp comes first.
        let file = rereadable(path)?;
        let size = file.stamp.size();
        let mut start = vec![0; (size as usize).min(archive::MAGIC.len())];
        let read = File::open(path).and_then(|file| file.read_exact_at(&mut start, 0));
        read.with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { slice: Slice { file, range: 0..size }, start })
    }
}

/// The objects that one file holds.
pub struct Objects {
    pub file: Stamped,
    pub ranges: Vec<Range<u64>>,
}

pub struct Collector<'a> {
    pub inputs: Inputs,
    pub misses: Misses,
    /// If it is there, it takes every object, native ones too.
    pub objects: Option<Vec<Objects>>,
    command: &'a CommandLine,
    /// By spelling.
    seen: HashSet<OsString>,
    opened_ahead: HashMap<OsString, Opened>,
    takes_fat: bool,
}

impl<'a> Collector<'a> {
    pub fn new(command: &'a CommandLine) -> Self {
        let mut collector = Self {
            inputs: Inputs::default(),
            misses: Misses::default(),
            objects: None,
            command,
            seen: HashSet::default(),
            opened_ahead: HashMap::default(),
            takes_fat: command.is_on(Opt::FatLtoObjects),
        };
        collector.open_ahead(&command.values(Opt::Input).map(Path::new).collect::<Vec<_>>());
        collector
    }

    pub fn finish(self) -> Inputs {
        let mut absent = self.misses.0;
        absent.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        absent.dedup_by(|one, other| one.as_os_str() == other.as_os_str());
        Inputs { absent, ..self.inputs }
    }

    /// System calls are most of the work of finding thousands of objects.
    pub fn open_ahead(&mut self, paths: &[&Path]) {
        let open = |at: usize| Some((paths[at].into(), Opened::of(paths[at]).ok()?));
        let opened: Vec<_> = threads::map(threads_for(paths.len()), paths.len(), open);
        self.seen.reserve(paths.len());
        self.opened_ahead.reserve(paths.len());
        self.opened_ahead.extend(opened.into_iter().flatten());
    }

    pub fn exists(&mut self, path: &Path) -> bool {
        self.opened_ahead.contains_key(path.as_os_str()) || self.misses.exists(path)
    }

    /// Keeps the first problem. The search goes on, to learn whether the link has bitcode.
    pub fn note(&mut self, outcome: Result<()>) {
        self.inputs.problem = self.inputs.problem.take().or(outcome.err());
    }

    pub fn doubt(&mut self, reason: impl Into<String>) {
        self.inputs.doubt.get_or_insert_with(|| reason.into());
    }

    /// A missing one is for lld to judge.
    pub fn add_side_input(&mut self, path: &Path) -> Result<()> {
        if self.exists(path) && path != "/dev/null" {
            self.inputs.files.push(rereadable(path)?);
        }
        Ok(())
    }

    /// `None` if it has been added before.
    pub fn add(&mut self, path: &Path, naming: Naming) -> Result<Option<Opened>> {
        if !self.seen.insert(path.into()) {
            return Ok(None);
        }
        let mut opened = self.open(path)?;
        let mut add = || {
            if self.command.flavour == Flavour::MachO && opened.start.starts_with(universal::MAGIC)
            {
                self.narrow(&mut opened)?;
            }
            if opened.is_archive() {
                return self.add_archive(&opened, naming);
            }
            self.list_objects(&opened.slice.file, [opened.slice.range.clone()]);
            self.add_object(&opened, None, || (path.into(), path.display().to_string())).map(drop)
        };
        add().with_context(|| path.display().to_string())?;
        Ok(Some(opened))
    }

    fn open(&mut self, path: &Path) -> Result<Opened> {
        let opened = self.opened_ahead.remove(path.as_os_str());
        let opened = opened.map_or_else(|| Opened::of(path), Ok)?;
        self.inputs.files.push(opened.slice.file.clone());
        Ok(opened)
    }

    /// To the link's architecture.
    fn narrow(&mut self, opened: &mut Opened) -> Result<()> {
        let (mut window, whole) = (Window::open(&opened.slice.file)?, opened.slice.range.clone());
        let architecture = self.command.value(Opt::Emulation).unwrap_or_default().to_string_lossy();
        match universal::slice_for(window.get(&whole, 0..whole.end.min(4096))?, &architecture) {
            Some(range) => {
                ensure!(range.end <= whole.end, "a slice is cut short");
                opened.start = window.get(&range, 0..(range.end - range.start).min(8))?.to_vec();
                opened.slice.range = range;
            }
            None => self.doubt(format!("{} has no plain slice", opened.slice.file.path.display())),
        }
        Ok(())
    }

    fn list_objects(&mut self, file: &Stamped, ranges: impl IntoIterator<Item = Range<u64>>) {
        if let Some(objects) = &mut self.objects {
            objects.push(Objects { file: file.clone(), ranges: ranges.into_iter().collect() });
        }
    }

    /// `None` if it has no bitcode. `names` gives its identifier, and its name in diagnostics.
    fn add_object(
        &mut self,
        Opened { slice, start }: &Opened,
        archive: Option<ArchiveId>,
        names: impl FnOnce() -> (OsString, String),
    ) -> Result<Option<FileId>> {
        let range = match self.command.flavour {
            _ if is_bitcode(start) => Some(0..slice.size()),
            Flavour::Elf if self.takes_fat && start.starts_with(ELF_MAGIC) => elf_payload(slice)?,
            Flavour::Coff | Flavour::MinGw if self.takes_fat => {
                let mut window = Window::open(&slice.file)?;
                coff::fat_payload(&mut |range| window.get(&slice.range, range).map(Vec::from))
            }
            _ => None,
        };
        let Some(range) = range.filter(|range| range.end <= slice.size()) else { return Ok(None) };
        let range = slice.range.start + range.start..slice.range.start + range.end;
        let ((id, name), is_embedded) = (names(), range.start > 0);
        let slice = Slice { file: slice.file.clone(), range };
        Ok(Some(self.inputs.bitcode.push(Bitcode { id, name, slice, is_embedded, archive })))
    }

    fn add_archive(&mut self, opened: &Opened, naming: Naming) -> Result<()> {
        let (whole, is_thin) = (&opened.slice, opened.start == archive::THIN_MAGIC);
        let (path, mut window) = (&whole.file.path, Window::open(&whole.file)?);
        let listed = archive::members(whole.size(), is_thin, |buffer, at| {
            buffer.copy_from_slice(window.get(&whole.range, at..at + buffer.len() as u64)?);
            Ok(())
        })?;
        let place = |member: &archive::Member| {
            let range = member.content.as_ref()?;
            Some(whole.range.start + range.start..whole.range.start + range.end)
        };
        self.list_objects(&whole.file, listed.iter().filter_map(place));
        if !is_thin && !self.takes_fat && !listed.iter().any(|member| is_bitcode(&member.start)) {
            return Ok(());
        }
        let (number, mut members) = (self.inputs.archives.next_idx(), Vec::new());
        for (index, member) in listed.into_iter().enumerate() {
            let opened = if let Some(range) = place(&member) {
                Opened {
                    slice: Slice { file: whole.file.clone(), range },
                    start: member.start.into(),
                }
            } else {
                let opened = self.open(&beside(path, path_of(&member.name)))?;
                self.list_objects(&opened.slice.file, [opened.slice.range.clone()]);
                opened
            };
            let names = |naming: Naming| {
                let name = format!("{}({})", path.display(), path_of(&member.name).display());
                (naming.id(path, &member, index, &opened.slice.file.path), name)
            };
            let bitcode = self.add_object(&opened, Some(number), || names(naming))?;
            if is_thin && naming == Naming::CoffWholeArchive {
                // The release is not known yet, so it is listed under both names.
                self.add_object(&opened, Some(number), || names(Naming::AsListed))?;
            }
            members.push(Member { name: member.name, slice: opened.slice, bitcode });
        }
        if members.iter().any(|member| member.bitcode.is_some()) {
            self.inputs.archives.push(Archive { path: path.clone(), is_thin, members });
        }
        Ok(())
    }
}

/// For so many files, each of which takes a few system calls.
pub fn threads_for(files: usize) -> usize {
    const WORTH_A_THREAD: usize = 256;
    if files < 2 * WORTH_A_THREAD { 1 } else { threads::cores().min(files / WORTH_A_THREAD) }
}

/// Several runs of lld read each input. A pipe would serve only the first, and none of them has
/// relto's standard input.
pub fn rereadable(path: &Path) -> Result<Stamped> {
    ensure!(!files::is_standard_input(path), "{} is standard input", path.display());
    Stamped::now(path)
}

/// Unlike `Path::with_file_name`, this keeps the folder as it is spelt.
pub fn beside(file: &Path, name: &Path) -> PathBuf {
    let mut folder = file.as_os_str().as_encoded_bytes();
    folder = &folder[..memchr::memrchr(b'/', folder).map_or(0, |slash| slash + 1)];
    while folder.ends_with(b"//") {
        folder = &folder[..folder.len() - 1];
    }
    path_of(folder).join(name)
}

/// Where in an object compiled with `-ffat-lto-objects` its bitcode is.
fn elf_payload(slice: &Slice) -> Result<Option<Range<u64>>> {
    const TYPE: Range<u64> = 16..18;
    let start = slice.range.start;
    if slice.size() < TYPE.end {
        return Ok(None);
    }
    // Shared libraries are not worth reading.
    let kind =
        Slice { file: slice.file.clone(), range: start + TYPE.start..start + TYPE.end }.read()?;
    let bytes = if kind == [1, 0] || kind == [0, 1] { slice.read()? } else { Vec::new() };
    let sections = Elf::parse(&bytes).map(|elf| elf.sections).unwrap_or_default();
    let payload = sections
        .into_iter()
        .find(|section| section.name == b".llvm.lto" && !section.range.is_empty());
    Ok(payload.map(|section| section.range.start as u64..section.range.end as u64))
}
