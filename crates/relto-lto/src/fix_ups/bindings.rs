//! Finds promoted names and source checksums in an object, and replaces them.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::elf::Elf;

/// The values that fix-ups write for one module that a job imports from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub suffix: u64,
    pub checksum: Option<[u8; 16]>,
    pub numbered_names: Vec<String>,
}

const LINE_TABLE: &[u8] = b".debug_line";

/// Whether `bindings` stand only where `rebind` would replace them. They can escape: into
/// `.debug_str` with a static coroutine, or out of sight into a compressed section or the
/// hashes of pseudo-probes.
pub fn can_rebind(object: &[u8], elf: &Elf, bindings: &[Binding]) -> bool {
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

/// Writes the `new` values over the `old` ones.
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

/// Whether it has a serial number where `rename` would not find it, as assembly can paste one.
pub fn hides_numbered_name(name: &[u8], bindings: &[Binding]) -> bool {
    promotions(name).any(|(at, suffix)| {
        let binding = bindings.iter().find(|binding| binding.suffix == suffix);
        let head = &name[..at.start];
        binding.is_some_and(|binding| {
            head.last().is_some_and(u8::is_ascii_digit) && numbered_name(head, binding).is_none()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
