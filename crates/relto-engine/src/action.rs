//! A back-end run that can go anywhere: to a local core, a cluster or another distributor.
//!
//! It holds no absolute path, process id or time, so equal work is described equally.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use relto_base::digest::Digest;

/// A program of the toolchain, by its name in the `bin` folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tool(pub &'static str);

#[derive(Clone, Debug)]
pub enum Content {
    Bytes(Arc<[u8]>),
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Input {
    /// Relative to the folder the job runs in.
    pub name: String,
    pub digest: Digest,
    pub size: u64,
    pub content: Content,
}

impl Input {
    pub fn from_bytes(name: String, bytes: Arc<[u8]>) -> Self {
        let (digest, size) = (Digest::of(&bytes), bytes.len() as u64);
        Self { name, digest, size, content: Content::Bytes(bytes) }
    }

    /// The content, refused if the file changed since it was digested.
    pub fn read(&self) -> io::Result<Arc<[u8]>> {
        match &self.content {
            Content::Bytes(bytes) => Ok(bytes.clone()),
            Content::File(path) => {
                let bytes = fs::read(path)?;
                if Digest::of(&bytes) != self.digest {
                    let problem = format!("{} changed during the link", path.display());
                    return Err(io::Error::other(problem));
                }
                Ok(bytes.into())
            }
        }
    }
}

/// One run of a tool, with no environment. It sees the job's inputs and earlier steps' outputs.
#[derive(Clone, Debug)]
pub struct Step {
    pub tool: Tool,
    pub args: Vec<String>,
    /// Relative names, whose folders exist when the step starts. The first must be written.
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Action {
    pub inputs: Vec<Input>,
    /// More inputs, the same for many actions, and in no folder that the rest use. Only for a cluster.
    pub shared: Option<Arc<[Input]>>,
    pub steps: Vec<Step>,
}

impl Action {
    pub fn new(inputs: Vec<Input>, steps: Vec<Step>) -> Self {
        Self { inputs, shared: None, steps }
    }
}

/// What an action left, after its last step or the first that failed.
#[derive(Clone, Debug, Default)]
pub struct Finished {
    pub exit_code: i32,
    /// Standard output and standard error of every step.
    pub diagnostics: Vec<u8>,
    /// The last step's outputs, in its order; `None` where one was not written.
    pub outputs: Vec<Option<Vec<u8>>>,
    /// Time spent running, without queueing and transfers.
    pub seconds: f64,
    /// Zero if it was not measured.
    pub peak_bytes: u64,
}
