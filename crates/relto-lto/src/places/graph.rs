//! A module's places, grouped by what has them.
//!
//! An item is a cycle of metadata nodes, one node, or a definition. It lists its places and the items
//! that it names, in the order in which its digest took them.

use foldhash::HashMap;
use relto_base::graph;
use relto_bitcode::codes::metadata;
use relto_bitcode::ir::{Module, field};
use serde::{Deserialize, Serialize};

use super::scopes::Scopes;
use super::sites::{self, Site};
use crate::restamp::SourceFile;

pub type Item = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// It reaches an object only with the code that has it.
    Code,
    /// It is a type's, and any import can give the whole job a type.
    Type,
    /// Its function has code in several files, and `DILocation::getMergedLocation` can put the line
    /// of one in another.
    Mixed,
    /// It can decide which rows are statements, and yet have no row. See `sites::silent`.
    Silent,
    /// It is where a string literal first occurs, which an edit elsewhere can change.
    Literal,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    /// Line zero only names the file.
    Place {
        file: u32,
        line: u32,
        role: Role,
    },
    Item(Item),
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub source: SourceFile,
    pub checksum: Option<[u8; 16]>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Places {
    pub files: Vec<File>,
    steps: Vec<Step>,
    /// Where each item's steps end.
    ends: Vec<u32>,
}

impl Places {
    pub fn item_count(&self) -> usize {
        self.ends.len()
    }

    pub fn steps(&self, item: Item) -> &[Step] {
        let start = item.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.steps[start as usize..self.ends[item as usize] as usize]
    }

    /// `None` if there are no steps.
    pub fn add(&mut self, steps: &[Step]) -> Option<Item> {
        match *steps {
            [] => None,
            [Step::Item(only)] => Some(only),
            _ => {
                self.steps.extend(steps);
                self.ends.push(self.steps.len() as u32);
                Some(self.ends.len() as Item - 1)
            }
        }
    }
}

/// The items of a module's metadata.
pub struct NodePlaces<'m> {
    module: &'m Module<'m>,
    pub scopes: Scopes,
    /// By `DIFile`.
    files: HashMap<u32, u32>,
    items: Vec<Option<Item>>,
    is_of_type: Vec<bool>,
}

impl<'m> NodePlaces<'m> {
    /// Lists the module's files in `places`. `edges` are those that an importer follows.
    pub fn new<Edges: Iterator<Item = u32>>(
        module: &'m Module,
        places: &mut Places,
        edges: impl Fn(u32) -> Edges,
    ) -> Self {
        let (all, mut files) = (0..module.nodes.len(), HashMap::default());
        for node in all.clone().filter(|&node| module.nodes.get(node).code == metadata::FILE) {
            files.insert(node, places.files.len() as u32);
            let checksum = sites::checksum(module, node).map(|(_, checksum)| checksum);
            places.files.push(File { source: sites::source_file(module, node), checksum });
        }
        let types = all.clone().filter(|&node| match module.nodes.get(node).code {
            metadata::SUBPROGRAM => !module.is_distinct(node),
            code => [metadata::COMPOSITE_TYPE, metadata::DERIVED_TYPE].contains(&code),
        });
        let mut is_of_type = vec![false; all.len()];
        graph::reachable(types, edges)
            .into_iter()
            .for_each(|node| is_of_type[node as usize] = true);
        Self { module, scopes: Scopes::of(module), files, items: vec![None; all.len()], is_of_type }
    }

    /// What stands for a node in an item that names it.
    pub fn step_to(&self, node: u32) -> Option<Step> {
        match self.items[node as usize] {
            None if self.module.nodes.get(node).code == metadata::FILE => {
                Some(Step::Place { file: self.files[&node], line: 0, role: Role::Code })
            }
            item => item.map(Step::Item),
        }
    }

    pub fn step_of(&self, site: Site, scope: u32) -> Step {
        let role = if self.scopes.is_mixed(scope) { Role::Mixed } else { Role::Code };
        Step::Place { file: self.files[&site.file], line: site.line, role }
    }

    pub fn silent_step_of(&self, site: Site) -> Step {
        Step::Place { file: self.files[&site.file], line: site.line, role: Role::Silent }
    }

    /// Takes a strongly connected component, after all that it names.
    pub fn add<Edges: Iterator<Item = u32>>(
        &mut self,
        members: &[u32],
        places: &mut Places,
        edges: impl Fn(u32) -> Edges,
    ) {
        let (module, mut steps) = (self.module, Vec::new());
        for &node in members {
            let record = module.nodes.get(node);
            let is_location = record.code == metadata::LOCATION;
            let scope = record.node(field::LOCATION_SCOPE).filter(|_| is_location).unwrap_or(node);
            let is_literal = record.code == metadata::GLOBAL_VARIABLE
                && record.node(field::GLOBAL_NAME).is_none();
            let mut own_file = None;
            for site in sites::of_node(module, node) {
                own_file = Some(site.file);
                steps.push(match self.step_of(site, scope) {
                    Step::Place { file, line, .. } if self.is_of_type[node as usize] => {
                        Step::Place { file, line, role: Role::Type }
                    }
                    Step::Place { file, line, .. } if is_literal => {
                        Step::Place { file, line, role: Role::Literal }
                    }
                    step => step,
                });
            }
            let others = edges(node).filter(|&other| Some(other) != own_file);
            steps.extend(others.filter_map(|other| self.step_to(other)));
        }
        let item = places.add(&steps);
        members.iter().for_each(|&node| self.items[node as usize] = item);
    }
}
