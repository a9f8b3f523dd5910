//! Lists the members of an archive without reading them, and writes the archives lld is shown.
//!
//! lld names a member by the offset of its header, which the `object` crate does not tell.
//! Names are read as in `ArchiveMemberHeader::getName` (`Object/Archive.cpp`).

use std::io;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

pub const MAGIC: &[u8; 8] = b"!<arch>\n";
pub const THIN_MAGIC: &[u8; 8] = b"!<thin>\n";
const HEADER: usize = 60;

pub struct Member {
    /// In a thin archive, a path from the archive's folder.
    pub name: Vec<u8>,
    pub header: u64,
    /// Where its content is; `None` in a thin archive.
    pub content: Option<Range<u64>>,
    /// Its first bytes, if `content` has them.
    pub start: [u8; 4],
}

/// `read_at` fills a buffer from an offset, or fails.
pub fn members(
    size: u64,
    is_thin: bool,
    mut read_at: impl FnMut(&mut [u8], u64) -> io::Result<()>,
) -> Result<Vec<Member>> {
    const LONGEST_NAME: usize = 4096;
    let mut read = |range: Range<u64>| {
        let mut bytes = vec![0; (range.end.min(size).saturating_sub(range.start)) as usize];
        read_at(&mut bytes, range.start).map(|()| bytes)
    };
    let number = |text: &[u8]| {
        str::from_utf8(text).ok().and_then(|text| text.trim_end().parse::<u64>().ok())
    };
    let (mut members, mut long_names, mut header) = (Vec::new(), Vec::new(), MAGIC.len() as u64);
    while header < size {
        let bytes = read(header..header + HEADER as u64 + 4)?;
        ensure!(bytes.get(58..HEADER) == Some(b"`\n"), "a member's header is damaged");
        let field = bytes[..16].trim_ascii_end();
        let is_table = matches!(field, b"/" | b"//" | b"/SYM64/" | [b'/', b'<', ..]);
        let length = number(&bytes[48..58]).context("a member's size is no number")?;
        let mut content = header + HEADER as u64
            ..header + HEADER as u64 + if is_thin && !is_table { 0 } else { length };
        ensure!(content.end <= size, "a member is cut short");
        let mut start = bytes[HEADER..].to_vec();
        let name = match field {
            b"//" => {
                long_names = read(content.clone())?;
                None
            }
            _ if is_table => None,
            [b'/', offset @ ..] => {
                let name = number(offset).and_then(|offset| long_names.get(offset as usize..));
                let name = name.and_then(|name| {
                    let end = memchr::memchr2(b'\n', 0, &name[..name.len().min(LONGEST_NAME)])?;
                    // COFF's end in a zero.
                    if name[end] == 0 { Some(&name[..end]) } else { name[..end].strip_suffix(b"/") }
                });
                Some(name.context("a member's name is missing")?.to_vec())
            }
            [b'#', b'1', b'/', length @ ..] => {
                let length = number(length).filter(|&length| {
                    length <= (content.end - content.start).min(LONGEST_NAME as u64)
                });
                let name =
                    content.start..content.start + length.context("a member's name is too long")?;
                content.start = name.end;
                start = read(content.start..content.start + 4)?;
                read(name)?.split(|&byte| byte == 0).next().map(<[u8]>::to_vec)
            }
            _ => field.split(|&byte| byte == b'/').next().map(<[u8]>::to_vec),
        };
        let next = content.end.next_multiple_of(2);
        if let Some(name) = name.filter(|name| !name.starts_with(b"__.SYMDEF")) {
            let start = start
                .try_into()
                .ok()
                .filter(|_| content.end - content.start >= 4)
                .unwrap_or_default();
            members.push(Member { name, header, content: (!is_thin).then_some(content), start });
        }
        header = next;
    }
    Ok(members)
}

pub enum Content {
    Inside(Vec<u8>),
    /// The size of the file that a thin archive's member names.
    Outside(u64),
}

/// It has no symbol index: lld reads every member's own.
pub fn write(members: &[(Vec<u8>, Content)]) -> Vec<u8> {
    let is_thin = matches!(members.first(), Some((_, Content::Outside(_))));
    let mut bytes = if is_thin { THIN_MAGIC } else { MAGIC }.to_vec();
    let mut add = |name: &str, size: u64, content: &[u8]| {
        bytes.extend(format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).bytes());
        bytes.extend(content);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    };
    let names: Vec<u8> =
        members.iter().flat_map(|(name, _)| name.iter().chain(b"/\n")).copied().collect();
    add("//", names.len() as u64, &names);
    let mut offset = 0;
    for (name, content) in members {
        match content {
            Content::Inside(content) => add(&format!("/{offset}"), content.len() as u64, content),
            Content::Outside(size) => add(&format!("/{offset}"), *size, &[]),
        }
        offset += name.len() + 2;
    }
    bytes
}

/// The members of an archive that is in memory.
pub fn members_of(bytes: &[u8]) -> Result<Vec<Member>> {
    members(bytes.len() as u64, bytes.starts_with(THIN_MAGIC), |buffer, at| {
        io::Read::read_exact(&mut bytes.get(at as usize..).unwrap_or_default(), buffer)
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn members_read_back_and_damage_stays_in_bounds(
            files in vec(("[a-zé. ]{1,20}", vec(any::<u8>(), 0..9)), 0..5), place: prop::sample::Index, byte: u8
        ) {
            let written: Vec<_> = files.iter().map(|(name, bytes)| (name.clone().into_bytes(), Content::Inside(bytes.clone()))).collect();
            let mut bytes = write(&written);
            let read = |bytes: &[u8]| -> Result<Vec<_>> {
                let content = |range: Range<u64>| bytes[range.start as usize..range.end as usize].to_vec();
                let members = members_of(bytes)?.into_iter();
                Ok(members.map(|member| (String::from_utf8_lossy(&member.name).into_owned(), member.content.map(content).unwrap_or_default())).collect())
            };
            prop_assert_eq!(read(&bytes).unwrap(), files);
            *place.get_mut(&mut bytes) = byte;
            let _ = read(&bytes);
        }
    }
}
