//! An `ld.lld` command line as a list of options and inputs, in their order and spelling.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashMap;
use relto_base::paths::joined;

use super::flavour::Flavour;
use super::options::{self, Effect, Opt, Value};
use super::response;

#[derive(Clone, Debug)]
pub struct Arg {
    pub option: Opt,
    pub value: Option<OsString>,
    pub words: Vec<OsString>,
}

impl Arg {
    /// Takes its value from `rest`, if it has a separate one.
    fn read(word: OsString, rest: &mut impl Iterator<Item = OsString>) -> Result<Self> {
        const UNREAD: (Opt, Value) = (Opt::Unknown, Value::None);
        let mut words = vec![word.clone()];
        let (option, value) = match word.as_bytes() {
            dashed @ [b'-', _, ..] => options::read(dashed).unwrap_or(UNREAD),
            input => (Opt::Input, Value::Joined(input)),
        };
        if value == Value::NextWord {
            words.push(rest.next().with_context(|| format!("{} lacks its value", word.display()))?);
        }
        let value = words.get(1).map_or(value, |next| Value::Joined(next.as_bytes()));
        let (option, value) = match (option, value) {
            (Opt::PluginOpt, Value::Joined(text)) => options::of_plugin(text).unwrap_or(UNREAD),
            read => read,
        };
        let value = match value {
            Value::Joined(value) => Some(OsStr::from_bytes(value).into()),
            _ => None,
        };
        Ok(Self { option, value, words })
    }

    pub fn text(&self) -> &OsStr {
        self.value.as_deref().unwrap_or_default()
    }

    /// As plain lld knows it.
    pub fn lld_words(&self) -> Vec<OsString> {
        if self.is_respelt() {
            vec![joined(format!("--{}=", self.option.name()), self.text())]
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
    pub flavour: Flavour,
    pub args: Vec<Arg>,
    /// Where in `args` each option is last. Jobs ask one by one, and there may be as many arguments.
    last_places: HashMap<Opt, usize>,
}

impl CommandLine {
    pub fn read(flavour: Flavour, words: &[OsString]) -> Result<Self> {
        Self::parse(flavour, response::expand_files(words)?)
    }

    pub fn parse(flavour: Flavour, words: Vec<OsString>) -> Result<Self> {
        let (mut words, mut args) = (words.into_iter(), Vec::new());
        // lld passes over empty words.
        while let Some(word) = words.find(|word| !word.is_empty()) {
            args.push(Arg::read(word, &mut words)?);
        }
        let last_places = args.iter().map(|arg: &Arg| arg.option).zip(0..).collect();
        Ok(Self { flavour, args, last_places })
    }

    pub fn last(&self, option: Opt) -> Option<&Arg> {
        self.last_of([option])
    }

    pub fn last_of(&self, options: impl IntoIterator<Item = Opt>) -> Option<&Arg> {
        let places = options.into_iter().filter_map(|option| self.last_places.get(&option));
        Some(&self.args[*places.max()?])
    }

    pub fn has(&self, option: Opt) -> bool {
        self.last(option).is_some()
    }

    pub fn has_any(&self, options: impl IntoIterator<Item = Opt>) -> bool {
        self.last_of(options).is_some()
    }

    /// The last value given, unless it is empty.
    pub fn value(&self, option: Opt) -> Option<&OsStr> {
        self.last(option).map(Arg::text).filter(|value| !value.is_empty())
    }

    pub fn path(&self, option: Opt) -> Option<&Path> {
        self.value(option).map(Path::new)
    }

    pub fn values(&self, option: Opt) -> impl Iterator<Item = &OsStr> {
        self.args.iter().filter(move |arg| arg.option == option).map(Arg::text)
    }

    /// The last of `--NAME` and `--no-NAME`.
    pub fn last_either_way(&self, option: Opt) -> Option<&Arg> {
        self.last_of([option].into_iter().chain(option.opposite()))
    }

    pub fn is_on(&self, option: Opt) -> bool {
        self.last_either_way(option).is_some_and(|arg| arg.option == option)
    }

    pub fn output(&self) -> &Path {
        self.path(Opt::Output).unwrap_or(Path::new("a.out"))
    }

    /// As lld's `--thinlto-cache-policy` spells it.
    pub fn cache_policy(&self) -> String {
        self.value(Opt::ThinltoCachePolicy).unwrap_or_default().to_string_lossy().into()
    }

    /// Whether the link writes a PDB, which records the command line.
    pub fn records_itself(&self) -> bool {
        false
    }

    pub fn keeps_temporaries(&self) -> bool {
        self.has(Opt::SaveTemps)
    }

    /// Where lld writes its own trace, if it is asked for one.
    pub fn time_trace(&self) -> Option<PathBuf> {
        let default = || joined(self.output(), ".time-trace").into();
        self.has(Opt::TimeTrace).then(|| self.path(Opt::TimeTrace).map_or_else(default, Into::into))
    }

    /// Whether it only asks lld about itself.
    pub fn is_question(&self) -> bool {
        self.has_any([Opt::Version, Opt::Help])
            || self.has(Opt::ShowVersion) && !self.has(Opt::Input)
    }

    /// The words of a link in which relto has taken over LTO, less the options in `dropped`.
    pub fn words_without(&self, dropped: &[Opt]) -> Vec<OsString> {
        self.words_where(|option| !dropped.contains(&option))
    }

    pub fn words_where(&self, is_wanted: impl Fn(Opt) -> bool) -> Vec<OsString> {
        let is_kept =
            |arg: &&Arg| arg.option.effect() != Effect::TakenOver && is_wanted(arg.option);
        self.args.iter().filter(is_kept).flat_map(|arg| arg.words.iter().cloned()).collect()
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    pub fn parsed(line: &str) -> CommandLine {
        CommandLine::parse(Flavour::Elf, line.split(' ').map(OsString::from).collect()).unwrap()
    }

    #[test]
    fn every_spelling_gets_one_name() {
        let line = "-lm -library x -L=/a -output -Ttext=4 -Tx.ld --exclude-libs a.a b.a -plugin-opt O3 \
                    --plugin-opt=-x=1 -plugin-opt=jobs=2 --lto-CGO1 -static -build-id -b binary";
        let seen: Vec<_> = parsed(line)
            .args
            .iter()
            .map(|arg| format!("{:?}:{}", arg.option, arg.text().display()))
            .collect();
        assert_eq!(
            seen.join(" "),
            "Library:m Library:x LibraryPath:=/a Output:utput Ttext:4 Script:x.ld ExcludeLibs:a.a \
             Input:b.a LtoO:3 PluginLlvm:-x=1 ThinltoJobs:2 LtoCgo:1 Bstatic: BuildId: Format:binary"
        );
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn no_word_is_lost_or_moved(words in vec("-{0,2}(l|o|z|plugin-opt|lto-O|Map|é|-)=?[a-]?", 0..9)) {
            let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
            if let Ok(command) = CommandLine::parse(Flavour::Elf, words.clone()) {
                prop_assert_eq!(command.words_without(&[]), words);
            }
        }
    }
}
