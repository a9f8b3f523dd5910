//! What every key starts with, and how a result is sealed under a job's keys.

use anyhow::Result;
use relto_base::digest::{Digest, Hasher};
use relto_bitcode::file::{File, is_bitcode};
use relto_engine::action_result::ActionResult;
use relto_engine::job::{CacheKeys, Entry};
use relto_lld::diagnostics;
use relto_lld::flavour::Flavour;
use relto_lld::toolchain::Toolchain;
use relto_lto::config::{Leeway, LtoConfig};
use relto_lto::keys::{KEY_FORMAT, Keys, Record};
use relto_lto::objects;
use relto_lto::thin::inlined::remarks::Inlinings;

use super::distributor::OutsideDistributor;

/// All that a link's jobs have in common.
pub struct KeyBase {
    /// The toolchain, then every option that reaches a back end.
    pub description: Vec<String>,
    /// Options for an outside distributor's compiler could hide what relto writes into objects later.
    pub allows_fix_ups: bool,
    /// Or what turns the import key off.
    pub leeway: Result<Leeway, String>,
    /// Whether back ends must tell what they inline, in a last side file.
    pub asks_for_remarks: bool,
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
        let allows_fix_ups = distributor.is_none_or(OutsideDistributor::allows_fix_ups);
        let leeway = match allows_fix_ups {
            true => config.leeway(),
            false => Err("the arguments for the distributor's compiler".into()),
        };
        let asks_for_remarks = !is_exact
            && toolchain.flavour == Flavour::Elf
            && distributor.is_none()
            && leeway.as_ref().is_ok_and(|leeway| leeway.tells_of_inlining);
        Self { description, allows_fix_ups, leeway, asks_for_remarks }
    }

    /// The start of every key for one kind of job.
    pub fn digest(&self, kind: &str) -> Digest {
        let mut hasher = Hasher::new(KEY_FORMAT);
        self.description.iter().fold(hasher.bytes(kind), Hasher::bytes).finish()
    }
}

pub struct JobKeys(pub Keys);

impl JobKeys {
    /// `inlinings` has at least those of the compile that made the result, if they are known.
    pub fn seal_with(&self, result: &ActionResult, inlinings: Option<&Inlinings>) -> Option<Entry> {
        let Keys { exact, import, line_insensitive, reuse, has_dwo, .. } = &self.0;
        let dwo = result.side_files.first().filter(|_| *has_dwo).and_then(Option::as_deref);
        // Diagnostics could spell a name that a fix-up changes.
        let import = import.filter(|_| diagnostics::name_nothing(&result.diagnostics));
        let recorded =
            import.and_then(|key| Some((key, reuse.record_for(&result.object, dwo, inlinings)?)));
        Some(match recorded {
            Some((key, record)) => {
                let dwo = result.side_files.iter().take(usize::from(*has_dwo)).cloned();
                let result = ActionResult { side_files: dwo.collect(), ..result.clone() };
                Entry { key, alias: *line_insensitive, bytes: result.encode(record) }
            }
            None => Entry { key: (*exact)?, alias: None, bytes: result.encode(Record::default()) },
        })
    }
}

impl CacheKeys for JobKeys {
    fn all(&self) -> Vec<Digest> {
        [self.0.import, self.0.exact, self.0.line_insensitive].into_iter().flatten().collect()
    }

    fn tentative(&self) -> Option<Digest> {
        self.0.import
    }

    fn obstacle(&self) -> Option<&str> {
        self.0.obstacle.as_deref()
    }

    fn seal(&self, result: &ActionResult) -> Option<Entry> {
        // A job with the import key has no other side file.
        let remarks = result.side_files.get(usize::from(self.0.has_dwo));
        let remarks = remarks.filter(|_| self.0.import.is_some()).and_then(Option::as_deref);
        self.seal_with(result, remarks.and_then(Inlinings::parse).as_ref())
    }

    fn open(&self, key: &Digest, entry: Vec<u8>) -> Result<ActionResult> {
        let (mut result, record) = ActionResult::decode(entry)?;
        check_object(&result.object)?;
        if Some(*key) != self.0.exact {
            let mut none = None;
            let dwo = result.side_files.first_mut().unwrap_or(&mut none);
            self.0.reuse.bind(&mut result.object, dwo, &record)?;
        }
        Ok(result)
    }
}

/// It is bitcode if its job stops after the optimiser. lld would link an empty one without a word.
pub fn check_object(object: &[u8]) -> Result<()> {
    if is_bitcode(object) { File::parse(object).map(drop) } else { objects::check(object) }
}
