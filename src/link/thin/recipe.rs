//! A task as an action for clang, under names that say nothing of where its files are.

use std::path::Path;

use anyhow::Result;
use relto_engine::action::Input;
use relto_lto::thin::combined_index::CombinedIndexInfo;
use relto_lto::thin::task::Task;

use super::modules::Modules;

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
        combined_index: &CombinedIndexInfo,
        prefix: &str,
        folder: Option<&Path>,
    ) -> Result<Self> {
        // LLVM imports in the order of these names.
        let width = task.modules.len().to_string().len();
        let names: Vec<String> = (0..task.modules.len())
            .map(|position| format!("{prefix}{position:0width$}.bc"))
            .collect();
        let shard = Input::from_bytes(
            format!("{prefix}index.bc"),
            combined_index.repaired(task).write(&names).into(),
        );
        let inputs = task
            .modules
            .iter()
            .zip(names)
            .map(|(module, name)| modules.input(module, name, folder));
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
