//! The places that a job has, in an order that no line number decides.
//!
//! Items are walked depth first. One that comes again stands as a reference to its first span. Equal
//! digests say that two jobs would unfold alike, and an equal `shape` that they were folded alike.

use std::ops::Range;

use foldhash::HashMap;
use relto_base::digest::{Digest, Hasher};

use super::graph::{Item, Places, Role, Step};
use crate::restamp::SourceFile;

#[derive(Clone, Copy)]
pub struct Place {
    /// In `Sequence::files`.
    pub file: u32,
    pub line: u32,
    pub role: Role,
}

#[derive(Clone)]
enum Slot {
    Place(Place),
    Again(Range<u32>),
}

pub struct Sequence<'p> {
    slots: Vec<Slot>,
    shape: Hasher,
    pub files: Vec<&'p SourceFile>,
    /// Each once, in the order in which they came.
    pub checksums: Vec<[u8; 16]>,
    file_numbers: HashMap<&'p SourceFile, u32>,
    checksum_numbers: HashMap<[u8; 16], u64>,
}

impl Default for Sequence<'_> {
    fn default() -> Self {
        let (slots, files, checksums, file_numbers, checksum_numbers) = Default::default();
        Self {
            slots,
            shape: Hasher::new("shape"),
            files,
            checksums,
            file_numbers,
            checksum_numbers,
        }
    }
}

impl<'p> Sequence<'p> {
    /// Adds what one module's `roots` reach. Returns the span of each.
    pub fn walk(&mut self, places: &'p Places, roots: &[Item]) -> Vec<Range<u32>> {
        let mut spans = vec![0..0; places.item_count()];
        let mut files: Vec<Option<u32>> = vec![None; places.files.len()];
        let mut path: Vec<(Item, u32, &[Step])> = Vec::new();
        let walk_root = |&root: &Item| {
            let (first, mut next) = (self.slots.len() as u32, Some(Step::Item(root)));
            loop {
                let end = self.slots.len() as u32;
                match next {
                    Some(Step::Item(item)) if spans[item as usize].is_empty() => {
                        path.push((item, end, places.steps(item)))
                    }
                    Some(Step::Item(item)) => {
                        let span: Range<u32> = spans[item as usize].clone();
                        self.shape.number(end.into()).number(span.start.into());
                        self.shape.number(span.end.into());
                        self.slots.push(Slot::Again(span));
                    }
                    Some(Step::Place { file, line, role }) => {
                        let file =
                            *files[file as usize].get_or_insert_with(|| self.add(places, file));
                        self.slots.push(Slot::Place(Place { file, line, role }));
                    }
                    None => path.pop().into_iter().for_each(|(item, start, _)| {
                        spans[item as usize] = start..end;
                    }),
                }
                let Some((.., steps)) = path.last_mut() else { break };
                next = steps.split_off_first().copied();
            }
            first..self.slots.len() as u32
        };
        roots.iter().map(walk_root).collect()
    }

    /// Two `DIFile`s are one if their checksums are equal too, so that is part of the shape.
    fn add(&mut self, places: &'p Places, file: u32) -> u32 {
        let file = &places.files[file as usize];
        let checksum = file.checksum.map_or(0, |checksum| {
            *self.checksum_numbers.entry(checksum).or_insert_with(|| {
                self.checksums.push(checksum);
                self.checksums.len() as u64
            })
        });
        self.shape.number(self.slots.len() as u64).number(checksum).number(0);
        *self.file_numbers.entry(&file.source).or_insert_with(|| {
            self.files.push(&file.source);
            self.files.len() as u32 - 1
        })
    }

    pub fn shape(&self) -> Digest {
        self.shape.clone().number(self.slots.len() as u64).finish()
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Place(place) => Some(*place),
            Slot::Again(_) => None,
        })
    }

    /// For each of `places`, whether it is a type's or silent, or is reached from one of `spans`.
    pub fn reached(&self, mut spans: Vec<Range<u32>>) -> Vec<bool> {
        // For a slot that is marked, where the run of marked slots that it starts is known to end.
        let mut marked_to = vec![0; self.slots.len()];
        while let Some(Range { start: mut at, end }) = spans.pop() {
            while at < end {
                let known = marked_to[at as usize];
                marked_to[at as usize] = known.max(end);
                if let (0, Slot::Again(span)) = (known, &self.slots[at as usize]) {
                    spans.push(span.clone());
                }
                at = known.max(at + 1);
            }
        }
        let each = self.slots.iter().zip(marked_to).filter_map(|(slot, marked_to)| match slot {
            Slot::Place(place) => {
                Some(marked_to > 0 || matches!(place.role, Role::Type | Role::Silent))
            }
            Slot::Again(_) => None,
        });
        each.collect()
    }
}
