//! Why a job was compiled, in the user's terms.

use std::borrow::Borrow;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reason {
    FirstLink,
    New,
    Changed,
    /// `symbols` are demangled, and empty if the job is keyed on all of `from`.
    Import {
        symbols: Vec<String>,
        from: String,
    },
    /// Under Full LTO, the bitcode files that changed or are new.
    Inputs {
        files: Vec<String>,
    },
    /// Under Full LTO, when no file did.
    Resolution,
    Toolchain,
    Options {
        added: Vec<String>,
        removed: Vec<String>,
    },
    Decisions,
    /// lld's own key missed, and relto did not look further.
    NotSought,
    Evicted,
    Uncacheable,
}

impl Reason {
    pub fn import(symbols: &[&str], from: &str) -> Self {
        Self::Import {
            symbols: symbols.iter().map(|name| demangled(name)).collect(),
            from: from.into(),
        }
    }

    /// Each has the toolchain, then the options. `None` if they are equal.
    pub fn of_descriptions(then: &[String], now: &[String]) -> Option<Self> {
        let only_in = |one: &[String], other: &[String]| {
            one.iter().filter(|word| !other.contains(word)).cloned().collect()
        };
        (then != now).then(|| match then.first() == now.first() {
            true => Self::Options { added: only_in(now, then), removed: only_in(then, now) },
            false => Self::Toolchain,
        })
    }

    /// For grouping.
    pub fn title(&self) -> &'static str {
        match self {
            Reason::FirstLink => "first link",
            Reason::New => "new",
            Reason::Changed => "changed",
            Reason::Import { .. } => "an import changed",
            Reason::Inputs { .. } => "an input changed",
            Reason::Resolution => "symbol resolution changed",
            Reason::Toolchain => "the toolchain changed",
            Reason::Options { .. } => "options changed",
            Reason::Decisions => "the link's decisions changed",
            Reason::NotSought => "relto did not look",
            Reason::Evicted => "evicted",
            Reason::Uncacheable => "never cached",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Reason::FirstLink => out.write_str("no earlier link of this output is on record"),
            Reason::New => out.write_str("it is new in this link"),
            Reason::Changed => out.write_str("it changed"),
            Reason::Import { symbols, from } if symbols.is_empty() => {
                write!(out, "it imports from {from}, which changed")
            }
            Reason::Import { symbols, from } => {
                write!(out, "it imports {} from {from}, which changed", first_few(symbols))
            }
            Reason::Inputs { files } => write!(out, "{} changed", first_few(files)),
            Reason::Resolution => out.write_str(
                "symbols resolve differently, or bitcode files were removed or reordered",
            ),
            Reason::Toolchain => out.write_str("the toolchain changed"),
            Reason::Options { added, removed } => {
                let (now, before) = (added.join(", "), removed.join(", "));
                match (added.is_empty(), removed.is_empty()) {
                    (true, true) => out.write_str("options changed their order"),
                    (false, true) => write!(out, "options changed: {now} is new"),
                    (true, false) => write!(out, "options changed: {before} is gone"),
                    (false, false) => write!(out, "options changed: now {now}; before {before}"),
                }
            }
            Reason::Decisions => {
                out.write_str("changes elsewhere altered what it imports, exports or keeps")
            }
            Reason::NotSought => out.write_str(
                "a change elsewhere gave it another key in lld, and relto did not look further",
            ),
            Reason::Evicted => out.write_str("its result was evicted from the cache"),
            Reason::Uncacheable => out.write_str(
                "it is never cached, because of .incbin, .include, a missing hash or --save-temps",
            ),
        }
    }
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn first_few(names: &[impl Borrow<str>]) -> String {
    const MOST: usize = 3;
    match names.split_at_checked(MOST) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Without the suffix that ThinLTO or the splitter gives a static.
pub fn demangled(name: &str) -> String {
    let end = [".llvm.", ".relto"].iter().filter_map(|suffix| name.find(suffix)).min();
    let name = &name[..end.unwrap_or(name.len())];
    let cpp =
        || cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?.demangle().ok();
    // Older Rust names are valid C++ too, but read better as Rust.
    let is_rust = name.starts_with("_R")
        || name.len() > 20 && name.get(name.len() - 20..).is_some_and(|end| end.starts_with("17h"));
    let rust =
        rustc_demangle::try_demangle(name).ok().filter(|_| is_rust).map(|name| format!("{name:#}"));
    rust.or_else(cpp).unwrap_or_else(|| name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, source) in [
            ("_ZN3foo3barEv", "foo::bar()"),
            ("_ZL5inneri.llvm.123", "inner(int)"),
            ("_ZN4part3big17h0123456789abcdefE.relto.5", "part::big"),
            ("_RNvCs1234_4part3big", "part::big"),
            ("i", "i"),
        ] {
            assert_eq!(demangled(symbol), source);
        }
    }
}
