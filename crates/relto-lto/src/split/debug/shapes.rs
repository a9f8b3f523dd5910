//! Finds the types of different compile units that are equal.

use foldhash::{HashMap, HashSet};
use relto_bitcode::codes::metadata;
use relto_bitcode::ir::{Module, field};

const MEMBER_TAG: u64 = 0x0d;
/// Class, struct and union.
const RECORD_TAGS: [u64; 3] = [0x02, 0x13, 0x17];
/// Deeper types count as unlike any other.
const DEEPEST: usize = 100;

/// An operand of a type, as far as the comparison sees it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Component<'m> {
    Literal(u64),
    /// A node that is like no other.
    Itself(u32),
    Class(u32),
    /// A struct's qualified name, and which of that name's meanings it has.
    Named(u32, Option<u32>),
    File(&'m [u8]),
}

/// Sorts types into classes of equal structure. Named structs end the comparison, and so its cycles.
pub struct Shapes<'m> {
    module: &'m Module<'m>,
    /// Numbers for qualified names, by scope and unqualified name.
    qualified: HashMap<(Option<u32>, u32), u32>,
    names: HashMap<u32, Option<u32>>,
    ambiguous: HashSet<u32>,
    /// The last round's classes of the structs with ambiguous names.
    meanings: HashMap<u32, u32>,
    classes: HashMap<Vec<Component<'m>>, u32>,
    known: HashMap<u32, Component<'m>>,
}

impl<'m> Shapes<'m> {
    pub fn new(module: &'m Module<'m>) -> Self {
        Self {
            module,
            qualified: HashMap::default(),
            names: HashMap::default(),
            ambiguous: HashSet::default(),
            meanings: HashMap::default(),
            classes: HashMap::default(),
            known: HashMap::default(),
        }
    }

    /// The qualified name of a struct or namespace that can be looked up from anywhere.
    pub fn qualify(&mut self, node: u32, depth: usize) -> Option<u32> {
        if let Some(&name) = self.names.get(&node) {
            return name;
        }
        let record = self.module.nodes.get(node);
        let (scope, name) = match record.code {
            _ if depth > DEEPEST => return None,
            metadata::NAMESPACE => (record.node(field::SCOPE), record.node(field::NAME)?),
            metadata::COMPOSITE_TYPE if RECORD_TAGS.contains(&record.literal(field::TYPE_TAG)) => {
                (record.node(field::TYPE_SCOPE), record.node(field::TYPE_NAME)?)
            }
            _ => return None,
        };
        let is_top = |&scope: &u32| {
            matches!(self.module.nodes.get(scope).code, metadata::FILE | metadata::UNIT)
        };
        let scope = match scope.filter(|scope| !is_top(scope)) {
            Some(scope) => self.qualify(scope, depth + 1).map(Some),
            None => Some(None),
        };
        let next = self.qualified.len() as u32;
        let name = scope.map(|scope| *self.qualified.entry((scope, name)).or_insert(next));
        self.names.insert(node, name);
        name
    }

    fn name(&self, node: u32) -> Option<u32> {
        self.names.get(&node).copied().flatten()
    }

    pub fn has_unique_name(&self, node: u32) -> bool {
        self.name(node).is_some_and(|name| !self.ambiguous.contains(&name))
    }

    /// Two structs that differ make those that point to them differ, so this repeats until no
    /// class falls apart.
    pub fn classify(&mut self, defined: &[u32]) -> Vec<u32> {
        let mut class_count = 0;
        loop {
            self.known.clear();
            self.classes.clear();
            let classes: Vec<u32> = defined.iter().map(|&node| self.class(node, 0)).collect();
            let mut first_meanings = HashMap::default();
            for (&node, &class) in defined.iter().zip(&classes) {
                if let Some(name) = self.name(node)
                    && *first_meanings.entry(name).or_insert(class) != class
                {
                    self.ambiguous.insert(name);
                }
            }
            let count = classes.iter().collect::<HashSet<_>>().len();
            if count <= class_count || self.ambiguous.is_empty() {
                return classes;
            }
            class_count = count;
            let all = defined.iter().copied().zip(classes);
            self.meanings = all.filter(|&(node, _)| !self.has_unique_name(node)).collect();
        }
    }

    fn class(&mut self, node: u32, depth: usize) -> u32 {
        let record = self.module.nodes.get(node);
        let is_composite = record.code == metadata::COMPOSITE_TYPE;
        let mut components = vec![Component::Literal(record.code.into())];
        if is_composite && record.node(field::COMPOSITE_IDENTIFIER).is_some() {
            // LLVM has already merged these by their identifiers.
            components.push(Component::Itself(node));
        } else {
            // A member or a nested anonymous struct is compared as part of its parent.
            let is_nested = record.code == metadata::DERIVED_TYPE
                && record.literal(field::TYPE_TAG) == MEMBER_TAG
                || is_composite && record.node(field::TYPE_NAME).is_none();
            for (position, operand) in record.operands.iter().enumerate() {
                let is_parent = |scope: u32| {
                    is_nested
                        && position == field::TYPE_SCOPE
                        && self.module.nodes.get(scope).code == metadata::COMPOSITE_TYPE
                };
                components.push(match operand.node() {
                    Some(child) if is_parent(child) => Component::Literal(1),
                    Some(child) => self.component(child, depth + 1),
                    None => Component::Literal(record.literal(position)),
                });
            }
        }
        let next = self.classes.len() as u32;
        *self.classes.entry(components).or_insert(next)
    }

    fn component(&mut self, node: u32, depth: usize) -> Component<'m> {
        let record = self.module.nodes.get(node);
        match record.code {
            metadata::FILE => {
                // Units may spell the path of one header differently.
                let path = record.node(field::FILE_NAME).and_then(|name| self.module.string(name));
                Component::File(
                    path.and_then(|path| path.rsplit(|&byte| byte == b'/').next())
                        .unwrap_or_default(),
                )
            }
            metadata::COMPOSITE_TYPE
            | metadata::DERIVED_TYPE
            | metadata::SUBROUTINE_TYPE
            | metadata::TUPLE
                if depth <= DEEPEST =>
            {
                if let Some(name) = self.name(node) {
                    return Component::Named(name, self.meanings.get(&node).copied());
                }
                if let Some(&component) = self.known.get(&node) {
                    return component;
                }
                self.known.insert(node, Component::Itself(node));
                let component = Component::Class(self.class(node, depth));
                self.known.insert(node, component);
                component
            }
            _ => Component::Itself(node),
        }
    }
}
