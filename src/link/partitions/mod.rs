//! Splits modules, and compiles each partition as a job.
//!
//! This takes the place of `splitCodeGen` (`LTO/LTOBackend.cpp`).

mod generator;
mod splitter;
mod surroundings;

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use relto_base::trace::phase;
use relto_lto::split::OldNames;

pub use self::generator::{Generated, Generator, Joined, LinesLost};
pub use self::splitter::{CannotSplit, JobFailed, PartitionJob, Splitter, Whole};
use super::fatal::Fatal;

/// Puts the statics' names back into the symbol table of the output, if lld has written one.
pub fn restore_names(output: &Path, old_names: &OldNames, exit_code: i32) -> Result<()> {
    if old_names.is_empty() || exit_code != 0 {
        return Ok(());
    }
    let restore = || {
        let file = fs::File::options().read(true).write(true).open(output)?;
        for (start, bytes) in old_names.patches(&object::ReadCache::new(&file))? {
            file.write_all_at(&bytes, start)?;
        }
        anyhow::Ok(())
    };
    let restored = phase("names", restore).inspect_err(|_| _ = fs::remove_file(output));
    Ok(restored.with_context(|| format!("cannot write {}", output.display())).map_err(Fatal::of)?)
}
