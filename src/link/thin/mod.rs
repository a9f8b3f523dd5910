//! The ThinLTO pipeline: lld's thin link, then relto's jobs, then lld's final link.
//!
//! It does the work of `LTO::runThinLTO` (`LTO/LTO.cpp`) from the point where back ends start.

mod clang;
mod executor;
pub mod modules;
mod oversized;
mod plan;
pub mod recipe;
mod side_links;
mod speculative;

use anyhow::Result;
use relto_base::trace::phase;
use relto_lld::handoff::{ThinLink, ThinOptions};

use self::clang::Clang;
use self::executor::ThinExecutor;
use self::modules::Modules;
use self::oversized::Oversized;
use self::plan::Plan;
use self::speculative::Speculation;
use super::context::Link;
use super::jobs::log::JobLog;
use super::partitions::{self, Generator, Splitter};
use super::record::Record;
use crate::report::line::Mode;
use crate::report::passthrough::Passthrough;

pub fn link(link: Link) -> Result<Record> {
    let Link { linker, inputs, config, stamps, key_base, journal, exec, backend, partitions } =
        link;
    let (output, threads) = (linker.command.output(), exec.limits.local_jobs);
    let modules = Modules::new(&inputs.bitcode, exec.cache);
    let oversized = Oversized::choose(&inputs.bitcode, partitions);

    // lld resolves symbols and decides the imports. Meanwhile relto reads the modules, and may
    // start compiling the one that was edited.
    let options = ThinOptions {
        extra_objects: oversized.extra_objects(),
        is_first_link: journal.is_first_link(),
        copy_of: &|content| exec.cache.copy_of(content),
        threads,
    };
    let mut lld = ThinLink::start(linker, inputs, options)?;
    let speculation = Speculation::new(linker, &exec, backend, partitions);
    let (has_modules, speculative) =
        phase("thin link", || speculation.beside(&modules, journal, || lld.wait(stamps)));
    if !has_modules? {
        lld.finish_alone()?;
        return Ok(Record::passthrough(output, &Passthrough::NothingLinked("ThinLTO module")));
    }

    // Each module becomes a job, keyed on what it imports.
    let clang = Clang { linker, config, has_distributor: exec.distributor.is_some() };
    let (plan, jobs) = phase("keys", || {
        let mut plan = Plan::read(&mut lld, linker, stamps, &modules, threads)?;
        plan.stops_early = oversized.jobs_to_split(&plan.tasks, clang);
        let keys = plan.keys(key_base, config, linker, threads);
        let mut jobs = modules.jobs(&plan.tasks, keys, journal);
        speculative.iter().for_each(|speculative| speculative.put_first(&plan.tasks, &mut jobs));
        anyhow::Ok((plan, jobs))
    })?;

    // Every object comes from a cache or a back end, and goes to lld.
    let mut log = JobLog::new(journal);
    let executor =
        ThinExecutor { clang, stamps, backend, modules: &modules, plan: &plan, speculative };
    let optimised = executor.compile_all(&exec, &jobs, &mut log)?;

    // An oversized module's job stopped after the optimiser. Its code is generated in partitions.
    let splitter = Splitter { linker, inputs, config, partitions, key_base, threads };
    let split = oversized.split(&splitter, &plan.tasks, optimised, lld.names(), &mut log)?;
    let generator = Generator { linker, config, stamps, partitions: &split.partitions };
    let generated = generator.generate(&exec, key_base, &mut log)?;
    if !log.verdict.has_failed {
        split.deliver(generated.objects, &plan.requests, output, &mut lld)?;
    }

    // lld links the objects, and prints what the back ends said as if they had been its own.
    side_links::write_index_files(linker)?;
    let extracted = lld.extracted() + modules.extracted();
    let exit_code = lld.finish(&log.verdict)?;
    partitions::restore_names(output, &generated.old_names, exit_code)?;
    Ok(Record::new(Mode::Thin, output, log, extracted, exit_code))
}
