//! What lld's own back ends read from the whole index, and a shard forgets.
//!
//! A declaration is `dso_local` if the index says that its definition is, but a shard has no summary
//! for a symbol that its module neither defines nor imports. Left so, an outside back end would go
//! through the GOT for it. Shards also lack some names of functions under CFI.
//!
//! See `FunctionImportGlobalProcessing::processGlobalForThinLTO` in
//! `Transforms/Utils/FunctionImportUtils.cpp`.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use relto_base::digest::Digest;
use relto_bitcode::codes::summary;
use relto_bitcode::index::{Details, Index, Summary};
use relto_bitcode::{Guid, guid};

use super::fingerprint::Naming;
use super::module::{FileId, Module};
use super::task::Task;

pub struct CombinedIndexInfo {
    is_dso_local: HashMap<Guid, bool>,
    /// Definitions, then declarations.
    cfi_names: [HashMap<Guid, Vec<u8>>; 2],
    by_file: IndexVec<FileId, OnceLock<DsoLocals>>,
}

pub struct DsoLocals {
    /// By symbol, one if it is `dso_local`.
    pub flags: Vec<u8>,
    pub digest: Digest,
}

impl CombinedIndexInfo {
    /// From the whole index, or from every shard. With none, back ends see their shards as they are.
    pub fn of<'i>(indices: impl IntoIterator<Item = &'i Index>, file_count: usize) -> Self {
        let by_file = (0..file_count).map(|_| OnceLock::new()).collect();
        let mut info =
            Self { is_dso_local: HashMap::default(), cfi_names: Default::default(), by_file };
        for index in indices {
            for summary in &index.summaries {
                *info.is_dso_local.entry(summary.guid).or_insert(true) &= summary.is_dso_local();
            }
            for (known, names) in
                info.cfi_names.iter_mut().zip([&index.cfi_definitions, &index.cfi_declarations])
            {
                known.extend(names.iter().map(|name| (guid(name, None), name.clone())));
            }
        }
        info
    }

    pub fn dso_locals(&self, module: &Module) -> &DsoLocals {
        self.by_file[module.file].get_or_init(|| {
            let symbols = module.fingerprint.symbols.iter();
            let is_dso_local = |guid| self.is_dso_local.get(guid) == Some(&true);
            let flags: Vec<u8> = symbols
                .map(|symbol| {
                    (symbol.naming == Naming::External && is_dso_local(&symbol.guid)).into()
                })
                .collect();
            DsoLocals { digest: Digest::of(&flags), flags }
        })
    }

    pub fn add_cfi_names(&self, task: &mut Task) {
        let sets: [&mut BTreeSet<_>; 2] =
            [&mut task.index.cfi_definitions, &mut task.index.cfi_declarations];
        for (set, known) in
            sets.into_iter().zip(&self.cfi_names).filter(|(_, known)| !known.is_empty())
        {
            let symbols = task.modules.iter().flat_map(|module| &module.fingerprint.symbols);
            set.extend(symbols.filter_map(|symbol| known.get(&symbol.guid)).cloned());
        }
    }

    /// The shard with a made-up summary for each `dso_local` symbol that it lacks.
    pub fn repaired(&self, task: &Task) -> Index {
        let mut index = task.index.clone();
        let mut known: HashSet<Guid> = index.summaries.iter().map(|summary| summary.guid).collect();
        for module in &task.modules {
            let symbols = module.fingerprint.symbols.iter().zip(&self.dso_locals(module).flags);
            index.summaries.extend(
                symbols.filter(|(symbol, flag)| **flag == 1 && known.insert(symbol.guid)).map(
                    |(symbol, _)| Summary {
                        guid: symbol.guid,
                        module: 0,
                        flags: summary::LIVE | summary::DSO_LOCAL,
                        details: Details::Variable(0),
                    },
                ),
            );
        }
        index
    }
}
