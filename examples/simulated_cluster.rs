//! A SIMULATION of a large REAPI cluster on loopback, to measure how well relto keeps one busy.
//!
//!     simulated_cluster --slots 500 --seconds job-seconds.txt [--objects FOLDER] [--port P]
//!
//! It prints its endpoint, and then reads lines from standard input:
//!
//! 1. Until the first line it records: it really runs each action whose object it was not
//!    given, and remembers the result.
//! 2. Then it forgets its action cache and store, prints `replaying`, and answers each action by
//!    holding a slot for that action's time. The file of seconds, one number to a line, is dealt
//!    out by rank of size, so that larger modules take longer.
//! 3. At each further line it prints the ideal and the observed makespan as JSON and forgets
//!    again. It ends with its input.
//!
//! It has no authentication: while it records, any local user can run commands through it.

#[path = "../crates/relto-remote/tests/servers/grpc.rs"]
mod grpc;
#[path = "simulated_cluster/recording.rs"]
mod recording;
#[path = "simulated_cluster/store.rs"]
mod store;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Context, Result, ensure};
use bazel_remote_apis::build::bazel::remote::execution::v2 as reapi;
use bazel_remote_apis::google::longrunning::{Operation, operation};
use bazel_remote_apis::google::protobuf::Any;
use clap::Parser;
use grpc::{Call, Replies, Service};
use prost::Message;
use recording::{Recording, Task};
use store::Store;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tonic::Status;

/// A simulated REAPI cluster, for benchmarks
#[derive(Parser)]
struct Options {
    /// The port on 127.0.0.1; by default a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Actions that run at once in a replay
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u16).range(1..))]
    slots: u16,
    /// A file of job times in seconds, one to a line
    #[arg(long)]
    seconds: PathBuf,
    /// A folder of ready objects, each named by the SHA-256 of its module in hexadecimal
    #[arg(long)]
    objects: Option<PathBuf>,
}

/// All that is forgotten between links.
#[derive(Default)]
struct Pass {
    store: Store,
    first_request: Option<Instant>,
    last_result: Option<Instant>,
    job_seconds: Vec<f64>,
}

#[derive(Default)]
struct State {
    pass: Pass,
    /// By the action's hash.
    recordings: HashMap<String, Arc<Recording>>,
    /// How long each action takes in a replay; `None` while recording.
    times: Option<HashMap<String, f64>>,
}

struct Simulation {
    options: Options,
    slots: Semaphore,
    cores: Semaphore,
    state: Mutex<State>,
}

impl Service for Arc<Simulation> {
    async fn answer(self, call: Call, replies: &mut Replies) -> Result<(), Status> {
        // relto asks this as it starts, long before lld has any jobs for it.
        if call.method() != "GetCapabilities" {
            self.state().pass.first_request.get_or_insert_with(Instant::now);
        }
        let answered = match call.method() {
            "Execute" => self.execute(call.decode()?, replies).await,
            _ => self.state().pass.store.answer(&call, replies),
        };
        if matches!(call.method(), "Execute" | "BatchReadBlobs" | "Read") {
            self.state().pass.last_result = Some(Instant::now());
        }
        answered
    }
}

impl Simulation {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn execute(
        &self,
        request: reapi::ExecuteRequest,
        replies: &mut Replies,
    ) -> Result<(), Status> {
        // Also in a replay, so that an input which was never uploaded is an error.
        let task = Task::load(&self.state().pass.store, &request.action_digest)?;
        let name = task.name.clone();
        replies.send(&Operation { name: name.clone(), ..Default::default() }.encode_to_vec());
        let replaying = self.state().times.is_some();
        let recording =
            if replaying { self.replay(&name).await? } else { self.record(task).await? };
        let result = Some(recording.deliver(&mut self.state().pass.store));
        let response = Any {
            type_url: "type.googleapis.com/build.bazel.remote.execution.v2.ExecuteResponse".into(),
            value: reapi::ExecuteResponse { result, ..Default::default() }.encode_to_vec(),
        };
        let result = Some(operation::Result::Response(response));
        replies.send(&Operation { name, done: true, result, metadata: None }.encode_to_vec());
        Ok(())
    }

    async fn record(&self, task: Task) -> Result<Arc<Recording>, Status> {
        let _core = self.cores.acquire().await;
        let (name, folder) = (task.name.clone(), self.options.objects.clone());
        let running = tokio::task::spawn_blocking(move || task.recall_or_run(folder.as_deref()));
        let ran = running.await.unwrap().map_err(|error| Status::internal(format!("{error:#}")))?;
        let recording = Arc::new(ran);
        self.state().recordings.insert(name, recording.clone());
        Ok(recording)
    }

    async fn replay(&self, name: &str) -> Result<Arc<Recording>, Status> {
        let recording = self.state().recordings.get(name).cloned();
        let recording = recording.ok_or_else(|| Status::failed_precondition("never recorded"))?;
        let dealt = self.state().times.as_ref().and_then(|times| times.get(name).copied());
        let _slot = self.slots.acquire().await;
        // A check of the toolchain takes what it really took, and is no part of the ideal.
        tokio::time::sleep(Duration::from_secs_f64(dealt.unwrap_or(recording.seconds))).await;
        self.state().pass.job_seconds.extend(dealt);
        Ok(recording)
    }

    fn start_replay(&self, sorted_seconds: &[f64]) {
        let mut state = self.state();
        let jobs = state.recordings.iter().filter(|(_, recording)| !recording.is_check);
        let mut jobs: Vec<_> = jobs.map(|(name, it)| (it.module_bytes, name.clone())).collect();
        jobs.sort();
        let count = jobs.len();
        let time = |rank| sorted_seconds[(2 * rank + 1) * sorted_seconds.len() / (2 * count)];
        let times = jobs.into_iter().enumerate().map(|(rank, (_, name))| (name, time(rank)));
        state.times = Some(times.collect());
        state.pass = Pass::default();
    }

    /// The ideal is a bound that no schedule can beat. The observed time runs from the link's
    /// first lookup until it has its last result, so lookups, uploads and checks all count.
    fn end_pass(&self) -> serde_json::Value {
        let pass = std::mem::take(&mut self.state().pass);
        let total = pass.job_seconds.iter().fold(0.0, |sum, seconds| sum + seconds);
        let longest = pass.job_seconds.iter().copied().fold(0.0, f64::max);
        let ideal = longest.max(total / f64::from(self.options.slots));
        let span = pass.first_request.zip(pass.last_result);
        let observed = span.map_or(0.0, |(first, last)| (last - first).as_secs_f64());
        serde_json::json!({
            "simulation": true,
            "slots": self.options.slots,
            "jobs": pass.job_seconds.len(),
            "job_seconds": total,
            "ideal_seconds": ideal,
            "observed_seconds": observed,
            "ratio": observed / ideal,
        })
    }
}

fn sorted_seconds(text: &str) -> Result<Vec<f64>> {
    let mut seconds = text.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let is_time = |&time: &f64| Duration::try_from_secs_f64(time).is_ok();
    ensure!(!seconds.is_empty() && seconds.iter().all(is_time), "expected times in seconds");
    seconds.sort_by(f64::total_cmp);
    Ok(seconds)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let seconds = (fs::read_to_string(&options.seconds).map_err(Into::into))
        .and_then(|text| sorted_seconds(&text))
        .with_context(|| options.seconds.display().to_string())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(TcpListener::bind(("127.0.0.1", options.port)))?;
    println!("grpc://{}", listener.local_addr()?);
    let simulation = Arc::new(Simulation {
        slots: Semaphore::new(options.slots.into()),
        cores: Semaphore::new(thread::available_parallelism()?.get()),
        state: Mutex::default(),
        options,
    });
    let service = simulation.clone();
    thread::spawn(move || runtime.block_on(grpc::serve(listener, service)));

    let mut lines = io::stdin().lines().map_while(Result::ok);
    if lines.next().is_some() {
        simulation.start_replay(&seconds);
        println!("replaying");
        lines.for_each(|_| println!("{}", simulation.end_pass()));
    }
    Ok(())
}
