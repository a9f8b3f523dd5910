//! What a caller may take for granted of a function whose body it does not use.
//!
//! LLVM infers attributes from a body, so an edit often changes them. Code that was compiled against
//! the old ones stays right if the new ones promise at least as much.

use relto_base::digest::Hasher;
use relto_bitcode::codes::attribute_form::{FLAG, NUMBER, RANGE};
use relto_bitcode::codes::attribute_kind::{CAPTURES, CONVERGENT, MEMORY, NO_SYNC};
use relto_bitcode::ir::{Global, Kind, Module, Record, field};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    /// Of all that must stay as it is.
    mark: u64,
    pub is_definition: bool,
    promises: Vec<Promise>,
}

/// A built-in attribute of the function, its result or a parameter.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Promise {
    parameter: u32,
    kind: u32,
    value: Value,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Value {
    Number(u64),
    /// It may wrap around.
    Range {
        width: u8,
        start: u64,
        length: u64,
    },
}

impl Header {
    /// `hasher` has the rest of the declaration. `hash` takes each attribute that is no promise.
    pub fn of(
        module: &Module,
        global: &Global,
        mut hasher: Hasher,
        mut hash: impl FnMut(&mut Hasher, Record),
    ) -> Self {
        let mut promises = Vec::new();
        let groups = if global.kind == Kind::Function { module.groups_of(global) } else { &[] };
        for group in groups.iter().map(|&group| module.attribute_groups.get(group)) {
            let parameter = group.literal(field::GROUP_PARAMETER) as u32;
            for attribute in module.attributes_in(group) {
                match Value::of(attribute) {
                    Some(value) => promises.push(Promise {
                        parameter,
                        kind: attribute.literal(1) as u32,
                        value,
                    }),
                    None => hash(hasher.number(parameter.into()), attribute),
                }
            }
        }
        let mark = hasher.bytes(&module.producer).finish().prefix();
        Self { mark, is_definition: global.is_definition(), promises }
    }

    /// An alias is imported as a copy of its aliasee, attributes and all.
    pub fn with_aliasee(self, aliasee: Self) -> Self {
        let mark = Hasher::new("alias").numbers(&[self.mark, aliasee.mark]).finish().prefix();
        Self { mark, ..aliasee }
    }

    pub fn implies(&self, old: &Self) -> bool {
        let is_kept = |old: &Promise| {
            self.promises.iter().any(|new| new.implies(old))
                || u64::from(old.kind) == NO_SYNC && self.cannot_synchronise()
        };
        self.mark == old.mark && old.promises.iter().all(is_kept)
    }

    /// A function loses `nosync` by calling `memcmp`, and yet to synchronise counts as a write
    /// (`AANoSync::isImpliedByIR`).
    fn cannot_synchronise(&self) -> bool {
        const WRITES: u64 = 0xaaaa_aaaa;
        let find = |kind| self.promises.iter().find(|each| u64::from(each.kind) == kind);
        let only_reads =
            |memory: &Promise| matches!(memory.value, Value::Number(bits) if bits & WRITES == 0);
        find(MEMORY).is_some_and(only_reads) && find(CONVERGENT).is_none()
    }
}

impl Promise {
    fn implies(&self, old: &Self) -> bool {
        (self.parameter, self.kind) == (old.parameter, old.kind)
            && match (self.value, old.value) {
                // Each bit is something that it may do.
                (Value::Number(new), Value::Number(old))
                    if matches!(self.kind.into(), MEMORY | CAPTURES) =>
                {
                    new & !old == 0
                }
                (
                    Value::Range { width, start, length },
                    Value::Range { start: from, length: room, .. },
                ) => {
                    let offset = wrapped(start.wrapping_sub(from), width);
                    offset.checked_add(length).is_some_and(|end| end <= room)
                }
                (new, old) => new == old,
            }
    }
}

impl Value {
    /// The operands are the form, the kind and the values.
    fn of(attribute: Record) -> Option<Self> {
        // The sign is in the lowest bit, and "minus zero" is the least number.
        let signed = |at| match attribute.literal(at) {
            1 => 1 << 63,
            odd if odd & 1 == 1 => (odd >> 1).wrapping_neg(),
            even => even >> 1,
        };
        match (attribute.literal(0), attribute.literal(2)) {
            (FLAG | NUMBER, number) => Some(Self::Number(number)),
            (RANGE, width @ 1..=64) => {
                let (width, start) = (width as u8, signed(3));
                let length = wrapped(u64::wrapping_sub(signed(4), start), width);
                (length > 0).then_some(Self::Range { width, start, length })
            }
            _ => None,
        }
    }
}

fn wrapped(value: u64, width: u8) -> u64 {
    value & u64::MAX >> (64 - width.clamp(1, 64))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use relto_bitcode::ir::Operand;

    use super::*;

    fn range(start: i8, end: i8) -> Option<Promise> {
        let coded = |bound: i8| u64::from(bound.unsigned_abs()) << 1 | u64::from(bound < 0);
        let operands = [RANGE, 92, 8, coded(start), coded(end)].map(Operand::Literal);
        let value = Value::of(Record { code: 0, operands: &operands })?;
        Some(Promise { parameter: 0, kind: 92, value })
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn a_range_implies_those_that_hold_it(new: (i8, i8), old: (i8, i8)) {
            let holds = |(start, end): (i8, i8), value: i8| {
                (value.wrapping_sub(start) as u8) < end.wrapping_sub(start) as u8
            };
            if let Some((narrow, wide)) = range(new.0, new.1).zip(range(old.0, old.1)) {
                let is_within = (i8::MIN..=i8::MAX).all(|value| !holds(new, value) || holds(old, value));
                prop_assert_eq!(narrow.implies(&wide), is_within);
            }
        }
    }
}
