//! Full LTO where relto has no seam: lld does all of it, and only a replay can spare that.

use std::time::Instant;

use anyhow::Result;
use relto_base::digest::Digest;
use relto_base::threads;
use relto_base::trace::phase;
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_engine::ledger::{Outcome, Source};
use relto_lld::command::Arg;
use relto_lld::handoff::RealLink;
use relto_lld::inputs::Bitcode;
use relto_lld::names::Names;
use relto_lld::splitter;

use crate::link::context::Link;
use crate::link::jobs::log::JobLog;
use crate::link::record::Record;
use crate::report::history::Mark;
use crate::report::line::{Mode, Route};

pub fn link(link: Link) -> Result<Record> {
    let Link { linker, inputs, stamps, journal, exec, .. } = link;
    let (command, files, threads) = (linker.command, &inputs.bitcode, exec.limits.local_jobs);
    let mut args: Vec<_> = command.args.iter().flat_map(Arg::lld_words).collect();
    args.extend(splitter::switch_off(&args, command.flavour).map(Into::into));
    args.extend_from_slice(link.extra_args);
    let (real, start) = (RealLink { linker, args, cache: None, jobs: threads }, Instant::now());
    let ended = phase("back ends", || real.run())?;
    let outcome = Outcome::silent(Source::Local, start.elapsed().as_secs_f64(), 0);
    let (exit_code, printed) = ended.conclude(command, &Names::default(), &[], &[])?;

    let looks: Option<Vec<Digest>> =
        threads::map_each(threads, files, |_, file| closed_digest(file));
    let is_repeatable = looks.is_some() && stamps.check_all().is_ok();
    let content =
        looks.map(|all| Digest::of(&all.iter().flat_map(|each| each.0).collect::<Vec<_>>()));
    let key = content.filter(|_| !command.keeps_temporaries()).map(|content| content.prefix());
    let mark = Mark { content: content.unwrap_or_default().to_string(), key, peak_bytes: 0 };
    let (mut log, size) = (JobLog::new(journal), files.iter().map(|file| file.slice.size()).sum());
    log.add_line("the whole program", size, mark, outcome, || None);
    let mut record = Record::new(Mode::Full, command.output(), log, 0, exit_code);
    record.report.route = Some(Route::Direct);
    Ok(Record { printed, is_repeatable, ..record })
}

/// `None` if its assembly may read a file.
fn closed_digest(file: &Bitcode) -> Option<Digest> {
    let bytes = file.slice.read().ok()?;
    let headers = ModuleHeader::all(&File::parse(&bytes).ok()?).ok()?;
    let is_closed = headers.iter().all(|header| header.reads_files().is_ok_and(|reads| !reads));
    is_closed.then(|| Digest::of(&bytes))
}
