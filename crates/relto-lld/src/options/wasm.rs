//! The options of `wasm-ld` 18 to 22 (`lld/wasm/Options.td`).

use super::table::Arity::*;
use super::table::Opt::*;
use super::table::Rows;

#[rustfmt::skip]
pub const ROWS: Rows = &[
    (Plain, Flag, "Bsymbolic allow-multiple-definition compress-relocations demangle emit-relocs \
        end-lib error-unresolved-symbols export-dynamic gc-sections import-undefined \
        no-allow-multiple-definition no-demangle no-export-dynamic no-gc-sections \
        no-print-gc-sections no-whole-archive start-lib strip-all strip-debug \
        warn-unresolved-symbols whole-archive -E -S -i -s --check-features --experimental-pic \
        --export-all --export-table --growable-table --import-table --merge-data-segments \
        --no-check-features --no-entry --no-growable-memory --no-merge-data-segments \
        --no-shlib-sigcheck --no-stack-first --shared-memory --stack-first"),
    (Plain, Optional, "--export-memory --import-memory"),
    (Plain, Joined, "extra-features features --global-base --initial-heap --initial-memory \
        --max-memory --page-size --table-base"),
    (Plain, Eq, "entry export export-if-defined keep-section rpath soname undefined wrap"),
    (Plain, JoinedOrSeparate, "-O -e -m -u -z"),
    (Prints, Flag, "print-gc-sections"),
    (Refused, Flag, "--lto-debug-pass-manager"),
    (Refused, Optional, "--thinlto-index-only"),
    (Refused, Joined, "--thinlto-object-suffix-replace --thinlto-prefix-replace"),
    (Refused, Eq, "--reproduce"),
    (SideFile, Joined, "allow-undefined-file"),
    (SideFile, Separate, "-allow-undefined-file"),
    (AllowUndefined, Flag, "allow-undefined"),
    (Bdynamic, Flag, "Bdynamic call_shared dy"),
    (Bstatic, Flag, "Bstatic dn non_shared static"),
    (BuildId, Optional, "build-id"),
    (ColorDiagnostics, Optional, "color-diagnostics"),
    (DisableVerify, Flag, "disable-verify"),
    (ErrorLimit, Eq, "--error-limit"),
    (FatalWarnings, Flag, "fatal-warnings"),
    (Help, Flag, "help"),
    (Library, Eq, "library"),
    (Library, JoinedOrSeparate, "-l"),
    (LibraryPath, Eq, "library-path"),
    (LibraryPath, JoinedOrSeparate, "-L"),
    (LtoCgo, Prefix, "--lto-CGO"),
    (LtoO, Prefix, "--lto-O"),
    (LtoObjPath, Joined, "--lto-obj-path"),
    (LtoPartitions, Joined, "--lto-partitions"),
    (Map, Eq, "Map"),
    (Mllvm, Eq, "mllvm"),
    (NoColorDiagnostics, Flag, "no-color-diagnostics"),
    (NoFatalWarnings, Flag, "no-fatal-warnings"),
    (NoinhibitExec, Flag, "noinhibit-exec"),
    (NoPie, Flag, "no-pie"),
    (Output, JoinedOrSeparate, "-o"),
    (Pie, Flag, "pie"),
    (PrintMap, Flag, "print-map -M"),
    (Relocatable, Flag, "relocatable -r"),
    (RspQuoting, Eq, "rsp-quoting"),
    (SaveTemps, Flag, "save-temps"),
    (Shared, Flag, "shared"),
    (ShowVersion, Flag, "-v -V"),
    (ThinltoCacheDir, Joined, "--thinlto-cache-dir"),
    (ThinltoCachePolicy, Eq, "--thinlto-cache-policy"),
    (ThinltoEmitImportsFiles, Flag, "--thinlto-emit-imports-files"),
    (ThinltoEmitIndexFiles, Flag, "--thinlto-emit-index-files"),
    (ThinltoJobs, Joined, "--thinlto-jobs"),
    (Threads, Eq, "threads"),
    (Trace, Flag, "trace -t"),
    (TraceSymbol, Eq, "trace-symbol"),
    (TraceSymbol, JoinedOrSeparate, "-y"),
    (UnresolvedSymbols, Eq, "unresolved-symbols"),
    (Verbose, Flag, "verbose"),
    (Version, Flag, "version"),
    (WhyExtract, Joined, "--why-extract"),
];
