//! The keys under which a job's result may be cached.

use std::sync::Arc;

use anyhow::{Context, Result};
use relto_base::digest::Digest;
use serde::{Deserialize, Serialize};

use crate::fix_ups::{FixUpRecord, FixUps};
use crate::thin::inlined::remarks::Inlinings;
use crate::thin::inlined::{Footprint, Imports};

/// Part of every key. Change it whenever equal keys could stop meaning equal results.
pub const KEY_FORMAT: &str = "relto key 5";

/// A job with no key is never cached.
#[derive(Clone, Default)]
pub struct Keys {
    /// Covers every byte that the back end reads.
    pub exact: Option<Digest>,
    /// Covers only what is imported from other modules, and none of what `reuse` sees to.
    pub import: Option<Digest>,
    /// Where `import` must have line numbers, the same without. It leads to the latest such result.
    pub line_insensitive: Option<Digest>,
    pub reuse: Reuse,
    /// Whether the job's first side file is its split DWARF.
    pub has_dwo: bool,
    /// What in its modules leaves it with only the exact key.
    pub obstacle: Option<String>,
}

/// How a result under the import key is made fit for this link.
#[derive(Clone)]
pub enum Reuse {
    FixUps(Arc<FixUps>),
    /// The key covers no import, so the result's footprint must be checked first.
    Inlined(Arc<Imports>),
}

impl Default for Reuse {
    fn default() -> Self {
        Self::FixUps(Arc::default())
    }
}

/// What is stored with a result, for `Reuse`.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub fix_ups: FixUpRecord,
    footprint: Option<Footprint>,
}

impl Keys {
    pub fn exact(key: Digest) -> Self {
        Self { exact: Some(key), ..Self::default() }
    }
}

impl Reuse {
    /// `None` if a new object could not be made fit for a later link.
    pub fn record_for(
        &self,
        object: &[u8],
        dwo: Option<&[u8]>,
        inlinings: Option<&Inlinings>,
    ) -> Option<Record> {
        Some(match self {
            Self::FixUps(fix_ups) => {
                Record { fix_ups: fix_ups.record_for(object, dwo)?, footprint: None }
            }
            Self::Inlined(imports) => {
                let (footprint, fix_ups) = imports.footprint(object, inlinings)?;
                Record { fix_ups: fix_ups.record_for(object, dwo)?, footprint: Some(footprint) }
            }
        })
    }

    /// Fails if the cached object will not do.
    pub fn bind(
        &self,
        object: &mut Vec<u8>,
        dwo: &mut Option<Vec<u8>>,
        old: &Record,
    ) -> Result<()> {
        match self {
            Self::FixUps(fix_ups) => fix_ups.bind(object, dwo, &old.fix_ups),
            Self::Inlined(imports) => {
                let footprint = old.footprint.as_ref().context("the entry has no footprint")?;
                imports.fix_ups(footprint)?.bind(object, dwo, &old.fix_ups)
            }
        }
    }
}
