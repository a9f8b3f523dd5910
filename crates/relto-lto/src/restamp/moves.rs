//! Where each line of each source file has gone.

use anyhow::{Result, bail};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// As a `DIFile` has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceFile {
    pub directory: Vec<u8>,
    pub name: Vec<u8>,
}

/// New lines by old. `None` for one that has gone two ways.
type Lines = HashMap<u32, Option<u32>>;

#[derive(Default)]
pub struct Moves {
    numbers: HashMap<SourceFile, usize>,
    lines: Vec<Lines>,
    /// A line table may or may not have a file's directory (`MCDwarfLineTableHeader::tryGetFile`).
    by_spelling: HashMap<Vec<u8>, Vec<usize>>,
    /// Whether a line that was not added stays as it is. Otherwise it is an error.
    pub lets_others_stay: bool,
    /// Whether the code has jumps that its bytes do not show, as `asm goto` can.
    pub hides_jumps: bool,
    /// The old and new lines of instructions that may be anywhere, and have no row.
    pub silent: Vec<(u32, u32)>,
}

/// Those of each file that an entry of a line table may stand for.
pub(super) struct FileMoves<'m> {
    files: Vec<&'m Lines>,
    lets_others_stay: bool,
}

impl Moves {
    pub fn add(&mut self, file: &SourceFile, old: u32, new: u32) {
        self.extend(file, [(old, new)]);
    }

    pub fn extend(&mut self, file: &SourceFile, moves: impl IntoIterator<Item = (u32, u32)>) {
        let number = self.numbers.get(file).copied().unwrap_or_else(|| {
            for directory in [&file.directory[..], b""] {
                let files = self.by_spelling.entry(spelling(directory, &file.name)).or_default();
                files.push(self.lines.len());
            }
            self.numbers.insert(file.clone(), self.lines.len());
            self.lines.push(Lines::default());
            self.lines.len() - 1
        });
        for (old, new) in moves {
            let known = self.lines[number].entry(old).or_insert(Some(new));
            *known = known.filter(|&known| known == new);
        }
    }

    pub(super) fn of(&self, directory: &[u8], name: &[u8]) -> FileMoves<'_> {
        let files = self.by_spelling.get(&spelling(directory, name));
        let files = files.into_iter().flatten().map(|&number| &self.lines[number]).collect();
        FileMoves { files, lets_others_stay: self.lets_others_stay }
    }
}

impl FileMoves<'_> {
    pub fn line(&self, old: u32) -> Result<u32> {
        let mut known = self.files.iter().filter_map(|lines| lines.get(&old).copied());
        match known.next() {
            _ if old == 0 => Ok(0),
            Some(Some(new)) if known.all(|other| other == Some(new)) => Ok(new),
            Some(_) => bail!("line {old} has gone two ways"),
            None if self.lets_others_stay => Ok(old),
            None => bail!("line {old} is not among those of the bitcode"),
        }
    }
}

/// The same for any cut of one path into a directory and a name.
fn spelling(directory: &[u8], name: &[u8]) -> Vec<u8> {
    let parts = [directory, name].into_iter().flat_map(|path| path.split(|&byte| byte == b'/'));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&b'/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namesakes_are_told_apart_or_refused() {
        let file = |directory: &str, name: &str| SourceFile {
            directory: directory.into(),
            name: name.into(),
        };
        let mut moves = Moves::default();
        moves.extend(&file("/a", "src/x.h"), [(1, 2), (7, 8)]);
        moves.add(&file("/a", "include/x.h"), 1, 1);
        moves.add(&file("/b", "src/x.h"), 7, 7);
        let line = |directory: &str, old| moves.of(directory.as_bytes(), b"x.h").line(old).ok();
        assert_eq!([line("src", 1), line("include", 1)], [Some(2), Some(1)]);
        assert_eq!([line("src", 7), line("/a/src", 7), line("src", 9)], [None, Some(8), None]);
    }
}
