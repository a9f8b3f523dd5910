//! The inputs of a COFF link, as `LinkerDriver::findFile` and `findLib` (`lld/COFF/Driver.cpp`) find
//! them, after `searchLibrary` (`lld/MinGW/Driver.cpp`) for MinGW.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use relto_base::env::variable;
use relto_base::paths::{joined, path_of};
use relto_base::threads;

use super::collector::{Collector, Objects, beside, threads_for};
use super::found::{Bitcode, Inputs};
use super::members::Naming;
use super::window::Window;
use crate::coff::Requests;
use crate::command::{Arg, CommandLine};
use crate::flavour::Flavour;
use crate::options::{Effect, Opt};

pub fn find(command: &CommandLine, collector: &mut Collector) {
    let mut folders: Vec<_> =
        command.args.iter().filter(|arg| arg.option == Opt::LibraryPath).collect();
    folders.sort_by_key(|arg| !arg.is_forwarded);
    let is_mingw = command.flavour == Flavour::MinGw || command.has(Opt::MinGwMode);
    let heeds_lib = !is_mingw && !command.has_any([Opt::IgnoreEnvironment, Opt::Sysroot]);
    let lib = variable("LIB").filter(|_| heeds_lib).unwrap_or_default();
    let lib = lib.as_bytes().split(|&byte| byte == b';').filter(|folder| !folder.is_empty());
    let takes_defaults = !command.has(Opt::NoDefaultLibraries);
    collector.objects = (takes_defaults || command.records_itself()).then(Vec::new);
    let mut finder = Finder {
        command,
        collector,
        folders: folders.iter().map(|arg| arg.text().into()).collect(),
        last_folders: lib.map(|folder| path_of(folder).into()).collect(),
        is_mingw,
        takes_defaults,
        requested: HashSet::default(),
    };
    finder.add_arguments();
    finder.follow_requests();
    if command.has(Opt::VfsOverlay) {
        collector.doubt("an overlay renames files");
    }
    collector.note(check_identifiers(&collector.inputs));
}

/// COFF's driver runs the parts of one together, or leaves the folder out.
fn check_identifiers(inputs: &Inputs) -> Result<()> {
    let mut places = HashMap::default();
    for Bitcode { id, slice, .. } in &inputs.bitcode {
        let place = (slice.file.stamp, slice.range.start);
        ensure!(
            *places.entry(id).or_insert(place) == place,
            "two modules are called {}",
            id.display()
        );
    }
    Ok(())
}

struct Finder<'a, 'c> {
    command: &'a CommandLine,
    collector: &'a mut Collector<'c>,
    folders: Vec<PathBuf>,
    /// They come after lld's own.
    last_folders: Vec<PathBuf>,
    is_mingw: bool,
    takes_defaults: bool,
    requested: HashSet<PathBuf>,
}

impl Finder<'_, '_> {
    fn add_arguments(&mut self) {
        let (command, mut paths) = (self.command, Vec::new());
        let (mut is_whole, mut is_static) = (false, false);
        for arg in &command.args {
            let mut found = Ok(());
            match arg.option {
                Opt::Input | Opt::WholeInput | Opt::Library => {
                    let is_whole = is_whole && !arg.is_forwarded || arg.option == Opt::WholeInput;
                    found = (self.input(arg, is_static))
                        .map(|path| paths.extend(path.map(|path| (path, is_whole))));
                }
                Opt::PdbStream => {
                    let file = arg.text().as_bytes().splitn(2, |&byte| byte == b'=').nth(1);
                    found = self.collector.add_side_input(path_of(file.unwrap_or_default()));
                }
                option if option.effect() == Effect::SideInput => {
                    found = self.collector.add_side_input(arg.text().as_ref());
                }
                Opt::WholeArchive if !self.is_of_coff(arg) => is_whole = true,
                Opt::NoWholeArchive => is_whole = false,
                Opt::Bstatic => is_static = true,
                Opt::Bdynamic => is_static = false,
                _ => {}
            }
            self.collector.note(found);
        }
        let mut switches = command.args.iter().filter(|arg| arg.option == Opt::WholeArchive);
        let are_all_whole = switches.any(|arg| self.is_of_coff(arg));
        // An archive is read whole if any of its spellings asks for that.
        let real = |path: &Path| fs::canonicalize(path).ok();
        let whole = paths.iter().filter(|(_, is_whole)| *is_whole);
        let whole: HashSet<_> = whole.filter_map(|(path, _)| real(path)).collect();
        for (path, _) in paths {
            let is_whole = are_all_whole
                || !whole.is_empty() && real(&path).is_some_and(|real| whole.contains(&real));
            self.add(&path, if is_whole { Naming::CoffWholeArchive } else { Naming::Coff });
        }
        command.values(Opt::DefaultLibrary).for_each(|name| self.add_default(name.as_ref()));
    }

    fn is_of_coff(&self, arg: &Arg) -> bool {
        self.command.flavour == Flavour::Coff || arg.is_forwarded
    }

    fn add(&mut self, path: &Path, naming: Naming) {
        let added = self.collector.add(path, naming);
        self.collector.note(added.map(drop));
    }

    /// `None` if only lld can find it.
    fn input(&mut self, arg: &Arg, is_static: bool) -> Result<Option<PathBuf>> {
        let name = Path::new(arg.text());
        if arg.option == Opt::Library {
            let folders = self.command.args.iter();
            let folders = folders.filter(|arg| arg.option == Opt::LibraryPath && !arg.is_forwarded);
            let folders: Vec<_> = folders.map(|arg| arg.text().into()).collect();
            let names = self.library_names(arg.text(), is_static);
            let path = self.collector.misses.first_in(&folders, &names);
            return path.map(Some).with_context(|| format!("cannot find -l{}", name.display()));
        }
        // A missing one may be an option that relto does not know.
        let path = if name.is_absolute() { Some(name.into()) } else { self.file(name) };
        if path.is_none() {
            self.collector.doubt(format!("only lld can find {}", name.display()));
        }
        Ok(path)
    }

    fn library_names(&self, name: &OsStr, is_static: bool) -> Vec<OsString> {
        if let Some(file) = name.as_bytes().strip_prefix(b":") {
            return vec![path_of(file).into()];
        }
        let (lib, bare) = (OsStr::new("lib"), OsStr::new(""));
        let of_dll = self.command.last(Opt::DllSearchPrefix).map_or(lib, Arg::text);
        let forms = [
            (lib, ".dll.a"),
            (bare, ".dll.a"),
            (lib, ".a"),
            (bare, ".lib"),
            (of_dll, ".dll"),
            (bare, ".dll"),
        ];
        let forms = if is_static { &forms[2..4] } else { &forms };
        forms.iter().map(|(start, end)| joined(joined(start, name), end)).collect()
    }

    fn file(&mut self, name: &Path) -> Option<PathBuf> {
        if self.collector.exists(name) {
            return Some(name.into());
        }
        if name.is_absolute() {
            return None;
        }
        let names = [name.into(), PathBuf::from(joined(name, ".obj"))];
        let names = &names[..if has_dot(name) { 1 } else { 2 }];
        let Collector { misses, inputs, .. } = self.collector;
        let found = misses.first_in(&[PathBuf::new()], &names[1..]);
        found.or_else(|| misses.first_in(&self.folders, names)).or_else(|| {
            inputs.sought_beside_lld.extend(names.iter().filter(|_| !self.is_mingw).cloned());
            misses.first_in(&self.last_folders, names)
        })
    }

    fn add_default(&mut self, name: &Path) {
        if !self.takes_defaults || !self.requested.insert(name.into()) {
            return;
        }
        let name = library_file(name);
        let mut path = self.file(&name);
        // lld cannot tell a file in the working folder from one that it did not find.
        let is_bare = !name.as_os_str().as_bytes().iter().any(|byte| b"/\\".contains(byte));
        if self.is_mingw && is_bare && path.as_ref().is_none_or(|path| *path == name) {
            path = self.file(joined("lib", name.with_extension("a")).as_ref());
        }
        let mut refused = self.command.values(Opt::NoDefaultLibrary).map(Path::new);
        let is_name = |other: &Path| library_file(other).as_os_str().eq_ignore_ascii_case(&name);
        match path {
            Some(path) => self.add(&path, Naming::Coff),
            None if self.is_mingw || refused.any(is_name) => {}
            // It may be in a Visual Studio or an SDK that lld has detected.
            None => self.collector.doubt(format!("only lld can find {}", name.display())),
        }
    }

    /// Those of every member count, since only lld knows which it will take.
    fn follow_requests(&mut self) {
        let wants_types = self.command.records_itself();
        // Such a link is never replayed, and native libraries seldom lead to bitcode.
        let skips_native_libraries = self.command.records_time();
        if skips_native_libraries {
            self.collector.doubt("the output records the time");
        }
        while let Some(mut files) = self.collector.objects.take_if(|files| !files.is_empty()) {
            self.collector.objects = Some(Vec::new());
            let archives = &self.collector.inputs.archives;
            files.retain(|objects| {
                !skips_native_libraries
                    || objects.ranges.len() == 1
                    || archives.iter().any(|archive| archive.path == objects.file.path)
            });
            let read = |at: usize| requests_of(&files[at], wants_types);
            let requests: Vec<_> = threads::map(threads_for(files.len()), files.len(), read);
            for (Objects { file, .. }, requests) in files.iter().zip(requests) {
                match requests {
                    Ok(all) => all.into_iter().for_each(|one| self.follow(one, &file.path)),
                    Err(error) => self.collector.doubt(format!("{}: {error}", file.path.display())),
                }
            }
        }
    }

    fn follow(&mut self, requests: Requests, file: &Path) {
        requests.libraries.iter().for_each(|name| self.add_default(name));
        let Some(server) = requests.type_server else { return };
        let name = server.as_os_str().as_bytes().rsplit(|byte| b"/\\:".contains(byte)).next();
        let name = path_of(name.unwrap_or_default());
        // lld takes the archive's folder for a member, even of a thin one.
        let archives = self.collector.inputs.archives.iter().filter(|archive| archive.is_thin);
        let near =
            archives.map(|archive| archive.path.as_path()).chain([file, self.command.output()]);
        let places: Vec<_> = near.map(|near| beside(near, name)).collect();
        for place in places.into_iter().chain([server.clone()]) {
            if self.requested.insert(place.clone()) {
                let added = self.collector.add_side_input(&place);
                self.collector.note(added);
            }
        }
    }
}

fn requests_of(objects: &Objects, wants_types: bool) -> Result<Vec<Requests>> {
    let mut window = Window::open(&objects.file)?;
    let of_one = |object: &std::ops::Range<u64>| {
        let mut read = |range| window.get(object, range).map(Vec::from);
        Requests::of(object.end - object.start, &mut read, wants_types)
    };
    objects.ranges.iter().map(of_one).collect()
}

fn library_file(name: &Path) -> PathBuf {
    if has_dot(name) { name.into() } else { joined(name, ".lib").into() }
}

fn has_dot(name: &Path) -> bool {
    name.as_os_str().as_bytes().contains(&b'.')
}
