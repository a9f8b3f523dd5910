//! Holds each flavour's inputs, and the options that relto adds, against the installed lld.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::command::tests::parsed_as;
use crate::flavour::Own;
use crate::testing::{run_lld, shell, toolchain};

/// `m.o` calls a function in each of `a.o` to `e.o`, whose archives are in `lib`.
fn build(target: &str, more: &str, folder: &Path) {
    let script = r#"
        mkdir -p lib/sub
        for n in a b c d e; do echo "int $n(void) { return 1; }" >$n.c; done
        echo 'int a(), b(), c(), d(), e(); int start(void) { return a() + b() + c() + d() + e(); }' >>m.c
        clang -O1 -flto=thin --target=$TARGET -c ?.c
        echo 'int n;' | clang --target=$TARGET -xc -c - -o native.o
        mv a.o a_member_with_a_long_name.o; mv b.o lib/sub/; mv c.o lib/sub/"#;
    shell(&format!("TARGET={target}; {script}; {more}"), folder);
}

/// `@` stands for the folder. Returns what was found.
fn agree(flavour: Flavour, line: &str, folder: &Path) -> Inputs {
    let command = parsed_as(flavour, &line.replace('@', folder.to_str().unwrap()));
    let inputs = Inputs::find(&command);
    assert!(
        inputs.problem.is_none() && inputs.doubt.is_none(),
        "{:?}",
        (inputs.problem, inputs.doubt)
    );
    let link = |own: &[Own]| {
        let output = folder.join("out");
        let common =
            [Own::Output(&output), Own::Jobs(1), Own::Threads(1), Own::NoErrorLimit, Own::Colour];
        let args = [command.words_without(&[]), flavour.spell(&common), flavour.spell(own)];
        assert_eq!(run_lld(flavour, &args.concat(), folder), "");
    };
    link(&[Own::Cache(&folder.join("cache")), Own::NoPruning]);
    let entries =
        fs::read_dir(folder.join("cache")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(
        entries.filter(|name| name.as_encoded_bytes().starts_with(b"llvmcache-")).count(),
        6
    );
    if flavour == Flavour::Wasm && toolchain(flavour).release.is_some_and(|it| !it.indexes_wasm) {
        return inputs;
    }
    let (list, prefix) = (folder.join("list"), folder.join("shards/"));
    link(&[Own::IndexOnly { list: &list, prefix: &prefix }, Own::SaveIndex]);
    assert!(folder.join("out.index.bc").exists());
    let list = fs::read_to_string(list).unwrap();
    assert_eq!(list.lines().count(), 6, "{list}");
    let ids: Vec<&OsString> = inputs.bitcode.iter().map(|module| &module.id).collect();
    for line in list.lines() {
        let id = line.strip_prefix(prefix.to_str().unwrap()).unwrap();
        assert!(ids.iter().any(|ours| *ours == id), "{id} is not among {ids:?}");
    }
    inputs.bitcode.iter().for_each(|module| assert!(module.kinds().unwrap().has_thin));
    inputs
}

fn misses(inputs: &Inputs, folder: &Path, names: &[&str]) {
    for path in names.iter().map(|name| folder.join(name)) {
        assert!(inputs.absent.contains(&path), "{path:?} is not among {:?}", inputs.absent);
    }
}

const ARCHIVES: &str = "llvm-ar rc lib/liba.a native.o a_*.o; llvm-ar rcT lib/libb.a lib/sub/b.o; \
    llvm-ar rcT lib/libc.a lib/sub/c.o; llvm-ar rc lib/libd.a d.o e.o";

#[test]
fn gnu_drivers_name_and_find_modules_as_relto_does() {
    for (flavour, target, options, missed) in [
        (Flavour::Elf, "x86_64-linux-gnu", "-e start", "lib/liba.so"),
        (Flavour::MinGw, "x86_64-w64-windows-gnu", "-e start --no-insert-timestamp", "lib/a.dll.a"),
        (Flavour::Wasm, "wasm32", "-e start", "lib/liba.imports"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        build(target, ARCHIVES, folder.path());
        let line =
            format!("{options} @/m.o -L@/none -L @/./lib/ -la -l:libb.a --whole-archive -lc -ld");
        let inputs = agree(flavour, &line, folder.path());
        misses(&inputs, folder.path(), &["none/liba.a", "none/libb.a", missed]);
    }
}

#[test]
fn lld_link_names_and_finds_modules_as_relto_does() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.c"), "#pragma comment(lib, \"asks\")\n").unwrap();
    let archives = r#"
        printf '#pragma comment(lib, "a")\nint a(); int asks(void) { return a(); }' |
            clang --target=$TARGET -xc -c - -o asks.o
        llvm-lib /out:lib/asks.lib asks.o native.o; llvm-lib /out:lib/a.lib native.o a_*.o
        llvm-ar rcT lib/b.lib lib/sub/b.o; llvm-ar rcT lib/c.lib lib/sub/c.o
        llvm-lib /out:lib/d.lib d.o e.o"#;
    build("x86_64-pc-windows-msvc", archives, folder.path());
    let line = "/Brepro /entry:start /subsystem:console /include:asks @/m.o /libpath:@/none \
                -LIBPATH:@/lib /defaultlib:b /wholearchive:c.lib d.lib /wholearchive:@/lib/../lib/d.lib";
    let inputs = agree(Flavour::Coff, line, folder.path());
    misses(&inputs, folder.path(), &["none/a.lib", "none/asks.lib", "none/b.lib", "none/d.lib"]);
    assert!(inputs.absent.contains(&PathBuf::from("a.lib")));
}

#[test]
fn ld64_names_and_finds_modules_as_relto_does() {
    let folder = tempfile::tempdir().unwrap();
    let archives = r#"
        mkdir -p sdk/usr/lib lib/D.framework
        llvm-ar --format=darwin rc arm.a a_*.o native.o
        clang -flto=thin --target=x86_64-apple-macos12 -c a.c -o x.o; llvm-ar --format=darwin rc x.a x.o
        llvm-lipo -create x.a arm.a -output sdk/usr/lib/liba.a
        llvm-ar rcT lib/libb.a lib/sub/b.o; llvm-ar --format=darwin rc sdk/c.a lib/sub/c.o
        llvm-ar --format=darwin rc lib/D.framework/D d.o
        printf '# objects\n %s \n\n%s\n' "$PWD/e.o" "$PWD/m.o" >objects"#;
    build("arm64-apple-macos12", archives, folder.path());
    let line = "-arch arm64 -platform_version macos 12 12 -dylib -syslibroot @/sdk -filelist \
                @/objects -L@/lib -F @/lib -la -hidden-lb -force_load /c.a -framework D";
    let inputs = agree(Flavour::MachO, line, folder.path());
    misses(&inputs, folder.path(), &["lib/liba.a", "lib/D.framework/D.tbd", "sdk/usr/local/lib"]);
}
