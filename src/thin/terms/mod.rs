//! Which names scalar evolution can compare, whether or not they are left in the object.
//!
//! It sorts the terms of a sum by their operands, so `f("a") + f("b")` goes by the literals' names.
//! The order outlasts them if `f` is inlined afterwards. So this follows each address through the
//! job's definitions, as inlining could carry it, to see whether it or a value made of it is ever
//! combined with another. What cannot be followed, such as a store, counts as combined. A
//! branch's condition does not: the comparison stops two operands deep.
//!
//! Operands are compared only between instructions of one kind, position by position. So two names
//! meet only if their first uses have the same shape.

pub mod flows;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use self::flows::{Place, Shape};
use super::name_order::is_built_in;
use super::outline::Outline;
use crate::bitcode::Guid;
use crate::graph;

/// LLVM turns loads into calls such as `memcmp`, and back. None has more operands than this.
const LIBRARY_OPERANDS: u32 = 4;

/// What `sprintf(buffer, "%s", address)` may become.
const AS_STPCPY: Class = Class::Call { position: 2, operands: 3 };

/// A shape, as far as LLVM's comparison sees it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Any,
    Plain,
    Call { position: u32, operands: u32 },
}

/// The flows of all of a job's definitions.
#[derive(Default)]
pub struct Terms {
    /// Where an address goes as it is.
    copies: HashMap<Place<Guid>, Vec<Place<Guid>>>,
    /// Where a value made of an address goes first.
    uses: HashMap<Place<Guid>, Vec<(Class, Place<Guid>)>>,
    /// The places from which such a value goes on to be a term.
    combined: HashSet<Place<Guid>>,
}

impl Terms {
    /// Takes each module, its own first, with the symbols that the job defines from it.
    pub fn new(parts: &[(impl AsRef<Outline>, Vec<u32>)]) -> Self {
        let parts = || parts.iter().map(|(outline, symbols)| (outline.as_ref(), symbols));
        let own: HashSet<Guid> = parts()
            .take(1)
            .flat_map(|(outline, all)| all.iter().map(|&at| outline.symbols[at as usize].guid))
            .collect();
        let mut terms = Self::default();
        let mut sources: HashMap<Place<Guid>, Vec<Place<Guid>>> = HashMap::default();
        let (mut taken, mut parameters) = (HashSet::default(), HashSet::default());
        for (outline, symbols) in parts() {
            let Some(details) = &outline.details else { continue };
            let guid = |symbol: u32| outline.symbols[symbol as usize].guid;
            let place = |place| match place {
                Place::Address(symbol) => Place::Address(guid(symbol)),
                Place::Content(symbol) => Place::Content(guid(symbol)),
                Place::Parameter(function, at) => Place::Parameter(function.map(guid), at),
                Place::Result(function) => Place::Result(function.map(guid)),
                Place::Term => Place::Term,
            };
            let stays = |callee| !is_built_in(outline.name(callee).as_bytes());
            let classes = |shape| match shape {
                // LLVM may change the signature of a function of the job's own.
                Shape::Call { callee: Some(callee), .. } if own.contains(&guid(callee)) => {
                    vec![Class::Any]
                }
                Shape::Call { position, operands, .. }
                    if operands > LIBRARY_OPERANDS || position == 0 =>
                {
                    vec![Class::Call { position, operands }]
                }
                // No load becomes the last of two or three arguments, and only a built-in call does.
                Shape::Call { callee, position: position @ 2.., operands }
                    if position + 1 == operands =>
                {
                    let shape = Class::Call { position, operands };
                    match callee.is_some_and(stays) {
                        true => vec![shape],
                        false => vec![shape, Class::Plain, AS_STPCPY],
                    }
                }
                Shape::Call { .. } | Shape::Plain => vec![Class::Plain],
                Shape::Unknown => vec![Class::Any],
            };
            let definitions = symbols.iter().flat_map(|&at| &details.definitions[at as usize]);
            for flow in definitions.flat_map(|definition| &definition.flows) {
                let (from, to) = (place(flow.from), place(flow.to));
                match (from, flow.shape) {
                    (Place::Address(_), Some(Shape::Call { position: 0, callee: Some(_), .. })) => {
                    }
                    (Place::Address(symbol), _) => _ = taken.insert(symbol),
                    (Place::Parameter(Some(function), at), _) => {
                        _ = parameters.insert((function, at))
                    }
                    _ => {}
                }
                match flow.shape {
                    _ if flow.is_derived => sources.entry(to).or_default().push(from),
                    Some(shape) => {
                        let uses = classes(shape).into_iter().map(|class| (class, to));
                        terms.uses.entry(from).or_default().extend(uses);
                    }
                    None => terms.copies.entry(from).or_default().push(to),
                }
            }
        }
        // An indirect call may become one to any function whose address is taken.
        let passed = parameters.into_iter().filter(|(function, _)| taken.contains(function));
        let passed = passed.map(|(function, at)| {
            (Place::Parameter(None, at), Place::Parameter(Some(function), at))
        });
        let returned = taken.iter().map(|&each| (Place::Result(Some(each)), Place::Result(None)));
        for (from, to) in passed.chain(returned) {
            terms.copies.entry(from).or_default().push(to);
            sources.entry(to).or_default().push(from);
        }
        let combined =
            graph::reachable([Place::Term], |to| sources.remove(&to).unwrap_or_default());
        Self { combined: combined.into_iter().collect(), ..terms }
    }

    /// Each set of `symbols`, by position, that can be compared with each other.
    pub fn comparable(&self, symbols: &[Guid]) -> Vec<Vec<u32>> {
        let mut sets: BTreeMap<Class, Vec<u32>> = BTreeMap::new();
        for (position, &symbol) in (0..).zip(symbols) {
            let copies = |place| self.copies.get(&place).into_iter().flatten().copied();
            let places = graph::reachable([Place::Address(symbol)], copies);
            let uses = places.iter().filter_map(|place| self.uses.get(place)).flatten();
            for &(class, _) in uses.filter(|(_, to)| self.combined.contains(to)) {
                sets.entry(class).or_default().push(position);
            }
        }
        let any = sets.get(&Class::Any).cloned().unwrap_or_default();
        let with_any = |mut set: Vec<u32>| {
            set.extend(&any);
            set.sort_unstable();
            set.dedup();
            set
        };
        sets.into_values().map(with_any).collect()
    }
}
