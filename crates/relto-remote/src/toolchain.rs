//! The local toolchain, which a worker's must equal.

use std::path::PathBuf;

use relto_base::digest::Digest;
use relto_engine::action::Tool;

#[derive(Clone, Debug, Default)]
pub struct Toolchain {
    pub bin: PathBuf,
    pub files: Vec<ToolFile>,
}

#[derive(Clone, Debug)]
pub struct ToolFile {
    /// `None` for a shared library.
    pub tool: Option<Tool>,
    pub path: PathBuf,
    /// The file name, or a library's soname.
    pub name: String,
    pub digest: Digest,
    pub size: u64,
}
