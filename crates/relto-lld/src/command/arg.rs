//! One option or input, with the words that spell it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};
use relto_base::paths::joined;

use crate::flavour::Flavour;
use crate::options::{self, Opt, Value};

const UNREAD: (Opt, Value) = (Opt::Unknown, Value::None);

#[derive(Clone, Debug)]
pub struct Arg {
    pub option: Opt,
    pub value: Option<OsString>,
    /// What spells it, and nothing else.
    pub words: Vec<OsString>,
    /// Whether it came through `-Xlink`, and so overrides MinGW's own options wherever it stands.
    pub is_forwarded: bool,
    pub(super) origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Origin {
    OwnWords,
    /// Of a list such as `/opt:a,b`, which has these words.
    FirstItem(Vec<OsString>),
    LaterItem,
    /// lld finds it there by itself.
    Environment,
}

impl Arg {
    pub(super) fn read_all(flavour: Flavour, words: Vec<OsString>) -> Result<Vec<Self>> {
        let (mut args, mut words) = (Vec::with_capacity(words.len()), words.into_iter());
        // lld passes over empty words.
        while let Some(word) = words.find(|word| !word.is_empty()) {
            let arg = Self::read(flavour, word, &mut words)?;
            match arg.option {
                Opt::Optimisations => args.extend(arg.items()),
                _ => args.push(arg),
            }
        }
        Ok(args)
    }

    /// Takes its value from `rest`, if it has a separate one.
    fn read(
        flavour: Flavour,
        word: OsString,
        rest: &mut impl Iterator<Item = OsString>,
    ) -> Result<Self> {
        let (option, mut value) = options::read(flavour, word.as_bytes()).unwrap_or(UNREAD);
        let mut more = Vec::new();
        if let Value::NextWords(count) = value {
            more.extend(rest.take(count));
            ensure!(more.len() == count, "{} lacks its value", word.display());
            value = Value::Joined(more[count - 1].as_bytes());
        }
        let is_forwarded = option == Opt::ForCoff;
        let (option, value) = match (option, value) {
            (Opt::PluginOpt, Value::Joined(text)) => options::of_plugin(flavour, text),
            // COFF's driver would take it for a response file.
            (Opt::ForCoff, Value::Joined([b'@', ..])) => None,
            (Opt::ForCoff, Value::Joined(text)) => options::read(Flavour::Coff, text),
            (Opt::Input, Value::Joined(path)) if flavour == Flavour::MinGw => of_mingw_input(path),
            read => Some(read),
        }
        .unwrap_or(UNREAD);
        let value = owned(value);
        more.insert(0, word);
        Ok(Self { option, value, words: more, is_forwarded, origin: Origin::OwnWords })
    }

    fn items(&self) -> impl Iterator<Item = Self> {
        let (list, (last, others)) = (self.text().as_bytes(), self.words.split_last().unzip());
        let last = last.map_or(&[][..], |word| word.as_bytes());
        let start = OsStr::from_bytes(&last[..last.len() - list.len()]);
        list.split(|&byte| byte == b',').enumerate().map(move |(index, item)| {
            let (option, value) = options::of_optimisation(item).unwrap_or(UNREAD);
            let word = joined(start, OsStr::from_bytes(item));
            Self {
                option,
                value: owned(value).map(|value| value.to_ascii_lowercase()),
                words: [others.unwrap_or_default(), &[word]].concat(),
                is_forwarded: self.is_forwarded,
                origin: match index {
                    0 => Origin::FirstItem(self.words.clone()),
                    _ => Origin::LaterItem,
                },
            }
        })
    }

    pub fn text(&self) -> &OsStr {
        self.value.as_deref().unwrap_or_default()
    }

    /// What it adds to the command line of plain lld.
    pub fn lld_words(&self) -> Vec<OsString> {
        match &self.origin {
            _ if self.is_respelt() => {
                vec![joined(format!("--{}=", self.option.name()), self.text())]
            }
            Origin::OwnWords => self.words.clone(),
            Origin::FirstItem(list) => list.clone(),
            Origin::LaterItem | Origin::Environment => Vec::new(),
        }
    }

    pub fn is_respelt(&self) -> bool {
        self.option != Opt::Unknown
            && self.words[0].as_bytes().starts_with(b"--lto-partitions-cache-")
    }
}

/// MinGW's driver hands its inputs on as they are, to one that may see an option in them.
fn of_mingw_input(path: &[u8]) -> Option<(Opt, Value<'_>)> {
    if path.last_chunk::<4>().is_some_and(|end| end.eq_ignore_ascii_case(b".def")) {
        return Some((Opt::ModuleDefinition, Value::Joined(path)));
    }
    options::read(Flavour::Coff, path).filter(|(option, _)| *option == Opt::Input)
}

fn owned(value: Value) -> Option<OsString> {
    match value {
        Value::Joined(value) => Some(OsStr::from_bytes(value).into()),
        _ => None,
    }
}
