//! What relto knows of the options that lld hands to LLVM with `-mllvm` or `--plugin-opt=-`.

use std::path::PathBuf;

use relto_base::digest::Digest;

/// Options that write files of their own, or carry state from one module to the next.
const WHOLE_LINK: &[&str] = &[
    "codegen-data-",
    "debug-counter",
    "dot-",
    "enable-memprof",
    "filetype",
    "help",
    "info-output-file",
    "ir-dump",
    "load",
    "lto-embed-bitcode",
    "lto-pass-remarks",
    "lto-stats",
    "memprof",
    "opt-bisect",
    "print-",
    "rng-seed",
    "stats",
    "supports-hot-cold",
    "time-passes",
    "version",
    "view-",
];

/// clang accepts none of these, or accepts them and goes by its own flags instead.
const NOT_FOR_CLANG: &str = "addrsig align-loops as-secure-log-file asm-show-inst \
    basic-block-address-map basic-block-sections call-graph-section code-model crel data-sections \
    debug-entry-values debugger-tune denormal-fp-math denormal-fp-math-f32 disable-tail-calls \
    dwarf-version dwarf64 emit-call-site-info emit-compact-unwind-non-canonical emit-dwarf-unwind \
    emulated-tls enable-jmc-instrument enable-loop-fusion enable-loopinterchange \
    enable-no-infs-fp-math enable-no-nans-fp-math enable-no-signed-zeros-fp-math \
    enable-no-trapping-fp-math enable-sign-dependent-rounding-fp-math enable-tlsdesc \
    exception-model fatal-warnings fdpic float-abi force-dwarf-frame-section fp-contract \
    frame-pointer function-sections gsframe ignore-xcoff-visibility implicit-mapsyms \
    incremental-linker-compatible large-data-threshold march mattr mc-relax-all mcpu meabi \
    mxcoff-roptr no-deprecated-warn no-integrated-as no-type-check no-warn \
    nozero-initialized-in-bss partition-static-data-sections \
    reloc-section-sym relocation-model save-temp-labels \
    separate-named-sections split-machine-functions stack-size-section stack-symbol-ordering \
    stackrealign strict-dwarf swift-async-fp tailcallopt target-abi thinlto-assume-merged \
    thread-model tls-size trap-func unique-basic-block-section-names unique-section-names \
    use-ctors vec-extabi vector-library x86-relax-relocations x86-sse2avx xcoff-traceback-table \
    xray-function-index";

/// Besides the above, the starts of options that are known to treat a symbol the same whatever its
/// name, to look at no more of a source module than is imported, and to put nothing in the index.
const NAME_BLIND: &str = "aarch64- align- amdgpu- arm- crash-diagnostics-dir \
    disable-auto-upgrade-debug-info dwarf-linkage-names emscripten- enable-emscripten- \
    enable-ext-tsp enable-fs-discriminator enable-linkonceodr-outlining enable-machine-outliner \
    enable-ml-inliner enable-split-machine-functions generate-arange-section \
    generate-type-units import- improved-fs-discriminator inline-threshold inlinecold-threshold \
    inlinedefault-threshold inlinehint-threshold instcombine- machine-outliner-reruns mfs- \
    ml-inliner- no-pgo-warn-mismatch no-warn-sample-unused pgo-warn- regalloc-enable-advisor riscv- \
    salvage-stale-profile salvage-unused-profile split-threshold-for-reg-with-hint \
    stack-alignment trap-unreachable unroll- vectorize- warn-stack-size wasm- x86-";

/// Parts of the names of options under which lines shape the code or its discriminators, or a function
/// has several sequences in the line table.
const PINS_LINES: [&str; 3] =
    ["basic-block-sections", "fs-discriminator", "split-machine-functions"];

/// Parts of the names of options that seed a generator with the module's file name
/// (`Module::createRNG`), or write that name into the IR.
const MODULE_NAME: &[&str] =
    &["alloc-token", "debugify", "import-metadata", "openmp-opt", "random"];

/// A file that back ends read. Keys go by its content.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigFile {
    /// The name of the option that names it.
    pub option: String,
    pub path: PathBuf,
    pub size: u64,
    pub digest: Digest,
}

#[derive(Clone, Debug)]
pub struct LlvmOption {
    pub text: String,
    /// Those that its value names.
    pub files: Vec<ConfigFile>,
}

impl LlvmOption {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), files: Vec::new() }
    }

    pub fn name(&self) -> &str {
        self.text.trim_start_matches('-').split('=').next().unwrap_or_default()
    }

    pub fn value(&self) -> Option<&str> {
        self.text.split_once('=').map(|(_, value)| value)
    }

    /// As LLVM reads a switch.
    pub fn is_on(&self) -> bool {
        !matches!(self.value(), Some("0" | "false" | "False" | "FALSE"))
    }

    pub fn needs_whole_link(&self) -> bool {
        let is_native = self.name() == "mcpu" && self.value() == Some("native");
        is_native
            || !self.text.starts_with('-')
            || WHOLE_LINK.iter().any(|start| self.name().starts_with(start))
    }

    pub fn reaches_clang_as_is(&self) -> bool {
        !NOT_FOR_CLANG.split(' ').any(|name| name == self.name())
    }

    pub fn reads_module_name(&self) -> bool {
        MODULE_NAME.iter().any(|part| self.name().contains(part))
    }

    /// The partial inliner names a function after a block (`CodeExtractor`).
    pub fn shows_local_names(&self) -> bool {
        self.name() == "enable-partial-inlining"
    }

    /// Whether it is known to put nothing in the index that lld's cache key leaves out, as
    /// `-disable-thinlto-funcattrs=0` does.
    pub fn suits_lld_s_key(&self) -> bool {
        self.is_name_blind()
            || ["disable-auto-upgrade", "inline"].iter().any(|start| self.name().starts_with(start))
    }

    pub fn is_name_blind(&self) -> bool {
        !self.reaches_clang_as_is()
            || NAME_BLIND.split(' ').any(|start| self.name().starts_with(start))
    }

    pub fn pins_lines(&self) -> bool {
        PINS_LINES.iter().any(|part| self.name().contains(part))
    }

    /// The inliner with a learnt policy words its remarks otherwise.
    pub fn hides_inlining(&self) -> bool {
        self.name() == "enable-ml-inliner"
    }
}
