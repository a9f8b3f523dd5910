//! All that keys need to know of a bitcode file. It is cached by the file's digest, so a link
//! parses only what changed.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::digests;
use super::terms::flows::Flow;
use crate::bitcode::file::File;
use crate::bitcode::survey::Survey;
use crate::bitcode::{Guid, ModuleHash};
use crate::digest::Digest;
use crate::ir::{Global, Module};
use crate::lld::clang::Target;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Naming {
    External,
    /// Importers see it as `name.llvm.N`, where N comes from the module's hash.
    Local,
    /// Local, and with a serial number that other edits shift, as in `.str.12`.
    Numbered,
}

#[derive(Serialize, Deserialize)]
pub struct Symbol {
    pub guid: Guid,
    pub naming: Naming,
    name_end: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Definition {
    /// Covers everything that an importer receives, except what is late-bound.
    pub digest: Digest,
    /// The symbols it names, itself first. The digest refers to them by position in this list.
    pub mentions: Vec<u32>,
    /// As `digest`, less line numbers. See `lines`.
    pub unlined: Digest,
    /// An object that holds any of its lines holds one of these.
    pub debug_names: Vec<String>,
    /// Sorted. See `name_order`.
    pub idle_arguments: Vec<(u32, u32)>,
    pub flows: Vec<Flow>,
    pub reads_varargs: bool,
}

#[derive(Serialize, Deserialize)]
pub struct MainFile {
    /// Left out of every digest.
    pub checksum: [u8; 16],
    /// Its entries in `Details::files`.
    pub marks: [u64; 2],
}

#[derive(Serialize, Deserialize)]
pub struct Details {
    /// Covers what comes along with any import: flags, named metadata, assembly.
    pub base: Digest,
    /// Symbols that metadata names, which any import may carry along.
    pub metadata_mentions: Vec<u32>,
    /// By symbol; `None` for declarations, and for what needs more than `effects` lists.
    pub definitions: Vec<Option<Definition>>,
    pub main_file: Option<MainFile>,
    /// Sorted marks of the name and of the checksum of every file in the debug information.
    pub files: Vec<u64>,
    pub hides_inlining: bool,
    /// Whether its debug information has a template argument that is a value.
    pub has_template_values: bool,
    /// How many of the symbols, which start with them, are variables.
    pub variables: u32,
    /// Those such as `llvm.used`.
    pub appending: Vec<u32>,
    /// Whether its target has passes of its own that sort symbols by name.
    pub target_sorts_names: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub hash: ModuleHash,
    pub source: String,
    /// Whether its file also has a part for Full LTO.
    pub is_split: bool,
    pub target: Target,
    pub reads_files: bool,
    /// Whether it asks for allocation tokens, which `Module::createRNG` may seed by the file's name.
    pub reads_module_name: bool,
    /// Whether names of local values could reach its object. lld discards them, but clang keeps
    /// them when its input is IR, whatever it is told (`CodeGenAction::ExecuteAction`).
    pub shows_local_names: bool,
    /// Whether it was compiled with a profile, by which LLVM turns indirect calls into direct ones.
    pub has_profile: bool,
    pub symbols: Vec<Symbol>,
    /// `None` if the IR was not understood. Its importers are then keyed on all of it.
    pub details: Option<Details>,
    names: String,
}

impl Outline {
    /// Part of the key under which outlines are cached. Change it when their content changes.
    pub const VERSION: &str = "outline 8";

    pub fn of(bitcode: &[u8]) -> Result<Self> {
        let file = File::parse(bitcode)?;
        let survey = Survey::all(&file)?.into_iter().find(|survey| survey.is_thin);
        let survey = survey.context("it holds no ThinLTO module")?;
        let module = Module::parse(&file, survey.block).ok();
        let target = Target::of(&survey.triple, module.as_ref());
        let shows_local_names =
            survey.triple.starts_with(b"amdgcn") && module.as_ref().is_none_or(gpu_shows_names);
        // Metadata strings are plain bytes, so this holds for IR that is not understood too.
        let says = |word: &str| memchr::memmem::find(bitcode, word.as_bytes()).is_some();
        let (details, namings) = module.and_then(|module| digests::of(module).ok()).unzip();
        let mut names = String::new();
        let symbols = survey.symbols.iter().enumerate().map(|(index, symbol)| {
            names.push_str(&String::from_utf8_lossy(symbol.name));
            let plain = if symbol.is_local { Naming::Local } else { Naming::External };
            let naming = namings.as_ref().map_or(plain, |namings| namings[index]);
            Symbol { guid: survey.guid(symbol), naming, name_end: names.len() as u32 }
        });
        let symbols = symbols.collect();
        let has_plain_names = survey
            .symbols
            .iter()
            .all(|symbol| !symbol.name.is_empty() && str::from_utf8(symbol.name).is_ok());
        Ok(Self {
            hash: survey.hash,
            source: String::from_utf8_lossy(&survey.source).into(),
            is_split: file.modules.len() > 1,
            target,
            shows_local_names,
            reads_files: survey.reads_files()?,
            reads_module_name: says("alloc-token-mode") && says("random"),
            has_profile: says("ProfileSummary"),
            symbols,
            details: details.filter(|_| has_plain_names),
            names,
        })
    }

    pub fn name(&self, symbol: u32) -> &str {
        let start =
            symbol.checked_sub(1).map_or(0, |before| self.symbols[before as usize].name_end);
        &self.names[start as usize..self.symbols[symbol as usize].name_end as usize]
    }

    /// The N of `name.llvm.N`.
    pub fn suffix(&self) -> u64 {
        u64::from(self.hash[0]) << 32 | u64::from(self.hash[1])
    }
}

/// A kernel's metadata has its arguments' names (`MetadataStreamerMsgPackV4::emitKernelArg`), and
/// `OpenMPOpt` names LDS variables after instructions, which other passes name.
fn gpu_shows_names(module: &Module) -> bool {
    let has_names = |(index, global): (u32, &Global)| {
        global.has_body() && module.body(index).ok().is_none_or(|body| body.has_local_names)
    };
    module.flag("openmp-device").is_some() || (0..).zip(&module.globals).any(has_names)
}
