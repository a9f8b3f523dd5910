//! `relto doctor`'s small builds, with the compilers that a real one would use.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use relto_base::env::{on_path, variable};
use relto_lld::toolchain::Toolchain;

use super::run::redirect;
use crate::report::counters::{self, Counters};
use crate::settings::Settings;

/// A compiler's command, which may start with a launcher such as ccache.
pub struct Compiler(Vec<OsString>);

impl Compiler {
    /// `CC`'s, else a clang.
    pub fn of_c(toolchain: Option<&Toolchain>) -> Option<Self> {
        let words = variable("CC").map(|text| {
            text.to_string_lossy().split_whitespace().map(OsString::from).collect::<Vec<_>>()
        });
        let clang = || on_path("clang".as_ref()).or_else(|| Some(toolchain?.clang()?.path.clone()));
        words.filter(|words| !words.is_empty()).or_else(|| Some(vec![clang()?.into()])).map(Self)
    }

    pub fn of_rust() -> Option<Self> {
        let named = variable("RUSTC").unwrap_or("rustc".into());
        on_path(named.as_ref()).map(|path| Self(vec![path.into()]))
    }

    pub fn name(&self) -> String {
        self.0.join(" ".as_ref()).display().to_string()
    }

    pub fn try_c(&self, settings: &Settings) -> Result<String> {
        let trial = Trial::new(settings, "sample.c", "int twice(int x) { return 2 * x; }")?;
        // gcc has no `-flto=thin`, and its link will tell of the cause.
        let version = trial.run(self.command().arg("--version"))?;
        let lto = if version.contains("clang") { "-flto=thin" } else { "-flto" };
        trial.run(self.command().args([lto, "-O2", "-fPIC", "-c", "sample.c"]))?;
        let flags = [lto, "-fuse-ld=lld", "-shared", "-nostdlib", "sample.o", "-o", "sample.so"];
        trial.link_twice(self.command().args(flags))
    }

    pub fn try_rust(&self, settings: &Settings) -> Result<String> {
        let trial = Trial::new(settings, "sample.rs", "fn main() {}")?;
        let mut wrapped = Command::new(super::cargo::wrapper(settings)?);
        trial.link_twice(wrapped.args(&self.0).args(["-O", "-Clto=thin", "sample.rs"]))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]);
        command
    }
}

struct Trial<'a> {
    folder: tempfile::TempDir,
    settings: &'a Settings,
}

impl<'a> Trial<'a> {
    fn new(settings: &'a Settings, name: &str, source: &str) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        fs::write(folder.path().join(name), source)?;
        Ok(Self { folder, settings })
    }

    /// As under `relto run`, with a cache of its own, and compared with plain lld.
    fn link_twice(&self, link: &mut Command) -> Result<String> {
        let (folder, tally) = (self.folder.path(), self.folder.path().join("counters"));
        let names = env::vars_os().map(|(name, _)| name);
        let is_setting = |name: &OsString| name.as_encoded_bytes().starts_with(b"RELTO_");
        names.filter(is_setting).for_each(|name| _ = link.env_remove(name));
        redirect(link, &Settings { report: None, trace: None, ..self.settings.clone() })?;
        link.env("RELTO_CONFIG", "/dev/null").env("RELTO_CACHE_DIR", folder.join("cache"));
        link.env("RELTO_VERIFY", "1").env("RELTO_EAGER", "1").env(counters::OF_RUN, &tally);
        if let Some(llvm) = &self.settings.llvm {
            link.env("RELTO_LLVM", std::path::absolute(llvm)?);
        }
        self.link(link, &tally)?;
        ensure!(self.link(link, &tally)?.compiled == 0, "a repeated link missed the cache");
        Ok("a small link equals plain lld's, and is cached".into())
    }

    fn link(&self, link: &mut Command, tally: &Path) -> Result<Counters> {
        fs::write(tally, "")?;
        let (ran, counters) = (self.run(link), Counters::load(tally));
        match counters.last_reason {
            Some(reason) => bail!("its links are not accelerated: {reason}"),
            None if counters.accelerated() > 0 => ran.map(|_| counters),
            None => ran.and_then(|_| bail!("no link with bitcode reaches relto")),
        }
    }

    /// Returns what it printed.
    fn run(&self, command: &mut Command) -> Result<String> {
        let output = command.current_dir(&self.folder).output();
        let program = command.get_program().display();
        let output = output.with_context(|| format!("cannot run {program}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{program} failed: {}", complaint.trim());
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
