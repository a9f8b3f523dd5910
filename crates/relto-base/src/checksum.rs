//! XXH3 checksums, which tell a changed or damaged file several times as fast as a digest.

use std::io::{self, BufReader, Read};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checksum([u8; 16]);

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        Self(xxh3_128(bytes).to_le_bytes())
    }

    /// The first eight bytes.
    pub fn prefix(self) -> u64 {
        u128::from_le_bytes(self.0) as u64
    }

    pub fn of_stream(stream: impl Read) -> io::Result<Self> {
        let mut state = Xxh3Default::new();
        io::copy(&mut BufReader::with_capacity(1 << 16, stream), &mut state)?;
        Ok(Self(state.digest128().to_le_bytes()))
    }
}
