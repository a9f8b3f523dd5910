//! Gives the compile units of one partition their share of the lists.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use relto_bitcode::ir::{Excerpt, Kind};

use super::nodes::variable;
use super::{DebugInfo, Entry};
use crate::split::uses::{attached, is_emitted};

impl DebugInfo {
    /// Fills in the lists of the units that the excerpt reaches, and names those units.
    /// `subprograms` are those of the functions that it defines, and `symbols` reach echoed statics.
    pub fn complete(
        &self,
        excerpt: &mut Excerpt,
        units: &Range<usize>,
        subprograms: impl Iterator<Item = u32>,
        symbols: &HashMap<u32, u32>,
    ) -> Result<()> {
        let module = excerpt.module;
        let mut entries: Vec<Entry> = Vec::new();
        let mut own_units = HashSet::default();
        for unit in subprograms.filter_map(|subprogram| self.unit_of(module, subprogram)) {
            if own_units.insert(unit) {
                entries.extend(&self.units[unit].context);
            }
        }
        entries.extend(self.units[units.clone()].iter().flat_map(|unit| &unit.leftovers));

        // Entries reach more subprograms and variables, which have entries of their own.
        let (mut included, mut globals_seen, mut distinct_seen) = (0, 0, 0);
        let (mut reached, mut echoed) = (Vec::new(), 0);
        loop {
            for global in &excerpt.globals[globals_seen..] {
                entries.extend(
                    attached(&global.attachments, self.kind)
                        .filter_map(|node| self.of_variables.get(&node)),
                );
            }
            for node in &excerpt.distinct_nodes()[distinct_seen..] {
                entries.extend(self.of_subprograms.get(node).into_iter().flatten());
                reached.extend(self.unit_numbers.get(node));
            }
            (globals_seen, distinct_seen) = (excerpt.globals.len(), excerpt.distinct_nodes().len());
            if included == entries.len() {
                if echoed == reached.len() {
                    break;
                }
                let units = &reached[std::mem::replace(&mut echoed, reached.len())..];
                entries.extend(self.echo(excerpt, units, symbols)?);
            }
            for entry in &entries[std::mem::replace(&mut included, entries.len())..] {
                excerpt.include(self.units[entry.unit].node)?;
                excerpt.include(entry.node)?;
            }
        }

        let mut lists: BTreeMap<(usize, usize), Vec<u32>> = BTreeMap::new();
        let mut seen = HashSet::default();
        for entry in entries.into_iter().filter(|&entry| seen.insert(entry)) {
            lists.entry((entry.unit, entry.list)).or_default().push(entry.node);
        }
        for ((unit, list), members) in lists {
            let tuple = excerpt.add_tuple(members);
            excerpt.fill(self.units[unit].node, list, tuple)?;
        }
        // Any unit, even an empty one, makes the code generator describe every function's frame.
        if !reached.iter().any(|&unit: &usize| self.units[unit].is_emitted) {
            reached.extend(self.units.iter().position(|unit| unit.is_emitted));
        }
        reached.sort_unstable();
        let nodes = reached.into_iter().map(|unit: usize| self.units[unit].node).collect();
        excerpt.add_named(b"llvm.dbg.cu", nodes)
    }

    /// The echoes of `units` that the excerpt does not describe already.
    fn echo(
        &self,
        excerpt: &mut Excerpt,
        units: &[usize],
        symbols: &HashMap<u32, u32>,
    ) -> Result<Vec<Entry>> {
        let module = excerpt.module;
        let globals = excerpt.globals.iter().zip(excerpt.origins());
        let described = globals.filter(|(global, _)| {
            global.kind == Kind::Variable && !global.attachments.is_empty()
                || global.has_body() && is_emitted(global)
        });
        let described: HashSet<u32> = described.map(|(_, &index)| index).collect();
        let variables: HashSet<u32> = excerpt.distinct_nodes().iter().copied().collect();
        let is_begun =
            |&node: &u32| variable(module, node).is_some_and(|own| variables.contains(&own));
        let mut entries = Vec::new();
        for &unit in units {
            for echo in &self.units[unit].echoes {
                // The optimiser may have cut a variable into several, of which some are here.
                let node = echo.original.filter(is_begun).unwrap_or(echo.node);
                match echo.global.map(|global| (global, symbols.get(&global))) {
                    Some((global, _)) if described.contains(&global) && !echo.is_declaration => {
                        continue;
                    }
                    Some((global, Some(&symbol))) => {
                        let place = excerpt.declare(symbol)?;
                        // A static's own declaration brings its description.
                        if symbol == global {
                            continue;
                        }
                        excerpt.attach(place, self.kind, node)?;
                    }
                    _ => {}
                }
                entries.push(Entry { unit, list: echo.list, node });
            }
        }
        Ok(entries)
    }
}
