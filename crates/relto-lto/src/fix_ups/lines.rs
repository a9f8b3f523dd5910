//! Gives a cached object today's line numbers and source checksums.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use relto_base::digest::{Digest, Hasher};
use serde::{Deserialize, Serialize};

use super::checksums;
use crate::places::graph::{Item, Role};
use crate::places::sequence::Sequence;
use crate::restamp::{self, Fidelity, Moves};
use crate::thin::effects::Effect;
use crate::thin::fingerprint::{Details, ModuleFingerprint};

/// Something in a job that has places.
#[derive(Clone, Copy)]
pub struct Root {
    pub item: Item,
    /// Its symbol, if it is a function that the object shows only under its `debug_names`.
    pub function: Option<u32>,
}

/// Where a job's places are, as it is in this link.
#[derive(Clone, Default)]
pub struct Lines {
    pub by_module: Vec<(Arc<ModuleFingerprint>, Vec<Root>)>,
    /// `None` if the lines that an object shows must stay.
    pub fidelity: Option<Fidelity>,
}

/// The same, as it was when an object was made.
#[derive(Default, Serialize, Deserialize)]
pub struct LinesRecord {
    shape: Digest,
    /// For each place. Zero if the object cannot show it.
    lines: Vec<u32>,
    checksums: Vec<[u8; 16]>,
}

impl Lines {
    fn modules(&self) -> impl Iterator<Item = (&Details, &[Root])> {
        let all = self.by_module.iter();
        all.filter_map(|(module, roots)| Some((module.details.as_ref().ok()?, &roots[..])))
    }

    /// With the span of each root.
    fn sequence(&self) -> (Sequence<'_>, Vec<std::ops::Range<u32>>) {
        let (mut sequence, mut spans) = (Sequence::default(), Vec::new());
        for (details, roots) in self.modules() {
            let items: Vec<Item> = roots.iter().map(|root| root.item).collect();
            spans.extend(sequence.walk(&details.places, &items));
        }
        (sequence, spans)
    }

    pub fn is_empty(&self) -> bool {
        self.modules().all(|(_, roots)| roots.is_empty())
    }

    /// Of all the lines.
    pub fn digest(&self) -> Digest {
        let (sequence, mut hasher) = (self.sequence().0, Hasher::new("lines"));
        hasher.digest(&sequence.shape());
        sequence.places().fold(&mut hasher, |all, place| all.number(place.line.into())).finish()
    }

    /// For each root in turn, the names of which an object that shows it has one.
    pub fn debug_names(&self) -> impl Iterator<Item = Option<&[String]>> {
        self.modules().flat_map(|(details, roots)| {
            let definition = |root: &Root| details.definitions[root.function? as usize].as_ref();
            roots.iter().map(move |root| Some(&definition(root)?.debug_names[..]))
        })
    }

    /// `is_shown` is by root.
    pub fn record(&self, is_shown: impl Iterator<Item = bool>) -> LinesRecord {
        let (sequence, spans) = self.sequence();
        let shown = spans.into_iter().zip(is_shown).filter(|(_, is)| *is).map(|(span, _)| span);
        let places = sequence.places().zip(sequence.reached(shown.collect()));
        let lines = places.map(|(place, is_shown)| if is_shown { place.line } else { 0 }).collect();
        LinesRecord { shape: sequence.shape(), lines, checksums: sequence.checksums }
    }

    pub fn bind(
        &self,
        object: &mut Vec<u8>,
        dwo: &mut Option<Vec<u8>>,
        old: &LinesRecord,
    ) -> Result<()> {
        let (sequence, _) = self.sequence();
        ensure!(sequence.shape() == old.shape, "its debug information is put together otherwise");
        if Effect::Checksum.is_covered() {
            checksums::replace(object, dwo.as_deref(), &old.checksums, &sequence.checksums)?;
        }
        let shown = || sequence.places().zip(old.lines.iter().copied()).filter(|(_, old)| *old > 0);
        if shown().all(|(place, old)| place.line == old) || !Effect::Lines.is_covered() {
            return Ok(());
        }
        let fidelity = self.fidelity.context("its code has moved")?;
        let mut by_file = vec![(Vec::new(), false); sequence.files.len()];
        for (place, old) in shown() {
            let (lines, has_mixed) = &mut by_file[place.file as usize];
            lines.push((old, place.role == Role::Literal, place.line));
            *has_mixed |= place.role == Role::Mixed;
        }
        let mut moves = Moves::default();
        for (file, (mut lines, has_mixed)) in sequence.files.iter().zip(by_file) {
            lines.sort_unstable();
            // No debugger shows a literal's line, so it may follow the code that had it.
            lines.dedup_by(|&mut (old, is_literal, new), kept| {
                old == kept.0 && (new == kept.2 || is_literal && fidelity == Fidelity::Behaviour)
            });
            let lines = Vec::from_iter(lines.into_iter().map(|(old, _, new)| (old, new)));
            if fidelity == Fidelity::Bytes {
                let keeps_order = lines.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1);
                ensure!(keeps_order, "lines were split, joined or reordered");
                let has_moved = lines.iter().any(|(old, new)| old != new);
                ensure!(!has_mixed || !has_moved, "a function has code in several files");
            }
            moves.extend(file, lines);
        }
        let silent = shown().filter(|(place, _)| place.role == Role::Silent);
        moves.silent = silent.map(|(place, old)| (old, place.line)).collect();
        // An import that is left out of the key may have given the object a type.
        moves.lets_others_stay = fidelity == Fidelity::Behaviour;
        moves.hides_jumps = self.modules().any(|(details, _)| details.hides_jumps);
        (*object, *dwo) = restamp::apply_with_dwo(object, dwo.as_deref(), &moves, fidelity)?;
        Ok(())
    }
}
