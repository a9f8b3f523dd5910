//! What differs between the LLVM releases that relto knows.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Release {
    pub major: u32,
    /// Whether `wasm-ld` has `--thinlto-index-only`, without which relto cannot see the imports.
    pub indexes_wasm: bool,
}

/// Oldest first.
pub const RELEASES: &[Release] = &[
    Release { major: 18, indexes_wasm: false },
    Release { major: 19, indexes_wasm: false },
    Release { major: 20, indexes_wasm: true },
    Release { major: 21, indexes_wasm: true },
    Release { major: 22, indexes_wasm: true },
];

pub const OLDEST: u32 = RELEASES[0].major;
pub const NEWEST: u32 = RELEASES[RELEASES.len() - 1].major;

impl Release {
    pub fn of(major: u32) -> Option<&'static Self> {
        RELEASES.iter().find(|release| release.major == major)
    }
}
