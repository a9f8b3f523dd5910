//! Brings a cached object up to date with the names and lines that its key left out.
//!
//! When a module imports a function that uses a static, the static is renamed `name.llvm.N`, where
//! N comes from the hash of its whole module. Any edit to that module changes N, the serial numbers
//! of its string literals (`.str.12`), and its lines and checksum in the debug information, yet no
//! instruction in the importer. So keys leave these out, and a hit writes today's values into the object.
//!
//! The names are those of `ModuleSummaryIndex::getGlobalNameForLocal` in `IR/ModuleSummaryIndex.h`.

mod bindings;
mod checksums;
mod lines;
#[cfg(test)]
mod tests;
mod uses;

use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::HashSet;
use memchr::memmem;
use serde::{Deserialize, Serialize};

pub(crate) use self::bindings::may_be_numbered;
pub use self::bindings::{Binding, rebind};
use self::bindings::{can_rebind, hides_numbered_name, names_a_copy};
use self::lines::LinesRecord;
pub use self::lines::{Lines, Root};
pub(crate) use self::uses::Uses;
use crate::objects::{self, Object};

/// Finds those of `FixUps::ordered_names`, by position, whose order counts even if the object
/// does not use them all. Only a job that misses needs to know.
pub type Comparable = Arc<dyn Fn() -> Vec<u32> + Send + Sync>;

/// What a job's import key leaves out, as it is in this link.
#[derive(Clone, Default)]
pub struct FixUps {
    /// That of the job's own module, which an edit to a comment changes.
    pub own_suffix: u64,
    pub bindings: Vec<Binding>,
    /// Whether a profile may confuse a function with a copy that the back end made.
    pub is_profiled: bool,
    /// Names whose alphabetical order may shape the code. Equal keys list the same symbols.
    pub ordered_names: Vec<String>,
    /// How many of them, from the first, count whenever the object uses them.
    pub exposed_names: u32,
    pub comparable: Option<Comparable>,
    pub lines: Lines,
}

/// The same, as it was when an object was made.
#[derive(Default, Serialize, Deserialize)]
pub struct FixUpRecord {
    own_suffix: u64,
    bindings: Vec<Binding>,
    /// Positions in `FixUps::ordered_names`, alphabetically: those that are `Comparable`, and
    /// those that the object uses.
    orders: Vec<Vec<u32>>,
    lines: LinesRecord,
}

impl FixUps {
    /// `None` if a new object could not be brought up to date later.
    pub fn record_for(&self, bytes: &[u8], dwo: Option<&[u8]>) -> Option<FixUpRecord> {
        let object = objects::parse(bytes).ok()?;
        let (names, is_decorated) = (object.names().ok()?, object.decorates_names());
        let is_lost = |name: &&[u8]| {
            hides_numbered_name(name, &self.bindings, is_decorated)
                || self.is_profiled && names_a_copy(name)
        };
        if !can_rebind(bytes, &*object, &self.bindings)
            || names.iter().any(is_lost)
            || self.bindings.iter().any(|binding| spells(dwo, binding.suffix))
        {
            return None;
        }
        let uses = Uses::new(names, is_decorated);
        let name = |position: &u32| self.ordered_names[*position as usize].as_bytes();
        let is_used = uses.of_symbols(self.ordered_names.iter().map(String::as_str))?;
        let mut orders = Vec::from_iter(self.comparable.iter().map(|find| find()));
        orders.push((0..self.exposed_names).filter(|&at| is_used[at as usize]).collect());
        orders.iter_mut().for_each(|order| order.sort_by_key(name));
        let strings = debug_strings(bytes, &*object, dwo);
        let described = self.lines.debug_names().flatten().flatten();
        let mut is_copied = uses.of_copies(described.map(String::as_str))?.into_iter();
        let mut is_named = |name: &String| {
            is_copied.next() != Some(false)
                || strings.as_ref().is_none_or(|strings| strings.contains(name.as_bytes()))
        };
        let is_shown = self.lines.debug_names().map(|names| {
            names.is_none_or(|names| names.iter().filter(|name| is_named(name)).count() > 0)
        });
        let (own_suffix, bindings) = (self.own_suffix, self.bindings.clone());
        Some(FixUpRecord { own_suffix, bindings, orders, lines: self.lines.record(is_shown) })
    }

    /// Applies the fix-ups to a cached object. Fails if it is not what this link would compile.
    pub fn bind(
        &self,
        object: &mut Vec<u8>,
        dwo: &mut Option<Vec<u8>>,
        old: &FixUpRecord,
    ) -> Result<()> {
        let holds = |order: &Vec<u32>| {
            let names = order.iter().map(|&at| self.ordered_names.get(at as usize));
            names.collect::<Option<Vec<_>>>().is_some_and(|names| names.is_sorted())
        };
        ensure!(old.orders.iter().all(holds), "names have changed places");
        self.lines.bind(object, dwo, &old.lines)?;
        let with_own = |suffix, imports: &[Binding]| {
            [&[Binding { suffix, numbered_names: Vec::new() }], imports].concat()
        };
        let then = with_own(old.own_suffix, &old.bindings);
        if old.own_suffix != self.own_suffix {
            let is_replaceable = can_rebind(object, &*objects::parse(object)?, &then[..1]);
            ensure!(is_replaceable && !spells(dwo.as_deref(), old.own_suffix), "its suffix stays");
        }
        rebind(object, &then, &with_own(self.own_suffix, &self.bindings))
    }
}

fn spells(dwo: Option<&[u8]>, suffix: u64) -> bool {
    dwo.is_some_and(|dwo| memmem::find(dwo, suffix.to_string().as_bytes()).is_some())
}

/// The names in its DWARF. `None` if it has none, or has CodeView, which spells them otherwise.
fn debug_strings<'a>(
    bytes: &'a [u8],
    object: &dyn Object,
    dwo: Option<&'a [u8]>,
) -> Option<HashSet<&'a [u8]>> {
    let find = |object: &dyn Object, name: &[u8]| {
        object.sections().into_iter().find(|section| section.name == name).map(|found| found.range)
    };
    let own = find(object, b".debug_str").or_else(|| find(object, b"__debug_str"))?;
    let split = match dwo {
        Some(dwo) => &dwo[find(&*objects::parse(dwo).ok()?, b".debug_str.dwo")?],
        None => &[],
    };
    let strings = [&bytes[own], split].into_iter().flat_map(|all| all.split(|&byte| byte == 0));
    find(object, b".debug$S").is_none().then(|| strings.collect())
}
