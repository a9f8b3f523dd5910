//! Tells, from link to link, the modules that someone is working on.
//!
//! To split a module costs more CPU time than to compile it whole, and pays at its next edit.

use serde::{Deserialize, Serialize};

use crate::settings::Partitions;

/// More modules than this change together by a pull or through a header, and seldom again soon.
pub const MOST_AT_ONCE: usize = 4;
/// A smaller module compiles in about the time that importing, splitting and one partition take.
const LEAST_INSTRUCTIONS: u64 = 2000;
/// A module that had to stay whole is tried again after so many edits.
const PAUSE: u8 = 16;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Editing {
    /// Whether the cache is likely to have most of its partitions.
    has_partitions: bool,
    /// Whether any object of it, old or new, may be made of partitions.
    was_split: bool,
    edits_to_wait: u8,
    /// Since the last link, and with few others.
    #[serde(skip)]
    pub is_edited: bool,
}

impl Editing {
    /// `together` counts the modules that have changed since the last link.
    pub fn note_edit(&mut self, together: usize) {
        self.is_edited = together <= MOST_AT_ONCE;
        self.has_partitions &= self.is_edited;
        self.edits_to_wait = self.edits_to_wait.saturating_sub(1);
    }

    pub fn note_split(&mut self) {
        (self.has_partitions, self.was_split) = (true, true);
    }

    pub fn note_refusal(&mut self) {
        (self.has_partitions, self.edits_to_wait) = (false, PAUSE);
    }

    /// To ask for a number of partitions is to ask for them at any cost.
    pub fn wants_partitions(&self, partitions: Partitions, instructions: u64) -> bool {
        let least_instructions = match partitions {
            Partitions::Off => return false,
            Partitions::Auto => LEAST_INSTRUCTIONS,
            Partitions::AtLeast(_) => 0,
        };
        let is_due = self.is_edited && instructions >= least_instructions;
        self.is_allowed() && (self.has_partitions || is_due)
    }

    /// Whether a cached object that was made of partitions may be used.
    pub fn takes_joined(&self) -> bool {
        self.was_split && self.is_allowed()
    }

    fn is_allowed(&self) -> bool {
        self.edits_to_wait == 0
    }
}
