//! Restores a link's outputs and messages without running lld, if nothing that it read has changed.

mod recorder;
mod recording;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use relto_base::os::child;
use relto_base::paths::{folder_of, joined};
use relto_base::threads;
use relto_base::trace::phase;
use relto_engine::cache::Cache;
use relto_engine::cache::folder::Folder;
use relto_engine::cache::policy::Policy;
use relto_lld::command::CommandLine;
use relto_lld::locate::find_lld;
use relto_lld::options::Opt;
use relto_lld::standby::Standby;
use relto_lld::toolchain::Toolchain;

pub use self::recorder::Recorder;
use self::recording::{Recording, Written, folder_key, link_key};
use super::record::Record;
use super::resources;
use crate::report::timeline::Timeline;
use crate::settings::Settings;

/// An lld that was started before the link was admitted.
pub struct Early {
    pub lld: PathBuf,
    pub standby: Standby,
}

/// Returns whether it did. Any doubt or fault leaves the link to be done, and `early` may then have
/// the lld that the last link used.
pub fn replay(
    command: &CommandLine,
    settings: &Settings,
    timeline: &Timeline,
    early: &mut Option<Early>,
) -> bool {
    let root = settings.cache_folder(command.path(Opt::ThinltoCacheDir));
    let cache = Cache::at(root, settings.read_only);
    let Some(folder) = cache.existing_folder(&folder_key(command)) else { return false };
    let Some(record) = phase("replay", || restore(command, settings, &cache, &folder, early))
    else {
        return false;
    };
    drop(folder);
    record.printed.relay();
    record.publish(Some(&cache), settings, timeline);
    if let Ok(policy) = Policy::new(settings.max_size, &command.cache_policy()) {
        resources::prune_if_due(&cache, &policy);
    }
    true
}

fn restore(
    command: &CommandLine,
    settings: &Settings,
    cache: &Cache,
    folder: &Folder,
    early: &mut Option<Early>,
) -> Option<Record> {
    let (mut recording, rest) = Recording::decode(folder.note())?;
    let lld =
        find_lld(settings.llvm.as_deref(), command.flavour, recording.bitcode_release).ok()?;
    let toolchain = Toolchain::of(&lld, command.flavour).ok()?;
    (recording.toolchain == recording::toolchain_key(&toolchain)).then_some(())?;
    child::stop_all_on_interrupt().ok()?;
    let is_same_link = link_key(command, settings) == Some(recording.key);
    let threads = settings.jobs.unwrap_or_else(threads::cores);
    let Some(has_new_stamps) =
        is_same_link.then(|| recording.check_inputs(command.flavour, threads)).flatten()
    else {
        let standby = Standby::start(&toolchain, &std::env::temp_dir());
        *early = standby.map(|standby| Early { lld: toolchain.lld.path, standby });
        return None;
    };
    let record = recording::record_of(rest, command.output())?;

    // The output comes last, since build tools go by its time.
    let mut files = recording.written.iter().enumerate().rev();
    files
        .try_for_each(|(number, file)| write(folder, &number.to_string(), file, number == 0))
        .ok()?;
    if cache.is_writable() && has_new_stamps {
        cache.save(folder, &recording.encode(rest));
    } else if cache.is_writable() {
        folder.touch();
    }
    Some(record)
}

/// The output is replaced in one step, as lld does it.
fn write(folder: &Folder, name: &str, file: &Written, is_output: bool) -> Result<()> {
    let path = Path::new(&file.path);
    anyhow::ensure!(path.metadata().map_or(true, |found| found.is_file()), "not a regular file");
    if !is_output {
        // lld replaces some such files and writes through others, which then differ.
        let is_linked =
            path.symlink_metadata().is_ok_and(|found| found.is_symlink() || found.nlink() > 1);
        anyhow::ensure!(!is_linked, "it has another name");
        return Ok(folder.copy_out(name, &mut File::create(path)?)?);
    }
    let mode = Permissions::from_mode(if file.is_executable { 0o777 } else { 0o666 });
    let prefix = joined(path.file_name().unwrap_or_default(), ".tmp");
    let mut draft =
        tempfile::Builder::new().prefix(&prefix).permissions(mode).tempfile_in(folder_of(path))?;
    folder.copy_out(name, draft.as_file_mut())?;
    // A rename over a file would make ext4 write the new one out first.
    let _ = fs::remove_file(path);
    draft.persist(path)?;
    Ok(())
}
