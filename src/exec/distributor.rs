//! Hands the jobs that missed to the program named by `--thinlto-distributor`, as lld would.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use super::backend::Place;
use super::{Ledger, Source, steps};
use crate::digest::Digest;
use crate::fatal::Fatal;
use crate::job::portable::{Finished, Portable, Tool};
use crate::lld::command::CommandLine;
use crate::lld::dtlto::{self, Common, Plan};
use crate::lld::identity::Identity;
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
        let arguments =
            self.compiler[1..].iter().chain(&self.compiler_args).map(|arg| describe_argument(arg));
        [describe_compiler(&self.compiler[0])].into_iter().chain(arguments).collect()
    }

    /// The user's own arguments could do anything with a symbol's name.
    pub fn allows_late_binding(&self) -> bool {
        self.compiler_args.is_empty()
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
        let start = Instant::now();
        for step in 0..jobs.iter().map(|(_, portable)| portable.steps.len()).max().unwrap_or(0) {
            let jobs = jobs.iter().filter_map(|(_, portable)| self.job(portable, step)).collect();
            let common = Common {
                linker_output: self.output.to_string_lossy().into(),
                args: self.compiler.clone(),
                inputs: Vec::new(),
            };
            self.call(ledger, &Plan { common, jobs }, folder.path())?;
        }
        for (job, portable) in jobs {
            let outputs = portable
                .steps
                .last()
                .into_iter()
                .flat_map(|step| &step.outputs)
                .map(|path| fs::read(path).ok())
                .collect();
            let product = steps::outputs_of(Finished { outputs, ..Finished::default() });
            let problem = || {
                Fatal(format!(
                    "the distributor {} wrote no valid object for {}",
                    self.program.display(),
                    ledger.jobs[job].name
                ))
            };
            ledger.note_run(job, "distributor".into(), start);
            ledger.take_built(job, product.map_err(|_| problem())?, Source::Distributor)?;
        }
        Ok(())
    }

    fn job(&self, portable: &Portable, index: usize) -> Option<dtlto::Job> {
        let step = portable.steps.get(index)?;
        let inputs = match index.checked_sub(1) {
            Some(before) => portable.steps[before].outputs.clone(),
            None => portable.inputs.iter().map(|input| input.name.clone()).collect(),
        };
        let args = if self.compiler_args.is_empty() {
            step.args.clone()
        } else {
            [driver_form(&step.args), self.compiler_args.clone()].concat()
        };
        Some(dtlto::Job { args, inputs, outputs: step.outputs.clone() })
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

/// By its content and its libraries' if it is here, else by its name.
pub fn describe_compiler(compiler: &str) -> String {
    let path = crate::sys::folders::on_path(compiler.as_ref()).unwrap_or_default();
    let digest = Identity::of(&path, Tool::Clang).map(|identity| identity.digest()).ok();
    match (digest, Digest::of_file(&path)) {
        (Some(digest), _) => format!("compiler (content {digest})"),
        (None, Ok(digest)) => format!("compiler {compiler} (content {digest})"),
        (None, Err(_)) => format!("compiler {compiler}"),
    }
}

/// With the content of any file that it, or the part after an `=` or `@`, names.
pub fn describe_argument(arg: &str) -> String {
    let paths =
        [arg].into_iter().chain(arg.match_indices(['=', '@']).map(|(at, _)| &arg[at + 1..]));
    let digests = paths
        .map(Path::new)
        .filter(|path| path.is_file())
        .filter_map(|path| Digest::of_file(path).ok());
    digests.fold(format!("compiler argument {arg}"), |text, digest| {
        format!("{text} (content {digest})")
    })
}
