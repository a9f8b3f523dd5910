//! Looks up and adds the attributes of functions.
//!
//! See `BitcodeReader::parseAttributeGroupBlock` in `Bitcode/Reader/BitcodeReader.cpp`.

use super::global::{Global, function};
use super::{Module, Operand, field};
use crate::codes::attribute_form::{FLAG, NUMBER, TEXT, TEXT_WITH_VALUE};
use crate::codes::attributes;

impl Module<'_> {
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
        groups.filter(|group| group.literal(field::GROUP_PARAMETER) == function::ITSELF).any(
            |group| {
                // Flags and numbers come before texts.
                let mut at = field::GROUP_PARAMETER + 1;
                while at < group.operands.len() && matches!(group.literal(at), FLAG | NUMBER) {
                    if group.literal(at + 1) == key {
                        return true;
                    }
                    at += if group.literal(at) == FLAG { 2 } else { 3 };
                }
                false
            },
        )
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
