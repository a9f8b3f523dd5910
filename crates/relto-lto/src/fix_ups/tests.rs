//! These tests run clang and lld from `PATH`.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::{Binding, FixUps, checksums, rebind};
use crate::objects;

const ELF: &str = "ld.lld -shared -o out";
const COFF: &str = "lld-link /dll /noentry /export:f /debug:dwarf /Brepro /out:out";
const MINGW: &str = "lld-link /dll /noentry /export:f /debug:dwarf /Brepro /out:out /lldmingw";
const WASM: &str = "wasm-ld --no-entry --export=f -o out";

/// Each triple, with its linker's command.
const TARGETS: [(&str, &str); 8] = [
    ("x86_64-linux-gnu", ELF),
    ("x86_64-windows-msvc", COFF),
    ("i686-windows-msvc", COFF),
    ("x86_64-windows-gnu", MINGW),
    ("i686-windows-gnu", MINGW),
    ("arm64-apple-macos12", "ld64.lld -arch arm64 -platform_version macos 12 12 -dylib -o out"),
    ("x86_64-apple-macos12", "ld64.lld -arch x86_64 -platform_version macos 12 12 -dylib -o out"),
    ("wasm32", WASM),
];

/// The literals swap places in the alphabet, and the suffix gets longer.
fn bindings() -> [Binding; 2] {
    let binding = |suffix, names: [&str; 3]| Binding {
        suffix,
        numbered_names: names.map(String::from).into(),
    };
    [
        binding(918_273_645_546, [".str.8", ".str.9", "table.1"]),
        binding(u64::MAX / 3, [".str.9", ".str.10", "table.2"]),
    ]
}

fn checksum(binding: &Binding) -> [u8; 16] {
    (u128::MAX / u128::from(binding.suffix % 1000)).to_be_bytes()
}

/// What an importer has once it has inlined a function, and the module that defines the rest.
fn sources(binding: &Binding) -> [String; 2] {
    let name = |name: &str| format!("@{name}.llvm.{}", binding.suffix);
    let [first, second, table] = [0, 1, 2].map(|at| name(&binding.numbered_names[at]));
    let (g, checksum) = (name("g"), u128::from_be_bytes(checksum(binding)));
    let importer = format!(
        r#"source_filename = "m.c"
        {first} = external hidden constant i8
        {second} = external hidden constant i8
        {table} = internal constant [2 x ptr] [ptr {second}, ptr {first}]
        declare hidden void {g}(ptr, ptr, ptr)
        define void @f() !dbg !4 {{
          call void {g}(ptr {first}, ptr {second}, ptr {table}), !dbg !6
          ret void
        }}
        !llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!2, !3}}
        !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
        !1 = !DIFile(filename: "a.c", directory: "/", checksumkind: CSK_MD5, checksum: "{checksum:032x}")
        !2 = !{{i32 2, !"Debug Info Version", i32 3}}
        !3 = !{{i32 2, !"Dwarf Version", i32 5}}
        !4 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !5, unit: !0, spFlags: DISPFlagDefinition)
        !5 = !DISubroutineType(types: !{{}})
        !6 = !DILocation(line: 2, scope: !4)
        "#
    );
    let source = format!(
        "{first} = hidden constant i8 1
        {second} = hidden constant i8 2
        define hidden void {g}(ptr, ptr, ptr) {{ ret void }}"
    );
    [importer, source]
}

fn run(folder: &Path, command: &str) {
    let mut words = command.split(' ');
    let mut tool = Command::new(words.next().unwrap());
    let output = tool.args(words).current_dir(folder).env("ZERO_AR_DATE", "1").output().unwrap();
    assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
}

/// More flags may follow the `triple`.
fn compile(triple: &str, source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.ll"), source).unwrap();
    let flags = "-w -emit-obj -fdata-sections -faddrsig -gno-codeview-command-line";
    run(folder.path(), &format!("clang -cc1 {flags} -triple {triple} m.ll -o m.o"));
    fs::read(folder.path().join("m.o")).unwrap()
}

fn with_codeview(binding: &Binding, path: &str) -> Vec<u8> {
    let source = sources(binding)[0].replace("\"Dwarf Version\", i32 5", "\"CodeView\", i32 1");
    compile(&format!("x86_64-windows-msvc -object-file-name={path}"), &source)
}

/// In one folder, since some outputs name their inputs.
fn links_alike(command: &str, importers: [&[u8]; 2], source: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.o"), source).unwrap();
    let [first, second] = importers.map(|importer| {
        fs::write(folder.path().join("m.o"), importer).unwrap();
        run(folder.path(), &format!("{command} m.o a.o"));
        fs::read(folder.path().join("out")).unwrap()
    });
    first == second
}

fn fix_ups(binding: &Binding) -> FixUps {
    FixUps { bindings: vec![binding.clone()], ..FixUps::default() }
}

/// `object` was compiled with the first of `bindings`.
fn brought_up_to_date(mut object: Vec<u8>) -> Vec<u8> {
    let [old, new] = bindings();
    let record = fix_ups(&old).record_for(&object, None).unwrap();
    fix_ups(&new).bind(&mut object, &mut None, &record).unwrap();
    checksums::replace(&mut object, None, &[checksum(&old)], &[checksum(&new)]).unwrap();
    object
}

/// One for each of `TARGETS`.
static CACHED: LazyLock<[Vec<u8>; 8]> =
    LazyLock::new(|| TARGETS.map(|(triple, _)| compile(triple, &sources(&bindings()[0])[0])));

static CODEVIEW: LazyLock<Vec<u8>> = LazyLock::new(|| with_codeview(&bindings()[0], "cache/entry"));

#[test]
fn a_cached_object_links_as_a_new_one() {
    for ((triple, linker), cached) in TARGETS.into_iter().zip(CACHED.clone()) {
        let [new, source] = sources(&bindings()[1]).map(|source| compile(triple, &source));
        let cached = brought_up_to_date(cached);
        assert!(links_alike(linker, [&cached, &new], &source), "{triple}");
        assert!(linker != WASM || cached == new);
    }
}

#[test]
fn so_does_one_with_more_sections_than_plain_coff_can_number() {
    let sections = r#"
        module asm ".macro another"
        module asm ".section .rdata$\\@,\22dr\22"
        module asm ".endm"
        module asm ".rept 65536"
        module asm "another"
        module asm ".endr""#;
    let triple = "x86_64-windows-gnu";
    let [[old, _], [new, source]] = bindings().each_ref().map(sources);
    let cached = brought_up_to_date(compile(triple, &(old + sections)));
    assert_eq!(object::FileKind::parse(&*cached).unwrap(), object::FileKind::CoffBig);
    let new = compile(triple, &(new + sections));
    assert!(links_alike(MINGW, [&cached, &new], &compile(triple, &source)));
}

/// The image holds the hash of its PDB.
#[test]
fn so_does_one_with_codeview_once_it_has_its_new_path() {
    let triple = "x86_64-windows-msvc";
    let ([_, new], cached) = (bindings(), brought_up_to_date(CODEVIEW.clone()));
    let (linker, source) = (COFF.replace(":dwarf", ""), compile(triple, &sources(&new)[1]));
    for path in ["", "another/cache/entry"] {
        let moved = objects::with_own_path(&cached, path.as_bytes()).unwrap().unwrap();
        let new = with_codeview(&new, path);
        assert!(links_alike(&linker, [&moved, &new], &source), "{path}");
        assert!(!links_alike(&linker, [&cached, &new], &source), "{path}");
    }
}

#[test]
fn a_name_that_is_spelled_elsewhere_gets_no_record() {
    let [binding, _] = bindings();
    let spelled = format!("@text = constant [19 x i8] c\"g.llvm.{}\"", binding.suffix);
    for triple in ["x86_64-windows-msvc", "arm64-apple-macos12", "wasm32"] {
        let object = compile(triple, &(sources(&binding)[0].clone() + &spelled));
        assert!(fix_ups(&binding).record_for(&object, None).is_none(), "{triple}");
    }
}

#[test]
fn an_object_tells_what_it_defines() {
    let table = format!("table.1.llvm.{}", bindings()[0].suffix);
    for ((triple, linker), object) in TARGETS.into_iter().zip(&*CACHED) {
        let names = objects::defined_names(object);
        let defines = |name: &str| {
            names.iter().any(|own| own.strip_prefix(b"_").unwrap_or(own) == name.as_bytes())
        };
        assert!(defines("f") && defines(&table), "{triple}");
        assert!(!defines(&table.replace("table.1", "g")) && !defines(".text"), "{triple}");
        let names_source = [ELF, COFF, MINGW].contains(&linker);
        assert_eq!(objects::source_name(object), names_source.then_some(&b"m.c"[..]), "{triple}");
    }
}

#[test]
fn an_object_that_is_cut_short_is_refused() {
    for ((triple, _), object) in TARGETS.into_iter().zip(&*CACHED) {
        objects::check(object).unwrap();
        for size in [0, 7, object.len() / 2, object.len() - 1] {
            assert!(objects::check(&object[..size]).is_err(), "{triple} at {size}");
        }
    }
}

proptest! {
    #![proptest_config(relto_base::seeded_cases())]

    #[test]
    fn a_damaged_object_causes_no_panic(damage in vec((any::<Index>(), any::<u8>()), 1..8)) {
        let [old, new] = bindings().map(|binding| [binding]);
        for mut object in CACHED.iter().chain([&*CODEVIEW]).cloned() {
            damage.iter().for_each(|(at, byte)| *at.get_mut(&mut object) = *byte);
            objects::defined_names(&object);
            _ = objects::with_own_path(&object, b"path");
            fix_ups(&old[0]).record_for(&object, None);
            _ = rebind(&mut object, &old, &new);
        }
    }
}
