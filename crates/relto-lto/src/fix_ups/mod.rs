//! Brings a cached object up to date with names that its key left out.
//!
//! When a module imports a function that uses a static, the static is renamed `name.llvm.N`, where
//! N comes from the hash of its whole module. Any edit to that module changes N, the serial numbers
//! of its string literals (`.str.12`) and its checksum in the debug information, yet no instruction
//! in the importer. So keys leave these out, and a hit writes today's values into the object.
//!
//! The names are those of `ModuleSummaryIndex::getGlobalNameForLocal` in `IR/ModuleSummaryIndex.h`.

mod bindings;
#[cfg(test)]
mod tests;
mod uses;

use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::HashSet;
use relto_base::digest::Digest;
use serde::{Deserialize, Serialize};

pub use self::bindings::{Binding, rebind};
use self::bindings::{can_rebind, hides_numbered_name};
use self::uses::Uses;
use crate::objects::{self, Object};

/// Finds the sets of `FixUps::ordered_names`, by position, whose order counts even if the object
/// does not use them all. It is told which are used. Only a job that misses needs to know.
pub type Comparable = Arc<dyn Fn(&[bool]) -> Vec<Vec<u32>> + Send + Sync>;

/// What a job's import key leaves out, as it is in this link.
#[derive(Clone, Default)]
pub struct FixUps {
    pub bindings: Vec<Binding>,
    /// Names whose alphabetical order may shape the code. Equal keys list the same symbols.
    pub ordered_names: Vec<String>,
    /// How many of them, from the first, count whenever the object uses them.
    pub exposed_names: u32,
    pub comparable: Option<Comparable>,
    /// Each name under which an object may show an imported function, with its digest with lines.
    pub described: Vec<(String, Digest)>,
}

/// The same, as it was when an object was made.
#[derive(Default, Serialize, Deserialize)]
pub struct FixUpRecord {
    bindings: Vec<Binding>,
    /// Positions in `FixUps::ordered_names`, alphabetically: each set that is `Comparable`, and
    /// those that the object uses.
    orders: Vec<Vec<u32>>,
    /// Those of `FixUps::described` that may have been inlined, by position.
    inlined: Vec<(u32, Digest)>,
}

impl FixUps {
    /// `None` if a new object could not be brought up to date later.
    pub fn record_for(&self, bytes: &[u8]) -> Option<FixUpRecord> {
        let object = objects::parse(bytes).ok()?;
        let (names, is_decorated) = (object.names().ok()?, object.decorates_names());
        if !can_rebind(bytes, &*object, &self.bindings)
            || names.iter().any(|name| hides_numbered_name(name, &self.bindings, is_decorated))
        {
            return None;
        }
        let uses = Uses::new(names, is_decorated);
        let name = |position: &u32| self.ordered_names[*position as usize].as_bytes();
        let is_used = uses.of_symbols(self.ordered_names.iter().map(String::as_str))?;
        let mut orders = self.comparable.as_ref().map_or_else(Vec::new, |find| find(&is_used));
        orders.push((0..self.exposed_names).filter(|&at| is_used[at as usize]).collect());
        orders.iter_mut().for_each(|order| order.sort_by_key(name));
        let strings = debug_strings(bytes, &*object);
        let is_copied = uses.of_copies(self.described.iter().map(|(name, _)| name.as_str()))?;
        let is_named = |position: u32, name: &str| {
            strings.as_ref().is_none_or(|strings| strings.contains(name.as_bytes()))
                || is_copied[position as usize]
        };
        let inlined = (0..).zip(&self.described).filter(|(at, (name, _))| is_named(*at, name));
        let inlined = inlined.map(|(position, (_, digest))| (position, *digest)).collect();
        Some(FixUpRecord { bindings: self.bindings.clone(), orders, inlined })
    }

    /// Applies the fix-ups to a cached object. Fails if it is not what this link would compile.
    pub fn bind(&self, object: &mut Vec<u8>, old: &FixUpRecord) -> Result<()> {
        let holds = |order: &Vec<u32>| {
            let names = order.iter().map(|&at| self.ordered_names.get(at as usize));
            names.collect::<Option<Vec<_>>>().is_some_and(|names| names.is_sorted())
        };
        ensure!(old.orders.iter().all(holds), "names have changed places");
        let has_stayed = |(position, then): &(u32, Digest)| {
            self.described.get(*position as usize).is_some_and(|(_, now)| now == then)
        };
        ensure!(old.inlined.iter().all(has_stayed), "an inlined function has moved");
        rebind(object, &old.bindings, &self.bindings)
    }
}

/// The names in its DWARF. `None` if it has none, or has CodeView, which spells them otherwise.
fn debug_strings<'a>(bytes: &'a [u8], object: &dyn Object) -> Option<HashSet<&'a [u8]>> {
    let sections = object.sections();
    let find = |name: &[u8]| sections.iter().find(|section| section.name == name);
    let strings = find(b".debug_str").or_else(|| find(b"__debug_str"))?;
    let has_codeview = find(b".debug$S").is_some();
    (!has_codeview).then(|| bytes[strings.range.clone()].split(|&byte| byte == 0).collect())
}
