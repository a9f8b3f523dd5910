//! Keeps line numbers out of partitions.
//!
//! An edit moves all the code below it, and would change each of those partitions. So a partition
//! has the rank of each line among its own, and the real lines are written into its object.

use anyhow::Result;
use foldhash::HashMap;
use relto_bitcode::ir::{Excerpt, Operand};

use crate::places::sites::{self, Site};
use crate::restamp::{self, Fidelity, Moves, SourceFile};

/// Each file with its lines, in order. Ranks run on from file to file, since LLVM starts a new
/// statement only where the number changes.
#[derive(Clone, Default)]
pub struct Lines(Vec<(SourceFile, Vec<u32>)>);

impl Lines {
    pub(super) fn hide(excerpt: &mut Excerpt) -> Self {
        let module = excerpt.module;
        let nodes = excerpt.nodes().filter(|&node| node < module.nodes.len());
        let in_nodes: Vec<(u32, Site)> = nodes
            .flat_map(|node| sites::of_node(module, node).map(move |site| (node, site)))
            .collect();
        let in_bodies: Vec<Vec<(u32, Site)>> = (excerpt.instructions_mut())
            .map(|all| {
                let site = |index| Some((index, sites::of_instruction(module, all.get(index))?));
                (0..all.len()).filter_map(site).collect()
            })
            .collect();

        let (mut files, mut numbers) = (Vec::<(u32, Vec<u32>)>::new(), HashMap::default());
        for (_, site) in in_nodes.iter().chain(in_bodies.iter().flatten()) {
            let number = *numbers.entry(site.file).or_insert_with(|| {
                files.push((site.file, Vec::new()));
                files.len() - 1
            });
            files[number].1.push(site.line);
        }
        let (mut firsts, mut next) = (Vec::new(), 1);
        for (_, lines) in &mut files {
            lines.sort_unstable();
            lines.dedup();
            firsts.push(next);
            next += lines.len();
        }
        let rank = |site: &Site| {
            let number = numbers[&site.file];
            (firsts[number] + files[number].1.partition_point(|&line| line < site.line)) as u64
        };

        for (node, site) in &in_nodes {
            excerpt.set_literal(*node, site.position, rank(site));
        }
        for (instructions, sites) in excerpt.instructions_mut().zip(&in_bodies) {
            for (index, site) in sites {
                instructions.operands_mut(*index)[site.position] = Operand::Literal(rank(site));
            }
        }
        let named = |(file, lines)| (sites::source_file(module, file), lines);
        Self(files.into_iter().map(named).collect())
    }

    /// Takes the partition's object.
    pub fn restore(&self, object: Vec<u8>) -> Result<Vec<u8>> {
        if self.0.is_empty() {
            return Ok(object);
        }
        let (mut moves, mut first) = (Moves::default(), 1);
        for (file, lines) in &self.0 {
            moves.extend(file, (first..).zip(lines.iter().copied()));
            first += lines.len() as u32;
        }
        restamp::apply(&object, &moves, Fidelity::Behaviour)
    }
}
