//! Removes what depends on the rest of the program and has no effect on generated code.

use anyhow::Result;
use foldhash::HashMap;

use super::{Body, Module, Operand, Records, field};
use crate::codes::{function, metadata, types};

/// Source offsets for diagnostics, the optimiser's notes on indirect calls, and a CodeView hint.
const IDLE_KINDS: [&str; 3] = ["srcloc", "callees", "heapallocsite"];

/// For each type, the first that has its structure. Which of several equal structs an instruction
/// names, `%s` or `%s.6`, depends on the order in which LLVM met them.
pub(super) fn first_equal_types(module: &Module) -> Vec<u32> {
    let mut first_of: HashMap<(u32, Vec<Operand>), u32> = HashMap::default();
    let mut firsts: Vec<u32> = Vec::new();
    for (index, record) in (0..).zip(module.types.iter()) {
        let operands = record.operands.iter().map(|&operand| match operand {
            Operand::Type(part) => Operand::Type(firsts[part as usize]),
            _ => operand,
        });
        let first = match record.code {
            types::OPAQUE | types::TARGET => index,
            code => *first_of.entry((nameless(code), operands.collect())).or_insert(index),
        };
        firsts.push(first);
    }
    firsts
}

pub(super) fn nameless(type_code: u32) -> u32 {
    if type_code == types::NAMED_STRUCT { types::ANONYMOUS_STRUCT } else { type_code }
}

impl Module<'_> {
    /// Prepares the module for excerpts.
    pub fn canonicalise(&mut self) {
        self.first_equal_types = first_equal_types(self);
        self.idle_kinds = IDLE_KINDS.iter().filter_map(|name| self.kind(name)).collect();
        for node in 0..self.nodes.len() {
            let record = self.nodes.get(node);
            let idle = match record.code {
                // Only an instruction's own location says which source atom it belongs to.
                metadata::LOCATION => field::LOCATION_ATOM,
                // An alias scope ends with a remark that names a function, serial number and all.
                metadata::DISTINCT_TUPLE if self.is_named_alias_scope(node) => {
                    let remark = record.operands.len() - 1;
                    let empty = self.empty_string();
                    self.nodes.operands_mut(node)[remark] = Operand::optional(empty);
                    continue;
                }
                _ => continue,
            };
            self.nodes.operands_mut(node).iter_mut().skip(idle).for_each(|at| *at = Operand::NONE);
        }
    }

    fn is_named_alias_scope(&self, node: u32) -> bool {
        let record = self.nodes.get(node);
        record.node(0) == Some(node)
            && record.operands.len() <= 3
            && record
                .operands
                .last()
                .and_then(Operand::node)
                .and_then(|last| self.string(last))
                .is_some()
    }

    fn empty_string(&mut self) -> u32 {
        *self.empty_string.get_or_insert_with(|| {
            self.strings.push(b"");
            self.nodes.push(metadata::STRINGS, [Operand::Literal(self.strings.len() as u64 - 1)])
        })
    }

    pub(super) fn canonical_body(&self, function: u32) -> Result<Body> {
        let mut body = self.body(function)?;
        renumber_atoms(&mut body.instructions);
        let mut attachments = Records::default();
        for record in body.attachments.iter() {
            let (instruction, pairs) = record.operands.split_at(record.operands.len() % 2);
            let is_idle =
                |kind: Operand| self.idle_kinds.iter().any(|&idle| kind == Operand::Literal(idle));
            let mut kept = pairs.chunks(2).filter(|pair| !is_idle(pair[0])).flatten().peekable();
            if kept.peek().is_some() {
                attachments.push(record.code, instruction.iter().chain(kept).copied());
            }
        }
        Ok(Body { attachments, ..body })
    }
}

/// The optimiser numbers source atoms across the program, but they are compared within a function.
fn renumber_atoms(instructions: &mut Records) {
    let mut numbers: HashMap<u64, u64> = HashMap::default();
    for index in 0..instructions.len() {
        if instructions.get(index).code == function::LOCATION
            && let Some(Operand::Literal(atom @ 1..)) =
                instructions.operands_mut(index).get_mut(field::INSTRUCTION_ATOM)
        {
            let next = numbers.len() as u64 + 1;
            *atom = *numbers.entry(*atom).or_insert(next);
        }
    }
}
