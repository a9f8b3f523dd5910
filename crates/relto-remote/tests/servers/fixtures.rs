//! Settings, a real toolchain and real back-end jobs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use std::{env, fs};

use relto_base::digest::Digest;
use relto_engine::action::{Action, Content, Finished, Input, Step, Tool};
use relto_engine::job::JobId;
use relto_engine::remote::{Execution, Outcome, RemoteExecutor, SharedCache};
use relto_remote::settings::{Proxies, RemoteSettings, WorkerToolchain};
use relto_remote::{Remote, Summary, ToolFile, Toolchain};

pub fn settings(endpoint: String) -> RemoteSettings {
    RemoteSettings {
        endpoint,
        execution: Execution::Remote,
        read_only: false,
        instance: String::new(),
        headers: Vec::new(),
        credential_helper: None,
        cloud_credentials: false,
        proxies: Proxies::builder().build_lossy().into(),
        ca: None,
        client_certificate: None,
        client_key: None,
        platform: Vec::new(),
        toolchain: WorkerToolchain::SameFolder,
        jobs: 1000,
        timeout: Duration::from_secs(60),
        job_timeout: Duration::from_secs(300),
        keep_alive: Duration::from_secs(60),
        retries: 2,
    }
}

static BIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = env::var_os("PATH").unwrap_or_default();
    let named = env::var_os("RELTO_LLVM").map(|bin| Path::new(&bin).join("clang"));
    let on_path = |name| env::split_paths(&path).map(move |folder| folder.join(name));
    let mut candidates = named.into_iter().chain(on_path("clang-22")).chain(on_path("clang"));
    let clang = candidates.find_map(|clang| clang.canonicalize().ok());
    clang.expect("the tests need clang: put it on PATH, or set RELTO_LLVM").parent().unwrap().into()
});

pub fn tool_file(tool: Option<Tool>, name: &str, path: PathBuf) -> ToolFile {
    let (digest, size) = (Digest::of_file(&path).unwrap(), path.metadata().unwrap().len());
    ToolFile { tool, path, name: name.into(), digest, size }
}

/// clang without its libraries, which workers take a second to digest.
pub fn toolchain() -> Toolchain {
    let clang = tool_file(Some(Tool("clang")), "clang", BIN.join("clang"));
    Toolchain { bin: BIN.clone(), files: vec![clang] }
}

/// clang with the libraries whose names start in one of these ways.
pub fn toolchain_with(prefixes: &[&str]) -> Toolchain {
    let listing = Command::new("ldd").arg(BIN.join("clang")).output().unwrap().stdout;
    let mut toolchain = toolchain();
    for line in String::from_utf8(listing).unwrap().lines() {
        if let [name, "=>", path, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && prefixes.iter().any(|prefix| name.starts_with(prefix))
        {
            toolchain.files.push(tool_file(None, name, path.into()));
        }
    }
    assert!(toolchain.files.len() > 1, "the tests need a dynamically linked clang");
    toolchain
}

pub fn connect(settings: &RemoteSettings) -> Remote {
    Remote::new(settings, toolchain())
}

pub fn input(name: &str, content: impl AsRef<[u8]>) -> Input {
    Input::from_bytes(name.into(), content.as_ref().into())
}

/// An input that is read from a file in `folder`.
pub fn file_input(folder: &Path, name: &str, content: &[u8]) -> Input {
    fs::write(folder.join(name), content).unwrap();
    Input { content: Content::File(folder.join(name)), ..input(name, content) }
}

pub fn step(arguments: &str, outputs: &[&str]) -> Step {
    let command = format!("-cc1 -triple x86_64-unknown-linux-gnu -w -O2 {arguments}");
    Step {
        tool: Tool("clang"),
        args: command.split(' ').map(String::from).collect(),
        outputs: outputs.iter().map(|&name| name.into()).collect(),
    }
}

pub fn compile(module: &str) -> Action {
    let steps = vec![step("-emit-obj -o out/m.o -x ir in/m.ll", &["out/m.o"])];
    Action::new(vec![input("in/m.ll", module)], steps)
}

/// A small job that differs for each number.
pub fn job(number: usize) -> Action {
    let triple = r#"target triple = "x86_64-unknown-linux-gnu""#;
    compile(&format!("{triple}\ndefine i32 @f() {{ ret i32 {number} }}"))
}

/// Bytes that do not compress.
pub fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes
}

pub fn key(number: usize) -> Digest {
    Digest::of(&number.to_le_bytes())
}

/// The last step's outputs when the job runs on this machine.
pub fn run_locally(job: &Action) -> Vec<Option<Vec<u8>>> {
    let folder = tempfile::tempdir().unwrap();
    let place = |name: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    for input in &job.inputs {
        fs::write(place(&input.name), input.read().unwrap()).unwrap();
    }
    for step in &job.steps {
        step.outputs.iter().for_each(|name| drop(place(name)));
        let mut tool = Command::new(BIN.join(step.tool.0));
        assert!(tool.args(&step.args).env_clear().current_dir(&folder).status().unwrap().success());
    }
    job.steps.last().unwrap().outputs.iter().map(|name| fs::read(place(name)).ok()).collect()
}

pub fn submit(remote: &Remote, id: usize, job: &Action) -> mpsc::Receiver<Outcome> {
    let (send, receive) = mpsc::channel();
    remote.execute(JobId::new(id), job.clone(), Box::new(move |outcome| drop(send.send(outcome))));
    receive
}

pub fn outcome(submitted: mpsc::Receiver<Outcome>) -> Option<Finished> {
    match submitted.recv().expect("every job is answered") {
        Outcome::Finished(finished) => Some(finished),
        Outcome::Unavailable => None,
    }
}

/// A whole link's use of a remote: submits the jobs together, then finishes.
pub fn link(remote: Remote, jobs: &[Action]) -> (Vec<Option<Finished>>, Summary) {
    let submitted: Vec<_> = (0..).zip(jobs).map(|(id, job)| submit(&remote, id, job)).collect();
    (submitted.into_iter().map(outcome).collect(), remote.finish(false))
}

#[track_caller]
pub fn assert_same_as_local(remote: Remote, jobs: &[Action]) -> Summary {
    let (results, summary) = link(remote, jobs);
    assert_eq!(summary.warning, None);
    for (job, finished) in jobs.iter().zip(results) {
        let finished = finished.expect("the job ran remotely");
        assert_eq!(finished.exit_code, 0, "{}", String::from_utf8_lossy(&finished.diagnostics));
        assert!(finished.outputs == run_locally(job), "remote and local outputs differ");
    }
    summary
}

#[track_caller]
pub fn assert_warns(summary: Summary, cause: &str) -> String {
    let warning = summary.warning.expect("a warning");
    assert!(warning.contains(cause) && !warning.contains('\n'), "{warning}");
    warning
}

#[track_caller]
pub fn assert_unavailable(remote: Remote, jobs: &[Action], cause: &str) -> String {
    let (results, summary) = link(remote, jobs);
    assert!(results.iter().all(Option::is_none), "a job finished");
    assert_warns(summary, cause)
}

/// Publishes an entry in one link and looks it up in the next.
#[track_caller]
pub fn assert_shares_entries(settings: &RemoteSettings) {
    let (entry, key) = (fastrand::u64(..).to_le_bytes(), key(fastrand::usize(..)));
    let author = connect(settings);
    author.publish(key, entry.into());
    assert_eq!(author.finish(false).warning, None);
    assert_eq!(connect(settings).lookup(&[key]), [Some(entry.to_vec())]);
}
