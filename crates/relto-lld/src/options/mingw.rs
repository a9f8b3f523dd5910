//! The options of lld 18 to 22 for MinGW (`lld/MinGW/Options.td`).

use super::table::Arity::*;
use super::table::Opt::*;
use super::table::Rows;

#[rustfmt::skip]
pub const ROWS: Rows = &[
    (Plain, Flag, "allow-multiple-definition appcontainer as-needed demangle \
        disable-auto-image-base disable-auto-import disable-dynamicbase disable-high-entropy-va \
        disable-no-seh disable-nxcompat disable-reloc-section disable-runtime-pseudo-reloc \
        disable-stdcall-fixup disable-tsaware dynamicbase enable-auto-image-base \
        enable-auto-import enable-reloc-section enable-runtime-pseudo-reloc enable-stdcall-fixup \
        end-group exclude-all-symbols export-all-symbols gc-sections guard-cf guard-longjmp \
        high-entropy-va kill-at no-allow-multiple-definition no-demangle no-dynamicbase \
        no-gc-sections no-guard-cf no-guard-longjmp no-seh no-undefined nxcompat pic-executable \
        sort-common start-group strip-all strip-debug tsaware -S -s --full-shutdown \
        --large-address-aware"),
    (Plain, Optional, "build-id functionpadmin"),
    (Plain, Eq, "delayload entry exclude-symbols file-alignment heap icf image-base \
        major-image-version minor-image-version plugin require-defined rpath section-alignment \
        stack subsystem sysroot undefined wrap --dependent-load-flag --major-os-version \
        --major-subsystem-version --minor-os-version --minor-subsystem-version --undefined-glob"),
    (Plain, JoinedOrSeparate, "-e -u"),
    (Plain, Prefix, "-O plugin-opt=-fresolution= plugin-opt=-pass-through= plugin-opt=thinlto"),
    (Refused, Flag, "plugin-opt=emit-asm plugin-opt=emit-llvm -### --lto-emit-asm"),
    (Refused, Optional, "--thinlto-index-only"),
    (Refused, Joined, "--thinlto-object-suffix-replace --thinlto-prefix-replace"),
    (Refused, Eq, "reproduce"),
    (Bdynamic, Flag, "Bdynamic -call_shared -dy"),
    (Bstatic, Flag, "Bstatic -dn -non_shared -static"),
    (DllSearchPrefix, Eq, "dll-search-prefix"),
    (DwoDir, Joined, "plugin-opt=dwo_dir"),
    (Emulation, JoinedOrSeparate, "-m"),
    (ErrorLimit, Eq, "--error-limit"),
    (FatalWarnings, Flag, "fatal-warnings"),
    (FatLtoObjects, Flag, "--fat-lto-objects"),
    (FixedTime, Flag, "no-insert-timestamp"),
    (ForCoff, Eq, "Xlink"),
    (Help, Flag, "help"),
    (InsertTime, Flag, "insert-timestamp"),
    (Library, JoinedOrSeparate, "-l"),
    (LibraryPath, JoinedOrSeparate, "-L"),
    (LtoCgo, Prefix, "--lto-CGO"),
    (LtoCsProfileFile, Joined, "--lto-cs-profile-file plugin-opt=cs-profile-path"),
    (LtoCsProfileGenerate, Flag, "--lto-cs-profile-generate plugin-opt=cs-profile-generate"),
    (LtoO, Prefix, "--lto-O plugin-opt=O"),
    (LtoSampleProfile, Joined, "--lto-sample-profile"),
    (Map, Eq, "Map"),
    (Mcpu, Joined, "plugin-opt=mcpu"),
    (Mllvm, Eq, "mllvm"),
    (NoFatalWarnings, Flag, "no-fatal-warnings"),
    (NoFatLtoObjects, Flag, "--no-fat-lto-objects"),
    (NoWholeArchive, Flag, "no-whole-archive"),
    (OutImplib, Eq, "out-implib"),
    (Output, JoinedOrSeparate, "-o"),
    (Pdb, Eq, "pdb"),
    (PluginOpt, Joined, "plugin-opt"),
    (Shared, Flag, "shared dll"),
    (ShowVersion, Flag, "-v"),
    (SideOutput, Eq, "output-def"),
    (ThinltoCacheDir, Joined, "--thinlto-cache-dir"),
    (ThinltoCachePolicy, Eq, "--thinlto-cache-policy"),
    (ThinltoEmitImportsFiles, Flag, "--thinlto-emit-imports-files"),
    (ThinltoJobs, Joined, "--thinlto-jobs plugin-opt=jobs"),
    (Threads, Eq, "--threads"),
    (Verbose, Flag, "verbose"),
    (Version, Flag, "version"),
    (WholeArchive, Flag, "whole-archive"),
];
