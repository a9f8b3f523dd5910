//! The JSON in which lld describes ThinLTO jobs to a distributor.
//!
//! `OutOfProcessThinBackend` (`LTO/LTO.cpp`) writes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use relto_base::os::files;
use relto_bitcode::index::Index;
use relto_lto::thin::module::FileId;
use serde::{Deserialize, Serialize};

const LARGEST: u64 = 2 << 30;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub common: Common,
    pub jobs: Vec<Job>,
}

#[derive(Serialize, Deserialize)]
pub struct Common {
    pub linker_output: String,
    /// The compiler, and the arguments that come before every job's own.
    pub args: Vec<String>,
    #[serde(default)]
    pub inputs: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub args: Vec<String>,
    /// The module, its shard of the index, then the modules it imports from.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

impl Plan {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let file = path.metadata()?;
            ensure!(file.is_file(), "not a regular file");
            ensure!(file.len() <= LARGEST, "larger than the limit of 2 GiB");
            let plan: Self = serde_json::from_slice(&std::fs::read(path)?)?;
            ensure!(!plan.common.args.is_empty(), "it names no compiler");
            let is_whole = |job: &Job| job.inputs.len() >= 2 && !job.outputs.is_empty();
            ensure!(
                plan.jobs.iter().all(is_whole),
                "a job lacks its module, its index or its output"
            );
            Ok(plan)
        };
        read().with_context(|| format!("DTLTO job file {}", path.display()))
    }
}

impl Job {
    /// The module and its imports.
    pub fn modules(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().take(1).chain(&self.inputs[2..])
    }

    /// lld's number for the job, and the end of its output's name: `.TASK.PID.native.o`.
    pub fn task(&self) -> Option<(u32, &str)> {
        let output = &self.outputs[0];
        let (start, _) = output.rmatch_indices('.').nth(3)?;
        Some((output[start + 1..].split('.').next()?.parse().ok()?, &output[start..]))
    }
}

/// A job whose paths have been traced back to the link's files.
pub struct Request {
    /// The module first. With each, the path under which lld wrote it into the shard.
    pub files: Vec<(FileId, Vec<u8>)>,
    /// LLVM's number for the task.
    pub number: u32,
    shard: PathBuf,
    output: PathBuf,
}

impl Request {
    pub fn of(job: &Job, files: Vec<(FileId, Vec<u8>)>) -> Self {
        let number = job.task().map_or(0, |(number, _)| number);
        Self { files, number, shard: (&job.inputs[1]).into(), output: (&job.outputs[0]).into() }
    }

    pub fn shard(&self) -> Result<Index> {
        Index::parse(&std::fs::read(&self.shard)?)
    }

    /// Gives lld the module's object.
    pub fn answer(&self, object: &[u8]) -> Result<()> {
        files::write(&self.output, object)
    }
}

/// For the name of a copy that lld extracted, `NAME.SERIAL.PID.o`, the `NAME`.
pub fn extracted_name(file_name: &str, lld_pid: u32) -> Option<&str> {
    let (name, serial) = file_name.strip_suffix(&format!(".{lld_pid:X}.o"))?.rsplit_once('.')?;
    serial.parse::<u32>().is_ok().then_some(name)
}
