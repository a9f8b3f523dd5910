//! One task per module, with its shard in a form that no path or process id has touched.
//!
//! A shard is what `ThinBackendProc::emitFiles` (`LTO.cpp`) writes for one back end.

use std::sync::Arc;

use relto_bitcode::index::{Index, Summary};

use super::module::{FileId, Module};

#[derive(Clone)]
pub struct Task {
    /// The module, then those it imports from, in the order that lld imports them.
    pub modules: Vec<Arc<Module>>,
    /// Its modules are those of `modules`, and its summaries are sorted by module and GUID.
    pub index: Index,
    /// LLVM's number for the task, which names its side files.
    pub number: u32,
}

/// Why a shard does not fit the modules that its job names.
pub enum Mismatch {
    Count,
    Hash(FileId),
}

impl Task {
    /// `named` starts with the task's own module, and has with each its path in the shard.
    pub fn new(
        named: &[(Arc<Module>, &[u8])],
        mut index: Index,
        number: u32,
    ) -> Result<Self, Mismatch> {
        if index.modules.len() != named.len() {
            return Err(Mismatch::Count);
        }
        let mut modules: Vec<_> = named.iter().map(|(module, _)| module.clone()).collect();
        modules[1..].sort_by(|a, b| a.id.cmp(&b.id));
        let mut in_shard_order: Vec<_> = named.iter().collect();
        in_shard_order.sort_by_key(|(_, path)| path);
        let mut positions = Vec::new();
        for ((module, _), hash) in in_shard_order.into_iter().zip(&index.modules) {
            // lld's garbling of a non-ASCII path can run on into the first word.
            if module.fingerprint.hash[1..] != hash[1..] {
                return Err(Mismatch::Hash(module.file));
            }
            positions.extend(modules.iter().position(|other| other.file == module.file));
        }
        index.modules = modules.iter().map(|module| module.fingerprint.hash).collect();
        for summary in &mut index.summaries {
            summary.module = positions[summary.module as usize] as u32;
        }
        index.summaries.sort_by_key(|summary| (summary.module, summary.guid));
        Ok(Self { modules, index, number })
    }

    /// The module that it compiles.
    pub fn own(&self) -> &Module {
        &self.modules[0]
    }

    /// Whether CFI has a function of this name among its definitions, and among its declarations.
    pub fn cfi_role(&self, name: &str) -> u64 {
        let Index { cfi_definitions, cfi_declarations, .. } = &self.index;
        u64::from(cfi_definitions.contains(name.as_bytes()))
            | u64::from(cfi_declarations.contains(name.as_bytes())) << 1
    }

    /// Whether the thin link has told it of type tests, by which calls may be devirtualised.
    pub fn is_devirtualised(&self) -> bool {
        !self.index.type_ids.is_empty()
    }

    /// Whether devirtualisation or a profile can lead to a function that its caller does not mention.
    pub fn has_hidden_calls(&self) -> bool {
        self.is_devirtualised() || self.modules.iter().any(|module| module.fingerprint.has_profile)
    }

    /// Those of the module at a position in `modules`.
    pub fn summaries(&self, position: usize) -> &[Summary] {
        let start = |position: usize| {
            self.index.summaries.partition_point(|summary| (summary.module as usize) < position)
        };
        &self.index.summaries[start(position)..start(position + 1)]
    }
}
