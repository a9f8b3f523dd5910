//! Reads what `writeDependencyFile` (`lld/ELF/Driver.cpp`) wrote.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use foldhash::HashSet;
use relto_base::os::stamp::Stamped;
use relto_base::paths::{path_of, tidied};

/// The files in `makefile` that are not among `known`.
pub fn unknown(makefile: &[u8], known: &[Stamped]) -> impl Iterator<Item = PathBuf> {
    // Most names are listed as they were spelt, and comparing bytes is much the quickest.
    let mut rest: HashSet<&[u8]> = prerequisites(makefile).collect();
    let respelt = known.iter().filter(|file| !rest.remove(file.path.as_os_str().as_bytes()));
    let respelt: HashSet<PathBuf> = respelt.map(|file| tidied(&file.path)).collect();
    rest.into_iter().map(unescaped).filter(move |path| !respelt.contains(path))
}

/// Each has a line of its own, after the target's and before the first empty one.
fn prerequisites(makefile: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let lines = memchr::memchr_iter(b'\n', makefile)
        .map(move |end| &makefile[std::mem::replace(&mut start, end + 1)..end]);
    lines.skip(1).take_while(|line| !line.is_empty()).map(|line| {
        let line = line.strip_prefix(b" ").unwrap_or(line);
        line.strip_suffix(b" \\").unwrap_or(line)
    })
}

fn unescaped(name: &[u8]) -> PathBuf {
    let (mut rest, mut path) = (name, Vec::new());
    while let [b'\\', byte @ (b' ' | b'#'), tail @ ..]
    | [b'$', byte @ b'$', tail @ ..]
    | [byte, tail @ ..] = rest
    {
        path.push(*byte);
        rest = tail;
    }
    path_of(&path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_known_however_lld_spells_them() {
        let stamp = Stamped::now(&std::env::current_exe().unwrap()).unwrap().stamp;
        let known = ["a.o", "./x/../b c#$.o"].map(|path| Stamped { path: path.into(), stamp });
        let makefile = b"out: \\\n a.o \\\n b\\ c\\#$$.o \\\n new\\ one.a\n\na.o:\n";
        assert_eq!(unknown(makefile, &known).collect::<Vec<_>>(), [path_of(b"new one.a")]);
    }
}
