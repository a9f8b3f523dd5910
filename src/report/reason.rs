//! Why a job was compiled, in the user's terms.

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
    Toolchain,
    Options {
        added: Vec<String>,
        removed: Vec<String>,
    },
    Decisions,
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

    /// For grouping.
    pub fn title(&self) -> &'static str {
        match self {
            Reason::FirstLink => "first link",
            Reason::New => "new",
            Reason::Changed => "changed",
            Reason::Import { .. } => "an import changed",
            Reason::Toolchain => "the toolchain changed",
            Reason::Options { .. } => "options changed",
            Reason::Decisions => "the link's decisions changed",
            Reason::Evicted => "evicted",
            Reason::Uncacheable => "never cached",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const MOST_NAMES: usize = 3;
        match self {
            Reason::FirstLink => out.write_str("no earlier link of this output is on record"),
            Reason::New => out.write_str("it is new in this link"),
            Reason::Changed => out.write_str("it changed"),
            Reason::Import { symbols, from } if symbols.is_empty() => {
                write!(out, "it imports from {from}, which changed")
            }
            Reason::Import { symbols, from } => {
                write!(out, "it imports {}", symbols[..symbols.len().min(MOST_NAMES)].join(", "))?;
                if symbols.len() > MOST_NAMES {
                    write!(out, " and {} more", symbols.len() - MOST_NAMES)?;
                }
                write!(out, " from {from}, which changed")
            }
            Reason::Toolchain => out.write_str("the toolchain changed"),
            Reason::Options { added, removed } => {
                let list = |options: &[String], none: &str| {
                    if options.is_empty() { none.into() } else { options.join(", ") }
                };
                write!(
                    out,
                    "options changed: now {}; before {}",
                    list(added, "nothing new"),
                    list(removed, "nothing else")
                )
            }
            Reason::Decisions => {
                out.write_str("changes elsewhere altered what it imports, exports or keeps")
            }
            Reason::Evicted => out.write_str("its result was evicted from the cache"),
            Reason::Uncacheable => {
                out.write_str("it is never cached, because of .incbin, .include or --save-temps")
            }
        }
    }
}

pub fn demangled(name: &str) -> String {
    let cpp =
        || cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?.demangle().ok();
    // Older Rust names are valid C++ too, but read better as Rust.
    let is_rust = name.starts_with("_R")
        || name.len() > 20 && name.get(name.len() - 20..).is_some_and(|end| end.starts_with("17h"));
    let rust =
        rustc_demangle::try_demangle(name).ok().filter(|_| is_rust).map(|name| format!("{name:#}"));
    rust.or_else(cpp).unwrap_or_else(|| name.into())
}
