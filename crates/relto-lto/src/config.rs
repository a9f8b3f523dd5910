//! Everything that can change what a back end produces: `lto::Config` (`LTO/Config.h`), as
//! `createConfig` (each flavour's `LTO.cpp`) fills it in.
//!
//! `walk` is the one account of it. Keys digest that account and `relto explain` compares it, so a
//! setting cannot reach one without the other.

use std::fmt;
use std::path::PathBuf;

use crate::llvm_options::{ConfigFile, LlvmOption};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relocation {
    /// Always, for COFF and Mach-O. COFF's driver makes an exception of 32-bit x86.
    Pic,
    Static,
    /// Under `-r`, each module's own PIC level decides.
    OfModule,
}

/// One of lld's own options for its back ends. Each prints as lld spells it.
#[derive(Clone, Debug, PartialEq)]
pub enum BackendOption {
    AaPipeline(String),
    BasicBlockAddressMap(bool),
    /// `all`, `none` or `labels`.
    BasicBlockSections(String),
    BasicBlockSectionsList(ConfigFile),
    CsProfileGenerate,
    /// Where the instrumented program will write its profile.
    CsProfileOutput(String),
    CsProfileUse(ConfigFile),
    DisableVerify,
    /// Which driver, unless it is ELF's. Each has defaults of its own, and its own name in warnings.
    Driver(&'static str),
    /// wasm's, under which code may be position-independent.
    ImportDynamic {
        allows_undefined: bool,
    },
    KnownSafeVtables(String),
    NoinhibitExec,
    Passes(String),
    PassPlugin(ConfigFile),
    PgoWarnMismatch(bool),
    /// Where they go does not change them.
    Remarks,
    RemarksFormat(String),
    RemarksHotnessThreshold(String),
    RemarksPasses(String),
    RemarksWithHotness,
    /// A kind of Mach-O's `--icf`, for which objects list the addresses that matter.
    SafeIcf(String),
    SampleProfile(ConfigFile),
    /// The pipeline for unified bitcode.
    UnifiedLto(String),
    UniqueBasicBlockSectionNames(bool),
    ValidateAllVtablesHaveTypeInfos(bool),
    VsDiagnostics,
    WholeProgramVisibility(bool),
}

impl BackendOption {
    fn file(&self) -> Option<&ConfigFile> {
        match self {
            Self::BasicBlockSectionsList(file)
            | Self::CsProfileUse(file)
            | Self::PassPlugin(file)
            | Self::SampleProfile(file) => Some(file),
            _ => None,
        }
    }

    /// Whether it acts in the thin link, on which virtual tables can be seen from outside.
    pub fn is_about_visibility(&self) -> bool {
        matches!(
            self,
            Self::KnownSafeVtables(_)
                | Self::ValidateAllVtablesHaveTypeInfos(_)
                | Self::WholeProgramVisibility(_)
        )
    }
}

impl fmt::Display for BackendOption {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let switch = |on: &bool| if *on { "--" } else { "--no-" };
        match self {
            Self::AaPipeline(passes) => write!(out, "--lto-aa-pipeline={passes}"),
            Self::BasicBlockAddressMap(on) => {
                write!(out, "{}lto-basic-block-address-map", switch(on))
            }
            Self::BasicBlockSections(which) => write!(out, "--lto-basic-block-sections={which}"),
            Self::BasicBlockSectionsList(file)
            | Self::CsProfileUse(file)
            | Self::PassPlugin(file)
            | Self::SampleProfile(file) => {
                write!(out, "--{} (content {})", file.option, file.digest)
            }
            Self::CsProfileGenerate => write!(out, "--lto-cs-profile-generate"),
            Self::CsProfileOutput(path) => write!(out, "--lto-cs-profile-file={path}"),
            Self::DisableVerify => write!(out, "--disable-verify"),
            Self::Driver(name) => write!(out, "-flavor {name}"),
            Self::ImportDynamic { allows_undefined } => {
                let more = if *allows_undefined { " --allow-undefined" } else { "" };
                write!(out, "--unresolved-symbols=import-dynamic{more}")
            }
            Self::KnownSafeVtables(name) => write!(out, "--lto-known-safe-vtables={name}"),
            Self::NoinhibitExec => write!(out, "--noinhibit-exec"),
            Self::Passes(passes) => write!(out, "--lto-newpm-passes={passes}"),
            Self::PgoWarnMismatch(on) => write!(out, "{}lto-pgo-warn-mismatch", switch(on)),
            Self::Remarks => write!(out, "--opt-remarks-filename"),
            Self::RemarksFormat(format) => write!(out, "--opt-remarks-format={format}"),
            Self::RemarksHotnessThreshold(count) => {
                write!(out, "--opt-remarks-hotness-threshold={count}")
            }
            Self::RemarksPasses(passes) => write!(out, "--opt-remarks-passes={passes}"),
            Self::RemarksWithHotness => write!(out, "--opt-remarks-with-hotness"),
            Self::SafeIcf(kind) => write!(out, "--icf={kind}"),
            Self::UnifiedLto(kind) => write!(out, "--lto={kind}"),
            Self::UniqueBasicBlockSectionNames(on) => {
                write!(out, "{}lto-unique-basic-block-section-names", switch(on))
            }
            Self::ValidateAllVtablesHaveTypeInfos(on) => {
                write!(out, "{}lto-validate-all-vtables-have-type-infos", switch(on))
            }
            Self::VsDiagnostics => write!(out, "--vs-diagnostics"),
            Self::WholeProgramVisibility(on) => {
                write!(out, "{}lto-whole-program-visibility", switch(on))
            }
        }
    }
}

/// What a link's options let keys leave out.
#[derive(Clone, Copy)]
pub struct Leeway {
    /// Whether lines only reach the debug information, and each function has one run of them there.
    pub restamps: bool,
    /// Whether back ends read a profile of either kind.
    pub has_profile: bool,
    pub has_samples: bool,
    /// Whether a back end writes a remark for each function that it inlines.
    pub tells_of_inlining: bool,
}

impl Leeway {
    /// That of a link with no options.
    pub const FULL: Self =
        Self { restamps: true, has_profile: false, has_samples: false, tells_of_inlining: true };
}

#[derive(Clone)]
pub struct LtoConfig {
    pub opt_level: u8,
    pub codegen_level: u8,
    pub relocation: Relocation,
    /// In the order that lld applies them.
    pub llvm_options: Vec<LlvmOption>,
    /// Those in force, in the order given.
    pub options: Vec<BackendOption>,
    /// What the pass plugins load, each with its soname for its `option`.
    pub plugin_libraries: Vec<ConfigFile>,
    /// Whether lld keeps the objects, as under `--lto-obj-path`.
    pub keeps_objects: bool,
    pub dwo_folder: Option<PathBuf>,
}

impl LtoConfig {
    /// Gives each setting as a line of text, in which a file stands by its content.
    pub fn walk(&self, mut visit: impl FnMut(String)) {
        // With no `..`, a new field does not compile until it is in the key.
        let Self {
            opt_level,
            codegen_level,
            relocation,
            llvm_options,
            options,
            plugin_libraries,
            keeps_objects,
            dwo_folder,
        } = self;
        visit(format!("--lto-O{opt_level}"));
        visit(format!("--lto-CGO{codegen_level}"));
        visit(String::from(match relocation {
            Relocation::Pic => "-pie or -shared",
            Relocation::Static => "-no-pie",
            Relocation::OfModule => "-r",
        }));
        for LlvmOption { text, files } in llvm_options {
            let contents = files.iter().map(|file| format!(" (content {})", file.digest));
            visit(format!("-mllvm {text}{}", contents.collect::<String>()));
        }
        options.iter().for_each(|option| visit(option.to_string()));
        for ConfigFile { option, digest, .. } in plugin_libraries {
            visit(format!("a plugin's {option} (content {digest})"));
        }
        // Such objects are a by-product, and must not have had their names changed since.
        if *keeps_objects {
            visit("--lto-obj-path".into());
        }
        if let Some(folder) = dwo_folder {
            visit(format!("--plugin-opt=dwo_dir={}", folder.display()));
        }
    }

    /// All that its options name.
    pub fn files(&self) -> impl Iterator<Item = &ConfigFile> {
        let of_llvm = self.llvm_options.iter().flat_map(|option| &option.files);
        of_llvm.chain(self.options.iter().filter_map(BackendOption::file))
    }

    /// Where plain lld puts a task's split DWARF.
    pub fn dwo(&self, task: u32) -> Option<PathBuf> {
        self.dwo_folder.as_ref().map(|folder| folder.join(format!("{task}.dwo")))
    }

    /// The last that has this name.
    pub fn llvm_option(&self, name: &str) -> Option<&LlvmOption> {
        self.llvm_options.iter().rfind(|option| option.name() == name)
    }

    /// The error is an option that rules out fix-ups: under it a symbol's name may change the code,
    /// or reach a side file.
    pub fn leeway(&self) -> Result<Leeway, String> {
        use BackendOption::*;
        let mut leeway = Leeway::FULL;
        for option in &self.options {
            match option {
                BasicBlockSectionsList(file) | PassPlugin(file) => {
                    return Err(format!("--{}", file.option));
                }
                AaPipeline(_) | CsProfileGenerate | Passes(_) | Remarks => {
                    return Err(option.to_string());
                }
                BasicBlockSections(which) => leeway.restamps &= which != "all",
                CsProfileUse(_) => leeway.has_profile = true,
                // It would hide relto's own remarks too.
                RemarksHotnessThreshold(_) => leeway.tells_of_inlining = false,
                // Its loader has an inliner of its own.
                SampleProfile(_) => {
                    (leeway.has_profile, leeway.has_samples) = (true, true);
                    leeway.tells_of_inlining = false;
                }
                _ => {}
            }
        }
        for option in &self.llvm_options {
            if !option.files.is_empty() || !option.is_name_blind() {
                return Err(format!("-mllvm {}", option.text));
            }
            leeway.restamps &= !option.pins_lines();
            leeway.tells_of_inlining &= !option.hides_inlining();
        }
        if self.keeps_objects { Err("--lto-obj-path".into()) } else { Ok(leeway) }
    }

    /// Whether a pass may make code depend on the name of the module's file.
    pub fn reads_module_name(&self) -> bool {
        use BackendOption::{PassPlugin, Passes};
        self.options.iter().any(|option| matches!(option, PassPlugin(_) | Passes(_)))
            || self.llvm_options.iter().any(LlvmOption::reads_module_name)
    }

    /// Whether any option bears on whole-program visibility.
    pub fn mentions_visibility(&self) -> bool {
        let mentions = |option: &LlvmOption| {
            ["whole-program-visibility", "vtables"].iter().any(|word| option.text.contains(word))
        };
        self.options.iter().any(BackendOption::is_about_visibility)
            || self.llvm_options.iter().any(mentions)
    }
}
