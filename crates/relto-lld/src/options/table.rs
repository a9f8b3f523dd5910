//! What every option means, and how `ld.lld` 18 to 22 spells it (`lld/ELF/Options.td`).
//!
//! `tests` holds the table against the installed lld.

use self::Arity::*;
use self::Spelling::*;

/// What an option means for relto.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It shapes the link, and no back end sees it.
    Link,
    /// As `Link`, and it names a file that holds no bitcode and names no input.
    SideInput,
    /// It only makes lld print or write something besides its output.
    Report,
    /// As `Report`, and it names a file in which lld lists its inputs.
    Listing,
    /// It is a `BackendOption`, and so part of every key.
    Backend,
    /// As `Backend`, and the code generator needs it even without the optimiser.
    Codegen,
    /// Another option of LTO's, which `config` or a pipeline reads by name.
    Lto,
    /// relto obeys it in lld's place.
    TakenOver,
    /// lld does something else than link, or reads its inputs in ways that relto does not follow.
    Unsupported,
}

impl Effect {
    pub fn only_reports(self) -> bool {
        matches!(self, Self::Report | Self::Listing)
    }
}

/// What comes before the name.
#[derive(Clone, Copy)]
pub enum Spelling {
    /// `-`
    One(&'static str, Arity),
    /// `--`
    Two(&'static str, Arity),
    /// `-` or `--`
    Any(&'static str, Arity),
    /// `--plugin-opt=`
    Plugin(&'static str, Arity),
}

/// What comes after it.
#[derive(Clone, Copy, PartialEq)]
pub enum Arity {
    Flag,
    /// `NAME=VALUE`
    Joined,
    /// `NAME VALUE`
    Separate,
    /// `NAME=VALUE` or `NAME VALUE`
    Eq,
    /// `NAME=VALUE` or `NAME`
    Optional,
    /// `NAMEVALUE`
    Prefix,
    /// `NAMEVALUE` or `NAME VALUE`
    JoinedOrSeparate,
    /// `NAME` and so many words, of which the last counts as the value.
    Words(usize),
}

/// The options of a flavour other than ELF. Names are parted by spaces. One that is shown without
/// dashes may have one or two.
pub type Rows = &'static [(Opt, Arity, &'static str)];

macro_rules! options {
    ($($(#[$comment:meta])* $name:ident: $effect:ident $spellings:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opt { $($(#[$comment])* $name,)* }

        /// In the order of `Opt`. The first spelling of each is its usual one.
        pub const TABLE: &[(Opt, Effect, &[Spelling])] =
            &[$((Opt::$name, Effect::$effect, &$spellings),)*];
    };
}

// The two `lto-partitions-cache-` spellings are relto's own.
options! {
    /// An input file.
    Input: Link [],
    /// Any option that is not in this table.
    Unknown: Link [],
    /// `--plugin-opt=-X`, which lld applies before any `-mllvm`.
    PluginLlvm: Lto [],

    AllowMultipleDefinition: Link [Any("allow-multiple-definition", Flag)],
    AllowShlibUndefined: Link [Any("allow-shlib-undefined", Flag)],
    AndroidMemtagHeap: Link [Two("android-memtag-heap", Flag)],
    AndroidMemtagMode: Link [Two("android-memtag-mode", Eq)],
    AndroidMemtagStack: Link [Two("android-memtag-stack", Flag)],
    ApplyDynamicRelocs: Link [Two("apply-dynamic-relocs", Flag)],
    AsNeeded: Link [Any("as-needed", Flag)],
    Auxiliary: Link [Any("auxiliary", Eq), One("f", Separate)],
    Bdynamic: Link [Any("Bdynamic", Flag), Any("call_shared", Flag), Any("dy", Flag)],
    Be8: Link [Any("be8", Flag)],
    BigEndian: Link [Any("EB", Flag)],
    BnoSymbolic: Link [Any("Bno-symbolic", Flag)],
    BpCompressionSort: Link [Two("bp-compression-sort", Joined)],
    BpCompressionSortStartupFunctions: Link [Two("bp-compression-sort-startup-functions", Flag)],
    BpStartupSort: Link [Two("bp-startup-sort", Joined)],
    BranchToBranch: Link [Two("branch-to-branch", Flag)],
    Bstatic: Link [
        Any("Bstatic", Flag),
        Any("dn", Flag),
        Any("non_shared", Flag),
        Any("static", Flag),
    ],
    Bsymbolic: Link [Any("Bsymbolic", Flag)],
    BsymbolicFunctions: Link [Any("Bsymbolic-functions", Flag)],
    BsymbolicNonWeak: Link [Any("Bsymbolic-non-weak", Flag)],
    BsymbolicNonWeakFunctions: Link [Any("Bsymbolic-non-weak-functions", Flag)],
    BuildId: Link [Any("build-id", Optional)],
    CallGraphOrderingFile: SideInput [Any("call-graph-ordering-file", Eq)],
    CallGraphProfileSort: Link [Two("call-graph-profile-sort", Joined)],
    CheckDynamicRelocations: Link [Two("check-dynamic-relocations", Flag)],
    CheckSections: Link [Any("check-sections", Flag)],
    Chroot: Unsupported [Two("chroot", Separate)],
    CmseImplib: Link [Two("cmse-implib", Flag)],
    ColorDiagnostics: Report [Two("color-diagnostics", Optional)],
    CompressDebugSections: Link [Any("compress-debug-sections", Eq)],
    CompressSections: Link [Two("compress-sections", Eq)],
    Cref: Report [Two("cref", Flag)],
    Debug: Link [One("g", Flag)],
    DebugNames: Link [Two("debug-names", Flag)],
    DefaultScript: Link [Two("default-script", Eq), One("dT", Separate)],
    DefineCommon: Link [One("d", Flag)],
    Defsym: Link [Any("defsym", Eq)],
    Demangle: Link [Any("demangle", Flag)],
    DependencyFile: Listing [Two("dependency-file", Eq)],
    DependentLibraries: Link [Two("dependent-libraries", Flag)],
    DisableNewDtags: Link [Any("disable-new-dtags", Flag)],
    DisableVerify: Backend [Any("disable-verify", Flag), Plugin("disable-verify", Flag)],
    DiscardAll: Link [Any("discard-all", Flag), One("x", Flag)],
    DiscardLocals: Link [Any("discard-locals", Flag), One("X", Flag)],
    DiscardNone: Link [Any("discard-none", Flag)],
    DwoDir: Lto [Plugin("dwo_dir", Joined)],
    DynamicLinker: Link [Any("dynamic-linker", Eq)],
    DynamicList: SideInput [Any("dynamic-list", Eq)],
    EhFrameHdr: Link [Any("eh-frame-hdr", Flag)],
    EmitRelocs: Link [Any("emit-relocs", Flag), One("q", Flag)],
    Emulation: Link [One("m", JoinedOrSeparate)],
    EnableNewDtags: Link [Any("enable-new-dtags", Flag)],
    EnableNonContiguousRegions: Link [Two("enable-non-contiguous-regions", Flag)],
    EndGroup: Link [Any("end-group", Flag), One(")", Flag)],
    EndLib: Link [Any("end-lib", Flag)],
    Entry: Link [Any("entry", Eq), One("e", JoinedOrSeparate)],
    ErrorHandlingScript: Report [Two("error-handling-script", Eq)],
    ErrorLimit: Link [Two("error-limit", Eq)],
    ErrorUnresolvedSymbols: Link [Any("error-unresolved-symbols", Flag)],
    ExcludeLibs: Link [Any("exclude-libs", Eq)],
    ExecuteOnly: Link [Two("execute-only", Flag)],
    ExportDynamic: Link [Any("export-dynamic", Flag), One("E", Flag)],
    ExportDynamicSymbol: Link [Two("export-dynamic-symbol", Eq)],
    ExportDynamicSymbolList: SideInput [Two("export-dynamic-symbol-list", Eq)],
    FatalWarnings: Report [Any("fatal-warnings", Flag)],
    FatLtoObjects: Link [Two("fat-lto-objects", Flag)],
    Filter: Link [Any("filter", Eq), One("F", Separate)],
    Fini: Link [Any("fini", Eq)],
    FixCortexA53843419: Link [Any("fix-cortex-a53-843419", Flag)],
    FixCortexA8: Link [Any("fix-cortex-a8", Flag)],
    ForceGroupAllocation: Link [Two("force-group-allocation", Flag)],
    Format: Link [Any("format", Eq), One("b", Separate)],
    FortranCommon: Link [Two("fortran-common", Flag)],
    GcSections: Link [Any("gc-sections", Flag)],
    GdbIndex: Link [Two("gdb-index", Flag)],
    GnuUnique: Link [Two("gnu-unique", Flag)],
    GpSize: Link [One("G", JoinedOrSeparate)],
    HashStyle: Link [Any("hash-style", Eq)],
    Help: Unsupported [Any("help", Flag)],
    Icf: Link [Any("icf", Joined)],
    IgnoreDataAddressEquality: Link [Two("ignore-data-address-equality", Flag)],
    IgnoreFunctionAddressEquality: Link [Two("ignore-function-address-equality", Flag)],
    ImageBase: Link [Two("image-base", Eq)],
    InImplib: SideInput [Two("in-implib", Eq)],
    Init: Link [Any("init", Eq)],
    IrpgoProfile: SideInput [Two("irpgo-profile", Eq)],
    JustSymbols: SideInput [Any("just-symbols", Eq)],
    KeepUnique: Link [Any("keep-unique", Eq)],
    Keyword: Link [One("z", JoinedOrSeparate)],
    Library: Link [Any("library", Eq), One("l", JoinedOrSeparate)],
    LibraryPath: Link [Any("library-path", Eq), One("L", JoinedOrSeparate)],
    LittleEndian: Link [Any("EL", Flag)],
    LoadPassPlugin: Codegen [Two("load-pass-plugin", Eq)],
    LongPlt: Link [Any("long-plt", Flag)],
    LtoAaPipeline: Backend [Two("lto-aa-pipeline", Joined)],
    LtoBasicBlockAddressMap: Codegen [Two("lto-basic-block-address-map", Flag)],
    LtoBasicBlockSections: Codegen [Two("lto-basic-block-sections", Joined)],
    LtoCgo: Lto [Two("lto-CGO", Prefix)],
    LtoCsProfileFile: Backend [
        Two("lto-cs-profile-file", Joined),
        Plugin("cs-profile-path", Joined),
    ],
    LtoCsProfileGenerate: Backend [
        Two("lto-cs-profile-generate", Flag),
        Plugin("cs-profile-generate", Flag),
    ],
    LtoDebugPassManager: Unsupported [
        Two("lto-debug-pass-manager", Flag),
        Plugin("debug-pass-manager", Flag),
    ],
    LtoEmitAsm: Unsupported [Two("lto-emit-asm", Flag), Plugin("emit-asm", Flag)],
    LtoEmitLlvm: Unsupported [Two("lto-emit-llvm", Flag), Plugin("emit-llvm", Flag)],
    LtoKnownSafeVtables: Backend [Two("lto-known-safe-vtables", Eq)],
    LtoNewpmPasses: Backend [Two("lto-newpm-passes", Joined)],
    LtoO: Lto [Two("lto-O", Prefix), Plugin("O", Prefix)],
    /// Also in the key, as `LtoConfig::keeps_objects`.
    LtoObjPath: Report [Two("lto-obj-path", Joined), Plugin("obj-path", Joined)],
    LtoPartitions: TakenOver [Two("lto-partitions", Joined), Plugin("lto-partitions", Joined)],
    LtoPgoWarnMismatch: Backend [Two("lto-pgo-warn-mismatch", Flag)],
    LtoSampleProfile: Backend [Two("lto-sample-profile", Joined), Plugin("sample-profile", Joined)],
    LtoStatsFile: Unsupported [Plugin("stats-file", Joined)],
    LtoUniqueBasicBlockSectionNames: Codegen [Two("lto-unique-basic-block-section-names", Flag)],
    LtoValidateAllVtablesHaveTypeInfos: Backend [
        Two("lto-validate-all-vtables-have-type-infos", Flag),
    ],
    LtoWholeProgramVisibility: Backend [Two("lto-whole-program-visibility", Flag)],
    Map: Listing [Any("Map", Eq)],
    Mcpu: Lto [Plugin("mcpu", Joined)],
    MergeExidxEntries: Link [Any("merge-exidx-entries", Flag)],
    MipsGotSize: Link [Any("mips-got-size", Eq)],
    Mllvm: Lto [Any("mllvm", Eq)],
    MmapOutputFile: Link [Two("mmap-output-file", Flag)],
    Nmagic: Link [Any("nmagic", Flag), One("n", Flag)],
    NoAddNeeded: Link [Two("no-add-needed", Flag)],
    NoAllowMultipleDefinition: Link [Any("no-allow-multiple-definition", Flag)],
    NoAllowShlibUndefined: Link [Any("no-allow-shlib-undefined", Flag)],
    NoAndroidMemtagHeap: Link [Two("no-android-memtag-heap", Flag)],
    NoAndroidMemtagStack: Link [Two("no-android-memtag-stack", Flag)],
    NoApplyDynamicRelocs: Link [Two("no-apply-dynamic-relocs", Flag)],
    NoAsNeeded: Link [Any("no-as-needed", Flag)],
    NoBpCompressionSortStartupFunctions: Link [
        Two("no-bp-compression-sort-startup-functions", Flag),
    ],
    NoBranchToBranch: Link [Two("no-branch-to-branch", Flag)],
    NoCallGraphProfileSort: Link [Two("no-call-graph-profile-sort", Flag)],
    NoCheckDynamicRelocations: Link [Two("no-check-dynamic-relocations", Flag)],
    NoCheckSections: Link [Any("no-check-sections", Flag)],
    NoColorDiagnostics: Link [Two("no-color-diagnostics", Flag)],
    NoCopyDtNeededEntries: Link [Any("no-copy-dt-needed-entries", Flag)],
    NoCtorsInInitArray: Link [Any("no-ctors-in-init-array", Flag)],
    NoDebugNames: Link [Two("no-debug-names", Flag)],
    NoDemangle: Link [Any("no-demangle", Flag)],
    NoDependentLibraries: Link [Two("no-dependent-libraries", Flag)],
    NoDynamicLinker: Link [Any("no-dynamic-linker", Flag)],
    NoEhFrameHdr: Link [Any("no-eh-frame-hdr", Flag)],
    NoExecuteOnly: Link [Two("no-execute-only", Flag)],
    NoExportDynamic: Link [Any("no-export-dynamic", Flag)],
    NoFatalWarnings: Link [Any("no-fatal-warnings", Flag)],
    NoFatLtoObjects: Link [Two("no-fat-lto-objects", Flag)],
    NoFortranCommon: Link [Two("no-fortran-common", Flag)],
    NoGcSections: Link [Any("no-gc-sections", Flag)],
    NoGdbIndex: Link [Two("no-gdb-index", Flag)],
    NoGnuUnique: Link [Two("no-gnu-unique", Flag)],
    NoinhibitExec: Codegen [Any("noinhibit-exec", Flag)],
    NoKeepMemory: Link [Any("no-keep-memory", Flag)],
    NoLtoBasicBlockAddressMap: Codegen [Two("no-lto-basic-block-address-map", Flag)],
    NoLtoPgoWarnMismatch: Backend [Two("no-lto-pgo-warn-mismatch", Flag)],
    NoLtoUniqueBasicBlockSectionNames: Codegen [
        Two("no-lto-unique-basic-block-section-names", Flag),
    ],
    NoLtoValidateAllVtablesHaveTypeInfos: Backend [
        Two("no-lto-validate-all-vtables-have-type-infos", Flag),
    ],
    NoLtoWholeProgramVisibility: Backend [Two("no-lto-whole-program-visibility", Flag)],
    NoMergeExidxEntries: Link [Any("no-merge-exidx-entries", Flag)],
    NoMmapOutputFile: Link [Two("no-mmap-output-file", Flag)],
    NoNmagic: Link [Any("no-nmagic", Flag)],
    NoOmagic: Link [Any("no-omagic", Flag)],
    NoOptimizeBbJumps: Link [Two("no-optimize-bb-jumps", Flag)],
    NoPcrelOptimize: Link [Two("no-pcrel-optimize", Flag)],
    NoPie: Link [Any("no-pie", Flag)],
    NoPower10Stubs: Link [Two("no-power10-stubs", Flag)],
    NoPrintGcSections: Link [Any("no-print-gc-sections", Flag)],
    NoPrintIcfSections: Link [Any("no-print-icf-sections", Flag)],
    NoRelax: Link [Two("no-relax", Flag)],
    NoRelaxGp: Link [Two("no-relax-gp", Flag)],
    NoRosegment: Link [Two("no-rosegment", Flag)],
    Nostdlib: Link [Any("nostdlib", Flag)],
    NoTocOptimize: Link [Two("no-toc-optimize", Flag)],
    NoUndefined: Link [Any("no-undefined", Flag)],
    NoUndefinedVersion: Link [Any("no-undefined-version", Flag)],
    NoUseAndroidRelrTags: Link [Two("no-use-android-relr-tags", Flag)],
    NoWarnBackrefs: Link [Two("no-warn-backrefs", Flag)],
    NoWarnCommon: Link [Any("no-warn-common", Flag)],
    NoWarnIfuncTextrel: Link [Two("no-warn-ifunc-textrel", Flag)],
    NoWarnings: Report [Two("no-warnings", Flag), One("w", Flag)],
    NoWarnMismatch: Link [Any("no-warn-mismatch", Flag)],
    NoWarnSymbolOrdering: Link [Two("no-warn-symbol-ordering", Flag)],
    NoWholeArchive: Link [Any("no-whole-archive", Flag)],
    NoXosegment: Link [Two("no-xosegment", Flag)],
    Oformat: Link [Two("oformat", Eq)],
    Omagic: Link [Two("omagic", Flag), One("N", Flag)],
    OptimizeBbJumps: Link [Two("optimize-bb-jumps", Flag)],
    OptLevel: Link [One("O", JoinedOrSeparate)],
    OptRemarksFilename: Backend [
        Two("opt-remarks-filename", Separate),
        Plugin("opt-remarks-filename", Joined),
    ],
    OptRemarksFormat: Backend [
        Two("opt-remarks-format", Separate),
        Plugin("opt-remarks-format", Joined),
    ],
    OptRemarksHotnessThreshold: Backend [
        Two("opt-remarks-hotness-threshold", Eq),
        Plugin("opt-remarks-hotness-threshold", Joined),
    ],
    OptRemarksPasses: Backend [
        Two("opt-remarks-passes", Separate),
        Plugin("opt-remarks-passes", Joined),
    ],
    OptRemarksWithHotness: Backend [
        Two("opt-remarks-with-hotness", Flag),
        Plugin("opt-remarks-with-hotness", Flag),
    ],
    OrphanHandling: Link [Any("orphan-handling", Eq)],
    OutImplib: Report [Two("out-implib", Eq)],
    Output: Link [Two("output", Eq), One("o", JoinedOrSeparate)],
    PackageMetadata: Link [Two("package-metadata", Joined)],
    PackDynRelocs: Link [Two("pack-dyn-relocs", Eq)],
    PcrelOptimize: Link [Two("pcrel-optimize", Flag)],
    PicVeneer: Link [Any("pic-veneer", Flag)],
    Pie: Link [Any("pie", Flag), Any("pic-executable", Flag)],
    Plugin: Link [Any("plugin", Eq)],
    PluginOpt: Link [Any("plugin-opt", Eq)],
    PopState: Link [Any("pop-state", Flag)],
    Power10Stubs: Link [Two("power10-stubs", Optional)],
    PrintArchiveStats: Listing [Any("print-archive-stats", Joined)],
    PrintGcSections: Listing [Two("print-gc-sections", Optional), One("print-gc-sections", Flag)],
    PrintIcfSections: Report [Any("print-icf-sections", Flag)],
    PrintMap: Report [Any("print-map", Flag), One("M", Flag)],
    PrintMemoryUsage: Report [Any("print-memory-usage", Flag)],
    PrintSymbolOrder: Report [Any("print-symbol-order", Eq)],
    PushState: Link [Any("push-state", Flag)],
    RandomizeSectionPadding: Link [Two("randomize-section-padding", Joined)],
    Relax: Link [Two("relax", Flag)],
    RelaxGp: Link [Two("relax-gp", Flag)],
    Relocatable: Link [Any("relocatable", Flag), One("r", Flag)],
    RemapInputs: Unsupported [Two("remap-inputs", Eq)],
    RemapInputsFile: Unsupported [Two("remap-inputs-file", Joined)],
    Reproduce: Unsupported [Two("reproduce", Eq)],
    RetainSymbolsFile: SideInput [Any("retain-symbols-file", Eq)],
    Rosegment: Link [Two("rosegment", Flag)],
    Rpath: Link [Any("rpath", Eq), One("R", JoinedOrSeparate)],
    RpathLink: Link [Any("rpath-link", Eq)],
    RspQuoting: Link [Two("rsp-quoting", Eq)],
    SaveTemps: Lto [
        Two("save-temps", Optional),
        One("save-temps", Flag),
        Plugin("save-temps", Flag),
    ],
    Script: Link [Any("script", Eq), One("T", JoinedOrSeparate)],
    SectionStart: Link [Any("section-start", Eq)],
    SecurePlt: Link [Any("secure-plt", Flag)],
    Shared: Link [Any("shared", Flag), Any("Bshareable", Flag)],
    ShowVersion: Report [One("v", Flag), One("V", Flag)],
    ShuffleSections: Link [Two("shuffle-sections", Eq)],
    Soname: Link [Any("soname", Eq), One("h", JoinedOrSeparate)],
    SortCommon: Link [Any("sort-common", Flag)],
    SortSection: Link [Any("sort-section", Eq)],
    SplitStackAdjustSize: Link [Any("split-stack-adjust-size", Eq)],
    StartGroup: Link [Any("start-group", Flag), One("(", Flag)],
    StartLib: Link [Any("start-lib", Flag)],
    Stats: Link [Any("stats", Flag)],
    StripAll: Link [Any("strip-all", Flag), One("s", Flag)],
    StripDebug: Link [Any("strip-debug", Flag), One("S", Flag)],
    SymbolOrderingFile: SideInput [Two("symbol-ordering-file", Eq)],
    Sysroot: Link [Any("sysroot", Eq)],
    Target1Abs: Link [Any("target1-abs", Flag)],
    Target1Rel: Link [Any("target1-rel", Flag)],
    Target2: Link [Any("target2", Eq)],
    Tbss: Link [Any("Tbss", Eq)],
    Tdata: Link [Any("Tdata", Eq)],
    ThinltoCacheDir: TakenOver [
        Two("thinlto-cache-dir", Joined),
        Two("lto-partitions-cache-dir", Joined),
    ],
    ThinltoCachePolicy: TakenOver [
        Two("thinlto-cache-policy", Eq),
        Two("lto-partitions-cache-policy", Eq),
    ],
    ThinltoDistributor: TakenOver [Two("thinlto-distributor", Joined)],
    ThinltoDistributorArg: TakenOver [Two("thinlto-distributor-arg", Eq)],
    ThinltoEmitImportsFiles: Report [
        Two("thinlto-emit-imports-files", Flag),
        Plugin("thinlto-emit-imports-files", Flag),
    ],
    ThinltoEmitIndexFiles: Report [Two("thinlto-emit-index-files", Flag)],
    ThinltoIndexOnly: Unsupported [
        Two("thinlto-index-only", Optional),
        Plugin("thinlto-index-only", Optional),
    ],
    ThinltoJobs: Lto [Two("thinlto-jobs", Joined), Plugin("jobs", Joined)],
    ThinltoObjectSuffixReplace: Unsupported [
        Two("thinlto-object-suffix-replace", Joined),
        Plugin("thinlto-object-suffix-replace", Joined),
    ],
    ThinltoPrefixReplace: Unsupported [
        Two("thinlto-prefix-replace", Joined),
        Plugin("thinlto-prefix-replace", Joined),
    ],
    ThinltoRemoteCompiler: TakenOver [Two("thinlto-remote-compiler", Joined)],
    ThinltoRemoteCompilerArg: TakenOver [Two("thinlto-remote-compiler-arg", Eq)],
    ThinltoRemoteCompilerPrependArg: TakenOver [Two("thinlto-remote-compiler-prepend-arg", Eq)],
    ThinltoSingleModule: Unsupported [Two("thinlto-single-module", Joined)],
    Threads: Link [Two("threads", Eq)],
    TimeTrace: Report [Two("time-trace", Optional), Plugin("time-trace", Joined)],
    TimeTraceGranularity: Link [Two("time-trace-granularity", Eq)],
    TocOptimize: Link [Two("toc-optimize", Flag)],
    Trace: Report [Any("trace", Flag), One("t", Flag)],
    TraceSymbol: Report [Any("trace-symbol", Eq), One("y", JoinedOrSeparate)],
    Ttext: Link [Any("Ttext", Eq)],
    TtextSegment: Link [Any("Ttext-segment", Eq)],
    Undefined: Link [Any("undefined", Eq), One("u", JoinedOrSeparate)],
    UndefinedGlob: Link [Two("undefined-glob", Eq)],
    UndefinedVersion: Link [Any("undefined-version", Flag)],
    UnifiedLto: Backend [Two("lto", Joined)],
    Unique: Link [Any("unique", Flag)],
    UnresolvedSymbols: Link [Any("unresolved-symbols", Eq)],
    UseAndroidRelrTags: Link [Two("use-android-relr-tags", Flag)],
    Verbose: Report [Any("verbose", Flag)],
    VerboseBpSectionOrderer: Link [Two("verbose-bp-section-orderer", Flag)],
    Version: Unsupported [Any("version", Flag)],
    VersionScript: SideInput [Any("version-script", Eq)],
    VsDiagnostics: Codegen [Two("vs-diagnostics", Flag)],
    WarnBackrefs: Link [Two("warn-backrefs", Flag)],
    WarnBackrefsExclude: Link [Two("warn-backrefs-exclude", Eq)],
    WarnCommon: Link [Any("warn-common", Flag)],
    WarnExecstack: Link [Any("warn-execstack", Flag)],
    WarnIfuncTextrel: Link [Two("warn-ifunc-textrel", Flag)],
    WarnOnce: Link [Any("warn-once", Flag)],
    WarnSharedTextrel: Link [Any("warn-shared-textrel", Flag)],
    WarnSymbolOrdering: Link [Two("warn-symbol-ordering", Flag)],
    WarnUnresolvedSymbols: Link [Any("warn-unresolved-symbols", Flag)],
    WholeArchive: Link [Any("whole-archive", Flag)],
    WhyExtract: Listing [Two("why-extract", Joined)],
    WhyLive: Report [Two("why-live", Eq)],
    Wrap: Link [Any("wrap", Eq)],
    Xosegment: Link [Two("xosegment", Flag)],

    // Options of other flavours, of which relto needs to know only the effect.
    Plain: Link [],
    Prints: Report [],
    Refused: Unsupported [],
    SideFile: SideInput [],
    /// It names a file to write.
    SideOutput: Report [],

    // COFF and MinGW.
    DebugKinds: Link [],
    DefaultLibrary: Link [],
    DllSearchPrefix: Link [],
    Driver: Link [],
    /// Also Mach-O's `-reproducible`.
    FixedTime: Link [],
    /// `-Xlink`, which is read as the option that it holds.
    ForCoff: Link [],
    IgnoreEnvironment: Link [],
    InsertTime: Link [],
    LldMap: Listing [],
    ManifestInput: SideInput [],
    MinGwMode: Link [],
    ModuleDefinition: SideInput [],
    NoDefaultLibraries: Link [],
    NoDefaultLibrary: Link [],
    /// `/opt:`, which is read as the options in its list.
    Optimisations: Link [],
    Pdb: Report [],
    PdbStream: Link [],
    Timing: Report [],
    VfsOverlay: SideInput [],
    WholeInput: Link [],

    // Mach-O.
    DependencyInfo: Report [],
    FileList: Link [],
    Framework: Link [],
    FrameworkPath: Link [],
    /// An input that an option names, such as `-force_load`.
    NamedInput: Link [],
    PruneAfter: TakenOver [],
    PruneInterval: TakenOver [],
    RelativeCacheSize: TakenOver [],
    SearchDylibsFirst: Link [],
    SearchPathsFirst: Link [],

    // wasm.
    AllowUndefined: Link [],
}
