//! Gathers a module's digests, and what `survey` finds in it, into its `Details`.

use anyhow::{Result, ensure};
use relto_base::digest::Hasher;
use relto_bitcode::codes::linkage;
use relto_bitcode::ir::{Global, Kind, Module, field};

use super::{Declaration, Referents, Walk};
use crate::places::graph::{Places, Step};
use crate::thin::fingerprint::{Definition, Details, Naming};
use crate::thin::structs::Structs;
use crate::thin::{lines, name_uses, survey};

pub fn of(module: &Module) -> Result<(Details, Vec<Naming>)> {
    ensure!(!module.has_use_lists, "the order of uses is preserved");
    ensure!(!survey::lists_local_imports(module), "a unit lists a function's imported entities");
    let mut places = Places::default();
    let (referents, metadata) = Referents::of(module, &mut places)?;

    let all = 0..module.globals.len() as u32;
    let mut headers = Vec::new();
    let declare = |global| {
        let (Walk { hasher, typed, steps, .. }, header) = referents.declaration(global)?;
        headers.push(header);
        Ok(Declaration { digest: hasher.finish(), typed, item: places.add(&steps) })
    };
    let declarations = all.clone().map(declare).collect::<Result<Vec<_>>>()?;
    let (base_types, base) = referents.base(metadata);
    let base = base.finish(&declarations, &mut places);

    let mut whole = Walk::new(&referents, "whole");
    whole.hasher.digest(&base.digest);
    referents.types.iter().fold(&mut whole.hasher, Hasher::digest);
    let (mut definitions, mut constructors) = (Vec::new(), Vec::new());
    for (index, (global, declaration)) in all.clone().zip(module.globals.iter().zip(&declarations))
    {
        whole.hasher.bytes(&global.name).digest(&declaration.digest);
        whole.steps.extend(declaration.item.map(Step::Item));
        let walk = referents.definition(index)?;
        let is_listed = walk.as_ref().is_some_and(Walk::is_listed);
        whole.hides_jumps |= walk.as_ref().is_some_and(|walk| walk.hides_jumps);
        whole.takes_block_address |= walk.as_ref().is_some_and(|walk| walk.takes_block_address);
        let definition = walk.map(|walk| walk.finish(&declarations, &mut places));
        if let Some(Definition { digest, mentions, item, offsets, .. }) = &definition {
            mentions.iter().fold(whole.hasher.digest(digest), |all, &at| all.number(at.into()));
            whole.steps.extend(item.map(Step::Item));
            whole.offsets.number(*offsets);
            constructors.extend(mentions.iter().filter(|_| *global.name == *b"llvm.global_ctors"));
        }
        definitions.push(definition.filter(|_| is_listed));
    }
    // An importer empties these lists, and so no digest of a node has them.
    for &unit in module.named("llvm.dbg.cu") {
        let lists =
            field::UNIT_LISTS.iter().filter_map(|&at| module.nodes.get(unit).operands.get(at));
        lists.into_iter().try_for_each(|list| whole.operand(list))?;
    }
    module.named_nodes.iter().flat_map(|(_, nodes)| nodes).for_each(|&node| whole.node(node));

    let is_variable = |global: &Global| global.kind == Kind::Variable;
    let (variables, others) = module.globals.split_at(module.globals.partition_point(is_variable));
    ensure!(
        !others.iter().any(is_variable) && variables.iter().all(is_variable),
        "variables are out of place"
    );
    let details = Details {
        whole: whole.hasher.finish(),
        whole_item: places.add(&whole.steps),
        offsets: whole.offsets.finish().prefix(),
        base: base.digest,
        base_types,
        base_item: base.item,
        metadata_mentions: base.mentions,
        definitions,
        headers,
        shared_types: survey::shared_types(module, &referents.nodes),
        constructors,
        places,
        pins_lines: survey::pins_lines(module),
        hides_jumps: whole.hides_jumps
            || module.globals.iter().any(|each| each.name.starts_with(b"llvm.eh.sjlj")),
        hashes_names: whole.takes_block_address
            && module.groups_with("ptrauth-indirect-gotos").contains(&true),
        directives: survey::directives(module, &referents.nodes),
        is_optimised_as_one: survey::is_optimised_as_one(module),
        hides_inlining: lines::hides_inlining(module),
        variables: variables.len() as u32,
        appending: (0..)
            .zip(variables)
            .filter(|(_, global)| global.linkage() == linkage::APPENDING)
            .map(|(index, _)| index)
            .collect(),
        target_sorts_names: name_uses::target_sorts_names(module),
        has_ifuncs: module.globals.iter().any(|global| global.kind == Kind::Ifunc),
        structs: (referents.structs.as_ref())
            .and_then(|by_type| Structs::of(module, by_type, &referents.types)),
        metadata_structs: base.structs,
    };
    Ok((details, referents.namings))
}
