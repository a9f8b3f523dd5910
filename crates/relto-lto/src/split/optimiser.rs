//! The further rules for partitions that the optimiser has yet to see.
//!
//! It takes each for a whole module. So it must not be led to conclude what is false, and should be
//! told what it would have found out.

use anyhow::{Result, ensure};
use relto_bitcode::codes::attribute_kind::NO_CALLBACK;
use relto_bitcode::ir::{Global, Kind, Module};

use super::clusters::Clusters;
use super::needs_whole::NeedsWhole;
use super::options::Stage;
use super::uses::{self, Uses, is_emitted};
use crate::thin::library_calls;

/// Passes lower these by the combined index, which a partition's job lacks.
const TYPE_TESTS: [&str; 2] = ["llvm.type.", "llvm.public.type."];
/// A longer function gains little by being inlined, and would make its caller's edits dearer.
const HEAVIEST_FOLLOWER: u64 = 200;

/// `imported` has the uses of what is `available_externally`.
pub fn prepare(
    module: &mut Module,
    uses: &[Uses],
    imported: &[Uses],
    clusters: &mut Clusters,
    stage: Stage,
) -> Result<()> {
    if stage == Stage::Generate {
        return Ok(());
    }
    let is_type_test =
        |global: &Global| TYPE_TESTS.iter().any(|start| global.name.starts_with(start.as_bytes()));
    ensure!(!module.globals.iter().any(is_type_test), NeedsWhole("it has type tests".into()));
    // On a declaration it would promise that the caller's partition is not entered again.
    let is_leaf = |global: &Global| global.has_body() && module.has_attribute(global, NO_CALLBACK);
    ensure!(!module.globals.iter().any(is_leaf), NeedsWhole("it defines a `leaf` function".into()));

    join_aliases(module, uses, clusters);
    if stage == Stage::Tail {
        join_interposable(module, uses, clusters);
    } else {
        join_only_callers(module, uses, clusters);
        mark_constants(module, uses, imported, clusters);
    }
    Ok(())
}

/// The exports that have the name of a library function. The tail makes a call to one only if its
/// type is right, so each partition must know it.
pub fn library_namesakes(module: &Module) -> Vec<u32> {
    let is_one = |(_, global): &(u32, &Global)| {
        is_emitted(global) && !global.is_local() && library_calls::may_be_made(&global.name)
    };
    (0..).zip(&module.globals).filter(is_one).map(|(index, _)| index).collect()
}

/// Whether it is an alias that, once declared, would be taken to differ from its target.
pub fn shares_address(module: &Module, index: u32) -> bool {
    let global = &module.globals[index as usize];
    let is_code = |base: u32| module.globals[base as usize].kind == Kind::Function;
    global.kind == Kind::Alias
        && !(global.is_unnamed_alias() && module.base_object(index).is_some_and(is_code))
}

fn join_aliases(module: &Module, uses: &[Uses], clusters: &mut Clusters) {
    for (user, uses) in (0..).zip(uses) {
        for &used in uses.globals.iter().filter(|&&used| shares_address(module, used)) {
            clusters.join(user, used, "the optimiser must see what an alias stands for");
        }
    }
}

/// The linker may give such a definition another's address, which a declaration would rule out.
fn join_interposable(module: &Module, uses: &[Uses], clusters: &mut Clusters) {
    for (user, uses) in (0..).zip(uses) {
        for &used in &uses.escapes {
            let global = &module.globals[used as usize];
            if is_emitted(global) && !global.is_final() {
                clusters.join(user, used, "the optimiser must see that a definition is weak");
            }
        }
    }
}

/// The inliner takes a static into its only caller at any size, and then drops it.
fn join_only_callers(module: &Module, uses: &[Uses], clusters: &mut Clusters) {
    let mut users = vec![Vec::new(); uses.len()];
    for (user, uses) in (0..).zip(uses) {
        let others = uses.globals.iter().filter(|&&used| used != user);
        others.for_each(|&used| users[used as usize].push(user));
    }
    for (index, global) in (0..).zip(&module.globals) {
        if let [caller] = users[index as usize][..]
            && global.has_body()
            && global.is_local()
            && uses[index as usize].weight <= HEAVIEST_FOLLOWER
            && module.globals[caller as usize].has_body()
        {
            clusters.join_by_choice(index, caller);
        }
    }
}

/// `GlobalOpt` finds that a static is never written only if it sees all its uses. The thin link
/// makes such statics of the read-only variables that it imports.
fn mark_constants(module: &mut Module, uses: &[Uses], imported: &[Uses], clusters: &Clusters) {
    let mut is_written = clusters.keeps_name.clone();
    let named = uses.iter().chain(imported).flat_map(|uses| &uses.may_write).copied();
    named.chain(uses::listed(module)).for_each(|index| is_written[index as usize] = true);
    for (global, is_written) in module.globals.iter_mut().zip(is_written) {
        let is_plain = global.section.is_empty() && !global.is_thread_local();
        let is_static = global.kind == Kind::Variable && global.is_local() && is_emitted(global);
        if is_static && is_plain && !is_written {
            global.make_constant();
        }
    }
}
