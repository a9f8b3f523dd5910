//! Writes a bitstream. Only blobs are abbreviated, as the format demands: these files are
//! short-lived, and one way to write a record keeps equal content equal.
//!
//! See `BitstreamWriter::EmitRecord` and `EnterSubblock` in `Bitstream/BitstreamWriter.h`. The
//! symbol table is a `storage::Header` of `Object/IRSymtab.h`.

use super::codes::{
    MAGIC, SYMBOL_TABLE_VERSION, TABLE_BLOB, abbreviation, block, encoding, identification,
};
use super::packed::Packed;
use super::reader::Block;

#[derive(Default)]
pub struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    pending_bits: u32,
}

impl BitWriter {
    /// `width` is at most 32.
    fn fixed(&mut self, value: u64, width: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += width;
        if self.pending_bits >= 32 {
            self.bytes.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    pub fn variable(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.fixed(0, (32 - self.pending_bits) % 32);
    }

    fn aligned_bytes(&mut self, bytes: &[u8]) {
        self.align();
        self.bytes.extend_from_slice(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.align();
        self.bytes
    }
}

pub struct Writer {
    bits: BitWriter,
    width: u32,
    abbreviations: u64,
}

impl Default for Writer {
    fn default() -> Self {
        Self::new()
    }
}

impl Writer {
    pub fn new() -> Self {
        let bits = BitWriter { bytes: MAGIC.to_vec(), ..BitWriter::default() };
        Self { bits, width: 2, abbreviations: 0 }
    }

    /// Returns where the block's content starts.
    fn block_header(&mut self, id: u32, width: u32, words: usize) -> usize {
        self.bits.fixed(abbreviation::ENTER_BLOCK, self.width);
        self.bits.variable(id.into(), 8);
        self.bits.variable(width.into(), 4);
        self.bits.aligned_bytes(&(words as u32).to_le_bytes());
        self.bits.bytes.len()
    }

    pub fn block<T>(&mut self, id: u32, content: impl FnOnce(&mut Self) -> T) -> T {
        const WIDTH: u32 = 3;
        let start = self.block_header(id, WIDTH, 0);
        let outer = (self.width, self.abbreviations);
        (self.width, self.abbreviations) = (WIDTH, 0);
        let result = content(self);
        self.bits.fixed(abbreviation::END_BLOCK, WIDTH);
        self.bits.align();
        (self.width, self.abbreviations) = outer;
        let words = ((self.bits.bytes.len() - start) / 4) as u32;
        self.bits.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
        result
    }

    /// Copies a block that uses no shared abbreviations.
    pub fn copy_block(&mut self, block: &Block) {
        self.block_header(block.id, block.width, block.content.len() / 4);
        self.bits.aligned_bytes(block.content);
    }

    pub fn record(&mut self, code: u32, operands: &[u64]) {
        self.counted_record(code, operands.len(), operands.iter().copied());
    }

    pub fn data_record(&mut self, code: u32, data: &Packed) {
        self.counted_record(code, data.count(), data.iter());
    }

    fn counted_record(&mut self, code: u32, count: usize, operands: impl Iterator<Item = u64>) {
        self.bits.fixed(abbreviation::UNABBREVIATED, self.width);
        self.bits.variable(code.into(), 6);
        self.bits.variable(count as u64, 6);
        operands.for_each(|operand| self.bits.variable(operand, 6));
    }

    /// A record of `head` and then the characters of `text`.
    pub fn text_record(&mut self, code: u32, head: &[u64], text: &[u8]) {
        let characters = text.iter().map(|&character| u64::from(character));
        self.counted_record(code, head.len() + text.len(), head.iter().copied().chain(characters));
    }

    /// A block has room for four of these.
    pub fn blob_record(&mut self, code: u32, operands: &[u64], blob: &[u8]) {
        const BLOB_FIELD: u64 = encoding::BLOB << 1;
        self.bits.fixed(abbreviation::DEFINE, self.width);
        self.bits.variable(operands.len() as u64 + 2, 5);
        for &literal in [u64::from(code)].iter().chain(operands) {
            self.bits.fixed(1, 1);
            self.bits.variable(literal, 8);
        }
        self.bits.fixed(BLOB_FIELD, 4);
        self.bits.fixed(abbreviation::FIRST_DEFINED + self.abbreviations, self.width);
        self.abbreviations += 1;
        self.bits.variable(blob.len() as u64, 6);
        self.bits.aligned_bytes(blob);
    }

    pub fn identification(&mut self, producer: &[u8]) {
        self.block(block::IDENTIFICATION, |writer| {
            writer.text_record(identification::PRODUCER, &[], producer);
            writer.record(identification::EPOCH, &[0]);
        });
    }

    pub fn string_table(&mut self, strings: &StringTable) {
        self.block(block::STRINGS, |writer| writer.blob_record(TABLE_BLOB, &[], &strings.0));
    }

    /// The string table, and a symbol table of one module without symbols. LLVM would build a
    /// missing one from the module, or crash where it is told not to.
    pub fn tables_without_symbols(
        &mut self,
        mut strings: StringTable,
        producer: &[u8],
        triple: &[u8],
        source: &[u8],
    ) {
        const HEADER_BYTES: u64 = 19 * 4;
        let (one_module, none) = ([HEADER_BYTES, 1], [0, 0]);
        let texts = [producer.strip_prefix(b"LLVM").unwrap_or(producer), triple, source];
        let [producer, triple, source] = texts.map(|text| strings.add(text));
        let header = [producer, one_module, none, none, none, triple, source, none, none];
        let words = [SYMBOL_TABLE_VERSION.into()]
            .into_iter()
            .chain(header.into_iter().flatten())
            .chain([0; 3]);
        let table: Vec<u8> = words.flat_map(|word| (word as u32).to_le_bytes()).collect();
        self.block(block::SYMBOLS, |writer| writer.blob_record(TABLE_BLOB, &[], &table));
        self.string_table(&strings);
    }

    /// The bytes written so far, short of any unfinished word.
    pub fn written(&self) -> &[u8] {
        &self.bits.bytes
    }

    pub fn finish(self) -> Vec<u8> {
        self.bits.finish()
    }
}

#[derive(Default)]
pub struct StringTable(pub Vec<u8>);

impl StringTable {
    /// The offset and size by which records refer to `text`.
    pub fn add(&mut self, text: &[u8]) -> [u64; 2] {
        self.0.extend_from_slice(text);
        [(self.0.len() - text.len()) as u64, text.len() as u64]
    }
}
