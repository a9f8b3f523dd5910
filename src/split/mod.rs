//! Splits an optimised module into partitions whose code can be generated, and cached, apart.
//! No I/O. `docs/partitions.md` has the rules.

mod assembly;
mod checksums;
mod cuts;
mod debug;
mod debug_types;
mod declarable;
mod frames;
mod gpu;
mod names;
mod namesakes;
mod objects;
mod partition;
mod plan;
mod sequence;
mod strings;
mod tables;
mod ties;
mod uses;

use anyhow::{Result, bail};

use crate::bitcode::file::File;
use crate::ir::Module;
use crate::sys::threads;
pub use checksums::Checksums;
use debug::DebugInfo;
pub use declarable::{Tags, tags_defined};
pub use objects::{OldNames, Seams};
use plan::Plan;
pub use strings::option_moves_strings;
use ties::Ties;
use uses::Uses;

pub struct Options<'a> {
    /// The fewest partitions, where the code allows it.
    pub at_least: usize,
    /// The most partitions. It overrides `at_least`.
    pub at_most: usize,
    /// The link is `-r`: statics must stay local, so their users stay with them.
    pub relocatable: bool,
    /// Whether the link gives equal strings of different objects one address.
    pub merges_strings: bool,
    /// The link's relocation model.
    pub is_pic: bool,
    /// Tells this module's statics from those of the link's other modules. Empty for Full LTO.
    pub tag: &'a str,
    /// Each `.llvm.FROM` in a name is spelt `.llvm.TO`.
    pub suffixes: &'a [(u64, u64)],
    /// Whether `Checksums::restore` will be able to find its stand-ins in the objects.
    pub hides_checksums: bool,
    /// Whether every function's call frame is described, even without debug information.
    pub describes_frames: bool,
    /// The names by which the link's options may seek a static.
    pub listed_names: &'a [Vec<u8>],
    /// Picks out the structs that debug information outside the module may define too.
    pub tags_elsewhere: &'a (dyn for<'t> Fn(&Tags<'t>) -> Tags<'t> + Sync),
    /// Has no effect on the result.
    pub threads: usize,
}

pub struct Partition {
    /// Stable across edits, unique, and safe as a file name.
    pub label: String,
    /// For people.
    pub title: String,
    pub bitcode: Vec<u8>,
}

pub struct Split {
    /// The first holds everything whose order against other objects matters.
    pub partitions: Vec<Partition>,
    /// Why some definitions could not be parted.
    pub kept_together: Vec<String>,
    /// To be restored in what is made of the partitions.
    pub checksums: Checksums,
    /// To be mended in the partitions' objects.
    pub seams: Seams,
}

/// The error that says why only the module as it is, in lld's hands, is sure to give lld's result.
#[derive(Debug)]
pub struct NeedsWhole(pub String);

impl std::fmt::Display for NeedsWhole {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for NeedsWhole {}

pub fn split(optimised: &[u8], options: &Options) -> Result<Split> {
    let file = File::parse(optimised)?;
    let &[block] = &file.modules[..] else { bail!("the bitcode holds several modules") };
    let mut module = Module::parse(&file, block)?;
    let checksums =
        if options.hides_checksums { Checksums::of(&module) } else { Checksums::default() };
    checksums.hide(&mut module);
    module.canonicalise();
    names::respell_suffixes(&mut module, options.suffixes);
    let uses = Uses::of_all(&module, options.threads)?;
    let mut ties = Ties::find(&module, &uses, options)?;
    let assigned = std::mem::take(&mut ties.assigned);
    let debug = DebugInfo::take(&mut module, &uses, options);
    if debug.is_emitted() || options.describes_frames {
        frames::share_section(&mut module);
    }
    if options.relocatable {
        debug.tie_echoes(&module, &uses, &mut ties);
    }
    let plan = Plan::make(&mut module, &uses, ties, &debug, options);
    let whole =
        partition::Whole { module: &module, uses: &uses, debug: &debug, plan: &plan, options };
    let made = threads::map::<_, Result<Vec<_>>>(options.threads, plan.parts.len(), |index| {
        whole.partition(index)
    })?;
    let (partitions, seams): (_, Vec<_>) = made.into_iter().unzip();
    let seams = Seams {
        old_names: objects::old_names(&seams, plan.additions(&module)),
        partitions: seams,
        assigned,
        relocatable: options.relocatable,
        tag: options.tag.into(),
        real_suffixes: options.suffixes.iter().map(|&(real, spelt)| (spelt, real)).collect(),
    };
    Ok(Split { partitions, kept_together: plan.kept_together, checksums, seams })
}

#[cfg(test)]
mod tests;
