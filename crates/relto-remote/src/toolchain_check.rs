//! Checks that the workers' toolchain equals ours.
//!
//! A version string proves little, as two builds of one release can generate different code. So
//! the worker's dynamic loader is asked which libraries the tool would load, and `sha256sum`
//! digests those and the tool. REAPI cannot aim an action at a worker, so in a mixed pool this is
//! a sample, which grows as results arrive from workers that have not been seen.

use std::sync::Arc;

use relto_base::digest::Digest;
use relto_base::threads::lock;
use relto_engine::action::Tool;

use super::client::Client;
use super::fault::{Fault, Result};
use super::toolchain::ToolFile;
use super::workers::{UPLOADED, Verdict};

/// Each check reads the whole toolchain on a worker, so a large pool is not checked in full.
const MOST_CHECKS: usize = 16;
const ENV: &str = "/usr/bin/env";
const REMEDY: &str = "set remote_llvm to a folder with the same build, or to upload";

/// What a checking command printed, and where.
struct Report {
    worker: String,
    text: String,
}

impl Client {
    /// Passes if a worker has our `tool`. Checked once in a link, when first needed.
    pub async fn check_toolchain(self: &Arc<Self>, tool: Tool) -> Result<()> {
        self.verdict(tool, None).wait().await.clone()
    }

    /// Checks the pool once more if a result came from a worker that no check has reached.
    pub async fn check_newcomer(self: &Arc<Self>, tool: Tool, worker: &str) -> Result<()> {
        if worker.is_empty() || self.workers.installed.is_none() {
            return Ok(());
        }
        let prompt = (tool, Some(worker.to_owned()));
        let wanted = {
            let checks = lock(&self.workers.checks);
            !checks.passed.contains(&(tool, worker.to_owned()))
                && (checks.verdicts.len() < MOST_CHECKS || checks.verdicts.contains_key(&prompt))
        };
        if wanted { self.verdict(tool, prompt.1).wait().await.clone() } else { Ok(()) }
    }

    fn verdict(self: &Arc<Self>, tool: Tool, prompt: Option<String>) -> Verdict {
        let start = || {
            let verdict = Verdict::default();
            let (client, answer) = (self.clone(), verdict.clone());
            let pending = self.jobs.begin();
            // A task of its own, so that it outlives a cancelled job that asked first.
            tokio::spawn(async move {
                let result = tokio::select! {
                    biased;
                    () = client.ending.raised() => return,
                    result = client.compare_toolchain(tool) => result,
                };
                if let Err(fault) = &result {
                    client.session.health.warn(fault);
                    client.executing.shut.raise();
                }
                let _ = answer.set(result.map_err(Fault::settled));
                drop(pending);
            });
            verdict
        };
        lock(&self.workers.checks).verdicts.entry((tool, prompt)).or_insert_with(start).clone()
    }

    async fn compare_toolchain(self: &Arc<Self>, tool: Tool) -> Result<()> {
        let workers = &self.workers;
        let program = workers.program(tool);
        // A static tool ignores the variable, and prints its version.
        let trace = [ENV, "LD_TRACE_LOADED_OBJECTS=1", &program, "--version"];
        let loader = self.run_check(tool, &trace).await?;
        if let Some(line) = loader.text.lines().find(|line| line.contains("not found")) {
            return Err(Fault::local(format_args!("a worker cannot load {program}: {line}")));
        }
        let loaded = |file| Some((loaded_path(&loader.text, file)?, file));
        let mut files: Vec<_> = workers.libraries().filter_map(loaded).collect();
        if workers.installed.is_none() {
            let ours = format!("/{UPLOADED}/");
            return match files.iter().find(|(path, _)| !path.contains(&ours)) {
                Some((path, _)) => Err(Fault::local(format_args!(
                    "a worker would load its own {path} in place of the uploaded one"
                ))),
                None => Ok(()),
            };
        }
        files.push((&program, workers.file_of(tool)?));
        let paths = files.iter().map(|(path, _)| *path);
        let command: Vec<_> = [ENV, "sha256sum", "--"].into_iter().chain(paths).collect();
        let sums = self.run_check(tool, &command).await?;
        let mut lines = sums.text.lines();
        for (path, ours) in files {
            let theirs = lines.next().and_then(|line| Digest::from_hex(line.get(..64)?));
            if theirs != Some(ours.digest) {
                let ours = ours.path.display();
                return Err(Fault::local(format_args!(
                    "a worker's {path} differs from this machine's {ours}; {REMEDY}"
                )));
            }
        }
        lock(&workers.checks).passed.insert((tool, sums.worker));
        Ok(())
    }

    async fn run_check(self: &Arc<Self>, tool: Tool, command: &[&str]) -> Result<Report> {
        let mut spec = self.workers.spec_for(tool, &self.session.settings)?;
        spec.arguments = command.iter().map(|&word| word.into()).collect();
        spec.do_not_cache = true;
        let action = &spec.encode()?;
        let attempt = |again| async move {
            self.upload_action(action, again).await?;
            let ran = self.run_action(action, true).await?;
            let diagnostics = self.fetch_all(ran.diagnostics).await?.concat();
            let text = String::from_utf8_lossy(&diagnostics).into_owned();
            if ran.exit_code != 0 {
                let text = text.trim();
                let cause = format_args!("cannot check a worker's toolchain: {text}; {REMEDY}");
                return Err(Fault::local(cause));
            }
            Ok(Report { worker: ran.worker, text })
        };
        self.with_retries(attempt).await
    }
}

/// Finds a library in the loader's lines, such as `libLLVM.so => /lib/libLLVM.so (0x7f00)`.
fn loaded_path<'a>(trace: &'a str, library: &ToolFile) -> Option<&'a str> {
    trace.lines().find_map(|line| {
        let (name, rest) = line.trim().split_once(" => ")?;
        (name == library.name).then(|| rest.rsplit_once(" (").map_or(rest, |(path, _)| path))
    })
}
