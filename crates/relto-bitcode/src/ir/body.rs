//! Gives raw operands their meaning, above all in function bodies.
//!
//! See `BitcodeReader::parseFunctionBody` and `getValueTypePair` in
//! `Bitcode/Reader/BitcodeReader.cpp`.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::module::BodyPlace;
use super::{Coding, Module, Operand, Records, Value, field, layout};
use crate::codes::{block, call, function, types};
use crate::reader::Item;

/// Turns the numbers that a record uses into the model's. A function numbers its values as:
/// globals, the module's constants, arguments, its own constants, instructions.
#[derive(Clone)]
pub(super) struct Scope {
    pub globals: u32,
    pub shared_constants: u32,
    pub shared_nodes: u32,
    pub arguments: u32,
    pub constants: Range<u32>,
    pub first_node: u32,
    /// The number of the next instruction's value.
    pub next: u32,
}

impl Scope {
    /// Until their counts are known, every constant and node is the module's own.
    pub fn of_module(globals: u32) -> Self {
        let all = u32::MAX;
        Self {
            globals,
            shared_constants: all,
            shared_nodes: all,
            arguments: 0,
            constants: 0..0,
            first_node: 0,
            next: 0,
        }
    }

    pub fn of_function(module: &Module, place: &BodyPlace) -> Self {
        let globals = module.read_globals;
        Self {
            globals,
            shared_constants: module.shared_constants,
            shared_nodes: module.shared_nodes,
            arguments: place.arguments,
            constants: place.constants.clone(),
            first_node: place.nodes.start,
            next: globals
                + module.shared_constants
                + place.arguments
                + place.constants.len() as u32,
        }
    }

    fn value(&self, number: u32) -> Value {
        let Some(number) = number.checked_sub(self.globals) else { return Value::Global(number) };
        let Some(number) = number.checked_sub(self.shared_constants) else {
            return Value::Constant(number);
        };
        let Some(number) = number.checked_sub(self.arguments) else { return Value::Local(number) };
        match number.checked_sub(self.constants.len() as u32) {
            None => Value::Constant(self.constants.start + number),
            Some(instruction) => Value::Local(self.arguments + instruction),
        }
    }

    fn node(&self, number: u32) -> u32 {
        number
            .checked_sub(self.shared_nodes)
            .map_or(number, |own| self.first_node.saturating_add(own))
    }

    /// Reads operands off `raw` as `layout` says, until either ends.
    pub fn take(&self, layout: &str, raw: &mut &[u64], out: &mut Vec<Operand>) {
        let (head, repeated) = layout.split_once('*').unwrap_or((layout, ""));
        for letter in head.bytes().chain(repeated.bytes().cycle()) {
            let Some(&number) = raw.split_off_first() else { return };
            let small = number as u32;
            let back = self.next.wrapping_sub(small);
            out.push(match letter {
                b'l' => Operand::Literal(number),
                b'A' | b'M' | b'p' if small == 0 => Operand::NONE,
                b't' => Operand::Type(small),
                b'p' => Operand::Attributes(small - 1),
                b'a' => Operand::Value(self.value(small), Coding::Absolute),
                b'A' => Operand::Value(self.value(small - 1), Coding::PlusOne),
                b'm' => Operand::Node(self.node(small), Coding::Absolute),
                b'M' => Operand::Node(self.node(small - 1), Coding::PlusOne),
                b'r' => Operand::Node(self.node(back), Coding::Relative),
                b's' => {
                    let distance = (number >> 1) as u32;
                    let distance = if number & 1 == 1 { distance.wrapping_neg() } else { distance };
                    Operand::Value(
                        self.value(self.next.wrapping_sub(distance)),
                        Coding::RelativeSigned,
                    )
                }
                _ => Operand::Value(self.value(back), Coding::Relative),
            });
            if letter == b'V' && back >= self.next {
                self.take("t", raw, out);
            }
        }
    }

    /// Reads a whole record. More operands than the layout has mean a newer format.
    pub fn decode(&self, layout: &str, mut raw: &[u64], out: &mut Vec<Operand>) -> Result<()> {
        self.take(layout, &mut raw, out);
        ensure!(raw.is_empty(), "a record has more operands than LLVM 22 writes");
        Ok(())
    }
}

#[derive(Default)]
pub struct Body {
    pub instructions: Records,
    /// For each record of `instructions`, whether it yields a value.
    pub yields: Vec<bool>,
    /// An instruction's index (absent for the function itself), then pairs of kind and node.
    pub attachments: Records,
    pub arguments: u32,
    pub has_use_lists: bool,
    pub has_local_names: bool,
}

impl Body {
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.instructions.all_operands().iter().chain(self.attachments.all_operands())
    }
}

impl Module<'_> {
    pub fn body(&self, function: u32) -> Result<Body> {
        let place = self.bodies.get(&function).context("a function has no body")?;
        let mut scope = Scope::of_function(self, place);
        let mut body = Body { arguments: place.arguments, ..Body::default() };
        let mut operands = Vec::new();
        let mut reader = place.block.read(&self.info);
        while let Some(item) = reader.next()? {
            match item {
                Item::Record(function::BLOCK_ADDRESS_USERS) => {}
                Item::Record(code) => {
                    let yields = self.instruction(&scope, code, &reader.operands, &mut operands)?;
                    body.instructions.push(code, operands.drain(..));
                    body.yields.push(yields);
                    scope.next += u32::from(yields);
                }
                Item::Block(child) => match child.id {
                    block::CONSTANTS | block::METADATA => {}
                    // They do not reach the object: lld discards them.
                    block::VALUE_NAMES => body.has_local_names = true,
                    block::USE_LISTS => body.has_use_lists = true,
                    block::ATTACHMENTS => {
                        let mut reader = child.read(&self.info);
                        while let Some(code) = reader.next_record()? {
                            let layout =
                                if reader.operands.len() % 2 == 1 { "l*lm" } else { "*lm" };
                            scope.decode(layout, &reader.operands, &mut operands)?;
                            body.attachments.push(code, operands.drain(..));
                        }
                    }
                    id => bail!("unknown block {id} in a function"),
                },
            }
        }
        self.check_references(body.operands())?;
        Ok(body)
    }

    /// Returns whether the instruction yields a value.
    fn instruction(
        &self,
        scope: &Scope,
        code: u32,
        mut raw: &[u64],
        out: &mut Vec<Operand>,
    ) -> Result<bool> {
        const NODE_FOLLOWS: u64 = 0x8000_0000;
        let raw = &mut raw;
        match code {
            function::CALL => {
                let has_flags = raw
                    .get(field::CALL_FLAGS)
                    .is_some_and(|flags| flags & call::HAS_FAST_MATH_FLAGS != 0);
                scope.take(if has_flags { "pll" } else { "pl" }, raw, out);
                self.call(scope, raw, out)
            }
            function::INVOKE => {
                scope.take("plll", raw, out);
                self.call(scope, raw, out)
            }
            function::CALL_BRANCH => {
                let targets = raw
                    .get(field::CALL_BRANCH_TARGET_COUNT)
                    .map_or(0, |&count| count.min(raw.len() as u64));
                scope.take("plll", raw, out);
                (0..targets).for_each(|_| scope.take("l", raw, out));
                self.call(scope, raw, out)
            }
            function::PHI => {
                let flags = if raw.len().is_multiple_of(2) { raw.split_off_last() } else { None };
                scope.decode("t*sl", raw, out)?;
                out.extend(flags.copied().map(Operand::Literal));
                Ok(true)
            }
            function::OPERAND_BUNDLE => {
                scope.take("l", raw, out);
                while let Some(&first) = raw.first() {
                    scope.take(if first == NODE_FOLLOWS { "lr" } else { "V" }, raw, out);
                }
                Ok(false)
            }
            _ => {
                let (layout, yields) = layout::of_instruction(code)
                    .with_context(|| format!("unknown instruction {code}"))?;
                scope.decode(layout, raw, out)?;
                Ok(yields)
            }
        }
    }

    /// The function type, the callee and the arguments.
    fn call(&self, scope: &Scope, raw: &mut &[u64], out: &mut Vec<Operand>) -> Result<bool> {
        let (result, parameters) =
            self.signature(*raw.first().context("a call has no type")? as u32)?;
        scope.take("tV", raw, out);
        for parameter in parameters {
            let letter = match self.type_code(parameter) {
                Some(types::LABEL) => "l",
                Some(types::METADATA) => "r",
                _ => "v",
            };
            scope.take(letter, raw, out);
        }
        scope.take("*V", raw, out);
        Ok(self.type_code(result) != Some(types::VOID))
    }

    /// A function type's result and parameters.
    pub(super) fn signature(&self, function_type: u32) -> Result<(&Operand, &[Operand])> {
        ensure!(
            self.type_code(&Operand::Type(function_type)) == Some(types::FUNCTION),
            "not a function type"
        );
        let listed = self.types.get(function_type).operands.get(field::SIGNATURE_RESULT..);
        listed.and_then(<[_]>::split_first).context("a function type has no result")
    }

    /// Once this has passed, references can be followed without further checks.
    pub(super) fn check_references<'o>(
        &self,
        operands: impl IntoIterator<Item = &'o Operand>,
    ) -> Result<()> {
        let sound = operands.into_iter().all(|operand| match *operand {
            Operand::Literal(_) | Operand::Value(Value::Local(_), _) => true,
            Operand::Type(index) => index < self.types.len(),
            Operand::Value(Value::Global(index), _) => (index as usize) < self.globals.len(),
            Operand::Value(Value::Constant(index), _) => index < self.constants.len(),
            Operand::Node(index, _) => index < self.nodes.len(),
            Operand::Attributes(index) => (index as usize) < self.attribute_lists.len(),
        });
        ensure!(sound, "a record refers to something that the module lacks");
        Ok(())
    }
}
