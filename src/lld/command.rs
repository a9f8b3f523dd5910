//! An `ld.lld` command line as a list of options and inputs, in their order and spelling.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::options::{self, Value};
use super::response;
use crate::sys::folders::joined;

/// The name of an argument that is an input file.
pub const INPUT: &str = "";
/// The name of an option that lld 22 does not have.
pub const UNKNOWN: &str = "?";

/// Options that only make lld print or write something besides its output.
pub const REPORTING: &str = "Map color-diagnostics cref dependency-file error-handling-script \
    fatal-warnings lto-obj-path no-warnings out-implib print-archive-stats print-gc-sections \
    print-icf-sections print-map print-memory-usage print-symbol-order thinlto-emit-imports-files \
    thinlto-emit-index-files time-trace trace trace-symbol v verbose why-extract why-live";

/// Options that name a file in which lld lists its inputs.
pub const LISTINGS: &str = "Map dependency-file print-archive-stats print-gc-sections why-extract";

/// Options that relto obeys in lld's place.
const TAKEN_OVER: &str = "lto-partitions thinlto-cache-dir thinlto-cache-policy \
    thinlto-distributor thinlto-distributor-arg thinlto-remote-compiler \
    thinlto-remote-compiler-arg thinlto-remote-compiler-prepend-arg";

#[derive(Clone, Debug)]
pub struct Arg {
    /// Canonical, and without dashes.
    pub name: String,
    pub value: Option<OsString>,
    pub words: Vec<OsString>,
}

impl Arg {
    /// Takes its value from `rest`, if it has a separate one.
    fn read(word: OsString, rest: &mut impl Iterator<Item = OsString>) -> Result<Self> {
        const UNREAD: (&str, Value) = (UNKNOWN, Value::None);
        let mut words = vec![word.clone()];
        let (name, value) = match word.as_bytes() {
            option @ [b'-', _, ..] => options::read(option).unwrap_or(UNREAD),
            input => (INPUT, Value::Joined(input)),
        };
        if value == Value::NextWord {
            words.push(rest.next().with_context(|| format!("{} lacks its value", word.display()))?);
        }
        let value = words.get(1).map_or(value, |next| Value::Joined(next.as_bytes()));
        let (name, value) = match (name, value) {
            ("plugin-opt", Value::Joined(text)) => options::of_plugin(text).unwrap_or(UNREAD),
            read => read,
        };
        let value = match value {
            Value::Joined(value) => Some(OsStr::from_bytes(value).into()),
            _ => None,
        };
        Ok(Self { name: name.into(), value, words })
    }

    pub fn is_any_of(&self, names: &str) -> bool {
        options::is_listed(names, &self.name)
    }

    pub fn is_taken_over(&self) -> bool {
        self.is_any_of(TAKEN_OVER)
    }

    pub fn text(&self) -> &OsStr {
        self.value.as_deref().unwrap_or_default()
    }

    /// As plain lld knows it.
    pub fn lld_words(&self) -> Vec<OsString> {
        if self.is_respelt() {
            vec![joined(format!("--{}=", self.name), self.text())]
        } else {
            self.words.clone()
        }
    }

    pub fn is_respelt(&self) -> bool {
        self.words[0].as_bytes().starts_with(b"--lto-partitions-cache-")
    }
}

#[derive(Clone, Debug)]
pub struct CommandLine {
    pub args: Vec<Arg>,
    /// Where in `args` each name is last. Jobs ask one by one, and there may be as many arguments.
    last_places: HashMap<String, usize>,
}

impl CommandLine {
    pub fn read(words: &[OsString]) -> Result<Self> {
        Self::parse(response::expand_files(words)?)
    }

    pub fn parse(words: Vec<OsString>) -> Result<Self> {
        let (mut words, mut args) = (words.into_iter(), Vec::new());
        // lld passes over empty words.
        while let Some(word) = words.find(|word| !word.is_empty()) {
            args.push(Arg::read(word, &mut words)?);
        }
        let last_places = args.iter().map(|arg: &Arg| arg.name.clone()).zip(0..).collect();
        Ok(Self { args, last_places })
    }

    /// `names` are parted by spaces.
    pub fn last(&self, names: &str) -> Option<&Arg> {
        let place = names.split(' ').filter_map(|name| self.last_places.get(name)).max()?;
        Some(&self.args[*place])
    }

    pub fn has(&self, names: &str) -> bool {
        self.last(names).is_some()
    }

    /// The last value given, unless it is empty.
    pub fn value(&self, name: &str) -> Option<&OsStr> {
        self.last(name).map(Arg::text).filter(|value| !value.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<&Path> {
        self.value(name).map(Path::new)
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a OsStr> {
        self.args.iter().filter(move |arg| arg.name == name).map(Arg::text)
    }

    /// Whether `--NAME` comes after any `--no-NAME`.
    pub fn is_on(&self, name: &str) -> bool {
        self.last(&format!("{name} no-{name}")).is_some_and(|arg| arg.name == name)
    }

    pub fn output(&self) -> &Path {
        self.path("output").unwrap_or(Path::new("a.out"))
    }

    /// The words of a link in which relto has taken over LTO, less the options in `dropped`.
    pub fn words_without(&self, dropped: &[&str]) -> Vec<OsString> {
        let is_kept = |arg: &&Arg| {
            arg.name == INPUT
                || !(arg.is_taken_over() || dropped.iter().any(|names| arg.is_any_of(names)))
        };
        self.args.iter().filter(is_kept).flat_map(|arg| arg.words.iter().cloned()).collect()
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    pub fn parsed(line: &str) -> CommandLine {
        CommandLine::parse(line.split(' ').map(OsString::from).collect()).unwrap()
    }

    #[test]
    fn every_spelling_gets_one_name() {
        let line = "-lm -library x -L=/a -output -Ttext=4 -Tx.ld --exclude-libs a.a b.a -plugin-opt O3 \
                    --plugin-opt=-x=1 -plugin-opt=jobs=2 --lto-CGO1 -static -build-id -b binary";
        let seen: Vec<_> = parsed(line)
            .args
            .iter()
            .map(|arg| format!("{}:{}", arg.name, arg.text().display()))
            .collect();
        assert_eq!(
            seen.join(" "),
            "library:m library:x library-path:=/a output:utput Ttext:4 script:x.ld exclude-libs:a.a :b.a \
             lto-O:3 plugin-opt=-:-x=1 thinlto-jobs:2 lto-CGO:1 Bstatic: build-id: format:binary"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]
        #[test]
        fn no_word_is_lost_or_moved(words in vec("-{0,2}(l|o|z|plugin-opt|lto-O|Map|é|-)=?[a-]?", 0..9)) {
            let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
            if let Ok(command) = CommandLine::parse(words.clone()) {
                prop_assert_eq!(command.words_without(&[]), words);
            }
        }
    }
}
