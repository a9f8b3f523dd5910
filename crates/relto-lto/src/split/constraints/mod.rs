//! Finds the definitions that must share a partition, and those that may be copied.
//!
//! The rules for comdats, aliases, ifuncs and labels are those of `findPartitions` in
//! `Transforms/Utils/SplitModule.cpp`.

mod gpu;
mod tables;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use relto_bitcode::codes::linkage;
use relto_bitcode::ir::{Global, Kind, Module};

use super::clusters::Clusters;
use super::gpu::{is_lds, is_target};
use super::interposition::needs_alias;
use super::names::symbol_name;
use super::options::{Options, Stage};
use super::uses::{self, Uses, is_emitted};
use super::{assembly, strings};

/// Compares an address with several others, which must all lie in one variable.
const BRANCH_FUNNEL: &[u8] = b"llvm.icall.branch.funnel";
/// On ARM, `DwarfEHPrepare` ends a cleanup differently under the personality with this name.
const CXX_PERSONALITY: &[u8] = b"__gxx_personality_v0";

pub fn clusters(module: &Module, uses: &[Uses], options: &Options) -> Result<Clusters> {
    let can_share = match options.stage {
        Stage::Generate => true,
        // The optimiser may realign a string, and the linker would then not merge it with its copies.
        Stage::Optimise { .. } => false,
        // So here copies share a symbol, which `-r` would show to other objects.
        Stage::Tail => !options.relocatable,
    };
    let copies_strings =
        can_share && options.merges_strings && strings::target_allows_copies(module);
    let is_copied = |global| copies_strings && strings::is_mergeable(module, global);
    let mut clusters = Clusters::new(module.globals.iter().map(is_copied).collect());
    let is_gpu = is_target(module);
    if is_gpu {
        gpu::allow_copies(module, uses, &mut clusters);
    }
    for global in uses::listed(module) {
        clusters.is_copied[global as usize] &= is_gpu && is_lds(&module.globals[global as usize]);
    }
    join_structure(module, uses, &mut clusters);
    let listed: HashSet<&[u8]> = options.listed_names.iter().map(Vec::as_slice).collect();
    let is_listed =
        |global: &Global| global.is_local() && listed.contains(symbol_name(&global.name));
    clusters.keeps_name = module.globals.iter().map(is_listed).collect();
    join_unreachable(module, uses, options, &mut clusters);
    assembly::join(module, uses, &mut clusters);
    tables::join(module, uses, &mut clusters)?;
    if is_gpu {
        gpu::join(module, uses, &mut clusters);
    }
    if is_gpu || options.relocatable {
        join_users(module, uses, options.relocatable, &mut clusters);
    }
    Ok(clusters)
}

fn join_structure(module: &Module, uses: &[Uses], clusters: &mut Clusters) {
    let first = clusters.first_partition();
    let associated = module.kind("associated");
    let mut comdats: HashMap<u32, u32> = HashMap::default();
    for ((index, global), uses) in (0..).zip(&module.globals).zip(uses) {
        if !is_emitted(global) {
            continue;
        }
        let mut join_all = |others: &[u32], reason| {
            let is_here =
                |&&other: &&u32| module.globals.get(other as usize).is_none_or(is_emitted);
            others.iter().filter(is_here).for_each(|&other| clusters.join(index, other, reason));
        };
        if global.linkage() == linkage::APPENDING {
            join_all(
                &[&[first], &uses.globals[..]].concat(),
                "constructors and destructors keep their order",
            );
        } else if global.has_named_section() && global.section != b"llvm.metadata" {
            join_all(&[first], "named sections keep their order");
        }
        match global.kind {
            Kind::Alias => join_all(&uses.globals, "an alias stays with its target"),
            Kind::Ifunc => join_all(&uses.globals, "an ifunc stays with its resolver"),
            Kind::Variable | Kind::Function => {}
        }
        join_all(&uses.labels_of, "the address of a label stays with its function");
        for node in
            associated.into_iter().flat_map(|kind| uses::attached(&global.attachments, kind))
        {
            let values =
                module.nodes.get(node).nodes().flat_map(|node| module.nodes.get(node).values());
            let targets: Vec<u32> =
                values.filter_map(|value| uses::named_global(module, value)).collect();
            join_all(&targets, "a section stays with the one it is associated with");
        }
        if let Some(comdat) = global.comdat {
            join_all(&[*comdats.entry(comdat).or_insert(index)], "a comdat stays whole");
        }
        let used = |used: &u32| &module.globals[*used as usize];
        if uses.globals.iter().any(|index| *used(index).name == *BRANCH_FUNNEL) {
            let tables = uses.globals.iter().filter(|index| used(index).kind != Kind::Function);
            join_all(&tables.copied().collect::<Vec<_>>(), "a branch funnel stays with its tables");
        }
    }
}

/// Joins users to definitions that would not work under the name that another object needs.
fn join_unreachable(module: &Module, uses: &[Uses], options: &Options, clusters: &mut Clusters) {
    let is_arm = module.triple.starts_with(b"arm") || module.triple.starts_with(b"thumb");
    let is_listed = clusters.keeps_name.clone();
    let reason = |index: u32| {
        let global = &module.globals[index as usize];
        // `LowerEmuTLS` makes symbols for variables, and none for their aliases.
        if global.is_thread_local()
            && (global.kind == Kind::Alias || needs_alias(module, index, options))
        {
            Some("an alias of a thread-local stays with its users")
        } else if is_arm && global.is_local() && *global.name == *CXX_PERSONALITY {
            Some("a personality that is known by name stays with its users")
        } else if is_listed[index as usize] {
            Some("a static that an option names stays with its users")
        } else {
            None
        }
    };
    for (user, uses) in (0..).zip(uses) {
        for &used in uses.globals.iter().filter(|&&used| is_emitted(&module.globals[used as usize]))
        {
            reason(used).into_iter().for_each(|reason| clusters.join(user, used, reason));
        }
    }
}

/// Joins users to what can be neither copied nor reached from another object. A joined user
/// cannot be copied either, so this spreads upwards.
fn join_users(module: &Module, uses: &[Uses], relocatable: bool, clusters: &mut Clusters) {
    let mut users: Vec<Vec<(u32, &'static str)>> = vec![Vec::new(); uses.len()];
    for (user, uses) in (0..).zip(uses) {
        let is_static = |&&used: &&u32| relocatable && module.globals[used as usize].is_local();
        for &used in uses.globals.iter().filter(is_static) {
            users[used as usize].push((user, "with -r, a static stays with its users"));
        }
        for &callee in &uses.calls.direct {
            users[callee as usize].push((user, "GPU code stays with the functions it calls"));
        }
    }
    let is_single =
        |&index: &usize| !clusters.is_copied[index] && is_emitted(&module.globals[index]);
    let mut waiting: Vec<usize> = (0..uses.len()).filter(is_single).collect();
    while let Some(used) = waiting.pop() {
        for (user, reason) in std::mem::take(&mut users[used]) {
            clusters.join(user, used as u32, reason);
            waiting.push(user as usize);
        }
    }
}
