//! Splits a module into partitions that can be compiled, and cached, apart. No I/O.
//! `docs/partitions.md` has the rules.
//!
//! It takes the place of `SplitModule` in `Transforms/Utils/SplitModule.cpp`, whose partitions are
//! not stable across edits.

mod assembly;
mod checksums;
mod clusters;
mod constraints;
mod copies;
mod cuts;
mod debug;
mod escapes;
mod frames;
mod gpu;
mod interposition;
mod lines;
mod names;
mod needs_whole;
mod objects;
mod optimiser;
mod options;
mod partition;
mod plan;
mod sequence;
mod shadows;
mod strings;
mod unshare;
mod uses;

use anyhow::{Result, bail};
pub use checksums::Checksums;
use copies::Copies;
use debug::DebugInfo;
pub use debug::tags_defined;
pub use lines::Lines;
pub use needs_whole::NeedsWhole;
pub use objects::{Dead, OldNames, Seams, is_joined};
pub use options::{Options, Stage, Tags};
pub use partition::Partition;
use plan::Plan;
use relto_base::threads;
use relto_bitcode::codes::linkage;
use relto_bitcode::file::File;
use relto_bitcode::ir::Module;
pub use strings::option_moves_strings;
pub use unshare::unshare;
use uses::Uses;

use crate::thin::inlined::remarks::Inlinings;

pub struct Split {
    /// The first holds everything whose order against other objects matters.
    pub partitions: Vec<Partition>,
    /// Why some definitions had to share a partition.
    pub kept_together: Vec<String>,
    /// To be restored in what is made of the partitions.
    pub checksums: Checksums,
    /// To be mended in the partitions' objects.
    pub seams: Seams,
    /// All that the optimiser could inline in any partition.
    pub inlinings: Inlinings,
}

pub fn split(bitcode: &[u8], options: &Options) -> Result<Split> {
    let file = File::parse(bitcode)?;
    let &[block] = &file.modules[..] else { bail!("the bitcode holds several modules") };
    let mut module = Module::parse(&file, block)?;
    let checksums =
        if options.hides_checksums { Checksums::of(&module) } else { Checksums::default() };
    checksums.hide(&mut module);
    module.canonicalise();
    let promoted = match options.stage {
        Stage::Optimise { .. } => names::name_promoted_by_content(&mut module, options.suffixes),
        Stage::Generate | Stage::Tail => Default::default(),
    };
    names::respell_suffixes(&mut module, options.suffixes);
    let uses = Uses::of_all(&module, options)?;
    let imported = Uses::of_imports(&module, options)?;
    let mut clusters = constraints::clusters(&module, &uses, options)?;
    optimiser::prepare(&mut module, &uses, &imported, &mut clusters, options.stage)?;
    clusters.may_have_shadow =
        shadows::allowed(&module, &uses, &imported, &clusters.keeps_name, options);
    let statics = module.globals.iter().filter(|global| global.linkage() == linkage::INTERNAL);
    let statics = statics.map(|global| names::symbol_name(&global.name).into()).collect();
    let assigned = std::mem::take(&mut clusters.assigned);
    let debug = DebugInfo::take(&mut module, &uses, options);
    if debug.is_emitted() || options.describes_frames {
        frames::share_section(&mut module);
    }
    if options.relocatable {
        debug.join_echoes(&module, &uses, &mut clusters);
    }
    let copies = Copies::choose(&module, &uses, &imported, &clusters, options);
    let plan = Plan::make(&mut module, &uses, clusters, &copies, &debug, options);
    let whole =
        partition::Whole { module: &module, uses: &uses, debug: &debug, plan: &plan, options };
    let made: Result<Vec<_>> =
        threads::map_each(options.threads, &plan.partitions, |id, _| whole.partition(id));
    let (partitions, seams): (_, Vec<_>) = made?.into_iter().unzip();
    let seams = Seams {
        old_names: objects::old_names(&seams, plan.additions(&module)),
        partitions: seams,
        assigned,
        promoted,
        statics,
        shared: plan.shared,
        exports: plan.exports,
        relocatable: options.relocatable,
        tag: options.tag.into(),
        real_suffixes: options.suffixes.iter().map(|&(real, spelt)| (spelt, real)).collect(),
    };
    let inlinings = Copies::inlinings(&module, &plan.partitions);
    Ok(Split { partitions, kept_together: plan.kept_together, checksums, seams, inlinings })
}

#[cfg(test)]
mod tests;
