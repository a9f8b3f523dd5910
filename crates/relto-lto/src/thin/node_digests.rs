//! Digests of metadata nodes that cover all they reach, whatever their numbering.
//!
//! Debug information is full of cycles: a struct lists its members, and each names the struct.
//! So each strongly connected component is digested whole, after those it points to, in the order
//! of a walk from a root chosen by content.
//!
//! Two `distinct` nodes are different nodes even when their content is equal, and it matters which
//! one an instruction names. Their digests are made to differ by an ordinal.

use anyhow::Result;
use foldhash::HashMap;
use relto_base::digest::{Digest, Hasher};
use relto_base::graph;
use relto_bitcode::codes::metadata;
use relto_bitcode::ir::{Module, Operand, Record, field};

use super::fingerprint::MainFile;

pub struct NodeDigests {
    pub digests: Vec<Digest>,
    pub main_file: Option<MainFile>,
    pub files: Vec<u64>,
}

/// `of_value` digests a value that another node wraps. Values that only instructions wrap get no
/// digest here: they are hashed with their function.
pub fn of(
    module: &Module,
    mut of_value: impl FnMut(Record) -> Result<Digest>,
) -> Result<NodeDigests> {
    let count = module.nodes.len();
    let main_file = main_file(module);
    let mut state = State {
        module,
        main_checksum: main_file.as_ref().map(|(node, _)| *node),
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
    graph::components(
        count,
        |node| imported_operands(module, node).filter_map(|operand| operand.node()),
        |members| state.component(members),
    );
    let files = module.nodes.iter().filter(|record| record.code == metadata::FILE);
    let mut files: Vec<u64> = files.flat_map(|file| marks(module, file)).collect();
    files.sort_unstable();
    files.dedup();
    Ok(NodeDigests { digests: state.digests, main_file: main_file.map(|(_, file)| file), files })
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
    let has_identifier = |node: u32| {
        let record = module.nodes.get(node);
        record.code == metadata::COMPOSITE_TYPE
            && record.node(field::COMPOSITE_IDENTIFIER).is_some()
    };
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

/// The source file's MD5, with the string node that spells it.
fn main_file(module: &Module) -> Option<(u32, MainFile)> {
    let &[unit] = module.named("llvm.dbg.cu") else { return None };
    let file = module.nodes.get(module.nodes.get(unit).node(field::UNIT_FILE)?);
    let node = file.node(field::FILE_CHECKSUM)?;
    let hex = str::from_utf8(module.string(node)?).ok().filter(|hex| hex.len() == 32)?;
    let checksum = u128::from_str_radix(hex, 16).ok()?.to_be_bytes();
    Some((node, MainFile { checksum, marks: marks(module, file) }))
}

/// Folders are left out, so that two spellings of a file's path count as the same file.
fn marks(module: &Module, file: Record) -> [u64; 2] {
    [field::FILE_NAME, field::FILE_CHECKSUM].map(|position| {
        let text = file.node(position).and_then(|node| module.string(node)).unwrap_or_default();
        Digest::of(text.rsplit(|&byte| byte == b'/').next().unwrap_or(text)).prefix()
    })
}

struct State<'m> {
    module: &'m Module<'m>,
    main_checksum: Option<u32>,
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
        for operand in imported_operands(self.module, node) {
            match operand {
                Operand::Node(child, _)
                    if record.code == metadata::FILE && Some(child) == self.main_checksum =>
                {
                    hasher.number(0)
                }
                Operand::Node(child, _) => match position_of(child) {
                    Some(position) => hasher.number(1).number(position),
                    None => hasher.number(2).digest(&self.digests[child as usize]),
                },
                Operand::Literal(value) => hasher.number(3).number(value),
                _ => hasher.number(4),
            };
        }
    }

    fn component(&mut self, members: &[u32]) {
        let mut hasher = Hasher::new("nodes");
        if let &[node] = members {
            if ![metadata::STRINGS, metadata::VALUE].contains(&self.module.nodes.get(node).code) {
                self.hash(&mut hasher, node, |child| (child == node).then_some(0));
                self.digests[node as usize] = self.with_identity(hasher, members);
            }
            return;
        }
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
        for (position, node) in (0..).zip(order) {
            self.digests[node as usize] =
                Hasher::new("member").digest(&whole).number(position).finish();
        }
    }

    fn with_identity(&mut self, mut hasher: Hasher, members: &[u32]) -> Digest {
        let module = self.module;
        if !members.iter().any(|&node| module.is_distinct(node)) {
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
