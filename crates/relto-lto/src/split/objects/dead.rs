//! Finds the shared statics whose last use the tail has removed. On the whole module `GlobalDCE`
//! would drop them, and with them any reference to a symbol that exists nowhere.
//!
//! Such a static is made local again, and its partition compiled once more. LLVM may keep more than
//! the objects show to be needed, so one that then turns out to be missed is shared for good.

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
use relto_base::{graph, threads};

use super::references::{self, Piece};
use super::seams::Seams;
use crate::split::needs_whole::NeedsWhole;

/// A partition's number, and that of a piece of its object.
type Place = (usize, usize);

pub struct Dead<'s> {
    seams: &'s Seams,
    /// For each partition, the statics that it no longer shares.
    unshared: Vec<HashSet<Vec<u8>>>,
    missed: HashSet<Vec<u8>>,
}

impl<'s> Dead<'s> {
    pub fn new(seams: &'s Seams) -> Self {
        let unshared = vec![HashSet::default(); seams.partitions.len()];
        Self { seams, unshared, missed: HashSet::default() }
    }

    pub fn of(&self, partition: usize) -> &HashSet<Vec<u8>> {
        &self.unshared[partition]
    }

    /// Takes the latest objects, and returns the partitions that must be compiled again. If the link
    /// `drops_sections` that nothing refers to, they are left to it where that comes to the same.
    pub fn update(
        &mut self,
        objects: &[Vec<u8>],
        drops_sections: bool,
        threads: usize,
    ) -> Result<Vec<usize>> {
        let all = threads::map::<_, Result<_>>(threads, objects.len(), |at| {
            references::pieces(&objects[at])
        });
        let graph = Graph::of(all?);
        let wanted = graph.named_by(graph.places());
        // On the whole module, the tail would have gone by the static's type before making this call.
        if let Some(name) = wanted.iter().filter(|name| self.seams.statics.contains(**name)).min() {
            let name = name.escape_ascii();
            bail!(NeedsWhole(format!("a partition gained a call to {name}, which names a static")));
        }
        let mut changed = Vec::new();
        for (partition, unshared) in self.unshared.iter_mut().enumerate() {
            for symbol in unshared.extract_if(|symbol| wanted.contains(&symbol[..])) {
                self.missed.insert(symbol);
                changed.push(partition);
            }
        }

        let is_optional =
            |symbol: &[u8]| self.seams.shared.contains(symbol) && !self.missed.contains(symbol);
        let live = graph.live(is_optional);
        let needed = graph.named_by(live.iter().copied());
        let is_dead = |symbol: &[u8]| is_optional(symbol) && !needed.contains(symbol);
        let dead = || graph.definitions.iter().filter(|(symbol, _)| is_dead(symbol));
        let is_left_to_link = drops_sections
            && dead().all(|(_, place)| !live.contains(place) && graph.at(*place).is_collectable)
            && wanted.difference(&needed).all(|symbol| graph.definitions.contains_key(symbol));
        for (symbol, &(partition, _)) in dead().filter(|_| !is_left_to_link) {
            self.unshared[partition].insert(symbol.to_vec());
            changed.push(partition);
        }
        changed.sort_unstable();
        changed.dedup();
        Ok(changed)
    }
}

struct Graph<'a> {
    objects: Vec<Vec<Piece<'a>>>,
    definitions: HashMap<&'a [u8], Place>,
}

impl<'a> Graph<'a> {
    fn of(objects: Vec<Vec<Piece<'a>>>) -> Self {
        let graph = Self { objects, definitions: HashMap::default() };
        let defined = |place| graph.at(place).defines.iter().map(move |&symbol| (symbol, place));
        Self { definitions: graph.places().flat_map(defined).collect(), ..graph }
    }

    fn at(&self, (object, piece): Place) -> &Piece<'a> {
        &self.objects[object][piece]
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        let of = |object: usize| (0..self.objects[object].len()).map(move |at| (object, at));
        (0..self.objects.len()).flat_map(of)
    }

    fn named_by(&self, places: impl Iterator<Item = Place>) -> HashSet<&'a [u8]> {
        places.flat_map(|place| &self.at(place).symbols).copied().collect()
    }

    fn reached_from(&self, roots: impl Iterator<Item = Place>) -> HashSet<Place> {
        let targets = |place: Place| {
            let piece = self.at(place);
            let named = piece.symbols.iter().filter_map(|symbol| self.definitions.get(symbol));
            named.copied().chain(piece.neighbours.iter().map(move |&at| (place.0, at)))
        };
        graph::reachable(roots, targets).into_iter().collect()
    }

    /// A piece that no optional symbol leads to is there for a reason of its own.
    fn live(&self, is_optional: impl Fn(&[u8]) -> bool) -> HashSet<Place> {
        let symbols = |place: &Place| self.at(*place).defines.iter();
        let optional = self.places().filter(|place| symbols(place).any(|own| is_optional(own)));
        let dependent = self.reached_from(optional);
        self.reached_from(self.places().filter(|place| {
            !dependent.contains(place) || symbols(place).any(|own| !is_optional(own))
        }))
    }
}
