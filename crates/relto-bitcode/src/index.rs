//! The thin link's decisions: a whole combined index, or one module's shard of it.
//!
//! Only what a back end reads is kept. Call edges, references and instruction counts served the
//! thin link alone, and would make every key depend on most of the program.
//!
//! See `ModuleSummaryIndexBitcodeReader::parseEntireSummary` in `Bitcode/Reader/BitcodeReader.cpp`,
//! and `IndexBitcodeWriter` in `Bitcode/Writer/BitcodeWriter.cpp`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;

use super::codes::{block, module, module_path, summary};
use super::file::{File, NAME_OPERANDS};
use super::reader::{Block, Item};
use super::writer::{StringTable, Writer};
use super::{Guid, ModuleHash};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Details {
    /// With its propagated attributes.
    Function(u64),
    /// With whether it is only read or only written.
    Variable(u64),
    Alias(Guid),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub guid: Guid,
    /// An index into `Index::modules`.
    pub module: u32,
    /// Linkage, visibility, liveness and `dso_local`.
    pub flags: u64,
    pub details: Details,
}

impl Summary {
    pub fn is_dso_local(&self) -> bool {
        self.flags & summary::DSO_LOCAL != 0
    }

    pub fn is_local(&self) -> bool {
        matches!(self.flags & summary::LINKAGE_MASK, summary::INTERNAL | summary::PRIVATE)
    }
}

/// A field of a type identifier's resolution, for CFI and devirtualisation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TypeField {
    Number(u64),
    Name(Vec<u8>),
}

/// The format of an index. A release cannot read a later one's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Version(u64);

impl Version {
    pub fn new(number: u64) -> Result<Self> {
        let known = summary::OLDEST_VERSION..=summary::CURRENT_VERSION;
        ensure!(known.contains(&number), "summary version {number} is unknown");
        Ok(Self(number))
    }

    fn splits_guids(self) -> bool {
        self.0 >= summary::SPLIT_GUID_VERSION
    }
}

impl Default for Version {
    fn default() -> Self {
        Self(summary::OLDEST_VERSION)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    pub version: Version,
    pub flags: u64,
    pub block_count: u64,
    /// In the byte order of the modules' paths.
    pub modules: Vec<ModuleHash>,
    /// One for each of `modules`, as read. lld garbles those that are not ASCII.
    pub paths: Vec<Vec<u8>>,
    pub summaries: Vec<Summary>,
    pub cfi_definitions: BTreeSet<Vec<u8>>,
    pub cfi_declarations: BTreeSet<Vec<u8>>,
    pub type_ids: BTreeSet<Vec<TypeField>>,
}

impl Index {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::parse_with_sizes(bytes, |_, _| ())
    }

    /// Tells `note_size` how many instructions each function has, which no back end reads.
    pub fn parse_with_sizes(bytes: &[u8], note_size: impl FnMut(Guid, u64)) -> Result<Self> {
        let file = File::parse(bytes)?;
        let mut index = Self::default();
        let mut reader = file.modules[0].read_alone();
        while let Some(item) = reader.next()? {
            match item {
                Item::Block(child) if child.id == block::MODULE_PATHS => {
                    index.read_modules(child)?
                }
                Item::Block(child) if child.id == block::THIN_SUMMARY => {
                    index.read_summaries(&file, child, note_size)?;
                    return Ok(index);
                }
                _ => {}
            }
        }
        bail!("the index holds no summaries")
    }

    fn read_modules(&mut self, block: Block) -> Result<()> {
        let mut reader = block.read_alone();
        while let Some(code) = reader.next_record()? {
            match (code, self.modules.last_mut()) {
                (module_path::PATH, _) => {
                    let expected = self.modules.len() as u64;
                    ensure!(reader.operands.first() == Some(&expected), "modules are out of order");
                    self.modules.push([0; 5]);
                    self.paths.push(super::text(&reader.operands[1..]));
                }
                (module_path::HASH, Some(hash)) => {
                    hash.iter_mut()
                        .zip(&reader.operands)
                        .for_each(|(word, &read)| *word = read as u32);
                }
                _ => bail!("unknown record {code} among the index's modules"),
            }
        }
        Ok(())
    }

    fn read_summaries(
        &mut self,
        file: &File,
        block: Block,
        mut note_size: impl FnMut(Guid, u64),
    ) -> Result<()> {
        let mut guids: HashMap<u64, Guid> = HashMap::default();
        let mut reader = block.read_alone();
        while let Some(code) = reader.next_record()? {
            let guid = |value: u64| guids.get(&value).copied().context("a summary has no GUID");
            let (value, module, flags, details) = match (code, &reader.operands[..]) {
                (summary::COMBINED_FUNCTION, &[value, module, flags, size, attributes, ..]) => {
                    note_size(guid(value)?, size);
                    (value, module, flags, Details::Function(attributes))
                }
                (summary::COMBINED_VARIABLE, &[value, module, flags, access, ..]) => {
                    (value, module, flags, Details::Variable(access))
                }
                (summary::COMBINED_ALIAS, &[value, module, flags, aliasee]) => {
                    (value, module, flags, Details::Alias(guid(aliasee)?))
                }
                (summary::GUID, &[value, high, low]) if self.version.splits_guids() => {
                    guids.insert(value, high << 32 | low);
                    continue;
                }
                (summary::GUID, &[value, whole]) if !self.version.splits_guids() => {
                    guids.insert(value, whole);
                    continue;
                }
                (code, operands) => {
                    self.read_other(file, code, operands)?;
                    continue;
                }
            };
            ensure!(module < self.modules.len() as u64, "a summary belongs to no module");
            self.summaries.push(Summary {
                guid: guid(value)?,
                module: module as u32,
                flags,
                details,
            });
        }
        Ok(())
    }

    fn read_other(&mut self, file: &File, code: u32, operands: &[u64]) -> Result<()> {
        let names = || {
            operands
                .chunks(NAME_OPERANDS)
                .map(|pair| Ok(file.string(pair)?.to_vec()))
                .collect::<Result<Vec<_>>>()
        };
        match (code, operands) {
            (summary::VERSION, &[version]) => self.version = Version::new(version)?,
            (summary::FLAGS, &[flags]) => {
                // Back ends would read each function's count, which is not kept.
                ensure!(
                    flags & summary::SYNTHETIC_ENTRY_COUNTS == 0,
                    "the index has synthetic entry counts"
                );
                self.flags = flags;
            }
            (summary::BLOCK_COUNT, &[count]) => self.block_count = count,
            (summary::CFI_DEFINITIONS, _) => self.cfi_definitions.extend(names()?),
            (summary::CFI_DECLARATIONS, _) => self.cfi_declarations.extend(names()?),
            (summary::TYPE_ID, _) => {
                self.type_ids
                    .insert(type_id(file, operands).context("a type identifier is malformed")?);
            }
            (summary::ORIGINAL_NAME | summary::FIRST_TYPE_USE..=summary::LAST_TYPE_USE, _) => {}
            _ => bail!("summary record {code} (MemProf or stack safety) needs the whole index"),
        }
        Ok(())
    }

    /// The index as a back end reads it. `paths` name `self.modules`.
    pub fn write(&self, paths: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let mut writer = Writer::new();
        let mut strings = StringTable(vec![0]);
        writer.block(block::MODULE, |writer| {
            writer.record(module::VERSION, &[module::CURRENT_VERSION]);
            writer.block(block::MODULE_PATHS, |writer| {
                for (id, (path, hash)) in paths.iter().zip(&self.modules).enumerate() {
                    writer.text_record(module_path::PATH, &[id as u64], path.as_ref());
                    writer.record(module_path::HASH, &hash.map(u64::from));
                }
            });
            writer.block(block::THIN_SUMMARY, |writer| {
                writer.record(summary::VERSION, &[self.version.0]);
                writer.record(summary::FLAGS, &[self.flags]);
                self.write_summaries(writer);
                self.write_cfi_and_type_ids(writer, &mut strings);
                writer.record(summary::BLOCK_COUNT, &[self.block_count]);
            });
        });
        writer.string_table(&strings);
        writer.finish()
    }

    fn write_summaries(&self, writer: &mut Writer) {
        let mut values = 0;
        let mut value_of = |writer: &mut Writer, guid: Guid| {
            values += 1;
            if self.version.splits_guids() {
                writer.record(summary::GUID, &[values, guid >> 32, guid & 0xffff_ffff]);
            } else {
                writer.record(summary::GUID, &[values, guid]);
            }
            values
        };
        // An alias must follow its aliasee.
        let (aliases, others): (Vec<&Summary>, _) =
            self.summaries.iter().partition(|summary| matches!(summary.details, Details::Alias(_)));
        for summary in others.into_iter().chain(aliases) {
            let head = [value_of(writer, summary.guid), summary.module.into(), summary.flags];
            let (code, tail) = match summary.details {
                Details::Function(attributes) => {
                    (summary::COMBINED_FUNCTION, vec![0, attributes, 0, 0, 0, 0])
                }
                Details::Variable(access) => (summary::COMBINED_VARIABLE, vec![access]),
                Details::Alias(aliasee) => {
                    (summary::COMBINED_ALIAS, vec![value_of(writer, aliasee)])
                }
            };
            writer.record(code, &[&head[..], &tail].concat());
        }
    }

    fn write_cfi_and_type_ids(&self, writer: &mut Writer, strings: &mut StringTable) {
        for (code, names) in [
            (summary::CFI_DEFINITIONS, &self.cfi_definitions),
            (summary::CFI_DECLARATIONS, &self.cfi_declarations),
        ] {
            writer
                .record(code, &names.iter().flat_map(|name| strings.add(name)).collect::<Vec<_>>());
        }
        for fields in &self.type_ids {
            let mut operands = Vec::new();
            for field in fields {
                match field {
                    TypeField::Number(number) => operands.push(*number),
                    TypeField::Name(name) => operands.extend(strings.add(name)),
                }
            }
            writer.record(summary::TYPE_ID, &operands);
        }
    }
}

/// A name and six numbers, then for each devirtualised slot: its offset, kind and target's name,
/// and a list of resolutions by constant arguments.
fn type_id(file: &File, mut operands: &[u64]) -> Option<Vec<TypeField>> {
    let name = |rest: &mut &[u64], fields: &mut Vec<TypeField>| {
        fields.push(TypeField::Name(file.string(rest.split_off(..NAME_OPERANDS)?).ok()?.to_vec()));
        Some(())
    };
    // Returns the last number taken, which is often a count.
    let numbers = |rest: &mut &[u64], fields: &mut Vec<TypeField>, count: u64| {
        let taken = rest.split_off(..count as usize)?;
        fields.extend(taken.iter().copied().map(TypeField::Number));
        taken.last().copied()
    };
    let (rest, mut fields) = (&mut operands, Vec::new());
    name(rest, &mut fields)?;
    numbers(rest, &mut fields, 6)?;
    while !rest.is_empty() {
        numbers(rest, &mut fields, 2)?;
        name(rest, &mut fields)?;
        for _ in 0..numbers(rest, &mut fields, 1)? {
            let arguments = numbers(rest, &mut fields, 1)?;
            numbers(rest, &mut fields, arguments.checked_add(4)?)?;
        }
    }
    Some(fields)
}
