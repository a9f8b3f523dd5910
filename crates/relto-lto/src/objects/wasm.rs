//! WebAssembly objects, as `Linking.md` in WebAssembly's tool conventions describes them.
//!
//! Names stand where they are used, each after its length: among the imports, and in the `linking`
//! section. Nothing points across them, so a new name changes only the sizes of what encloses it.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::format::{Kind, Object, Rename, Section, Symbol, span};

/// With the version.
pub const MAGIC: &[u8] = b"\0asm\x01\0\0\0";

const CUSTOM_SECTION: u8 = 0;
const IMPORT_SECTION: u8 = 2;
const LINKING_VERSION: u64 = 2;
const SEGMENT_INFO: u8 = 5;
const SYMBOL_TABLE: u8 = 8;

const UNDEFINED: u64 = 0x10;
const EXPLICIT_NAME: u64 = 0x40;
const HAS_MAXIMUM: u64 = 0x1;
const HAS_PAGE_SIZE: u64 = 0x8;

/// Bytes that come after their count.
#[derive(Clone)]
struct Counted {
    count_start: usize,
    range: Range<usize>,
}

#[derive(Default)]
pub struct Wasm<'a> {
    bytes: &'a [u8],
    /// Only custom sections have names.
    sections: Vec<Section<'a>>,
    symbols: Vec<Symbol<'a>>,
    /// In the file's order. Those of comdats are left out, since LLVM sorts comdats by name.
    names: Vec<Counted>,
    /// The sections and subsections that hold `names`.
    holders: Vec<Counted>,
}

impl<'a> Wasm<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut object = Self { bytes, ..Self::default() };
        let mut file = Reader { bytes, at: MAGIC.len() };
        while !file.is_done() {
            let (id, content) = (file.byte()?, file.counted()?);
            let mut reader = file.within(&content);
            if id == IMPORT_SECTION {
                object.holders.push(content);
                reader.each(|reader| object.read_import(reader))?;
            } else if id == CUSTOM_SECTION {
                let name = &bytes[reader.counted()?.range];
                object.sections.push(Section { name, range: reader.at..content.range.end });
                if name == b"linking" {
                    object.holders.push(content);
                    object.read_linking(&mut reader)?;
                }
            }
        }
        let is_relocatable = object.sections.iter().any(|section| section.name == b"linking");
        ensure!(is_relocatable, "the object is not relocatable");
        Ok(object)
    }

    fn read_name(&mut self, reader: &mut Reader) -> Result<&'a [u8]> {
        let name = reader.counted()?;
        self.names.push(name.clone());
        Ok(&self.bytes[name.range])
    }

    fn read_import(&mut self, reader: &mut Reader) -> Result<()> {
        let _module = reader.counted()?;
        self.read_name(reader)?;
        match reader.byte()? {
            // A function, a table, a memory, and a global or a tag.
            0 => reader.skip(1),
            1 => reader.skip(1).and_then(|()| reader.limits()),
            2 => reader.limits(),
            3 | 4 => reader.skip(2),
            kind => bail!("an import is of unknown kind {kind}"),
        }
    }

    fn read_linking(&mut self, section: &mut Reader) -> Result<()> {
        ensure!(section.number()? == LINKING_VERSION, "the linking section is of another version");
        while !section.is_done() {
            let (id, content) = (section.byte()?, section.counted()?);
            let mut reader = section.within(&content);
            self.holders.push(content);
            match id {
                SEGMENT_INFO => reader.each(|each| self.read_name(each).and_then(|_| each.skip(2))),
                SYMBOL_TABLE => reader.each(|each| self.read_symbol(each)),
                _ => Ok(()),
            }?;
        }
        Ok(())
    }

    fn read_symbol(&mut self, reader: &mut Reader) -> Result<()> {
        let (kind, flags) = (reader.byte()?, reader.number()?);
        let is_defined = flags & UNDEFINED == 0;
        let name = match kind {
            // A function, a global, a tag or a table, whose import may have its name.
            0 | 2 | 4 | 5 => {
                reader.skip(1)?;
                if !is_defined && flags & EXPLICIT_NAME == 0 {
                    return Ok(());
                }
                self.read_name(reader)?
            }
            // Data, with its segment, offset and size.
            1 => {
                let name = self.read_name(reader)?;
                reader.skip(if is_defined { 3 } else { 0 })?;
                name
            }
            // A section.
            3 => return reader.skip(1),
            _ => bail!("a symbol is of unknown kind {kind}"),
        };
        self.symbols
            .push(Symbol { name, kind: if is_defined { Kind::Defined } else { Kind::Other } });
        Ok(())
    }
}

impl<'a> Object<'a> for Wasm<'a> {
    fn sections(&self) -> Vec<Section<'a>> {
        self.sections.clone()
    }

    fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        Ok(self.symbols.clone())
    }

    fn names(&self) -> Result<Vec<&'a [u8]>> {
        Ok(self.names.iter().map(|name| &self.bytes[name.range.clone()]).collect())
    }

    fn name_ranges(&self) -> Result<Vec<Range<usize>>> {
        Ok(self.names.iter().map(|name| name.range.clone()).collect())
    }

    /// The very bytes that LLVM would write.
    fn renamed(&self, rename: Rename) -> Result<Vec<u8>> {
        let mut edits: Vec<(Range<usize>, Vec<u8>)> = Vec::new();
        for Counted { count_start, range } in &self.names {
            if let Some(name) = rename(&self.bytes[range.clone()]) {
                edits.push((*count_start..range.end, [encode(name.len(), 1), name].concat()));
            }
        }
        let mut sizes = Vec::new();
        for Counted { count_start, range } in &self.holders {
            let inside = edits.iter().filter(|(old, _)| range.contains(&old.start));
            let size = inside.fold(range.len(), |size, (old, new)| size + new.len() - old.len());
            // LLVM pads sizes, so that it can fill them in afterwards.
            let (field, size) =
                (*count_start..range.start, encode(size, range.start - count_start));
            ensure!(size.len() == field.len(), "a section's size has no room to grow");
            sizes.push((field, size));
        }
        edits.extend(sizes);
        edits.sort_by_key(|(old, _)| old.start);
        let (mut copy, mut copied) = (Vec::with_capacity(self.bytes.len()), 0);
        for (old, new) in edits {
            copy.extend_from_slice(&self.bytes[copied..old.start]);
            copy.extend(new);
            copied = old.end;
        }
        copy.extend_from_slice(&self.bytes[copied..]);
        Ok(copy)
    }

    fn decorates_names(&self) -> bool {
        false
    }
}

/// LEB128, in at least `width` bytes.
fn encode(mut number: usize, width: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 || bytes.len() + 1 < width {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// `bytes` starts with the file, and ends with the part that is being read.
struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    fn within(&self, part: &Counted) -> Self {
        Self { bytes: &self.bytes[..part.range.end], at: part.range.start }
    }

    fn is_done(&self) -> bool {
        self.at == self.bytes.len()
    }

    fn byte(&mut self) -> Result<u8> {
        let byte = *self.bytes.get(self.at).context("the object is cut short")?;
        self.at += 1;
        Ok(byte)
    }

    fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        bail!("a number is too long")
    }

    fn skip(&mut self, numbers: u64) -> Result<()> {
        (0..numbers).try_for_each(|_| self.number().map(drop))
    }

    fn limits(&mut self) -> Result<()> {
        let flags = self.number()?;
        self.skip(1 + u64::from((flags & (HAS_MAXIMUM | HAS_PAGE_SIZE)).count_ones()))
    }

    fn counted(&mut self) -> Result<Counted> {
        let (count_start, count) = (self.at, self.number()?);
        let range = span(self.bytes, self.at as u64, count)?;
        self.at = range.end;
        Ok(Counted { count_start, range })
    }

    /// Reads a list that fills the rest of the part.
    fn each(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        (0..self.number()?).try_for_each(|_| read(self))?;
        ensure!(self.is_done(), "a list is followed by something unknown");
        Ok(())
    }
}
