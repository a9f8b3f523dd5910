//! Gives lld the objects of Full LTO, in a link of stubs.
//!
//! Each stub finds an empty file in the cache, which lld passes over, and each placeholder an object.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use relto_base::os::files;
use relto_base::os::log::Printed;
use relto_base::trace::phase;

use super::placeholders::Placeholders;
use super::real_link::{RealLink, Verdict};
use super::survey::Survey;
use crate::diagnostics;
use crate::error::Obstacle;
use crate::linker::{Linker, STOPPED_AFTER_LTO};
use crate::names::Patterns;
use crate::options::Opt;
use crate::stamps::Stamps;
use crate::stubs::{NOT_FOR_STUBS, Resolution, Stubs};

pub struct FullObjects<'a> {
    pub objects: &'a [Vec<u8>],
    /// What plain lld would call each.
    pub names: &'a [PathBuf],
    pub resolution: &'a Resolution,
    pub verdict: &'a Verdict,
    /// For the link that writes the output.
    pub extra_args: &'a [OsString],
    pub threads: usize,
}

/// Returns the exit code, and what plain lld would have printed.
pub fn link_objects(
    linker: Linker,
    stamps: Stamps,
    stubs: &mut Stubs,
    full: FullObjects,
) -> Result<(i32, Printed)> {
    let FullObjects { objects, names, resolution, verdict, extra_args, threads } = full;
    let (command, output, inputs) = (linker.command, linker.command.output(), stubs.inputs);
    let preamble = diagnostics::without(&resolution.preamble, STOPPED_AFTER_LTO);
    if let Some(printed) = verdict.failure(command, &preamble) {
        return Ok((1, printed));
    }
    let like = resolution.linked[0];
    let placeholders = Placeholders::new(linker.scratch, &inputs.bitcode[like], objects.len())?;
    let stand_ins = [stubs.args.clone(), placeholders.args(command)].concat();
    let cache = linker.scratch.folder("objects")?;
    let planted = phase("stub link", || {
        let args = |dropped: &[Opt]| {
            [linker.side_args(&[NOT_FOR_STUBS, dropped].concat()), stand_ins.clone()].concat()
        };
        let survey = Survey::take(linker, inputs, &args, false, threads)?;
        stamps.check_all()?;
        let patterns = Patterns::new(&inputs.script_patterns);
        placeholders.name(output, &patterns, names, &mut stubs.names)?;
        let mut planted = HashMap::default();
        for (request, entry) in survey.requests.iter().zip(survey.entries(|_| true)?) {
            let object = placeholders.number_of(&request.id).map(|number| &objects[number][..]);
            planted.extend(entry.map(|entry| (cache.join(entry), object.unwrap_or_default())));
        }
        let count = planted.values().filter(|object| !object.is_empty()).count();
        ensure!(
            count == objects.len(),
            Obstacle("lld did not link a module that relto added".into())
        );
        planted.iter().try_for_each(|(path, object)| files::write(path, object))?;
        anyhow::Ok(planted.len())
    })?;

    let args = [command.words_without(NOT_FOR_STUBS), stand_ins, extra_args.into()].concat();
    let link = RealLink { linker, args, cache: Some(&cache), jobs: 1 };
    let ended = phase("final link", || link.run())?;
    // lld notes there when it last thought of pruning.
    let is_entry = |file: &fs::DirEntry| file.file_name() != "llvmcache.timestamp";
    let entries = fs::read_dir(&cache)?.flatten().filter(is_entry).count();
    ensure!(entries == planted, Obstacle("lld compiled a stub".into()));
    stamps.check_after(output, threads)?;
    ended.conclude(command, &stubs.names, &preamble, &verdict.diagnostics)
}
