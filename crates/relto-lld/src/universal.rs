//! Finds one architecture in a universal Mach-O file, as `readFile` (`lld/MachO/InputFiles.cpp`) does.

use std::ops::Range;

pub const MAGIC: &[u8] = b"\xca\xfe\xba\xbe";

/// `start` is the file's first page. `None` also if it is not certain which slice lld takes.
pub fn slice_for(start: &[u8], architecture: &str) -> Option<Range<u64>> {
    const CAPABILITIES: u32 = 0xff00_0000;
    let wanted = match architecture {
        "arm64" => (0x0100_000c, 0),
        "arm64_32" => (0x0200_000c, 1),
        "x86_64" => (0x0100_0007, 3),
        _ => return None,
    };
    let words: Vec<u32> = start.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect();
    let [_, count, slices @ ..] = &words[..] else { return None };
    let mut slices = slices.as_chunks().0.iter().take(*count as usize);
    slices.find_map(|&[cpu, subtype, offset, size, _alignment]| {
        let range = u64::from(offset)..u64::from(offset) + u64::from(size);
        ((cpu, subtype & !CAPABILITIES) == wanted).then_some(range)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_is_chosen_by_type_and_subtype() {
        let slices = [[0x0100_000c, 0x8000_0002, 64, 1, 0], [0x0100_000c, 0, 128, 2, 0]];
        let words = [0xcafe_babe_u32, 2].into_iter().chain(slices.into_iter().flatten());
        let start: Vec<u8> = words.flat_map(u32::to_be_bytes).collect();
        assert_eq!(slice_for(&start, "arm64"), Some(128..130));
        assert_eq!(slice_for(&start, "x86_64"), None);
        assert_eq!(slice_for(&start[..start.len() - 1], "arm64"), None);
    }
}
