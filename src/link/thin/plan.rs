//! What the thin link decided: the modules in the link, and from that their tasks and keys.

use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use index_vec::{IndexSlice, IndexVec};
use relto_base::checksum::Checksum;
use relto_base::digest::Hasher;
use relto_base::threads::{self, lock, map_each};
use relto_bitcode::ModuleHash;
use relto_bitcode::index::{Details, Index, Summary};
use relto_engine::job::JobId;
use relto_lld::error::Obstacle;
use relto_lld::handoff::{Placeholders, Survey};
use relto_lto::keys::Keys;
use relto_lto::release::Release;
use relto_lto::thin::combined_index::CombinedIndexInfo;
use relto_lto::thin::key::Keyer;
use relto_lto::thin::module::FileId;
use relto_lto::thin::task::Task;

use super::modules::Modules;
use super::outline::KnownFile;
use crate::link::context::Link;

index_vec::define_index_type! {
    /// A module, by its place in link order.
    pub struct Position = usize;
}

pub struct Planned {
    /// Its own file, then those that it imports from.
    pub files: Vec<FileId>,
    pub number: u32,
    /// The file that lld will look for in its cache; `None` for a module with no hash.
    pub entry: Option<String>,
    /// A mark of the flags in its shard. lld's key has only some of them.
    pub decisions: u64,
    /// Until its task takes it.
    shard: Mutex<Index>,
}

impl Planned {
    pub fn file(&self) -> FileId {
        self.files[0]
    }
}

pub struct Plan {
    pub modules: IndexVec<Position, Planned>,
    /// The entry of each placeholder.
    pub placeholders: Vec<String>,
    pub combined_index: Arc<CombinedIndexInfo>,
    pub survey: Survey,
    /// As `KeyBase` has it.
    pub asks_for_remarks: bool,
}

/// The modules that need keys.
pub struct Work {
    pub positions: IndexVec<JobId, Position>,
    pub tasks: IndexVec<JobId, Task>,
    /// The jobs that stop after the optimiser.
    pub stops_early: HashSet<JobId>,
}

impl Plan {
    /// `has_index` if the survey saved the combined index, which is then preferred to the shards.
    pub fn read(
        link: Link,
        survey: Survey,
        known: &IndexSlice<FileId, [KnownFile]>,
        placeholders: &Placeholders,
        has_index: bool,
    ) -> Result<Self> {
        let (files, requests) = (&link.inputs.bitcode, &survey.requests);
        let by_id: HashMap<&[u8], FileId> =
            files.iter_enumerated().map(|(file, bitcode)| (bitcode.id.as_bytes(), file)).collect();
        let own_files = requests.iter().map(|request| match by_id.get(&request.id[..]) {
            None if placeholders.number_of(&request.id).is_none() => {
                let id = String::from_utf8_lossy(&request.id);
                Err(Obstacle(format!("lld linked {id}, which relto did not find among the inputs")))
            }
            file => Ok(file.copied()),
        });
        let own_files: Vec<Option<FileId>> = own_files.collect::<Result<_, _>>()?;
        let hash_of = |file: FileId| known[file].outline.hash.unwrap_or_default();
        let entries =
            survey.entries(|at| own_files[at].is_none_or(|file| hash_of(file) != [0; 5]))?;

        // lld garbles a path that is not ASCII, and that can run on into the hash's first word.
        let mut by_hash: HashMap<[u32; 4], Option<FileId>> = HashMap::default();
        let tail = |[_, tail @ ..]: ModuleHash| tail;
        for &file in own_files.iter().flatten() {
            by_hash
                .entry(tail(hash_of(file)))
                .and_modify(|only| *only = None)
                .or_insert(Some(file));
        }
        let plan = |at: usize| {
            let Some(own) = own_files[at] else { return Ok(None) };
            let name = &files[own].name;
            let mut shard = requests[at].shard().with_context(|| format!("the index of {name}"))?;
            let paths = std::mem::take(&mut shard.paths);
            let named = paths.iter().zip(&shard.modules).map(|(path, hash)| {
                let by_path = by_id.get(&path[..]).copied().filter(|_| path.is_ascii());
                by_hash.get(&tail(*hash)).copied().flatten().or(by_path)
            });
            let named: Option<Vec<FileId>> = named.collect();
            let mut files =
                named.with_context(|| format!("the index of {name} lists an unknown module"))?;
            ensure!(files.contains(&own), "the index of {name} is another module's");
            files.sort_by_key(|&file| file != own);
            let (number, entry) = (requests[at].number, entries[at].map(String::from));
            Ok(Some((files, number, entry, shard)))
        };
        let modules: Vec<_> =
            threads::map::<_, Result<_>>(link.exec.limits.local_jobs, requests.len(), plan)?;
        let modules: Vec<_> = modules.into_iter().flatten().collect();
        let combined_index = match has_index && !modules.is_empty() {
            true => CombinedIndexInfo::of([&survey.combined_index()?], files.len()),
            false => CombinedIndexInfo::of(modules.iter().map(|(.., shard)| shard), files.len()),
        };
        let planned = |(files, number, entry, shard): (_, _, _, Index)| Planned {
            decisions: decisions(&shard),
            files,
            number,
            entry,
            shard: Mutex::new(shard),
        };
        let modules = modules.into_iter().map(planned).collect();
        let extra = own_files.iter().zip(entries).filter(|(file, _)| file.is_none());
        let placeholders = extra.filter_map(|(_, entry)| entry.map(String::from)).collect();
        let (combined_index, asks_for_remarks) =
            (Arc::new(combined_index), link.key_base.asks_for_remarks);
        Ok(Self { modules, placeholders, combined_index, survey, asks_for_remarks })
    }

    /// The name of each entry, with its task's number.
    pub fn entries(&self) -> impl Iterator<Item = (&str, u32)> {
        self.modules.iter().filter_map(|module| Some((module.entry.as_deref()?, module.number)))
    }

    /// No module may be asked for twice.
    pub fn work(
        &self,
        positions: Vec<Position>,
        modules: &Modules,
        threads: usize,
    ) -> Result<Work> {
        let positions: IndexVec<JobId, Position> = positions.into();
        let tasks = map_each::<_, _, _, Result<_>>(threads, &positions, |_, &position| {
            let Planned { files, number, shard, .. } = &self.modules[position];
            let named = files.iter().map(|&file| (file, modules.files[file].id.as_bytes()));
            let mut task = modules.task(
                &named.collect::<Vec<_>>(),
                std::mem::take(&mut lock(shard)),
                *number,
            )?;
            self.combined_index.add_cfi_names(&mut task);
            Ok(task)
        })?;
        Ok(Work { positions, tasks, stops_early: HashSet::default() })
    }

    pub fn keys(&self, link: Link, work: &Work, threads: usize) -> IndexVec<JobId, Keys> {
        let Link { config, key_base: base, .. } = link;
        let keyer = Keyer {
            release: link.linker.toolchain.release.unwrap_or(Release::LATEST),
            combined_index: &self.combined_index,
            leeway: base.leeway.clone().ok(),
            exactness: link.exactness,
            reads_module_name: config.reads_module_name(),
        };
        let setting = base.digest("thin");
        map_each(threads, &work.tasks, |job, task| match config.dwo_folder {
            _ if work.stops_early.contains(&job) => {
                Keys { exact: keyer.keys(task, &base.digest("optimise")).exact, ..Keys::default() }
            }
            // The object names its `.dwo` file, which is named by the task's number.
            Some(_) => {
                let setting =
                    Hasher::new("task").digest(&setting).number(task.number.into()).finish();
                Keys { has_dwo: true, ..keyer.keys(task, &setting) }
            }
            None => keyer.keys(task, &setting),
        })
    }
}

/// It does not depend on the order of the summaries.
fn decisions(shard: &Index) -> u64 {
    let mark = |summary: &Summary| {
        let details = match summary.details {
            Details::Function(flags) | Details::Variable(flags) | Details::Alias(flags) => flags,
        };
        Checksum::of([summary.guid, summary.flags, details].map(u64::to_le_bytes).as_flattened())
            .prefix()
    };
    shard.summaries.iter().map(mark).fold(shard.flags, u64::wrapping_add)
}
