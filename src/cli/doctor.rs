//! `relto doctor`: what relto would use, whether it works, and what to do if not.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use relto_base::digest::Digest;
use relto_bitcode::file::File;
use relto_engine::cache::Cache;
use relto_engine::cache::pruning::Amount;
use relto_lld::flavour::Flavour;
use relto_lld::locate::find_lld;
use relto_lld::toolchain::Toolchain;
use relto_lto::release::{NEWEST, OLDEST, Release};

use super::config::misspelt_variables;
use crate::link::for_cluster;
use crate::report::line::{Mode, Report};
use crate::settings::Settings;
use crate::settings::sources::Sources;

#[derive(Default)]
struct Findings {
    has_problem: bool,
}

impl Findings {
    /// Prints `describe` of the result, or the error and how to mend it.
    fn check<T>(
        &mut self,
        topic: &str,
        remedy: &str,
        result: Result<T>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        self.has_problem |= result.is_err();
        let (mark, text) = match &result {
            Ok(found) => ("ok", describe(found)),
            Err(error) => ("PROBLEM", format!("{error:#}\n{remedy}")),
        };
        let _ = writeln!(
            io::stdout(),
            "{mark:8}{topic:10}{}",
            text.trim_end().replace('\n', &format!("\n{:18}", ""))
        );
        result.ok()
    }

    fn note(&mut self, topic: &str, remedy: &str, result: Result<String>) {
        self.check(topic, remedy, result, String::clone);
    }
}

/// Returns the exit code.
pub fn run() -> i32 {
    let mut findings = Findings::default();
    let Some(settings) = findings.check(
        "settings",
        "Correct it; `relto config` lists the settings.",
        settings(),
        |_| "all understood".into(),
    ) else {
        return 1;
    };
    let toolchain = check_lld(&mut findings, &settings);
    if let Some(toolchain) = &toolchain {
        let library =
            toolchain.lld.identity.llvm().next().map(|file| file.path.display().to_string());
        findings.note("libLLVM", "", Ok(library.unwrap_or("built into lld".into())));
        let none = "none beside lld, so lld compiles every job itself, and ThinLTO jobs stay on this machine";
        findings.note(
            "clang",
            "",
            Ok(toolchain.clang().map_or(none.into(), |clang| clang.path.display().to_string())),
        );
        findings.note(
            "link",
            "Set RELTO_DISABLE=1 to link with plain lld, and report this output.",
            try_link(toolchain),
        );
    }
    findings.note(
        "cache",
        "Set RELTO_CACHE_DIR to a folder that you can write to.",
        try_cache(&settings),
    );
    match (&settings.remote, &toolchain) {
        (Some(remote), Some(toolchain)) => {
            findings.note(
                "cluster",
                "Until then, links run on this machine.",
                relto_remote::probe(remote, for_cluster(toolchain)),
            );
        }
        (Some(_), None) => {}
        (None, _) => findings.note("cluster", "", Ok("none is set".into())),
    }
    findings.has_problem.into()
}

/// Says which lld links use, and what relto does for them.
fn check_lld(findings: &mut Findings, settings: &Settings) -> Option<Toolchain> {
    let remedy = format!(
        "Install lld {OLDEST} to {NEWEST} (Debian: lld-{NEWEST}), or set RELTO_LLVM to the folder that has it."
    );
    // A link would pass over an lld that is too old for any bitcode that relto accelerates.
    let found = find_lld(settings.llvm.as_deref(), Flavour::Elf, Some(OLDEST)).and_then(|lld| {
        Toolchain::of(&lld, Flavour::Elf)
            .map_err(|error| anyhow!("{error:#}\nEvery link is passed on to it."))
    });
    let toolchain = findings.check("lld", &remedy, found, |found| {
        format!(
            "{} ({})\nA link started by clang, gcc or rustc uses the lld that the compiler would.",
            found.lld.path.display(),
            found.lld.identity.version
        )
    })?;
    findings.note("reach", "", Ok(reach(toolchain.lld.identity.major())));
    Some(toolchain)
}

/// What is accelerated on a release that is not too old.
fn reach(major: u32) -> String {
    let Some(release) = Release::of(major) else {
        return format!(
            "lld {major} is newer than this relto knows ({OLDEST} to {NEWEST}).\n\
             It gets only whole-link replay and lld's own cache keys: \
             no edit-aware key, no partitions and no remote jobs."
        );
    };
    let thin = if release.indexes_wasm {
        "ELF, COFF, MinGW, Mach-O and wasm"
    } else {
        "ELF, COFF, MinGW and Mach-O; wasm gets lld's own cache keys"
    };
    format!(
        "Whole-link replay: every flavour\n\
         ThinLTO with the edit-aware key: {thin}\n\
         Full LTO caching and partitions: ELF"
    )
}

fn settings() -> Result<Settings> {
    let sources = Sources::load()?;
    let settings = Settings::from_sources(&sources)?;
    let warnings: Vec<String> =
        sources.warnings.into_iter().chain(misspelt_variables(usize::MAX)).collect();
    ensure!(warnings.is_empty(), "{}", warnings.join("\n"));
    Ok(settings)
}

fn try_cache(settings: &Settings) -> Result<String> {
    let folder = settings.cache_folder(None).context("there is no home folder")?;
    let (cache, key) = (Cache::at(Some(folder.clone()), settings.read_only), Digest::of(b"doctor"));
    cache.put(&key, b"");
    cache.problem().map_or(Ok(()), |problem| Err(anyhow!("{problem}")))?;
    ensure!(
        settings.read_only || cache.get(&key).is_some(),
        "{} does not return what is written to it",
        folder.display()
    );
    let access = if settings.read_only { "set read-only" } else { "writable" };
    Ok(format!(
        "{}, {access}, holds {}",
        folder.display(),
        ByteSize(Amount::of(&cache.entries()).bytes)
    ))
}

/// Links a small library twice, with a cache of its own, and has it compared with plain lld's.
fn try_link(toolchain: &Toolchain) -> Result<String> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let folder = folder.path();
    if !compile_sample(toolchain, folder)? {
        return Ok("not tried: there is no clang or rustc to make bitcode with".into());
    }
    let sample = fs::read(folder.join("sample.o"))?;
    let release = File::parse(&sample).ok().and_then(|file| file.producer_major());
    if release.is_some_and(|release| release > toolchain.lld.identity.major()) {
        return Ok("not tried: there is no clang, and rustc's bitcode is too new for it".into());
    }
    let mut link = Command::new(env::current_exe()?);
    env::vars_os()
        .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"RELTO_"))
        .for_each(|(name, _)| _ = link.env_remove(name));
    let settings =
        [("CONFIG", "/dev/null"), ("CACHE_DIR", "cache"), ("REPORT", "report"), ("VERIFY", "1")];
    link.envs(settings.map(|(name, value)| (format!("RELTO_{name}"), value)))
        .env("RELTO_LLVM", toolchain.bin());
    link.args(["link", "-shared", "sample.o", "-o", "sample.so"]);
    run_in(folder, &mut link)?;
    run_in(folder, &mut link)?;
    let report: Report = serde_json::from_str(
        fs::read_to_string(folder.join("report"))?.lines().last().unwrap_or_default(),
    )?;
    match (report.mode, report.compiled) {
        (Mode::Passthrough, _) => {
            bail!("a small link was passed to plain lld: {}", report.reason.unwrap_or_default())
        }
        (_, 0) => Ok("a small link equals plain lld's, and is cached".into()),
        _ => bail!("a repeated link missed the cache"),
    }
}

/// Returns whether there is a compiler.
fn compile_sample(toolchain: &Toolchain, folder: &Path) -> Result<bool> {
    let (compiler, flags, file, source): (&OsStr, _, _, _) = match toolchain.clang() {
        Some(clang) => (
            clang.path.as_ref(),
            "-O2 -flto=thin -fPIC -c",
            "sample.c",
            "int twice(int x) { return 2 * x; }",
        ),
        None if relto_base::env::on_path("rustc".as_ref()).is_some() => {
            let source = "#![no_std] #[unsafe(no_mangle)] pub fn half(x: u32) -> u32 { x >> 1 }";
            (
                "rustc".as_ref(),
                "-O --crate-type=lib -Clinker-plugin-lto --emit=obj",
                "sample.rs",
                source,
            )
        }
        None => return Ok(false),
    };
    fs::write(folder.join(file), source)?;
    run_in(folder, Command::new(compiler).args(flags.split(' ')).args([file, "-o", "sample.o"]))
        .map(|()| true)
}

fn run_in(folder: &Path, command: &mut Command) -> Result<()> {
    let output = command
        .current_dir(folder)
        .output()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(
        output.status.success(),
        "{} failed: {}",
        command.get_program().display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
