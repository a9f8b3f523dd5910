//! Text files as editors save them.

/// Drops a byte-order mark, and turns UTF-16 into UTF-8. `None` if marked UTF-16 is not valid.
pub fn unmarked(content: &[u8]) -> Option<Vec<u8>> {
    let unit = match content {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => return Some(rest.into()),
    };
    let (pairs, []) = content[2..].as_chunks() else { return None };
    String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok().map(Vec::from)
}
