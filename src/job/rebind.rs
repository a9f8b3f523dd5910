//! Brings a cached object up to date with names that its key left out.
//!
//! When a module imports a function that uses a static, the static is renamed `name.llvm.N`, where
//! N comes from the hash of its whole module. Any edit to that module changes N, the serial numbers
//! of its string literals (`.str.12`) and its checksum in the debug information, yet no instruction
//! in the importer. So keys leave these out, and a hit writes today's values into the object.

use std::ops::Range;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::elf::Elf;
use crate::digest::Digest;

/// The late-bound values of one module that a job imports from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub suffix: u64,
    pub checksum: Option<[u8; 16]>,
    pub numbered_names: Vec<String>,
}

/// Finds the sets of `Late::ordered_names`, by position, whose order counts even if the object does
/// not use them all. It is told which are used. Only a job that misses needs to know.
pub type Comparable = Arc<dyn Fn(&[bool]) -> Vec<Vec<u32>> + Send + Sync>;

/// What a job's loose key leaves out, as it is in this link.
#[derive(Clone, Default)]
pub struct Late {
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
pub struct Bound {
    bindings: Vec<Binding>,
    /// Positions in `Late::ordered_names`, alphabetically: each set that is `Comparable`, and those
    /// that the object uses.
    orders: Vec<Vec<u32>>,
    /// Those of `Late::described` that may have been inlined, by position.
    inlined: Vec<(u32, Digest)>,
}

impl Late {
    /// `None` if a new object could not be brought up to date later.
    pub fn bound_in(&self, object: &[u8]) -> Option<Bound> {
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
        Some(Bound { bindings: self.bindings.clone(), orders, inlined })
    }

    pub fn bind(&self, object: &mut Vec<u8>, old: &Bound) -> Result<()> {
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

/// Whether it has a serial number where `rename` would not find it, as assembly can paste one.
fn hides_numbered_name(name: &[u8], bindings: &[Binding]) -> bool {
    promotions(name).any(|(at, suffix)| {
        let binding = bindings.iter().find(|binding| binding.suffix == suffix);
        let head = &name[..at.start];
        binding.is_some_and(|binding| {
            head.last().is_some_and(u8::is_ascii_digit) && numbered_name(head, binding).is_none()
        })
    })
}

/// For the symbol of a function's copy, such as `f.specialized.1` or `f.llvm.7.cold`, its `f`.
fn original_of(symbol: &[u8]) -> Option<&[u8]> {
    let digits = symbol.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let unpromoted = symbol[..symbol.len() - digits].strip_suffix(b".llvm.").unwrap_or(symbol);
    Some(&unpromoted[..memchr::memchr(b'.', unpromoted)?])
}

const LINE_TABLE: &[u8] = b".debug_line";

/// Whether `bindings` stand only where `rebind` would replace them. They can escape: into
/// `.debug_str` with a static coroutine, or out of sight into a compressed section or the
/// hashes of pseudo-probes.
fn can_rebind(object: &[u8], elf: &Elf, bindings: &[Binding]) -> bool {
    let (Ok(names), sections) = (elf.names(), &elf.sections) else { return false };
    let line_table = sections.iter().find(|section| section.name == LINE_TABLE);
    let line_table = line_table.map_or(0..0, |section| section.range.clone());
    !sections.iter().any(|section| section.is_compressed || section.name == b".pseudo_probe")
        && bindings.iter().all(|binding| {
            let is_suffix = |at: usize| names.contains(&at) && object[..at].ends_with(b".llvm.");
            memmem::find_iter(object, &binding.suffix.to_string()).all(is_suffix)
                && binding.checksum.is_none_or(|checksum| {
                    let hex = format!("{:032x}", u128::from_be_bytes(checksum));
                    memmem::find_iter(object, &checksum).all(|at| line_table.contains(&at))
                        && memmem::find(object, hex.as_bytes()).is_none()
                })
        })
}

pub fn rebind(object: &mut Vec<u8>, old: &[Binding], new: &[Binding]) -> Result<()> {
    ensure!(old.len() == new.len(), "the entry was made for other imports");
    let changed: Vec<_> = old.iter().zip(new).filter(|(old, new)| old != new).collect();
    if changed.is_empty() {
        return Ok(());
    }
    let elf = Elf::parse(object)?;
    let mut checksums = Vec::new();
    for section in elf.sections.iter().filter(|section| section.name == LINE_TABLE) {
        for (old, new) in changed.iter().filter_map(|(old, new)| old.checksum.zip(new.checksum)) {
            let found = memmem::find_iter(&object[section.range.clone()], &old);
            checksums.extend(found.map(|at| (section.range.start + at, new)));
        }
    }
    let mut renamed = elf.with_names(|name| rename(name, &changed)).context("renaming symbols")?;
    for (at, checksum) in checksums {
        renamed[at..][..checksum.len()].copy_from_slice(&checksum);
    }
    *object = renamed;
    Ok(())
}

/// Where each `.llvm.N` is, with its N. One can stand mid-name, as in `f.llvm.N.cold`.
fn promotions(name: &[u8]) -> impl Iterator<Item = (Range<usize>, u64)> {
    const MARK: &[u8] = b".llvm.";
    memmem::find_iter(name, MARK).filter_map(|start| {
        let rest = &name[start + MARK.len()..];
        let digits = &rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()];
        let suffix = str::from_utf8(digits).ok()?.parse().ok()?;
        Some((start..start + MARK.len() + digits.len(), suffix))
    })
}

/// Which of the numbered names ends `head`, and what is before it: nothing, or such as `.rodata.`.
fn numbered_name<'h>(head: &'h [u8], binding: &Binding) -> Option<(usize, &'h [u8])> {
    let found = binding.numbered_names.iter().enumerate().filter_map(|(position, name)| {
        let prefix = head.strip_suffix(name.as_bytes())?;
        (prefix.is_empty() || prefix.ends_with(b".")).then_some((position, prefix))
    });
    found.min_by_key(|(_, prefix)| prefix.len())
}

/// `None` if the name stays.
fn rename(name: &[u8], changed: &[(&Binding, &Binding)]) -> Option<Vec<u8>> {
    let (mut renamed, mut copied) = (Vec::new(), 0);
    for (at, suffix) in promotions(name) {
        let Some((old, new)) = changed.iter().find(|(old, _)| old.suffix == suffix) else {
            continue;
        };
        let head = &name[copied..at.start];
        let numbered = numbered_name(head, old).and_then(|(position, prefix)| {
            Some((prefix, new.numbered_names.get(position)?.as_str()))
        });
        let (prefix, replacement) = numbered.unwrap_or((head, ""));
        renamed.extend_from_slice(prefix);
        renamed.extend_from_slice(format!("{replacement}.llvm.{}", new.suffix).as_bytes());
        copied = at.end;
    }
    (copied > 0).then(|| [&renamed, &name[copied..]].concat())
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

    #[test]
    fn suffixes_and_serial_numbers_change_together() {
        let binding = |suffix, names: [&str; 2]| Binding {
            suffix,
            checksum: None,
            numbered_names: names.map(String::from).into(),
        };
        let (old, new) = (binding(123, [".str.1", ".str.11"]), binding(45, [".str.11", ".str.2"]));
        let renamed = |name: &str| {
            rename(name.as_bytes(), &[(&old, &new)]).map(|name| String::from_utf8(name).unwrap())
        };
        assert_eq!(renamed(".str.1.llvm.123").unwrap(), ".str.11.llvm.45");
        assert_eq!(renamed(".rodata..str.11.llvm.123").unwrap(), ".rodata..str.2.llvm.45");
        assert_eq!(renamed("f.llvm.123.cold").unwrap(), "f.llvm.45.cold");
        assert_eq!(renamed("f.llvm.1234"), None);
    }
}
