//! The toolchain on the workers: how actions name it, and what is known of it so far.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use relto_base::digest::Hasher;
use relto_engine::action::{Content, Tool};
use tokio::sync::SetOnce;

use super::action::Spec;
use super::blob::{Blob, BlobId};
use super::fault::{Fault, Result};
use super::{ToolFile, Toolchain};
use crate::settings::{RemoteSettings, WorkerToolchain};

/// Beside the work folder, for an uploaded toolchain.
pub const UPLOADED: &str = "toolchain";

pub type Verdict = Arc<SetOnce<Result<()>>>;

pub struct Workers {
    files: Vec<ToolFile>,
    /// The workers' `bin` folder; `None` if the toolchain travels with each action.
    pub installed: Option<String>,
    pub checks: Mutex<Checks>,
}

#[derive(Default)]
pub struct Checks {
    /// By the worker whose appearance prompted the check; `None` for a tool's first.
    pub verdicts: HashMap<(Tool, Option<String>), Verdict>,
    pub passed: HashSet<(Tool, String)>,
}

impl Workers {
    pub fn new(place: &WorkerToolchain, toolchain: Toolchain) -> Self {
        let installed = match place {
            WorkerToolchain::SameFolder => Some(toolchain.bin.to_string_lossy().into_owned()),
            WorkerToolchain::Folder(folder) => Some(folder.clone()),
            WorkerToolchain::Upload => None,
        };
        let mut files = toolchain.files;
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Self { files, installed, checks: Mutex::default() }
    }

    pub fn tools(&self) -> impl Iterator<Item = Tool> {
        self.files.iter().filter_map(|file| file.tool)
    }

    pub fn file_of(&self, tool: Tool) -> Result<&ToolFile> {
        let file = self.files.iter().find(|file| file.tool == Some(tool));
        file.ok_or_else(|| Fault::local(format_args!("the toolchain has no {}", tool.0)))
    }

    pub fn libraries(&self) -> impl Iterator<Item = &ToolFile> {
        self.files.iter().filter(|file| file.tool.is_none())
    }

    /// The tool's path on a worker.
    pub fn program(&self, tool: Tool) -> String {
        let name = self.file_of(tool).map_or(tool.0, |file| &file.name);
        match &self.installed {
            Some(bin) => format!("{}/{name}", bin.trim_end_matches('/')),
            None => format!("../{UPLOADED}/bin/{}", tool.0),
        }
    }

    /// An action that runs `tool`, as yet with no arguments, inputs or outputs of its own.
    pub fn spec_for(&self, tool: Tool, settings: &RemoteSettings) -> Result<Spec> {
        let mut spec = Spec {
            arguments: vec![self.program(tool)],
            platform: settings.platform.clone(),
            timeout: Some(settings.job_timeout),
            ..Default::default()
        };
        let mut salt = Hasher::new("worker toolchain");
        for file in self.libraries().chain([self.file_of(tool)?]) {
            salt.digest(&file.digest);
            if self.installed.is_none() {
                let path = match file.tool {
                    Some(tool) => format!("{UPLOADED}/bin/{}", tool.0),
                    None => format!("{UPLOADED}/lib/{}", file.name),
                };
                let id = BlobId { digest: file.digest, size: file.size };
                spec.root.add_file(&path, id, true)?;
                spec.blobs.push(Blob { id, content: Content::File(file.path.clone()) });
            }
        }
        if self.installed.is_none() {
            spec.environment.insert("LD_LIBRARY_PATH".into(), format!("../{UPLOADED}/lib"));
        }
        spec.salt = salt.finish().0.into();
        Ok(spec)
    }
}
