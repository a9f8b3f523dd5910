//! Real REAPI servers on loopback, run by `scripts/reapi-cluster.sh`.

// Each test program uses its own part of this file.
#![allow(dead_code)]

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// Another process can take a free port before the server binds it.
const PORT_ATTEMPTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    BuildBox,
    Bazel,
}

impl Engine {
    pub const ALL: [Engine; 2] = [Engine::BuildBox, Engine::Bazel];

    fn name(self) -> &'static str {
        match self {
            Engine::BuildBox => "buildbox",
            Engine::Bazel => "bazel",
        }
    }

    fn script(self, verb: &str, state: &Path, arguments: &[&str]) -> Output {
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/reapi-cluster.sh"))
            .env("REAPI_ENGINE", self.name())
            .arg(verb)
            .arg(state)
            .args(arguments)
            .stdin(Stdio::null())
            .output()
            .expect("cannot run scripts/reapi-cluster.sh")
    }

    /// The server's programs, installed once in cargo's target folder.
    fn tools(self) -> PathBuf {
        let program = std::env::current_exe().unwrap();
        let target = program.ancestors().nth(3).expect("tests run from TARGET/PROFILE/deps");
        let folder = target.join("reapi");
        fs::create_dir_all(&folder).unwrap();
        let lock = File::create(folder.join(format!("{}.lock", self.name()))).unwrap();
        lock.lock().unwrap();
        let output = self.script("install", &folder, &[]);
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "cannot install {self:?}: {complaint}");
        folder.join(self.name()).join("tools")
    }
}

/// A server with an empty store and a port of its own, stopped when dropped.
pub struct Cluster {
    engine: Engine,
    state: TempDir,
    port: u16,
}

impl Cluster {
    pub fn start(engine: Engine) -> Self {
        let state = tempfile::Builder::new().prefix("reapi").tempdir().unwrap();
        let home = state.path().join(engine.name());
        fs::create_dir(&home).unwrap();
        std::os::unix::fs::symlink(engine.tools(), home.join("tools")).unwrap();
        let mut complaint = Vec::new();
        for _ in 0..PORT_ATTEMPTS {
            let port = free_port();
            let output = engine.script("up", state.path(), &[&port.to_string()]);
            if output.status.success() {
                return Self { engine, state, port };
            }
            complaint = output.stderr;
        }
        panic!("cannot start {engine:?}: {}", String::from_utf8_lossy(&complaint));
    }

    /// `grpc://127.0.0.1:PORT`.
    pub fn endpoint(&self) -> String {
        format!("grpc://127.0.0.1:{}", self.port)
    }

    /// Returns once the server is gone. May be called again, and from any thread.
    pub fn stop(&self) {
        self.engine.script("down", self.state.path(), &[]);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop();
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
