//! Tells which of lld's drivers a command line is for, as `lld/Common/DriverDispatcher.cpp` does.
//!
//! lld goes by `-flavor`, or else by its name. The name `relto` tells nothing, so there the
//! arguments decide: clang and rustc give each driver some that no other takes.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use thiserror::Error;

use crate::flavour::Flavour;
use crate::response;

/// The values of `-m` that choose the MinGW driver.
const PE_TARGETS: [&[u8]; 7] =
    [b"i386pe", b"i386pep", b"thumb2pe", b"arm64pe", b"arm64ecpe", b"arm64xpe", b"mipspe"];

/// In lld's words, which have no prefix.
#[derive(Debug, Error, PartialEq)]
pub enum BadFlavour {
    #[error("missing arg value for '-flavor'")]
    Missing,
    #[error("Unknown flavor: {0}")]
    Unknown(String),
}

/// The driver of a program of that name, and the arguments that the driver gets.
pub fn flavour_of<'a>(
    name: &str,
    args: &'a [OsString],
) -> Result<(Flavour, &'a [OsString]), BadFlavour> {
    let (told, args) = match args {
        [option] if option == "-flavor" => return Err(BadFlavour::Missing),
        [option, word, rest @ ..] if option == "-flavor" => {
            let word = word.to_string_lossy();
            (Some(of_word(&word).ok_or_else(|| BadFlavour::Unknown(word.into()))?), rest)
        }
        _ if name == "lld" => (Some(Flavour::Elf), args),
        _ => (of_name(name), args),
    };
    let flavour = match told {
        Some(Flavour::Elf) => first_sign(args, gnu_sign),
        Some(flavour) => flavour,
        None => first_sign(args, any_sign),
    };
    Ok((flavour, args))
}

/// The driver that lld runs under a name such as `ld64.lld-19`. MinGW's has the ELF driver's names.
pub fn of_name(name: &str) -> Option<Flavour> {
    let name = name.to_ascii_lowercase();
    let name = name.strip_suffix(".exe").unwrap_or(&name);
    // A download may be called `relto-x86_64-unknown-linux-gnu`.
    name.split('-').find_map(of_word).filter(|_| !name.starts_with("relto"))
}

/// Whether lld needs no `-flavor` under that name.
pub fn selects(name: &str, flavour: Flavour) -> bool {
    of_name(name).is_some_and(|named| named.program() == flavour.program())
}

/// Whether relto has no commands of its own under that name. `-fuse-ld=relto` runs `ld.relto`.
pub fn is_linker_name(name: &str) -> bool {
    of_name(name).is_some()
        || is_generic(name)
        || name.ends_with("-ld")
        || ["ld.", "ld64."].iter().any(|start| name.starts_with(start))
}

/// Such as `lld`, `lld-19` and `rust-lld`.
fn is_generic(name: &str) -> bool {
    of_name(name).is_none() && name.split('-').any(|part| part == "lld")
}

/// The name that relto was called by, if lld would have run that driver under it.
pub fn own_name(flavour: Flavour) -> Option<String> {
    let mut words = env::args_os();
    let name = Path::new(&words.next()?).file_name()?.to_str()?.to_owned();
    let is_told = is_generic(&name) && words.next().is_some_and(|word| word == "-flavor");
    (selects(&name, flavour) || is_told).then_some(name)
}

/// The value of `-flavor`.
pub fn word_for(flavour: Flavour) -> &'static str {
    match flavour {
        Flavour::Elf | Flavour::MinGw => "gnu",
        Flavour::Coff => "link",
        Flavour::MachO => "darwin",
        Flavour::Wasm => "wasm",
    }
}

fn of_word(word: &str) -> Option<Flavour> {
    match word.to_ascii_lowercase().as_str() {
        "ld" | "ld.lld" | "gnu" => Some(Flavour::Elf),
        "wasm" | "ld-wasm" => Some(Flavour::Wasm),
        "link" => Some(Flavour::Coff),
        "ld64" | "ld64.lld" | "darwin" => Some(Flavour::MachO),
        _ => None,
    }
}

/// What a word and the next one say of the driver.
type Sign = fn(&[u8], &[u8]) -> Option<Flavour>;

/// Response files are read only if the other words do not tell.
fn first_sign(args: &[OsString], sign: Sign) -> Flavour {
    let among = |words: &[OsString]| {
        let next = words.iter().skip(1).map(|word| word.as_bytes()).chain([&b""[..]]);
        words.iter().zip(next).find_map(|(word, next)| sign(word.as_bytes(), next))
    };
    let in_files = || {
        let has_files = args.iter().any(|word| word.as_bytes().starts_with(b"@"));
        among(&has_files.then(|| response::expand_files(args))?.ok()?)
    };
    among(args).or_else(in_files).unwrap_or(Flavour::Elf)
}

fn gnu_sign(word: &[u8], next: &[u8]) -> Option<Flavour> {
    (word == b"-m").then(|| if PE_TARGETS.contains(&next) { Flavour::MinGw } else { Flavour::Elf })
}

fn any_sign(word: &[u8], next: &[u8]) -> Option<Flavour> {
    let is_coff_s = |option: &[u8]| {
        let starts_with = |start: &[u8]| {
            option.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start))
        };
        starts_with(b"out:") || starts_with(b"machine:") || option.eq_ignore_ascii_case(b"nologo")
    };
    match (word, next) {
        (b"-m", b"wasm32" | b"wasm64") | (b"-mwasm32" | b"-mwasm64" | b"--no-entry", _) => {
            Some(Flavour::Wasm)
        }
        (b"-arch" | b"-platform_version", _) => Some(Flavour::MachO),
        ([b'-' | b'/', option @ ..], _) if is_coff_s(option) => Some(Flavour::Coff),
        _ => gnu_sign(word, next),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flavour(line: &str) -> Result<Flavour, BadFlavour> {
        let (name, args) = line.split_once(' ').unwrap_or((line, ""));
        let args: Vec<_> = args.split_whitespace().map(OsString::from).collect();
        flavour_of(name, &args).map(|(flavour, _)| flavour)
    }

    #[test]
    fn the_option_comes_first_then_the_name_then_the_arguments() {
        for (line, expected) in [
            ("wasm-ld -flavor Darwin", Flavour::MachO),
            ("lld -flavor gnu -m arm64pe", Flavour::MinGw),
            ("lld -arch arm64", Flavour::Elf),
            ("LLD-LINK.exe", Flavour::Coff),
            ("arm64-apple-ld64.lld-19", Flavour::MachO),
            ("wasm-ld-22 -m i386pe", Flavour::Wasm),
            ("x86_64-w64-mingw32-ld -m i386pep", Flavour::MinGw),
            ("ld.lld -m elf_i386 -m i386pe", Flavour::Elf),
            ("ld.lld --no-entry", Flavour::Elf),
            ("relto /out/a.o /nologo.o", Flavour::Elf),
            ("relto a.o /OUT:a.exe", Flavour::Coff),
            ("relto a.o --no-entry", Flavour::Wasm),
            ("relto-x86_64-unknown-linux-gnu -m wasm32", Flavour::Wasm),
            ("ld64.relto -dynamic -arch arm64", Flavour::MachO),
        ] {
            assert_eq!(flavour(line), Ok(expected), "{line}");
        }
        assert_eq!(flavour("lld -flavor"), Err(BadFlavour::Missing));
        assert_eq!(flavour("lld -flavor wasm-ld"), Err(BadFlavour::Unknown("wasm-ld".into())));
    }
}
