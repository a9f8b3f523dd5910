//! All that keys need to know of a bitcode file. It is cached by the file's digest, so a link
//! parses only what changed. `analysis` computes it.

use relto_base::digest::Digest;
use relto_bitcode::{Guid, ModuleHash};
use serde::{Deserialize, Serialize};

use super::headers::Header;
use super::structs::Structs;
use super::terms::flows::Flow;
use super::terms::hooks::Hook;
use crate::clang::Target;
use crate::places::graph::{Item, Places};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Naming {
    External,
    /// Importers see it as `name.llvm.N`, where N comes from the module's hash.
    Local,
    /// Local, and with a serial number that other edits shift, as in `.str.12` and Rust's
    /// `anon.HASH.3`.
    Numbered,
}

#[derive(Serialize, Deserialize)]
pub struct Symbol {
    pub guid: Guid,
    pub naming: Naming,
    pub(super) name_end: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Definition {
    /// Covers everything that an importer receives, except what fix-ups write later.
    pub digest: Digest,
    /// The symbols it names, itself first. The digest refers to them by position in this list.
    pub mentions: Vec<u32>,
    /// Its places, and those of its mentions' declarations.
    pub item: Option<Item>,
    /// A mark of its `Scopes::offsets`.
    pub offsets: u64,
    /// Whether LLVM may use its body in an importer with no remark about inlining.
    pub is_used_unseen: bool,
    pub calls_indirectly: bool,
    /// An object that holds any of its lines holds one of these.
    pub debug_names: Vec<String>,
    /// Sorted. See `name_uses::idle_arguments`.
    pub idle_arguments: Vec<(u32, u32)>,
    pub flows: Vec<Flow>,
    pub hooks: Vec<Hook>,
    pub reads_varargs: bool,
    /// The outermost structs that it and its mentions' declarations use, by place in `Details::structs`.
    pub structs: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Details {
    /// Covers the whole module, except its places.
    pub whole: Digest,
    pub whole_item: Option<Item>,
    /// As `Definition::offsets`, for the whole module.
    pub offsets: u64,
    /// Covers what comes along with any import: flags, named metadata, assembly.
    pub base: Digest,
    /// Covers the shared types that come along too.
    pub base_types: Digest,
    /// The places of both.
    pub base_item: Option<Item>,
    /// Symbols that metadata names, which any import may carry along.
    pub metadata_mentions: Vec<u32>,
    /// By symbol; `None` for declarations, and for what needs more than `effects` lists.
    pub definitions: Vec<Option<Definition>>,
    /// By symbol.
    pub headers: Vec<Header>,
    /// Sorted. Marks of the identifier and of the content of each shared type that it defines.
    pub shared_types: Vec<[u64; 2]>,
    /// What `llvm.global_ctors` names.
    pub constructors: Vec<u32>,
    pub places: Places,
    /// Whether lines can reach its code, or its line table by another way than through metadata.
    pub pins_lines: bool,
    /// Whether it has `asm goto` or `__builtin_setjmp`.
    pub hides_jumps: bool,
    /// Whether it signs the address of a block, with a hash of its function's promoted name
    /// (`getPtrAuthBlockAddressDiscriminatorIfEnabled`).
    pub hashes_names: bool,
    /// Covers its flags, assembly and libraries, which any import carries into an object.
    pub directives: Digest,
    /// Whether it is for a GPU or has OpenMP, whose passes look into any body that they can see.
    pub is_optimised_as_one: bool,
    pub hides_inlining: bool,
    /// How many of the symbols, which start with them, are variables.
    pub variables: u32,
    /// Those such as `llvm.used`.
    pub appending: Vec<u32>,
    /// Whether its target has passes of its own that sort symbols by name.
    pub target_sorts_names: bool,
    pub has_ifuncs: bool,
    /// Only for bitcode from a release that pairs structs by name.
    pub structs: Option<Structs>,
    /// As `Definition::structs`, for what any import may carry along.
    pub metadata_structs: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct ModuleFingerprint {
    pub hash: ModuleHash,
    pub source: String,
    /// Whether its file also has a module for Full LTO.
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
    /// Whether that was a sample profile.
    pub has_samples: bool,
    pub symbols: Vec<Symbol>,
    /// Or why the IR was not understood. Its importers are then keyed on all of it.
    pub details: Result<Details, String>,
    pub(super) names: String,
}

impl ModuleFingerprint {
    /// Part of the key under which fingerprints are cached. Change it when their content changes.
    pub const VERSION: &str = "outline 29";

    pub fn name(&self, symbol: u32) -> &str {
        let start =
            symbol.checked_sub(1).map_or(0, |before| self.symbols[before as usize].name_end);
        &self.names[start as usize..self.symbols[symbol as usize].name_end as usize]
    }

    /// The N of `name.llvm.N`.
    pub fn suffix(&self) -> u64 {
        u64::from(self.hash[0]) << 32 | u64::from(self.hash[1])
    }

    /// As an importer has it.
    pub fn promoted_name(&self, symbol: u32) -> String {
        match self.symbols[symbol as usize].naming {
            Naming::External => self.name(symbol).into(),
            _ => format!("{}.llvm.{}", self.name(symbol), self.suffix()),
        }
    }
}
