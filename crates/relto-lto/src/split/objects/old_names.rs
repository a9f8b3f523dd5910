//! Gives statics their names back wherever a tool reads them.

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use foldhash::HashMap;

use crate::elf::Elf;

#[derive(Clone)]
pub struct OldName {
    /// Empty if the whole module's object would have no symbol there.
    pub name: Vec<u8>,
    /// The new symbol replaces none.
    pub is_alias: bool,
}

/// By the new name, which is unique in the link.
#[derive(Default)]
pub struct OldNames(pub(in crate::split) HashMap<Vec<u8>, OldName>);

impl OldNames {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the whole module's object would lack this symbol.
    pub(super) fn is_addition(&self, symbol: &[u8]) -> bool {
        self.0.get(symbol).is_some_and(|old| old.is_alias)
    }

    fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let pairs = self.0.iter().map(|(new, old)| (&new[..], &old.name[..]));
        pairs.filter(|(_, old)| !old.is_empty())
    }

    /// It also respells what is made from a name, such as `DW.ref.NAME`, `NAME.cold` and thunks.
    pub(super) fn speller(&self) -> Result<impl Fn(&[u8]) -> Vec<u8>> {
        let (new, old): (Vec<_>, Vec<_>) = self.pairs().unzip();
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(new)?;
        Ok(move |symbol: &[u8]| finder.replace_all_bytes(symbol, &old))
    }

    /// How lld's messages and maps spell each renamed static, and how they should.
    pub fn spellings(&self) -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
        self.pairs().flat_map(|(new, old)| {
            // LLVM demangles `_Z1fv.relto` as `f() (.relto)`.
            let demangled = [new, old].map(|name| match memchr::memchr(b'.', name) {
                Some(dot) => [b" (", &name[dot..], b")"].concat(),
                None => Vec::new(),
            });
            let demangled = new.starts_with(b"_Z").then(|| demangled.into());
            [(new.into(), old.into())].into_iter().chain(demangled)
        })
    }

    /// A debugger finds the target of a call to another partition by its symbol. `file` is an
    /// object or its split DWARF.
    pub fn restore_callees(&self, file: &mut [u8]) -> Result<()> {
        let sections = Elf::parse(file)?.sections.into_iter();
        let tables = sections.filter(|section| {
            matches!(section.name, b".debug_str" | b".debug_str.dwo") && !section.is_compressed
        });
        for range in tables.map(|section| section.range).collect::<Vec<_>>() {
            for text in file[range].split_mut(|&byte| byte == 0) {
                let old = self.0.get(&*text).map(|old| &old.name);
                if let Some(old) = old.filter(|old| (1..=text.len()).contains(&old.len())) {
                    text.fill(0);
                    text[..old.len()].copy_from_slice(old);
                }
            }
        }
        Ok(())
    }
}
