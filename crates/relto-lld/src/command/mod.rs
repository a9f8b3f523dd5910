//! One of lld's command lines as a list of options and inputs, in their order and spelling.

mod arg;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use foldhash::HashMap;
use relto_base::env::variable;
use relto_base::paths::joined;

pub use self::arg::Arg;
use self::arg::Origin;
use super::flavour::Flavour;
use super::options::{Effect, Opt};
use super::response::{self, Quoting};

#[derive(Clone, Debug)]
pub struct CommandLine {
    pub flavour: Flavour,
    pub args: Vec<Arg>,
    /// Where in `args` each option is last. Jobs ask one by one, and there may be as many arguments.
    last_places: HashMap<Opt, (bool, usize)>,
    default_output: PathBuf,
}

impl CommandLine {
    pub fn read(flavour: Flavour, words: &[OsString]) -> Result<Self> {
        let quoting = Quoting::of(flavour, words);
        let args = Arg::read_all(flavour, quoting.expand_files(words)?)?;
        let is_unexpanded = |arg: &&Arg| arg.words[0].as_encoded_bytes().starts_with(b"@");
        if let Some(arg) = args.iter().find(is_unexpanded) {
            bail!("cannot open {}", arg.words[0].display());
        }
        let hidden = quoting.expand_files(&response::from_environment(flavour))?;
        let mut hidden = Arg::read_all(Flavour::Coff, hidden)?;
        // Whether lld heeds them then depends on whether that option is in a response file.
        let is_unsure = args.iter().any(|arg| arg.option == Opt::IgnoreEnvironment);
        for arg in &mut hidden {
            arg.origin = Origin::Environment;
            // relto cannot keep these from any run of lld.
            let effect = arg.option.effect();
            let must_drop = effect.only_reports() || effect == Effect::TakenOver;
            if must_drop || is_unsure || flavour == Flavour::MinGw {
                arg.option = Opt::Refused;
            }
        }
        hidden.extend(args);
        Ok(Self::new(flavour, hidden))
    }

    pub fn parse(flavour: Flavour, words: Vec<OsString>) -> Result<Self> {
        Ok(Self::new(flavour, Arg::read_all(flavour, words)?))
    }

    fn new(flavour: Flavour, args: Vec<Arg>) -> Self {
        let mut last_places = HashMap::default();
        for (index, arg) in args.iter().enumerate() {
            let last = last_places.entry(arg.option).or_default();
            *last = (arg.is_forwarded, index).max(*last);
        }
        let mut command = Self { flavour, args, last_places, default_output: PathBuf::new() };
        command.default_output = command.choose_output();
        command
    }

    fn choose_output(&self) -> PathBuf {
        match self.flavour {
            Flavour::Coff => {
                let is_input = |arg: &&Arg| matches!(arg.option, Opt::Input | Opt::WholeInput);
                let first = self.args.iter().find(is_input).map(|arg| Path::new(arg.text()));
                let end = match (self.has(Opt::Shared), self.has(Opt::Driver)) {
                    (true, _) => ".dll",
                    (_, true) => ".sys",
                    _ => ".exe",
                };
                joined(first.and_then(Path::file_stem).unwrap_or_default(), end).into()
            }
            Flavour::MinGw if self.has(Opt::Shared) => "a.dll".into(),
            Flavour::MinGw => "a.exe".into(),
            Flavour::Elf | Flavour::MachO | Flavour::Wasm => "a.out".into(),
        }
    }

    pub fn last(&self, option: Opt) -> Option<&Arg> {
        self.last_of([option])
    }

    pub fn last_of(&self, options: impl IntoIterator<Item = Opt>) -> Option<&Arg> {
        let places = options.into_iter().filter_map(|option| self.last_places.get(&option));
        Some(&self.args[places.max()?.1])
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
        self.path(Opt::Output).unwrap_or(&self.default_output)
    }

    /// In the words of `--thinlto-cache-policy`; empty if there is none.
    pub fn cache_policy(&self) -> String {
        let parts = self.args.iter().filter_map(|arg| {
            let text = arg.text().display();
            Some(match arg.option {
                Opt::ThinltoCachePolicy => text.to_string(),
                Opt::PruneInterval if arg.text() == "-1" => "prune_interval=87600h".into(),
                Opt::PruneInterval => format!("prune_interval={text}s"),
                Opt::PruneAfter => format!("prune_after={text}s"),
                Opt::RelativeCacheSize => format!("cache_size={text}%"),
                _ => return None,
            })
        });
        match self.flavour {
            Flavour::MachO => parts.collect::<Vec<_>>().join(":"),
            _ => self.value(Opt::ThinltoCachePolicy).unwrap_or_default().display().to_string(),
        }
    }

    /// Whether the link writes a PDB, which holds its command line.
    pub fn records_itself(&self) -> bool {
        let mut writes = self.flavour == Flavour::MinGw && self.has(Opt::Pdb);
        for kinds in self.values(Opt::DebugKinds) {
            for kind in kinds.to_string_lossy().to_ascii_lowercase().split(',') {
                match kind {
                    "" | "fastlink" | "full" | "ghash" | "noghash" => writes = true,
                    "none" => writes = false,
                    _ => {}
                }
            }
        }
        writes
    }

    /// Whether the output holds the time of the link, or the times of its inputs.
    pub fn records_time(&self) -> bool {
        let last = self.last_of([Opt::FixedTime, Opt::InsertTime]);
        let is_fixed = last.is_some_and(|arg| arg.option == Opt::FixedTime);
        match self.flavour {
            Flavour::Coff | Flavour::MinGw => !is_fixed && variable("SOURCE_DATE_EPOCH").is_none(),
            Flavour::MachO => !is_fixed && variable("ZERO_AR_DATE").is_some_and(|zero| zero == "0"),
            Flavour::Elf | Flavour::Wasm => false,
        }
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
            || self.has(Opt::ShowVersion) && !self.has_any([Opt::Input, Opt::FileList])
    }

    /// The words of a link in which relto has taken over LTO, less the options in `dropped`.
    pub fn words_without(&self, dropped: &[Opt]) -> Vec<OsString> {
        self.words_where(|option| !dropped.contains(&option))
    }

    pub fn words_where(&self, is_wanted: impl Fn(Opt) -> bool) -> Vec<OsString> {
        let is_kept =
            |arg: &&Arg| arg.option.effect() != Effect::TakenOver && is_wanted(arg.option);
        let mut words = Vec::with_capacity(self.args.len());
        for items in self.args.chunk_by(|_, next| next.origin == Origin::LaterItem) {
            match &items[0].origin {
                Origin::Environment => {}
                Origin::FirstItem(list) if items.iter().all(|item| is_kept(&item)) => {
                    words.extend_from_slice(list);
                }
                _ => words.extend(items.iter().filter(is_kept).flat_map(|arg| &arg.words).cloned()),
            }
        }
        words
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    pub fn parsed(line: &str) -> CommandLine {
        parsed_as(Flavour::Elf, line)
    }

    pub fn parsed_as(flavour: Flavour, line: &str) -> CommandLine {
        CommandLine::parse(flavour, line.split(' ').map(OsString::from).collect()).unwrap()
    }

    #[test]
    fn a_list_is_parted_only_to_drop_an_item() {
        let command = parsed_as(Flavour::Coff, "/OPT:Ref,LLDLTOJOBS=2,lldlto=3 /opt/a.obj");
        assert_eq!(command.words_without(&[]), ["/OPT:Ref,LLDLTOJOBS=2,lldlto=3", "/opt/a.obj"]);
        let rest = command.words_without(&[Opt::ThinltoJobs]);
        assert_eq!(rest, ["/OPT:Ref", "/OPT:lldlto=3", "/opt/a.obj"]);
        let command = parsed_as(Flavour::MinGw, "-Xlink -opt:lldltopartitions=2,icf");
        assert_eq!(command.words_without(&[]), ["-Xlink", "-opt:icf"]);
    }

    #[test]
    fn each_flavour_has_its_own_output() {
        for (flavour, line, output) in [
            (Flavour::Coff, "/DLL /wholearchive:x/a.b.lib c.obj", "a.b.dll"),
            (Flavour::Coff, "/x/c.obj", "c.exe"),
            (Flavour::Coff, "-out:a /OUT:b", "b"),
            (Flavour::MinGw, "--shared a.o", "a.dll"),
            (Flavour::MinGw, "-Xlink=/out:a -o b", "a"),
            (Flavour::MachO, "-order_file o -sectcreate -o b c", "a.out"),
        ] {
            assert_eq!(parsed_as(flavour, line).output(), output, "{line}");
        }
    }

    #[test]
    fn only_mach_o_adds_policies_up() {
        let line = "--thinlto-cache-policy=a=1 --thinlto-cache-policy=b=2";
        assert_eq!(parsed_as(Flavour::Wasm, line).cache_policy(), "b=2");
        let line = format!("-prune_after_lto 5 {line} -max_relative_cache_size_lto 9");
        let policy = parsed_as(Flavour::MachO, &line).cache_policy();
        assert_eq!(policy, "prune_after=5s:a=1:b=2:cache_size=9%");
    }

    #[test]
    fn only_some_debug_information_goes_into_a_pdb() {
        for (flavour, line, records) in [
            (Flavour::Coff, "/DEBUG", true),
            (Flavour::Coff, "/debug:dwarf /pdb:a.pdb", false),
            (Flavour::Coff, "/debug /debug:None", false),
            (Flavour::Coff, "/debug:none /debug:symtab,ghash", true),
            (Flavour::MinGw, "--pdb=", true),
            (Flavour::MinGw, "a.o", false),
        ] {
            assert_eq!(parsed_as(flavour, line).records_itself(), records, "{line}");
        }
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
        fn no_word_is_lost_or_moved(
            flavour in prop::sample::select(&Flavour::ALL[..]),
            words in vec("(-{0,2}|/|-Xlink=[/-])(l|o|z|plugin-opt|lto-O|Map|é|-|alias|Xlink|opt:(ref|,|lldlto=1)*)=?[a-]?", 0..9),
        ) {
            let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
            if let Ok(command) = CommandLine::parse(flavour, words.clone()) {
                prop_assert_eq!(command.words_without(&[]), words);
            }
        }
    }
}
