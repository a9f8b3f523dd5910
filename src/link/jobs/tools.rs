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

/// Why a job cannot be sent to a cluster.
pub mod pinned {
    pub const READS_FILES: &str = "its assembly reads a file";
    pub const READS_NAME: &str = "its code may depend on a module's path";
    pub const OPTION_NAMES_FILE: &str = "an option names a file, such as a plugin";
    pub const SIDE_FILES: &str = "a worker cannot write its split DWARF or remarks";
    pub const NEEDS_CLANG: &str = "it needs a clang that can compile as lld would";
    pub const MIXED: &str = "lld must repeat a link that has Full LTO modules too";
    pub const IMPORT_ORDER: &str = "its imports' paths would sort otherwise on a worker";
    pub const NO_COPY: &str = "the link cannot be copied for a worker";
    pub const WHOLE_PROGRAM: &str = "it optimises the whole program";
    pub const OWN_COMMAND: &str = "its command is not plain clang's";
}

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
                // Rust's toolchain has lld only under another name.
                let is_renamed = index == 0 && !toolchain.bin().join(&file.name).exists();
                let name = file.path.file_name().filter(|_| is_renamed);
                files.push(ToolFile {
                    tool: (index == 0).then_some(tool),
                    path: file.path.clone(),
                    name: name.map_or(file.name.clone(), |name| name.to_string_lossy().into()),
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
