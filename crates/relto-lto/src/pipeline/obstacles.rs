//! What rules a cut out, though the pipeline's text would not show it.

use std::ops::BitOrAssign;

use anyhow::{Result, bail, ensure};
use relto_bitcode::header::ModuleHeader;

use crate::config::{BackendOption, LtoConfig};
use crate::release::Release;

/// Their own passes follow the tail, and lay out memory for the whole program.
const GPUS: [&str; 5] = ["amdgcn", "amdgpu", "r600", "nvptx", "spirv"];
const TYPE_TESTS: [&str; 3] = ["llvm.type.", "llvm.public.type.", "__cfi_check"];
const OPENMP: [&str; 2] = ["__kmpc_", "__tgt_"];
/// Parts of the names of LLVM options that only lld's own inliner obeys, or that the cut sets.
const OPTION_WORDS: [&str; 5] =
    ["inliner", "inline-replay", "inline-advisor", "lowertypetests", "opt-disable"];

/// What some of a program's modules have.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    pub has_type_tests: bool,
    uses_openmp: bool,
    is_for_gpu: bool,
}

impl Traits {
    pub fn of(module: &ModuleHeader) -> Self {
        let starts = |name: &[u8], starts: &[&str]| {
            starts.iter().any(|start| name.starts_with(start.as_bytes()))
        };
        let names = |all: &[&str]| module.symbols.iter().any(|symbol| starts(symbol.name, all));
        Self {
            has_type_tests: names(&TYPE_TESTS),
            uses_openmp: names(&OPENMP),
            is_for_gpu: starts(&module.triple, &GPUS),
        }
    }

    /// A GPU's metadata has the names of arguments, and OpenMP names functions after blocks.
    pub fn hides_local_names(&self) -> bool {
        !self.is_for_gpu && !self.uses_openmp
    }
}

impl BitOrAssign for Traits {
    fn bitor_assign(&mut self, other: Self) {
        self.has_type_tests |= other.has_type_tests;
        self.uses_openmp |= other.uses_openmp;
        self.is_for_gpu |= other.is_for_gpu;
    }
}

/// An error is a reason not to cut.
pub fn check(config: &LtoConfig, release: &Release, traits: &Traits) -> Result<()> {
    use BackendOption::*;
    ensure!(config.opt_level >= 2, "--lto-O{} has no passes after the inliner", config.opt_level);
    ensure!(!traits.is_for_gpu, "a GPU's last passes need the whole program");
    ensure!(!traits.uses_openmp, "OpenMP's passes need the whole program");
    ensure!(
        !traits.has_type_tests || release.disables_passes,
        "devirtualisation and control-flow integrity need -opt-disable, which lld {} lacks",
        release.major
    );
    for option in &config.options {
        match option {
            CsProfileUse(file) | PassPlugin(file) | SampleProfile(file) => {
                bail!("--{} changes the pipeline", file.option)
            }
            AaPipeline(_) | CsProfileGenerate | Passes(_) => bail!("{option} changes the pipeline"),
            Remarks => bail!("{option} takes the remarks of all passes"),
            _ => {}
        }
    }
    for option in &config.llvm_options {
        let is_obstacle = OPTION_WORDS.iter().any(|word| option.name().contains(word));
        ensure!(!is_obstacle, "-mllvm {} changes the pipeline", option.text);
    }
    Ok(())
}
