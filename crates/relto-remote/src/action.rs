//! Describes a command and its inputs as a REAPI action. No I/O: equal work, equal bytes.

use std::collections::BTreeMap;
use std::time::Duration;

use bazel_remote_apis::google::protobuf;
use relto_engine::action::Input;

use super::blob::{Blob, BlobId};
use super::fault::{Fault, Result};
use super::reapi;

/// Where commands run. Not the input root, which BuildBox makes `/` and mounts `/usr` over.
pub const WORK_FOLDER: &str = "job";

#[derive(Clone, Default)]
pub struct Folder {
    files: BTreeMap<String, File>,
    folders: BTreeMap<String, Folder>,
    /// Subfolders that can take no more.
    sealed: BTreeMap<String, BlobId>,
}

#[derive(Clone)]
struct File {
    id: BlobId,
    executable: bool,
}

impl Folder {
    /// The subfolder of that name, created if need be.
    pub fn folder(&mut self, name: &str) -> &mut Folder {
        self.folders.entry(name.into()).or_default()
    }

    pub fn add_file(&mut self, path: &str, id: BlobId, executable: bool) -> Result<()> {
        let (folder, name) = self.parent_of(path)?;
        folder.files.insert(name.into(), File { id, executable });
        Ok(())
    }

    /// Their content goes into `blobs`.
    pub fn add_inputs(&mut self, inputs: &[Input], blobs: &mut Vec<Blob>) -> Result<()> {
        for input in inputs {
            let blob = Blob::from_input(input);
            self.add_file(&input.name, blob.id, false)?;
            blobs.push(blob);
        }
        Ok(())
    }

    /// Moves the description of its subfolders into `blobs`.
    pub fn seal(&mut self, blobs: &mut Vec<Blob>) {
        let folders = std::mem::take(&mut self.folders).into_iter();
        self.sealed.extend(folders.map(|(name, folder)| (name, folder.encode(blobs))));
    }

    /// The folder that holds `path`, created if need be, and the last part of `path`.
    fn parent_of<'p>(&mut self, path: &'p str) -> Result<(&mut Folder, &'p str)> {
        if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(Fault::local(format_args!("{path} is not a plain relative path")));
        }
        Ok(match path.rsplit_once('/') {
            Some((parents, name)) => (parents.split('/').fold(self, Folder::folder), name),
            None => (self, path),
        })
    }

    fn encode(mut self, blobs: &mut Vec<Blob>) -> BlobId {
        self.seal(blobs);
        let files = self.files.into_iter().map(|(name, file)| reapi::FileNode {
            name,
            digest: Some(file.id.to_wire()),
            is_executable: file.executable,
            ..Default::default()
        });
        let directories = (self.sealed.into_iter())
            .map(|(name, id)| reapi::DirectoryNode { name, digest: Some(id.to_wire()) });
        let (files, directories) = (files.collect(), directories.collect());
        add(blobs, &reapi::Directory { files, directories, ..Default::default() })
    }
}

#[derive(Clone, Default)]
pub struct Spec {
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub root: Folder,
    /// The content of the files in `root`, but for those that earlier actions left on the server.
    pub blobs: Vec<Blob>,
    /// Relative to the work folder.
    pub outputs: Vec<String>,
    pub platform: Vec<(String, String)>,
    /// Whatever else the result depends on.
    pub salt: Vec<u8>,
    pub do_not_cache: bool,
    /// Without one, a server ends the action at its own default.
    pub timeout: Option<Duration>,
}

pub struct EncodedAction {
    pub id: BlobId,
    /// All that the server must have before it is asked to run the action or keep its result.
    pub blobs: Vec<Blob>,
}

impl Spec {
    // Servers older than REAPI 2.2 read only the deprecated fields.
    #[allow(deprecated)]
    pub fn encode(mut self) -> Result<EncodedAction> {
        let work = self.root.folder(WORK_FOLDER);
        for output in &self.outputs {
            work.parent_of(output)?;
        }
        self.outputs.sort();
        self.outputs.dedup();
        self.platform.sort();
        self.platform.dedup();
        let property = |(name, value)| reapi::platform::Property { name, value };
        let properties: Vec<_> = self.platform.into_iter().map(property).collect();
        let platform = (!properties.is_empty()).then_some(reapi::Platform { properties });
        let variable = |(name, value)| reapi::command::EnvironmentVariable { name, value };
        let command = reapi::Command {
            arguments: self.arguments,
            environment_variables: self.environment.into_iter().map(variable).collect(),
            output_files: self.outputs.clone(),
            output_paths: self.outputs,
            platform: platform.clone(),
            working_directory: WORK_FOLDER.into(),
            ..Default::default()
        };
        let mut blobs = self.blobs;
        let action = reapi::Action {
            command_digest: Some(add(&mut blobs, &command).to_wire()),
            input_root_digest: Some(self.root.encode(&mut blobs).to_wire()),
            do_not_cache: self.do_not_cache,
            salt: self.salt,
            platform,
            timeout: self.timeout.map(|timeout| protobuf::Duration {
                seconds: timeout.as_secs() as i64,
                nanos: timeout.subsec_nanos() as i32,
            }),
        };
        Ok(EncodedAction { id: add(&mut blobs, &action), blobs })
    }
}

fn add(blobs: &mut Vec<Blob>, message: &impl prost::Message) -> BlobId {
    let blob = Blob::from_message(message);
    let id = blob.id;
    blobs.push(blob);
    id
}

#[cfg(test)]
mod tests {
    use super::*;

    fn action(files: &[&str], platform: &[&str]) -> Result<BlobId> {
        let platform = platform.iter().map(|&name| (name.into(), "1".into())).collect();
        let mut spec = Spec { platform, ..Default::default() };
        for file in files {
            spec.root.add_file(file, BlobId::of(file.as_bytes()), false)?;
        }
        Ok(spec.encode()?.id)
    }

    #[test]
    fn the_order_of_inputs_and_properties_does_not_matter() {
        let one = action(&["b", "d/x", "a"], &["p", "q"]).unwrap();
        assert_eq!(one, action(&["a", "b", "d/x"], &["q", "p"]).unwrap());
        assert_ne!(one, action(&["a", "b", "d/y"], &["q", "p"]).unwrap());
        assert_ne!(one, action(&["a", "b", "d/x"], &["p"]).unwrap());
    }

    #[test]
    fn paths_stay_inside_the_root() {
        for path in ["/a", "../a", "a//b", "./a", ""] {
            assert!(action(&[path], &[]).is_err(), "{path}");
        }
    }
}
