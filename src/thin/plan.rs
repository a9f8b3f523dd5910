//! One task per module, with its shard in a form that no path or process id has touched.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::modules::Modules;
use crate::bitcode::index::{Index, Summary};
use crate::lld::dtlto;

pub struct Task {
    /// The module, then those it imports from, in the order that lld imports them.
    pub files: Vec<usize>,
    /// Its modules are those of `files`, and its summaries are sorted by module and GUID.
    pub index: Index,
    pub number: u32,
    pub output: PathBuf,
}

/// A DTLTO job whose paths have been traced back to the link's files.
pub struct Request {
    /// The module first. With each, the path under which lld wrote it into the shard.
    pub files: Vec<(usize, Vec<u8>)>,
    pub shard: PathBuf,
    pub number: u32,
    pub output: PathBuf,
}

impl Request {
    pub fn of(job: &dtlto::Job, files: Vec<(usize, Vec<u8>)>) -> Self {
        let number = job.task().map_or(0, |(number, _)| number);
        Self {
            files,
            shard: job.inputs[1].clone().into(),
            number,
            output: job.outputs[0].clone().into(),
        }
    }
}

impl Task {
    pub fn new(request: &Request, modules: &Modules) -> Result<Self> {
        let name = &modules.files[request.files[0].0].name;
        let shard = fs::read(&request.shard)
            .map_err(anyhow::Error::from)
            .and_then(|bytes| Index::parse(&bytes));
        let mut index = shard.with_context(|| format!("the index of {name}"))?;

        let mut files: Vec<usize> = request.files.iter().map(|(file, _)| *file).collect();
        files[1..].sort_by_key(|&file| modules.files[file].id.as_bytes());
        let mut in_shard_order: Vec<_> = request.files.iter().collect();
        in_shard_order.sort_by_key(|(_, path)| path);
        ensure!(
            index.modules.len() == files.len(),
            "the index of {name} lists other modules than its job"
        );
        let mut positions = Vec::new();
        for ((file, _), hash) in in_shard_order.into_iter().zip(&index.modules) {
            // lld's garbling of a non-ASCII path can run on into the first word.
            ensure!(
                modules.load(*file)?.outline.hash[1..] == hash[1..],
                "{} changed during the link",
                modules.files[*file].name
            );
            positions.extend(files.iter().position(|other| other == file));
        }
        index.modules = files.iter().map(|&file| modules.get(file).outline.hash).collect();
        index
            .summaries
            .iter_mut()
            .for_each(|summary| summary.module = positions[summary.module as usize] as u32);
        index.summaries.sort_by_key(|summary| (summary.module, summary.guid));
        Ok(Self { files, index, number: request.number, output: request.output.clone() })
    }

    /// Those of the module at a position in `files`.
    pub fn summaries(&self, position: usize) -> &[Summary] {
        let start = |position: usize| {
            self.index.summaries.partition_point(|summary| (summary.module as usize) < position)
        };
        &self.index.summaries[start(position)..start(position + 1)]
    }
}
