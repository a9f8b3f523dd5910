//! Keeps lld from extracting archive members and FatLTO payloads that no back end will read.
//!
//! For a distributor, lld writes out every one that it links, except members of thin archives. It
//! asks the path it was given whether an archive is thin, but reads the one that path is remapped
//! to. So an empty thin archive, remapped to the real one, stops it at no cost. Members then go by
//! their names alone. Where those repeat, or lld must unwrap them, the stand-in is a real thin
//! archive of copies that the cache keeps from link to link.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use index_vec::{IndexSlice, IndexVec, index_vec};
use relto_base::os::files;
use relto_base::paths::{joined, path_of, tidied};
use relto_base::threads;
use relto_lto::thin::module::FileId;

use crate::archive::{self, Content};
use crate::command::CommandLine;
use crate::error::Obstacle;
use crate::inputs::{Archive, ArchiveId, Bitcode, Inputs, ScriptFile, Slice};
use crate::linker::Linker;
use crate::names::{Names, Patterns, thin_object};
use crate::options::Opt;
use crate::remap::remap;
use crate::scratch::Scratch;

/// The path of a lasting file with this content, and whether it had to be written.
pub type CopyOf<'a> = &'a (dyn Fn(&[u8]) -> Option<(PathBuf, bool)> + Sync);

pub struct InputRemapping<'a> {
    inputs: &'a Inputs,
    scratch: &'a Scratch,
    copy_of: CopyOf<'a>,
    threads: usize,
    /// The link's own, with stand-ins in place of archives.
    pub command: CommandLine,
    pub remaps: Vec<OsString>,
    /// For each bitcode file, the path by which lld will know it, unless it extracts it.
    pub seen: IndexVec<FileId, Option<PathBuf>>,
    pub names: Names,
    pub patterns: Patterns,
    /// How many bitcode files had to be copied.
    pub extracted: usize,
}

impl<'a> InputRemapping<'a> {
    pub fn new(
        linker: Linker<'a>,
        inputs: &'a Inputs,
        copy_of: CopyOf<'a>,
        threads: usize,
    ) -> Result<Self> {
        let files = &inputs.bitcode;
        let as_given = |file: &Bitcode| match file.archive {
            _ if file.is_embedded => None,
            Some(_) => Some(tidied(&file.slice.file.path)),
            None => Some(file.slice.file.path.clone()),
        };
        let mut remapping = Self {
            inputs,
            scratch: linker.scratch,
            copy_of,
            threads,
            command: linker.command.clone(),
            remaps: Vec::new(),
            seen: files.iter().map(as_given).collect(),
            names: Names::default(),
            patterns: Patterns::new(&inputs.script_patterns),
            extracted: 0,
        };
        let mut archives = index_vec![None; inputs.archives.len()];
        // Each of these would show a stand-in's name in a way that cannot be undone.
        if !linker.command.has_any([Opt::SaveTemps, Opt::WarnBackrefsExclude]) {
            remapping.add_archives(&mut archives)?;
            remapping.add_fat_objects()?;
        }
        for script in &inputs.scripts {
            if script.inputs.iter().any(|input| input.archive.is_some()) {
                remapping.add_script(script, &archives)?;
            }
        }
        Ok(remapping)
    }

    /// Notes in `stand_ins` each one that it makes.
    fn add_archives(
        &mut self,
        stand_ins: &mut IndexSlice<ArchiveId, [Option<PathBuf>]>,
    ) -> Result<()> {
        let files = &self.inputs.bitcode;
        // A file that is in two thin archives, or also given alone, would go by one name for both.
        let shared: HashSet<FileId> =
            self.by_path().into_values().filter(|files| files.len() > 1).flatten().collect();
        for (number, archive) in self.inputs.archives.iter_enumerated() {
            let needs_one = archive
                .members
                .iter()
                .filter_map(|member| member.bitcode)
                .any(|file| files[file].is_embedded || shared.contains(&file));
            if needs_one {
                stand_ins[number] =
                    self.add_archive(archive, &self.scratch.folder(&format!("archive{number}"))?)?;
            }
        }
        Ok(())
    }

    fn add_fat_objects(&mut self) -> Result<()> {
        let files = &self.inputs.bitcode;
        for (number, file) in
            files.iter_enumerated().filter(|(_, file)| file.is_embedded && file.archive.is_none())
        {
            let real = &file.slice.file.path;
            let copy = self
                .scratch
                .folder(&format!("fat{number}"))?
                .join(real.file_name().unwrap_or_default());
            if !self.is_told_apart(&file.id, &copy) {
                self.extracted += usize::from(place_copy(self.copy_of, &file.slice, &copy)?);
                self.remaps.push(remap(real, &copy)?);
                self.seen[number] = Some(copy);
            }
        }
        Ok(())
    }

    /// Points lld at a copy of the script that names the stand-ins. One is needed even without them:
    /// for a distributor, lld loses the path of an archive that it found beside a script.
    fn add_script(
        &mut self,
        script: &ScriptFile,
        archives: &IndexSlice<ArchiveId, [Option<PathBuf>]>,
    ) -> Result<()> {
        let (real, mut text) = (&script.slice.file.path, script.slice.read()?);
        ensure!(
            script.is_static.is_some(),
            Obstacle(format!("{} is read both with and without -Bstatic", real.display()))
        );
        for input in script.inputs.iter().rev() {
            let stand_in = input.archive.and_then(|archive| archives[archive].as_ref());
            if let Some(path) = stand_in.or(input.depends_on_place.then_some(&input.path)) {
                let name = path.as_os_str().as_bytes();
                ensure!(
                    !name.contains(&b'"'),
                    Obstacle(format!("a script cannot name {}", path.display()))
                );
                text.splice(input.word.clone(), [b"\"", name, b"\""].concat());
            }
        }
        let copy = self.scratch.folder("script")?.join("relto-script");
        files::write(&copy, &text)?;
        self.remaps.push(remap(real, &copy)?);
        self.names.add(copy, real);
        Ok(())
    }

    /// Whether a linker script would treat the module's object differently under the name `seen`.
    pub fn is_told_apart(&self, id: &OsStr, seen: &Path) -> bool {
        let output = self.command.output();
        !self.inputs.script_patterns.is_empty()
            && self
                .patterns
                .tell_apart(thin_object(id, output), thin_object(seen.as_os_str(), output))
    }

    fn add_archive(&mut self, archive: &Archive, folder: &Path) -> Result<Option<PathBuf>> {
        let files = &self.inputs.bitcode;
        // `--exclude-libs` goes by this name.
        let stand_in = folder.join(archive.path.file_name().context("an archive has no name")?);
        let mut taken = HashSet::from_iter([stand_in.file_name().unwrap_or_default().as_bytes()]);
        let mut needs_copies =
            archive.is_thin || archive.path.as_os_str().as_bytes().contains(&b'=');
        let mut names = Vec::new();
        for (number, member) in archive.members.iter().enumerate() {
            let is_plain = !member.name.contains(&b'/')
                && !matches!(&member.name[..], b"" | b"." | b"..")
                && taken.insert(&member.name);
            needs_copies |= member
                .bitcode
                .is_some_and(|file| !is_plain || files[file].slice.range != member.slice.range);
            let file_name = path_of(&member.name).file_name().unwrap_or("member".as_ref());
            names.push(if is_plain {
                file_name.into()
            } else {
                Path::new(&format!("{number}.member")).join(file_name)
            });
        }
        let in_script = |archive: &Path, name: &Path| joined(joined(archive, ":"), name);
        let is_told_apart =
            archive.members.iter().zip(&names).any(|(member, name)| match member.bitcode {
                Some(file) => self.is_told_apart(&files[file].id, &folder.join(name)),
                None => self.patterns.tell_apart(
                    in_script(&archive.path, path_of(&member.name)),
                    in_script(&stand_in, name),
                ),
            });
        if is_told_apart {
            return Ok(None);
        }
        if needs_copies {
            self.write_with_copies(archive, &names, &stand_in)?;
        } else {
            // lld looks at no more than the magic number, but wants a header's worth of bytes.
            fs::write(&stand_in, [&archive::THIN_MAGIC[..], &[b'\n'; 60]].concat())?;
            self.remaps.push(remap(&stand_in, &archive.path)?);
        }
        for (member, name) in archive.members.iter().zip(names) {
            member.bitcode.inspect(|&file| self.seen[file] = Some(folder.join(name)));
        }
        archive
            .named_by
            .iter()
            .flatten()
            .for_each(|&arg| self.command.args[arg].words = vec![stand_in.clone().into()]);
        self.names.add(&stand_in, &archive.path);
        Ok(Some(stand_in))
    }

    fn write_with_copies(
        &mut self,
        archive: &Archive,
        names: &[PathBuf],
        stand_in: &Path,
    ) -> Result<()> {
        let (files, copy_of) = (&self.inputs.bitcode, self.copy_of);
        let slice = |number: usize| {
            archive.members[number]
                .bitcode
                .map_or(&archive.members[number].slice, |file| &files[file].slice)
        };
        let place = |number: usize| {
            place_copy(copy_of, slice(number), &stand_in.with_file_name(&names[number]))
        };
        let are_new: Vec<bool> = threads::map::<_, Result<_>>(self.threads, names.len(), place)?;
        let mut members = Vec::new();
        for (number, (member, name)) in archive.members.iter().zip(names).enumerate() {
            self.extracted += usize::from(are_new[number] && member.bitcode.is_some());
            members
                .push((name.as_os_str().as_bytes().into(), Content::Outside(slice(number).size())));
            let in_messages =
                |archive: &Path, name: &Path| joined(joined(archive, "("), joined(name, ")"));
            self.names.add(
                in_messages(stand_in, name),
                in_messages(&archive.path, path_of(&member.name)),
            );
        }
        Ok(fs::write(stand_in, archive::write(&members))?)
    }

    /// The files that lld may mean by a path in its JSON, which spells any byte that is not UTF-8 alike.
    pub fn by_path(&self) -> HashMap<String, Vec<FileId>> {
        let mut by_path: HashMap<String, Vec<FileId>> = HashMap::default();
        for (file, seen) in self.seen.iter_enumerated() {
            seen.iter().for_each(|seen| {
                by_path.entry(seen.to_string_lossy().into()).or_default().push(file)
            });
        }
        by_path
    }
}

/// Makes `path` a file with the slice's content. Returns whether that had to be written anywhere.
fn place_copy(copy_of: CopyOf, slice: &Slice, path: &Path) -> Result<bool> {
    let bytes = slice.read()?;
    fs::create_dir_all(relto_base::paths::folder_of(path))?;
    let linked = copy_of(&bytes).and_then(|(copy, is_new)| {
        fs::hard_link(&copy, path)
            .or_else(|_| std::os::unix::fs::symlink(&copy, path))
            .ok()
            .map(|()| is_new)
    });
    linked.map_or_else(|| Ok(fs::write(path, bytes).map(|()| true)?), Ok)
}
