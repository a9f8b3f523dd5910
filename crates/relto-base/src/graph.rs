//! Walks over graphs of numbered nodes. None recurses: debug information can be very deep.

use std::hash::Hash;

use foldhash::HashSet;

/// The nodes reachable from `roots`, in order of discovery.
pub fn reachable<Node: Copy + Eq + Hash, I: IntoIterator<Item = Node>>(
    roots: impl IntoIterator<Item = Node>,
    mut edges: impl FnMut(Node) -> I,
) -> Vec<Node> {
    let mut seen = HashSet::default();
    let mut found: Vec<Node> = roots.into_iter().filter(|&node| seen.insert(node)).collect();
    let mut next = 0;
    while let Some(&node) = found.get(next) {
        found.extend(edges(node).into_iter().filter(|&node| seen.insert(node)));
        next += 1;
    }
    found
}

/// Visits each strongly connected component after all that it points to (Tarjan's algorithm).
pub fn components<I: Iterator<Item = u32>>(
    count: u32,
    edges: impl Fn(u32) -> I,
    mut visit: impl FnMut(&[u32]),
) {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    // For an open node, the least depth in `open` that it is known to reach, plus one.
    let mut lowest = vec![UNSEEN; count as usize];
    let mut open = Vec::new();
    let mut path: Vec<(u32, usize, I)> = Vec::new();
    for root in 0..count {
        let mut entering = Some(root).filter(|&root| lowest[root as usize] == UNSEEN);
        loop {
            if let Some(node) = entering.take() {
                open.push(node);
                lowest[node as usize] = open.len();
                path.push((node, open.len(), edges(node)));
            }
            let Some((node, depth, children)) = path.last_mut() else { break };
            let (node, depth) = (*node as usize, *depth);
            match children.next() {
                Some(child) if lowest[child as usize] == UNSEEN => entering = Some(child),
                Some(child) => lowest[node] = lowest[node].min(lowest[child as usize]),
                None => {
                    path.pop();
                    if lowest[node] == depth {
                        visit(&open[depth - 1..]);
                        open.drain(depth - 1..).for_each(|member| lowest[member as usize] = DONE);
                    } else if let Some((parent, ..)) = path.last() {
                        lowest[*parent as usize] = lowest[*parent as usize].min(lowest[node]);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]
        #[test]
        fn components_are_the_nodes_that_reach_each_other(graph in vec(vec(0..12u32, 0..3), 12)) {
            let edges = |node: u32| graph[node as usize].iter().copied();
            let mut done = Vec::new();
            components(12, edges, |members| {
                let reached = reachable([members[0]], edges);
                let mutual = reached.iter().filter(|&&node| reachable([node], edges).contains(&members[0]));
                assert_eq!(mutual.count(), members.len());
                done.extend_from_slice(members);
                assert!(reached.iter().all(|node| done.contains(node)));
            });
            prop_assert_eq!(done.len(), 12);
        }
    }
}
