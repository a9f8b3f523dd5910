//! How objects reach lld. The pipelines see `ThinLink` and `link_objects`, and nothing of the means.
//!
//! Today's means is DTLTO: lld runs the user's link with relto as its distributor, and waits there.
//! One lld process does both halves, because a second link can resolve archives differently.

mod placeholders;
mod remapping;
mod requests;
mod session;

use std::path::PathBuf;

use anyhow::{Context, Result};
use relto_base::os::files;
use relto_base::threads;
use relto_base::trace::phase;
use relto_lto::thin::module::FileId;

use self::placeholders::Placeholders;
use self::remapping::{CopyOf, InputRemapping};
use self::session::{Cleaner, DtltoSession};
pub use self::session::{FLAG, act_as_distributor};
use crate::dtlto::Plan;
pub use crate::dtlto::Request;
use crate::error::Refused;
use crate::inputs::Inputs;
use crate::linker::Linker;
use crate::names::{Names, Patterns, full_object};
use crate::options::Opt;
use crate::stamps::Stamps;
use crate::stubs::{NOT_FOR_STUBS, Stubs};

pub struct ThinOptions<'a> {
    /// How many objects may come beyond one for each module, and a file with their target.
    pub extra_objects: Option<(usize, FileId)>,
    pub is_first_link: bool,
    pub copy_of: CopyOf<'a>,
    pub threads: usize,
}

/// How the back ends did, for lld to report as its own.
#[derive(Default)]
pub struct Verdict {
    /// In link order.
    pub diagnostics: Vec<u8>,
    pub has_failed: bool,
}

/// The user's ThinLTO link: `start`, `wait`, answer its `requests`, then `finish`.
pub struct ThinLink<'a> {
    linker: Linker<'a>,
    inputs: &'a Inputs,
    remapping: InputRemapping<'a>,
    placeholders: Placeholders,
    session: DtltoSession<'a>,
    plan: Option<Plan>,
}

/// What it takes for another lld to repeat the thin link.
pub struct ThinLinkCost {
    /// What lld prints before any back end starts.
    pub preamble: Vec<u8>,
    pub seconds: f64,
    pub peak_bytes: u64,
}

impl<'a> ThinLink<'a> {
    pub fn start(linker: Linker<'a>, inputs: &'a Inputs, options: ThinOptions<'a>) -> Result<Self> {
        let ThinOptions { extra_objects, is_first_link, copy_of, threads } = options;
        let remapping =
            phase("extraction", || InputRemapping::new(linker, inputs, copy_of, threads))?;
        let placeholders = match extra_objects {
            Some((count, like)) => Placeholders::new(linker.scratch, &inputs.bitcode[like], count)?,
            None => Placeholders::default(),
        };
        let index_files = [Opt::ThinltoEmitIndexFiles, Opt::ThinltoEmitImportsFiles];
        let own = remapping.command.words_without(&index_files);
        let args = [own, remapping.remaps.clone(), placeholders.args(linker.command)].concat();
        let cleaner = match linker.command.keeps_temporaries() {
            true => Cleaner::Nobody,
            false => thin_cleaner(inputs, threads),
        };
        let session = DtltoSession::start(linker, args, cleaner, is_first_link)?;
        Ok(Self { linker, inputs, remapping, placeholders, session, plan: None })
    }

    /// Waits for the thin link. Returns whether it asks for any object.
    pub fn wait(&mut self, stamps: Stamps) -> Result<bool> {
        self.plan = self.session.wait_for_jobs()?;
        // lld has read its inputs by now, and relto must be looking at the same ones.
        stamps.check_all()?;
        Ok(self.plan.is_some())
    }

    /// One for each module, in link order.
    pub fn requests(&mut self) -> Result<Vec<Request>> {
        let jobs = self.placeholders.others(self.plan.as_ref().context("lld has no jobs")?);
        let output = self.linker.command.output();
        requests::trace(self.inputs, output, &jobs, self.session.pid, &mut self.remapping)
    }

    /// For after `requests`.
    pub fn cost(&self) -> Result<ThinLinkCost> {
        let (seconds, peak_bytes) = self.session.cost();
        let preamble = self.remapping.names.restore(&self.session.preamble)?;
        Ok(ThinLinkCost { preamble, seconds, peak_bytes })
    }

    /// Those to put right in what lld prints.
    pub fn names(&mut self) -> &mut Names {
        &mut self.remapping.names
    }

    /// How many bitcode files had to be copied out of an archive or a FatLTO object.
    pub fn extracted(&self) -> usize {
        self.remapping.extracted
    }

    /// Gives lld the extra objects, each with the name that plain lld would have for it.
    pub fn add_objects(&mut self, objects: &[(&[u8], PathBuf)]) -> Result<()> {
        let plan = self.plan.as_ref().context("lld has no jobs")?;
        let InputRemapping { patterns, names, .. } = &mut self.remapping;
        self.placeholders.load(self.linker.command.output(), patterns, plan, objects, names)
    }

    /// Lets lld write the output, and prints what plain lld would have. Returns the exit code.
    pub fn finish(self, verdict: &Verdict) -> Result<i32> {
        self.session.finish(&self.remapping.names, &verdict.diagnostics, verdict.has_failed)
    }

    /// For a link that asked for no object.
    pub fn finish_alone(self) -> Result<()> {
        self.session.accept_as_is(&self.remapping.names)
    }
}

fn thin_cleaner(inputs: &Inputs, threads: usize) -> Cleaner {
    /// What relto can look through in the time that lld spends on each pair of modules.
    const BYTES_PER_PAIR: u64 = 40;
    let files = &inputs.bitcode;
    let bytes: u64 = files.iter().map(|file| file.slice.size()).sum();
    let is_worth_a_look = files.len() >= Cleaner::MANY_MODULES
        && bytes < (files.len() as u64).pow(2) * BYTES_PER_PAIR;
    let are_all_thin = || {
        let are_thin: Vec<bool> = threads::map_each(threads, files, |_, file| {
            file.kinds().is_ok_and(|kinds| !kinds.has_full)
        });
        !are_thin.contains(&false)
    };
    if is_worth_a_look && are_all_thin() { Cleaner::Relto } else { Cleaner::Lld }
}

/// Full LTO's objects, and the bitcode files that they stand for.
pub struct FullObjects<'a> {
    pub objects: &'a [Vec<u8>],
    pub linked: &'a [FileId],
    pub verdict: &'a Verdict,
    pub is_first_link: bool,
}

/// The user's Full LTO link, of the stubs and with `full` for their code. Returns the exit code.
pub fn link_objects(
    linker: Linker,
    stamps: Stamps,
    mut stubs: Stubs,
    full: FullObjects,
) -> Result<i32> {
    let FullObjects { objects, linked, verdict, is_first_link } = full;
    let (command, output, inputs) = (linker.command, linker.command.output(), stubs.inputs);
    let like = &inputs.bitcode[linked[0]];
    let placeholders = Placeholders::new(linker.scratch, like, objects.len().max(1))?;
    let args =
        [command.words_without(NOT_FOR_STUBS), stubs.args.clone(), placeholders.args(command)];
    let cleaner = if linked.len() < Cleaner::MANY_MODULES { Cleaner::Lld } else { Cleaner::Relto };
    let mut session = DtltoSession::start(linker, args.concat(), cleaner, is_first_link)?;
    phase("stub link", || {
        let plan = session.wait_for_jobs()?;
        stamps.check_all()?;
        let plan = plan.ok_or_else(|| Refused::with(&session.preamble))?;
        for job in placeholders.others(&plan) {
            files::write(&job.output(job.inputs[0].as_ref(), output), &[])?;
        }
        let named: Vec<_> =
            objects.iter().map(|object| (&object[..], full_object(output))).collect();
        let patterns = Patterns::new(&inputs.script_patterns);
        placeholders.load(output, &patterns, &plan, &named, &mut stubs.names)
    })?;
    session.finish(&stubs.names, &verdict.diagnostics, verdict.has_failed)
}
