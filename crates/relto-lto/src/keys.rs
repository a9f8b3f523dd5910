//! The keys under which a job's result may be cached.

use relto_base::digest::Digest;

use crate::fix_ups::FixUps;

/// Part of every key. Change it whenever equal keys could stop meaning equal results.
pub const KEY_FORMAT: &str = "relto key 2";

/// A job with no key is never cached.
#[derive(Clone, Default)]
pub struct Keys {
    /// Covers every byte that the back end reads.
    pub exact: Option<Digest>,
    /// Covers only what is imported from other modules, and none of `fix_ups`.
    pub import: Option<Digest>,
    /// As `import`, less the line numbers of imports. It leads to the latest result that it covers.
    pub line_insensitive: Option<Digest>,
    pub fix_ups: FixUps,
}

impl Keys {
    pub fn exact(key: Digest) -> Self {
        Self { exact: Some(key), ..Self::default() }
    }
}
