//! What a job takes from one source module, as a part of a key.

use anyhow::{Context, Result, anyhow, ensure};
use foldhash::HashMap;
use relto_base::digest::Hasher;
use relto_bitcode::index::{self, Summary};

use super::combined_index::CombinedIndexInfo;
use super::effects::Effect;
use super::fingerprint::{Definition, Details, ModuleFingerprint, Naming};
use super::module::Module;
use super::task::Task;
use crate::fix_ups::{Binding, Root, may_be_numbered};

#[derive(Clone, Copy)]
pub struct Import<'t> {
    pub definition: &'t Definition,
    pub summary: &'t Summary,
}

/// A module that a job imports from.
#[derive(Clone)]
pub struct Source<'t> {
    pub module: &'t Module,
    pub details: &'t Details,
    /// In the module's order.
    pub imports: Vec<Import<'t>>,
}

impl Import<'_> {
    pub fn symbol(&self) -> u32 {
        self.definition.mentions[0]
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.summary.details, index::Details::Variable(_))
    }
}

/// The error says why the module can only be keyed whole.
pub fn details_of(module: &Module) -> Result<&Details> {
    let ModuleFingerprint { details, source, .. } = &*module.fingerprint;
    details.as_ref().map_err(|why| anyhow!("in {source}, {why}"))
}

impl<'t> Source<'t> {
    pub fn all(task: &'t Task) -> Result<Vec<Self>> {
        (1..task.modules.len()).map(|position| Self::of(task, position)).collect()
    }

    fn of(task: &'t Task, position: usize) -> Result<Self> {
        let module = &*task.modules[position];
        let (details, source) = (details_of(module)?, &module.fingerprint.source);
        let import = |summary: &'t Summary| {
            let symbol = module.symbol(summary.guid);
            let symbol =
                symbol.with_context(|| format!("in {source}, two symbols share a GUID"))?;
            let definition = details.definitions[symbol as usize].as_ref().with_context(|| {
                let name = module.fingerprint.name(symbol);
                format!("{name} in {source} names a block, a static ifunc or an appending variable")
            })?;
            Ok(Import { definition, summary })
        };
        let mut imports =
            task.summaries(position).iter().map(import).collect::<Result<Vec<_>>>()?;
        imports.sort_by_key(Import::symbol);
        Ok(Self { module, details, imports })
    }

    /// Returns the symbols that its imports mention, in order of first mention.
    pub fn hash(
        &self,
        hasher: &mut Hasher,
        task: &Task,
        index: &CombinedIndexInfo,
    ) -> Result<Vec<u32>> {
        let (fingerprint, flags) = (&self.module.fingerprint, &index.dso_locals(self.module).flags);
        let (mut mentioned, mut numbers) = (Vec::new(), HashMap::default());
        let mut mention = |hasher: &mut Hasher, symbols: &[u32]| {
            for &symbol in symbols {
                let number = numbers.entry(symbol).or_insert_with(|| {
                    mentioned.push(symbol);
                    mentioned.len() as u64
                });
                hasher.number(*number).number(task.cfi_role(fingerprint.name(symbol)));
                if Effect::DsoLocal.is_covered() {
                    hasher.number(flags[symbol as usize].into());
                }
            }
        };
        hasher.digest(&self.details.base).number(self.imports.len() as u64);
        mention(hasher, &self.details.metadata_mentions);
        for Import { definition, summary } in &self.imports {
            hasher.digest(&definition.digest);
            if Effect::SummaryFlags.is_covered() {
                hash_summary(hasher, summary);
            }
            mention(hasher, &definition.mentions);
        }
        check_coroutines(fingerprint, mentioned.iter().copied())?;
        Ok(mentioned)
    }

    pub fn binding(&self, mentioned: &[u32]) -> Binding {
        let fingerprint = &self.module.fingerprint;
        let naming = |symbol: u32| fingerprint.symbols[symbol as usize].naming;
        // Names that stay are listed too, so that none is mistaken for one that ends alike.
        let statics = mentioned.iter().filter(|&&symbol| naming(symbol) != Naming::External);
        let names = statics.map(|&symbol| fingerprint.name(symbol));
        let numbered = names.filter(|name| may_be_numbered(name.as_bytes()));
        Binding {
            suffix: if Effect::PromotedNames.is_covered() {
                fingerprint.suffix()
            } else {
                u64::MAX
            },
            numbered_names: numbered.map(String::from).collect(),
        }
    }

    /// Those of its imports. If `are_named`, an object has a function's lines only with its name.
    pub fn roots(&self, are_named: bool) -> impl Iterator<Item = Root> {
        self.imports.iter().filter_map(move |import| {
            let function = (are_named && !import.is_variable()).then(|| import.symbol());
            Some(Root { item: import.definition.item?, function })
        })
    }
}

/// Fails if code that mentions `symbols` has a coroutine frame for debug information to describe.
pub fn check_coroutines(
    fingerprint: &ModuleFingerprint,
    mut symbols: impl Iterator<Item = u32>,
) -> Result<()> {
    let is_described = fingerprint.details.as_ref().is_ok_and(|all| !all.places.files.is_empty())
        && symbols.any(|symbol| fingerprint.name(symbol).starts_with("llvm.coro.begin"));
    ensure!(!is_described, "{} has a coroutine with debug information", fingerprint.source);
    Ok(())
}

pub fn hash_summary(hasher: &mut Hasher, summary: &Summary) {
    hasher.number(summary.flags).numbers(&match summary.details {
        index::Details::Function(attributes) => [0, attributes],
        index::Details::Variable(access) => [1, access],
        index::Details::Alias(_) => [2, 0],
    });
}
