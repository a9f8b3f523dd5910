//! Finds the files that a link may read, and the bitcode among them.
//!
//! This follows `LinkerDriver::createFiles` (`lld/ELF/Driver.cpp`) but never replaces it. If lld
//! turns up a module that is not found here, the link goes to plain lld.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use relto_base::os::files;
use relto_base::os::stamp::Stamped;
use relto_base::paths::{joined, path_of, tidied};
use relto_base::threads;
use relto_bitcode::file::{self, is_bitcode};
use relto_bitcode::header::ModuleHeader;
use relto_lto::elf::Elf;
use relto_lto::thin::module::FileId;

use super::archive;
use super::command::CommandLine;
use super::options::{Effect, Opt};
use super::script::{Mention, Script};
use super::search::Search;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const LARGEST_SCRIPT: u64 = 64 << 20;
const DEEPEST_SCRIPT: usize = 32;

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
    /// lld's own identifier: a path, or `ARCHIVE(MEMBER at OFFSET)`.
    pub id: OsString,
    /// As diagnostics name it.
    pub name: String,
    pub slice: Slice,
    /// Whether it is only part of its file: an archive's member or a FatLTO object's section.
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
    /// The arguments that name it; `None` for each time that a script does.
    pub named_by: Vec<Option<usize>>,
}

pub struct ScriptFile {
    pub slice: Slice,
    pub inputs: Vec<ScriptInput>,
    /// Whether its `-l` names mean archives; `None` if the link reads it both ways.
    pub is_static: Option<bool>,
}

/// A file that a script names in `INPUT` or `GROUP`.
pub struct ScriptInput {
    /// Where in the script.
    pub word: Range<usize>,
    pub path: PathBuf,
    /// Whether the word would mean another file if the script were elsewhere.
    pub depends_on_place: bool,
    pub archive: Option<ArchiveId>,
}

#[derive(Default)]
pub struct Inputs {
    pub bitcode: IndexVec<FileId, Bitcode>,
    pub archives: IndexVec<ArchiveId, Archive>,
    pub scripts: Vec<ScriptFile>,
    pub files: Vec<Stamped>,
    /// Where lld will look for a file, and find none.
    pub absent: Vec<PathBuf>,
    /// Where it looks for libraries.
    pub folders: Vec<PathBuf>,
    /// Why lld may read or write files that are not known here.
    pub doubt: Option<String>,
    /// Words of linker scripts that may be matched against the names of inputs.
    pub script_patterns: Vec<String>,
    /// What could not be examined. lld will most likely refuse it too.
    pub problem: Option<anyhow::Error>,
}

impl Inputs {
    pub fn find(command: &CommandLine) -> Self {
        let mut finder = Finder {
            inputs: Self::default(),
            seen: HashMap::default(),
            peeked: peek_at_inputs(command),
            search: Search::new(command),
            takes_fat: command.is_on(Opt::FatLtoObjects),
            has_sections: false,
            depth: 0,
        };
        let (mut states, mut is_binary) = (Vec::new(), false);
        for (index, arg) in command.args.iter().enumerate() {
            let mut found = Ok(());
            match arg.option {
                Opt::Input if !is_binary => found = finder.add(arg.text().as_ref(), Some(index)),
                Opt::Library if !is_binary => found = finder.add_library(arg.text(), Some(index)),
                Opt::Script | Opt::DefaultScript => {
                    found = finder.add_named_script(arg.text().as_ref())
                }
                Opt::Input => found = finder.add_side_input(arg.text().as_ref()),
                option if option.effect() == Effect::SideInput => {
                    found = finder.add_side_input(arg.text().as_ref())
                }
                Opt::Format => is_binary = arg.text() == "binary",
                Opt::Bstatic | Opt::Omagic | Opt::Nmagic => finder.search.is_static = true,
                Opt::Bdynamic => finder.search.is_static = command.has(Opt::Relocatable),
                Opt::PushState => states.push(finder.search.is_static),
                Opt::PopState => finder.search.is_static = states.pop().unwrap_or_default(),
                _ => {}
            }
            finder.inputs.problem = finder.inputs.problem.take().or(found.err());
        }
        let patterns = &mut finder.inputs.script_patterns;
        if !command.has(Opt::Output) && patterns.iter().any(|word| word == "OUTPUT") {
            finder.inputs.doubt = Some("a linker script names the output".into());
        }
        if finder.inputs.scripts.iter().any(|script| script.is_static.is_none()) {
            finder.inputs.doubt = Some("a linker script is read in two ways".into());
        }
        patterns.retain(|_| finder.has_sections);
        patterns.sort_unstable();
        patterns.dedup();
        finder.inputs.folders = finder.search.folders();
        finder.inputs.absent = finder.search.absent;
        finder.inputs.absent.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        finder.inputs.absent.dedup();
        finder.inputs
    }

    /// Where a new file would hide a library from `#pragma comment(lib)`. Nothing tells that lld
    /// has followed one to a library which the arguments name as well.
    pub fn shadows(&self) -> Vec<PathBuf> {
        let is_library = |path: &&Path| {
            let path = path.as_os_str().as_encoded_bytes();
            path.ends_with(b".a") || path.ends_with(b".so")
        };
        let folders: Vec<_> = self.folders.iter().map(|folder| tidied(folder)).collect();
        let known: HashSet<_> = self.absent.iter().map(|path| path.as_os_str()).collect();
        let mut shadows = Vec::new();
        for library in self.files.iter().map(|file| file.path.as_path()).filter(is_library) {
            let (Some(home), Some(name)) = (library.parent().map(tidied), library.file_name())
            else {
                continue;
            };
            let count = folders.iter().position(|folder| *folder == home).map_or(0, |at| at + 1);
            for folder in &self.folders[..count] {
                shadows.extend(["so", "a"].map(|end| folder.join(name).with_extension(end)));
            }
        }
        shadows.retain(|path| !known.contains(path.as_os_str()) && !path.exists());
        shadows
    }
}

/// A file with its first bytes.
type Peek = (Stamped, Vec<u8>);

fn peek(path: &Path) -> Result<Peek> {
    // Opening a pipe would wake its writer, so the stamp comes first.
    let stamped = rereadable(path)?;
    let mut start = vec![0; (stamped.stamp.size() as usize).min(archive::MAGIC.len())];
    let read = File::open(path).and_then(|file| file.read_exact_at(&mut start, 0));
    read.with_context(|| format!("cannot open {}", path.display()))?;
    Ok((stamped, start))
}

/// By argument. System calls are most of the work of finding thousands of objects.
fn peek_at_inputs(command: &CommandLine) -> Vec<Option<Peek>> {
    const WORTH_A_THREAD: usize = 256;
    let shares = command.args.len() / WORTH_A_THREAD;
    let threads = if shares > 1 { threads::cores().min(shares) } else { 1 };
    threads::map(threads, command.args.len(), |index| {
        let arg = &command.args[index];
        (arg.option == Opt::Input).then(|| peek(arg.text().as_ref()).ok()).flatten()
    })
}

struct Finder {
    inputs: Inputs,
    /// By spelling.
    seen: HashMap<OsString, Option<ArchiveId>>,
    peeked: Vec<Option<Peek>>,
    search: Search,
    takes_fat: bool,
    has_sections: bool,
    depth: usize,
}

impl Finder {
    fn add_library(&mut self, name: &OsStr, arg: Option<usize>) -> Result<()> {
        let path = self.search.library(name)?;
        self.add(&path, arg)
    }

    /// A missing one is for lld to judge.
    fn add_side_input(&mut self, path: &Path) -> Result<()> {
        let path = self.search.here_or_in_folders(path);
        if path.exists() && path != Path::new("/dev/null") {
            self.inputs.files.push(rereadable(&path)?);
        }
        Ok(())
    }

    fn add_named_script(&mut self, path: &Path) -> Result<()> {
        let path = self.search.here_or_in_folders(path);
        self.add(&path, None)
    }

    fn add(&mut self, path: &Path, arg: Option<usize>) -> Result<()> {
        if let Some(&archive) = self.seen.get(path.as_os_str()) {
            for script in
                self.inputs.scripts.iter_mut().filter(|script| script.slice.file.path == path)
            {
                script.is_static.take_if(|is_static| *is_static != self.search.is_static);
            }
            archive
                .into_iter()
                .for_each(|archive| self.inputs.archives[archive].named_by.push(arg));
            return Ok(());
        }
        self.seen.insert(path.into(), None);
        let peeked = arg.and_then(|arg| self.peeked[arg].take());
        let (slice, start) = self.note(peeked.map_or_else(|| peek(path), Ok)?);
        let added = if start == archive::MAGIC || start == archive::THIN_MAGIC {
            self.add_archive(slice, start == archive::THIN_MAGIC, arg)
        } else if is_bitcode(&start) || start.starts_with(ELF_MAGIC) {
            self.add_object(&slice, &start, None).map(drop)
        } else {
            self.add_script(&slice)
        };
        added.with_context(|| path.display().to_string())
    }

    fn note(&mut self, (stamped, start): Peek) -> (Slice, Vec<u8>) {
        self.inputs.files.push(stamped.clone());
        (Slice { range: 0..stamped.stamp.size(), file: stamped }, start)
    }

    /// `None` if it has no bitcode.
    fn add_object(
        &mut self,
        slice: &Slice,
        start: &[u8],
        within: Option<(&Path, &archive::Member)>,
    ) -> Result<Option<FileId>> {
        let range = if is_bitcode(start) {
            Some(slice.range.clone())
        } else if self.takes_fat && start.starts_with(ELF_MAGIC) {
            fat_payload(slice)?
        } else {
            None
        };
        let Some(range) = range else { return Ok(None) };
        let path = &slice.file.path;
        let (id, name) = within.map_or_else(
            || (path.into(), path.display().to_string()),
            |(archive, member)| {
                (
                    member_id(archive, member),
                    format!("{}({})", archive.display(), path_of(&member.name).display()),
                )
            },
        );
        let file = self.inputs.bitcode.push(Bitcode {
            id,
            name,
            is_embedded: range.start > 0,
            slice: Slice { file: slice.file.clone(), range },
            archive: within.map(|_| self.inputs.archives.next_idx()),
        });
        Ok(Some(file))
    }

    fn add_archive(&mut self, whole: Slice, is_thin: bool, arg: Option<usize>) -> Result<()> {
        let (path, mut members) = (whole.file.path.clone(), Vec::new());
        let file = File::open(&path)?;
        let listed =
            archive::members(whole.size(), is_thin, |buffer, at| file.read_exact_at(buffer, at))?;
        if !is_thin && !self.takes_fat && !listed.iter().any(|member| is_bitcode(&member.start)) {
            return Ok(());
        }
        for member in listed {
            let (slice, start) = match member.content.clone() {
                Some(range) => (Slice { file: whole.file.clone(), range }, member.start.to_vec()),
                None => self.note(peek(&path.with_file_name(path_of(&member.name)))?),
            };
            let bitcode = self.add_object(&slice, &start, Some((&path, &member)))?;
            members.push(Member { name: member.name, slice, bitcode });
        }
        if members.iter().any(|member| member.bitcode.is_some()) {
            self.seen.insert(path.clone().into(), Some(self.inputs.archives.next_idx()));
            self.inputs.archives.push(Archive { path, is_thin, members, named_by: vec![arg] });
        }
        Ok(())
    }

    fn add_script(&mut self, slice: &Slice) -> Result<()> {
        ensure!(
            slice.size() <= LARGEST_SCRIPT,
            "it is no object, and too large for a linker script"
        );
        ensure!(self.depth < DEEPEST_SCRIPT, "linker scripts are nested too deeply");
        let text = slice.read()?;
        let script = Script::parse(&text);
        self.has_sections |= script.patterns.iter().any(|word| word.ends_with(b"SECTIONS"));
        self.inputs
            .script_patterns
            .extend(script.patterns.iter().map(|word| String::from_utf8_lossy(word).into_owned()));
        let number = self.inputs.scripts.len();
        self.inputs.scripts.push(ScriptFile {
            slice: slice.clone(),
            inputs: Vec::new(),
            is_static: Some(self.search.is_static),
        });
        self.depth += 1;
        let added = script.mentions.iter().try_for_each(|mention| match *mention {
            Mention::Input(name) => self.add_from_script(name, &text, number),
            Mention::Script(name) => self.add_named_script(path_of(name)),
            Mention::SearchFolder(name) => {
                self.search.add_script_folder(path_of(name));
                Ok(())
            }
        });
        self.depth -= 1;
        added
    }

    fn add_from_script(&mut self, name: &[u8], text: &[u8], script: usize) -> Result<()> {
        let (path, depends_on_place) =
            self.search.script_input(name, &self.inputs.scripts[script].slice.file.path)?;
        self.add(&path, None)?;
        let start = name.as_ptr().addr() - text.as_ptr().addr();
        let is_quoted =
            text[..start].ends_with(b"\"") && text[start + name.len()..].starts_with(b"\"");
        let word = start - usize::from(is_quoted)..start + name.len() + usize::from(is_quoted);
        let archive = self.seen.get(path.as_os_str()).copied().flatten();
        self.inputs.scripts[script].inputs.push(ScriptInput {
            word,
            path,
            depends_on_place,
            archive,
        });
        Ok(())
    }
}

/// Several runs of lld read each input. A pipe would serve only the first, and none of them has
/// relto's standard input.
pub fn rereadable(path: &Path) -> Result<Stamped> {
    ensure!(!files::is_standard_input(path), "{} is standard input", path.display());
    Stamped::now(path)
}

/// lld's identifier for a member's module.
pub fn member_id(archive: &Path, member: &archive::Member) -> OsString {
    let start = joined(joined(archive, "("), path_of(&member.name).file_name().unwrap_or_default());
    joined(start, format!(" at {})", member.header))
}

/// Where an object compiled with `-ffat-lto-objects` keeps its bitcode.
fn fat_payload(slice: &Slice) -> Result<Option<Range<u64>>> {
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
    Ok(payload.map(|section| start + section.range.start as u64..start + section.range.end as u64))
}
