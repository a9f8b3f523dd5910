//! Partitions change only where the program does.

use super::*;

/// Two files whose statics, strings and structs clash, so that LLVM numbers those of the second.
fn clashing_files(edit: &str, flags: &str) -> Vec<u8> {
    let file = |name: &str, edit: &str| {
        let user = format!(
            r#"int {name}#(struct s *p, int n) {{ __asm__ volatile(""); for (int i = 0; i < n; i++) p[i].sum += helper(i); return puts("{name} #"); }}"#
        );
        format!(
            "int puts(const char *); struct s {{ int {name}; long sum; }}; static volatile int count;
            __attribute__((noinline)) static int helper(int x) {{ return count += x; }}\n{}{edit}",
            repeat(4, &user)
        )
    };
    let folder = Folder::with(&[("a.c", &file("a", edit)), ("b.c", &file("b", ""))]);
    folder.optimise(&format!("clang -O2 -fPIC -shared -fdebug-compilation-dir=. {flags} a.c b.c"))
}

#[test]
fn an_edit_spares_the_partitions_of_other_files() {
    let edit = r#"struct t { char c[3]; }; void added(struct t *p, int n) { while (n--) p[n].c[1] = puts("new") + puts("newer"); }"#;
    for (flags, most) in [("-g0", 1), ("-g", 7)] {
        let [before, after] =
            ["", edit].map(|edit| split(&clashing_files(edit, flags), &FINEST).unwrap());
        assert!(before.partitions.len() >= 10);
        assert!(
            (1..=most).contains(&changed(&before, &after)),
            "{flags}: {}",
            changed(&before, &after)
        );
        let labels = |split: &Split| -> HashSet<String> {
            split.partitions.iter().map(|partition| partition.label.clone()).collect()
        };
        assert_eq!(labels(&after).len(), after.partitions.len());
        assert!(labels(&before).is_subset(&labels(&after)));
    }
}

#[test]
fn the_count_keeps_within_its_bounds_and_threads_change_nothing() {
    let optimised = clashing_files("", "");
    let with = |at_least, at_most, threads| {
        split(&optimised, &Options { at_least, at_most, threads, ..FINEST }).unwrap()
    };
    assert_eq!(with(4, usize::MAX, 1).partitions.len(), 4);
    assert_eq!(with(8, 3, 1).partitions.len(), 3);
    assert_eq!(with(1, 1, 1).partitions.len(), 1);
    assert_eq!(changed(&with(6, 9, 1), &with(6, 9, 4)), 0);
}

#[test]
fn suffixes_are_respelt_and_tags_keep_modules_apart() {
    let split_with = |suffix: u64, tag| {
        let module = format!(
            r#"target triple = "x86_64-unknown-linux-gnu"
            $f.llvm.{suffix} = comdat any
            @count = internal global i32 0
            define hidden ptr @f.llvm.{suffix}() section ".text.f.llvm.{suffix}.x" comdat {{ ret ptr @count }}
            define ptr @g() {{ call ptr @f.llvm.{suffix}() ret ptr @count }}"#
        );
        let folder = Folder::with(&[("a.ll", &module)]);
        folder.run("opt a.ll -o a.out");
        split(&folder.read("a.out"), &Options { tag, suffixes: &[(suffix, 5)], ..FINEST }).unwrap()
    };
    let first = split_with(123, "one");
    assert_eq!(changed(&first, &split_with(98765, "one")), 0);
    assert_eq!(changed(&first, &split_with(123, "two")), 2);
}
