//! An entry as a file on a server, which checks nothing itself.
//!
//! The file is a SHA-256 digest, then the content as one zstd frame. The digest covers the key and
//! the frame, so a file that is damaged, or was stored under another name, is never unpacked.

use relto_base::digest::{Digest, Hasher};

use crate::blob::ZSTD_LEVEL;
use crate::fault::{Fault, Result};

/// Starts each file's name, so that releases with different formats can share a folder.
const FORMAT: &str = "v1";

/// No subfolders, which not every server makes for a PUT.
pub fn name(key: &Digest) -> String {
    format!("{FORMAT}-{key}")
}

fn seal(key: &Digest, frame: &[u8]) -> Digest {
    Hasher::new("shared entry").digest(key).digest(&Digest::of(frame)).finish()
}

pub fn pack(key: &Digest, content: &[u8]) -> Result<Vec<u8>> {
    let frame = zstd::bulk::compress(content, ZSTD_LEVEL).map_err(Fault::local)?;
    Ok([&seal(key, &frame).0, &frame[..]].concat())
}

pub fn unpack(key: &Digest, stored: &[u8]) -> Result<Vec<u8>> {
    let sound = stored.split_first_chunk().filter(|(own, frame)| seal(key, frame).0 == **own);
    sound.and_then(|(_, frame)| zstd::decode_all(frame).ok()).ok_or_else(|| {
        Fault::bad_answer(format_args!("{} is damaged, or is another entry", name(key)))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn only_a_whole_entry_under_its_own_key_opens(content: Vec<u8>, at: prop::sample::Index) {
            let key = Digest::of(b"key");
            let mut stored = pack(&key, &content).unwrap();
            prop_assert_eq!(unpack(&key, &stored).unwrap(), content);
            prop_assert!(unpack(&Digest::of(b"another"), &stored).is_err());
            let at = at.index(stored.len());
            prop_assert!(unpack(&key, &stored[..at]).is_err());
            stored[at] ^= 1;
            prop_assert!(unpack(&key, &stored).is_err());
        }
    }

    #[test]
    fn the_format_is_that_of_earlier_releases() {
        let key = Digest::of(b"key");
        assert!(name(&key).starts_with("v1-2c70e12b"));
        assert_eq!(seal(&key, b"frame").to_string()[..8], *"59aa4337");
    }
}
