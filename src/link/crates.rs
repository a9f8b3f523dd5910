//! Turns rustc's ThinLTO link into the one that the program's `lto` asked for.
//!
//! Left to itself rustc would merge and optimise the crates, where nothing can be cached. So the
//! wrapper has it pass each crate's bitcode on, and that of the standard library is added here.

use std::ffi::{OsStr, OsString};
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

use crate::settings::CrateLto;

/// Under ThinLTO `std` gains little. But a program without it may lack what native `core` refers to.
pub fn need_converting(command: &CommandLine, lto: CrateLto) -> bool {
    let is_std = |input: &OsStr| is_crate(input.as_ref(), "std");
    lto == CrateLto::Fat || !command.values(Opt::Input).any(is_std)
}

fn is_crate(path: &Path, name: &str) -> bool {
    let file = path.file_name().unwrap_or_default().as_encoded_bytes();
    file.starts_with(format!("lib{name}-").as_bytes())
}

type OfModule = fn(&[u8]) -> Result<Vec<u8>>;

/// The same link, of copies in `scratch`.
pub fn convert(command: &CommandLine, lto: CrateLto, scratch: &Scratch) -> Result<CommandLine> {
    let of_module: OfModule = match lto {
        CrateLto::Fat => file::for_full_lto,
        CrateLto::Thin => |bitcode| Ok(bitcode.into()),
    };
    let words = |at: usize| {
        let arg: &Arg = &command.args[at];
        let copy =
            (arg.option == Opt::Input).then(|| copy_of(arg.text().as_ref(), of_module, scratch));
        Ok(copy.transpose()?.flatten().map_or_else(|| arg.words.clone(), |copy| vec![copy.into()]))
    };
    let words: Vec<Vec<OsString>> =
        threads::map::<_, Result<_>>(threads::cores(), command.args.len(), words)?;
    CommandLine::parse(command.flavour, words.concat())
}

/// `None` if it needs no change.
fn copy_of(path: &Path, of_module: OfModule, scratch: &Scratch) -> Result<Option<PathBuf>> {
    let is_of_crate = path.extension().is_some_and(|end| end == "o" || end == "rlib");
    let (true, Some(name)) = (is_of_crate, path.file_name()) else { return Ok(None) };
    let bytes = fs::read(path)?;
    let converted = if is_bitcode(&bytes) {
        of_module(&bytes)?
    } else if bytes.starts_with(archive::MAGIC) {
        library(&bytes, of_module, is_in_lto(path))?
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
    path.ancestors().nth(3).is_some_and(|folder| folder.ends_with("lib/rustlib"))
        && !is_crate(path, "compiler_builtins")
}

fn library(bytes: &[u8], of_module: OfModule, takes_embedded: bool) -> Result<Vec<u8>> {
    let member = |member: archive::Member| {
        let content = member.content.unwrap_or_default();
        let content = &bytes[content.start as usize..content.end as usize];
        let embedded = || {
            let object = object::File::parse(content).ok().filter(|_| takes_embedded)?;
            object.section_by_name(".llvmbc")?.data().ok()
        };
        let bitcode = Some(embedded().unwrap_or(content)).filter(|own| is_bitcode(own));
        let content = bitcode.map_or_else(|| Ok(content.into()), of_module)?;
        Ok((member.name, Content::Inside(content)))
    };
    let members = archive::members_of(bytes)?.into_iter().map(member);
    Ok(archive::write(&members.collect::<Result<Vec<_>>>()?))
}
