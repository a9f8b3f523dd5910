//! Reads small pieces of a file with few system calls. An import library has thousands of members.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use relto_base::os::stamp::Stamped;

pub struct Window {
    file: File,
    size: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    pub fn open(stamped: &Stamped) -> io::Result<Self> {
        let (file, size) = (File::open(&stamped.path)?, stamped.stamp.size());
        Ok(Self { file, size, start: 0, bytes: Vec::new() })
    }

    /// `range` counts from the start of `part`, and must lie in it.
    pub fn get(&mut self, part: &Range<u64>, range: Range<u64>) -> io::Result<&[u8]> {
        const AHEAD: u64 = 8 << 10;
        let (start, end) = (part.start + range.start, part.start + range.end);
        if start > end || end > part.end.min(self.size) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if start < self.start || end > self.start + self.bytes.len() as u64 {
            let mut bytes = vec![0; (end.max(start + AHEAD).min(self.size) - start) as usize];
            self.file.read_exact_at(&mut bytes, start)?;
            (self.start, self.bytes) = (start, bytes);
        }
        Ok(&self.bytes[(start - self.start) as usize..(end - self.start) as usize])
    }
}
