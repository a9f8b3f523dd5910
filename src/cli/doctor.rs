//! `relto doctor`: what relto would use, whether it works, and what to do if not.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use relto_base::digest::Digest;
use relto_engine::cache::Cache;
use relto_engine::cache::pruning::Amount;
use relto_lld::flavour::Flavour;
use relto_lld::locate::find_lld;
use relto_lld::toolchain::Toolchain;
use relto_lto::release::{NEWEST, OLDEST, Release};

use super::config::misspelt_variables;
use super::stats::counters_of;
use super::trial::Compiler;
use crate::link::{for_cluster, journal_cache};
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
        let none = "none beside lld, so lld compiles every job itself";
        findings.note(
            "clang",
            "",
            Ok(toolchain.clang().map_or(none.into(), |clang| clang.path.display().to_string())),
        );
    }
    try_compilers(&mut findings, &settings, toolchain.as_ref());
    findings.note("links", "Mend that, and run `relto cache stats --zero`.", look_back(&settings));
    findings.note(
        "cache",
        "Set RELTO_CACHE_DIR to a folder that you can write to.",
        try_cache(&settings),
    );
    match (&settings.remote, &toolchain) {
        (Some(remote), Some(toolchain)) => {
            findings.note(
                if remote.is_storage() { "storage" } else { "cluster" },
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
    ensure!(!settings.disable, "`disable` is on, so every link goes to plain lld");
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

/// A rustc that relto cannot serve is no problem for someone who has not asked for it.
fn try_compilers(findings: &mut Findings, settings: &Settings, toolchain: Option<&Toolchain>) {
    let (c, rust) = (Compiler::of_c(toolchain), Compiler::of_rust());
    let named = |compiler: &Compiler, result: Result<String>| {
        result.map(|text| format!("{}: {text}", compiler.name())).context(compiler.name())
    };
    if let Some(c) = &c {
        let remedy = format!("Set CC to a clang of LLVM {OLDEST} to {NEWEST} that has its lld.");
        findings.note("C, C++", &remedy, named(c, c.try_c(settings)));
    }
    match rust.as_ref().map(|rust| named(rust, rust.try_rust(settings))) {
        Some(Err(error)) if c.is_some() && !Path::new("Cargo.toml").exists() => {
            findings.note("Rust", "", Ok(format!("not needed here, and would not work: {error:#}")))
        }
        Some(result) => findings.note("Rust", "Until then, rustc does its own LTO.", result),
        None if c.is_some() => {}
        None => {
            let none = anyhow!("there is no clang or rustc to make bitcode with");
            findings.note("compiler", "Install one, or set CC.", Err(none))
        }
    }
}

/// What the user's own links have met, which no sample can show.
fn look_back(settings: &Settings) -> Result<String> {
    let counters = counters_of(&journal_cache(settings));
    let (accelerated, lost) = (counters.accelerated(), counters.lost());
    ensure!(
        lost == 0 || accelerated > 0,
        "every link with bitcode went to plain lld, the last of {lost} because {}",
        counters.last_reason.unwrap_or_default()
    );
    Ok(format!("{accelerated} accelerated so far, and {lost} with bitcode passed to plain lld"))
}
