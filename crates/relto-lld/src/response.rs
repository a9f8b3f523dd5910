//! Response files (`@FILE`), read as lld reads them on Linux: `cl::ExpandResponseFiles` with
//! `cl::TokenizeGNUCommandLine` or `cl::TokenizeWindowsCommandLine` (`Support/CommandLine.cpp`).

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::iter::repeat_n;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Context, Result, ensure};
use relto_base::env::variable;
use relto_base::os::stamp::Stamped;
use relto_base::paths::path_of;
use relto_base::text;

use crate::flavour::Flavour;

const DEEPEST: usize = 32;
/// Over all of a link's response files. Each counts for a little more, which bounds their number.
const MOST_BYTES: usize = 256 << 20;
const FILE_COST: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quoting {
    Posix,
    Windows,
}

impl Quoting {
    /// That of the response files among `words`.
    pub fn of(flavour: Flavour, words: &[OsString]) -> Self {
        let mut styles = words.iter().rev().map(|word| word.as_bytes());
        let style = styles.find_map(|word| word.strip_prefix(b"--rsp-quoting="));
        if flavour == Flavour::Coff && style != Some(b"posix") {
            Self::Windows
        } else {
            Self::Posix
        }
    }

    pub fn expand_files(self, words: &[OsString]) -> Result<Vec<OsString>> {
        self.expand(words, &mut |path, most| {
            let path = path_of(path);
            if path.try_exists().is_ok_and(|exists| !exists) {
                return Ok(None);
            }
            // A pipe could not be read a second time, by lld.
            Stamped::now(path)?;
            let mut content = Vec::new();
            let read =
                File::open(path).and_then(|file| file.take(most as u64).read_to_end(&mut content));
            read.with_context(|| format!("cannot read {}", path.display()))?;
            Ok(Some(content))
        })
    }

    /// `read` gives a file's content, and may stop after the number of bytes it is told. If there
    /// is no such file the word stays, as `@rpath/a.dylib` must.
    pub fn expand(
        self,
        words: &[OsString],
        read: &mut impl FnMut(&[u8], usize) -> Result<Option<Vec<u8>>>,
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
            let Some(content) = read(path, allowance)? else {
                expanded.push(word);
                continue;
            };
            allowance = allowance
                .checked_sub(content.len() + FILE_COST)
                .context("response files exceed 256 MiB")?;
            let content =
                text::unmarked(&content).context("a response file is not valid UTF-16")?;
            let inner = match self {
                Self::Posix => split_posix(&content)?,
                Self::Windows => split_windows(&content),
            };
            open.push((path.to_vec(), inner.into_iter()));
        }
        Ok(expanded)
    }
}

pub fn expand_files(words: &[OsString]) -> Result<Vec<OsString>> {
    Quoting::Posix.expand_files(words)
}

/// The words that COFF's driver puts before its arguments.
pub fn from_environment(flavour: Flavour) -> Vec<OsString> {
    let is_coff = matches!(flavour, Flavour::Coff | Flavour::MinGw);
    let values = ["_LINK_", "LINK"].into_iter().filter(|_| is_coff).filter_map(variable);
    values.flat_map(|value| split_windows(value.as_bytes())).collect()
}

/// A backslash escapes even within single quotes, and empty words are dropped.
fn split_posix(text: &[u8]) -> Result<Vec<OsString>> {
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

/// Backslashes escape only before a quote, and within quotes two stand for one.
pub fn split_windows(mut text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<Vec<u8>>, false);
    while let [byte, rest @ ..] = text {
        let mut length = 1;
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' | 0 if !is_quoted => words.extend(word.take()),
            b'\\' => {
                length = text.iter().take_while(|&&byte| byte == b'\\').count();
                let escapes = text.get(length) == Some(&b'"');
                let word = word.get_or_insert_default();
                word.extend(&text[..if escapes { length / 2 } else { length }]);
                if escapes && length % 2 == 1 {
                    word.push(b'"');
                    length += 1;
                }
            }
            b'"' if is_quoted && rest.starts_with(b"\"") => {
                word.get_or_insert_default().push(b'"');
                length = 2;
            }
            b'"' => {
                word.get_or_insert_default();
                is_quoted = !is_quoted;
            }
            _ => word.get_or_insert_default().push(*byte),
        }
        text = &text[length..];
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// For a command line that has nothing but this file.
pub fn write(flavour: Flavour, words: &[OsString]) -> Result<Vec<u8>> {
    // A first line keeps a word from passing for a byte-order mark.
    let mut text = vec![b'\n'];
    for word in words {
        match Quoting::of(flavour, &[]) {
            Quoting::Posix => {
                ensure!(!word.is_empty(), "a response file cannot hold an empty argument");
                for &byte in word.as_bytes() {
                    text.extend(b" \t\r\n\"'\\".contains(&byte).then_some(b'\\'));
                    text.push(byte);
                }
            }
            Quoting::Windows => write_windows(word.as_bytes(), &mut text),
        }
        text.push(b'\n');
    }
    Ok(text)
}

fn write_windows(word: &[u8], text: &mut Vec<u8>) {
    let mut backslashes = 0;
    text.push(b'"');
    for &byte in word {
        if byte == b'"' {
            text.extend(repeat_n(b'\\', backslashes + 1));
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
        text.push(byte);
    }
    text.extend(repeat_n(b'\\', backslashes).chain([b'"']));
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn read(content: &[u8]) -> Result<Vec<OsString>> {
        Quoting::Posix.expand(&["@file".into()], &mut |_, _| Ok(Some(content.to_vec())))
    }

    #[test]
    fn backslashes_and_quotes_are_read_as_on_windows() {
        let words = split_windows(br#"a\b\\ c\"d "e\\" f"g ""h"i "" 'j k\\\""#);
        assert_eq!(words, [r"a\b\\", "c\"d", r"e\", "fg \"hi", "", "'j", "k\\\""]);
    }

    #[test]
    fn a_word_that_names_no_file_stays() {
        assert_eq!(expand_files(&["@rpath/a.dylib".into()]).unwrap(), ["@rpath/a.dylib"]);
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
            Ok(Some(if path.len() < 30 { format!("@{next} @{next}").into() } else { Vec::new() }))
        };
        assert!(
            Quoting::Posix
                .expand(&["@x".into()], doubling)
                .unwrap_err()
                .to_string()
                .contains("exceed")
        );
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn written_words_read_back(words in vec(vec((1..=255u8).prop_filter("", |&byte| byte != b'@'), 1..9), 0..9)) {
            let words: Vec<_> = words.into_iter().map(OsString::from_vec).collect();
            prop_assert_eq!(read(&write(Flavour::Elf, &words).unwrap()).unwrap(), words);
        }

        #[test]
        fn words_written_for_windows_read_back(words in vec(r#"[a\\" \n']{0,6}"#, 0..9)) {
            let words: Vec<_> = words.into_iter().map(OsString::from).collect();
            prop_assert_eq!(split_windows(&write(Flavour::Coff, &words).unwrap()), words);
        }
    }
}
