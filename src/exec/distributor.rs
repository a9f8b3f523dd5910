//! Hands the jobs that missed to the program named by `--thinlto-distributor`, as lld would.

pub mod compiler;

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use self::compiler::{Expansion, describe_argument, describe_compiler, identify_clang};
use super::backend::Place;
use super::{Ledger, Source, steps};
use crate::fatal::Fatal;
use crate::job::portable::{Finished, Portable, Step};
use crate::job::product::Product;
use crate::lld::command::CommandLine;
use crate::lld::dtlto::{self, Common, Plan};
use crate::lld::toolchain::Toolchain;
use crate::sys::child::Stop;

pub struct Distributor {
    program: OsString,
    args: Vec<OsString>,
    /// The compiler and its `-prepend-arg`s.
    compiler: Vec<String>,
    /// The user's own, for the compiler's driver.
    compiler_args: Vec<String>,
    output: PathBuf,
}

impl Distributor {
    pub fn of(command: &CommandLine, toolchain: &Toolchain) -> Result<Option<Self>> {
        let Some(program) = command.value("thinlto-distributor") else { return Ok(None) };
        let own = || toolchain.clang().map(|clang| clang.path.as_os_str());
        let compiler = command
            .value("thinlto-remote-compiler")
            .or_else(own)
            .context("the distributor has no compiler")?;
        let text = |word: &std::ffi::OsStr| {
            word.to_str().map(String::from).context("an argument for the distributor is not UTF-8")
        };
        Ok(Some(Self {
            program: program.into(),
            args: command.values("thinlto-distributor-arg").map(Into::into).collect(),
            compiler: [compiler]
                .into_iter()
                .chain(command.values("thinlto-remote-compiler-prepend-arg"))
                .map(text)
                .collect::<Result<_>>()?,
            compiler_args: command
                .values("thinlto-remote-compiler-arg")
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
        // A wrapper is not asked: it may be meant to run only where the distributor runs it.
        if self.has_driver_options() && identify_clang(&self.compiler[0]).is_some() {
            let expansion = Expansion::of(&[&self.compiler[..], &self.compiler_args].concat());
            description.extend(expansion.map(|expansion| expansion.description));
        }
        description
    }

    /// The user's own arguments could do anything with a symbol's name.
    pub fn allows_late_binding(&self) -> bool {
        !self.has_driver_options()
    }

    fn has_driver_options(&self) -> bool {
        let is_option = |arg: &String| arg.starts_with(['-', '@']);
        !self.compiler_args.is_empty() || self.compiler[1..].iter().any(is_option)
    }

    /// Jobs that only lld can compile are left open.
    pub(super) fn run(&self, ledger: &Ledger) -> Result<()> {
        let folder =
            tempfile::Builder::new().prefix("distributor").tempdir_in(ledger.means.scratch)?;
        let root = folder.path().to_str().context("the temporary folder's name is not UTF-8")?;
        let mut jobs = Vec::new();
        for job in ledger.open_jobs() {
            match ledger.backend.portable(job, Place::Distributor(&format!("{root}/{job}/")))? {
                Some(portable) => jobs.push((job, portable)),
                None => ledger.means.timeline.warn_once(
                    "distributor",
                    format!(
                        "clang cannot compile {} as lld would, so the distributor did not get it",
                        ledger.jobs[job].name
                    ),
                ),
            }
        }
        jobs.sort_by_key(|(job, _)| std::cmp::Reverse(ledger.jobs[*job].size));
        jobs.iter().try_for_each(|(_, portable)| steps::lay_out(portable, folder.path()))?;
        let no_index = format!("{root}/no-index.bc");
        fs::write(&no_index, [])?;
        let start = Instant::now();
        for step in 0..jobs.iter().map(|(_, portable)| portable.steps.len()).max().unwrap_or(0) {
            let due = || jobs.iter().filter(|(_, portable)| step < portable.steps.len());
            let common = Common {
                linker_output: self.output.to_string_lossy().into(),
                args: self.compiler.clone(),
                inputs: Vec::new(),
            };
            let listed = due().map(|(_, portable)| self.job(portable, step, &no_index)).collect();
            self.call(ledger, &Plan { common, jobs: listed }, folder.path())?;
            for (job, portable) in due() {
                // Every step is checked: clang would compile an empty module to a valid object.
                let product = self.product_of(&portable.steps[step], &ledger.jobs[*job].name)?;
                if step + 1 == portable.steps.len() {
                    ledger.note_run(*job, "distributor".into(), start);
                    ledger.take_built(*job, product, Source::Distributor)?;
                }
            }
        }
        Ok(())
    }

    fn product_of(&self, step: &Step, name: &str) -> Result<Product, Fatal> {
        let outputs = step.outputs.iter().map(|path| fs::read(path).ok()).collect();
        steps::outputs_of(Finished { outputs, ..Finished::default() }).map_err(|_| {
            let program = self.program.display();
            Fatal(format!("the distributor {program} wrote no valid object for {name}"))
        })
    }

    /// In DTLTO a job's second input is its index, so one that has none lists `no_index`.
    fn job(&self, portable: &Portable, index: usize, no_index: &str) -> dtlto::Job {
        let step = &portable.steps[index];
        let mut inputs = match index.checked_sub(1) {
            Some(before) => portable.steps[before].outputs.clone(),
            None => portable.inputs.iter().map(|input| input.name.clone()).collect(),
        };
        inputs.extend((inputs.len() == 1).then(|| no_index.into()));
        let args = if self.has_driver_options() {
            [driver_form(&step.args), self.compiler_args.clone()].concat()
        } else {
            step.args.clone()
        };
        dtlto::Job { args, inputs, outputs: step.outputs.clone() }
    }

    fn call(&self, ledger: &Ledger, plan: &Plan, folder: &Path) -> Result<()> {
        let path = folder.join("jobs.json");
        fs::write(&path, serde_json::to_vec(plan)?)?;
        let mut command = Command::new(&self.program);
        // In a group of its own, so that what it starts can be stopped with it.
        command.args(&self.args).arg(&path).process_group(0);
        let ran = steps::run_logged(command, folder, &Stop::gentle());
        let (exit, printed) =
            ran.map_err(|error| Fatal(format!("the distributor failed: {error:#}")))?;
        let printed = String::from_utf8_lossy(&printed);
        let failure = || {
            Fatal(format!(
                "the distributor {} failed ({}):\n{}",
                self.program.display(),
                exit.status,
                printed.trim_end()
            ))
        };
        anyhow::ensure!(exit.status.success(), failure());
        ledger.means.timeline.relay(printed.as_bytes());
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
