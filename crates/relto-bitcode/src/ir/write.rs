//! Writes an excerpt as a ThinLTO module of its own.
//!
//! Its summary and its symbol table are both empty, so a thin link learns nothing about it, and no
//! module that shares the link can affect its code. LLVM must then be told to apply none of the
//! thin link's decisions (`-thinlto-assume-merged`).
//!
//! See `ModuleBitcodeWriter::write` in `Bitcode/Writer/BitcodeWriter.cpp`.

use anyhow::{Context, Result};
use foldhash::HashMap;
use relto_base::digest::{Digest, Hasher};

use super::canonical::nameless;
use super::excerpt::Numbering;
use super::{Body, Coding, Excerpt, Global, Operand, Record, Value};
use crate::codes::{attributes, block, constant, function, metadata, module, summary, types};
use crate::file::NAME_OPERANDS;
use crate::writer::{BitWriter, StringTable, Writer};

/// LLVM takes a module with no source name for a combined index.
fn source_name<'e>(excerpt: &'e Excerpt) -> &'e [u8] {
    if excerpt.module.source.is_empty() { b"-" } else { &excerpt.module.source }
}

pub fn thin_module(excerpt: &Excerpt) -> Result<Vec<u8>> {
    let nodes = &excerpt.nodes;
    let order = [&nodes.strings, &nodes.values, &nodes.distinct, &nodes.uniqued];
    let node_numbers = order.into_iter().flatten().copied().zip(0..).collect();
    let mut output =
        Output { excerpt, node_numbers, local_nodes: None, next_value: 0, raw: Vec::new() };
    let (mut writer, mut strings) = (Writer::new(), StringTable(vec![0]));
    writer.identification(&excerpt.module.producer);
    writer.block(block::MODULE, |writer| {
        output.module(writer, &mut strings)?;
        writer.block(block::THIN_SUMMARY, |writer| {
            let version = summary::version_for(excerpt.module.producer_major());
            writer.record(summary::VERSION, &[version]);
            writer.record(summary::FLAGS, &[0]);
        });
        let hash =
            Hasher::new("module").digest(&Digest::of(writer.written())).bytes(&strings.0).finish();
        let words = hash.0.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into());
        writer.record(module::HASH, &words.take(5).collect::<Vec<_>>());
        anyhow::Ok(())
    })?;
    let module = excerpt.module;
    writer.tables_without_symbols(strings, &module.producer, &module.triple, source_name(excerpt));
    Ok(writer.finish())
}

struct Output<'e, 'm> {
    excerpt: &'e Excerpt<'m>,
    node_numbers: HashMap<u32, u32>,
    /// Those of the function being written.
    local_nodes: Option<&'e Numbering>,
    next_value: u32,
    raw: Vec<u64>,
}

impl<'e> Output<'e, '_> {
    fn module(&mut self, writer: &mut Writer, strings: &mut StringTable) -> Result<()> {
        let (excerpt, source) = (self.excerpt, self.excerpt.module);
        writer.record(module::VERSION, &[module::CURRENT_VERSION]);
        writer.block(block::TYPES, |writer| self.types(writer))?;
        self.attributes(writer)?;
        writer.text_record(module::TRIPLE, &[], &source.triple);
        writer.text_record(module::DATA_LAYOUT, &[], &source.data_layout);
        writer.text_record(module::SOURCE, &[], source_name(excerpt));
        writer.text_record(module::ASSEMBLY, &[], &excerpt.assembly);
        for (name, selection) in &excerpt.comdats {
            let [offset, size] = strings.add(name);
            writer.record(module::COMDAT, &[offset, size, *selection]);
        }
        let mut listed = Default::default();
        for global in &excerpt.globals {
            self.global(writer, strings, &mut listed, global)?;
        }
        writer.block(block::CONSTANTS, |writer| self.constants(writer))?;
        for table in &source.tables {
            writer.block(table.block, |writer| {
                table.records.iter().for_each(|(code, operands)| writer.record(*code, operands));
            });
        }
        writer.block(block::METADATA, |writer| self.metadata(writer))?;
        for (body, local_nodes) in &excerpt.bodies {
            writer.block(block::FUNCTION, |writer| self.body(writer, body, local_nodes))?;
        }
        Ok(())
    }

    fn types(&mut self, writer: &mut Writer) -> Result<()> {
        let excerpt = self.excerpt;
        writer.record(types::COUNT, &[excerpt.types.len().into()]);
        for index in &excerpt.types.order {
            let record = excerpt.type_record(*index);
            if let (types::TARGET, Some(name)) = (record.code, excerpt.module.type_names.get(index))
            {
                writer.text_record(types::NAME, &[], name);
            }
            self.record(writer, Record { code: nameless(record.code), ..record })?;
        }
        Ok(())
    }

    fn attributes(&mut self, writer: &mut Writer) -> Result<()> {
        let (excerpt, groups) = (self.excerpt, &self.excerpt.attribute_groups);
        writer.block(block::ATTRIBUTE_GROUPS, |writer| {
            (1..).zip(&groups.order).try_for_each(|(id, &group)| {
                let record = excerpt.module.attribute_groups.get(group);
                self.encode(&[id], record.operands)?;
                writer.record(record.code, &self.raw);
                anyhow::Ok(())
            })
        })?;
        writer.block(block::ATTRIBUTE_LISTS, |writer| {
            for &list in &excerpt.attribute_lists.order {
                let members = excerpt.module.attribute_lists[list as usize].iter();
                let ids = members.filter_map(|&group| Some(u64::from(groups.get(group)?) + 1));
                writer.record(attributes::LIST, &ids.collect::<Vec<_>>());
            }
        });
        Ok(())
    }

    /// `listed` numbers the section names and the collector names written so far.
    fn global(
        &mut self,
        writer: &mut Writer,
        strings: &mut StringTable,
        listed: &mut [HashMap<&'e [u8], u64>; 2],
        global: &'e Global,
    ) -> Result<()> {
        let shape = global.kind.shape();
        self.encode(&strings.add(&global.name), &global.fields)?;
        let fields = &mut self.raw[NAME_OPERANDS..];
        let names = [
            (module::SECTION, shape.section, &global.section),
            (module::COLLECTOR, shape.collector, &global.collector),
        ];
        for ((code, position, name), listed) in names.into_iter().zip(listed) {
            if let Some(position) = position.filter(|_| !name.is_empty()) {
                let next = listed.len() as u64 + 1;
                fields[position] = *listed.entry(name).or_insert_with(|| {
                    writer.text_record(code, &[], name);
                    next
                });
            }
        }
        if let (Some(position), Some(comdat)) = (shape.comdat, global.comdat) {
            fields[position] = u64::from(comdat) + 1;
        }
        if !global.partition.is_empty() {
            fields[shape.partition..][..NAME_OPERANDS]
                .copy_from_slice(&strings.add(global.partition));
        }
        writer.record(shape.code, &self.raw);
        Ok(())
    }

    fn constants(&mut self, writer: &mut Writer) -> Result<()> {
        let (excerpt, mut current_type) = (self.excerpt, None);
        for &index in &excerpt.constants.order {
            let record = excerpt.constant(index);
            self.encode(&[], record.operands)?;
            let (&of_type, operands) = self.raw.split_first().context("a constant has no type")?;
            if current_type.replace(of_type) != Some(of_type) {
                writer.record(constant::SET_TYPE, &[of_type]);
            }
            match excerpt.module.data(record) {
                Some(data) => writer.data_record(record.code, data),
                None => writer.record(record.code, operands),
            }
        }
        Ok(())
    }

    fn metadata(&mut self, writer: &mut Writer) -> Result<()> {
        let (excerpt, nodes) = (self.excerpt, &self.excerpt.nodes);
        if !nodes.strings.is_empty() {
            let strings = || nodes.strings.iter().map(|&node| excerpt.string(node));
            let mut lengths = BitWriter::default();
            strings().for_each(|string| lengths.variable(string.len() as u64, 6));
            let mut blob = lengths.finish();
            let head = [nodes.strings.len() as u64, blob.len() as u64];
            strings().for_each(|string| blob.extend_from_slice(string));
            writer.blob_record(metadata::STRINGS, &head, &blob);
        }
        for &node in [&nodes.values, &nodes.distinct, &nodes.uniqued].into_iter().flatten() {
            self.record(writer, excerpt.node(node))?;
        }
        for (name, members) in &excerpt.named_nodes {
            let members = members.iter().map(|&node| Operand::Node(node, Coding::Absolute));
            writer.text_record(metadata::NAME, &[], name);
            self.record(
                writer,
                Record { code: metadata::NAMED, operands: &Vec::from_iter(members) },
            )?;
        }
        for (number, global) in (0..).zip(&excerpt.globals) {
            if !global.attachments.is_empty() {
                self.encode(&[number], &global.attachments)?;
                writer.record(metadata::GLOBAL_ATTACHMENT, &self.raw);
            }
        }
        Ok(())
    }

    fn body(&mut self, writer: &mut Writer, body: &Body, local_nodes: &'e Numbering) -> Result<()> {
        let excerpt = self.excerpt;
        self.local_nodes = Some(local_nodes);
        self.next_value = self.first_local() + body.arguments;
        for (record, &yields) in body.instructions.iter().zip(&body.yields) {
            self.record(writer, record)?;
            self.next_value += u32::from(yields);
            if record.code == function::DECLARE_BLOCKS && local_nodes.len() > 0 {
                writer.block(block::METADATA, |writer| {
                    local_nodes
                        .order
                        .iter()
                        .try_for_each(|&node| self.record(writer, excerpt.node(node)))
                })?;
            }
        }
        writer.block(block::ATTACHMENTS, |writer| {
            body.attachments.iter().try_for_each(|record| self.record(writer, record))
        })
    }

    fn first_local(&self) -> u32 {
        self.excerpt.origins.len() + self.excerpt.constants.len()
    }

    fn record(&mut self, writer: &mut Writer, record: Record) -> Result<()> {
        self.encode(&[], record.operands)?;
        writer.record(record.code, &self.raw);
        Ok(())
    }

    /// Leaves `head` and the renumbered operands in `raw`.
    fn encode(&mut self, head: &[u64], operands: &[Operand]) -> Result<()> {
        self.raw.clear();
        self.raw.extend_from_slice(head);
        for &operand in operands {
            let number = self.number(operand).context("a record names something left behind")?;
            self.raw.push(number);
        }
        Ok(())
    }

    fn number(&self, operand: Operand) -> Option<u64> {
        let excerpt = self.excerpt;
        let (number, coding) = match operand {
            Operand::Literal(value) => return Some(value),
            Operand::Type(index) => (excerpt.type_number(index)?, Coding::Absolute),
            Operand::Attributes(list) => (excerpt.attribute_lists.get(list)?, Coding::PlusOne),
            Operand::Node(node, coding) => (self.node_number(node)?, coding),
            Operand::Value(Value::Global(index), coding) => (excerpt.origins.get(index)?, coding),
            Operand::Value(Value::Constant(index), coding) => {
                (excerpt.origins.len() + excerpt.constants.get(index)?, coding)
            }
            Operand::Value(Value::Local(index), coding) => {
                (self.first_local().checked_add(index)?, coding)
            }
        };
        Some(match coding {
            Coding::Absolute => number.into(),
            Coding::PlusOne => u64::from(number) + 1,
            Coding::Relative => self.next_value.wrapping_sub(number).into(),
            Coding::RelativeSigned => {
                u64::from(self.next_value.abs_diff(number)) << 1
                    | u64::from(number > self.next_value)
            }
        })
    }

    fn node_number(&self, node: u32) -> Option<u32> {
        let shared = self.node_numbers.get(&self.excerpt.surroundings.stand_in(node)).copied();
        shared.or_else(|| Some(self.node_numbers.len() as u32 + self.local_nodes?.get(node)?))
    }
}
