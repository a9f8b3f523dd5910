//! The order in which importing leaves a module's variables, and so their order in the output.
//!
//! After each source module, `IRLinker::run` (`IRMover.cpp`) goes through all of its variables,
//! declarations too. Each that the importer has by then, even as its own definition, moves to the
//! importer's end.

use foldhash::HashSet;
use relto_base::digest::Hasher;
use relto_bitcode::Guid;

use super::fingerprint::{Details, Naming};
use super::module::Module;

pub struct VariableOrder<'m> {
    importer: &'m Module,
    /// What the imports so far have declared in it.
    declared: HashSet<Guid>,
}

impl<'m> VariableOrder<'m> {
    pub fn new(importer: &'m Module) -> Self {
        Self { importer, declared: HashSet::default() }
    }

    /// Takes the next source module. What its imports mention stands by its place in `mentioned`.
    pub fn hash(
        &mut self,
        hasher: &mut Hasher,
        source: &Module,
        details: &Details,
        mentioned: &[u32],
    ) {
        let fingerprint = &source.fingerprint;
        let shared_guid = |symbol: u32| {
            let symbol = &fingerprint.symbols[symbol as usize];
            (symbol.naming == Naming::External).then_some(symbol.guid)
        };
        let is_shared = |guid| self.importer.has(guid) || self.declared.contains(&guid);
        let shared = (0..details.variables)
            .filter(|&symbol| shared_guid(symbol).is_some_and(is_shared))
            .filter(|symbol| !details.appending.contains(symbol));
        let own =
            mentioned.iter().copied().zip(1..).filter(|(symbol, _)| *symbol < details.variables);
        let mut moved: Vec<(u32, u64)> = shared.map(|symbol| (symbol, 0)).chain(own).collect();
        moved.sort_unstable();
        hasher.number(moved.len() as u64);
        for (symbol, mention) in moved {
            hasher.number(mention).bytes(if mention == 0 { fingerprint.name(symbol) } else { "" });
        }
        self.declared.extend(mentioned.iter().filter_map(|&symbol| shared_guid(symbol)));
    }
}
