//! The spellings of lld 22's options, as far as they are needed to tell options from inputs.

/// These take a value after `=` or as the next word, with one dash or two.
const VALUED: &str = "Map Tbss Tdata Ttext Ttext-segment auxiliary call-graph-ordering-file \
    compress-debug-sections defsym dynamic-linker dynamic-list entry exclude-libs filter fini \
    format hash-style init just-symbols keep-unique library library-path mllvm orphan-handling \
    plugin plugin-opt print-symbol-order retain-symbols-file rpath rpath-link script section-start \
    soname sort-section split-stack-adjust-size sysroot target2 trace-symbol undefined \
    unresolved-symbols version-script wrap";

/// Likewise, with two dashes only.
const VALUED_LONG: &str = "android-memtag-mode chroot compress-sections default-script \
    dependency-file error-handling-script error-limit export-dynamic-symbol \
    export-dynamic-symbol-list image-base in-implib irpgo-profile load-pass-plugin \
    lto-known-safe-vtables lto-partitions-cache-policy oformat opt-remarks-filename \
    opt-remarks-format opt-remarks-hotness-threshold opt-remarks-passes out-implib output \
    pack-dyn-relocs remap-inputs reproduce rsp-quoting shuffle-sections symbol-ordering-file \
    thinlto-cache-policy thinlto-distributor-arg thinlto-remote-compiler-arg \
    thinlto-remote-compiler-prepend-arg threads time-trace-granularity undefined-glob \
    warn-backrefs-exclude why-live";

/// One-letter options that take the next word when they stand alone.
const VALUED_LETTERS: &str = "F G L O R T b dT e f h l m o u y z";

pub fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

pub fn takes_value(name: &str, has_two_dashes: bool) -> bool {
    is_listed(VALUED, name)
        || is_listed(if has_two_dashes { VALUED_LONG } else { VALUED_LETTERS }, name)
}

/// Whether a word with one dash is a letter and its value, as in `-lm`. Only the letters whose
/// values relto reads are told from long options.
pub fn is_letter_with_value(word: &[u8]) -> bool {
    matches!(word, [b'l' | b'L' | b'T' | b'o' | b'R' | b'y', _, ..])
        || ["bbinary", "belf", "bdefault"].iter().any(|format| word.starts_with(format.as_bytes()))
}

/// The one name by which relto knows an option.
pub fn canonical(name: &str) -> &str {
    match name {
        "l" => "library",
        "L" => "library-path",
        "T" => "script",
        "dT" => "default-script",
        "o" => "output",
        "b" => "format",
        "r" => "relocatable",
        "t" => "trace",
        "y" => "trace-symbol",
        "M" => "print-map",
        "w" => "no-warnings",
        "N" => "omagic",
        "n" => "nmagic",
        "Bshareable" => "shared",
        "pic-executable" => "pie",
        "dn" | "non_shared" | "static" => "Bstatic",
        "dy" | "call_shared" => "Bdynamic",
        "lto-partitions-cache-dir" => "thinlto-cache-dir",
        "lto-partitions-cache-policy" => "thinlto-cache-policy",
        name => name,
    }
}

/// The option that `--plugin-opt=NAME` stands for.
pub fn of_plugin(name: &str) -> &str {
    match name {
        "cs-profile-generate" => "lto-cs-profile-generate",
        "cs-profile-path" => "lto-cs-profile-file",
        "debug-pass-manager" => "lto-debug-pass-manager",
        "emit-asm" => "lto-emit-asm",
        "emit-llvm" => "lto-emit-llvm",
        "jobs" => "thinlto-jobs",
        "obj-path" => "lto-obj-path",
        "sample-profile" => "lto-sample-profile",
        "stats-file" => "lto-stats-file",
        "thinlto" | "new-pass-manager" => "plugin",
        _ if name.ends_with("lto-wrapper") => "plugin",
        "mcpu" | "dwo_dir" | "disable-verify" | "save-temps" | "time-trace" => name,
        _ if ["lto-", "thinlto-", "opt-remarks-"].iter().any(|start| name.starts_with(start)) => {
            name
        }
        _ => "plugin-opt",
    }
}
