//! Traces the paths in lld's job file back to the link's own inputs.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use relto_base::paths::{joined, tidied};
use relto_lto::thin::module::FileId;

use super::remapping::InputRemapping;
use crate::dtlto::{self, Request};
use crate::error::Obstacle;
use crate::inputs::Inputs;
use crate::names::thin_object;

/// Also notes in `remapping` the names that lld now has for each module and its object.
pub fn trace(
    inputs: &Inputs,
    output: &Path,
    jobs: &[&dtlto::Job],
    lld_pid: u32,
    remapping: &mut InputRemapping,
) -> Result<Vec<Request>> {
    let files = &inputs.bitcode;
    let by_path = remapping.by_path();
    let mut by_extracted_name: HashMap<_, Vec<FileId>> = HashMap::default();
    for (number, file) in
        files.iter_enumerated().filter(|(number, _)| remapping.seen[*number].is_none())
    {
        by_extracted_name
            .entry(Path::new(&file.id).file_name().unwrap_or_default().to_string_lossy())
            .or_default()
            .push(number);
    }
    let mut traced: HashMap<&str, (FileId, PathBuf)> = HashMap::default();
    for path in jobs.iter().map(|job| job.inputs[0].as_str()) {
        let file_name = path.rsplit('/').next().unwrap_or(path);
        let (file, seen) = match (by_path.get(path), dtlto::extracted_name(file_name, lld_pid)) {
            (Some(candidates), _) => {
                let file = only(path, candidates)?;
                (file, remapping.seen[file].clone().unwrap_or_default())
            }
            (None, Some(name)) => {
                remapping.extracted += 1;
                let mut candidates = by_extracted_name.get(name).cloned().unwrap_or_default();
                if candidates.len() > 1 {
                    let content = fs::read(path)?;
                    candidates
                        .retain(|&file| files[file].slice.read().is_ok_and(|own| own == content));
                }
                (only(path, &candidates)?, path.into())
            }
            (None, None) => (only(path, &[])?, PathBuf::new()),
        };
        let id = &files[file].id;
        ensure!(
            !remapping.is_told_apart(id, &seen),
            Obstacle(format!("a linker script goes by the name of {}'s object", files[file].name))
        );
        remapping.names.add(thin_object(seen.as_os_str(), output), thin_object(id, output));
        // The path of a thin archive's member appears in listings as its name, not as its module's.
        if seen != tidied(&files[file].slice.file.path) {
            remapping.names.add(&seen, id);
        }
        ensure!(
            traced.insert(path, (file, seen)).is_none(),
            Obstacle(format!("two modules go by the name {path}"))
        );
    }
    let request = |job: &&dtlto::Job| {
        let find = |path: &String| {
            traced.get(path.as_str()).with_context(|| format!("{path} is imported but not linked"))
        };
        let files = job.modules().map(|path| {
            find(path).map(|(file, seen)| (*file, seen.as_os_str().as_bytes().to_vec()))
        });
        let mut request = Request::of(job, files.collect::<Result<_>>()?);
        request.output = job.output(&find(&job.inputs[0])?.1, output);
        request.shard = joined(&request.output, ".thinlto.bc").into();
        Ok(request)
    };
    jobs.iter().map(request).collect()
}

fn only(path: &str, candidates: &[FileId]) -> Result<FileId> {
    match candidates {
        [file] => Ok(*file),
        [] => {
            bail!(Obstacle(format!("lld linked {path}, which relto did not find among the inputs")))
        }
        _ => bail!(Obstacle(format!("several inputs go by the name {path}"))),
    }
}
