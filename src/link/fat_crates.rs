//! Turns rustc's ThinLTO link into the Full LTO link that a crate with `lto = "fat"` asked for.
//!
//! Left to itself rustc would merge and optimise the crates, where nothing can be cached. So the
//! wrapper has it pass each crate's bitcode on, and that of the standard library is added here.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use object::{Object, ObjectSection};
use relto_base::os::files;
use relto_base::threads;
use relto_bitcode::file::{self, is_bitcode};
use relto_lld::archive::{self, Content};
use relto_lld::command::{Arg, CommandLine};
use relto_lld::options::Opt;
use relto_lld::scratch::Scratch;

/// The same link, of copies in `scratch`.
pub fn convert(command: &CommandLine, scratch: &Scratch) -> Result<CommandLine> {
    let words = |at: usize| {
        let arg: &Arg = &command.args[at];
        let copy = (arg.option == Opt::Input).then(|| copy_of(arg.text().as_ref(), scratch));
        Ok(copy.transpose()?.flatten().map_or_else(|| arg.words.clone(), |copy| vec![copy.into()]))
    };
    let words: Vec<Vec<OsString>> =
        threads::map::<_, Result<_>>(threads::cores(), command.args.len(), words)?;
    CommandLine::parse(command.flavour, words.concat())
}

/// `None` if it needs no change.
fn copy_of(path: &Path, scratch: &Scratch) -> Result<Option<PathBuf>> {
    let is_of_crate = path.extension().is_some_and(|end| end == "o" || end == "rlib");
    let (true, Some(name)) = (is_of_crate, path.file_name()) else { return Ok(None) };
    let bytes = fs::read(path)?;
    let converted = if is_bitcode(&bytes) {
        file::for_full_lto(&bytes)?
    } else if bytes.starts_with(archive::MAGIC) {
        library(&bytes, is_in_lto(path))?
    } else {
        return Ok(None);
    };
    let copy = scratch.folder("crate")?.join(name);
    files::write(&copy, &converted)?;
    Ok(Some(copy))
}

/// Whether it is a crate of the standard library whose embedded bitcode rustc's own LTO would take.
/// The code generator calls `compiler_builtins` after LTO has dropped what seemed unused.
fn is_in_lto(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    path.ancestors().nth(3).is_some_and(|folder| folder.ends_with("lib/rustlib"))
        && !name.starts_with(b"libcompiler_builtins-")
}

fn library(bytes: &[u8], takes_embedded: bool) -> Result<Vec<u8>> {
    let member = |member: archive::Member| {
        let content = member.content.unwrap_or_default();
        let content = &bytes[content.start as usize..content.end as usize];
        let embedded = || {
            let object = object::File::parse(content).ok().filter(|_| takes_embedded)?;
            object.section_by_name(".llvmbc")?.data().ok()
        };
        let bitcode = Some(embedded().unwrap_or(content)).filter(|own| is_bitcode(own));
        let content = bitcode.map_or_else(|| Ok(content.into()), file::for_full_lto)?;
        Ok((member.name, Content::Inside(content)))
    };
    let members = archive::members_of(bytes)?.into_iter().map(member);
    Ok(archive::write(&members.collect::<Result<Vec<_>>>()?))
}
