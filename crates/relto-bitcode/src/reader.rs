//! Reads a bitstream. A block is a slice that can be read later, or never.
//!
//! See `BitstreamCursor::readRecord` and `ReadAbbrevRecord` in
//! `Bitstream/Reader/BitstreamReader.cpp`.

use anyhow::{Context, Result, bail, ensure};

use super::codes::{abbreviation, block, block_info, constant, encoding};
use super::packed::Packed;

pub struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    fn remaining(&self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.position)
    }

    /// `width` is at most 32.
    #[inline]
    fn fixed(&mut self, width: u32) -> Result<u64> {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => self.last_word(rest, width)?,
        };
        let value = (word >> (self.position % 8)) & ((1 << width) - 1);
        self.position += width as usize;
        Ok(value)
    }

    #[cold]
    fn last_word(&self, rest: &[u8], width: u32) -> Result<u64> {
        ensure!(self.remaining() >= width as usize, "the bitcode is cut short");
        Ok(rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    #[inline]
    pub fn variable(&mut self, width: u32) -> Result<u64> {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        while shift < 64 {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
            shift += width - 1;
        }
        bail!("a number in the bitcode is too long")
    }

    /// A count of things that each take at least one bit, so that it cannot exhaust memory.
    fn count(&mut self, width: u32) -> Result<usize> {
        let count = self.variable(width)?;
        ensure!(count <= self.remaining() as u64, "a record is longer than its block");
        Ok(count as usize)
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    fn aligned_bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.align();
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let bytes = rest.get(..length).context("the bitcode is cut short")?;
        self.position += length * 8;
        self.align();
        Ok(bytes)
    }
}

#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Character,
    Array,
    Blob,
}

type Abbreviation = Vec<Field>;

/// The abbreviations that every block of a kind starts with.
#[derive(Default)]
pub struct BlockInfo(Vec<(u32, Vec<Abbreviation>)>);

static NO_INFO: BlockInfo = BlockInfo(Vec::new());

impl BlockInfo {
    pub fn read(block: Block) -> Result<Self> {
        let mut info = Self::default();
        let mut reader = block.read_alone();
        loop {
            let item = reader.next()?;
            if let Some((_, abbreviations)) = info.0.last_mut() {
                abbreviations.append(&mut reader.own);
            }
            match (item, reader.operands.first()) {
                (None, _) => return Ok(info),
                (Some(Item::Record(block_info::SET_BLOCK)), Some(&id)) => {
                    info.0.push((id as u32, Vec::new()))
                }
                _ => {}
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub id: u32,
    pub width: u32,
    pub content: &'a [u8],
}

impl<'a> Block<'a> {
    pub fn read<'i>(&self, info: &'i BlockInfo) -> Reader<'a, 'i> {
        let shared = info.0.iter().find(|(id, _)| *id == self.id);
        Reader {
            bits: Bits::new(self.content),
            width: self.width,
            shared: shared.map_or(&[], |(_, abbreviations)| abbreviations),
            own: Vec::new(),
            holds_constants: self.id == block::CONSTANTS,
            operands: Vec::new(),
            data: Packed::default(),
            blob: &[],
            block_id_position: 0,
        }
    }

    /// For blocks that use no shared abbreviations.
    pub fn read_alone(&self) -> Reader<'a, 'static> {
        self.read(&NO_INFO)
    }

    /// The blob of a block that holds only one, such as the string table.
    pub fn blob(&self) -> Result<&'a [u8]> {
        let mut reader = self.read_alone();
        reader.next_record()?.context("a table block is empty")?;
        Ok(reader.blob)
    }
}

pub enum Item<'a> {
    Block(Block<'a>),
    /// Its code. The operands are in the reader until the next call.
    Record(u32),
}

pub struct Reader<'a, 'i> {
    bits: Bits<'a>,
    width: u32,
    shared: &'i [Abbreviation],
    own: Vec<Abbreviation>,
    holds_constants: bool,
    pub operands: Vec<u64>,
    /// In place of `operands`, for a constant that is plain data or inline assembly.
    pub data: Packed,
    pub blob: &'a [u8],
    /// In bits from the start of the content, where the last block's id is.
    pub block_id_position: usize,
}

/// The blocks of a file, after its magic number.
pub fn top_level(content: &[u8]) -> Result<Vec<Block<'_>>> {
    let mut reader = Block { id: block::INFO, width: 2, content }.read_alone();
    let mut blocks = Vec::new();
    // Archivers may pad a file with up to eight bytes.
    while reader.bits.remaining() > 64 {
        match reader.next()? {
            Some(Item::Block(block)) => blocks.push(block),
            Some(Item::Record(_)) => bail!("a record stands outside any block"),
            None => break,
        }
    }
    Ok(blocks)
}

impl<'a> Reader<'a, '_> {
    /// The next item, or `None` at the block's end.
    #[expect(clippy::should_implement_trait, reason = "a loop over it also reads `operands`")]
    pub fn next(&mut self) -> Result<Option<Item<'a>>> {
        loop {
            match self.bits.fixed(self.width)? {
                abbreviation::END_BLOCK => return Ok(None),
                abbreviation::ENTER_BLOCK => return Ok(Some(Item::Block(self.block()?))),
                abbreviation::DEFINE => self.define_abbreviation()?,
                abbreviation::UNABBREVIATED => return Ok(Some(Item::Record(self.plain_record()?))),
                id => {
                    let index = (id - abbreviation::FIRST_DEFINED) as usize;
                    return Ok(Some(Item::Record(self.abbreviated_record(index)?)));
                }
            }
        }
    }

    /// The next record's code, passing over blocks.
    pub fn next_record(&mut self) -> Result<Option<u32>> {
        loop {
            match self.next()? {
                Some(Item::Block(_)) => {}
                Some(Item::Record(code)) => return Ok(Some(code)),
                None => return Ok(None),
            }
        }
    }

    fn block(&mut self) -> Result<Block<'a>> {
        self.block_id_position = self.bits.position;
        let id = self.bits.variable(8)? as u32;
        let width = self.bits.variable(4)?;
        ensure!((2..=32).contains(&width), "a block has a bad abbreviation width");
        self.bits.align();
        let words = self.bits.fixed(32)? as usize;
        Ok(Block { id, width: width as u32, content: self.bits.aligned_bytes(words * 4)? })
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        // LLVM's longest has about 20 fields. Literals take no bits, so a limit bounds the work.
        const MOST_FIELDS: usize = 256;
        let count = self.bits.count(5)?;
        ensure!((1..=MOST_FIELDS).contains(&count), "an abbreviation has a bad length");
        let mut fields = Vec::with_capacity(count);
        for _ in 0..count {
            fields.push(if self.bits.fixed(1)? == 1 {
                Field::Literal(self.bits.variable(8)?)
            } else {
                match self.bits.fixed(3)? {
                    kind @ (encoding::FIXED | encoding::VARIABLE) => {
                        match (kind, self.bits.variable(5)?) {
                            (_, 0) => Field::Literal(0),
                            (encoding::FIXED, width @ 1..=32) => Field::Fixed(width as u32),
                            (encoding::VARIABLE, width @ 2..=32) => Field::Variable(width as u32),
                            _ => bail!("an abbreviation has a bad field width"),
                        }
                    }
                    encoding::ARRAY => Field::Array,
                    encoding::CHARACTER => Field::Character,
                    encoding::BLOB => Field::Blob,
                    _ => bail!("an abbreviation has an unknown encoding"),
                }
            });
        }
        self.own.push(fields);
        Ok(())
    }

    fn plain_record(&mut self) -> Result<u32> {
        let code = self.bits.variable(6)? as u32;
        let mut push = sink(self.holds_constants, code, &mut self.operands, &mut self.data);
        for _ in 0..self.bits.count(6)? {
            push(self.bits.variable(6)?);
        }
        Ok(code)
    }

    fn abbreviated_record(&mut self, index: usize) -> Result<u32> {
        let fields = self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()));
        let mut fields = fields.context("a record uses an unknown abbreviation")?.iter().copied();
        let bits = &mut self.bits;
        let code = scalar(bits, fields.next())? as u32;
        let mut push = sink(self.holds_constants, code, &mut self.operands, &mut self.data);
        while let Some(field) = fields.next() {
            match field {
                Field::Array => {
                    let element = fields.next();
                    ensure!(!matches!(element, Some(Field::Literal(_))), "an array of no width");
                    for _ in 0..bits.count(6)? {
                        push(scalar(bits, element)?);
                    }
                }
                Field::Blob => {
                    let length = bits.count(6)?;
                    self.blob = bits.aligned_bytes(length)?;
                }
                _ => push(scalar(bits, Some(field))?),
            }
        }
        Ok(code)
    }
}

/// Empties the place where the operands of a record go, and returns a way to fill it.
#[inline(always)]
fn sink(
    is_constant: bool,
    code: u32,
    operands: &mut Vec<u64>,
    data: &mut Packed,
) -> impl FnMut(u64) {
    let is_data = is_constant && (constant::is_data(code) || constant::is_assembly(code));
    operands.clear();
    if is_data {
        *data = Packed::default();
    }
    move |operand| if is_data { data.push(operand) } else { operands.push(operand) }
}

#[inline(always)]
fn scalar(bits: &mut Bits, field: Option<Field>) -> Result<u64> {
    const CHARACTERS: &[u8; 64] =
        b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    match field {
        Some(Field::Literal(value)) => Ok(value),
        Some(Field::Fixed(width)) => bits.fixed(width),
        Some(Field::Variable(width)) => bits.variable(width),
        Some(Field::Character) => Ok(CHARACTERS[bits.fixed(6)? as usize].into()),
        _ => bail!("an abbreviation is malformed"),
    }
}
