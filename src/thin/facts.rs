//! What lld's own back ends read from the whole index, and a shard forgets.
//!
//! A declaration is `dso_local` if the index says that its definition is, but a shard has no summary
//! for a symbol that its module neither defines nor imports. Left so, an outside back end would go
//! through the GOT for it. Shards also lack some names of functions under CFI.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::modules::Modules;
use super::outline::Naming;
use super::plan::Task;
use crate::bitcode::codes::summary;
use crate::bitcode::index::{Details, Index, Summary};
use crate::bitcode::{Guid, guid};
use crate::digest::Digest;

pub struct Facts<'a> {
    modules: &'a Modules<'a>,
    is_dso_local: HashMap<Guid, bool>,
    /// Definitions, then declarations.
    cfi_names: [HashMap<Guid, Vec<u8>>; 2],
    by_file: Vec<OnceLock<FileFacts>>,
}

pub struct FileFacts {
    /// By symbol, one if it is `dso_local`.
    pub flags: Vec<u8>,
    pub digest: Digest,
}

impl<'a> Facts<'a> {
    /// From the whole index, or from every shard. With none, back ends see their shards as they are.
    pub fn of<'i>(indices: impl IntoIterator<Item = &'i Index>, modules: &'a Modules) -> Self {
        let by_file = modules.files.iter().map(|_| OnceLock::new()).collect();
        let mut facts = Self {
            modules,
            is_dso_local: HashMap::default(),
            cfi_names: Default::default(),
            by_file,
        };
        for index in indices {
            for summary in &index.summaries {
                *facts.is_dso_local.entry(summary.guid).or_insert(true) &= summary.is_dso_local();
            }
            for (known, names) in
                facts.cfi_names.iter_mut().zip([&index.cfi_definitions, &index.cfi_declarations])
            {
                known.extend(names.iter().map(|name| (guid(name, None), name.clone())));
            }
        }
        facts
    }

    pub fn of_file(&self, file: usize) -> &FileFacts {
        self.by_file[file].get_or_init(|| {
            let symbols = self.modules.get(file).outline.symbols.iter();
            let is_dso_local = |guid| self.is_dso_local.get(guid) == Some(&true);
            let flags: Vec<u8> = symbols
                .map(|symbol| {
                    (symbol.naming == Naming::External && is_dso_local(&symbol.guid)).into()
                })
                .collect();
            FileFacts { digest: Digest::of(&flags), flags }
        })
    }

    pub fn add_cfi_names(&self, task: &mut Task) {
        let sets: [&mut BTreeSet<_>; 2] =
            [&mut task.index.cfi_definitions, &mut task.index.cfi_declarations];
        for (set, known) in
            sets.into_iter().zip(&self.cfi_names).filter(|(_, known)| !known.is_empty())
        {
            let symbols =
                task.files.iter().flat_map(|&file| &self.modules.get(file).outline.symbols);
            set.extend(symbols.filter_map(|symbol| known.get(&symbol.guid)).cloned());
        }
    }

    /// The shard with a made-up summary for each `dso_local` symbol that it lacks.
    pub fn repaired(&self, task: &Task) -> Index {
        let mut index = task.index.clone();
        let mut known: HashSet<Guid> = index.summaries.iter().map(|summary| summary.guid).collect();
        for &file in &task.files {
            let symbols =
                self.modules.get(file).outline.symbols.iter().zip(&self.of_file(file).flags);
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
