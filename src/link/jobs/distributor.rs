//! Hands the jobs that missed to the program named by `--thinlto-distributor`, as lld would.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use relto_base::os::child::{Stop, run_logged};
use relto_base::trace::{self, Activity};
use relto_engine::action::{Action, Finished, Step};
use relto_engine::action_result::{ActionResult, Check};
use relto_engine::exec::Distributor;
use relto_engine::executor::Place;
use relto_engine::ledger::{Ledger, Source};
use relto_engine::local;
use relto_lld::command::CommandLine;
use relto_lld::compiler::{Expansion, describe_argument, describe_compiler, identify_clang};
use relto_lld::dtlto::{self, Common, Plan};
use relto_lld::options::Opt;
use relto_lld::toolchain::Toolchain;

use crate::link::fatal::Fatal;

pub struct OutsideDistributor {
    program: OsString,
    args: Vec<OsString>,
    /// The compiler and its `-prepend-arg`s.
    compiler: Vec<String>,
    /// The user's own, for the compiler's driver.
    compiler_args: Vec<String>,
    output: PathBuf,
}

impl OutsideDistributor {
    pub fn of(command: &CommandLine, toolchain: &Toolchain) -> Result<Option<Self>> {
        let Some(program) = command.value(Opt::ThinltoDistributor) else { return Ok(None) };
        let own = || toolchain.clang().map(|clang| clang.path.as_os_str());
        let compiler = command
            .value(Opt::ThinltoRemoteCompiler)
            .or_else(own)
            .context("the distributor has no compiler")?;
        let text = |word: &std::ffi::OsStr| {
            word.to_str().map(String::from).context("an argument for the distributor is not UTF-8")
        };
        Ok(Some(Self {
            program: program.into(),
            args: command.values(Opt::ThinltoDistributorArg).map(Into::into).collect(),
            compiler: [compiler]
                .into_iter()
                .chain(command.values(Opt::ThinltoRemoteCompilerPrependArg))
                .map(text)
                .collect::<Result<_>>()?,
            compiler_args: command
                .values(Opt::ThinltoRemoteCompilerArg)
                .map(text)
                .collect::<Result<_>>()?,
            output: command.output().into(),
        }))
    }

    /// What keys must cover besides the link's own configuration.
    pub fn description(&self) -> Vec<String> {
        let arguments = self.compiler[1..].iter().chain(&self.compiler_args);
        // After a launcher such as `env`, the real compiler is a prepended argument.
        let programs = self.compiler.iter().map(|word| describe_compiler(word));
        let mut description: Vec<_> =
            programs.chain(arguments.map(|arg| describe_argument(arg))).collect();
        // A wrapper or a launcher is not asked: it may be meant to run only where the distributor runs it.
        let clang = || self.compiler.iter().position(|word| identify_clang(word).is_some());
        if let Some(start) = self.has_driver_options().then(clang).flatten() {
            let expansion = Expansion::of(&[&self.compiler[start..], &self.compiler_args].concat());
            description.extend(expansion.map(|expansion| expansion.description));
        }
        description
    }

    /// The user's own arguments could do anything with a symbol's name.
    pub fn allows_fix_ups(&self) -> bool {
        !self.has_driver_options()
    }

    fn has_driver_options(&self) -> bool {
        let is_option = |arg: &String| arg.starts_with(['-', '@']);
        !self.compiler_args.is_empty() || self.compiler[1..].iter().any(is_option)
    }

    fn result_of(&self, step: &Step, name: &str, check: Check) -> Result<ActionResult, Fatal> {
        let outputs = step.outputs.iter().map(|path| fs::read(path).ok()).collect();
        local::outputs_of(Finished { outputs, ..Finished::default() }, check).map_err(|_| {
            let program = self.program.display();
            Fatal(format!("the distributor {program} wrote no valid object for {name}"))
        })
    }

    /// In DTLTO a job's second input is its index, so one that has none lists `no_index`.
    fn job(&self, action: &Action, index: usize, no_index: &str) -> dtlto::Job {
        let step = &action.steps[index];
        let mut inputs = match index.checked_sub(1) {
            Some(before) => action.steps[before].outputs.clone(),
            None => action.inputs.iter().map(|input| input.name.clone()).collect(),
        };
        inputs.extend((inputs.len() == 1).then(|| no_index.into()));
        let args = if self.has_driver_options() {
            [driver_form(&step.args), self.compiler_args.clone()].concat()
        } else {
            step.args.clone()
        };
        dtlto::Job { args, inputs, outputs: step.outputs.clone() }
    }

    fn call(&self, plan: &Plan, folder: &Path) -> Result<()> {
        let path = folder.join("jobs.json");
        fs::write(&path, serde_json::to_vec(plan)?)?;
        let mut command = Command::new(&self.program);
        // In a group of its own, so that what it starts can be stopped with it.
        command.args(&self.args).arg(&path).process_group(0);
        let ran = run_logged(command, folder, &Stop::gentle());
        let (exit, diagnostics) =
            ran.map_err(|error| Fatal(format!("the distributor failed: {error:#}")))?;
        let diagnostics = String::from_utf8_lossy(&diagnostics);
        let failure = || {
            Fatal(format!(
                "the distributor {} failed ({}):\n{}",
                self.program.display(),
                exit.status,
                diagnostics.trim_end()
            ))
        };
        anyhow::ensure!(exit.status.success(), failure());
        trace::relay(diagnostics.as_bytes());
        Ok(())
    }
}

impl Distributor for OutsideDistributor {
    /// Jobs that only lld can compile are left open.
    fn run(&self, ledger: &Ledger, scratch: &Path) -> Result<()> {
        let folder = tempfile::Builder::new().prefix("distributor").tempdir_in(scratch)?;
        let root = folder.path().to_str().context("the temporary folder's name is not UTF-8")?;
        let mut jobs = Vec::new();
        for job in ledger.open_jobs() {
            match ledger.executor.action(job, Place::Distributor(&format!("{root}/{job}/")))? {
                Ok(action) => jobs.push((job, action)),
                Err(_) => trace::warn_once(
                    "distributor",
                    format!(
                        "clang cannot compile {} as lld would, so the distributor did not get it",
                        ledger.jobs[job].name
                    ),
                ),
            }
        }
        jobs.sort_by_key(|(job, _)| std::cmp::Reverse(ledger.jobs[*job].size));
        jobs.iter().try_for_each(|(_, action)| local::lay_out(action, folder.path()))?;
        let no_index = format!("{root}/no-index.bc");
        fs::write(&no_index, [])?;
        let mut activities: Vec<_> = jobs.iter().map(|_| Activity::begin("distributor")).collect();
        for step in 0..jobs.iter().map(|(_, action)| action.steps.len()).max().unwrap_or(0) {
            let all = jobs.iter().zip(&mut activities);
            let due: Vec<_> = all.filter(|((_, action), _)| step < action.steps.len()).collect();
            let common = Common {
                linker_output: self.output.to_string_lossy().into(),
                args: self.compiler.clone(),
                inputs: Vec::new(),
            };
            let listed =
                due.iter().map(|((_, action), _)| self.job(action, step, &no_index)).collect();
            self.call(&Plan { common, jobs: listed }, folder.path())?;
            for ((job, action), activity) in due {
                // Every step is checked: clang would compile an empty module to a valid object.
                let result =
                    self.result_of(&action.steps[step], &ledger.jobs[*job].name, ledger.check)?;
                if step + 1 == action.steps.len() {
                    activity.end(&ledger.jobs[*job].name);
                    ledger.take_built(*job, result, Source::Distributor)?;
                }
            }
        }
        Ok(())
    }
}

/// The same `-cc1` command through the driver, which the user's arguments are meant for.
fn driver_form(cc1: &[String]) -> Vec<String> {
    let mut args = vec!["-c".into(), "-Wno-unused-command-line-argument".into()];
    let mut rest = cc1.iter().skip(1).cloned();
    while let Some(arg) = rest.next() {
        match arg.as_str() {
            "-triple" => args.extend(rest.next().map(|triple| format!("--target={triple}"))),
            "-mrelocation-model" => args.extend(
                rest.next().map(|model| if model == "pic" { "-fPIC" } else { "-fno-pic" }.into()),
            ),
            "-o" => args.extend([arg].into_iter().chain(rest.next())),
            "-x" => args.extend([arg].into_iter().chain(rest.by_ref().take(2))),
            _ if arg.starts_with("-O") || arg.starts_with("-fthinlto-index=") => args.push(arg),
            _ => args.extend(["-Xclang".into(), arg]),
        }
    }
    args
}
