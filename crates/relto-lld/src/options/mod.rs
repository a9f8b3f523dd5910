//! Matches a word against lld's options, as `OptTable::ParseOneArg` (`Option/OptTable.cpp`) does.

mod table;
#[cfg(test)]
mod tests;

use self::table::{Arity, Spelling, TABLE};
pub use self::table::{Effect, Opt};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'w> {
    None,
    Joined(&'w [u8]),
    NextWord,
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

    /// In its usual spelling, without dashes.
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
        let value = match (arity, body.strip_prefix(name.as_bytes())?) {
            (Arity::Flag | Arity::Optional, []) => Value::None,
            (Arity::Separate | Arity::Eq | Arity::JoinedOrSeparate, []) => Value::NextWord,
            (Arity::Joined | Arity::Eq | Arity::Optional, [b'=', value @ ..]) => {
                Value::Joined(value)
            }
            (Arity::Prefix | Arity::JoinedOrSeparate, value) => Value::Joined(value),
            _ => return None,
        };
        Some((name.len(), value))
    }
}

/// The option that `word` spells; `None` if lld has none such.
pub fn read(word: &[u8]) -> Option<(Opt, Value<'_>)> {
    match word.strip_prefix(b"--") {
        Some(body) => longest(Lead::Dashes, body),
        None => longest(Lead::Dash, word.strip_prefix(b"-")?),
    }
}

/// The option that `--plugin-opt=TEXT` stands for. Those that lld ignores are `Opt::Plugin`.
pub fn of_plugin(text: &[u8]) -> Option<(Opt, Value<'_>)> {
    let ignored = ["thinlto", "-fresolution=", "-pass-through="];
    let is_ignored = ignored.iter().any(|start| text.starts_with(start.as_bytes()));
    let is_of_gcc = text.ends_with(b"lto-wrapper") || text.ends_with(b"liblto_plugin.so");
    longest(Lead::PluginOpt, text).or(match text {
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
