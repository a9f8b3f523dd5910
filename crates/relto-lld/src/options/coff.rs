//! The options of `lld-link` 18 to 22 (`lld/COFF/Options.td`), which ignores case.
//!
//! A name may follow `/` or `-`, unless it is shown with dashes.

use super::table::Arity::*;
use super::table::Opt::*;
use super::table::Rows;

#[rustfmt::skip]
pub const ROWS: Rows = &[
    (Plain, Flag, "allowbind allowbind:no allowisolation allowisolation:no appcontainer \
        appcontainer:no assemblydebug auto-import auto-import:no build-id build-id:no \
        call-graph-profile-sort call-graph-profile-sort:no cetcompat cetcompat:no cetcompatstrict \
        cetcompatstrict:no cetdynamicapisinproc cetdynamicapisinproc:no cetipvalidationrelaxed \
        cetipvalidationrelaxed:no demangle demangle:no dependentloadflag dynamicbase \
        dynamicbase:no editandcontinue emitpogophaseinfo emittoolversioninfo \
        emittoolversioninfo:no end-lib exclude-all-symbols export-all-symbols fastfail fixed \
        fixed:no force force:multiple force:multipleres force:unresolved functionpadmin \
        highentropyva highentropyva:no hotpatchcompatible hotpatchcompatible:no ignoreidl \
        incremental incremental:no inferasanlibs inferasanlibs:no integritycheck \
        integritycheck:no kernel kill-at largeaddressaware largeaddressaware:no link \
        lld-allow-duplicate-weak lld-allow-duplicate-weak:no ltcg manifest nocoffgrpinfo \
        nodbgdirmerge noentry noexp noimplib nologo noseh novcfeature nxcompat nxcompat:no \
        pdbcompress prefetch-inputs prefetch-inputs:no profile release runtime-pseudo-reloc \
        runtime-pseudo-reloc:no safeseh safeseh:no start-lib stdcall-fixup stdcall-fixup:no \
        throwingnew tsaware tsaware:no"),
    (Plain, Prefix, "align: aligncomm: alternatename: arm64xsameaddress: assemblydebug: base: \
        debugtype: delay: delayload: dependentloadflag: diasdkdir: entry: errorreport: \
        exclude-symbols: export: failifmismatch: filealign: functionpadmin: guard: guardsym: \
        heap: idlout: ignore: ilk: include: includeglob: includeoptional: ltcg: ltcgout: \
        manifest: manifestdependency: manifestuac: mapinfo: maxilksize: merge: osversion: \
        pdbaltpath: pdbpagesize: pdbsourcepath: pdbstripped: section: stack: subsystem: swaprun: \
        tlbid: tlbout: vctoolsdir: vctoolsversion: verbose: version: winsdkdir: winsdkversion: \
        wrap: --time-trace-granularity="),
    (Prints, Flag, "print-search-paths summary"),
    (Refused, Flag, "lib thinlto-index-only"),
    (Refused, Prefix, "linkrepro: linkreprofullpathrsp: lldemit: reproduce: thinlto-distributor: \
        thinlto-distributor-arg: thinlto-index-only: thinlto-object-suffix-replace: \
        thinlto-prefix-replace: thinlto-remote-compiler: thinlto-remote-compiler-arg: \
        thinlto-remote-compiler-prepend-arg:"),
    (SideFile, Prefix, "call-graph-ordering-file: defarm64native: natvis: order:@ \
        sectionlayout:@ stub:"),
    (ColorDiagnostics, Optional, "--color-diagnostics"),
    (DebugKinds, Flag, "debug"),
    (DebugKinds, Prefix, "debug:"),
    (DefaultLibrary, Prefix, "defaultlib:"),
    (Driver, Flag, "driver driver:uponly driver:uponly,wdm driver:wdm driver:wdm,uponly"),
    (DwoDir, Prefix, "dwodir:"),
    (Emulation, Prefix, "machine:"),
    (ErrorLimit, Prefix, "errorlimit:"),
    (FatalWarnings, Flag, "wx"),
    (FatLtoObjects, Flag, "fat-lto-objects"),
    (FixedTime, Flag, "brepro"),
    (FixedTime, Prefix, "timestamp:"),
    (Help, Flag, "help ?"),
    (IgnoreEnvironment, Flag, "lldignoreenv"),
    (LibraryPath, Prefix, "libpath:"),
    (LldMap, Flag, "lldmap"),
    (LldMap, Prefix, "lldmap:"),
    (LtoCsProfileFile, Prefix, "lto-cs-profile-file:"),
    (LtoCsProfileGenerate, Flag, "lto-cs-profile-generate"),
    (LtoObjPath, Prefix, "lto-obj-path:"),
    (LtoPgoWarnMismatch, Flag, "lto-pgo-warn-mismatch"),
    (LtoSampleProfile, Prefix, "lto-sample-profile:"),
    (ManifestInput, Prefix, "manifestinput:"),
    (Map, Flag, "map"),
    (Map, Prefix, "map:"),
    (MinGwMode, Flag, "lldmingw"),
    (Mllvm, Prefix, "mllvm:"),
    (ModuleDefinition, Prefix, "def:"),
    (NoColorDiagnostics, Flag, "--no-color-diagnostics"),
    (NoDefaultLibraries, Flag, "nodefaultlib"),
    (NoDefaultLibrary, Prefix, "nodefaultlib: disallowlib:"),
    (NoFatalWarnings, Flag, "wx:no"),
    (NoFatLtoObjects, Flag, "fat-lto-objects:no"),
    (NoLtoPgoWarnMismatch, Flag, "lto-pgo-warn-mismatch:no"),
    (Optimisations, Prefix, "opt:"),
    (OutImplib, Prefix, "implib:"),
    (Output, Prefix, "out:"),
    (Pdb, Prefix, "pdb:"),
    (PdbStream, Prefix, "pdbstream:"),
    (PrintSymbolOrder, Prefix, "print-symbol-order:"),
    (RspQuoting, Joined, "--rsp-quoting"),
    (SaveTemps, Flag, "lldsavetemps"),
    (SaveTemps, Prefix, "lldsavetemps:"),
    (Shared, Flag, "dll"),
    (SideOutput, Prefix, "manifestfile: output-def:"),
    (Sysroot, Prefix, "winsysroot:"),
    (ThinltoCacheDir, Prefix, "lldltocache:"),
    (ThinltoCachePolicy, Prefix, "lldltocachepolicy:"),
    (ThinltoEmitImportsFiles, Flag, "thinlto-emit-imports-files"),
    (Threads, Prefix, "threads:"),
    (TimeTrace, Optional, "--time-trace"),
    (Timing, Flag, "time"),
    (Verbose, Flag, "verbose"),
    (Version, Flag, "--version"),
    (VfsOverlay, Prefix, "vfsoverlay:"),
    (WholeArchive, Flag, "wholearchive"),
    (WholeInput, Prefix, "wholearchive:"),
];

/// The items of `/opt:a,b`.
#[rustfmt::skip]
pub const OPTIMISATIONS: Rows = &[
    (Plain, Flag, "lbr lldtailmerge noicf nolbr nolldtailmerge noltodebugpassmanager noref ref \
        safeicf"),
    (Plain, Optional, "icf"),
    (LtoCgo, Joined, "lldltocgo"),
    (LtoDebugPassManager, Flag, "ltodebugpassmanager"),
    (LtoO, Joined, "lldlto"),
    (LtoPartitions, Joined, "lldltopartitions"),
    (ThinltoJobs, Joined, "lldltojobs"),
];
