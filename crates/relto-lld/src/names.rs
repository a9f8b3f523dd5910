//! lld is shown other files in place of some inputs. This puts the real names back into what it writes.
//!
//! Objects are named as in `BitcodeCompiler::compile` (`lld/ELF/LTO.cpp`), and dependency files are
//! spelt as in `writeDependencyFile` (`Driver.cpp`).

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use relto_base::paths::{joined, path_of, tidied};

#[derive(Default)]
pub struct Names {
    /// What lld saw, and what plain lld would have.
    pairs: Vec<(Vec<u8>, Vec<u8>)>,
    /// Names that are right already, yet may contain one that is not.
    kept: Vec<Vec<u8>>,
    /// Inputs that plain lld would not have had at all.
    hidden: Vec<Vec<u8>>,
}

impl Names {
    pub fn add(&mut self, seen: impl AsRef<OsStr>, real: impl AsRef<OsStr>) {
        let (seen, real) = (seen.as_ref().as_bytes(), real.as_ref().as_bytes());
        if seen == real {
            self.kept.push(seen.into());
        } else {
            self.pairs.push((seen.into(), real.into()));
        }
    }

    pub fn append(&mut self, other: Self) {
        self.pairs.extend(other.pairs);
        self.kept.extend(other.kept);
        self.hidden.extend(other.hidden);
    }

    pub fn hide(&mut self, input: &Path) {
        self.hidden.push(input.as_os_str().as_bytes().into());
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty() && self.hidden.is_empty()
    }

    pub fn restore(&self, text: &[u8]) -> Result<Vec<u8>> {
        self.restore_spelt(text, <[u8]>::to_vec)
    }

    pub fn restore_in_makefile(&self, text: &[u8]) -> Result<Vec<u8>> {
        self.restore_spelt(text, spelt_for_make)
    }

    fn restore_spelt(&self, text: &[u8], spell: fn(&[u8]) -> Vec<u8>) -> Result<Vec<u8>> {
        if text.is_empty() || self.is_empty() {
            return Ok(text.into());
        }
        // As `--trace` and `--verbose` list an input, and as a dependency file does, twice.
        let listings = self.hidden.iter().map(|input| spell(input)).flat_map(|input| {
            [("", "\n"), ("ld.lld: ", "\n"), (" \\\n ", ""), ("\n", ":\n")].map(
                |(before, after)| {
                    ([before.as_bytes(), &input, after.as_bytes()].concat(), Vec::new())
                },
            )
        });
        let (seen, real): (Vec<_>, Vec<_>) = self
            .pairs
            .iter()
            .map(|(seen, real)| (spell(seen), spell(real)))
            .chain(listings)
            .chain(self.kept.iter().map(|name| (spell(name), spell(name))))
            .unzip();
        Ok(AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(seen)?
            .replace_all_bytes(text, &real))
    }
}

fn spelt_for_make(path: &[u8]) -> Vec<u8> {
    let tidy = tidied(path_of(path));
    let (path, mut spelt) = (tidy.as_os_str().as_bytes(), Vec::new());
    for (at, &byte) in path.iter().enumerate() {
        match byte {
            b'#' => spelt.push(b'\\'),
            b'$' => spelt.push(b'$'),
            b' ' => spelt
                .extend(path[..at].iter().rev().take_while(|&&byte| byte == b'\\').chain(b"\\")),
            _ => {}
        }
        spelt.push(byte);
    }
    spelt
}

/// What lld calls the object that ThinLTO makes of the module `id`.
pub fn thin_object(id: &OsStr, output: &Path) -> PathBuf {
    let id = Path::new(id);
    let base =
        if id.as_os_str().as_bytes().ends_with(b")") { id.file_name() } else { id.file_stem() };
    let name = joined(
        joined(output.file_name().unwrap_or_default(), ".lto."),
        joined(base.unwrap_or_default(), ".o"),
    );
    let parts = id.with_file_name(name);
    parts.components().filter(|part| *part != std::path::Component::CurDir).collect()
}

/// What lld calls the object that Full LTO makes.
pub fn full_object(output: &Path) -> PathBuf {
    joined(output, ".lto.o").into()
}

/// The words of a link's scripts that may be patterns for the names of its inputs.
pub struct Patterns(Vec<glob::Pattern>);

impl Patterns {
    pub fn new(words: &[String]) -> Self {
        let compile = |word: &String| {
            let mut word = word.replace("[^", "[!").replace('\\', "");
            while word.contains("**") {
                word = word.replace("**", "*");
            }
            glob::Pattern::new(&word).ok()
        };
        Self(words.iter().filter_map(compile).collect())
    }

    /// Whether a script would place an input differently under its other name.
    pub fn tell_apart(&self, one: impl AsRef<OsStr>, other: impl AsRef<OsStr>) -> bool {
        let (one, other) = (one.as_ref().to_string_lossy(), other.as_ref().to_string_lossy());
        self.0.iter().any(|pattern| pattern.matches(&one) != pattern.matches(&other))
    }
}
