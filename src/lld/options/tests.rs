//! Holds the table of options against the installed lld.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use super::*;
use crate::lld::command::UNKNOWN;
use crate::lld::command::tests::parsed;
use crate::lld::config::Config;
use crate::lld::toolchain::{self, Toolchain};

/// An option that lld ignores. It follows each word, to be taken by those that take the next.
const FILLER: &str = "-d";

/// Standard output and standard error.
fn run_lld(args: &[&str], folder: &Path) -> String {
    let lld = Toolchain::of(&toolchain::find_lld(None, None).unwrap()).unwrap().lld.path;
    let output = Command::new(lld).args(args).current_dir(folder).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// Every name in `--help` and in the table, with one dash and two, with a value and without.
fn spellings() -> Vec<String> {
    let help = run_lld(&["--help"], ".".as_ref());
    let shown = help.lines().filter_map(|line| line.strip_prefix("  -")?.split([' ', '<']).next());
    let shown: Vec<&str> = shown.map(|word| word.trim_start_matches('-')).collect();
    assert!(shown.len() > 300, "{help}");
    let listed = [ONE_DASH, TWO_DASHES, EITHER, LETTERS, LEVELS].map(|table| table.split(' '));
    let of_plugin = (shown.iter().filter_map(|word| word.strip_prefix("plugin-opt=")))
        .chain(OF_PLUGIN.split(' '))
        .chain(["thinlto", "thinlto-jobs", "new-pass-manager", "-pass-through"]);
    let bare = |word: &str| word.split(['=', '+', ':', '?']).next().unwrap().to_string();
    let names = shown.iter().copied().chain(listed.into_iter().flatten()).map(bare);
    let names: BTreeSet<String> =
        names.chain(of_plugin.map(|word| format!("plugin-opt={}", bare(word)))).collect();
    // The first three act before lld has told how it read the rest, and the last joins two words.
    let is_askable = |name: &&String| !is_listed("help reproduce rsp-quoting plugin-opt", name);
    let forms =
        |name| ["-", "--"].map(|dashes| ["", "=never"].map(|end| format!("{dashes}{name}{end}")));
    names.iter().filter(is_askable).flat_map(forms).flatten().collect()
}

fn name_of(word: &str) -> String {
    parsed(&format!("{word} {FILLER}")).args[0].name.clone()
}

#[test]
fn lld_refuses_every_spelling_that_relto_does() {
    /// It stops after twenty errors.
    const AT_ONCE: usize = 19;
    let spellings = spellings();
    let unknown: Vec<&str> =
        spellings.iter().map(String::as_str).filter(|word| name_of(word) == UNKNOWN).collect();
    let (of_plugin, others): (Vec<&str>, _) =
        unknown.into_iter().partition(|word| word.contains("plugin-opt="));
    for words in of_plugin.chunks(AT_ONCE).chain(others.chunks(AT_ONCE)) {
        let printed = run_lld(words, ".".as_ref());
        for word in words {
            let quoted =
                format!("'{}'", word.split_once("plugin-opt=").map_or(*word, |split| split.1));
            assert!(printed.contains(&quoted), "lld takes {word}: {printed}");
        }
    }
}

#[test]
fn lld_reads_every_other_spelling_as_relto_does() {
    let known: Vec<String> =
        spellings().into_iter().filter(|word| name_of(word) != UNKNOWN).collect();
    let mut args = vec!["--reproduce=r.tar"];
    args.extend(known.iter().flat_map(|word| [word, FILLER]));
    let folder = tempfile::tempdir().unwrap();
    let printed = run_lld(&args, folder.path());
    let archive = std::fs::read(folder.path().join("r.tar")).expect(&printed);

    // The archive holds a response file, with each option on a line in lld's own spelling.
    let archive = String::from_utf8_lossy(&archive);
    let mut lines = archive.split_once("--chroot .\n").unwrap().1.lines();
    for word in &known {
        let (ours, line) = (parsed(&format!("{word} {FILLER}")).args, lines.next().unwrap());
        let takes_next = ours.len() == 1;
        assert_eq!(takes_next, line.ends_with(&format!(" {FILLER}")), "{word} is {line}");
        assert!(takes_next || lines.next() == Some(FILLER), "{word} is {line}");
        // lld respells `--no-X` as `--X=none`, and parts some values from their `=`.
        let theirs = name_of(line.split(' ').next().unwrap());
        let [ours, theirs] = [&ours[0].name, &theirs].map(|name| name.trim_start_matches("no-"));
        assert_eq!(ours, theirs, "{word} is {line}");
    }
}

/// An LTO option that nobody has looked at would send every link that has it to plain lld.
#[test]
fn every_lto_option_is_keyed_or_left_to_lld_on_purpose() {
    for word in spellings().iter().filter(|word| name_of(word) != UNKNOWN) {
        let refusal = Config::of(&parsed(&format!("{word} {FILLER}"))).err();
        assert!(refusal.is_none_or(|error| !error.to_string().contains("is unknown")), "{word}");
    }
}
