//! Whether new lines would make LLVM mark other rows as statements.
//!
//! It compares lines and ignores their files, so a move can change the result where code from two
//! files meets. `DwarfDebug::beginInstruction` and `computeKeyInstructions` compare an instruction with
//! the one before. `findForceIsStmtInstrs` compares the start of a block with the end of each that
//! leads to it. Code is not disassembled here: any bytes that could be a jump count as one.

use foldhash::HashMap;

#[derive(Clone, Copy)]
pub struct Row {
    /// From the start of the sequence.
    pub address: usize,
    pub old: u32,
    pub new: u32,
}

impl Row {
    /// Takes another instruction's old and new line.
    fn compares_as_before(&self, (old, new): (u32, u32)) -> bool {
        (self.old == old) == (self.new == new)
    }
}

/// The instructions of a sequence.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub bytes: &'a [u8],
    pub is_x86: bool,
    /// Whether a call may lead to a landing pad.
    pub has_landing_pads: bool,
}

enum Jump {
    To(usize),
    Anywhere,
}

/// Without `code`, any row may lead to any other.
pub fn stay(rows: &[Row], code: Option<Code>) -> bool {
    let rows = Vec::from_iter(rows.iter().filter(|row| row.old > 0));
    // How many rows have each old line, each new one, and each pair.
    let mut counts: HashMap<[u32; 2], usize> = HashMap::default();
    let keys = |row: &Row| [[row.old, 0], [0, row.new], [row.old, row.new]];
    rows.iter().flat_map(|row| keys(row)).for_each(|key| *counts.entry(key).or_default() += 1);

    let compare_alike = |a: &Row, b: &Row| a.compares_as_before((b.old, b.new));
    rows.iter().enumerate().all(|(at, row)| {
        let [old, new, both] = keys(row).map(|key| counts[&key]);
        if old == both && new == both {
            return true;
        }
        let (Some(code), next) = (code, rows.get(at + 1)) else { return false };
        let end = next.map_or(code.bytes.len(), |next| next.address).min(code.bytes.len());
        let is_harmless = |jump| match jump {
            Jump::Anywhere => false,
            // The block's first instruction may have no line.
            Jump::To(target) => {
                let after = rows.partition_point(|row| row.address <= target);
                let first = rows[..after].last().map_or(0, |last| last.address);
                let first = rows.partition_point(|row| row.address < first);
                rows[first..rows.len().min(after + 1)].iter().all(|other| compare_alike(row, other))
            }
        };
        next.is_none_or(|next| compare_alike(row, next))
            && (row.address..end).filter_map(|at| code.jump_at(at)).all(is_harmless)
    })
}

/// Whether they stay whatever instructions on these old and new lines have no row.
pub fn stay_beside(rows: &[Row], silent: &[(u32, u32)]) -> bool {
    silent.iter().all(|&lines| rows.iter().all(|row| row.compares_as_before(lines)))
}

impl Code<'_> {
    fn jump_at(&self, at: usize) -> Option<Jump> {
        let to = |distance: i32, size: usize| {
            let target = (at + size).checked_add_signed(distance as isize)?;
            (target < self.bytes.len()).then_some(Jump::To(target))
        };
        let word = |skipped: usize| {
            Some(i32::from_le_bytes(*self.bytes.get(at + skipped..)?.first_chunk()?))
        };
        let call = self.has_landing_pads.then_some(Jump::Anywhere);
        if self.is_x86 {
            return match self.bytes[at..] {
                [0x70..=0x7f | 0xe0..=0xe3 | 0xeb, distance, ..] => to((distance as i8).into(), 2),
                [0xe9, ..] => to(word(1)?, 5),
                [0x0f, 0x80..=0x8f, ..] | [0xc7, 0xf8, ..] => to(word(2)?, 6),
                [0xff, operand, ..] if operand >> 3 & 7 == 4 => Some(Jump::Anywhere),
                [0xff, operand, ..] if operand >> 3 & 7 == 2 => call,
                [0xe8, ..] => call,
                _ => None,
            };
        }
        let word = word(0).filter(|_| at.is_multiple_of(4))?;
        let field = |low: u32, width: u32| (word << (32 - low - width) >> (32 - width)) * 4;
        match word as u32 >> 24 {
            0x14..=0x17 => to(field(0, 26), 0),
            0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => to(field(5, 19), 0),
            0x36 | 0x37 | 0xb6 | 0xb7 => to(field(5, 14), 0),
            0x74 | 0x75 | 0xf4 => to(field(5, 9), 0),
            0x94..=0x97 => call,
            // Through a register: a jump, a call or a return.
            0xd6 | 0xd7 => match word >> 21 & 3 {
                0 => Some(Jump::Anywhere),
                1 => call,
                _ => None,
            },
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four rows of four bytes, of which the first comes to the line of the last.
    fn stays(first: [u8; 4], is_x86: bool) -> bool {
        let lines = [(5, 9), (20, 20), (21, 21), (9, 9)].into_iter().zip((0..).step_by(4));
        let rows = Vec::from_iter(lines.map(|((old, new), address)| Row { address, old, new }));
        let bytes = &[first, [0; 4], [0; 4], [0; 4]].concat();
        stay(&rows, Some(Code { bytes, is_x86, has_landing_pads: false }))
    }

    #[test]
    fn only_lines_that_meet_must_compare_as_before() {
        assert!(stays([0x90; 4], true) && stays([0x74, 2, 0x90, 0x90], true));
        assert!(!stays([0x74, 10, 0x90, 0x90], true) && !stays([0xff, 0xe0, 0x90, 0x90], true));
        let arm = |word: u32| stays(word.to_le_bytes(), false);
        assert!(arm(0x1400_0001) && arm(0xd65f_03c0) && arm(0x9400_0003));
        assert!(!arm(0x1400_0003) && !arm(0x5400_0060) && !arm(0x3600_0060) && !arm(0xd61f_0000));
    }
}
