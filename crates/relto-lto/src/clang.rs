//! The `clang -cc1` flags that make clang generate the very code that lld would.
//!
//! What has no proven spelling here has none: such jobs are compiled by lld itself.

use anyhow::Result;
use relto_bitcode::file::File;
use relto_bitcode::ir::Module;
use serde::{Deserialize, Serialize};

use crate::config::{BackendOption, LtoConfig, Relocation};
use crate::llvm_options::{ConfigFile, LlvmOption};
use crate::release::Release;
use crate::thin::inlined::remarks;

/// What the flags need to know of a module.
#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    triple: String,
    /// Its PIC level and its code model, if it sets them; `None` if its IR was not understood.
    flags: Option<(Option<u64>, Option<u64>)>,
    /// Whether each of its functions lists its own CPU features, as clang's do and rustc's do not.
    lists_features: bool,
}

impl Target {
    pub fn of(triple: &[u8], module: Option<&Module>) -> Self {
        let flags = module.map(|module| (module.flag("PIC Level"), module.flag("Code Model")));
        let lists_features = module.is_some_and(|module| {
            let mut functions = module.globals.iter().filter(|global| global.has_body());
            let has_list = module.groups_with("target-features");
            functions.all(|function| {
                module.groups_of(function).iter().any(|&group| has_list[group as usize])
            })
        });
        Self { triple: String::from_utf8_lossy(triple).into(), flags, lists_features }
    }

    /// Of a file's first module.
    pub fn read(bitcode: &[u8]) -> Result<Self> {
        let file = File::parse(bitcode)?;
        let module = Module::parse(&file, file.modules[0])?;
        Ok(Self::of(&module.triple, Some(&module)))
    }

    /// Whether clang would give its functions the CPU features that lld does. For a function that
    /// lists none, lld has those of the function's own CPU. clang adds its list for the link's CPU
    /// (`TargetInfo::CreateTargetInfo`), which is harmless only if every CPU has them. That is
    /// proven for ELF alone.
    pub fn keeps_its_features(&self, config: &LtoConfig) -> bool {
        let adds_features = |option: &LlvmOption| match option.name() {
            "mcpu" => !matches!(option.value(), Some("x86-64" | "generic")),
            name => name == "mattr",
        };
        let is_elf = Format::of(&self.triple) == Some(Format::Elf);
        self.lists_features || is_elf && !config.llvm_options.iter().any(adds_features)
    }

    /// Whether `restamp` knows its objects.
    pub fn can_be_restamped(&self) -> bool {
        let is_other =
            ["apple", "windows", "uefi", "x32", "ilp32"].map(|part| self.triple.contains(part));
        ["x86_64-", "aarch64-"].iter().any(|arch| self.triple.starts_with(arch))
            && !is_other.contains(&true)
    }

    /// Whether its code is position-independent in a link with `config`; `None` if unknown.
    pub fn is_pic(&self, config: &LtoConfig) -> Option<bool> {
        match config.relocation {
            Relocation::OfModule => self.flags?.0.map(|level| level > 0),
            relocation => Some(relocation == Relocation::Pic),
        }
    }
}

/// Each has its own driver in lld, whose `createConfig` makes its own choices.
#[derive(Clone, Copy, PartialEq)]
enum Format {
    Elf,
    Coff,
    MachO,
    Wasm,
}

impl Format {
    /// Only of proven targets. Elsewhere clang and lld default to different ABIs or floating-point
    /// conventions.
    fn of(triple: &str) -> Option<Self> {
        let (arch, rest) = triple.split_once('-')?;
        let is_version = |c: char| c.is_ascii_digit() || c == '.';
        let parts = rest.split('-').map(|part| part.trim_end_matches(is_version));
        let parts: Vec<&str> = [arch].into_iter().chain(parts).collect();
        match parts[..] {
            _ if triple.contains("ohos") => None,
            ["x86_64" | "aarch64", .., "linux", _] | ["amdgcn", _, "amdhsa", ..] => Some(Self::Elf),
            ["x86_64" | "aarch64" | "i686", _, "windows", "msvc" | "gnu"] => Some(Self::Coff),
            ["x86_64" | "arm64", "apple", "macosx"] => Some(Self::MachO),
            ["wasm32", "unknown", "unknown" | "wasi" | "wasip"] => Some(Self::Wasm),
            _ => None,
        }
    }

    fn is_proven(self, config: &LtoConfig, release: &Release) -> bool {
        let is_plain = |option: &LlvmOption| match self {
            // Its options for exceptions need a model, which clang and lld choose differently.
            Self::Wasm => false,
            _ => option.reaches_clang_as_is() || option.name() == "mcpu",
        };
        // Below level 2, some of the other drivers leave the loop vectoriser on.
        self == Self::Elf
            || config.opt_level >= 2
                && config.opt_level == config.codegen_level
                && config.llvm_options.iter().all(is_plain)
                && config.dwo_folder.is_none()
                && (self != Self::MachO || release.contracts_arc_by_default)
    }

    fn is_pic(self, config: &LtoConfig, target: &Target) -> Option<bool> {
        match self {
            Self::Coff => Some(!target.triple.starts_with("i686-")),
            Self::MachO => Some(true),
            Self::Elf | Self::Wasm => target.is_pic(config),
        }
    }

    fn flags(self) -> &'static str {
        match self {
            Self::Elf => "-ffunction-sections -fdata-sections -faddrsig",
            Self::Coff => {
                "-ffunction-sections -fdata-sections -faddrsig -gno-codeview-command-line"
            }
            Self::MachO => "",
            Self::Wasm => "-ffunction-sections -fdata-sections",
        }
    }

    /// Whether the driver turns on the SLP vectoriser.
    fn vectorises_blocks(self, release: &Release) -> bool {
        self == Self::Elf || self == Self::Coff && release.vectorises_blocks_for_coff
    }
}

/// The flags, less those for inputs and outputs.
pub struct Flags {
    common: Vec<String>,
    profiles: Vec<String>,
    has_code_model: bool,
    opt_level: u8,
    codegen_level: u8,
}

impl Flags {
    /// `name_of` says where the job finds a file that the configuration names.
    pub fn of(
        config: &LtoConfig,
        target: &Target,
        release: Option<&Release>,
        name_of: impl Fn(&ConfigFile) -> String,
    ) -> Option<Self> {
        let (release, format) = (release?, Format::of(&target.triple)?);
        if !target.keeps_its_features(config) || !format.is_proven(config, release) {
            return None;
        }
        let model = if format.is_pic(config, target)? { "pic" } else { "static" };
        let mut common = words(&format!(
            "-cc1 -triple {} -mrelocation-model {model} {} -funroll-loops -discard-value-names \
             -Weverything",
            target.triple,
            format.flags()
        ));
        if config.opt_level >= 2 {
            common.push("-vectorize-loops".into());
            common.extend(format.vectorises_blocks(release).then(|| "-vectorize-slp".into()));
        }
        for (index, option) in config.llvm_options.iter().enumerate() {
            let is_repeated =
                config.llvm_options[..index].iter().any(|earlier| earlier.name() == option.name());
            let is_last_winning =
                !option.reaches_clang_as_is() && !["mattr", "mcpu"].contains(&option.name());
            if is_repeated && is_last_winning || !option.files.is_empty() {
                return None;
            }
            common.extend(llvm_option(option)?);
        }
        let mut profiles = Vec::new();
        for option in &config.options {
            use BackendOption::*;
            match option {
                DisableVerify => common.push("-disable-llvm-verifier".into()),
                // These act in the thin link, or on messages alone.
                UnifiedLto(_) | PgoWarnMismatch(_) | NoinhibitExec | VsDiagnostics => {}
                // The triple tells as much.
                Driver(_) if format != Format::Elf => {}
                _ if option.is_about_visibility() => {}
                _ if format != Format::Elf => return None,
                BasicBlockSections(which) if which == "all" && config.options.len() == 1 => {
                    common.push("-fbasic-block-sections=all".into())
                }
                BasicBlockAddressMap(true) => common.push("-fbasic-block-address-map".into()),
                SampleProfile(file) => {
                    profiles.push(format!("-fprofile-sample-use={}", name_of(file)))
                }
                CsProfileGenerate => profiles.push("-fprofile-instrument=csllvm".into()),
                CsProfileOutput(path) => profiles.push(format!("-fprofile-instrument-path={path}")),
                CsProfileUse(file) if release.clang_takes_cs_profiles => profiles.extend([
                    "-fprofile-instrument-use=csllvm".into(),
                    format!("-fprofile-instrument-use-path={}", name_of(file)),
                ]),
                _ => return None,
            }
        }
        let has_code_model = target.flags.is_none_or(|(_, model)| model.is_some());
        Some(Self {
            common,
            profiles,
            has_code_model,
            opt_level: config.opt_level,
            codegen_level: config.codegen_level,
        })
    }

    /// clang has one level for both the optimiser and the code generator.
    pub fn takes_one_step(&self) -> bool {
        self.opt_level == self.codegen_level
    }

    /// On its own, clang's code generator would see no profile and no module's code model.
    pub fn can_take_two_steps(&self) -> bool {
        self.profiles.is_empty() && !self.has_code_model
    }

    pub fn whole(&self) -> Vec<String> {
        [
            self.common.clone(),
            self.profiles.clone(),
            words(&format!("-O{} -emit-obj", self.opt_level)),
        ]
        .concat()
    }

    /// Applies the thin link's decisions and imports, and skips every pass that can be skipped.
    /// Whoever reads the result verifies it.
    pub fn importer(&self) -> Vec<String> {
        const ONLY_IMPORT: &str = "-O0 -emit-llvm-bc -disable-llvm-verifier \
            -mllvm -opt-bisect-limit=0 -mllvm -opt-bisect-verbose=false \
            -mllvm -disable-auto-upgrade-debug-info";
        [self.common.clone(), words(ONLY_IMPORT)].concat()
    }

    pub fn optimiser(&self) -> Vec<String> {
        [
            self.common.clone(),
            words(&format!("-O{} -emit-llvm-bc -emit-llvm-uselists", self.opt_level)),
        ]
        .concat()
    }

    pub fn generator(&self) -> Vec<String> {
        [
            self.common.clone(),
            words(&format!("-O{} -emit-obj -disable-llvm-passes", self.codegen_level)),
        ]
        .concat()
    }
}

/// `name` goes into the object, and `path` is where the file is written.
pub fn split_dwarf(name: &str, path: &str) -> [String; 4] {
    ["-split-dwarf-file", name, "-split-dwarf-output", path].map(String::from)
}

/// Makes it write its remarks about inlining to `path`.
pub fn inlining_remarks(path: &str) -> [String; 4] {
    ["-opt-record-file", path, "-opt-record-passes", remarks::PASSES].map(String::from)
}

fn llvm_option(option: &LlvmOption) -> Option<Vec<String>> {
    let switch = |flag: &str| Some(words(if option.is_on() { flag } else { "" }));
    match (option.name(), option.value()) {
        _ if option.reaches_clang_as_is() => Some(vec!["-mllvm".into(), option.text.clone()]),
        // lld turns these on whatever it is told.
        ("function-sections" | "data-sections" | "addrsig", _) => Some(Vec::new()),
        ("mcpu", Some(cpu)) if !cpu.is_empty() => Some(vec!["-target-cpu".into(), cpu.into()]),
        ("mattr", Some(features))
            if features.split(',').all(|feature| feature.starts_with(['+', '-'])) =>
        {
            Some(
                features
                    .split(',')
                    .flat_map(|feature| ["-target-feature".into(), feature.into()])
                    .collect(),
            )
        }
        ("code-model", Some(model)) => Some(vec![format!("-mcmodel={model}")]),
        ("debugger-tune", Some(debugger)) => Some(vec![format!("-debugger-tuning={debugger}")]),
        ("emulated-tls", _) => switch("-femulated-tls"),
        ("enable-tlsdesc", _) => switch("-enable-tlsdesc"),
        ("stack-size-section", _) => switch("-fstack-size-section"),
        ("crel", _) => switch("--crel"),
        ("split-machine-functions", _) => switch("-fsplit-machine-functions"),
        ("use-ctors", _) => switch("-fno-use-init-array"),
        ("x86-relax-relocations", _) => {
            Some(words(if option.is_on() { "" } else { "-mrelax-relocations=no" }))
        }
        _ => None,
    }
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(triple: &str, major: u32, level: u8) -> Option<Vec<String>> {
        let config = LtoConfig {
            opt_level: level,
            codegen_level: level,
            relocation: Relocation::Pic,
            llvm_options: Vec::new(),
            options: Vec::new(),
            plugin_libraries: Vec::new(),
            keeps_objects: false,
            dwo_folder: None,
        };
        let target = Target { triple: triple.into(), flags: None, lists_features: true };
        Flags::of(&config, &target, Release::of(major), |_| String::new()).map(|all| all.whole())
    }

    #[test]
    fn each_driver_has_its_own_vectorisers() {
        let has_slp =
            |triple, major| flags(triple, major, 2).unwrap().contains(&"-vectorize-slp".into());
        assert!(has_slp("x86_64-unknown-linux-gnu", 18));
        assert!(has_slp("x86_64-pc-windows-msvc19.33.0", 22));
        assert!(!has_slp("x86_64-w64-windows-gnu", 21));
        assert!(!has_slp("arm64-apple-macosx12.0.0", 22));
        assert!(!has_slp("wasm32-unknown-wasip1", 22));
    }

    #[test]
    fn what_is_not_proven_has_no_flags() {
        for (triple, major, level) in [
            ("x86_64-unknown-linux-gnu", 99, 2),
            ("aarch64-unknown-linux-ohos", 22, 2),
            ("x86_64-pc-windows-msvc-elf", 22, 2),
            ("arm64ec-pc-windows-msvc", 22, 2),
            ("arm64-apple-macosx12.0.0", 19, 2),
            ("arm64-apple-macosx12.0.0", 22, 1),
            ("wasm32-unknown-emscripten", 22, 2),
        ] {
            assert_eq!(flags(triple, major, level), None, "{triple}");
        }
    }
}
