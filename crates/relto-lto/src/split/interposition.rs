//! Keeps references to a shared library's exports as open to interposition as they are unsplit.

use foldhash::HashSet;
use relto_bitcode::ir::{Kind, Module};

use super::options::Options;
use super::sequence::{PartitionId, Partitions};
use super::uses::Uses;

/// In a shared library, LLVM reaches a `dso_local` export through a local label. A plain reference
/// from another object would be open to interposition, and the linker would refuse it.
pub fn needs_alias(module: &Module, index: u32, options: &Options) -> bool {
    let global = &module.globals[index as usize];
    options.is_pic
        && global.is_exported_and_bound_locally()
        && global.kind != Kind::Ifunc
        && module.flag("PIE Level").unwrap_or(0) == 0
}

/// Code reaches such an export by its alias and data by its name, but a partition has only one
/// declaration of it. Returns each variable and target for which a partition would need both.
pub fn torn_references(
    module: &Module,
    uses: &[Uses],
    partitions: &Partitions,
    homes: &[Option<PartitionId>],
    needs_alias: impl Fn(u32) -> bool,
) -> Vec<(u32, u32)> {
    let mut torn = Vec::new();
    for (id, partition) in partitions.iter_enumerated() {
        let references = partition.definitions.iter().flat_map(|&user| {
            uses[user as usize].globals.iter().map(move |&target| (user, target))
        });
        let is_elsewhere = |target: u32| homes[target as usize].is_some_and(|home| home != id);
        let (in_data, in_code): (Vec<_>, Vec<_>) = references
            .filter(|&(_, target)| is_elsewhere(target) && needs_alias(target))
            .partition(|&(user, _)| module.globals[user as usize].kind == Kind::Variable);
        let in_code: HashSet<u32> = in_code.into_iter().map(|(_, target)| target).collect();
        torn.extend(in_data.into_iter().filter(|(_, target)| in_code.contains(target)));
    }
    torn
}
