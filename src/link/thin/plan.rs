//! What the thin link decided: a task for each module, and from that its keys.

use anyhow::Result;
use foldhash::HashSet;
use index_vec::IndexVec;
use relto_base::digest::Hasher;
use relto_base::threads::map_each;
use relto_engine::job::JobId;
use relto_lld::handoff::{Request, ThinLink, ThinLinkCost};
use relto_lld::linker::Linker;
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;
use relto_lto::config::LtoConfig;
use relto_lto::keys::Keys;
use relto_lto::release::Release;
use relto_lto::thin::combined_index::CombinedIndexInfo;
use relto_lto::thin::key::Keyer;
use relto_lto::thin::task::Task;

use super::modules::Modules;
use super::side_links;
use crate::link::jobs::keys::KeyBase;

pub struct Plan {
    pub requests: IndexVec<JobId, Request>,
    pub tasks: IndexVec<JobId, Task>,
    pub combined_index: CombinedIndexInfo,
    pub thin_link: ThinLinkCost,
    /// The jobs that stop after the optimiser.
    pub stops_early: HashSet<JobId>,
}

impl Plan {
    pub fn read(
        lld: &mut ThinLink,
        linker: Linker,
        stamps: Stamps,
        modules: &Modules,
        threads: usize,
    ) -> Result<Self> {
        let requests = IndexVec::from(lld.requests()?);
        let thin_link = lld.cost()?;
        let tasks: Result<IndexVec<JobId, Task>> =
            map_each(threads, &requests, |_, request| modules.task(request));
        let mut tasks = tasks?;

        // The shards together tell all that the index does, unless it has summaries of Full LTO modules.
        let are_mixed: Vec<bool> =
            map_each(threads, modules.files, |file, _| modules.has_full_summary(file));
        let needs_index = are_mixed.contains(&true) || linker.command.has(Opt::UnifiedLto);
        let files = tasks.iter().map(|task| &modules.files[task.own().file]);
        let combined_index =
            match files.min_by_key(|file| file.slice.size()).filter(|_| needs_index) {
                Some(smallest) => {
                    let index = side_links::combined_index(linker, stamps, smallest)?;
                    CombinedIndexInfo::of([&index], modules.files.len())
                }
                None => {
                    CombinedIndexInfo::of(tasks.iter().map(|task| &task.index), modules.files.len())
                }
            };
        tasks.iter_mut().for_each(|task| combined_index.add_cfi_names(task));
        Ok(Self { requests, tasks, combined_index, thin_link, stops_early: HashSet::default() })
    }

    pub fn keys(
        &self,
        base: &KeyBase,
        config: &LtoConfig,
        Linker { toolchain, command, .. }: Linker,
        threads: usize,
    ) -> IndexVec<JobId, Keys> {
        let keyer = Keyer {
            release: toolchain.release.unwrap_or(Release::LATEST),
            combined_index: &self.combined_index,
            allows_fix_ups: config.allows_fix_ups() && base.allows_fix_ups,
            reads_module_name: config.reads_module_name(),
        };
        let setting = base.digest("thin");
        map_each(threads, &self.tasks, |job, task| match config.dwo_folder {
            _ if command.keeps_temporaries() => Keys::default(),
            _ if self.stops_early.contains(&job) => {
                Keys { exact: keyer.keys(task, &base.digest("optimise")).exact, ..Keys::default() }
            }
            // The object names its `.dwo` file, which is named by the task's number.
            Some(_) => {
                let setting =
                    Hasher::new("task").digest(&setting).number(task.number.into()).finish();
                keyer.keys(task, &setting)
            }
            None => keyer.keys(task, &setting),
        })
    }
}
