//! Digests of metadata nodes that cover all they reach, whatever their numbering.
//!
//! Debug information is full of cycles: a struct lists its members, and each names the struct.
//! So each strongly connected component is digested whole, after those it points to, in the order
//! of a walk from a root chosen by content.
//!
//! Two `distinct` nodes are different nodes even when their content is equal, and it matters which
//! one an instruction names. Their digests are made to differ by an ordinal.
//!
//! Lines and checksums are left out, and go to `places`.

use anyhow::Result;
use foldhash::HashMap;
use relto_base::digest::{Digest, Hasher};
use relto_base::graph;
use relto_bitcode::codes::metadata;
use relto_bitcode::ir::{Module, Operand, Record, field};

use crate::places::graph::{NodePlaces, Places};
use crate::places::sites;

pub struct NodeDigests<'m> {
    pub digests: Vec<Digest>,
    pub places: NodePlaces<'m>,
}

/// `of_value` digests a value that another node wraps. Values that only instructions wrap get no
/// digest here: they are hashed with their function.
pub fn of<'m>(
    module: &'m Module,
    places: &mut Places,
    mut of_value: impl FnMut(Record) -> Result<Digest>,
) -> Result<NodeDigests<'m>> {
    let count = module.nodes.len();
    let edges = |node| imported_operands(module, node).filter_map(|operand| operand.node());
    let mut node_places = NodePlaces::new(module, places, edges);
    let mut state = State {
        module,
        digests: vec![Digest::default(); count as usize],
        owners: vec![None; count as usize],
        ordinals: HashMap::default(),
    };
    for function in 0..module.globals.len() as u32 {
        module.own_nodes(function).for_each(|node| state.owners[node as usize] = Some(function));
    }
    let mut is_operand = vec![false; count as usize];
    for record in module.nodes.iter().filter(|record| record.code != metadata::ARGUMENT_LIST) {
        record.nodes().for_each(|node| is_operand[node as usize] = true);
    }
    for (node, record) in (0..).zip(module.nodes.iter()) {
        if let Some(string) = module.string(node) {
            state.digests[node as usize] = Hasher::new("string").bytes(string).finish();
        } else if record.code == metadata::VALUE && is_operand[node as usize] {
            state.digests[node as usize] = of_value(record)?;
        }
    }
    graph::components(count, edges, |members| match *members {
        [node] => {
            state.single(node);
            if module.nodes.get(node).code != metadata::FILE {
                node_places.add(members, places, edges);
            }
        }
        _ => node_places.add(&state.cycle(members), places, edges),
    });
    Ok(NodeDigests { digests: state.digests, places: node_places })
}

/// The positions of a node's lines, or of its checksum.
pub fn left_out(module: &Module, node: u32) -> impl Fn(usize) -> bool + use<> {
    let checksum = sites::checksum(module, node).map(|_| field::FILE_CHECKSUM);
    let positions = sites::of_node(module, node).map(|site| site.position).chain(checksum);
    let mask = positions.fold(0u64, |mask, position| mask | 1 << position);
    move |position| position < 64 && mask >> position & 1 == 1
}

/// A node's operands as an importer sees them: it empties the compile unit's lists.
fn imported_operands<'m>(module: &'m Module, node: u32) -> impl Iterator<Item = Operand> + use<'m> {
    let record = module.nodes.get(node);
    record.operands.iter().enumerate().map(move |(position, &operand)| {
        let is_emptied = record.code == metadata::UNIT && field::UNIT_LISTS.contains(&position);
        if is_emptied { Operand::NONE } else { operand }
    })
}

/// C++ types, and declarations of their members, that LLVM loads before any function is imported.
/// The first loaded under a name serves the whole job, so even one that no import names can reach
/// the object. Only the outermost are listed: their digests cover the rest, while a list of all
/// would not tell a member that is loaded from one that only its type names.
pub fn eagerly_loaded_types<'m>(module: &'m Module) -> impl Iterator<Item = u32> + use<'m> {
    let named = module.named_nodes.iter().flat_map(|(_, nodes)| nodes.iter().copied());
    let attached = module
        .globals
        .iter()
        .flat_map(|global| global.attachments.iter().filter_map(Operand::node));
    let unindexed = 0..if module.has_node_index { 0 } else { module.shared_nodes };
    let has_identifier = |node: u32| identifier(module, node).is_some();
    let is_shared = move |&node: &u32| {
        let record = module.nodes.get(node);
        match record.code {
            metadata::SUBPROGRAM if module.is_distinct(node) => false,
            metadata::SUBPROGRAM => record.node(field::SCOPE).is_some_and(has_identifier),
            metadata::DERIVED_TYPE => record.node(field::TYPE_SCOPE).is_some_and(has_identifier),
            _ => has_identifier(node),
        }
    };
    let loaded = graph::reachable(named.chain(attached).chain(unindexed), |node| {
        (!is_shared(&node)).then(|| module.nodes.get(node).nodes()).into_iter().flatten()
    });
    loaded.into_iter().filter(is_shared)
}

/// The name under which C++ and Rust share a type between modules.
pub fn identifier<'m>(module: &Module<'m>, node: u32) -> Option<&'m [u8]> {
    let record = Some(module.nodes.get(node)).filter(|each| each.code == metadata::COMPOSITE_TYPE);
    module.string(record?.node(field::COMPOSITE_IDENTIFIER)?)
}

struct State<'m> {
    module: &'m Module<'m>,
    digests: Vec<Digest>,
    /// The function to which a node belongs, if only one uses it.
    owners: Vec<Option<u32>>,
    ordinals: HashMap<Digest, u64>,
}

impl State<'_> {
    /// `position_of` numbers the nodes of the same component.
    fn hash(
        &self,
        hasher: &mut Hasher,
        node: u32,
        mut position_of: impl FnMut(u32) -> Option<u64>,
    ) {
        let record = self.module.nodes.get(node);
        hasher.number(record.code.into()).number(record.operands.len() as u64);
        let is_left_out = left_out(self.module, node);
        for (position, operand) in imported_operands(self.module, node).enumerate() {
            match operand {
                _ if is_left_out(position) => hasher.number(0),
                Operand::Node(child, _) => match position_of(child) {
                    Some(position) => hasher.number(1).number(position),
                    None => hasher.number(2).digest(&self.digests[child as usize]),
                },
                Operand::Literal(value) => hasher.number(3).number(value),
                _ => hasher.number(4),
            };
        }
    }

    fn single(&mut self, node: u32) {
        if ![metadata::STRINGS, metadata::VALUE].contains(&self.module.nodes.get(node).code) {
            let mut hasher = Hasher::new("nodes");
            self.hash(&mut hasher, node, |child| (child == node).then_some(0));
            self.digests[node as usize] = self.with_identity(hasher, &[node]);
        }
    }

    /// Returns the members in the order that the digest has them.
    fn cycle(&mut self, members: &[u32]) -> Vec<u32> {
        let mut hasher = Hasher::new("nodes");
        let mut positions: HashMap<u32, Option<u64>> =
            members.iter().map(|&node| (node, None)).collect();
        let shallow = |&node: &u32| {
            let mut hasher = Hasher::new("root");
            self.hash(&mut hasher, node, |child| positions.contains_key(&child).then_some(0));
            (hasher.finish(), node)
        };
        let mut order: Vec<u32> =
            members.iter().map(shallow).min().map(|(_, root)| root).into_iter().collect();
        positions.insert(order[0], Some(0));
        for next in 0..members.len() {
            self.hash(&mut hasher, order[next], |child| {
                Some(*positions.get_mut(&child)?.get_or_insert_with(|| {
                    order.push(child);
                    order.len() as u64 - 1
                }))
            });
        }
        let whole = self.with_identity(hasher, &order);
        for (position, &node) in (0..).zip(&order) {
            self.digests[node as usize] =
                Hasher::new("member").digest(&whole).number(position).finish();
        }
        order
    }

    fn with_identity(&mut self, mut hasher: Hasher, members: &[u32]) -> Digest {
        let module = self.module;
        // Literals of one length differ only by their lines, and each is named by one variable.
        let is_literal = |node: u32| {
            let record = module.nodes.get(node);
            record.code == metadata::GLOBAL_VARIABLE && record.node(field::NAME).is_none()
        };
        if !members.iter().any(|&node| module.is_distinct(node) && !is_literal(node)) {
            return hasher.finish();
        }
        // Loop, scope and assignment markers are equal all over a module. Counting them within
        // their function keeps an edit elsewhere from renumbering them.
        let is_marker = |&node: &u32| {
            matches!(
                module.nodes.get(node).code,
                metadata::TUPLE | metadata::DISTINCT_TUPLE | metadata::ASSIGNMENT
            )
        };
        if let Some(owner) =
            self.owners[members[0] as usize].filter(|_| members.iter().all(is_marker))
        {
            hasher.bytes(&module.globals[owner as usize].name);
        }
        let content = hasher.finish();
        let ordinal = self.ordinals.entry(content).or_default();
        *ordinal += 1;
        Hasher::new("distinct").digest(&content).number(*ordinal).finish()
    }
}
