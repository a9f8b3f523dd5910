//! Which other files an input of a COFF link asks for, found by reading as little of it as will do.
//!
//! See `ObjFile::readSection` and `initializeDependencies` (`lld/COFF/InputFiles.cpp`), and for
//! bitcode `irsymtab::storage::Header` (`Object/IRSymtab.h`).

use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use relto_base::paths::path_of;
use relto_bitcode::codes::block;
use relto_bitcode::file::is_bitcode;
use relto_bitcode::reader;

use crate::response::split_windows;

/// Gives all of a range of the input, or fails.
pub trait Source: FnMut(Range<u64>) -> io::Result<Vec<u8>> {}

impl<T: FnMut(Range<u64>) -> io::Result<Vec<u8>>> Source for T {}

#[derive(Debug, Default, PartialEq)]
pub struct Requests {
    /// By `/defaultlib` directives.
    pub libraries: Vec<PathBuf>,
    /// The PDB that holds its types, as after `cl /Zi`.
    pub type_server: Option<PathBuf>,
}

impl Requests {
    pub fn of(size: u64, read: &mut impl Source, wants_types: bool) -> Result<Self> {
        const TYPE_SERVER: [u8; 2] = 0x1515_u16.to_le_bytes();
        /// After the section's signature, and the record's length, kind, GUID and age.
        const SERVER_NAME: usize = 28;
        const LONGEST_RECORD: u64 = 4096;
        let mut requests = Self::default();
        match &read(0..size.min(8))?[..] {
            start if is_bitcode(start) => requests.add(&directives_of_bitcode(size, read)?),
            // A DLL, a PDB, or a short import.
            [b'M', b'Z', ..] | b"Microsof" | [0, 0, 0xff, 0xff, 0, 0, ..] => {}
            _ => {
                for (name, range) in Object::parse(read)?.sections {
                    if &name == b".drectve" {
                        requests.add(&read(range)?);
                    } else if &name == b".debug$T" && wants_types {
                        let types = read(range.start..range.end.min(range.start + LONGEST_RECORD))?;
                        if types.get(6..8) == Some(&TYPE_SERVER) {
                            let name = terminated(types.get(SERVER_NAME..).unwrap_or_default());
                            requests.type_server = Some(path_of(name).into());
                        }
                    }
                }
            }
        }
        Ok(requests)
    }

    fn add(&mut self, directives: &[u8]) {
        const OPTION: &[u8] = b"defaultlib:";
        for word in split_windows(directives) {
            if let Some(([b'/' | b'-', option @ ..], name)) =
                word.as_bytes().split_at_checked(1 + OPTION.len())
                && option.eq_ignore_ascii_case(OPTION)
            {
                self.libraries.push(path_of(name).into());
            }
        }
    }
}

/// Where an object compiled with `-ffat-lto-objects` keeps its bitcode.
pub fn fat_payload(read: &mut impl Source) -> Option<Range<u64>> {
    const NAME: &[u8] = b".llvm.lto\0";
    let object = Object::parse(read).ok()?;
    object.sections.into_iter().find_map(|(name, range)| {
        // The name is too long for its field, which then points into the string table.
        let offset: u32 =
            str::from_utf8(terminated(name.strip_prefix(b"/")?)).ok()?.parse().ok()?;
        let at = object.strings + u64::from(offset);
        (read(at..at + NAME.len() as u64).ok()? == NAME && !range.is_empty()).then_some(range)
    })
}

struct Object {
    sections: Vec<([u8; 8], Range<u64>)>,
    /// Where its string table starts.
    strings: u64,
}

impl Object {
    fn parse(read: &mut impl Source) -> Result<Self> {
        const SECTION: usize = 40;
        let start = read(0..20)?;
        let (table, count, strings) = if start.starts_with(b"\0\0\xff\xff") {
            let big = read(44..56)?;
            (56, number(&big[..4]), number(&big[4..8]) + 20 * number(&big[8..]))
        } else {
            let strings = number(&start[8..12]) + 18 * number(&start[12..16]);
            (20 + number(&start[16..18]), number(&start[2..4]), strings)
        };
        let headers = read(table..table + count * SECTION as u64)?;
        let sections = headers.as_chunks::<SECTION>().0.iter().map(|header| {
            let (size, start) = (number(&header[16..20]), number(&header[20..24]));
            (std::array::from_fn(|at| header[at]), start..start + size)
        });
        Ok(Self { sections: sections.collect(), strings })
    }
}

fn directives_of_bitcode(size: u64, read: &mut impl Source) -> Result<Vec<u8>> {
    const DIRECTIVES: Range<usize> = 60..68;
    // A block starts with its id and its length in words, so modules can be stepped over.
    let mut at = 4;
    loop {
        let header = read(at..at + 8).context("it has no symbol table")?;
        if number(&header[..2]) >> 2 & 0xff == u64::from(block::SYMBOLS) {
            break;
        }
        at += 8 + 4 * number(&header[4..]);
    }
    let tail = read(at..size)?;
    let [symbols, strings] = reader::top_level(&tail)?[..] else {
        anyhow::bail!("it has no string table");
    };
    let header = symbols.blob()?.get(..DIRECTIVES.end).context("its symbol table is cut short")?;
    ensure!((3..=4).contains(&number(&header[..4])), "its symbol table is of an unknown version");
    let [offset, length] = [0, 4].map(|at| number(&header[DIRECTIVES][at..at + 4]) as usize);
    let directives = strings.blob()?.get(offset..offset + length);
    Ok(directives.context("its directives lie outside the string table")?.to_vec())
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn terminated(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn object(sections: &[(&str, &[u8])]) -> Vec<u8> {
        let mut bytes = [&[0x64, 0x86, sections.len() as u8][..], &[0; 17]].concat();
        let mut at = 20 + 40 * sections.len();
        for (name, content) in sections {
            let [size, start] = [content.len(), at].map(|number| (number as u32).to_le_bytes());
            bytes.extend([name.as_bytes(), &[0; 8], &size, &start, &[0; 16]].concat());
            at += content.len();
        }
        bytes.extend(sections.iter().flat_map(|(_, content)| *content));
        bytes
    }

    fn sample() -> Vec<u8> {
        let types = [b"\x04\0\0\0\0\0\x15\x15", &[7; 20][..], b"c:\\a.pdb\0"].concat();
        object(&[
            (".drectve", b" /DefaultLib:\"a b\" /export:c -defaultlib:d\0"),
            (".debug$T", &types),
        ])
    }

    fn requests(bytes: &[u8]) -> Result<Requests> {
        let mut read = |range: Range<u64>| {
            let part = bytes.get(range.start as usize..range.end as usize);
            part.map(<[u8]>::to_vec).ok_or(io::ErrorKind::UnexpectedEof.into())
        };
        fat_payload(&mut read);
        Requests::of(bytes.len() as u64, &mut read, true)
    }

    #[test]
    fn libraries_and_a_type_server_are_found() {
        let expected = Requests {
            libraries: vec!["a b".into(), "d".into()],
            type_server: Some("c:\\a.pdb".into()),
        };
        assert_eq!(requests(&sample()).unwrap(), expected);
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn damage_stays_in_bounds(place: prop::sample::Index, end: prop::sample::Index, byte: u8) {
            let mut bytes = sample();
            *place.get_mut(&mut bytes) = byte;
            let _ = (requests(&bytes), requests(&bytes[..end.index(bytes.len())]));
            let _ = requests(&[b"BC\xc0\xde", &bytes[..]].concat());
        }
    }
}
