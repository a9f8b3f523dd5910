//! Finds names from the IR among an object's, which its format may have added to.
//!
//! To find one that is not there costs a hit at most. To overlook one would give a stale hit.

use aho_corasick::AhoCorasick;
use foldhash::HashSet;

pub enum Uses<'a> {
    /// Each of the object's names, with its `tails`.
    Plain(HashSet<&'a [u8]>),
    /// Any part of these could be a name.
    Decorated(Vec<&'a [u8]>),
}

impl<'a> Uses<'a> {
    pub fn new(names: Vec<&'a [u8]>, is_decorated: bool) -> Self {
        match is_decorated {
            true => Self::Decorated(names),
            false => Self::Plain(names.into_iter().flat_map(tails).collect()),
        }
    }

    /// Whether the object has each of `symbols`.
    pub fn of_symbols<'s>(&self, symbols: impl Iterator<Item = &'s str>) -> Option<Vec<bool>> {
        let symbols = symbols.map(unescaped);
        match self {
            Self::Plain(names) => Some(symbols.map(|symbol| names.contains(symbol)).collect()),
            Self::Decorated(names) => search(symbols, names.iter().copied()),
        }
    }

    /// Whether it has a copy of each of `functions`, such as `f.specialized.1` or `f.llvm.7.cold`.
    pub fn of_copies<'s>(&self, functions: impl Iterator<Item = &'s str>) -> Option<Vec<bool>> {
        match self {
            Self::Plain(names) => {
                let copied: HashSet<_> = names.iter().copied().filter_map(original_of).collect();
                Some(functions.map(|function| copied.contains(function.as_bytes())).collect())
            }
            Self::Decorated(names) => search(
                functions.map(|function| format!("{function}.")),
                names.iter().copied().map(unpromoted),
            ),
        }
    }
}

/// A name in the IR that starts with `\x01` goes into the object without it, and undecorated.
pub fn unescaped(name: &str) -> &[u8] {
    name.strip_prefix('\x01').unwrap_or(name).as_bytes()
}

/// Whether each of `parts` is in any of `names`. `None` if there are too many to search for.
fn search<'a>(
    parts: impl Iterator<Item = impl AsRef<[u8]>>,
    names: impl Iterator<Item = &'a [u8]>,
) -> Option<Vec<bool>> {
    let finder = AhoCorasick::new(parts).ok()?;
    let mut is_found = vec![false; finder.patterns_len()];
    for found in names.flat_map(|name| finder.find_overlapping_iter(name)) {
        is_found[found.pattern().as_usize()] = true;
    }
    Some(is_found)
}

/// A name, and those that it may be made from, as are `__emutls_v.NAME` and `.text..LNAME`.
fn tails(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let after_dots = memchr::memchr_iter(b'.', name).map(|dot| &name[dot + 1..]);
    [name]
        .into_iter()
        .chain(after_dots.flat_map(|tail| [tail].into_iter().chain(tail.strip_prefix(b"L"))))
}

/// For the symbol of a function's copy, the function's.
fn original_of(symbol: &[u8]) -> Option<&[u8]> {
    let symbol = unpromoted(symbol);
    Some(&symbol[..memchr::memchr(b'.', symbol)?])
}

/// `f` for `f.llvm.7`.
fn unpromoted(symbol: &[u8]) -> &[u8] {
    let digits = symbol.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    symbol[..symbol.len() - digits].strip_suffix(b".llvm.").unwrap_or(symbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uses(name: &str, is_decorated: bool) -> Uses<'_> {
        Uses::new(vec![name.as_bytes()], is_decorated)
    }

    #[test]
    fn a_copy_is_known_by_its_symbol_or_its_section() {
        let is_copy_of_f =
            |name, is_decorated| uses(name, is_decorated).of_copies(["f"].into_iter()).unwrap()[0];
        for name in ["f.specialized.1", "f.llvm.7.cold", ".text..Lf.internalized"] {
            assert!(is_copy_of_f(name, false), "{name}");
        }
        for name in ["f", "f.llvm.7", ".text.f", "of.cold"] {
            assert!(!is_copy_of_f(name, false), "{name}");
        }
        for name in ["_f.specialized.1", "l_f.internalized", ".text$f.llvm.7.cold"] {
            assert!(is_copy_of_f(name, true), "{name}");
        }
        assert!(!is_copy_of_f("_f.llvm.7", true));
    }

    #[test]
    fn a_symbol_is_known_under_any_decoration() {
        let symbols = ["f.llvm.7", "\x01f.llvm.7", "g.llvm.7", "f.llvm.7"];
        for name in ["_f.llvm.7@8", "__imp_f.llvm.7", ".weak.w.default.f.llvm.7"] {
            let found = uses(name, true).of_symbols(symbols.into_iter()).unwrap();
            assert_eq!(found, [true, true, false, true], "{name}");
        }
    }
}
