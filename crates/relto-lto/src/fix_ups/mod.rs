//! Brings a cached object up to date with names that its key left out.
//!
//! When a module imports a function that uses a static, the static is renamed `name.llvm.N`, where
//! N comes from the hash of its whole module. Any edit to that module changes N, the serial numbers
//! of its string literals (`.str.12`) and its checksum in the debug information, yet no instruction
//! in the importer. So keys leave these out, and a hit writes today's values into the object.
//!
//! The names are those of `ModuleSummaryIndex::getGlobalNameForLocal` in `IR/ModuleSummaryIndex.h`.

mod bindings;

use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::HashSet;
use relto_base::digest::Digest;
use serde::{Deserialize, Serialize};

pub use self::bindings::{Binding, rebind};
use self::bindings::{can_rebind, hides_numbered_name};
use crate::elf::Elf;

/// Finds the sets of `FixUps::ordered_names`, by position, whose order counts even if the object
/// does not use them all. It is told which are used. Only a job that misses needs to know.
pub type Comparable = Arc<dyn Fn(&[bool]) -> Vec<Vec<u32>> + Send + Sync>;

/// What a job's import key leaves out, as it is in this link.
#[derive(Clone, Default)]
pub struct FixUps {
    pub bindings: Vec<Binding>,
    /// Names whose alphabetical order may shape the code. Equal keys list the same symbols.
    pub ordered_names: Vec<String>,
    /// How many of them, from the first, count whenever the object uses them.
    pub exposed_names: u32,
    pub comparable: Option<Comparable>,
    /// Each name under which an object may show an imported function, with its digest with lines.
    pub described: Vec<(String, Digest)>,
}

/// The same, as it was when an object was made.
#[derive(Default, Serialize, Deserialize)]
pub struct FixUpRecord {
    bindings: Vec<Binding>,
    /// Positions in `FixUps::ordered_names`, alphabetically: each set that is `Comparable`, and
    /// those that the object uses.
    orders: Vec<Vec<u32>>,
    /// Those of `FixUps::described` that may have been inlined, by position.
    inlined: Vec<(u32, Digest)>,
}

impl FixUps {
    /// `None` if a new object could not be brought up to date later.
    pub fn record_for(&self, object: &[u8]) -> Option<FixUpRecord> {
        let elf = Elf::parse(object).ok().filter(|elf| can_rebind(object, elf, &self.bindings))?;
        let names = elf.all_names().ok()?;
        if names.iter().any(|name| hides_numbered_name(name, &self.bindings)) {
            return None;
        }
        let used: HashSet<&[u8]> = names.into_iter().flat_map(tails).collect();
        let name = |position: &u32| self.ordered_names[*position as usize].as_bytes();
        let is_used: Vec<bool> =
            self.ordered_names.iter().map(|name| used.contains(name.as_bytes())).collect();
        let mut orders = self.comparable.as_ref().map_or_else(Vec::new, |find| find(&is_used));
        orders.push((0..self.exposed_names).filter(|&at| is_used[at as usize]).collect());
        orders.iter_mut().for_each(|order| order.sort_by_key(name));
        let strings = elf.sections.iter().find(|section| section.name == b".debug_str");
        let strings: Option<HashSet<&[u8]>> =
            strings.map(|section| object[section.range.clone()].split(|&byte| byte == 0).collect());
        let copied: HashSet<&[u8]> = used.iter().copied().filter_map(original_of).collect();
        let is_named = |name: &str| {
            strings.as_ref().is_none_or(|strings| strings.contains(name.as_bytes()))
                || copied.contains(name.as_bytes())
        };
        let inlined = (0..).zip(&self.described).filter(|(_, (name, _))| is_named(name));
        let inlined = inlined.map(|(position, (_, digest))| (position, *digest)).collect();
        Some(FixUpRecord { bindings: self.bindings.clone(), orders, inlined })
    }

    /// Applies the fix-ups to a cached object. Fails if it is not what this link would compile.
    pub fn bind(&self, object: &mut Vec<u8>, old: &FixUpRecord) -> Result<()> {
        let holds = |order: &Vec<u32>| {
            let names = order.iter().map(|&at| self.ordered_names.get(at as usize));
            names.collect::<Option<Vec<_>>>().is_some_and(|names| names.is_sorted())
        };
        ensure!(old.orders.iter().all(holds), "names have changed places");
        let has_stayed = |(position, then): &(u32, Digest)| {
            self.described.get(*position as usize).is_some_and(|(_, now)| now == then)
        };
        ensure!(old.inlined.iter().all(has_stayed), "an inlined function has moved");
        rebind(object, &old.bindings, &self.bindings)
    }
}

/// A name, and those that it may be made from, as are `__emutls_v.NAME` and `.text..LNAME`.
fn tails(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let after_dots = memchr::memchr_iter(b'.', name).map(|dot| &name[dot + 1..]);
    [name]
        .into_iter()
        .chain(after_dots.flat_map(|tail| [tail].into_iter().chain(tail.strip_prefix(b"L"))))
}

/// For the symbol of a function's copy, such as `f.specialized.1` or `f.llvm.7.cold`, its `f`.
fn original_of(symbol: &[u8]) -> Option<&[u8]> {
    let digits = symbol.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let unpromoted = symbol[..symbol.len() - digits].strip_suffix(b".llvm.").unwrap_or(symbol);
    Some(&unpromoted[..memchr::memchr(b'.', unpromoted)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_known_by_its_symbol_or_its_section() {
        let is_copy_of_f = |name: &str| {
            tails(name.as_bytes()).filter_map(original_of).any(|original| original == b"f")
        };
        for name in ["f.specialized.1", "f.llvm.7.cold", ".text..Lf.internalized"] {
            assert!(is_copy_of_f(name), "{name}");
        }
        for name in ["f", "f.llvm.7", ".text.f", "of.cold"] {
            assert!(!is_copy_of_f(name), "{name}");
        }
    }
}
