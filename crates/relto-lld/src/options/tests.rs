//! Holds the tables of options against the installed lld.

use std::collections::BTreeSet;

use super::*;
use crate::command::tests::{parsed, parsed_as};
use crate::config;
use crate::testing::run_lld;

/// An option that lld ignores. It follows each word, to be taken by those that take the next.
const FILLER: &str = "-d";

/// Every name in `--help` and in the table, with one dash and two, with a value and without.
fn spellings() -> Vec<String> {
    let help = run_lld(Flavour::Elf, &["--help"], ".".as_ref());
    let shown = help.lines().filter_map(|line| line.strip_prefix("  -")?.split([' ', '<']).next());
    let shown: Vec<&str> = shown.map(|word| word.trim_start_matches('-')).collect();
    assert!(shown.len() > 300, "{help}");
    let all = TABLE.iter().flat_map(|(.., spellings)| *spellings);
    let (for_plugin, listed): (Vec<&Spelling>, Vec<_>) =
        all.partition(|spelling| matches!(spelling, Spelling::Plugin(..)));
    let name = |spelling: &Spelling| spelling.parts().0;
    let of_plugin = (shown.iter().filter_map(|word| word.strip_prefix("plugin-opt=")))
        .chain(for_plugin.into_iter().map(name))
        .chain(["thinlto", "thinlto-jobs", "new-pass-manager", "-pass-through"]);
    let bare = |word: &str| word.split('=').next().unwrap().to_string();
    let names = shown
        .iter()
        .copied()
        .chain(listed.into_iter().map(name).filter(|name| !name.contains("partitions-cache")))
        .map(bare);
    let names: BTreeSet<String> =
        names.chain(of_plugin.map(|word| format!("plugin-opt={}", bare(word)))).collect();
    // The first three act before lld has told how it read the rest, and the last joins two words.
    let is_askable = |name: &&String| {
        !["help", "reproduce", "rsp-quoting", "plugin-opt"].contains(&name.as_str())
    };
    let forms =
        |name| ["-", "--"].map(|dashes| ["", "=never"].map(|end| format!("{dashes}{name}{end}")));
    names.iter().filter(is_askable).flat_map(forms).flatten().collect()
}

fn option_of(word: &str) -> Opt {
    parsed(&format!("{word} {FILLER}")).args[0].option
}

#[test]
fn lld_refuses_every_spelling_that_relto_does() {
    /// It stops after twenty errors.
    const AT_ONCE: usize = 19;
    let spellings = spellings();
    let unknown: Vec<&str> = spellings
        .iter()
        .map(String::as_str)
        .filter(|word| option_of(word) == Opt::Unknown)
        .collect();
    let (of_plugin, others): (Vec<&str>, _) =
        unknown.into_iter().partition(|word| word.contains("plugin-opt="));
    for words in of_plugin.chunks(AT_ONCE).chain(others.chunks(AT_ONCE)) {
        let diagnostics = run_lld(Flavour::Elf, words, ".".as_ref());
        for word in words {
            let quoted =
                format!("'{}'", word.split_once("plugin-opt=").map_or(*word, |split| split.1));
            assert!(diagnostics.contains(&quoted), "lld takes {word}: {diagnostics}");
        }
    }
}

#[test]
fn lld_reads_every_other_spelling_as_relto_does() {
    let known: Vec<String> =
        spellings().into_iter().filter(|word| option_of(word) != Opt::Unknown).collect();
    let mut args = vec!["--reproduce=r.tar"];
    args.extend(known.iter().flat_map(|word| [word, FILLER]));
    let folder = tempfile::tempdir().unwrap();
    let diagnostics = run_lld(Flavour::Elf, &args, folder.path());
    let archive = std::fs::read(folder.path().join("r.tar")).expect(&diagnostics);

    // The archive holds a response file, with each option on a line in lld's own spelling.
    let archive = String::from_utf8_lossy(&archive);
    let mut lines = archive.split_once("--chroot .\n").unwrap().1.lines();
    for word in &known {
        let (ours, line) = (parsed(&format!("{word} {FILLER}")).args, lines.next().unwrap());
        let takes_next = ours.len() == 1;
        assert_eq!(takes_next, line.ends_with(&format!(" {FILLER}")), "{word} is {line}");
        assert!(takes_next || lines.next() == Some(FILLER), "{word} is {line}");
        // lld respells `--no-X` as `--X=none`, and parts some values from their `=`.
        let theirs = option_of(line.split(' ').next().unwrap());
        let ours = ours[0].option;
        assert!(theirs == ours || Some(theirs) == ours.opposite(), "{word} is {line}");
    }
}

/// An LTO option that nobody has looked at must not pass for one that no back end sees.
#[test]
fn every_lto_option_is_keyed_or_left_to_lld_on_purpose() {
    for option in Opt::with_effect(Effect::Link) {
        let name = option.name().trim_start_matches("no-");
        assert!(
            !["lto", "thinlto", "opt-remarks"].iter().any(|lto| name.starts_with(lto)),
            "{name}"
        );
    }
}

#[test]
fn every_back_end_option_prints_as_lld_spells_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().display();
    for option in Opt::with_effect(Effect::Backend).chain(Opt::with_effect(Effect::Codegen)) {
        let name = option.name();
        let line = match TABLE[option as usize].2[0].parts().1 {
            Arity::Flag => format!("--{name}"),
            Arity::Separate => format!("--{name} {path}"),
            _ => format!("--{name}={path}"),
        };
        let read = config::read(&parsed(&line)).unwrap().lto.options;
        let shown = read[0].to_string();
        assert_eq!(shown.split(['=', ' ']).next(), line.split(['=', ' ']).next());
    }
}

fn others() -> [(Flavour, &'static Spellings, &'static str); 4] {
    [
        (Flavour::Coff, &COFF, "/help"),
        (Flavour::MinGw, &MINGW, "--help"),
        (Flavour::MachO, &MACHO, "--help-hidden"),
        (Flavour::Wasm, &WASM, "--help"),
    ]
}

#[test]
fn other_flavours_have_every_option_in_their_help() {
    for (flavour, spellings, help) in others() {
        let help = run_lld(flavour, &[help], ".".as_ref());
        let shown = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let shown: Vec<_> = shown.filter(|word| word.starts_with(['-', '/'])).collect();
        assert!(shown.len() > 50, "{help}");
        for word in shown {
            let name = word.split(['<', '[', '=', ':']).next().unwrap();
            let is_it = |(.., own): &(Opt, Arity, String)| {
                own.split(['=', ':']).next().unwrap().eq_ignore_ascii_case(name)
                    || word.starts_with(own) && own.contains('=')
            };
            assert!(spellings.entries.iter().any(is_it), "{flavour:?} has {word}");
        }
    }
}

/// Every value is an unknown option, so lld complains if it takes too few words. If it takes too
/// many, it takes the option that follows, and complains of that one's value.
#[test]
fn other_flavours_know_every_spelling_and_take_as_many_words() {
    const VALUE: &str = "--?";
    for (flavour, spellings, _) in others() {
        let mut args = vec!["--version".to_string()];
        // These act before lld has read the rest.
        let is_early = |option| matches!(option, Opt::ColorDiagnostics | Opt::RspQuoting);
        for (option, arity, name) in &spellings.entries {
            let forms = ["", "=x", "x"].into_iter().filter(|_| !is_early(*option));
            for word in forms.filter_map(|end| Some((end, arity.read(end.as_bytes())?))) {
                args.push(format!("{name}{}", word.0));
                if let Value::NextWords(count) = word.1 {
                    args.extend(vec![VALUE.into(); count]);
                }
                args.extend(
                    ["-o", VALUE]
                        .map(String::from)
                        .into_iter()
                        .filter(|_| flavour != Flavour::Coff),
                );
            }
        }
        // COFF's driver takes an unknown word with a slash for a file.
        args.retain(|word| !word.starts_with('/'));
        let diagnostics = run_lld(flavour, &args, ".".as_ref());
        assert!(!diagnostics.contains("unknown argument"), "{flavour:?}: {diagnostics}");
    }
}

#[test]
fn other_flavours_lto_options_are_keyed_or_left_to_lld_on_purpose() {
    let ignored = ["-lto_library", "plugin-opt=thinlto"];
    for (flavour, spellings, _) in others() {
        let plain = spellings.entries.iter().filter(|(option, ..)| *option == Opt::Plain);
        for (.., name) in plain.filter(|(.., name)| name.contains("lto")) {
            assert!(ignored.iter().any(|end| name.ends_with(end)), "{flavour:?}: {name}");
        }
    }
    assert!(config::read(&parsed_as(Flavour::Coff, "/opt:ref,lldltonew")).is_err());
}
