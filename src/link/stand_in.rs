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

use super::Link;
use crate::lld::archive::{self, Content};
use crate::lld::command::CommandLine;
use crate::lld::inputs::{Archive, Bitcode, ScriptFile, Slice};
use crate::lld::names::{Names, Patterns, thin_object};
use crate::sys::folders::{joined, path_of, tidied};
use crate::sys::threads;

pub struct StandIns {
    /// The link's own, with stand-ins in place of archives.
    pub command: CommandLine,
    pub remaps: Vec<OsString>,
    /// For each bitcode file, the path by which lld will know it, unless it extracts it.
    pub seen: Vec<Option<PathBuf>>,
    pub names: Names,
    pub patterns: Patterns,
    /// How many bitcode files had to be copied.
    pub extracted: usize,
}

/// The option that makes lld read `to` in place of `from`.
pub fn remap(from: &Path, to: &Path) -> Result<OsString> {
    ensure!(
        !to.as_os_str().as_bytes().contains(&b'='),
        "lld cannot be pointed at {}",
        to.display()
    );
    let from = from.as_os_str().as_bytes();
    let is_glob = from.iter().any(|byte| b"?*[=".contains(byte));
    let pattern = from.iter().flat_map(|&byte| match byte {
        // The option has no way to spell this one.
        b'=' => vec![b'?'],
        b'?' | b'*' | b'[' | b'{' | b'\\' if is_glob => vec![b'\\', byte],
        _ => vec![byte],
    });
    Ok(joined(joined("--remap-inputs=", path_of(&pattern.collect::<Vec<_>>())), joined("=", to)))
}

impl StandIns {
    pub fn new(link: &Link) -> Result<Self> {
        let files = &link.inputs.bitcode;
        let as_given = |file: &Bitcode| match file.archive {
            _ if file.is_embedded => None,
            Some(_) => Some(tidied(&file.slice.file.path)),
            None => Some(file.slice.file.path.clone()),
        };
        let mut stand_ins = Self {
            command: link.command.clone(),
            remaps: Vec::new(),
            seen: files.iter().map(as_given).collect(),
            names: Names::default(),
            patterns: Patterns::new(&link.inputs.script_patterns),
            extracted: 0,
        };
        let mut archives = vec![None; link.inputs.archives.len()];
        // Each of these would show a stand-in's name in a way that cannot be undone.
        if !link.command.has("save-temps warn-backrefs-exclude") {
            stand_ins.add_archives(link, &mut archives)?;
            stand_ins.add_fat_objects(link)?;
        }
        for script in &link.inputs.scripts {
            if script.inputs.iter().any(|input| input.archive.is_some()) {
                stand_ins.add_script(link, script, &archives)?;
            }
        }
        Ok(stand_ins)
    }

    /// Notes in `stand_ins` each one that it makes.
    fn add_archives(&mut self, link: &Link, stand_ins: &mut [Option<PathBuf>]) -> Result<()> {
        let files = &link.inputs.bitcode;
        // A file that is in two thin archives, or also given alone, would go by one name for both.
        let shared: HashSet<usize> =
            self.by_path().into_values().filter(|files| files.len() > 1).flatten().collect();
        for (number, archive) in link.inputs.archives.iter().enumerate() {
            let needs_one = archive
                .members
                .iter()
                .filter_map(|member| member.bitcode)
                .any(|file| files[file].is_embedded || shared.contains(&file));
            if needs_one {
                stand_ins[number] =
                    self.add_archive(link, archive, &link.folder(&format!("archive{number}"))?)?;
            }
        }
        Ok(())
    }

    fn add_fat_objects(&mut self, link: &Link) -> Result<()> {
        let files = &link.inputs.bitcode;
        for (number, file) in
            files.iter().enumerate().filter(|(_, file)| file.is_embedded && file.archive.is_none())
        {
            let real = &file.slice.file.path;
            let copy =
                link.folder(&format!("fat{number}"))?.join(real.file_name().unwrap_or_default());
            if !self.is_told_apart(link, &file.id, &copy) {
                self.extracted += usize::from(place_copy(link, &file.slice, &copy)?);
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
        link: &Link,
        script: &ScriptFile,
        archives: &[Option<PathBuf>],
    ) -> Result<()> {
        let (real, mut text) = (&script.slice.file.path, script.slice.read()?);
        ensure!(
            script.is_static.is_some(),
            "{} is read both with and without -Bstatic",
            real.display()
        );
        for input in script.inputs.iter().rev() {
            let stand_in = input.archive.and_then(|archive| archives[archive].as_ref());
            if let Some(path) = stand_in.or(input.depends_on_place.then_some(&input.path)) {
                let name = path.as_os_str().as_bytes();
                ensure!(!name.contains(&b'"'), "a script cannot name {}", path.display());
                text.splice(input.word.clone(), [b"\"", name, b"\""].concat());
            }
        }
        let copy = link.folder("script")?.join("relto-script");
        super::write(&copy, &text)?;
        self.remaps.push(remap(real, &copy)?);
        self.names.add(copy, real);
        Ok(())
    }

    /// Whether a linker script would treat the module's object differently under the name `seen`.
    pub fn is_told_apart(&self, link: &Link, id: &OsStr, seen: &Path) -> bool {
        let output = link.command.output();
        !link.inputs.script_patterns.is_empty()
            && self
                .patterns
                .tell_apart(thin_object(id, output), thin_object(seen.as_os_str(), output))
    }

    fn add_archive(
        &mut self,
        link: &Link,
        archive: &Archive,
        folder: &Path,
    ) -> Result<Option<PathBuf>> {
        let files = &link.inputs.bitcode;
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
                Some(file) => self.is_told_apart(link, &files[file].id, &folder.join(name)),
                None => self.patterns.tell_apart(
                    in_script(&archive.path, path_of(&member.name)),
                    in_script(&stand_in, name),
                ),
            });
        if is_told_apart {
            return Ok(None);
        }
        if needs_copies {
            self.write_with_copies(link, archive, &names, &stand_in)?;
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
        link: &Link,
        archive: &Archive,
        names: &[PathBuf],
        stand_in: &Path,
    ) -> Result<()> {
        let slice = |number: usize| {
            archive.members[number]
                .bitcode
                .map_or(&archive.members[number].slice, |file| &link.inputs.bitcode[file].slice)
        };
        let place = |number: usize| {
            place_copy(link, slice(number), &stand_in.with_file_name(&names[number]))
        };
        let are_new: Vec<bool> =
            threads::map::<_, Result<_>>(link.resources.local_jobs, names.len(), place)?;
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
    pub fn by_path(&self) -> HashMap<String, Vec<usize>> {
        let mut by_path: HashMap<String, Vec<usize>> = HashMap::default();
        for (file, seen) in self.seen.iter().enumerate() {
            seen.iter().for_each(|seen| {
                by_path.entry(seen.to_string_lossy().into()).or_default().push(file)
            });
        }
        by_path
    }
}

/// Makes `path` a file with the slice's content. Returns whether that had to be written anywhere.
fn place_copy(link: &Link, slice: &Slice, path: &Path) -> Result<bool> {
    let bytes = slice.read()?;
    fs::create_dir_all(crate::sys::folders::folder_of(path))?;
    let linked = link.resources.cache.copy_of(&bytes).and_then(|(copy, is_new)| {
        fs::hard_link(&copy, path)
            .or_else(|_| std::os::unix::fs::symlink(&copy, path))
            .ok()
            .map(|()| is_new)
    });
    linked.map_or_else(|| Ok(fs::write(path, bytes).map(|()| true)?), Ok)
}
