//! Runs each `case_*` function of each script in `tests/cases` as a test.
//!
//! A case gets an empty folder, an empty cache and the helpers of `tests/support/cases.sh`. Slow
//! tests are marked as ignored, and `scripts/test --all` runs them too.

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// A case that hangs fails.
const SECONDS_ALLOWED: &str = "600";

/// These also run without `RELTO_EAGER`: the first always, and the others among the slow tests.
const LINK_GROUPS: &[&str] = &[
    "thin",
    "inputs",
    "keys",
    "back_ends",
    "gpu",
    "full",
    "full_keys",
    "flavours",
    "flavour_keys",
    "releases",
    "stand_in",
    "fall_back",
];

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for script in fs::read_dir(Path::new(ROOT).join("tests/cases")).unwrap() {
        let script = script.unwrap().path();
        let group = script.file_stem().unwrap().to_str().unwrap();
        for line in fs::read_to_string(&script).unwrap().lines() {
            if let Some((name, _)) =
                line.strip_prefix("case_").and_then(|rest| rest.split_once("()"))
            {
                let trial = |prefix: &str, is_eager: bool| {
                    let (script, function) = (script.clone(), format!("case_{name}"));
                    Trial::test(format!("{prefix}{group}::{name}"), move || {
                        run(&script, &function, is_eager)
                    })
                };
                let is_slow = group.starts_with("slow_") || name.starts_with("slow_");
                trials.push(trial("", true).with_ignored_flag(is_slow));
                if LINK_GROUPS.contains(&group) {
                    trials.push(
                        trial("as_users::", false).with_ignored_flag(group != LINK_GROUPS[0]),
                    );
                }
            }
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn run(script: &Path, function: &str, is_eager: bool) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let log = fs::File::create(folder.path().join("log"))?;
    let mut command = Command::new("timeout");
    command
        .args([SECONDS_ALLOWED, "bash", &format!("{ROOT}/tests/support/cases.sh")])
        .arg(script)
        .arg(function);
    // The settings, and the jobserver, of whoever runs the tests must not reach them.
    for (name, _) in env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("RELTO_") && name != "RELTO_LLVM"
            || name.ends_with("MAKEFLAGS")
            || name == "MFLAGS"
        {
            command.env_remove(&*name);
        }
    }
    command.env("AS_USERS_LINK", if is_eager { "" } else { "1" });
    command.env("UNDER_TEST", env!("CARGO_BIN_EXE_relto")).current_dir(folder.path());
    if command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).status()?.success() {
        return Ok(());
    }
    let printed = String::from_utf8_lossy(&fs::read(folder.path().join("log"))?).into_owned();
    Err(format!("{printed}(its files are kept in {})", folder.keep().display()).into())
}
