//! The scan against LLVM's own assembler, and on text of any kind.

use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;
use proptest::prelude::*;

use super::*;

const TRIPLES: [&str; 11] = [
    "x86_64",
    "aarch64",
    "armv7",
    "riscv64",
    "mips64el",
    "powerpc64le",
    "s390x",
    "sparcv9",
    "hexagon",
    "amdgcn",
    "msp430",
];

fn inline(triple: &str, text: &str) -> Assembly {
    Assembly::inline(text.as_bytes(), Syntax::of(triple.as_bytes()))
}

/// Definitions among comments and strings that look like definitions.
fn program(random: &mut Rng, syntax: Syntax) -> String {
    let comment = str::from_utf8(syntax.comment).unwrap();
    let separator = syntax.separators.first().map_or('\n', |&byte| char::from(byte));
    let mut text = String::new();
    for number in 0..40 {
        text += random.choice(["", " ", "\t", "/* it's no: */", "/* \" ;\n no = 1 */ "]).unwrap();
        text += &match random.u8(..9) {
            0 => format!("n{number}:"),
            1 => format!("n{number} /**/ : m{number}:.byte 1"),
            2 => format!("\"n {number}\": .byte '\"', ';', '#'"),
            3 => format!(".SET/**/n{number}, 1"),
            4 => format!(".equ n{number},2"),
            5 if syntax.family != Family::Hexagon => format!("n{number}=3"),
            6 => format!(r#".ascii "{comment} /* \" ; no:"{separator}n{number}:"#),
            7 => format!(".lcomm n{number}, 4"),
            _ => format!(".byte 4 / 2{separator}n{number}:"),
        };
        text += &match random.u8(..6) {
            0 => format!(" {comment} /* it's {separator}{comment} no:\n"),
            1 => " // \" no:\n".into(),
            2 => "\n# no: \" /*\n".into(),
            3 => "\r\n".into(),
            _ => separator.into(),
        };
    }
    text
}

fn defined_by_llvm(triple: &str, text: &str) -> Names {
    let command = format!("llvm-mc -triple={triple} -filetype=obj | llvm-nm -j --defined-only -");
    let mut shell = Command::new("sh");
    shell.args(["-c", &command]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = shell.spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let names = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    names.lines().map(Vec::from).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3, max_shrink_iters: 0, ..relto_base::seeded_cases() })]
    #[test]
    fn the_scan_finds_just_the_names_that_llvm_defines(seed: u64) {
        let mut random = Rng::with_seed(seed);
        for triple in TRIPLES {
            let syntax = Syntax::of(triple.as_bytes());
            let text = program(&mut random, syntax.unwrap());
            let found = Assembly::of_module(text.as_bytes(), syntax);
            prop_assert!(!found.is_pervasive, "{triple}\n{text}");
            prop_assert_eq!(found.defines, defined_by_llvm(triple, &text), "{}\n{}", triple, text);
        }
    }
}

proptest! {
    #![proptest_config(relto_base::seeded_cases())]
    #[test]
    fn no_text_before_an_unknown_directive_hides_it(
        text in r#"([ -~\n]|\.macro |\.set |\.popsection|\$\{:uid\}|\\@|1[bf:]|\*/){0,30}"#,
        triple in proptest::sample::select(&TRIPLES[..]),
    ) {
        // The second closes any comment that the text left open.
        let found = inline(triple, &format!("{text}\n.unknown\n*/\n.unknown"));
        prop_assert!(found.is_pervasive || text.contains("$("));
    }
}

#[test]
fn common_assembly_acts_on_nothing_else() {
    for (triple, text) in [
        ("x86_64", "lock; cmpxchg$(l$|$) $1, %fs:${0:c} # it's atomic"),
        ("x86_64", "1: dec $0; jnz 1b; jmp 2f\n2: .p2align 4; {vex} vpdpbusd $0, $1, $2"),
        ("x86_64", ".Lagain${:uid}: sub $$1, $0\njnz .Lagain${:uid}\n${:uid}: jmp ${:uid}b"),
        ("x86_64", ".intel_syntax noprefix\n.rept 4\nnop\n.endr\n.cfi_undefined rip\n.att_syntax"),
        (
            "aarch64",
            ".arch_extension crc\nadd $0, $1, #4 // it's\n.irp n,1,2\nmov x\\n, xzr\n.endr",
        ),
        ("armv7", ".syntax unified\nldr $0, [$1, #4] @ it's"),
        ("riscv64", ".option push\n.option norelax\nla gp, x\n.option pop"),
        ("mips64el", ".set push; .set mips3; .set noreorder; ll $0, 0($1); .set pop"),
        ("hexagon", "{ $0 = add($1, #1); r2 = #0 }"),
    ] {
        let found = inline(triple, text);
        assert!(!found.is_pervasive && !found.switches_section, "{text}");
        assert!(found.defines.is_empty() && found.seeks_numbers.is_empty(), "{text}");
    }
}

#[test]
fn assembly_that_is_not_known_to_be_harmless_is_pervasive() {
    for (triple, text) in [
        ("unknown", "nop"),
        ("x86_64", "/**/.ALTMACRO"),
        ("x86_64", "$(nop$|.cfi_sections .debug_frame$)"),
        ("x86_64", ".previous"),
        ("x86_64", ".pushsection a; .popsection; .popsection"),
        ("x86_64", ".section .note.gnu.property,\"a\""),
        ("x86_64", ".long ${:uid}"),
        ("x86_64", ".globl a${:uid}; a${:uid}:"),
        ("x86_64", "site${0:c}:"),
        ("x86_64", ".macro m op; \\op x; .endm"),
        ("x86_64", "m \"nop; x:\""),
        ("x86_64", ".symver a,a@V1"),
        ("armv7", ".arch armv8-a"),
        ("riscv64", ".option rvc"),
        ("mips64el", ".set micromips"),
    ] {
        assert!(inline(triple, text).is_pervasive, "{text}");
    }
}
