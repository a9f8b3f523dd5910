//! Generated programs behave the same however they are split.

use std::fmt::Write;

use fastrand::Rng;
use proptest::prelude::*;

use super::*;

const FILES: usize = 3;
const FUNCTIONS: usize = 6;

/// Every file has statics of the same names. Functions call only earlier ones, so all calls end.
fn file(random: &mut Rng, file: usize) -> String {
    let mut text = format!(
        r#"int printf(const char *, ...); typedef unsigned U; extern U shared; extern __thread U local;
        struct s {{ U a[{}]; const char *name; }}; static struct s state = {{{{{file}}}, "file {file}"}};
        static const U table[] = {{{}, 2, 3, {}}};
        __attribute__((constructor)) static void start(void) {{ printf("start {file}\n"); }}
        __attribute__((used, section("list"))) static const char entry = 'a' + {file};
        __attribute__((weak, noinline)) U soft(U x) {{ return x + {file}; }}
        "#,
        random.usize(1..4),
        random.u8(..),
        random.u8(..)
    );
    for function in 0..FUNCTIONS {
        let attributes = ["", "__attribute__((noinline))", "__attribute__((noinline, cold))"];
        write!(text, "{} static U own{function}(U x) {{", random.choice(attributes).unwrap())
            .unwrap();
        for _ in 0..random.usize(1..5) {
            text += &statement(random, file, function);
        }
        writeln!(text, " return x; }}").unwrap();
        let name = format!("f{file}_{function}");
        match random.u8(..4) {
            0 => writeln!(text, r#"U {name}(U) __attribute__((alias("own{function}")));"#),
            1 => writeln!(
                text,
                r#"static void *pick{function}(void) {{ static volatile int k; return k ? 0 : own{function}; }}
                U {name}(U) __attribute__((ifunc("pick{function}")));"#
            ),
            _ => writeln!(text, "U {name}(U x) {{ return own{function}(x ^ {}); }}", random.u8(..)),
        }
        .unwrap();
    }
    text
}

fn statement(random: &mut Rng, file: usize, function: usize) -> String {
    let number = random.u8(1..);
    match random.u8(..11) {
        0 | 1 if function > 0 => format!("x += own{}(x);", random.usize(..function)),
        2 if function > 0 => {
            format!("{{ static U (*volatile f)(U) = own{0}; x += f(x) + (f == own{0}); }}", random.usize(..function))
        }
        3 | 4 if file > 0 => {
            format!("{{ U f{0}_{1}(U); x ^= f{0}_{1}(x); }}", random.usize(..file), random.usize(..FUNCTIONS))
        }
        5 => format!(r#"printf("text {} %s %u\n", state.name, x);"#, number % 3),
        6 => "x += state.a[0]++ + table[x & 3];".into(),
        7 => format!("shared += x; local ^= {number}; x += soft(shared + local);"),
        8 => format!("{{ static U calls = {number}; x *= calls++; }}"),
        9 => "{ __label__ a, b; static void *const to[] = {&&a, &&b}; goto *to[x & 1]; a: x += 3; b: x *= 5; }".into(),
        _ => format!("switch (x & 3) {{ case 0: x = {number}; break; case 1: x = 9; break; case 2: x += 4; }}"),
    }
}

fn main_file() -> String {
    let names = (0..FILES)
        .flat_map(|file| (0..FUNCTIONS).map(move |function| format!("f{file}_{function}")));
    let calls: String = names
        .map(|name| format!(r#"unsigned {name}(unsigned); printf("%u\n", x = {name}(x));"#))
        .collect();
    format!(
        r#"int printf(const char *, ...); unsigned shared; __thread unsigned local; extern const char __start_list[];
        int main(int n, char **v) {{ unsigned x = n; {calls} printf("%.{FILES}s", __start_list); }}"#
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5, max_shrink_iters: 0, ..relto_base::seeded_cases() })]
    #[test]
    fn every_split_behaves_as_the_whole(seed: u64) {
        let mut random = Rng::with_seed(seed);
        let folder = Folder::with(&[("main.c", &main_file())]);
        for number in 0..FILES {
            fs::write(folder.path(&format!("f{number}.c")), file(&mut random, number)).unwrap();
        }
        let flags = random.choice(["-O2", "-O2 -g", "-O1 -fPIC -rdynamic", "-O0 -g"]).unwrap();
        folder.run(&format!("clang {flags} -w -flto=full -c *.c"));
        let expected = folder.run(&format!("clang {flags} -fuse-ld=lld *.o -o whole; ./whole"));
        let optimised = folder.optimise(&format!("clang {flags} *.o"));
        for at_least in [2, random.usize(3..12), usize::MAX] {
            let options = Options { at_least, relocatable: random.u8(..4) == 0, ..FINEST };
            let objects = folder.generate(&split(&optimised, &options).unwrap(), "");
            let output = folder.run(&format!("clang {flags} -fuse-ld=lld {objects} -o out; ./out"));
            prop_assert_eq!(&output, &expected);
        }
    }
}
