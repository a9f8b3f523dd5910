//! The job that merges and optimises the whole program. Without partitions, it also generates the
//! code. It is the user's own link, stopped early, so its bytes are lld's by construction.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::Result;

use super::inputs::Linked;
use super::stubs::{Resolution, STOP_AFTER_LTO};
use crate::digest::{Digest, Hasher};
use crate::exec::backend::{Attempt, Backend, Overheads, Place, Turn};
use crate::exec::{self, Means, steps};
use crate::job::portable::Portable;
use crate::job::product::Product;
use crate::job::{Cost, Job, Keys};
use crate::link::record::Record;
use crate::link::{Link, deliver_side_files};
use crate::lld::diagnostics;
use crate::report::reason::Reason;
use crate::settings::Partitions;
use crate::sys::folders::joined;

const NAME: &str = "the whole program";

/// The object, or with partitions the optimised module. `None` if the job failed.
pub fn run(link: &Link, resolution: &Resolution, record: &mut Record) -> Result<Option<Vec<u8>>> {
    let (resources, is_split) = (&link.resources, link.partitions != Partitions::Off);
    let content = resolution.digest;
    let key = |content: Digest| {
        Hasher::new("merged")
            .digest(&resources.setting(if is_split { "optimise" } else { "full" }))
            .digest(&content)
            .finish()
    };
    let job = Job {
        name: NAME.into(),
        size: resolution.linked.iter().map(|&file| link.inputs.bitcode[file].slice.size()).sum(),
        keys: content
            .filter(|_| !link.keeps_temporaries())
            .map(key)
            .map_or_else(Keys::default, Keys::exact),
        remembered: resources.past().cost(NAME),
    };
    let linked = Linked { link, resolution };
    let (merger, result) = (Merger { link, is_split, linked }, OnceLock::new());
    let deliver = |_, product: Product| {
        deliver_side_files(&product, &merger.side_files())?;
        result.get_or_init(|| product.object);
        Ok(())
    };
    let means = Means { distributor: None, ..resources.means(link.timeline) };
    let phase = if is_split { "optimise" } else { "back ends" };
    for mut outcome in exec::run(&means, phase, std::slice::from_ref(&job), &merger, &deliver)? {
        outcome.printed = diagnostics::with_names(&outcome.printed, &linked.ids());
        if is_split && !outcome.has_failed {
            record.printed.extend(outcome.printed);
        } else {
            let content = content.unwrap_or_default();
            record.add(resources, &job, &content, outcome, || None);
            if let Some(why) = record.report.modules.last_mut().and_then(|job| job.why.as_mut()) {
                linked.remember(&content);
                if *why == Reason::Changed {
                    let before = resources.past().content(NAME);
                    *why = before
                        .and_then(|before| linked.change_since(&before))
                        .unwrap_or(Reason::Changed);
                }
            }
        }
    }
    Ok(result.into_inner())
}

struct Merger<'a> {
    link: &'a Link<'a>,
    is_split: bool,
    linked: Linked<'a>,
}

impl Merger<'_> {
    fn side_files(&self) -> Vec<PathBuf> {
        let dwo = self
            .link
            .config
            .dwo_folder
            .as_ref()
            .filter(|_| !self.is_split)
            .map(|folder| folder.join("0.dwo"));
        dwo.into_iter()
            .chain(self.link.command.path("opt-remarks-filename").map(PathBuf::from))
            .collect()
    }

    /// `--save-temps` names its files after the output, which here is not the user's.
    fn keep_temporaries(&self, folder: &Path) -> Result<()> {
        for file in fs::read_dir(folder)?.flatten() {
            if let Some(end) = file
                .file_name()
                .to_str()
                .and_then(|name| name.strip_prefix("out."))
                .filter(|end| !end.starts_with("lto."))
            {
                fs::copy(file.path(), joined(self.link.command.output(), format!(".{end}")))?;
            }
        }
        Ok(())
    }
}

impl Backend for Merger<'_> {
    fn overheads(&self) -> Overheads {
        Overheads { batch: None, single: Some(0.0) }
    }

    fn run(&self, turn: &mut Turn) -> Result<()> {
        let (output, object) = (turn.folder.join("out"), turn.folder.join("object"));
        let stop: [OsString; 2] = [
            STOP_AFTER_LTO.into(),
            if self.is_split {
                "--lto-emit-llvm".into()
            } else {
                joined("--lto-obj-path=", &object)
            },
        ];
        let args = [self.link.side_args(""), stop.into(), vec!["-o".into(), output.clone().into()]]
            .concat();
        // A file from an earlier link must not pass for this one's.
        self.side_files()
            .iter()
            .filter(|stale| stale.is_file())
            .for_each(|stale| _ = fs::remove_file(stale));
        let start = Instant::now();
        let (exit, printed) =
            steps::run_logged(self.link.toolchain.lld(args, turn.folder)?, turn.folder, turn.stop)?;
        let printed = diagnostics::without(&printed, &self.linked.resolution.preamble);
        self.keep_temporaries(turn.folder)?;
        let attempt = match exit.status.signal() {
            Some(signal) => steps::Death { signal, printed }
                .attempt(self.link.command_by_hand(self.link.side_args(""))),
            None if !exit.status.success() => Attempt::Failed(printed),
            None => Attempt::Built(Product {
                object: fs::read(if self.is_split { output } else { object }).unwrap_or_default(),
                printed: diagnostics::without_names(&printed, &self.linked.ids()),
                side_files: self.side_files().iter().map(|path| fs::read(path).ok()).collect(),
                cost: Cost { seconds: start.elapsed().as_secs_f64(), peak_bytes: exit.peak_bytes },
            }),
        };
        (turn.report)(0, attempt).map(drop)
    }

    fn portable(&self, _: usize, _: Place) -> Result<Option<Portable>> {
        Ok(None)
    }

    fn check_inputs(&self, _: usize) -> Result<()> {
        self.link.check_unchanged()
    }
}
