//! Asks the user's lld for its pipeline, and decides whether partitions run the tail of it.

use std::ffi::OsString;
use std::fs;

use anyhow::{Context, Result, anyhow, ensure};
use relto_base::digest::Hasher;
use relto_base::os::child::{Stop, run_apart};
use relto_base::os::log::Printed;
use relto_base::paths::joined;
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_bitcode::probe;
use relto_lld::stubs::Resolution;
use relto_lto::pipeline::{self, Cut};
use relto_lto::release::Release;

use crate::link::context::Link;
use crate::link::jobs::log::JobLog;
use crate::link::partitions::CannotSplit;

/// The link is then done again, with all of the optimiser on the whole program.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WithoutTail(pub String);

/// With `None`, `log` says why.
pub fn choose(link: Link, resolution: &Resolution, log: &mut JobLog) -> Result<Option<Cut>> {
    let release = link.linker.toolchain.release.unwrap_or(Release::LATEST);
    let check = || {
        link.tail_off.map_or(Ok(()), |reason| Err(anyhow!("{reason}")))?;
        ensure!(link.exec.distributor.is_none(), "an outside distributor cannot be given passes");
        pipeline::check(link.config, release, &resolution.traits)
    };
    let cut = match check() {
        Ok(()) => match text(link, release, resolution, log).context(CannotSplit)?.as_str() {
            "" => Err(anyhow!("lld's passes are not the usual ones of release {}", release.major)),
            text => pipeline::cut(text, link.config, &resolution.traits),
        },
        Err(reason) => Err(reason),
    };
    Ok(cut.map_err(|reason| log.tail_off = Some(reason.to_string())).ok())
}

/// Empty if it cannot be told.
fn text(
    link: Link,
    release: &Release,
    resolution: &Resolution,
    log: &mut JobLog,
) -> Result<String> {
    let like = link.inputs.bitcode[resolution.linked[0]].slice.read()?;
    let like = File::parse(&like)?;
    let module = probe::module(&like, &ModuleHeader::all(&like)?[0]);
    let key = Hasher::new("passes").digest(&link.key_base.digest("passes")).bytes(&module).finish();
    log.keys.push(key);
    if let Some(text) = link.exec.cache.get(&key) {
        return Ok(String::from_utf8(text)?);
    }

    let text = if release.prints_pipeline {
        let printed = run(link, &module, &["-mllvm".into(), "-print-pipeline-passes".into()])?;
        let printed = String::from_utf8(printed.stdout)?;
        let line = printed.lines().find_map(|line| line.strip_prefix("pipeline-passes: "));
        line.unwrap_or_default().into()
    } else {
        let text = pipeline::expected(release, link.config.opt_level);
        let passes = |own: &[OsString]| {
            let args = [own, &["--lto-debug-pass-manager".into()]].concat();
            let printed = String::from_utf8(run(link, &module, &args)?.stderr)?;
            // The wrapper only runs the inliner, and has no name in a pipeline's text.
            let is_pass =
                |line: &&str| line.contains("Running pass: ") && !line.contains("Wrapper");
            let lines = printed.lines().filter(is_pass);
            anyhow::Ok(lines.map(String::from).collect::<Vec<_>>())
        };
        let usual = passes(&[])?;
        let is_it = !usual.is_empty() && usual == passes(&[joined("--lto-newpm-passes=", &text)])?;
        if is_it { text } else { String::new() }
    };
    link.stamps.check_tools()?;
    link.exec.cache.put(&key, text.as_bytes());
    Ok(text)
}

/// Links the module alone, under the options that shape the pipeline.
fn run(link: Link, module: &[u8], own: &[OsString]) -> Result<Printed> {
    let folder = link.linker.scratch.folder("passes")?;
    let (input, output) = (folder.join("probe.bc"), folder.join("out"));
    fs::write(&input, module)?;
    let level = format!("--lto-O{}", link.config.opt_level);
    let mut args = vec!["-r".into(), level.into(), input.into(), "-o".into(), output.into()];
    let options = link.config.llvm_options.iter();
    args.extend(options.flat_map(|option| ["-mllvm".into(), OsString::from(&option.text)]));
    let command = link.linker.toolchain.lld([args, own.into()].concat(), &folder)?;
    let (exit, printed) = run_apart(command, &folder, &Stop::default())?;
    ensure!(exit.status.success(), "lld did not tell its passes ({})", exit.status);
    Ok(printed)
}
