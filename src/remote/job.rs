//! Runs a portable job on the cluster, one action for each step.

use std::sync::Arc;

use super::action::{Action, Folder, WORK_FOLDER};
use super::blob::Blob;
use super::client::Client;
use super::connection::back_off;
use super::download::Named;
use super::fault::{Fault, Result};
use super::operation::Ran;
use crate::job::portable::{Finished, Portable, Step};
use crate::settings::remote::Execution;

impl Client {
    /// `None` if the job must run elsewhere.
    pub async fn run_job(self: &Arc<Self>, job: &Portable) -> Option<Finished> {
        let connection = &self.connection;
        if !connection.offer().await.ok()?.execution {
            if connection.settings.execution == Execution::Remote {
                connection.health.warn(&Fault::local("the server offers a cache but no execution"));
            }
            return None;
        }
        let result = tokio::select! {
            biased;
            () = self.executing.shut.raised() => return None,
            result = self.with_retries(|again| self.run_steps(job, again)) => result,
        };
        self.executing.record(&result);
        result.inspect_err(|fault| connection.health.warn(fault)).ok()
    }

    /// Repeats work that a lost worker or a lost blob may have spoilt. `attempt` is told whether
    /// it is a repeat, and must then trust nothing that the server was thought to hold.
    pub async fn with_retries<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn(bool) -> F,
    ) -> Result<T> {
        let mut retries = 0;
        loop {
            match attempt(retries > 0).await {
                Err(fault) if !fault.is_settled() && retries < self.connection.settings.retries => {
                    back_off(retries).await;
                    retries += 1;
                }
                result => return result.map_err(Fault::settled),
            }
        }
    }

    pub async fn upload_action(&self, action: &Action, again: bool) -> Result<()> {
        if again {
            self.uploader.doubt(&action.blobs);
        }
        self.uploader.ensure(&action.blobs).await
    }

    pub async fn fetch_all(&self, blobs: Vec<Named>) -> Result<Vec<Vec<u8>>> {
        self.downloader.fetch(blobs).await.into_iter().collect()
    }

    async fn run_steps(self: &Arc<Self>, job: &Portable, again: bool) -> Result<Finished> {
        let mut finished = Finished::default();
        let (mut printed, mut outputs) = (Vec::new(), Vec::new());
        // Earlier outputs become later inputs without leaving the server.
        let mut carried = Vec::new();
        for (index, step) in job.steps.iter().enumerate() {
            let action = self.action_for(job, step, &carried)?;
            let mut ran = self.run_step(step, &action, again).await?;
            finished.exit_code = ran.exit_code;
            finished.seconds += ran.seconds;
            printed.append(&mut ran.printed);
            let failed = ran.exit_code != 0 || lacks_first_output(step, &ran);
            let written = step.outputs.iter().map(|path| ran.take_output(path));
            let written = written.collect::<Result<Vec<_>>>()?;
            if index + 1 == job.steps.len() {
                outputs = written;
            } else if failed {
                let last = &job.steps[job.steps.len() - 1];
                outputs.resize_with(last.outputs.len(), || None);
                break;
            } else {
                let named = step.outputs.iter().zip(written);
                carried.extend(named.filter_map(|(path, file)| Some((path.as_str(), file?))));
            }
        }
        let present: Vec<_> = outputs.iter().map(Option::is_some).collect();
        let wanted = outputs.into_iter().flatten().chain(printed).collect();
        let mut contents = self.fetch_all(wanted).await?.into_iter();
        finished.outputs = present.iter().map(|it| it.then(|| contents.next()).flatten()).collect();
        finished.printed = contents.flatten().collect();
        Ok(finished)
    }

    fn action_for(&self, job: &Portable, step: &Step, carried: &[(&str, Named)]) -> Result<Action> {
        let mut spec = self.workers.spec_for(step.tool, &self.connection.settings)?;
        spec.arguments.extend_from_slice(&step.args);
        spec.outputs.clone_from(&step.outputs);
        let work: &mut Folder = spec.root.folder(WORK_FOLDER);
        for input in &job.inputs {
            let blob = Blob::from_input(input);
            work.add_file(&input.name, blob.id, false)?;
            spec.blobs.push(blob);
        }
        for (path, file) in carried {
            work.add_file(path, file.id, false)?;
        }
        spec.encode()
    }

    async fn run_step(self: &Arc<Self>, step: &Step, action: &Action, again: bool) -> Result<Ran> {
        // Nothing runs before the check passes, or the server would cache a stranger's output
        // under our toolchain's name.
        tokio::try_join!(self.check_toolchain(step.tool), self.upload_action(action, again))?;
        let mut ran = self.run_action(action, again).await?;
        // clang exits 0 with an empty object when an import is unreadable, and servers cache that.
        if ran.cached && ran.exit_code == 0 && lacks_first_output(step, &ran) {
            ran = self.run_action(action, true).await?;
        }
        if !ran.cached {
            self.check_newcomer(step.tool, &ran.worker).await?;
        }
        // A tool that could not start or was killed says nothing about the job.
        if !(0..126).contains(&ran.exit_code) {
            let (tool, code) = (step.tool.file_name(), ran.exit_code);
            let cause = format_args!("{tool} died on a worker with exit code {code}");
            return Err(Fault::local(cause));
        }
        Ok(ran)
    }
}

fn lacks_first_output(step: &Step, ran: &Ran) -> bool {
    step.outputs.first().is_some_and(|path| !ran.has_content(path))
}
