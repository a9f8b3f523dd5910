//! What every key starts with, and how a result is sealed under a job's keys.

use anyhow::Result;
use relto_base::digest::{Digest, Hasher};
use relto_bitcode::file::{File, is_bitcode};
use relto_engine::action_result::ActionResult;
use relto_engine::job::{CacheKeys, Entry};
use relto_lld::toolchain::Toolchain;
use relto_lto::config::LtoConfig;
use relto_lto::fix_ups::FixUpRecord;
use relto_lto::keys::{KEY_FORMAT, Keys};
use relto_lto::objects;

use super::distributor::OutsideDistributor;

/// All that a link's jobs have in common.
pub struct KeyBase {
    /// The toolchain, then every option that reaches a back end.
    pub description: Vec<String>,
    /// Options for an outside distributor's compiler could hide what relto writes into objects later.
    pub allows_fix_ups: bool,
}

impl KeyBase {
    pub fn of_link(
        toolchain: &Toolchain,
        config: &LtoConfig,
        distributor: Option<&OutsideDistributor>,
        is_exact: bool,
    ) -> Self {
        let mut description =
            vec![format!("toolchain {} ({KEY_FORMAT})", toolchain.lld.identity.digest())];
        config.walk(|line| description.push(line));
        description.extend(distributor.into_iter().flat_map(OutsideDistributor::description));
        // This keeps all that such a link stores, here or in a shared cache, from an exact one.
        description.extend((!is_exact).then(|| "RELTO_EXACT=0".into()));
        Self {
            description,
            allows_fix_ups: distributor.is_none_or(OutsideDistributor::allows_fix_ups),
        }
    }

    /// The start of every key for one kind of job.
    pub fn digest(&self, kind: &str) -> Digest {
        let mut hasher = Hasher::new(KEY_FORMAT);
        self.description.iter().fold(hasher.bytes(kind), Hasher::bytes).finish()
    }
}

pub struct JobKeys(pub Keys);

impl CacheKeys for JobKeys {
    fn all(&self) -> Vec<Digest> {
        [self.0.import, self.0.exact, self.0.line_insensitive].into_iter().flatten().collect()
    }

    fn tentative(&self) -> Option<Digest> {
        self.0.import
    }

    fn seal(&self, result: &ActionResult) -> Option<Entry> {
        let Keys { exact, import, line_insensitive, fix_ups } = &self.0;
        // Diagnostics could spell a name that a fix-up changes.
        let import = import.filter(|_| result.diagnostics.is_empty());
        Some(match import.and_then(|key| Some((key, fix_ups.record_for(&result.object)?))) {
            Some((key, record)) => {
                Entry { key, alias: *line_insensitive, bytes: result.encode(record) }
            }
            None => {
                Entry { key: (*exact)?, alias: None, bytes: result.encode(FixUpRecord::default()) }
            }
        })
    }

    fn open(&self, key: &Digest, entry: Vec<u8>) -> Result<ActionResult> {
        let (mut result, record) = ActionResult::decode(entry)?;
        check_object(&result.object)?;
        if Some(*key) != self.0.exact {
            self.0.fix_ups.bind(&mut result.object, &record)?;
        }
        Ok(result)
    }
}

/// It is bitcode if its job stops after the optimiser. lld would link an empty one without a word.
pub fn check_object(object: &[u8]) -> Result<()> {
    if is_bitcode(object) { File::parse(object).map(drop) } else { objects::check(object) }
}
