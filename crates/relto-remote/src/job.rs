//! Runs a job on the cluster, one action for each step.

use std::sync::Arc;

use backon::Retryable;
use relto_engine::action::{Action, Finished, Step};

use super::action::{EncodedAction, Folder, WORK_FOLDER};
use super::client::Client;
use super::download::Named;
use super::fault::{Fault, Result};
use super::operation::Ran;
use super::trees::Tree;

impl Client {
    /// `None` if the job must run elsewhere.
    pub async fn run_job(self: &Arc<Self>, job: &Action) -> Option<Finished> {
        self.connection.offer().await.ok()?.execution.then_some(())?;
        let result = tokio::select! {
            biased;
            () = self.executing.shut.raised() => return None,
            result = self.with_retries(|again| self.run_steps(job, again)) => result,
        };
        self.executing.record(&result);
        result.inspect_err(|fault| self.session.health.warn(fault)).ok()
    }

    /// Repeats work that a lost worker or a lost blob may have spoilt. `attempt` is told whether
    /// it is a repeat, and must then trust nothing that the server was thought to hold.
    pub async fn with_retries<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn(bool) -> F,
    ) -> Result<T> {
        let mut is_repeat = false;
        let attempts = (|| attempt(std::mem::replace(&mut is_repeat, true)))
            .retry(self.session.back_off())
            .adjust(|fault, planned| self.session.wait_after(fault, planned))
            .when(|fault| !fault.is_settled());
        attempts.await.map_err(Fault::settled)
    }

    pub async fn upload_action(&self, action: &EncodedAction, again: bool) -> Result<()> {
        if again {
            self.uploader.doubt(&action.blobs);
        }
        self.uploader.ensure(&action.blobs).await
    }

    pub async fn fetch_all(&self, blobs: Vec<Named>) -> Result<Vec<Vec<u8>>> {
        self.downloader.fetch(blobs).await.into_iter().collect()
    }

    async fn run_steps(self: &Arc<Self>, job: &Action, again: bool) -> Result<Finished> {
        let mut finished = Finished::default();
        let (mut diagnostics, mut outputs) = (Vec::new(), Vec::new());
        // Earlier outputs become later inputs without leaving the server.
        let mut carried = Vec::new();
        let tree = job.shared.as_ref().map(|inputs| self.trees.of(inputs)).transpose()?;
        for (index, step) in job.steps.iter().enumerate() {
            let action = self.action_for(job, tree.as_deref(), step, &carried)?;
            let mut ran = match self.cached_step(step, &action, again).await {
                Some(ran) => ran,
                None => self.run_step(step, &action, tree.as_deref(), again).await?,
            };
            finished.exit_code = ran.exit_code;
            finished.seconds += ran.seconds;
            diagnostics.append(&mut ran.diagnostics);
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
        let wanted = outputs.into_iter().flatten().chain(diagnostics).collect();
        let mut contents = self.fetch_all(wanted).await?.into_iter();
        finished.outputs = present.iter().map(|it| it.then(|| contents.next()).flatten()).collect();
        finished.diagnostics = contents.flatten().collect();
        Ok(finished)
    }

    fn action_for(
        &self,
        job: &Action,
        tree: Option<&Tree>,
        step: &Step,
        carried: &[(&str, Named)],
    ) -> Result<EncodedAction> {
        let mut spec = self.workers.spec_for(step.tool, &self.session.settings)?;
        spec.arguments.extend_from_slice(&step.args);
        spec.outputs.clone_from(&step.outputs);
        let work: &mut Folder = spec.root.folder(WORK_FOLDER);
        tree.inspect(|tree| work.clone_from(&tree.folder));
        work.add_inputs(&job.inputs, &mut spec.blobs)?;
        for (path, file) in carried {
            work.add_file(path, file.id, false)?;
        }
        spec.encode()
    }

    /// Buildbarn's `Execute` does not look in the action cache. Nor does this, for a repeat.
    async fn cached_step(&self, step: &Step, action: &EncodedAction, again: bool) -> Option<Ran> {
        (!again).then_some(())?;
        let ran = Ran::from_result(self.cached_result(action.id).await.ok()?, true, 0.0).ok()?;
        (ran.exit_code == 0 && !lacks_first_output(step, &ran)).then_some(ran)
    }

    async fn run_step(
        self: &Arc<Self>,
        step: &Step,
        action: &EncodedAction,
        tree: Option<&Tree>,
        again: bool,
    ) -> Result<Ran> {
        let shared = async {
            match tree {
                Some(tree) => tree.upload(&self.uploader, again).await,
                None => Ok(()),
            }
        };
        // Nothing runs before the check passes, or the server would cache a stranger's output
        // under our toolchain's name.
        tokio::try_join!(
            self.check_toolchain(step.tool),
            self.upload_action(action, again),
            shared
        )?;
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
            let (tool, code) = (step.tool.0, ran.exit_code);
            let cause = format_args!("{tool} died on a worker with exit code {code}");
            return Err(Fault::local(cause));
        }
        Ok(ran)
    }
}

fn lacks_first_output(step: &Step, ran: &Ran) -> bool {
    step.outputs.first().is_some_and(|path| !ran.has_content(path))
}
