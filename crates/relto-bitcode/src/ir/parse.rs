//! Reads everything of a module but its instructions.
//!
//! See `BitcodeReader::parseModule` in `Bitcode/Reader/BitcodeReader.cpp`, and `MetadataLoader.cpp`
//! beside it.

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;

use super::attributes::attribute_end;
use super::body::Scope;
use super::module::BodyPlace;
use super::{Comdat, Global, Kind, Module, Operand, Table, Value, field, layout};
use crate::codes::{
    NEWEST_PRODUCER, attribute_form, block, constant, function, metadata, module, types,
};
use crate::file::{File, NAME_OPERANDS};
use crate::reader::{Bits, Block, BlockInfo, Item};
use crate::text;

/// Older bitcode is upgraded as LLVM reads it, in ways that look across definitions.
const OLDEST_PRODUCER: u32 = 18;

/// Inline assembly and attributes take an operand for each character. More than this is an embedded
/// asset, which would cost many times its size.
const LONGEST_TEXT: usize = 1 << 20;

#[derive(Default)]
struct Parser<'a> {
    module: Module<'a>,
    sections: Vec<Vec<u8>>,
    collectors: Vec<Vec<u8>>,
    group_by_id: HashMap<u64, u32>,
    bodies: Vec<Block<'a>>,
}

impl<'a> Module<'a> {
    pub fn parse(file: &File<'a>, block: Block<'a>) -> Result<Self> {
        ensure!(
            file.producer_major() >= Some(OLDEST_PRODUCER),
            "the bitcode is older than LLVM {OLDEST_PRODUCER}"
        );
        ensure!(
            file.producer_major() <= Some(NEWEST_PRODUCER),
            "the bitcode is newer than LLVM {NEWEST_PRODUCER}"
        );
        let mut parser = Parser::default();
        let mut reader = block.read_alone();
        while let Some(item) = reader.next()? {
            match item {
                Item::Block(child) => parser.block(child)?,
                Item::Record(code) => parser.record(file, code, &reader.operands)?,
            }
        }
        parser.place_bodies()?;
        let module = Module { producer: file.producer.clone(), ..parser.module };
        for records in [&module.attribute_groups, &module.constants, &module.nodes] {
            module.check_references(records.all_operands())?;
        }
        for global in &module.globals {
            module.check_references(global.fields.iter().chain(&global.attachments))?;
        }
        let mut named = module.named_nodes.iter().flat_map(|(_, nodes)| nodes);
        ensure!(
            named.all(|&node| node < module.nodes.len()),
            "named metadata lists a missing node"
        );
        Ok(module)
    }
}

impl<'a> Parser<'a> {
    fn scope(&self) -> Scope {
        Scope::of_module(self.module.globals.len() as u32)
    }

    fn block(&mut self, child: Block<'a>) -> Result<()> {
        match child.id {
            block::INFO => self.module.info = BlockInfo::read(child)?,
            block::TYPES => self.types(child)?,
            block::ATTRIBUTE_GROUPS => self.attribute_groups(child)?,
            block::ATTRIBUTE_LISTS => {
                for (_, ids) in self.raw_records(child)? {
                    let groups: Option<_> =
                        ids.iter().map(|id| self.group_by_id.get(id).copied()).collect();
                    self.module
                        .attribute_lists
                        .push(groups.context("an attribute group is missing")?);
                }
            }
            block::CONSTANTS => self.constants(child, &self.scope())?,
            block::METADATA => self.metadata(child, &self.scope())?,
            block::METADATA_KINDS | block::BUNDLE_TAGS | block::SYNC_SCOPES => {
                let records = self.raw_records(child)?;
                self.module.tables.push(Table { block: child.id, records });
            }
            block::FUNCTION => self.bodies.push(child),
            block::USE_LISTS => self.module.has_use_lists = true,
            block::VALUE_NAMES | block::THIN_SUMMARY | block::FULL_SUMMARY => {}
            id => bail!("unknown block {id} in a module"),
        }
        Ok(())
    }

    fn raw_records(&self, block: Block) -> Result<Vec<(u32, Vec<u64>)>> {
        let mut reader = block.read(&self.module.info);
        let mut records = Vec::new();
        while let Some(code) = reader.next_record()? {
            records.push((code, reader.operands.clone()));
        }
        Ok(records)
    }

    fn record(&mut self, file: &File<'a>, code: u32, raw: &[u64]) -> Result<()> {
        match code {
            module::VERSION => ensure!(raw == [module::CURRENT_VERSION], "unknown module version"),
            module::TRIPLE => self.module.triple = text(raw),
            module::DATA_LAYOUT => self.module.data_layout = text(raw),
            module::SOURCE => self.module.source = text(raw),
            module::ASSEMBLY => self.module.assembly = text(raw),
            module::SECTION => self.sections.push(text(raw)),
            module::COLLECTOR => self.collectors.push(text(raw)),
            module::COMDAT => {
                let selection = *raw.get(NAME_OPERANDS).context("a comdat has no kind")?;
                self.module.comdats.push(Comdat { name: file.string(raw)?, selection });
            }
            module::NAMES_OFFSET | module::HASH => {}
            _ => {
                let kind = Kind::ALL.into_iter().find(|kind| kind.shape().code == code);
                self.global(
                    file,
                    kind.with_context(|| format!("unknown module record {code}"))?,
                    raw,
                )?;
            }
        }
        Ok(())
    }

    fn global(&mut self, file: &File<'a>, kind: Kind, raw: &[u64]) -> Result<()> {
        let shape = kind.shape();
        let name = file.string(raw)?.into();
        let mut raw = raw[NAME_OPERANDS..].to_vec();
        raw.resize(raw.len().max(shape.layout.len()), 0);
        let partition = file.string(&raw[shape.partition..])?;
        raw[shape.partition..][..NAME_OPERANDS].fill(0);
        let mut take =
            |position: Option<usize>| (std::mem::take(&mut raw[position?]) as usize).checked_sub(1);
        let listed = |list: &[Vec<u8>], index: Option<usize>| {
            index
                .map_or(Some(Vec::new()), |index| list.get(index).cloned())
                .context("a name is not listed")
        };
        let section = listed(&self.sections, take(shape.section))?;
        let collector = listed(&self.collectors, take(shape.collector))?;
        let comdat = take(shape.comdat);
        ensure!(
            comdat.is_none_or(|index| index < self.module.comdats.len()),
            "a comdat is missing"
        );
        // Globals are not all counted yet; `place_bodies` tells them from constants.
        let mut fields = Vec::new();
        Scope::of_module(u32::MAX).decode(shape.layout, &raw, &mut fields)?;
        let comdat = comdat.map(|index| index as u32);
        let attachments = Vec::new();
        self.module.globals.push(Global {
            kind,
            name,
            fields,
            section,
            collector,
            partition,
            comdat,
            attachments,
        });
        Ok(())
    }

    fn types(&mut self, block: Block) -> Result<()> {
        let (scope, mut operands) = (self.scope(), Vec::new());
        for (code, raw) in self.raw_records(block)? {
            let index = self.module.types.len();
            match code {
                types::COUNT => continue,
                types::NAME => {
                    self.module.type_names.insert(index, text(&raw));
                    continue;
                }
                types::TARGET => {
                    let listed = raw.first().map_or(0, |&count| raw.len().min(count as usize));
                    scope.decode(&format!("l{}*l", "t".repeat(listed)), &raw, &mut operands)?;
                }
                _ => {
                    let layout =
                        layout::of_type(code).with_context(|| format!("unknown type {code}"))?;
                    scope.decode(layout, &raw, &mut operands)?;
                }
            }
            // With opaque pointers a type names only earlier ones, so types have no cycles.
            self.module.check_references(&operands)?;
            self.module.types.push(code, operands.drain(..));
        }
        Ok(())
    }

    fn attribute_groups(&mut self, block: Block) -> Result<()> {
        for (code, raw) in self.raw_records(block)? {
            let (&id, raw) = raw.split_first().context("an attribute group is empty")?;
            ensure!(raw.len() <= LONGEST_TEXT, "an attribute is too long");
            let operands = attribute_group(raw).context("an attribute is of an unknown kind")?;
            self.group_by_id.insert(id, self.module.attribute_groups.push(code, operands));
        }
        Ok(())
    }

    fn constants(&mut self, block: Block, scope: &Scope) -> Result<()> {
        let mut reader = block.read(&self.module.info);
        let (mut current_type, mut operands) = (None, Vec::new());
        while let Some(code) = reader.next_record()? {
            if code == constant::SET_TYPE {
                current_type = reader.operands.first().copied();
                continue;
            }
            operands.push(Operand::Type(current_type.context("a constant has no type")? as u32));
            if constant::is_data(code) {
                operands.push(Operand::Literal(self.module.data.len() as u64));
                self.module.data.push(std::mem::take(&mut reader.data));
            } else {
                if constant::is_assembly(code) {
                    ensure!(reader.data.count() <= LONGEST_TEXT, "inline assembly is too long");
                    reader.operands.extend(reader.data.iter());
                }
                let raw = &reader.operands;
                let layout = layout::of_constant(code, raw)
                    .with_context(|| format!("unknown constant {code}"))?;
                scope.decode(layout, raw, &mut operands)?;
            }
            self.module.constants.push(code, operands.drain(..));
        }
        Ok(())
    }

    fn metadata(&mut self, block: Block<'a>, scope: &Scope) -> Result<()> {
        let module = &mut self.module;
        let mut reader = block.read(&module.info);
        let (mut name, mut operands) = (Vec::new(), Vec::new());
        while let Some(code) = reader.next_record()? {
            let raw = &reader.operands;
            match code {
                metadata::STRINGS => {
                    let &[count, offset] = &raw[..] else {
                        bail!("metadata strings are malformed")
                    };
                    let (lengths, mut rest) = reader
                        .blob
                        .split_at_checked(offset as usize)
                        .context("metadata strings are cut short")?;
                    let mut lengths = Bits::new(lengths);
                    for _ in 0..count {
                        let string = rest.split_off(..lengths.variable(6)? as usize);
                        module.nodes.push(code, [Operand::Literal(module.strings.len() as u64)]);
                        module.strings.push(string.context("metadata strings are cut short")?);
                    }
                }
                metadata::NAME => name = text(raw),
                metadata::NAMED => {
                    let nodes = raw.iter().map(|&node| node as u32).collect();
                    module.named_nodes.push((std::mem::take(&mut name), nodes));
                }
                metadata::GLOBAL_ATTACHMENT => {
                    let global =
                        raw.first().and_then(|&index| module.globals.get_mut(index as usize));
                    let global = global.context("metadata is attached to a missing global")?;
                    scope.decode("*lm", &raw[1..], &mut global.attachments)?;
                }
                metadata::INDEX_OFFSET | metadata::INDEX => module.has_node_index = true,
                _ => {
                    let layout = layout::of_node(code, raw)
                        .with_context(|| format!("unknown metadata {code}"))?;
                    scope.decode(layout, raw, &mut operands)?;
                    module.nodes.push(code, operands.drain(..));
                }
            }
        }
        Ok(())
    }

    /// Pairs functions with their bodies, and reads the constants and nodes that start each.
    fn place_bodies(&mut self) -> Result<()> {
        let globals = self.module.globals.len() as u32;
        for field in self.module.globals.iter_mut().flat_map(|global| &mut global.fields) {
            if let Operand::Value(Value::Global(number), coding) = *field
                && number >= globals
            {
                *field = Operand::Value(Value::Constant(number - globals), coding);
            }
        }
        self.module.read_globals = globals;
        self.module.shared_constants = self.module.constants.len();
        self.module.shared_nodes = self.module.nodes.len();
        let mut blocks = std::mem::take(&mut self.bodies).into_iter();
        for index in 0..globals {
            let global = &self.module.globals[index as usize];
            if let (true, Operand::Type(signature)) =
                (global.has_body(), global.fields[field::VALUE_TYPE])
            {
                let arguments = self.module.signature(signature)?.1.len() as u32;
                let place =
                    self.place_body(blocks.next().context("a body is missing")?, arguments)?;
                self.module.bodies.insert(index, place);
            }
        }
        Ok(())
    }

    fn place_body(&mut self, block: Block<'a>, arguments: u32) -> Result<BodyPlace<'a>> {
        let mut heads = Vec::new();
        let mut reader = block.read(&self.module.info);
        loop {
            match reader.next()? {
                Some(Item::Record(function::DECLARE_BLOCKS)) => {}
                Some(Item::Block(child)) => heads.push(child),
                _ => break,
            }
        }
        let (constants, nodes) = (self.module.constants.len(), self.module.nodes.len());
        // Constants name no instruction, so their count need not be known while they are read.
        let mut place =
            BodyPlace { block, arguments, constants: constants..u32::MAX / 2, nodes: nodes..nodes };
        for child in heads.iter().filter(|child| child.id == block::CONSTANTS) {
            self.constants(*child, &Scope::of_function(&self.module, &place))?;
        }
        place.constants.end = self.module.constants.len();
        for child in heads.iter().filter(|child| child.id == block::METADATA) {
            self.metadata(*child, &Scope::of_function(&self.module, &place))?;
        }
        place.nodes.end = self.module.nodes.len();
        Ok(place)
    }
}

/// A parameter's index, then attributes of several forms, of which one holds a type.
fn attribute_group(raw: &[u64]) -> Option<Vec<Operand>> {
    let mut operands: Vec<Operand> = raw.iter().copied().map(Operand::Literal).collect();
    let mut at = field::GROUP_PARAMETER + 1;
    while let Some(&form) = raw.get(at) {
        if form == attribute_form::TYPE {
            *operands.get_mut(at + 2)? = Operand::Type(*raw.get(at + 2)? as u32);
        }
        at = attribute_end(raw, at)?;
    }
    Some(operands)
}
