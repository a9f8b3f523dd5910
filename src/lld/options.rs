//! The spellings of lld 22's options (`lld/ELF/Options.td`), matched as `OptTable::ParseOneArg`
//! matches them. `tests` holds them against the installed lld.
//!
//! | An entry | Is spelt |
//! |---|---|
//! | `name` | `--name` |
//! | `name=` | `--name=VALUE` |
//! | `name+` | `--name VALUE` |
//! | `name:` | `--name=VALUE` or `--name VALUE` |
//! | `name?` | `--name=VALUE` or `--name` |

#[cfg(test)]
mod tests;

const ONE_DASH: &str =
    "( ) E F+ M N S V X b+ d dT+ f+ g n print-gc-sections q r s save-temps t v w x";

const TWO_DASHES: &str = "android-memtag-heap android-memtag-mode: android-memtag-stack \
    apply-dynamic-relocs bp-compression-sort= bp-compression-sort-startup-functions \
    bp-startup-sort= branch-to-branch call-graph-profile-sort= check-dynamic-relocations chroot+ \
    cmse-implib color-diagnostics? compress-sections: cref debug-names default-script: \
    dependency-file: dependent-libraries enable-non-contiguous-regions error-handling-script: \
    error-limit: execute-only export-dynamic-symbol: export-dynamic-symbol-list: fat-lto-objects \
    force-group-allocation fortran-common gdb-index gnu-unique ignore-data-address-equality \
    ignore-function-address-equality image-base: in-implib: irpgo-profile: load-pass-plugin: lto= \
    lto-aa-pipeline= lto-basic-block-address-map lto-basic-block-sections= lto-cs-profile-file= \
    lto-cs-profile-generate lto-debug-pass-manager lto-emit-asm lto-emit-llvm \
    lto-known-safe-vtables: lto-newpm-passes= lto-obj-path= lto-partitions= lto-pgo-warn-mismatch \
    lto-sample-profile= lto-unique-basic-block-section-names \
    lto-validate-all-vtables-have-type-infos lto-whole-program-visibility mmap-output-file \
    no-add-needed no-android-memtag-heap no-android-memtag-stack no-apply-dynamic-relocs \
    no-bp-compression-sort-startup-functions no-branch-to-branch no-call-graph-profile-sort \
    no-check-dynamic-relocations no-color-diagnostics no-debug-names no-dependent-libraries \
    no-execute-only no-fat-lto-objects no-fortran-common no-gdb-index no-gnu-unique \
    no-lto-basic-block-address-map no-lto-pgo-warn-mismatch \
    no-lto-unique-basic-block-section-names no-lto-validate-all-vtables-have-type-infos \
    no-lto-whole-program-visibility no-mmap-output-file no-optimize-bb-jumps no-pcrel-optimize \
    no-power10-stubs no-relax no-relax-gp no-rosegment no-toc-optimize no-use-android-relr-tags \
    no-warn-backrefs no-warn-ifunc-textrel no-warn-symbol-ordering no-warnings no-xosegment \
    oformat: omagic opt-remarks-filename+ opt-remarks-format+ opt-remarks-hotness-threshold: \
    opt-remarks-passes+ opt-remarks-with-hotness optimize-bb-jumps out-implib: output: \
    pack-dyn-relocs: package-metadata= pcrel-optimize power10-stubs? print-gc-sections? \
    randomize-section-padding= relax relax-gp remap-inputs: remap-inputs-file= reproduce: \
    rosegment rsp-quoting: save-temps? shuffle-sections: symbol-ordering-file: thinlto-cache-dir= \
    thinlto-cache-policy: thinlto-distributor= thinlto-distributor-arg: thinlto-emit-imports-files \
    thinlto-emit-index-files thinlto-index-only? thinlto-jobs= thinlto-object-suffix-replace= \
    thinlto-prefix-replace= thinlto-remote-compiler= thinlto-remote-compiler-arg: \
    thinlto-remote-compiler-prepend-arg: thinlto-single-module= threads: time-trace? \
    time-trace-granularity: toc-optimize undefined-glob: use-android-relr-tags \
    verbose-bp-section-orderer vs-diagnostics warn-backrefs warn-backrefs-exclude: \
    warn-ifunc-textrel warn-symbol-ordering why-extract= why-live: xosegment";

const EITHER: &str = "Bdynamic Bno-symbolic Bshareable Bstatic Bsymbolic Bsymbolic-functions \
    Bsymbolic-non-weak Bsymbolic-non-weak-functions EB EL Map: Tbss: Tdata: Ttext: Ttext-segment: \
    allow-multiple-definition allow-shlib-undefined as-needed auxiliary: be8 build-id? \
    call-graph-ordering-file: call_shared check-sections compress-debug-sections: defsym: demangle \
    disable-new-dtags disable-verify discard-all discard-locals discard-none dn dy dynamic-linker: \
    dynamic-list: eh-frame-hdr emit-relocs enable-new-dtags end-group end-lib entry: \
    error-unresolved-symbols exclude-libs: export-dynamic fatal-warnings filter: fini: \
    fix-cortex-a53-843419 fix-cortex-a8 format: gc-sections hash-style: help icf= init: \
    just-symbols: keep-unique: library: library-path: long-plt merge-exidx-entries mips-got-size: \
    mllvm: nmagic no-allow-multiple-definition no-allow-shlib-undefined no-as-needed \
    no-check-sections no-copy-dt-needed-entries no-ctors-in-init-array no-demangle \
    no-dynamic-linker no-eh-frame-hdr no-export-dynamic no-fatal-warnings no-gc-sections \
    no-keep-memory no-merge-exidx-entries no-nmagic no-omagic no-pie no-print-gc-sections \
    no-print-icf-sections no-undefined no-undefined-version no-warn-common no-warn-mismatch \
    no-whole-archive noinhibit-exec non_shared nostdlib orphan-handling: pic-executable pic-veneer \
    pie plugin: plugin-opt: pop-state print-archive-stats= print-icf-sections print-map \
    print-memory-usage print-symbol-order: push-state relocatable retain-symbols-file: rpath: \
    rpath-link: script: section-start: secure-plt shared soname: sort-common sort-section: \
    split-stack-adjust-size: start-group start-lib static stats strip-all strip-debug sysroot: \
    target1-abs target1-rel target2: trace trace-symbol: undefined: undefined-version unique \
    unresolved-symbols: verbose version version-script: warn-common warn-execstack warn-once \
    warn-shared-textrel warn-unresolved-symbols whole-archive wrap:";

/// After one dash, these take the rest of the word, or else the next word.
const LETTERS: &str = "G L O R T e h l m o u y z";

/// After two dashes, these take the rest of the word.
const LEVELS: &str = "lto-CGO lto-O";

/// What may follow `--plugin-opt=`, besides `O2` and `-X`.
const OF_PLUGIN: &str = "cs-profile-generate cs-profile-path= debug-pass-manager disable-verify \
    dwo_dir= emit-asm emit-llvm jobs= lto-partitions= mcpu= obj-path= opt-remarks-filename= \
    opt-remarks-format= opt-remarks-hotness-threshold= opt-remarks-passes= \
    opt-remarks-with-hotness sample-profile= save-temps stats-file= thinlto-emit-imports-files \
    thinlto-index-only? thinlto-object-suffix-replace= thinlto-prefix-replace= time-trace=";

/// relto's own, with two dashes.
const ADDED: &str = "lto-partitions-cache-dir= lto-partitions-cache-policy:";

/// The name of `--plugin-opt=-X`, which lld applies before any `-mllvm`.
pub const PLUGIN_LLVM: &str = "plugin-opt=-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'w> {
    None,
    Joined(&'w [u8]),
    NextWord,
}

pub fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// The one name by which relto knows the option that `word` spells; `None` if lld has none such.
pub fn read(word: &[u8]) -> Option<(&'static str, Value<'_>)> {
    let (name, value) = match word.strip_prefix(b"--") {
        Some(body) => named(&[TWO_DASHES, EITHER, ADDED], body).or_else(|| started(LEVELS, body)),
        None => {
            let body = word.strip_prefix(b"-")?;
            named(&[ONE_DASH, EITHER], body).or_else(|| match started(LETTERS, body)? {
                (letter, Value::Joined([])) => Some((letter, Value::NextWord)),
                joined => Some(joined),
            })
        }
    }?;
    Some((canonical(name), value))
}

/// The option that `--plugin-opt=TEXT` stands for. Those that lld ignores are named `plugin`.
pub fn of_plugin(text: &[u8]) -> Option<(&'static str, Value<'_>)> {
    let is_ignored = started("thinlto -fresolution= -pass-through=", text).is_some();
    let is_of_gcc = text.ends_with(b"lto-wrapper") || text.ends_with(b"liblto_plugin.so");
    match (named(&[OF_PLUGIN], text), text) {
        (Some((name, value)), _) => Some((canonical(name), value)),
        (None, [b'O', level @ ..]) => Some(("lto-O", Value::Joined(level))),
        (None, [b'-', ..]) if !is_ignored => Some((PLUGIN_LLVM, Value::Joined(text))),
        (None, _) => (is_ignored || is_of_gcc).then_some(("plugin", Value::None)),
    }
}

/// The entry that `body` spells in full, up to any `=`.
fn named<'w>(tables: &[&'static str], body: &'w [u8]) -> Option<(&'static str, Value<'w>)> {
    tables.iter().flat_map(|table| table.split(' ')).find_map(|entry| {
        let name = entry.trim_end_matches(['=', '+', ':', '?']);
        let value = match (&entry[name.len()..], body.strip_prefix(name.as_bytes())?) {
            ("" | "?", []) => Value::None,
            ("+" | ":", []) => Value::NextWord,
            ("=" | ":" | "?", [b'=', value @ ..]) => Value::Joined(value),
            _ => return None,
        };
        Some((name, value))
    })
}

/// The name with which `body` starts, and the rest as its value.
fn started<'w>(names: &'static str, body: &'w [u8]) -> Option<(&'static str, Value<'w>)> {
    let rest =
        |name: &'static str| Some((name, Value::Joined(body.strip_prefix(name.as_bytes())?)));
    names.split(' ').find_map(rest)
}

fn canonical(name: &'static str) -> &'static str {
    match name {
        "(" => "start-group",
        ")" => "end-group",
        "E" => "export-dynamic",
        "F" => "filter",
        "L" => "library-path",
        "M" => "print-map",
        "N" => "omagic",
        "R" => "rpath",
        "S" => "strip-debug",
        "T" => "script",
        "V" => "v",
        "X" => "discard-locals",
        "b" => "format",
        "dT" => "default-script",
        "e" => "entry",
        "f" => "auxiliary",
        "h" => "soname",
        "l" => "library",
        "n" => "nmagic",
        "o" => "output",
        "q" => "emit-relocs",
        "r" => "relocatable",
        "s" => "strip-all",
        "t" => "trace",
        "u" => "undefined",
        "w" => "no-warnings",
        "x" => "discard-all",
        "y" => "trace-symbol",
        "Bshareable" => "shared",
        "pic-executable" => "pie",
        "dn" | "non_shared" | "static" => "Bstatic",
        "dy" | "call_shared" => "Bdynamic",
        "cs-profile-generate" => "lto-cs-profile-generate",
        "cs-profile-path" => "lto-cs-profile-file",
        "debug-pass-manager" => "lto-debug-pass-manager",
        "emit-asm" => "lto-emit-asm",
        "emit-llvm" => "lto-emit-llvm",
        "jobs" => "thinlto-jobs",
        "obj-path" => "lto-obj-path",
        "sample-profile" => "lto-sample-profile",
        "stats-file" => "lto-stats-file",
        "lto-partitions-cache-dir" => "thinlto-cache-dir",
        "lto-partitions-cache-policy" => "thinlto-cache-policy",
        name => name,
    }
}
