//! Gets what an action leaves, once: from a folder of objects, or by really running it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use sha2::{Digest as _, Sha256};
use tonic::Status;

use crate::reapi;
use crate::store::{Store, hash_of};

#[derive(Default)]
pub struct Recording {
    /// A check of the toolchain, not a job.
    pub is_check: bool,
    pub module_bytes: usize,
    pub seconds: f64,
    exit_code: i32,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    outputs: Vec<(String, Vec<u8>)>,
}

impl Recording {
    pub fn deliver(&self, store: &mut Store) -> reapi::ActionResult {
        let file = |(path, content): &(String, Vec<u8>)| reapi::OutputFile {
            path: path.clone(),
            digest: store.put(content),
            ..Default::default()
        };
        reapi::ActionResult {
            output_files: self.outputs.iter().map(file).collect(),
            exit_code: self.exit_code,
            stdout_digest: store.put(&self.stdout),
            stderr_digest: store.put(&self.stderr),
            ..Default::default()
        }
    }
}

struct Input {
    path: PathBuf,
    content: Arc<[u8]>,
    executable: bool,
}

/// An action with all that it needs from the store.
pub struct Task {
    /// The action's hash.
    pub name: String,
    is_check: bool,
    command: reapi::Command,
    folders: Vec<PathBuf>,
    inputs: Vec<Input>,
}

impl Task {
    pub fn load(store: &Store, digest: &Option<reapi::Digest>) -> Result<Self, Status> {
        let action: reapi::Action = store.decode(digest)?;
        let (mut folders, mut inputs) = (Vec::new(), Vec::new());
        let mut unread = vec![(PathBuf::new(), action.input_root_digest)];
        while let Some((folder, digest)) = unread.pop() {
            let listing: reapi::Directory = store.decode(&digest)?;
            for file in listing.files {
                let (path, content) = (folder.join(file.name), store.get(&file.digest)?);
                inputs.push(Input { path, content, executable: file.is_executable });
            }
            let children = listing.directories.into_iter();
            unread.extend(children.map(|child| (folder.join(child.name), child.digest)));
            folders.push(folder);
        }
        let (name, command) = (hash_of(digest).into(), store.decode(&action.command_digest)?);
        Ok(Self { name, is_check: action.do_not_cache, command, folders, inputs })
    }

    /// `objects` may hold the object of the module that is the command's last argument.
    pub fn recall_or_run(&self, objects: Option<&Path>) -> Result<Recording> {
        let recalled = objects.and_then(|folder| self.recall(folder));
        recalled.map_or_else(|| self.run(), Ok)
    }

    fn recall(&self, objects: &Path) -> Option<Recording> {
        let module = self.module()?;
        let [output] = &self.command.output_paths[..] else { return None };
        let object = fs::read(objects.join(format!("{:x}", Sha256::digest(&module.content))));
        Some(Recording {
            module_bytes: self.module_bytes(),
            outputs: vec![(output.clone(), object.ok()?)],
            ..Recording::default()
        })
    }

    fn module(&self) -> Option<&Input> {
        let path = Path::new(&self.command.working_directory).join(self.command.arguments.last()?);
        self.inputs.iter().find(|input| input.path == path)
    }

    fn module_bytes(&self) -> usize {
        self.module().map_or(0, |module| module.content.len())
    }

    fn run(&self) -> Result<Recording> {
        let root = tempfile::tempdir()?;
        for folder in &self.folders {
            fs::create_dir_all(root.path().join(folder))?;
        }
        for input in &self.inputs {
            let path = root.path().join(&input.path);
            fs::write(&path, &input.content)?;
            if input.executable {
                fs::set_permissions(path, Permissions::from_mode(0o755))?;
            }
        }
        let work = root.path().join(&self.command.working_directory);
        let (program, arguments) = self.command.arguments.split_first().context("no command")?;
        let environment = self.command.environment_variables.iter();
        let start = Instant::now();
        let output = Command::new(work.join(program))
            .args(arguments)
            .env_clear()
            .envs(environment.map(|variable| (&variable.name, &variable.value)))
            .current_dir(&work)
            .output()
            .with_context(|| format!("cannot run {program}"))?;
        let read = |path: &String| Some((path.clone(), fs::read(work.join(path)).ok()?));
        Ok(Recording {
            is_check: self.is_check,
            module_bytes: self.module_bytes(),
            seconds: start.elapsed().as_secs_f64(),
            exit_code: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
            outputs: self.command.output_paths.iter().filter_map(read).collect(),
        })
    }
}
