//! With partitions on, a ThinLTO module that dwarfs the rest has its code generation split too.
//!
//! Its job stops after the optimiser. Its first partition then takes its place in the link, and
//! the others are extra objects, which must be counted before lld starts.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use index_vec::{IndexSlice, IndexVec};
use relto_base::digest::Hasher;
use relto_base::paths::path_of;
use relto_engine::job::JobId;
use relto_lld::inputs::Bitcode;
use relto_lld::names::{Names, thin_object};
use relto_lto::fix_ups::{self, Binding};
use relto_lto::split::Stage;
use relto_lto::thin::module::FileId;
use relto_lto::thin::task::Task;

use super::clang::Clang;
use super::executor::Plant;
use super::private_cache::PrivateCache;
use crate::link::context::Link;
use crate::link::jobs::log::JobLog;
use crate::link::partitions::{PartitionJob, Splitter, Whole};
use crate::settings::Partitions;

/// A module is oversized from this size if it is an eighth of the link's bitcode, or else from the next.
const LARGE: u64 = 128 << 10;
const HUGE: u64 = 8 << 20;
const BYTES_PER_PARTITION: u64 = 16 << 10;
const MOST_PARTITIONS: u64 = 128;

pub struct Oversized {
    /// The most partitions that each may have.
    limits: HashMap<FileId, usize>,
}

#[derive(Default)]
pub struct SplitModules {
    pub partitions: IndexVec<JobId, PartitionJob>,
    modules: Vec<SplitModule>,
}

struct SplitModule {
    job: JobId,
    id: Vec<u8>,
    /// Its own, among `SplitModules::partitions`.
    range: Range<usize>,
    suffixes: Vec<(u64, u64)>,
}

impl Oversized {
    /// A module that is being edited is split before the optimiser instead.
    pub fn choose(link: Link, private: &PrivateCache) -> Self {
        let (files, partitions) = (&link.inputs.bitcode, link.partitions);
        let total: u64 = files.iter().map(|file| file.slice.size()).sum();
        let floor = match partitions {
            Partitions::Off => None,
            Partitions::Auto => Some(1),
            Partitions::AtLeast(count) => Some(count.min(1024)),
        };
        let limit = |(file, bitcode): (FileId, &Bitcode)| {
            let size = bitcode.slice.size();
            let natural =
                (size / BYTES_PER_PARTITION).next_power_of_two().min(MOST_PARTITIONS) as usize;
            Some((file, natural.max(floor?)))
                .filter(|_| size >= HUGE || size >= LARGE && size >= total / 8)
                .filter(|_| !private.files[file].wants_partitions(link))
        };
        Self { limits: files.iter_enumerated().filter_map(limit).collect() }
    }

    /// The most that there can be, and a file with their target.
    pub fn extra_objects(&self) -> Option<(usize, FileId)> {
        Some((self.limits.values().sum(), *self.limits.keys().min()?))
    }

    pub fn has(&self, file: FileId) -> bool {
        self.limits.contains_key(&file)
    }

    /// Only clang can stop after the optimiser.
    pub fn jobs_to_split(&self, tasks: &IndexSlice<JobId, [Task]>, clang: Clang) -> HashSet<JobId> {
        let can_stop = |task| {
            clang.is_installed()
                && clang.flags(task, "").is_some_and(|flags| flags.can_take_two_steps())
        };
        self.among(tasks).filter(|(_, task)| can_stop(task)).map(|(job, _)| job).collect()
    }

    fn among<'t>(
        &self,
        tasks: &'t IndexSlice<JobId, [Task]>,
    ) -> impl Iterator<Item = (JobId, &'t Task)> {
        tasks.iter_enumerated().filter(|(_, task)| self.has(task.own().file))
    }

    pub fn split(
        &self,
        splitter: &Splitter,
        tasks: &IndexSlice<JobId, [Task]>,
        mut optimised: HashMap<JobId, Vec<u8>>,
        names: &mut Names,
        log: &mut JobLog,
    ) -> Result<SplitModules> {
        let (mut all, mut sources) = (SplitModules::default(), Vec::new());
        for (job, task) in self.among(tasks) {
            let (module, source) = (task.own(), &task.own().fingerprint.source);
            let name = &splitter.inputs.bitcode[module.file].name;
            let Some(bitcode) = optimised.remove(&job) else {
                log.kept_together.push(format!("{name}: clang cannot optimise it as lld would"));
                continue;
            };
            let namesakes = sources.iter().filter(|&&other| other == source).count();
            let tag = Hasher::new("tag").bytes(source).number(namesakes as u64).finish().prefix();
            let suffixes = stable_suffixes(task);
            let whole = Whole {
                bitcode: &bitcode,
                stage: Stage::Generate,
                tail: &[],
                hides_lines: false,
                at_most: self.limits[&module.file],
                id: &module.id,
                file: Some(module.file),
                name: &format!("{name}, "),
                tag: &format!("{tag:016x}-"),
                suffixes: &suffixes,
            };
            let start = all.partitions.len();
            all.partitions.extend(splitter.split(&whole, names, log)?);
            let range = start..all.partitions.len();
            all.modules.push(SplitModule { job, id: module.id.clone(), range, suffixes });
            sources.push(source);
        }
        Ok(all)
    }
}

impl SplitModules {
    /// Puts the real suffixes in the objects' names, and plants each module's first. Returns the
    /// others, with the name that plain lld would have for each.
    pub fn deliver(
        &self,
        mut objects: Vec<Vec<u8>>,
        output: &Path,
        plant: Plant,
    ) -> Result<(Vec<Vec<u8>>, Vec<PathBuf>)> {
        for SplitModule { range, suffixes, .. } in &self.modules {
            let binding = |suffix| Binding { suffix, numbered_names: Vec::new() };
            let (real, stable): (Vec<_>, Vec<_>) =
                suffixes.iter().map(|&(real, stable)| (binding(real), binding(stable))).unzip();
            objects[range.clone()]
                .iter_mut()
                .try_for_each(|object| fix_ups::rebind(object, &stable, &real))?;
        }
        let mut extra = Vec::new();
        for SplitModule { job, id, range, .. } in &self.modules {
            plant(*job, &objects[range.start])?;
            let name = thin_object(path_of(id).as_os_str(), output);
            extra.extend(
                objects[range.clone()].iter().skip(1).map(|object| (object.clone(), name.clone())),
            );
        }
        Ok(extra.into_iter().unzip())
    }
}

/// A module's `.llvm.N` changes with any edit, and would change every partition that holds it.
/// So each N is paired with a number of 20 digits that only the source file's name decides.
pub fn stable_suffixes(task: &Task) -> Vec<(u64, u64)> {
    const FIRST: u64 = 10u64.pow(19);
    let mut pairs: Vec<(u64, u64)> = Vec::new();
    for fingerprint in task.modules.iter().map(|module| &module.fingerprint) {
        let mut stable = FIRST
            + Hasher::new("suffix").bytes(&fingerprint.source).finish().prefix() % (FIRST / 2);
        while pairs.iter().any(|&(_, taken)| taken == stable) {
            stable += 1;
        }
        if pairs.iter().all(|&(real, _)| real != fingerprint.suffix()) {
            pairs.push((fingerprint.suffix(), stable));
        }
    }
    pairs
}
