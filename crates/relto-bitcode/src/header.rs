//! What can be learnt of a module from any LLVM release, without understanding its IR.
//!
//! See `ModuleSummaryIndexBitcodeReader::parseModule` in `Bitcode/Reader/BitcodeReader.cpp`, which
//! also reads a module without its bodies.

use anyhow::{Context, Result};

use super::codes::{NEWEST_PRODUCER, block, constant, function, linkage, module, summary};
use super::file::{File, NAME_OPERANDS};
use super::ir::{Kind, field};
use super::reader::{Block, BlockInfo, Item};
use super::{Guid, ModuleHash, guid, text};

pub struct Symbol<'a> {
    pub name: &'a [u8],
    /// Where the name is in the string table.
    pub(crate) name_offset: u64,
    pub is_local: bool,
    pub is_defined: bool,
    pub is_dso_local: bool,
    /// Whether it is hidden or protected.
    pub is_narrowed: bool,
    /// Whether another definition may prevail over it.
    pub is_weak: bool,
    /// For an alias, the number of the value that it stands for.
    pub aliasee: Option<usize>,
}

pub struct ModuleHeader<'a> {
    pub block: Block<'a>,
    pub triple: Vec<u8>,
    pub data_layout: Vec<u8>,
    pub source: Vec<u8>,
    pub hash: ModuleHash,
    pub is_thin: bool,
    /// A Full LTO module may have a summary too, which then joins the thin link's index.
    pub has_full_summary: bool,
    /// Variables, functions, aliases and ifuncs, in the order of their value numbers.
    pub symbols: Vec<Symbol<'a>>,
    /// With the text of any record that is too new to be known not to hold assembly.
    assembly: Vec<u8>,
    is_too_new: bool,
    info: BlockInfo,
    children: Vec<Block<'a>>,
}

impl<'a> ModuleHeader<'a> {
    pub fn all(file: &File<'a>) -> Result<Vec<Self>> {
        file.modules.iter().map(|&module| Self::of(file, module)).collect()
    }

    fn of(file: &File<'a>, block: Block<'a>) -> Result<Self> {
        let mut header = Self {
            block,
            triple: Vec::new(),
            data_layout: Vec::new(),
            source: Vec::new(),
            hash: [0; 5],
            is_thin: false,
            has_full_summary: false,
            symbols: Vec::new(),
            assembly: Vec::new(),
            is_too_new: file.producer_major().is_none_or(|major| major > NEWEST_PRODUCER),
            info: BlockInfo::default(),
            children: Vec::new(),
        };
        let mut reader = block.read_alone();
        while let Some(item) = reader.next()? {
            let operands = &reader.operands;
            match item {
                Item::Block(child) => {
                    match child.id {
                        block::INFO => header.info = BlockInfo::read(child)?,
                        block::THIN_SUMMARY => header.is_thin = true,
                        block::FULL_SUMMARY => header.has_full_summary = true,
                        _ => {}
                    }
                    header.children.push(child);
                }
                Item::Record(module::TRIPLE) => header.triple = text(operands),
                Item::Record(module::DATA_LAYOUT) => header.data_layout = text(operands),
                Item::Record(module::SOURCE) => header.source = text(operands),
                Item::Record(code) if code == module::ASSEMBLY || code > module::LAST_KNOWN => {
                    header.assembly.extend(text(operands))
                }
                Item::Record(module::HASH) => {
                    header
                        .hash
                        .iter_mut()
                        .zip(operands)
                        .for_each(|(word, &read)| *word = read as u32);
                }
                Item::Record(
                    code @ (module::VARIABLE | module::FUNCTION | module::ALIAS | module::IFUNC),
                ) => {
                    let linkage = *operands
                        .get(NAME_OPERANDS + field::LINKAGE)
                        .context("a symbol has no linkage")?;
                    let is_local = linkage::is_local(linkage);
                    let content = operands[NAME_OPERANDS + field::CONTENT];
                    let is_defined = match code {
                        module::VARIABLE => content != 0,
                        module::FUNCTION => content == 0,
                        _ => true,
                    };
                    let is_set =
                        |at: usize| operands.get(NAME_OPERANDS + at).is_some_and(|&set| set != 0);
                    let [is_narrowed, is_dso_local] = Kind::scope_fields(code)
                        .map(|fields| fields.map(is_set))
                        .unwrap_or_default();
                    header.symbols.push(Symbol {
                        is_dso_local: is_local || is_dso_local,
                        is_narrowed,
                        is_weak: !is_local && linkage != linkage::EXTERNAL,
                        aliasee: (code == module::ALIAS).then_some(content as usize),
                        name: file.string(operands)?,
                        name_offset: operands[0],
                        is_local,
                        is_defined,
                    });
                }
                Item::Record(_) => {}
            }
        }
        Ok(header)
    }

    pub(crate) fn full_summary(&self) -> Option<&Block<'a>> {
        self.children.iter().find(|child| child.id == block::FULL_SUMMARY)
    }

    pub fn guid(&self, symbol: &Symbol) -> Guid {
        guid(symbol.name, symbol.is_local.then_some(&self.source))
    }

    /// Whether its summary has records for MemProf or stack safety, or unknown ones. Back ends read
    /// these from the whole index, and lld's cache key leaves them out.
    pub fn needs_whole_index(&self) -> Result<bool> {
        let is_summary =
            |child: &&Block| matches!(child.id, block::THIN_SUMMARY | block::FULL_SUMMARY);
        for child in self.children.iter().filter(is_summary) {
            let mut reader = child.read(&self.info);
            while let Some(item) = reader.next()? {
                // Under a partial sample profile, all code depends on the program's count of blocks.
                let has_blocks =
                    matches!(item, Item::Record(summary::BLOCK_COUNT)) && reader.operands != [0];
                if has_blocks || !matches!(item, Item::Record(code) if summary::is_ordinary(code)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Of all its functions, as its ThinLTO summary counts them.
    pub fn instruction_count(&self) -> Result<u64> {
        use summary::{FUNCTION, FUNCTION_WITH_FREQUENCIES, FUNCTION_WITH_PROFILE};
        const COUNT: usize = 2;
        let mut count = 0u64;
        for child in self.children.iter().filter(|child| child.id == block::THIN_SUMMARY) {
            let mut reader = child.read(&self.info);
            while let Some(code) = reader.next_record()? {
                if matches!(code, FUNCTION | FUNCTION_WITH_PROFILE | FUNCTION_WITH_FREQUENCIES) {
                    count = count.saturating_add(reader.operands.get(COUNT).copied().unwrap_or(0));
                }
            }
        }
        Ok(count)
    }

    /// Whether a function asks for hooks that the back end adds, and passes its address to.
    pub fn instruments_late(&self) -> Result<bool> {
        for groups in self.children.iter().filter(|child| child.id == block::ATTRIBUTE_GROUPS) {
            let mut reader = groups.read(&self.info);
            while reader.next_record()?.is_some() {
                let says = |text: &[u8]| memchr::memmem::find(text, b"-inlined\0__cyg_").is_some();
                if says(&text(&reader.operands)) || says(reader.data.as_bytes()) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether its assembly may read a file that no key covers.
    pub fn reads_files(&self) -> Result<bool> {
        let mut found = names_a_file(&self.assembly);
        for child in &self.children {
            found |= match child.id {
                block::CONSTANTS => self.constants_read_files(child)?,
                block::FUNCTION => self.function_reads_files(child)?,
                _ => false,
            };
        }
        Ok(found)
    }

    fn function_reads_files(&self, body: &Block) -> Result<bool> {
        let (mut reader, mut found) = (body.read(&self.info), false);
        while let Some(item) = reader.next()? {
            match item {
                Item::Block(child) if child.id == block::CONSTANTS => {
                    found |= self.constants_read_files(&child)?;
                }
                Item::Record(function::DECLARE_BLOCKS) => {}
                // Known releases write a function's constants before its first instruction.
                _ if !self.is_too_new => break,
                _ => {}
            }
        }
        Ok(found)
    }

    fn constants_read_files(&self, constants: &Block) -> Result<bool> {
        let mut reader = constants.read(&self.info);
        while let Some(code) = reader.next_record()? {
            // ASCII is packed as itself.
            if constant::is_assembly(code) && names_a_file(reader.data.as_bytes())
                || code > constant::LAST_KNOWN && names_a_file(&text(&reader.operands))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Directives are case-blind, and a macro may supply the dot. COFF's `.drectve` can name a library.
fn names_a_file(assembly: &[u8]) -> bool {
    let assembly = assembly.to_ascii_lowercase();
    ["incbin", "include", "drectve"]
        .iter()
        .any(|word| memchr::memmem::find(&assembly, word.as_bytes()).is_some())
}
