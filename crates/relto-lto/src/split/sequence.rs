//! Lines the definitions up in the module's order, and cuts the line into partitions.

use std::ops::Range;

use foldhash::HashMap;
use index_vec::{IndexVec, index_vec};
use relto_base::graph;
use relto_bitcode::codes::attribute_kind::{MIN_SIZE, OPTIMISE_FOR_SIZE};
use relto_bitcode::ir::{Global, Module, Value};

use super::clusters::{ClusterId, Clusters};
use super::cuts::{Cuts, Item};
use super::debug::DebugInfo;
use super::options::{Options, Stage};
use super::uses::{Uses, is_emitted};
use super::{gpu, names};

/// The usual weight of a partition. Less makes edits cheaper and first links dearer.
const USUAL_WEIGHT: u64 = 1536;
/// GPU instructions take longer to compile.
const USUAL_GPU_WEIGHT: u64 = 1024;
/// The tail takes half as long again as the code generator.
const USUAL_TAIL_WEIGHT: u64 = 1024;
/// With all of the optimiser to run too, an instruction costs several times as much.
const USUAL_UNOPTIMISED_WEIGHT: u64 = 160;
/// Where the code generator saves bytes across functions, it must see many of them at once.
const USUAL_SIZE_WEIGHT: u64 = 16 * USUAL_WEIGHT;
/// The targets on which it does, by the machine outliner and by merging globals.
const SIZE_TARGETS: [&str; 4] = ["aarch64", "arm", "thumb", "riscv"];
/// The item of a global that is not emitted.
const NOWHERE: u32 = u32::MAX;

index_vec::define_index_type! {
    /// A partition, by its place among those of its module.
    pub struct PartitionId = u32;
}

impl PartitionId {
    /// Holds everything whose order against other objects matters.
    pub const FIRST: Self = Self::from_raw_unchecked(0);
}

pub type Partitions = IndexVec<PartitionId, PlannedPartition>;
/// For each global, the partition that defines it or has its first copy; `None` if it is not emitted.
pub type Homes = Vec<Option<PartitionId>>;

#[derive(Default)]
pub struct PlannedPartition {
    pub label: String,
    /// Its own in the module's order, then copies in order of first use.
    pub definitions: Vec<u32>,
    /// What it has `available_externally`, for the optimiser.
    pub available: Vec<u32>,
    /// The compile units whose types and other leftovers it describes.
    pub units: Range<usize>,
    /// Its share of each of `llvm.used` and `llvm.compiler.used`.
    pub used: Vec<(u32, Vec<Value>)>,
    /// The edges of the call graph profile that start here, each with its callee.
    pub calls: Vec<(u32, u32)>,
    pub weight: u64,
}

/// First comes what the first partition must hold, then each cluster of functions, then data
/// that no function uses, and last the compile units. Other data goes with its first user.
pub struct Sequence {
    items: Vec<Item>,
    item_of: Vec<u32>,
    first_unit: usize,
}

impl Sequence {
    pub fn of(module: &Module, uses: &[Uses], clusters: &mut Clusters, debug: &DebugInfo) -> Self {
        let emitted = || (0..).zip(&module.globals).filter(|(_, global)| is_emitted(global));
        let mut by_cluster: IndexVec<ClusterId, Vec<u32>> = index_vec![Vec::new(); uses.len() + 1];
        let cluster_of: Vec<ClusterId> =
            (0..=uses.len() as u32).map(|index| clusters.cluster_of(index)).collect();
        emitted().for_each(|(index, _)| by_cluster[cluster_of[index as usize]].push(index));
        let mut take_cluster =
            |member: u32| std::mem::take(&mut by_cluster[cluster_of[member as usize]]);
        let mut sequence =
            Self { items: Vec::new(), item_of: vec![NOWHERE; uses.len()], first_unit: 0 };

        let mut leaders = vec![(b"start".to_vec(), take_cluster(clusters.first_partition()))];
        let functions = emitted()
            .filter(|(index, global)| global.has_body() && !clusters.is_copied[*index as usize]);
        leaders.extend(functions.map(|(index, global)| (names::stem(global), take_cluster(index))));
        for (name, members) in leaders {
            sequence.add(name, members, uses, &mut take_cluster);
        }
        let code = sequence.items.len();
        for (index, global) in emitted() {
            let members = take_cluster(index);
            if !members.is_empty() {
                sequence.add(names::stem(global), members, uses, &mut take_cluster);
            }
        }
        sequence.first_unit = sequence.items.len();
        sequence.items.extend(debug.items());

        // These objects take their target features from their first function, so each needs one.
        if gpu::is_target(module) || module.triple.starts_with(b"mips") {
            sequence.items[code..].iter_mut().for_each(|item| item.weight = 0);
            let is_in_first = |(index, _): &(u32, _)| sequence.item_of[*index as usize] == 0;
            if !emitted().filter(is_in_first).any(|(_, global)| global.has_body()) {
                sequence.items[0].weight = 0;
            }
        }
        sequence
    }

    /// Adds an item of `members`, and of the clusters that they are the first to use.
    fn add(
        &mut self,
        name: Vec<u8>,
        mut members: Vec<u32>,
        uses: &[Uses],
        take_cluster: &mut impl FnMut(u32) -> Vec<u32>,
    ) {
        if members.is_empty() && !self.items.is_empty() {
            return;
        }
        let weight = members.iter().map(|&member| uses[member as usize].weight).sum();
        while let Some(member) = members.pop() {
            self.item_of[member as usize] = self.items.len() as u32;
            uses[member as usize]
                .globals
                .iter()
                .for_each(|&used| members.extend(take_cluster(used)));
        }
        self.items.push(Item { name, weight });
    }

    /// The name of the item that holds a definition.
    pub fn neighbour(&self, definition: usize) -> &[u8] {
        &self.items[self.item_of[definition] as usize].name
    }

    /// The partitions, and each definition's home among them.
    pub fn cut(
        &self,
        module: &Module,
        uses: &[Uses],
        clusters: &Clusters,
        options: &Options,
    ) -> (Partitions, Homes) {
        let is_gpu = gpu::is_target(module);
        let cuts = Cuts::rank(&self.items);
        let at_most = if clusters.forbids_splitting.is_some() { 1 } else { options.at_most.max(1) };
        let at_least = options.at_least.clamp(1, at_most);
        let unsplit: u64 = uses.iter().map(|uses| uses.weight).sum();
        let mut usual_weight = match options.stage {
            Stage::Optimise { .. } => USUAL_UNOPTIMISED_WEIGHT,
            Stage::Generate if is_gpu => USUAL_GPU_WEIGHT,
            _ if counts_bytes(module, uses) => USUAL_SIZE_WEIGHT,
            Stage::Generate => USUAL_WEIGHT,
            Stage::Tail => USUAL_TAIL_WEIGHT,
        };
        loop {
            let count = cuts.natural_count(usual_weight).clamp(at_least, at_most);
            let (partitions, homes) =
                self.partitions(&cuts.ends(count), uses, &clusters.is_copied, options.tag);
            // Copies of GPU functions must not make a first link much dearer.
            let split: u64 = partitions.iter().map(|partition| partition.weight).sum();
            if !is_gpu || count == at_least || split <= 2 * unsplit {
                return (partitions, homes);
            }
            usual_weight = usual_weight.saturating_mul(2);
        }
    }

    fn partitions(
        &self,
        ends: &[usize],
        uses: &[Uses],
        is_copied: &[bool],
        tag: &str,
    ) -> (Partitions, Homes) {
        let mut partitions = Partitions::new();
        let mut partition_of: Vec<PartitionId> = Vec::new();
        let mut ordinals: HashMap<&[u8], u64> = HashMap::default();
        for &end in ends {
            let name =
                if end == self.items.len() { &b"end"[..] } else { &self.items[end - 1].name };
            let ordinal = *ordinals.entry(name).and_modify(|count| *count += 1).or_default();
            let [first, last] =
                [partition_of.len(), end].map(|item| item.saturating_sub(self.first_unit));
            let weight =
                self.items[self.first_unit..][first..last].iter().map(|unit| unit.weight).sum();
            let id = partitions.push(PlannedPartition {
                label: names::label(name, ordinal, tag),
                units: first..last,
                weight,
                ..PlannedPartition::default()
            });
            partition_of.resize(end, id);
        }
        let home = |&item: &u32| partition_of.get(item as usize).copied();
        let homes: Homes = self.item_of.iter().map(home).collect();
        let mut own: Vec<(PartitionId, u32)> = homes
            .iter()
            .copied()
            .zip(0..)
            .filter_map(|(home, index)| Some((home?, index)))
            .collect();
        // A copy that nothing uses is still defined once, after those that are used.
        own.sort_by_key(|&(home, index)| (home, is_copied[index as usize]));
        for run in own.chunk_by(|one, other| one.0 == other.0) {
            let copies = |user: u32| {
                uses[user as usize].globals.iter().copied().filter(|&used| is_copied[used as usize])
            };
            let members = || run.iter().map(|&(_, index)| index);
            let used =
                graph::reachable(members().filter(|&index| !is_copied[index as usize]), copies);
            let partition = &mut partitions[run[0].0];
            partition.definitions = graph::reachable(used.into_iter().chain(members()), copies);
            partition.weight +=
                partition.definitions.iter().map(|&index| uses[index as usize].weight).sum::<u64>();
        }
        (partitions, homes)
    }
}

/// Whether most of the code is compiled with `-Os` or `-Oz`, for one of `SIZE_TARGETS`.
fn counts_bytes(module: &Module, uses: &[Uses]) -> bool {
    let is_for_size = |function: &Global| {
        [MIN_SIZE, OPTIMISE_FOR_SIZE].iter().any(|&kind| module.has_attribute(function, kind))
    };
    let vote = |(function, uses): (&Global, &Uses)| {
        if is_for_size(function) { uses.weight as i64 } else { -(uses.weight as i64) }
    };
    let functions = module.globals.iter().zip(uses).filter(|(global, _)| global.has_body());
    SIZE_TARGETS.iter().any(|start| module.triple.starts_with(start.as_bytes()))
        && functions.map(vote).sum::<i64>() > 0
}
