//! Gives each row of `.debug_line` its new line.
//!
//! LLVM ends each row with the opcodes that advance the line and the address together. Only those
//! are written again, as `MCDwarfLineAddr::encode` (`MC/MCDwarf.cpp`) chooses them.

use anyhow::{Context, Result, bail, ensure};
use gimli::leb128::write::Leb128;
use gimli::{AttributeValue, DebugLine, DebugLineOffset, DwLns, LineProgramHeader, Reader as _};

use super::moves::{FileMoves, Moves};
use super::splice::{Reader, Relocated, Splice, Spliced, reader};
use super::statements::Row;

// `MCDwarfLineTableParams`.
const LINE_BASE: i64 = -5;
const LINE_RANGE: u64 = 14;
const OPCODE_BASE: u8 = 13;
/// What `DW_LNS_const_add_pc` adds.
const CONSTANT_ADVANCE: u64 = (255 - OPCODE_BASE as u64) / LINE_RANGE;

/// The files of each unit's table, by the table's offset.
pub struct LineTables<'m>(Vec<(usize, Files<'m>)>);

/// By number. Before DWARF 5 there is no file zero.
pub struct Files<'m>(Vec<Option<FileMoves<'m>>>);

impl<'m> Files<'m> {
    fn of(header: &LineProgramHeader<Reader>, strings: &[u8], moves: &'m Moves) -> Result<Self> {
        let text = |value: Option<AttributeValue<Reader>>| match value {
            Some(AttributeValue::String(text)) => Ok(text.slice().to_vec()),
            Some(AttributeValue::DebugLineStrRef(at)) => {
                let mut rest = reader(strings);
                rest.skip(at.0)?;
                Ok(rest.read_null_terminated_slice()?.slice().to_vec())
            }
            _ => bail!("a file's name has an unknown form"),
        };
        let mut files = Vec::from_iter((header.version() < 5).then_some(None));
        for file in header.file_names() {
            // Directory zero stands for the unit's own, and also for none.
            let directory = (file.directory_index() > 0).then(|| text(file.directory(header)));
            let directory = directory.transpose()?.unwrap_or_default();
            files.push(Some(moves.of(&directory, &text(Some(file.path_name()))?)));
        }
        Ok(Self(files))
    }

    pub fn line(&self, file: u64, old: u32) -> Result<u32> {
        match self.0.get(file as usize) {
            Some(Some(moves)) => moves.line(old),
            _ => (old == 0).then_some(0).context("a line has no file"),
        }
    }
}

impl<'m> LineTables<'m> {
    /// `is_fit` judges each sequence, by where its address is, its rows and the size of its code.
    pub fn rewrite(
        section: Relocated,
        strings: &[u8],
        moves: &'m Moves,
        is_fit: impl Fn(Option<usize>, &[Row], usize) -> bool,
    ) -> Result<(Self, Spliced)> {
        let (whole, mut splice) = (reader(&section.filled), Splice::new(section.raw));
        let (mut tables, mut units, mut start) = (Vec::new(), Vec::new(), 0);
        while start < whole.len() {
            let program = DebugLine::from(whole).program(DebugLineOffset(start), 8, None, None)?;
            let header = program.header();
            let is_llvm_s = header.format() == gimli::Format::Dwarf32
                && (4..=5).contains(&header.version())
                && i64::from(header.line_base()) == LINE_BASE
                && u64::from(header.line_range()) == LINE_RANGE
                && header.minimum_instruction_length() == 1
                && header.opcode_base() == OPCODE_BASE;
            ensure!(is_llvm_s, "lines are only moved in 32-bit DWARF 4 and 5");
            let files = Files::of(header, strings, moves)?;
            let mut opcodes = header.raw_program_buf();
            while !opcodes.is_empty() {
                let (address, rows, size) = sequence(&mut opcodes, whole, &files, &mut splice)?;
                let why = "lines that meet have become equal, or are equal no more";
                ensure!(is_fit(address, &rows, size), why);
            }
            let end = start + 4 + header.unit_length();
            tables.push((start, files));
            units.push(start..end);
            start = end;
        }
        let starts = units.iter().map(|unit| unit.start).collect();
        Ok((Self(tables), splice.finish(&units, starts)?))
    }

    /// A unit in a `.dwo` file names no table, and uses its skeleton's.
    pub fn files(&self, offset: Option<usize>) -> Result<&Files<'m>> {
        let found = match (offset, &self.0[..]) {
            (None, [only]) => Some(only),
            _ => self.0.iter().find(|(start, _)| Some(*start) == offset),
        };
        Ok(&found.context("a unit has no line table")?.1)
    }
}

/// Rewrites the rows up to the end of a sequence, and returns what `is_fit` takes.
fn sequence(
    opcodes: &mut Reader,
    whole: Reader,
    files: &Files,
    splice: &mut Splice,
) -> Result<(Option<usize>, Vec<Row>, usize)> {
    let (mut addresses, mut address) = (Vec::new(), 0usize);
    let (mut rows, mut file, mut encoded) = (Vec::new(), 1, Vec::new());
    let (mut line_advance, mut address_advance) = (0i64, 0u64);
    let mut start = opcodes.offset_from(whole);
    loop {
        let opcode = opcodes.read_u8()?;
        match DwLns(opcode) {
            gimli::DW_LNS_advance_line => line_advance = opcodes.read_sleb128()?,
            gimli::DW_LNS_advance_pc => address_advance = opcodes.read_uleb128()?,
            gimli::DW_LNS_const_add_pc => address_advance = CONSTANT_ADVANCE,
            gimli::DW_LNS_copy | DwLns(OPCODE_BASE..) => {
                if let Some(special) = opcode.checked_sub(OPCODE_BASE).map(u64::from) {
                    let by = LINE_BASE + (special % LINE_RANGE) as i64;
                    line_advance = line_advance.wrapping_add(by);
                    address_advance = address_advance.wrapping_add(special / LINE_RANGE);
                }
                let range = start..opcodes.offset_from(whole);
                encode(line_advance, address_advance, &mut encoded);
                ensure!(whole.slice()[range.clone()] == encoded, "LLVM did not write this row");

                let (last_old, last_new) =
                    rows.last().map_or((1, 1), |row: &Row| (row.old, row.new));
                let old = u32::try_from(i64::from(last_old).wrapping_add(line_advance))?;
                let new = files.line(file, old)?;
                encode(i64::from(new) - i64::from(last_new), address_advance, &mut encoded);
                start = range.end;
                splice.replace(range, &encoded);
                address = address.saturating_add(address_advance as usize);
                rows.push(Row { address, old, new });
                (line_advance, address_advance) = (0, 0);
            }
            other => {
                match other {
                    DwLns(0) => {
                        let length = opcodes.read_uleb128()? as usize;
                        let mut operands = opcodes.split(length)?;
                        match gimli::DwLne(operands.read_u8()?) {
                            gimli::DW_LNE_set_address => {
                                addresses.push(operands.offset_from(whole))
                            }
                            gimli::DW_LNE_end_sequence => {
                                let only = addresses.pop().filter(|_| addresses.is_empty());
                                return Ok((
                                    only,
                                    rows,
                                    address.saturating_add(address_advance as usize),
                                ));
                            }
                            _ => {}
                        }
                    }
                    gimli::DW_LNS_set_file => file = opcodes.read_uleb128()?,
                    gimli::DW_LNS_set_column | gimli::DW_LNS_set_isa => opcodes.skip_leb128()?,
                    gimli::DW_LNS_fixed_advance_pc => bail!("the linker sets its rows' addresses"),
                    _ => {}
                }
                start = opcodes.offset_from(whole);
            }
        }
    }
}

fn encode(line_advance: i64, address_advance: u64, out: &mut Vec<u8>) {
    out.clear();
    let is_near = (LINE_BASE..LINE_BASE + LINE_RANGE as i64).contains(&line_advance);
    if !is_near {
        out.push(gimli::DW_LNS_advance_line.0);
        out.extend(Leb128::signed(line_advance).bytes());
    }
    let rest = if is_near { line_advance } else { 0 };
    let line_only = (rest - LINE_BASE) as u8 + OPCODE_BASE;
    let special = |advance: u64| {
        u8::try_from(advance.checked_mul(LINE_RANGE)?.checked_add(line_only.into())?).ok()
    };
    if rest == 0 && address_advance == 0 {
        out.push(gimli::DW_LNS_copy.0);
    } else if let Some(opcode) = special(address_advance) {
        out.push(opcode);
    } else if let Some(opcode) = address_advance.checked_sub(CONSTANT_ADVANCE).and_then(special) {
        out.extend([gimli::DW_LNS_const_add_pc.0, opcode]);
    } else {
        out.push(gimli::DW_LNS_advance_pc.0);
        out.extend(Leb128::unsigned(address_advance).bytes());
        out.push(if is_near { line_only } else { gimli::DW_LNS_copy.0 });
    }
}
