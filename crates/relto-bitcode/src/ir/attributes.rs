//! Looks up and adds the attributes of functions and variables.
//!
//! See `BitcodeReader::parseAttributeGroupBlock` in `Bitcode/Reader/BitcodeReader.cpp`.

use super::global::{Global, function, variable};
use super::{Module, Operand, Record, field};
use crate::codes::attribute_form::*;
use crate::codes::attributes;

/// Where the attribute of a group that starts `at` ends.
pub(super) fn attribute_end(raw: &[u64], at: usize) -> Option<usize> {
    let after_text = |at: usize| Some(at + raw.get(at..)?.iter().position(|&end| end == 0)? + 1);
    let after_range = |at: usize, width: u64| {
        let words = *raw.get(at)?;
        Some(
            at + if width <= 64 { 2 } else { 1 + (words as u32 as usize) + (words >> 32) as usize },
        )
    };
    match *raw.get(at)? {
        FLAG | ABSENT_TYPE => Some(at + 2),
        NUMBER | TYPE => Some(at + 3),
        TEXT => after_text(at + 1),
        TEXT_WITH_VALUE => after_text(after_text(at + 1)?),
        RANGE => after_range(at + 3, *raw.get(at + 2)?),
        RANGE_LIST => {
            (0..*raw.get(at + 2)?).try_fold(at + 4, |next, _| after_range(next, *raw.get(at + 3)?))
        }
        _ => None,
    }
}

impl Module<'_> {
    /// Each attribute of a group, starting with its form.
    pub fn attributes_in<'g>(
        &self,
        group: Record<'g>,
    ) -> impl Iterator<Item = Record<'g>> + use<'g> {
        let raw: Vec<u64> = (0..group.operands.len()).map(|at| group.literal(at)).collect();
        let mut at = field::GROUP_PARAMETER + 1;
        std::iter::from_fn(move || {
            let end = attribute_end(&raw, at)?.min(raw.len());
            Some(Record {
                operands: &group.operands[std::mem::replace(&mut at, end)..end],
                ..group
            })
        })
    }

    /// For each group of attributes, whether it has `"name"`, with a value or without.
    pub fn groups_with(&self, name: &str) -> Vec<bool> {
        const TEXT_FORMS: [Operand; 2] =
            [Operand::Literal(TEXT), Operand::Literal(TEXT_WITH_VALUE)];
        let spelling: Vec<_> =
            name.bytes().chain([0]).map(|byte| Operand::Literal(byte.into())).collect();
        let is_it = |at: &[Operand]| TEXT_FORMS.contains(&at[0]) && at[1..] == spelling;
        self.attribute_groups
            .iter()
            .map(|group| group.operands.windows(spelling.len() + 1).any(is_it))
            .collect()
    }

    /// The groups of a function's attributes.
    pub fn groups_of(&self, function: &Global) -> &[u32] {
        match function.fields[function::ATTRIBUTES] {
            Operand::Attributes(list) => &self.attribute_lists[list as usize],
            _ => &[],
        }
    }

    /// Whether the function itself has the built-in attribute with this number.
    pub fn has_attribute(&self, function: &Global, key: u64) -> bool {
        let groups = self.groups_of(function).iter().map(|&group| self.attribute_groups.get(group));
        let own = groups.filter(|group| group.literal(field::GROUP_PARAMETER) == function::ITSELF);
        own.flat_map(|group| self.attributes_in(group))
            .any(|each| matches!(each.literal(0), FLAG | NUMBER) && each.literal(1) == key)
    }

    /// Makes `"name"="value"` a variable's only attribute.
    pub fn set_variable_attribute(&mut self, index: usize, name: &str, value: &str) {
        let texts = [name, value].into_iter().flat_map(|text| text.bytes().chain([0]));
        let operands = [function::ITSELF, TEXT_WITH_VALUE].into_iter().chain(texts.map(u64::from));
        let group = self.attribute_groups.push(attributes::GROUP, operands.map(Operand::Literal));
        let list = Operand::Attributes(self.attribute_lists.len() as u32);
        self.attribute_lists.push(vec![group]);
        self.globals[index].fields[variable::ATTRIBUTES] = list;
    }

    /// Gives the functions a built-in attribute with a value.
    pub fn add_attribute(&mut self, functions: &[usize], key: u64, value: u64) {
        let operands = [function::ITSELF, NUMBER, key, value].map(Operand::Literal);
        let group = self.attribute_groups.push(attributes::GROUP, operands);
        let mut lists = foldhash::HashMap::default();
        for &index in functions {
            let groups = [self.groups_of(&self.globals[index]), &[group]].concat();
            let list = *lists.entry(groups).or_insert_with_key(|groups| {
                self.attribute_lists.push(groups.clone());
                self.attribute_lists.len() as u32 - 1
            });
            self.globals[index].fields[function::ATTRIBUTES] = Operand::Attributes(list);
        }
    }
}
