//! Finds promoted names in an object, and replaces them.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::uses::unescaped;
use crate::objects::{self, Object, Section};

/// The values that fix-ups write for one module that a job imports from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub suffix: u64,
    pub numbered_names: Vec<String>,
}

const MARK: &[u8] = b".llvm.";

/// Whether a name could be taken for a numbered one, of which the first has no number: `.str`.
pub fn may_be_numbered(name: &[u8]) -> bool {
    name.last().is_some_and(u8::is_ascii_digit) || name.ends_with(b"str")
}

/// Whether `bindings` stand only where `rebind` would replace them. They can escape: into
/// `.debug_str` with a static coroutine, into CodeView or a directive for the linker, or out of
/// sight into a compressed section or the hashes of pseudo-probes.
pub fn can_rebind(bytes: &[u8], object: &dyn Object, bindings: &[Binding]) -> bool {
    let Ok(names) = object.name_ranges() else { return false };
    let has_probes = |section: &Section| matches!(section.name, b".pseudo_probe" | b"__probes");
    !object.sections().iter().any(has_probes)
        && bindings.iter().all(|binding| {
            let digits = binding.suffix.to_string();
            let is_suffix = |at: usize| {
                let holder = names.get(names.partition_point(|range| range.end <= at));
                holder.filter(|range| range.contains(&at)).is_some_and(|range| {
                    let after = bytes[at..range.end].get(digits.len());
                    bytes[range.start..at].ends_with(MARK) && !after.is_some_and(u8::is_ascii_digit)
                })
            };
            memmem::find_iter(bytes, &digits).all(is_suffix)
        })
}

/// Writes the `new` values over the `old` ones.
pub fn rebind(bytes: &mut Vec<u8>, old: &[Binding], new: &[Binding]) -> Result<()> {
    ensure!(old.len() == new.len(), "the entry was made for other imports");
    let changed: Vec<_> = old.iter().zip(new).filter(|(old, new)| old != new).collect();
    if changed.is_empty() {
        return Ok(());
    }
    let renamed = renamed(&*objects::parse(bytes)?, &changed).context("renaming symbols")?;
    *bytes = renamed;
    Ok(())
}

fn renamed(object: &dyn Object, changed: &[(&Binding, &Binding)]) -> Result<Vec<u8>> {
    let mut new_names = HashMap::default();
    for name in object.names()? {
        new_names.extend(rename(name, changed, object.decorates_names())?.map(|new| (name, new)));
    }
    object.renamed(&|name| new_names.get(name).cloned())
}

/// Where each `.llvm.N` is, with its N. One can stand mid-name, as in `f.llvm.N.cold`.
fn promotions(name: &[u8]) -> impl Iterator<Item = (Range<usize>, u64)> {
    memmem::find_iter(name, MARK).filter_map(|start| {
        let rest = &name[start + MARK.len()..];
        let digits = &rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()];
        let suffix = str::from_utf8(digits).ok()?.parse().ok()?;
        Some((start..start + MARK.len() + digits.len(), suffix))
    })
}

/// Which of the numbered names could end `head`, each with what would be before it: nothing, or such
/// as `.rodata.`. With decoration, `_x.1` may be that name or `x.1`.
fn numbered_names<'h>(
    head: &'h [u8],
    binding: &Binding,
    is_decorated: bool,
) -> Vec<(usize, &'h [u8])> {
    let found = binding
        .numbered_names
        .iter()
        .enumerate()
        .filter_map(|(position, name)| Some((position, head.strip_suffix(unescaped(name))?)));
    if is_decorated {
        return found.collect();
    }
    let whole = found.filter(|(_, prefix)| prefix.is_empty() || prefix.ends_with(b"."));
    whole.min_by_key(|(_, prefix)| prefix.len()).into_iter().collect()
}

/// `None` if the name stays.
fn rename(
    name: &[u8],
    changed: &[(&Binding, &Binding)],
    is_decorated: bool,
) -> Result<Option<Vec<u8>>> {
    let (mut renamed, mut copied) = (Vec::new(), 0);
    for (at, suffix) in promotions(name) {
        let Some((old, new)) = changed.iter().find(|(old, _)| old.suffix == suffix) else {
            continue;
        };
        let head = &name[copied..at.start];
        let respell = |(position, prefix): (usize, &[u8])| {
            let name = new.numbered_names.get(position).context("a numbered name is missing")?;
            Ok([prefix, unescaped(name)].concat())
        };
        let heads = numbered_names(head, old, is_decorated).into_iter().map(respell);
        let heads = heads.collect::<Result<Vec<_>>>()?;
        ensure!(heads.windows(2).all(|pair| pair[0] == pair[1]), "a name can be read in two ways");
        renamed.extend_from_slice(heads.first().map_or(head, Vec::as_slice));
        renamed.extend_from_slice(format!(".llvm.{}", new.suffix).as_bytes());
        copied = at.end;
    }
    Ok((copied > 0).then(|| [&renamed, &name[copied..]].concat()))
}

/// Whether it has a serial number where `rename` would not find it, as assembly can paste one.
pub fn hides_numbered_name(name: &[u8], bindings: &[Binding], is_decorated: bool) -> bool {
    promotions(name).any(|(at, suffix)| {
        let binding = bindings.iter().find(|binding| binding.suffix == suffix);
        let head = &name[..at.start];
        binding.is_some_and(|binding| {
            may_be_numbered(head) && numbered_names(head, binding, is_decorated).is_empty()
        })
    })
}

/// Whether it is the name of a function's copy or part, which a profile takes for that function's.
pub fn names_a_copy(name: &[u8]) -> bool {
    [".specialized.", ".resume"].iter().any(|mark| memmem::find(name, mark.as_bytes()).is_some())
        || promotions(name).any(|(at, _)| at.end < name.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What becomes of `name` when its source's suffix goes from 123 to 45.
    fn respelled(name: &str, numbered: [[&str; 2]; 2], is_decorated: bool) -> Result<String> {
        let [old, new] = [(123, numbered[0]), (45, numbered[1])].map(|(suffix, names)| Binding {
            suffix,
            numbered_names: names.map(String::from).into(),
        });
        let renamed = rename(name.as_bytes(), &[(&old, &new)], is_decorated)?;
        Ok(renamed.map_or(name.into(), |name| String::from_utf8(name).unwrap()))
    }

    const STRINGS: [[&str; 2]; 2] = [[".str.1", ".str.11"], [".str.11", ".str.2"]];

    #[test]
    fn suffixes_and_serial_numbers_change_together() {
        let renamed = |name| respelled(name, STRINGS, false).unwrap();
        assert_eq!(renamed(".str.1.llvm.123"), ".str.11.llvm.45");
        assert_eq!(renamed(".rodata..str.11.llvm.123"), ".rodata..str.2.llvm.45");
        assert_eq!(renamed("f.llvm.123.cold"), "f.llvm.45.cold");
        assert_eq!(renamed("f.llvm.1234"), "f.llvm.1234");
    }

    #[test]
    fn decoration_stays() {
        let renamed = |name| respelled(name, STRINGS, true).unwrap();
        assert_eq!(renamed("_.str.1.llvm.123"), "_.str.11.llvm.45");
        assert_eq!(renamed(".rdata$.str.11.llvm.123"), ".rdata$.str.2.llvm.45");
        assert_eq!(renamed("@f.llvm.123@8"), "@f.llvm.45@8");
    }

    #[test]
    fn a_name_that_could_be_decoration_is_not_guessed_at() {
        let renamed = |new| respelled("_x.1.llvm.123", [["x.1", "_x.1"], new], true).ok();
        assert_eq!(renamed(["x.2", "_x.1"]), None);
        assert_eq!(renamed(["x.1", "_x.1"]).unwrap(), "_x.1.llvm.45");
    }
}
