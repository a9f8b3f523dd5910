//! Text files as editors save them.

use encoding_rs::{Encoding, UTF_8};

/// Drops a byte-order mark, and turns UTF-16 into UTF-8. `None` if marked UTF-16 is not valid.
pub fn unmarked(content: &[u8]) -> Option<Vec<u8>> {
    match Encoding::for_bom(content).unwrap_or((UTF_8, 0)) {
        // Paths in it may be any bytes.
        (encoding, mark) if encoding == UTF_8 => Some(content[mark..].into()),
        (encoding, mark) => encoding
            .decode_without_bom_handling_and_without_replacement(&content[mark..])
            .map(|text| text.into_owned().into()),
    }
}
