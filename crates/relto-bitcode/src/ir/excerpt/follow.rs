//! Adds definitions and metadata to an excerpt, and follows their references to all that they need.
//!
//! See `ValueEnumerator::EnumerateMetadata`, `EnumerateValue` and `EnumerateType` in
//! `Bitcode/Writer/ValueEnumerator.cpp`.

use anyhow::{Context, Result, ensure};

use super::{Excerpt, Numbering};
use crate::codes::{constant, metadata};
use crate::ir::module::is_distinct;
use crate::ir::{Coding, Global, Operand, Value};

impl<'m> Excerpt<'m> {
    /// Takes each definition with its number in the module. Call it once.
    pub fn define(&mut self, definitions: Vec<(u32, Global<'m>)>) -> Result<()> {
        let mut comdats = Numbering::default();
        for (index, mut global) in definitions {
            ensure!(self.origins.add(index), "a global is defined twice");
            if let Some(old) = global.comdat {
                if comdats.add(old) {
                    let comdat = &self.module.comdats[old as usize];
                    self.comdats.push((comdat.name.to_vec(), comdat.selection));
                }
                global.comdat = comdats.get(old);
            }
            self.globals.push(global);
        }
        for place in 0..self.globals.len() {
            self.follow_global(place)?;
            if self.globals[place].has_body() {
                self.follow_body(self.origins.order[place])?;
            }
        }
        Ok(())
    }

    /// Adds a variable that nothing names, such as `llvm.used`, at any time after `define`.
    pub fn define_list(&mut self, index: u32, list: Global<'m>) -> Result<()> {
        ensure!(self.origins.add(index), "a global is defined twice");
        self.globals.push(list);
        self.follow_global(self.globals.len() - 1)
    }

    pub fn add_named(&mut self, name: &'m [u8], nodes: Vec<u32>) -> Result<()> {
        nodes.iter().try_for_each(|&node| self.include(node))?;
        self.named_nodes.push((name, nodes));
        Ok(())
    }

    /// Attaches a node to the variable or declaration at `place` in `globals`.
    pub fn attach(&mut self, place: usize, kind: u64, node: u32) -> Result<()> {
        let pair = [Operand::Literal(kind), Operand::Node(node, Coding::Absolute)];
        self.globals[place].attachments.extend(pair);
        self.include(node)
    }

    /// Makes an empty field of the distinct node `node` point to `target`.
    pub fn fill(&mut self, node: u32, position: usize, target: u32) -> Result<()> {
        let mut operands = self.node(node).operands.to_vec();
        *operands.get_mut(position).context("a node lacks a field")? = Operand::optional(target);
        self.rewritten_nodes.insert(node, operands);
        self.include(target)
    }

    /// Adds a node and all that it reaches.
    pub fn include(&mut self, node: u32) -> Result<()> {
        let mut path = Vec::new();
        self.enter(node, &mut path)?;
        loop {
            while let Some((node, next)) = path.last_mut() {
                let (node, record) = (*node, self.node(*node));
                let rest = &record.operands[*next..];
                if let Some(skipped) = rest.iter().position(|operand| operand.node().is_some()) {
                    *next += skipped + 1;
                    rest[skipped].node().map_or(Ok(()), |child| self.enter(child, &mut path))?;
                } else {
                    if !is_distinct(record) {
                        self.nodes.uniqued.push(node);
                    }
                    path.pop();
                }
            }
            let Some(&waiting) = self.nodes.distinct.get(self.nodes.followed) else {
                return Ok(());
            };
            self.nodes.followed += 1;
            path.push((waiting, 0));
        }
    }

    /// Declares a global that nothing here may name, and returns its place in `globals`.
    pub fn declare(&mut self, global: u32) -> Result<usize> {
        self.follow(Operand::Value(Value::Global(global), Coding::Absolute))?;
        Ok(self.origins.get(global).context("a global is not declared")? as usize)
    }

    fn enter(&mut self, node: u32, path: &mut Vec<(u32, usize)>) -> Result<()> {
        let node = self.surroundings.stand_in(node);
        if !self.nodes.seen.insert(node) {
            return Ok(());
        }
        let record = self.node(node);
        match record.code {
            metadata::STRINGS => self.nodes.strings.push(node),
            metadata::VALUE => {
                self.nodes.values.push(node);
                self.follow_wrapped_value(node)?;
            }
            _ if is_distinct(record) => self.nodes.distinct.push(node),
            _ => path.push((node, 0)),
        }
        Ok(())
    }

    /// Metadata keeps nothing alive: a value that cannot be named here becomes poison.
    fn follow_wrapped_value(&mut self, node: u32) -> Result<()> {
        let &[of_type, Operand::Value(mut value, coding)] = self.node(node).operands else {
            anyhow::bail!("metadata wraps no value")
        };
        let is_nameable = |part: &Value| match *part {
            Value::Global(global) => self.can_name(global),
            Value::Constant(index) => self.constant(index).code != constant::BLOCK_ADDRESS,
            Value::Local(_) => false,
        };
        if !self.module.ingredients([value]).iter().all(is_nameable) {
            value = Value::Constant(self.add_constant(constant::POISON, [of_type]));
            self.rewritten_nodes.insert(node, vec![of_type, Operand::Value(value, coding)]);
        }
        self.follow(of_type)?;
        self.follow(Operand::Value(value, coding))
    }

    fn follow_global(&mut self, place: usize) -> Result<()> {
        let global = &self.globals[place];
        let operands = [&global.fields[..], &global.attachments].concat();
        operands.into_iter().try_for_each(|operand| self.follow(operand))
    }

    fn follow_body(&mut self, function: u32) -> Result<()> {
        let body = self.module.canonical_body(function)?;
        let mut local_nodes = Numbering::default();
        for &operand in body.operands() {
            match operand {
                Operand::Literal(_) | Operand::Value(Value::Local(_), _) => {}
                Operand::Node(node, _) => self.follow_from_body(node, &mut local_nodes)?,
                _ => self.follow(operand)?,
            }
        }
        self.bodies.push((body, local_nodes));
        Ok(())
    }

    fn follow_from_body(&mut self, node: u32, local_nodes: &mut Numbering) -> Result<()> {
        let record = self.module.nodes.get(node);
        match (record.code, record.operands) {
            (metadata::VALUE, &[of_type, Operand::Value(Value::Local(_), _)]) => {
                self.follow(of_type)?
            }
            (metadata::ARGUMENT_LIST, _) => {
                for argument in record.nodes() {
                    let is_value = self.module.nodes.get(argument).code == metadata::VALUE;
                    ensure!(is_value, "an argument list holds more than values");
                    self.follow_from_body(argument, local_nodes)?;
                }
            }
            _ => return self.include(node),
        }
        local_nodes.add(node);
        Ok(())
    }

    fn follow(&mut self, operand: Operand) -> Result<()> {
        match operand {
            Operand::Literal(_) | Operand::Value(Value::Local(_), _) => {}
            Operand::Type(index) => self.follow_type(index),
            Operand::Node(node, _) => self.include(node)?,
            Operand::Attributes(list) => self.follow_attributes(list)?,
            Operand::Value(Value::Constant(index), _) => self.follow_constant(index)?,
            Operand::Value(Value::Global(index), _) => {
                if self.origins.add(index) {
                    let declaration = self.surroundings.declaration(index);
                    self.globals.push(declaration.with_context(|| {
                        let name =
                            String::from_utf8_lossy(&self.module.globals[index as usize].name);
                        format!("`{name}` is out of its user's reach")
                    })?);
                    self.follow_global(self.globals.len() - 1)?;
                }
            }
        }
        Ok(())
    }

    fn follow_attributes(&mut self, list: u32) -> Result<()> {
        let module = self.module;
        if self.attribute_lists.add(list) {
            for &group in &module.attribute_lists[list as usize] {
                if self.attribute_groups.add(group) {
                    let operands = module.attribute_groups.get(group).operands;
                    operands.iter().try_for_each(|&operand| self.follow(operand))?;
                }
            }
        }
        Ok(())
    }

    /// Constants may name later ones.
    fn follow_constant(&mut self, root: u32) -> Result<()> {
        let mut waiting = Vec::from_iter(self.constants.add(root).then_some(root));
        while let Some(index) = waiting.pop() {
            for position in 0..self.constant(index).operands.len() {
                match self.constant(index).operands[position] {
                    Operand::Literal(_) => {}
                    Operand::Value(Value::Constant(part), _) => {
                        waiting.extend(self.constants.add(part).then_some(part));
                    }
                    operand => self.follow(operand)?,
                }
            }
        }
        Ok(())
    }

    /// A type must come after its parts.
    fn follow_type(&mut self, root: u32) {
        if self.type_number(root).is_some() {
            return;
        }
        let mut path = vec![self.first_equal_type(root)];
        while let Some(&index) = path.last() {
            let depth = path.len();
            path.extend(self.type_record(index).operands.iter().filter_map(|part| match *part {
                Operand::Type(part) if self.type_number(part).is_none() => {
                    Some(self.first_equal_type(part))
                }
                _ => None,
            }));
            if path.len() == depth {
                self.types.add(index);
                path.pop();
            }
        }
    }
}
