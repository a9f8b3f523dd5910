//! One run of one action: starts it, and follows it to its end.
//!
//! One that is abandoned is not cancelled. Servers merge equal operations, so that could end another
//! client's job, and they see that the stream is gone.

use backon::BackoffBuilder;
use bazel_remote_apis::google::longrunning::operation;
use bazel_remote_apis::google::protobuf::Timestamp;
use prost::Message;
use tokio::time::{Instant, timeout};
use tonic::Code;

use super::action::EncodedAction;
use super::blob::BlobId;
use super::client::Client;
use super::connection::{Call, Connection, LARGEST_MESSAGE};
use super::download::Named;
use super::fault::{Fault, Result};
use super::reapi;
use super::reapi::execution_client::ExecutionClient;

/// What a command left on the server.
pub struct Ran {
    pub exit_code: i32,
    pub cached: bool,
    /// The server's name for the machine, which may be empty.
    pub worker: String,
    pub seconds: f64,
    /// Standard output, then standard error.
    pub diagnostics: Vec<Named>,
    files: Vec<reapi::OutputFile>,
}

impl Ran {
    pub fn has_content(&self, path: &str) -> bool {
        let digest = self.files.iter().find(|file| file.path == path).map(|file| &file.digest);
        matches!(digest, Some(Some(digest)) if digest.size_bytes > 0)
    }

    pub fn take_output(&mut self, path: &str) -> Result<Option<Named>> {
        let index = self.files.iter().position(|file| file.path == path);
        index.map(|index| Named::output(self.files.swap_remove(index))).transpose()
    }

    fn from_operation(result: operation::Result, waited: f64) -> Result<Self> {
        let response = match result {
            operation::Result::Response(any) => reapi::ExecuteResponse::decode(&any.value[..])
                .map_err(|_| Fault::bad_answer("the server sent a malformed result"))?,
            operation::Result::Error(status) => {
                reapi::ExecuteResponse { status: Some(status), ..Default::default() }
            }
        };
        // A dead runner shows only here: its exit code is 0.
        Fault::check(response.status).map_err(|fault| match fault.code {
            // It would take as long again.
            Code::DeadlineExceeded => fault.settled(),
            _ => fault,
        })?;
        Self::from_result(response.result.ok_or_else(no_result)?, response.cached_result, waited)
    }

    pub fn from_result(result: reapi::ActionResult, cached: bool, waited: f64) -> Result<Self> {
        let metadata = result.execution_metadata.unwrap_or_default();
        let time = |at: Option<Timestamp>| at.map(|at| at.seconds as f64 + at.nanos as f64 / 1e9);
        let span = time(metadata.execution_start_timestamp)
            .zip(time(metadata.execution_completed_timestamp));
        Ok(Self {
            exit_code: result.exit_code,
            cached,
            worker: metadata.worker,
            seconds: span.map_or(waited, |(start, end)| (end - start).max(0.0)),
            diagnostics: vec![
                Named::diagnostics(result.stdout_digest, result.stdout_raw)?,
                Named::diagnostics(result.stderr_digest, result.stderr_raw)?,
            ],
            files: result.output_files,
        })
    }
}

fn no_result() -> Fault {
    Fault::bad_answer("an action ended with no result")
}

impl Client {
    /// Runs an action whose blobs the server has. `fresh` bypasses the server's action cache.
    pub async fn run_action(&self, action: &EncodedAction, fresh: bool) -> Result<Ran> {
        let (start, limit) = (Instant::now(), self.session.settings.job_timeout);
        let mut operation = Operation { connection: &self.connection, name: None };
        let following = async {
            timeout(limit, operation.follow(action.id, fresh)).await.unwrap_or_else(|_| {
                Err(Fault::local(format_args!("no result within remote_job_timeout ({limit:?})")))
            })
        };
        (self.session.health.guard(following).await)
            .and_then(|result| Ran::from_operation(result, start.elapsed().as_secs_f64()))
            .map_err(|fault| fault.during("executing"))
    }
}

struct Operation<'a> {
    connection: &'a Connection,
    /// Set while the server is known to be working on it.
    name: Option<String>,
}

impl Operation<'_> {
    /// Proxies cut long streams, so a broken one is rejoined before the work is given up for lost.
    async fn follow(&mut self, action: BlobId, fresh: bool) -> Result<operation::Result> {
        let (connection, session) = (self.connection, &self.connection.session);
        let mut waits = session.back_off().build();
        loop {
            let call = connection.execution_call().await?;
            let opened = Instant::now();
            let fault = match self.listen(&call, action, fresh).await {
                Ok(result) => return Ok(result),
                Err(fault) => fault,
            };
            if opened.elapsed() > session.settings.timeout {
                waits = session.back_off().build();
            }
            let may_go_on = (self.name.is_some() && fault.is_transient())
                || session.renewed_credentials(&fault, &call.attempt.headers).await;
            let Some(wait) = session.wait_after(&fault, waits.next()).filter(|_| may_go_on) else {
                // A server that cannot rejoin an operation can still start another.
                let rejoining = self.name.is_some() && fault.code == Code::Unimplemented;
                return Err(if rejoining { Fault::new(Code::Aborted, fault) } else { fault });
            };
            tokio::time::sleep(wait).await;
        }
    }

    async fn listen(
        &mut self,
        call: &Call,
        action: BlobId,
        fresh: bool,
    ) -> Result<operation::Result> {
        let mut service =
            ExecutionClient::new(call.channel()).max_decoding_message_size(LARGEST_MESSAGE);
        let response = match self.name.clone() {
            Some(name) => {
                let request = reapi::WaitExecutionRequest { name };
                service.wait_execution(call.request_about(action, request)).await?
            }
            None => {
                let request = reapi::ExecuteRequest {
                    instance_name: self.connection.instance(),
                    action_digest: Some(action.to_wire()),
                    skip_cache_lookup: fresh,
                    inline_stdout: true,
                    inline_stderr: true,
                    ..Default::default()
                };
                service.execute(call.request_about(action, request)).await?
            }
        };
        let mut updates = response.into_inner();
        while let Some(update) = updates.message().await? {
            if update.done {
                self.name = None;
                self.connection.session.health.progress.mark();
                // Dropping an open stream resets it, and servers ration resets.
                let limit = self.connection.session.settings.timeout;
                tokio::spawn(async move { timeout(limit, updates.message()).await.is_ok() });
                return update.result.ok_or_else(no_result);
            }
            if !update.name.is_empty() {
                self.name = Some(update.name);
            }
        }
        Err(Fault::new(Code::Aborted, "the server hung up before the action ended"))
    }
}
