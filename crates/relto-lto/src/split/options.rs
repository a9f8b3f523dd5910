//! What a link asks of the splitter.

use foldhash::HashSet;

/// Names of structs and unions.
pub type Tags<'a> = HashSet<&'a [u8]>;

/// What is still to be done to the module, and so to each partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Generate,
    /// The passes of Full LTO that follow the inliner. A partition then has copies of the constants
    /// that it reaches.
    Tail,
    /// All of ThinLTO's passes. A partition then also has copies of the functions of up to so many
    /// instructions.
    Optimise {
        largest_copy: u64,
    },
}

pub struct Options<'a> {
    pub stage: Stage,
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
    /// Whether an option overrides the module's code model.
    pub sets_code_model: bool,
    /// Tells this module's statics from those of the link's other modules. Empty for Full LTO.
    pub tag: &'a str,
    /// Each `.llvm.FROM` in a name is spelt `.llvm.TO`.
    pub suffixes: &'a [(u64, u64)],
    /// Whether `Checksums::restore` will be able to find its stand-ins in the objects.
    pub hides_checksums: bool,
    /// Whether partitions have ranks for line numbers, which `Lines::restore` must then replace.
    pub hides_lines: bool,
    /// Whether every function's call frame is described, even without debug information.
    pub describes_frames: bool,
    /// The names by which the link's options may seek a static.
    pub listed_names: &'a [Vec<u8>],
    /// Picks out the structs that debug information outside the module may define too.
    pub tags_elsewhere: &'a (dyn for<'t> Fn(&Tags<'t>) -> Tags<'t> + Sync),
    /// Has no effect on the result.
    pub threads: usize,
}
