//! The toolchain as actions and clusters name it, and the side files that its back ends write.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use relto_base::os::files;
use relto_base::paths::folder_of;
use relto_engine::action::{Step, Tool};
use relto_engine::action_result::ActionResult;
use relto_lld::callers;
use relto_lld::toolchain::Toolchain;
use relto_remote::ToolFile;

pub const CLANG: Tool = Tool(callers::Tool::Clang.file_name());
pub const LLD: Tool = Tool(callers::Tool::Lld.file_name());

pub fn command_for(toolchain: &Toolchain, step: &Step) -> Result<Command> {
    let tool = if step.tool == CLANG { callers::Tool::Clang } else { callers::Tool::Lld };
    toolchain.command(tool, &step.args)
}

/// What a cluster's workers must have.
pub fn for_cluster(toolchain: &Toolchain) -> relto_remote::Toolchain {
    let mut files: Vec<ToolFile> = Vec::new();
    for (tool, program) in [(LLD, Some(&toolchain.lld)), (CLANG, toolchain.clang())] {
        for (index, file) in program.iter().flat_map(|program| &program.identity.files).enumerate()
        {
            if files.iter().all(|known| known.name != file.name) {
                files.push(ToolFile {
                    tool: (index == 0).then_some(tool),
                    path: file.path.clone(),
                    name: file.name.clone(),
                    digest: file.digest,
                    size: file.stamp.size(),
                });
            }
        }
    }
    relto_remote::Toolchain { bin: toolchain.bin().into(), files }
}

/// Puts split DWARF and remarks where lld would have.
pub fn deliver_side_files(result: &ActionResult, paths: &[PathBuf]) -> Result<()> {
    for (path, content) in paths.iter().zip(&result.side_files) {
        std::fs::create_dir_all(folder_of(path))?;
        content.iter().try_for_each(|content| files::write(path, content))?;
    }
    Ok(())
}
