//! Response files (`@FILE`), read as lld reads them on Linux: `cl::ExpandResponseFiles` with
//! `cl::TokenizeGNUCommandLine` (`Support/CommandLine.cpp`).

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Context, Result, ensure};
use relto_base::os::stamp::Stamped;
use relto_base::paths::path_of;
use relto_base::text;

const DEEPEST: usize = 32;
/// Over all of a link's response files. Each counts for a little more, which bounds their number.
const MOST_BYTES: usize = 256 << 20;
const FILE_COST: usize = 4096;

pub fn expand_files(words: &[OsString]) -> Result<Vec<OsString>> {
    expand(words, &mut |path, most| {
        // A pipe could not be read a second time, by lld.
        let path = Stamped::now(path_of(path))?.path;
        let mut content = Vec::new();
        let read =
            File::open(&path).and_then(|file| file.take(most as u64).read_to_end(&mut content));
        read.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(content)
    })
}

/// `read` gives a file's content, and may stop after the number of bytes it is told.
pub fn expand(
    words: &[OsString],
    read: &mut impl FnMut(&[u8], usize) -> Result<Vec<u8>>,
) -> Result<Vec<OsString>> {
    let (mut expanded, mut allowance) = (Vec::new(), MOST_BYTES);
    let mut open = vec![(Vec::new(), Vec::from(words).into_iter())];
    while let Some((_, rest)) = open.last_mut() {
        let Some(word) = rest.next() else {
            open.pop();
            continue;
        };
        let Some(path) = word.as_bytes().strip_prefix(b"@") else {
            expanded.push(word);
            continue;
        };
        let is_cycle = open.len() > DEEPEST || open[1..].iter().any(|(outer, _)| outer == path);
        ensure!(!is_cycle, "response file {} includes itself", word.display());
        let content = read(path, allowance)?;
        allowance = allowance
            .checked_sub(content.len() + FILE_COST)
            .context("response files exceed 256 MiB")?;
        let content = text::unmarked(&content).context("a response file is not valid UTF-16")?;
        open.push((path.to_vec(), split(&content)?.into_iter()));
    }
    Ok(expanded)
}

/// A backslash escapes even within single quotes, and empty words are dropped.
fn split(text: &[u8]) -> Result<Vec<OsString>> {
    ensure!(!text.contains(&0), "a response file holds a NUL byte");
    let (mut words, mut word, mut quote) = (Vec::new(), Vec::new(), None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(byte)),
            (_, Some(open)) if byte == open => quote = None,
            (b'"' | b'\'', None) => quote = Some(byte),
            (b' ' | b'\t' | b'\r' | b'\n', None) if word.is_empty() => {}
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.extend(Some(word).filter(|word| !word.is_empty()));
    Ok(words.into_iter().map(OsString::from_vec).collect())
}

pub fn write(words: &[OsString]) -> Result<Vec<u8>> {
    // A first line keeps a word from passing for a byte-order mark.
    let mut text = vec![b'\n'];
    for word in words {
        ensure!(!word.is_empty(), "a response file cannot hold an empty argument");
        for &byte in word.as_bytes() {
            text.extend(b" \t\r\n\"'\\".contains(&byte).then_some(b'\\'));
            text.push(byte);
        }
        text.push(b'\n');
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn read(content: &[u8]) -> Result<Vec<OsString>> {
        expand(&["@file".into()], &mut |_, _| Ok(content.to_vec()))
    }

    #[test]
    fn quotes_line_ends_and_marks_are_read_as_lld_does() {
        let text = "\u{feff}a\\ b \"c'd\"e '' 'f\\'g'\r\nh\\";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for content in [text.as_bytes(), &utf16] {
            assert_eq!(read(content).unwrap(), ["a b", "c'de", "f'g", "h\\"]);
        }
    }

    #[test]
    fn cycles_and_bombs_are_refused() {
        assert!(read(b"x @file").unwrap_err().to_string().contains("includes itself"));
        let doubling = &mut |path: &[u8], _| {
            let next = "x".repeat(path.len() + 1);
            Ok(if path.len() < 30 { format!("@{next} @{next}").into() } else { Vec::new() })
        };
        assert!(expand(&["@x".into()], doubling).unwrap_err().to_string().contains("exceed"));
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn written_words_read_back(words in vec(vec((1..=255u8).prop_filter("", |&byte| byte != b'@'), 1..9), 0..9)) {
            let words: Vec<_> = words.into_iter().map(OsString::from_vec).collect();
            prop_assert_eq!(read(&write(&words).unwrap()).unwrap(), words);
        }
    }
}
