//! What differs between the LLVM releases that relto knows.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Release {
    pub major: u32,
    /// Whether `wasm-ld` has `--thinlto-index-only`, without which relto cannot see the imports.
    pub indexes_wasm: bool,
    /// Whether importing has `Effect::StructNames`.
    pub pairs_structs_by_name: bool,
    /// Whether `--lto-emit-llvm` writes the module after the optimiser has run, and not before.
    pub emits_optimised_module: bool,
    /// Whether `--thinlto-single-module` prints `[ThinLTO] Selecting NAME to compile` for each match.
    pub announces_single_modules: bool,
    /// Whether every code generator runs `ObjCARCContract`, which before only `ld64.lld` asked for.
    pub contracts_arc_by_default: bool,
    /// Whether `lld-link` turns on the SLP vectoriser.
    pub vectorises_blocks_for_coff: bool,
    /// Whether clang has `-fprofile-instrument-use=`.
    pub clang_takes_cs_profiles: bool,
    /// Whether lld obeys `-print-pipeline-passes`.
    pub prints_pipeline: bool,
    /// Whether it has `-opt-disable`.
    pub disables_passes: bool,
    /// Whether it has `-preserve-bc-uselistorder`.
    pub writes_use_lists: bool,
}

const LLVM_18: Release = Release {
    major: 18,
    indexes_wasm: false,
    pairs_structs_by_name: true,
    emits_optimised_module: false,
    announces_single_modules: true,
    contracts_arc_by_default: false,
    vectorises_blocks_for_coff: false,
    clang_takes_cs_profiles: false,
    prints_pipeline: false,
    disables_passes: false,
    writes_use_lists: false,
};
const LLVM_19: Release = Release { major: 19, emits_optimised_module: true, ..LLVM_18 };
const LLVM_20: Release = Release {
    major: 20,
    indexes_wasm: true,
    announces_single_modules: false,
    contracts_arc_by_default: true,
    prints_pipeline: true,
    ..LLVM_19
};
const LLVM_21: Release = Release { major: 21, pairs_structs_by_name: false, ..LLVM_20 };
const LLVM_22: Release = Release {
    major: 22,
    vectorises_blocks_for_coff: true,
    clang_takes_cs_profiles: true,
    disables_passes: true,
    writes_use_lists: true,
    ..LLVM_21
};

/// Oldest first.
pub const RELEASES: &[Release] = &[LLVM_18, LLVM_19, LLVM_20, LLVM_21, LLVM_22];

pub const OLDEST: u32 = RELEASES[0].major;
pub const NEWEST: u32 = Release::LATEST.major;

impl Release {
    pub const LATEST: &'static Self = &RELEASES[RELEASES.len() - 1];

    pub fn of(major: u32) -> Option<&'static Self> {
        RELEASES.iter().find(|release| release.major == major)
    }
}
