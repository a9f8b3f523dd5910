//! What was inlined into what, from LLVM's optimisation remarks in YAML.

use foldhash::HashMap;
use memchr::memmem;
use relto_base::checksum::Checksum;
use serde::{Deserialize, Serialize};

/// The passes whose remarks a back end must write. It is a pattern, and so has every inliner.
pub const PASSES: &str = "inline";

/// Stands for a function, and for any copy or namesake of it. To confuse two costs a hit at most.
pub type Mark = u32;

/// It is the same for a name as the IR has it and as YAML quotes it.
pub fn mark(name: &[u8]) -> Mark {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let stem = name.iter().copied().take_while(|&byte| byte != b'.');
    Checksum::of(&stem.filter(is_plain).collect::<Vec<u8>>()).prefix() as Mark
}

/// Callees by caller. It may hold those of many jobs.
#[derive(Default, Serialize, Deserialize)]
pub struct Inlinings(HashMap<Mark, Vec<Mark>>);

impl Inlinings {
    /// `None` if any remark about something that was done is not understood.
    pub fn parse(remarks: &[u8]) -> Option<Self> {
        let mut all = Self::default();
        (remarks.is_empty() || remarks.ends_with(b"\n...\n")).then_some(())?;
        for start in memmem::find_iter(remarks, b"--- !Passed\n") {
            let remark = &remarks[start..][..memmem::find(&remarks[start..], b"\n...\n")?];
            let value = |key: &[u8]| {
                let line =
                    remark.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(key));
                line.filter(|name| !name.contains(&b'\\')).map(mark)
            };
            all.add(value(b"Function:")?, value(b"  - Callee:")?);
        }
        Some(all)
    }

    pub(crate) fn add(&mut self, caller: Mark, callee: Mark) {
        let callees = self.0.entry(caller).or_default();
        if let Err(at) = callees.binary_search(&callee) {
            callees.insert(at, callee);
        }
    }

    pub fn extend(&mut self, other: Self) {
        for (caller, callees) in other.0 {
            callees.into_iter().for_each(|callee| self.add(caller, callee));
        }
    }

    pub fn callees(&self, caller: Mark) -> &[Mark] {
        self.0.get(&caller).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn remark(kind: &str, caller: &str, callee: &str) -> String {
        format!(
            "--- !{kind}\nPass:            inline\nName:            Inlined\nFunction:        {caller}\n\
             Args:\n  - String:          ''''\n  - Callee:          {callee}\n...\n"
        )
    }

    #[test]
    fn only_what_was_done_counts() {
        let text = remark("Missed", "f", "g") + &remark("Passed", "f.llvm.7", "'?h@@YAXXZ'");
        let all = Inlinings::parse(text.as_bytes()).unwrap();
        assert_eq!(all.callees(mark(b"f")), [mark(b"\x01?h@@YAXXZ")]);
        assert!(Inlinings::parse(remark("Passed", "f", r#""\u00e9""#).as_bytes()).is_none());
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn a_remark_is_read_whole_or_refused(callee in "[a-z_$][a-z0-9_$.]{0,9}", cut in 1..150usize) {
            let text = remark("Passed", "f", &callee);
            let read = Inlinings::parse(&text.as_bytes()[..cut.min(text.len())]);
            prop_assert_eq!(read.is_some(), cut >= text.len());
            prop_assert!(read.is_none_or(|all| all.callees(mark(b"f")) == [mark(callee.as_bytes())]));
        }
    }
}
