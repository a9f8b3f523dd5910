//! These tests run clang from `PATH`.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::{Fidelity, Moves, SourceFile, apply};
use crate::objects;

const SOURCE: [&str; 9] = [
    "int t(int); struct S { int a; int get(int); };",
    "static int inner(int x) {",
    "    int y = t(x);",
    "    return y ? t(y) : 7; }",
    "int S::get(int x) {",
    "    for (int i = 0; i < x; i++)",
    "        a += inner(i);",
    "    return a; }",
    "S one;",
];

/// With each line of `SOURCE` at its number in `lines`.
fn compile(flags: &str, lines: &[u32]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let text =
        SOURCE.iter().zip(lines).map(|(text, line)| format!("#line {line} \"x.cc\"\n{text}\n"));
    fs::write(folder.path().join("m.cc"), text.collect::<String>()).unwrap();
    let mut clang = Command::new("clang");
    clang
        .args(["-O2", "-c", "-gdwarf-4", "-fdebug-compilation-dir=/", "m.cc"])
        .args(flags.split(' '));
    assert!(clang.current_dir(&folder).status().unwrap().success());
    fs::read(folder.path().join("m.o")).unwrap()
}

fn moves(old: &[u32], new: &[u32]) -> Moves {
    let mut moves = Moves::default();
    let file = SourceFile { directory: "/".into(), name: "x.cc".into() };
    moves.extend(&file, old.iter().copied().zip(new.iter().copied()));
    moves
}

fn sections(object: &[u8]) -> Vec<(&[u8], &[u8])> {
    let sections = objects::parse(object).unwrap().sections();
    sections.into_iter().map(|section| (section.name, &object[section.range])).collect()
}

const FIRST: [u32; 9] = [1, 2, 3, 4, 5, 6, 7, 8, 9];

#[test]
fn an_object_becomes_the_one_that_clang_writes() {
    let versions =
        [FIRST, [2, 9, 20, 250, 255, 256, 900, 65_535, 70_000], FIRST.map(|line| line + 251)];
    for flags in
        ["--target=x86_64-linux-gnu -ggnu-pubnames", "--target=aarch64-linux-gnu -gdwarf-aranges"]
    {
        let objects = versions.map(|lines| compile(flags, &lines));
        for (from, to) in [(0, 1), (1, 2), (2, 0)] {
            let moved =
                apply(&objects[from], &moves(&versions[from], &versions[to]), Fidelity::Bytes);
            assert!(sections(&moved.unwrap()) == sections(&objects[to]), "{flags}: {from} to {to}");
        }
    }
}

static OBJECT: LazyLock<Vec<u8>> = LazyLock::new(|| compile("--target=x86_64-linux-gnu", &FIRST));

#[test]
fn lines_that_are_unknown_or_joined_are_refused() {
    assert!(apply(&OBJECT, &moves(&FIRST[..6], &FIRST), Fidelity::Behaviour).is_err());
    let joined = moves(&FIRST, &[1, 2, 3, 4, 5, 6, 6, 8, 9]);
    assert!(apply(&OBJECT, &joined, Fidelity::Bytes).is_err());
    assert!(apply(&OBJECT, &joined, Fidelity::Behaviour).is_ok());
}

proptest! {
    #![proptest_config(relto_base::seeded_cases())]

    #[test]
    fn a_move_can_be_undone(gaps in vec(prop_oneof![1..20u32, 1..40_000u32], 9)) {
        let lines = Vec::from_iter(gaps.iter().scan(0, |line, gap| { *line += gap; Some(*line) }));
        let there = apply(&OBJECT, &moves(&FIRST, &lines), Fidelity::Bytes).unwrap();
        let back = apply(&there, &moves(&lines, &FIRST), Fidelity::Bytes).unwrap();
        prop_assert!(sections(&back) == sections(&OBJECT));
    }

    #[test]
    fn a_damaged_object_causes_no_panic(damage in vec((any::<Index>(), any::<u8>()), 1..8)) {
        let mut object = OBJECT.clone();
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut object) = *byte);
        _ = apply(&object, &moves(&FIRST, &FIRST.map(|line| line * 99)), Fidelity::Bytes);
    }
}
