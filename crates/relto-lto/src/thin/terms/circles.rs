//! Which names can end up in one function. Scalar evolution sees one function at a time.
//!
//! Inlining and constant propagation carry a name only along mentions: up to a caller, down to a
//! callee, or out of an initialiser. So two names meet only if one definition leads to both.
//! `GlobalOpt` also hands what is stored in a variable to its readers, and `IPSCCP` gives a function
//! what each caller passes where the others pass `undef`. So these lead back to all that lead to them.

use foldhash::{HashMap, HashSet};
use relto_base::graph;
use relto_bitcode::Guid;

use crate::thin::fingerprint::ModuleFingerprint;

/// With more steps than this in all, every name is taken to meet every other.
const MOST_STEPS: usize = 200_000;

/// Sets of `symbols`, by position. Takes the job's definitions by module, and those that lead back.
pub fn of<'a>(
    symbols: &[Guid],
    by_module: impl Iterator<Item = (&'a ModuleFingerprint, &'a Vec<u32>)>,
    shared: &HashSet<Guid>,
) -> Vec<Vec<u32>> {
    let mut mentions: HashMap<Guid, Vec<Guid>> = HashMap::default();
    let (mut roots, mut users) = (Vec::new(), HashMap::<Guid, Vec<Guid>>::default());
    for (fingerprint, defined) in by_module {
        let Ok(details) = &fingerprint.details else { continue };
        let guid = |&symbol: &u32| fingerprint.symbols[symbol as usize].guid;
        for definition in defined.iter().flat_map(|&at| &details.definitions[at as usize]) {
            let from = guid(&definition.mentions[0]);
            roots.push(from);
            for to in definition.mentions[1..].iter().map(guid) {
                mentions.entry(from).or_default().push(to);
                users.entry(to).or_default().push(from);
            }
        }
    }
    let users_of = |used: Guid| users.get(&used).into_iter().flatten().copied();
    for used in graph::reachable(shared.iter().copied(), users_of) {
        mentions.entry(used).or_default().extend(users_of(used));
    }
    let mut positions: HashMap<Guid, Vec<u32>> = HashMap::default();
    for (position, &symbol) in (0..).zip(symbols) {
        positions.entry(symbol).or_default().push(position);
    }

    // A definition that another leads to adds nothing, so those that none mentions go first.
    roots.sort_by_key(|root| users.contains_key(root));
    let (mut circles, mut covered, mut steps) = (Vec::new(), HashSet::default(), 0);
    for root in roots {
        if covered.contains(&root) {
            continue;
        }
        let reached = graph::reachable([root], |from| {
            let next = mentions.get(&from).map_or(&[][..], Vec::as_slice);
            steps += next.len();
            next.iter().copied()
        });
        if steps > MOST_STEPS {
            return vec![(0..symbols.len() as u32).collect()];
        }
        let names = reached.iter().filter_map(|symbol| positions.get(symbol));
        circles.push(names.flatten().copied().collect());
        covered.extend(reached);
    }
    circles
}
