//! Two side passes, which stop after the thin link and tell what the real link will ask for.
//!
//! The index pass lists the modules and writes their shards. The probe has a cache that cannot be
//! opened, so for each module it prints the file that it wanted (`localCache`, `Support/Caching.cpp`).

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use memchr::memmem;
use relto_base::paths::{joined, path_of, tidied};
use relto_base::threads;
use relto_bitcode::Guid;
use relto_bitcode::index::Index;

use crate::diagnostics;
use crate::error::{Obstacle, Refused};
use crate::flavour::Own;
use crate::inputs::Inputs;
use crate::linker::Linker;
use crate::options::Opt;

/// Starts the name of each file in lld's cache.
pub const ENTRY_PREFIX: &str = "llvmcache-";
/// A cache in which no file can be opened, or made.
pub const UNOPENED: &str = "/dev/null/x";

/// A module of the link.
pub struct Request {
    /// lld's identifier for it.
    pub id: Vec<u8>,
    /// LLVM's number for its task.
    pub number: u32,
    shard: PathBuf,
}

impl Request {
    pub fn shard(&self) -> Result<Index> {
        Index::parse(&fs::read(&self.shard)?)
    }

    /// The instructions of each function in its shard.
    pub fn function_sizes(&self) -> Result<HashMap<Guid, u64>> {
        let mut sizes = HashMap::default();
        Index::parse_with_sizes(&fs::read(&self.shard)?, |guid, size| {
            _ = sizes.insert(guid, size)
        })?;
        Ok(sizes)
    }
}

pub struct Survey {
    /// In link order.
    pub requests: Vec<Request>,
    /// The file that each will look for in the cache, but for those with no hash, which do not look.
    entries: Vec<String>,
    /// What lld prints before any back end starts.
    pub preamble: Vec<u8>,
    /// What it takes for another lld to get that far.
    pub seconds: f64,
    pub peak_bytes: u64,
    folder: PathBuf,
}

impl Survey {
    /// `args` are those of a side run, and name `inputs` or what stands for them.
    pub fn take(
        linker: Linker,
        inputs: &Inputs,
        args: &dyn Fn(&[Opt]) -> Vec<OsString>,
        saves_index: bool,
        threads: usize,
    ) -> Result<Self> {
        let (folder, flavour) = (linker.scratch.folder("survey")?, linker.command.flavour);
        let (list, prefix) = (folder.join("list"), shard_prefix(&folder, inputs));
        fs::create_dir_all(&prefix)?;
        let outputs = ["index", "probe"].map(|name| folder.join(name));
        let index = [Own::IndexOnly { list: &list, prefix: &prefix }, Own::Output(&outputs[0])];
        let probe = [Own::Cache(UNOPENED.as_ref()), Own::NoErrorLimit, Own::Output(&outputs[1])];
        let extra = saves_index.then_some(Own::SaveIndex);
        let alone = flavour.spell(&[Own::Jobs(1), Own::Threads(1)]);
        // The folder for split DWARF is part of lld's key.
        let index = [
            args(&[Opt::DwoDir]),
            flavour.spell(&index),
            flavour.spell(extra.as_slice()),
            alone.clone(),
        ];
        let probe = [args(&[]), flavour.spell(&probe), alone];
        let run = |standby, args: &[Vec<OsString>]| {
            let start = Instant::now();
            let (exit, printed) = linker.run_soon(standby, args.concat())?;
            anyhow::Ok((exit, diagnostics::marked(printed), start.elapsed().as_secs_f64()))
        };
        // The index pass is the longer. The core that the probe leaves loads the next lld.
        let standby = linker.take_standby();
        let (indexed, probed) = threads::both(
            threads,
            || run(standby, &index),
            || run(None, &probe).inspect(|_| linker.stand_by()),
        );
        let ((probe_exit, probed, seconds), (exit, indexed, _)) = (probed?, indexed?);
        ensure!(exit.status.success(), Refused::with(&indexed));
        let preamble = diagnostics::before_naming(&probed, UNOPENED.as_ref());

        let request = |(id, number): (Vec<u8>, u32)| {
            let shard = joined(joined(&prefix, path_of(&id)), ".thinlto.bc").into();
            Request { id, number, shard }
        };
        let ids = listed_modules(&list, &prefix)?.into_iter();
        let requests: Vec<Request> = ids.zip(1..).map(request).collect();
        let shards: HashSet<_> = requests.iter().map(|request| tidied(&request.shard)).collect();
        ensure!(shards.len() == requests.len(), Obstacle("two modules go by one path".into()));
        let (entries, peak_bytes) = (entries_in(&probed), probe_exit.peak_bytes);
        Ok(Self { requests, entries, preamble, seconds, peak_bytes, folder })
    }

    /// One for each request. `has_hash` tells of the request at a position.
    pub fn entries(&self, has_hash: impl Fn(usize) -> bool) -> Result<Vec<Option<&str>>> {
        let positions = 0..self.requests.len();
        // This was read from an error message, so it must add up.
        ensure!(
            positions.clone().filter(|&at| has_hash(at)).count() == self.entries.len(),
            Obstacle("lld did not tell its cache key for each module".into())
        );
        let mut entries = self.entries.iter().map(String::as_str);
        Ok(positions.map(|at| has_hash(at).then(|| entries.next()).flatten()).collect())
    }

    /// If it was saved.
    pub fn combined_index(&self) -> Result<Index> {
        let saved = fs::read(self.folder.join("index.index.bc"));
        Index::parse(&saved.context("lld wrote no combined index")?)
    }

    /// Removes the shards.
    pub fn clear(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// The identifiers in an index pass's list, in link order.
pub fn listed_modules(list: &Path, prefix: &Path) -> Result<Vec<Vec<u8>>, Obstacle> {
    let listed = fs::read(list).unwrap_or_default();
    let lines = listed.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let ids = lines.map(|line| line.strip_prefix(prefix.as_os_str().as_bytes()).map(Vec::from));
    let ids: Option<_> = ids.collect();
    ids.ok_or_else(|| Obstacle("lld's list of modules cannot be read".into()))
}

/// lld puts this before each module's path, so it is as deep as any of those can climb.
pub fn shard_prefix(folder: &Path, inputs: &Inputs) -> PathBuf {
    let climb =
        |path: &Path| path.components().filter(|part| *part == Component::ParentDir).count();
    let paths = inputs.bitcode.iter().flat_map(|file| [&*file.slice.file.path, file.id.as_ref()]);
    let members = inputs.archives.iter().flat_map(|archive| &archive.members);
    let depth = paths.chain(members.map(|member| path_of(&member.name))).map(climb).max();
    folder.join("s/".repeat(depth.unwrap_or(0) + 1))
}

fn entries_in(printed: &[u8]) -> Vec<String> {
    let mark = format!("{UNOPENED}/{ENTRY_PREFIX}");
    let entry = |at: usize| {
        let key = printed[at + mark.len()..].iter().take_while(|byte| byte.is_ascii_hexdigit());
        ENTRY_PREFIX.chars().chain(key.map(|&digit| char::from(digit))).collect()
    };
    memmem::find_iter(printed, &mark).map(entry).collect()
}
