//! Matches a word against lld's options, as `OptTable::ParseOneArg` (`Option/OptTable.cpp`) does.

mod coff;
mod macho;
mod mingw;
mod table;
#[cfg(test)]
mod tests;
mod wasm;

use std::sync::LazyLock;

use self::table::{Arity, Rows, Spelling, TABLE};
pub use self::table::{Effect, Opt};
use crate::flavour::Flavour;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'w> {
    None,
    Joined(&'w [u8]),
    NextWords(usize),
}

/// What a word has before an option's name.
#[derive(Clone, Copy)]
enum Lead {
    Dash,
    Dashes,
    PluginOpt,
}

impl Opt {
    pub fn effect(self) -> Effect {
        TABLE[self as usize].1
    }

    /// In its usual spelling for ELF, without dashes.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].2.first().map_or("", |spelling| spelling.parts().0)
    }

    /// `--no-X` for `--X`, and the other way round.
    pub fn opposite(self) -> Option<Self> {
        let negates = |no: Self, yes: Self| no.name().strip_prefix("no-") == Some(yes.name());
        Self::all().find(|&other| negates(self, other) || negates(other, self))
    }

    pub fn with_effect(effect: Effect) -> impl Iterator<Item = Self> {
        Self::all().filter(move |option| option.effect() == effect)
    }

    fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|(option, ..)| *option)
    }
}

impl Spelling {
    fn parts(self) -> (&'static str, Arity) {
        let (Self::One(name, arity)
        | Self::Two(name, arity)
        | Self::Any(name, arity)
        | Self::Plugin(name, arity)) = self;
        (name, arity)
    }

    /// With the length of its name, if it spells `body`.
    fn read(self, lead: Lead, body: &[u8]) -> Option<(usize, Value<'_>)> {
        let (name, arity) = match (self, lead) {
            (Self::One(..) | Self::Any(..), Lead::Dash)
            | (Self::Two(..) | Self::Any(..), Lead::Dashes)
            | (Self::Plugin(..), Lead::PluginOpt) => self.parts(),
            _ => return None,
        };
        Some((name.len(), arity.read(body.strip_prefix(name.as_bytes())?)?))
    }
}

impl Arity {
    /// `rest` is what a word has after the name.
    fn read(self, rest: &[u8]) -> Option<Value<'_>> {
        Some(match (self, rest) {
            (Self::Flag | Self::Optional, []) => Value::None,
            (Self::Separate | Self::Eq | Self::JoinedOrSeparate, []) => Value::NextWords(1),
            (Self::Words(count), []) => Value::NextWords(count),
            (Self::Joined | Self::Eq | Self::Optional, [b'=', value @ ..]) => Value::Joined(value),
            (Self::Prefix | Self::JoinedOrSeparate, value) => Value::Joined(value),
            _ => return None,
        })
    }
}

/// `Rows`, with an entry for each spelling.
struct Spellings {
    entries: Vec<(Opt, Arity, String)>,
    ignores_case: bool,
}

static COFF: LazyLock<Spellings> = LazyLock::new(|| Spellings::new(coff::ROWS, &["/", "-"], true));
static OPTIMISATIONS: LazyLock<Spellings> =
    LazyLock::new(|| Spellings::new(coff::OPTIMISATIONS, &[""], true));
static MACHO: LazyLock<Spellings> = LazyLock::new(|| Spellings::dashed(macho::ROWS));
static MINGW: LazyLock<Spellings> = LazyLock::new(|| Spellings::dashed(mingw::ROWS));
static WASM: LazyLock<Spellings> = LazyLock::new(|| Spellings::dashed(wasm::ROWS));

impl Spellings {
    fn dashed(rows: Rows) -> Self {
        Self::new(rows, &["-", "--"], false)
    }

    fn new(rows: Rows, leads: &[&str], ignores_case: bool) -> Self {
        let mut entries = Vec::new();
        for &(option, arity, names) in rows {
            for name in names.split(' ') {
                let leads = if name.starts_with('-') { &[""] } else { leads };
                entries.extend(leads.iter().map(|lead| (option, arity, [lead, name].concat())));
            }
        }
        Self { entries, ignores_case }
    }

    fn longest<'w>(&self, word: &'w [u8]) -> Option<(Opt, Value<'w>)> {
        let matches = self.entries.iter().filter_map(|(option, arity, name)| {
            let (start, rest) = word.split_at_checked(name.len())?;
            let name = name.as_bytes();
            let is_same =
                if self.ignores_case { start.eq_ignore_ascii_case(name) } else { start == name };
            Some((name.len(), *option, is_same.then(|| arity.read(rest))??))
        });
        matches.max_by_key(|(length, ..)| *length).map(|(_, option, value)| (option, value))
    }
}

/// The option or input that `word` spells; `None` if lld has no such option.
pub fn read(flavour: Flavour, word: &[u8]) -> Option<(Opt, Value<'_>)> {
    let input = Some((Opt::Input, Value::Joined(word)));
    match (flavour, word) {
        (Flavour::Coff, [b'/', rest @ ..]) => {
            // No name has a slash, so most paths need no search.
            let is_path = rest.iter().find(|byte| b"/:".contains(byte)) == Some(&b'/');
            if is_path { input } else { COFF.longest(word).or(input) }
        }
        (Flavour::Coff, [b'-', _, ..]) => COFF.longest(word),
        (Flavour::Elf, [b'-', b'-', body @ ..]) => longest(Lead::Dashes, body),
        (Flavour::Elf, [b'-', _, ..]) => longest(Lead::Dash, &word[1..]),
        (Flavour::MachO, [b'-', _, ..]) => MACHO.longest(word),
        (Flavour::MinGw, [b'-', _, ..]) => MINGW.longest(word),
        (Flavour::Wasm, [b'-', _, ..]) => WASM.longest(word),
        _ => input,
    }
}

/// The option that an item of `/opt:` stands for.
pub fn of_optimisation(item: &[u8]) -> Option<(Opt, Value<'_>)> {
    OPTIMISATIONS.longest(item)
}

/// The option that `--plugin-opt=TEXT` stands for. Those that lld ignores are `Opt::Plugin`.
pub fn of_plugin(flavour: Flavour, text: &[u8]) -> Option<(Opt, Value<'_>)> {
    let ignored = ["thinlto", "-fresolution=", "-pass-through="];
    let is_ignored = ignored.iter().any(|start| text.starts_with(start.as_bytes()));
    let is_of_gcc = text.ends_with(b"lto-wrapper") || text.ends_with(b"liblto_plugin.so");
    // MinGW's own are spelt out in its table.
    longest(Lead::PluginOpt, text).filter(|_| flavour == Flavour::Elf).or(match text {
        [b'-', ..] if !is_ignored => Some((Opt::PluginLlvm, Value::Joined(text))),
        _ => (is_ignored || is_of_gcc).then_some((Opt::Plugin, Value::None)),
    })
}

fn longest(lead: Lead, body: &[u8]) -> Option<(Opt, Value<'_>)> {
    let matches = TABLE.iter().flat_map(|&(option, _, spellings)| {
        spellings.iter().filter_map(move |spelling| Some((option, spelling.read(lead, body)?)))
    });
    matches.max_by_key(|(_, (length, _))| *length).map(|(option, (_, value))| (option, value))
}
