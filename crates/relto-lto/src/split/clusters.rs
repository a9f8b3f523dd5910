//! The sets of definitions that must share a partition. `constraints` has the rules that make them.

use std::collections::BTreeMap;

use foldhash::HashSet;

index_vec::define_index_type! {
    /// A cluster, by the member that stands for it until the next is joined to it.
    pub struct ClusterId = u32;
}

pub struct Clusters {
    /// A union-find forest over the globals, and then one member that stands for the first partition.
    parents: Vec<u32>,
    reasons: BTreeMap<&'static str, usize>,
    /// Each partition that uses it gets its own.
    pub is_copied: Vec<bool>,
    /// Statics that are looked up by name.
    pub keeps_name: Vec<bool>,
    /// As `shadows::allowed` gives it.
    pub may_have_shadow: Vec<bool>,
    /// The module-level assembly that partitions after the first need too.
    pub shared_assembly: Vec<u8>,
    /// The names that assembly gives a value.
    pub assigned: HashSet<Vec<u8>>,
    pub forbids_splitting: Option<&'static str>,
}

impl Clusters {
    /// Each global starts alone. Takes for each whether it may be copied.
    pub fn new(is_copied: Vec<bool>) -> Self {
        let count = is_copied.len();
        Self {
            parents: (0..=count as u32).collect(),
            reasons: BTreeMap::new(),
            is_copied,
            keeps_name: vec![false; count],
            may_have_shadow: vec![false; count],
            shared_assembly: Vec::new(),
            assigned: HashSet::default(),
            forbids_splitting: None,
        }
    }

    /// Joining a definition to this puts it in the first partition.
    pub fn first_partition(&self) -> u32 {
        self.parents.len() as u32 - 1
    }

    pub fn cluster_of(&mut self, mut member: u32) -> ClusterId {
        while self.parents[member as usize] != member {
            let grandparent = self.parents[self.parents[member as usize] as usize];
            self.parents[member as usize] = grandparent;
            member = grandparent;
        }
        ClusterId::from_raw(member)
    }

    pub fn join(&mut self, one: u32, other: u32, reason: &'static str) {
        if self.join_by_choice(one, other) {
            *self.reasons.entry(reason).or_default() += 1;
        }
    }

    /// For two that could be apart, which is not reported. Returns whether they were.
    pub fn join_by_choice(&mut self, one: u32, other: u32) -> bool {
        let [from, into] = [one, other].map(|member| self.cluster_of(member));
        if from != into {
            self.parents[from.index()] = into.raw();
            self.forbid_copies(one);
            self.forbid_copies(other);
        }
        from != into
    }

    pub fn forbid_copies(&mut self, member: u32) {
        if let Some(is_copied) = self.is_copied.get_mut(member as usize) {
            *is_copied = false;
        }
    }

    pub fn report(&self) -> Vec<String> {
        match self.forbids_splitting {
            Some(reason) => vec![format!("everything: {reason}")],
            None => {
                self.reasons.iter().map(|(reason, count)| format!("{reason} ({count})")).collect()
            }
        }
    }
}
