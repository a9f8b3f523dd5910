//! Whether late-bound names that have changed places could have been compared with each other.
//!
//! Scalar evolution compares globals only within one function. Inlining and constant propagation
//! carry an address along the references between definitions, so two addresses meet only if some
//! definition reaches both. It does not matter whether either is left in the object.

use foldhash::{HashMap, HashSet};

use crate::bitcode::Guid;
use crate::graph;

#[derive(Clone)]
pub struct OrderedName {
    pub name: String,
    pub symbol: Guid,
}

/// A job's names whose alphabetical order may shape its code. Equal keys list the same symbols.
#[derive(Clone, Default)]
pub struct Names {
    pub ordered: Vec<OrderedName>,
    /// Each symbol with a definition that mentions it.
    pub uses: Vec<(Guid, Guid)>,
    /// Static variables through which `GlobalOpt` may forward a stored address to any other user.
    pub stores: Vec<Guid>,
    /// Whether `uses` is not the whole story, so that any two names may meet.
    pub all_meet: bool,
}

impl Names {
    /// The positions in `ordered`, alphabetically.
    pub fn order(&self) -> Vec<u32> {
        let mut order: Vec<u32> = (0..self.ordered.len() as u32).collect();
        order.sort_by_key(|&at| &self.ordered[at as usize].name);
        order
    }

    /// Whether an earlier `order`, or a part of it, still holds.
    pub fn keep(&self, order: &[u32]) -> bool {
        self.displaced(order).is_some_and(|displaced| displaced.is_empty())
    }

    /// Whether it holds for each two names that can meet.
    pub fn keep_where_they_meet(&self, order: &[u32]) -> bool {
        self.displaced(order).is_some_and(|displaced| {
            displaced.is_empty() || !self.all_meet && !self.any_meet_out_of_order(&displaced)
        })
    }

    /// Those that have changed places with another, in their old order.
    fn displaced(&self, order: &[u32]) -> Option<Vec<&OrderedName>> {
        let names = order.iter().map(|&at| self.ordered.get(at as usize));
        let names: Vec<&OrderedName> = names.collect::<Option<_>>()?;
        let mut least: Vec<&str> = names.iter().map(|each| each.name.as_str()).collect();
        for at in (1..least.len()).rev() {
            least[at - 1] = least[at - 1].min(least[at]);
        }
        let mut greatest = "";
        let displaced = names.into_iter().zip(least).filter(|&(each, least_from_here)| {
            greatest = greatest.max(&each.name);
            greatest != least_from_here
        });
        Some(displaced.map(|(each, _)| each).collect())
    }

    fn any_meet_out_of_order(&self, names: &[&OrderedName]) -> bool {
        let mut users: HashMap<Guid, Vec<Guid>> = HashMap::default();
        self.uses.iter().for_each(|&(symbol, user)| users.entry(symbol).or_default().push(user));
        let users = |symbol| users.get(&symbol).into_iter().flatten().copied();
        let sharing: HashSet<Guid> =
            graph::reachable(self.stores.iter().copied(), users).into_iter().collect();
        let mut latest: HashMap<Option<Guid>, &str> = HashMap::default();
        names.iter().any(|each| {
            graph::reachable([each.symbol], users).into_iter().any(|user| {
                // All who reach a store count as one place.
                let place = Some(user).filter(|user| !sharing.contains(user));
                latest.insert(place, &each.name).is_some_and(|before| before > each.name.as_str())
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]
        #[test]
        fn only_a_swap_between_names_that_one_place_reaches_counts(
            texts in vec("[a-d]", 4),
            uses in vec((0..9u64, 4..9u64), 0..7),
            stores in vec(4..9u64, 0..2),
        ) {
            let uses_of = |user| uses.iter().filter(move |each| each.1 == user).map(|each| each.0);
            let reached = |user| graph::reachable([user], uses_of);
            let (sharing, mut places): (Vec<_>, Vec<_>) =
                (0..9).map(reached).partition(|all| stores.iter().any(|store| all.contains(store)));
            places.push(sharing.concat());
            let holds = places.iter().all(|place| {
                (0..).zip(&texts).filter(|(symbol, _)| place.contains(symbol)).is_sorted_by_key(|each| each.1)
            });

            let ordered = (0..).zip(&texts).map(|(symbol, name)| OrderedName { name: name.clone(), symbol });
            let names = Names { ordered: ordered.collect(), uses, stores, all_meet: false };
            prop_assert_eq!(names.keep_where_they_meet(&[0, 1, 2, 3]), holds);
            prop_assert_eq!(names.keep(&[0, 1, 2, 3]), texts.is_sorted());
            prop_assert!(names.keep(&names.order()));
        }
    }
}
