//! An `ld.lld` command line as a list of options and inputs, in their order and spelling.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::{options, response};
use crate::sys::folders::joined;

/// The name of an argument that is an input file.
pub const INPUT: &str = "";
/// The name of `--plugin-opt=-X`, which lld applies before any `-mllvm`.
pub const PLUGIN_LLVM: &str = "plugin-opt=-";

/// Options that only make lld print or write something besides its output.
pub const REPORTING: &str = "Map color-diagnostics cref dependency-file error-handling-script \
    fatal-warnings lto-obj-path no-warnings out-implib print-archive-stats print-gc-sections \
    print-icf-sections print-map print-memory-usage print-symbol-order thinlto-emit-imports-files \
    thinlto-emit-index-files time-trace trace trace-symbol v V verbose why-extract why-live";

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
        while let Some(word) = words.next() {
            let (name, value, takes_next) = split_option(word.as_bytes());
            let mut arg = Arg {
                name,
                value: value.map(|value| OsStr::from_bytes(value).into()),
                words: vec![word],
            };
            if takes_next {
                let value = words
                    .next()
                    .with_context(|| format!("{} lacks its value", arg.words[0].display()))?;
                arg.words.push(value.clone());
                arg.value = Some(value);
            }
            if arg.name == "plugin-opt" {
                let (name, value) = split_plugin_option(arg.text().as_bytes());
                (arg.name, arg.value) = (name, value.map(|value| OsStr::from_bytes(value).into()));
            }
            args.push(arg);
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

/// The name, the value, and whether the value is the next word.
fn split_option(word: &[u8]) -> (String, Option<&[u8]>, bool) {
    let (body, has_two_dashes) = match word {
        [b'-', b'-', body @ ..] if !body.is_empty() => (body, true),
        [b'-', body @ ..] if !body.is_empty() => (body, false),
        _ => return (INPUT.into(), Some(word), false),
    };
    let (name, value) = split_at_equals(body);
    let takes_value = options::takes_value(&name, has_two_dashes);
    let is_long = takes_value && name.len() > 1;
    if !has_two_dashes && !is_long && options::is_letter_with_value(body) {
        let letter = char::from(body[0]).to_string();
        return (options::canonical(&letter).into(), Some(&body[1..]), false);
    }
    if let Some(level) = ["lto-O", "lto-CGO"].into_iter().find(|level| name.starts_with(level)) {
        return (level.into(), Some(&body[level.len()..]), false);
    }
    let name = if name.is_empty() { "=" } else { options::canonical(&name) };
    (name.into(), value, takes_value && value.is_none())
}

fn split_plugin_option(text: &[u8]) -> (String, Option<&[u8]>) {
    match text {
        // GCC's own options, which lld ignores.
        _ if text.starts_with(b"-fresolution=") || text.starts_with(b"-pass-through=") => {
            ("plugin".into(), None)
        }
        [b'-', ..] => (PLUGIN_LLVM.into(), Some(text)),
        [b'O', level @ ..] => ("lto-O".into(), Some(level)),
        _ => {
            let (name, value) = split_at_equals(text);
            (options::of_plugin(&name).into(), value)
        }
    }
}

fn split_at_equals(text: &[u8]) -> (String, Option<&[u8]>) {
    let at = memchr::memchr(b'=', text);
    (
        String::from_utf8_lossy(&text[..at.unwrap_or(text.len())]).into(),
        at.map(|at| &text[at + 1..]),
    )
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
        fn no_word_is_lost_or_moved(words in vec("-{0,2}(l|o|z|plugin-opt|lto-O|Map|é|)=?[a-]?", 0..9)) {
            let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
            if let Ok(command) = CommandLine::parse(words.clone()) {
                prop_assert_eq!(command.words_without(&[]), words);
            }
        }
    }
}
