//! lld's five drivers, and how each spells the options that relto adds to a link.

use std::ffi::OsString;
use std::path::Path;

use relto_base::paths::joined;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    Elf,
    Coff,
    /// GNU options, which lld translates for its COFF driver.
    MinGw,
    MachO,
    Wasm,
}

/// An option of relto's own making.
#[derive(Clone, Copy)]
pub enum Own<'a> {
    Output(&'a Path),
    Cache(&'a Path),
    NoPruning,
    /// How many back ends run at once.
    Jobs(usize),
    /// How many threads the rest of the link uses.
    Threads(usize),
    NoErrorLimit,
    /// Stop after the thin link, list its modules, and write their shards under a prefix.
    IndexOnly {
        list: &'a Path,
        prefix: &'a Path,
    },
    /// Write the combined index, as `OUTPUT.index.bc`.
    SaveIndex,
    /// Copy the inputs and the arguments into an archive.
    Reproduce(&'a Path),
    Colour,
}

impl Flavour {
    pub const ALL: [Self; 5] = [Self::Elf, Self::Coff, Self::MinGw, Self::MachO, Self::Wasm];

    /// The name under which lld runs this driver.
    pub fn program(self) -> &'static str {
        match self {
            Self::Elf | Self::MinGw => "ld.lld",
            Self::Coff => "lld-link",
            Self::MachO => "ld64.lld",
            Self::Wasm => "wasm-ld",
        }
    }

    /// They go after the user's arguments, since the last of a kind wins.
    pub fn spell(self, options: &[Own]) -> Vec<OsString> {
        options.iter().flat_map(|&option| self.spell_one(option)).collect()
    }

    fn spell_one(self, option: Own) -> Vec<OsString> {
        const KEEP_ALL: &str = "prune_after=0s:cache_size=0%:cache_size_files=0";
        let one = |word: &str| vec![word.into()];
        match (self, option) {
            (Self::Coff, Own::Output(path)) => vec![joined("/out:", path)],
            (Self::Coff, Own::Cache(folder)) => vec![joined("/lldltocache:", folder)],
            (Self::Coff, Own::NoPruning) => vec![joined("/lldltocachepolicy:", KEEP_ALL)],
            (Self::Coff, Own::Jobs(count)) => one(&format!("/opt:lldltojobs={count}")),
            (Self::Coff, Own::Threads(count)) => one(&format!("/threads:{count}")),
            (Self::Coff, Own::NoErrorLimit) => one("/errorlimit:0"),
            (Self::Coff, Own::IndexOnly { list, prefix }) => {
                vec![
                    joined("/thinlto-index-only:", list),
                    joined("/thinlto-prefix-replace:;", prefix),
                ]
            }
            (Self::Coff, Own::SaveIndex) => one("/lldsavetemps"),
            (Self::Coff, Own::Reproduce(path)) => vec![joined("/reproduce:", path)],
            (_, Own::Output(path)) => vec!["-o".into(), path.into()],
            (Self::MinGw, _) => Self::Coff
                .spell_one(option)
                .into_iter()
                .map(|word| joined("-Xlink=", word))
                .collect(),
            (Self::MachO, Own::Cache(folder)) => vec!["-cache_path_lto".into(), folder.into()],
            (Self::Elf, Own::SaveIndex) => one("--save-temps=combinedindex"),
            (Self::MachO, Own::SaveIndex) => one("-save-temps"),
            (_, Own::SaveIndex) => one("--save-temps"),
            (_, Own::Cache(folder)) => vec![joined("--thinlto-cache-dir=", folder)],
            (_, Own::NoPruning) => vec![joined("--thinlto-cache-policy=", KEEP_ALL)],
            (_, Own::Jobs(count)) => one(&format!("--thinlto-jobs={count}")),
            (_, Own::Threads(count)) => one(&format!("--threads={count}")),
            (_, Own::NoErrorLimit) => one("--error-limit=0"),
            (_, Own::IndexOnly { list, prefix }) => vec![
                joined("--thinlto-index-only=", list),
                joined("--thinlto-prefix-replace=;", prefix),
            ],
            (_, Own::Reproduce(path)) => vec![joined("--reproduce=", path)],
            (_, Own::Colour) => one("--color-diagnostics"),
        }
    }
}
