//! A task as a portable job for clang, under names that say nothing of where its files are.

use std::path::Path;

use anyhow::Result;

use super::facts::Facts;
use super::modules::Modules;
use super::plan::Task;
use crate::job::portable::Input;

/// The names of a job's files, and the inputs themselves: the module, its shard, its imports.
pub struct Recipe {
    pub prefix: String,
    pub inputs: Vec<Input>,
}

impl Recipe {
    /// With a `folder`, archive members are extracted to it rather than held in memory.
    pub fn new(
        task: &Task,
        modules: &Modules,
        facts: &Facts,
        prefix: &str,
        folder: Option<&Path>,
    ) -> Result<Self> {
        // LLVM imports in the order of these names.
        let width = task.files.len().to_string().len();
        let names: Vec<String> = (0..task.files.len())
            .map(|position| format!("{prefix}{position:0width$}.bc"))
            .collect();
        let shard = Input::from_bytes(
            format!("{prefix}index.bc"),
            facts.repaired(task).write(&names).into(),
        );
        let inputs =
            task.files.iter().zip(names).map(|(&file, name)| modules.input(file, name, folder));
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
        inputs.insert(1, shard);
        Ok(Self { prefix: prefix.into(), inputs })
    }

    pub fn name(&self, file: &str) -> String {
        format!("{}{file}", self.prefix)
    }

    pub fn module(&self) -> &str {
        &self.inputs[0].name
    }

    pub fn index_flag(&self) -> String {
        format!("-fthinlto-index={}", self.inputs[1].name)
    }
}
