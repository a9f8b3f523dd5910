//! Split programs link and run as unsplit ones do.

use super::*;

const PRELUDE: &str = "int printf(const char *, ...);\n#define APART __attribute__((noinline))\n";

fn program(text: &str) -> Folder {
    Folder::with(&[("a.c", &format!("{PRELUDE}{text}"))])
}

#[test]
fn ifuncs_aliases_labels_commons_and_thread_locals_work_across_partitions() {
    let folder = program(
        r#"static int one(void) { return 1; }
        static void *pick(void) { static volatile int k; return k ? 0 : one; }
        int chosen(void) __attribute__((ifunc("pick")));
        volatile int common, target = 7; static __thread volatile int local = 3;
        extern volatile int other __attribute__((weak, alias("target")));
        APART int real(int x) { return x + common + local++; }
        int nickname(int) __attribute__((weak, alias("real")));
        APART int jump(int i) { static void *const to[] = {&&a, &&b}; goto *to[i]; a: return local; b: return other; }
        int main(int n, char **v) { common = n; printf("%d ", nickname(n)); printf("%d %d %d", chosen(), jump(n - 1), jump(n)); }"#,
    );
    let split = folder.link("clang -O2 -fcommon -rdynamic", "a.c", &FINEST);
    assert_eq!(folder.run("./out"), "5 1 4 7");
    assert!(split.partitions.len() >= 4);
    assert!(gives_reason(&split, "ifunc") && gives_reason(&split, "alias"));
}

#[test]
fn exceptions_comdats_and_constructors_work_across_partitions() {
    let header = r#"extern "C" int printf(const char *, ...);
        struct Base { virtual int id() const { return 1; } virtual ~Base() { printf("~"); } };
        template <int N> struct Kind : Base { int id() const override { return N; } };
        inline __attribute__((noinline)) int next() { static int count = printf("init "); return count++; }"#;
    let a = r#"#include "h.h"
        int first = printf("a%d ", next());
        __attribute__((noinline)) void fail(int n) { Base guard; if (n) throw Kind<4>(); }"#;
    let b = r#"#include "h.h"
        int second = printf("b%d ", next()); void fail(int);
        int main(int n, char **) { try { fail(n); } catch (const Base &e) { printf("%d %d", e.id(), next()); } }"#;
    let folder = Folder::with(&[("h.h", header), ("a.cc", a), ("b.cc", b)]);
    for flags in ["-O2 -g", "-O0 -rdynamic"] {
        let split = folder.link(&format!("clang++ {flags}"), "a.cc b.cc", &FINEST);
        assert_eq!(folder.run("./out"), "init a5 b6 ~4 7~");
        assert!(split.partitions.len() >= 4);
    }
}

#[test]
fn control_flow_integrity_works_across_partitions() {
    let folder = program(
        r#"APART int up(int x) { return x + 1; } APART int down(int x) { return x - 1; }
        int (*volatile table[])(int) = {up, down};
        APART int call(int i) { return table[i](10); }
        int main(int n, char **v) { printf("%d %d %d", call(0), call(n), table[0] == up); }"#,
    );
    folder.link("clang -O2", "-fsanitize=cfi-icall -fno-sanitize-ignorelist a.c", &FINEST);
    assert_eq!(folder.run("./out"), "11 9 1");
}

#[test]
fn a_shared_static_captures_nothing_and_is_not_exported() {
    let users = repeat(3, "int f#(const char *s) { return atoi(s) * #; }");
    let folder = program(&format!(
        "APART static int atoi(const char *s) {{ return *(volatile char *)s; }}\n{users}"
    ));
    folder.link("clang -O2 -fPIC -shared -nostdlib -fno-builtin", "a.c", &FINEST);
    assert_eq!(folder.run("llvm-nm -Dj out"), "f1\nf2\nf3\n");
    assert!(folder.run("llvm-nm out").contains(" t atoi.relto\n"));
}

#[test]
fn relocatable_output_gains_no_global_symbol() {
    let folder = program(&format!(
        "static volatile int count;\n{}{}",
        repeat(2, "int counts#(void) { return count++; }"),
        repeat(2, r#"void prints#(int x) { printf("text %d", x + #); }"#)
    ));
    let optimised = folder.optimise("clang -O2 -fPIC -r -nostdlib a.c");
    let split = split(&optimised, &Options { relocatable: true, ..FINEST }).unwrap();
    let objects = folder.generate(&split, "");
    let globals = folder.run(&format!("ld.lld -r {objects} -o out; llvm-nm -gj out"));
    assert_eq!(globals, "counts1\ncounts2\nprintf\nprints1\nprints2\n");
    assert_eq!(split.partitions.len(), 3);
}

#[test]
fn exports_that_are_bound_locally_stay_so() {
    let folder = program(
        "APART int callee(int x) { return *(volatile int *)&x; } int caller(int x) { return callee(x) + 1; }
        void *address(void) { return callee; }",
    );
    folder.link("clang -O2 -fPIC -fno-semantic-interposition -shared -nostdlib", "a.c", &FINEST);
    assert!(!folder.run("llvm-readelf -r out").contains("callee"));
    assert_eq!(folder.run("llvm-nm -Dj out"), "address\ncallee\ncaller\n");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn assembly_keeps_its_labels_macros_statics_and_versions() {
    let folder = program(&format!(
        r#"__asm__(".text\nhelper: ret\n.macro idle\nnop\n.endm\n.symver memcpy,memcpy@GLIBC_2.2.5");
        void helper(void); __attribute__((used)) static int by_name;
        void calls(void) {{ helper(); }} void expands(void) {{ __asm__ volatile("idle"); }}
        void names(void) {{ __asm__ volatile("incl by_name(%rip)"); }} int reads(void) {{ return by_name; }}
        {}"#,
        repeat(3, "void copy#(char *a, char *b, long n) { __builtin_memcpy(a, b, n + #); }")
    ));
    let split = folder.link("clang -O2 -fPIC -shared -Wl,--no-undefined", "a.c", &FINEST);
    assert_eq!(folder.run("llvm-nm -Dj out | grep memcpy"), "memcpy@GLIBC_2.2.5\n");
    assert_eq!(split.partitions.len(), 5);
}

#[test]
fn assembly_with_computed_labels_keeps_everything_together() {
    let folder = program(&format!(
        r#"__asm__(".macro entry name\n\\name\\()_start:\n.endm\nentry x");{}"#,
        repeat(3, "int f#(void) { return #; }")
    ));
    let split = folder.link("clang -O2 -fPIC -shared", "a.c", &FINEST);
    assert_eq!(split.partitions.len(), 1);
    assert!(gives_reason(&split, "everything"));
}

#[test]
fn named_sections_keep_their_order_in_the_first_partition() {
    let entry = r#"__attribute__((used, section("table"))) const char e# = 48 + #;"#;
    let users = repeat(5, "const char *f#(void) { extern const char e#; return &e#; }");
    let folder = program(&(repeat(5, entry) + &users));
    folder.link("clang -O2 -fPIC -shared", "a.c", &FINEST);
    assert_eq!(folder.run("llvm-objcopy -O binary -j table out table; cat table"), "12345");
    assert_eq!(folder.run("llvm-nm -j --defined-only object1"), "e1\ne2\ne3\ne4\ne5\n");
}

#[test]
fn each_partition_keeps_its_share_of_the_call_profile_and_of_the_used_list() {
    let module = r#"target triple = "x86_64-unknown-linux-gnu"
        @llvm.used = appending global [1 x ptr] [ptr @b], section "llvm.metadata"
        define void @a() { call void @b() ret void }
        define internal void @b() { ret void }
        !llvm.module.flags = !{!0}
        !0 = !{i32 5, !"CG Profile", !{!{ptr @a, ptr @b, i64 9}}}"#;
    let folder = Folder::with(&[("a.ll", module)]);
    folder.run("opt a.ll -o a.out");
    folder.generate(&split(&folder.read("a.out"), &FINEST).unwrap(), "");
    let [a, b] = ["p1.bc", "p2.bc"].map(|name| folder.run(&format!("llvm-dis {name} -o -")));
    assert!(a.contains("ptr @a, ptr @b.relto, i64 9") && !a.contains("llvm.used"));
    assert!(b.contains("[ptr @b.relto]") && !b.contains("i64 9"));
}

#[test]
fn an_object_is_the_same_alone_in_a_batch_and_from_clang() {
    let folder = program(
        r#"__attribute__((weak)) int soft(void) { return 1; } static volatile int count;
        int a(void) { return soft() + count++; } int b(void) { return printf("%d", count); }"#,
    );
    let split = folder.link("clang -O2 -g -fPIC -shared", "a.c", &FINEST);
    let triple = folder.run("clang -dumpmachine");
    for number in 1..=split.partitions.len() {
        folder.run(&format!(
            "{GENERATE} --lto-obj-path=alone p{number}.bc; cmp alone1 object{number}
            clang -cc1 -triple {} -emit-obj -O2 -disable-llvm-passes -mrelocation-model pic \
                -ffunction-sections -fdata-sections -faddrsig -x ir p{number}.bc -o clang.o
            cmp clang.o object{number}",
            triple.trim()
        ));
    }
}

#[test]
fn damaged_bitcode_never_panics() {
    let folder = program(
        r#"struct s { int a; } v; static volatile int n; int f(int x) { return printf("%d", v.a + x + n++); } int g(void) { return n; }"#,
    );
    let optimised = folder.optimise("clang -O2 -g -fPIC -shared a.c");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut damaged = optimised.clone();
        damaged[random.usize(..optimised.len())] ^= 1 << random.u8(..8);
        _ = split(&damaged, &Options { threads: 1, ..FINEST });
    }
    assert!(split(&optimised[..optimised.len() / 2], &FINEST).is_err());
}
