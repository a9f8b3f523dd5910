//! Records a link while it runs, for the next one to replay.

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use foldhash::HashMap;
use relto_base::os::stamp::Stamped;
use relto_engine::cache::Cache;
use relto_engine::cache::folder::Folder;
use relto_lld::footprint::{Footprint, Witness};
use relto_lld::linker::Linker;
use relto_lld::options::Opt;

use super::recording::{self, Read, Recording, Written};
use crate::link::admission::Admitted;
use crate::link::record::Record;
use crate::report::line::Mode;
use crate::settings::Settings;

/// Outputs are stored if, at this speed, that adds a small part to the link's time.
const BYTES_PER_SECOND: f64 = 1e9;
const MOST_SHARE: f64 = 0.03;

pub struct Recorder<'a> {
    linker: Linker<'a>,
    admitted: &'a Admitted,
    witness: Witness,
    folder: Folder,
    start: Instant,
}

/// The link's inputs, by path.
pub type Checksums = HashMap<OsString, Read>;

impl<'a> Recorder<'a> {
    /// `None` if such a link is never replayed.
    pub fn new(linker: Linker<'a>, admitted: &'a Admitted, cache: &Cache) -> Option<Self> {
        let witness = Witness::new(linker, &admitted.inputs, &admitted.config).ok()?;
        let folder = cache.folder(&recording::folder_key(linker.command))?;
        Some(Self { linker, admitted, witness, folder, start: Instant::now() })
    }

    /// For the run of lld that writes the output.
    pub fn args(&self) -> Vec<OsString> {
        self.witness.args()
    }

    /// Reads the inputs that are not as the last recording has them. It can run beside the link.
    pub fn read_inputs(&self) -> Checksums {
        let before = Recording::decode(self.folder.note()).map(|(before, _)| before.read);
        let mut all: Checksums =
            before.into_iter().flatten().map(|read| (read.path.clone(), read)).collect();
        for file in &self.admitted.inputs.files {
            if all.get(file.path.as_os_str()).is_none_or(|read| read.stamp != Some(file.stamp)) {
                all.remove(file.path.as_os_str());
                all.extend(Read::of(file).map(|read| (read.path.clone(), read)));
            }
        }
        all
    }

    /// `None` if the link cannot be replayed, or is not worth it.
    pub fn finish(
        self,
        record: &Record,
        mut checksums: Checksums,
        settings: &Settings,
        cache: &Cache,
    ) -> Option<()> {
        let Admitted { inputs, config, toolchain, bitcode_release } = self.admitted;
        let has_linked = record.exit_code == 0 && record.report.mode != Mode::Passthrough;
        (has_linked && record.is_repeatable).then_some(())?;
        let Footprint { read, absent, folders, written } =
            self.witness.footprint(inputs, config, &record.names).ok()?;
        let found: Vec<_> =
            written.iter().map(|path| path.metadata().ok()).collect::<Option<_>>()?;
        // A umask that hides this bit hides whether lld asked for it.
        let is_executable = |file: &Metadata| file.permissions().mode() & 0o111 != 0;
        (is_executable(found.first()?) || self.linker.command.has(Opt::Relocatable))
            .then_some(())?;
        let bytes: u64 = found.iter().map(|file| file.len()).sum();
        // A link that compiled nothing shows that the next may well be the same.
        let is_cheap =
            bytes as f64 / BYTES_PER_SECOND <= MOST_SHARE * self.start.elapsed().as_secs_f64();
        (is_cheap || record.report.modules.iter().all(|job| job.hit)).then_some(())?;

        // `read_inputs` has looked at the first of them in this link.
        let checked = |(at, file): (usize, &Stamped)| {
            let known = checksums.remove(file.path.as_os_str());
            let is_current =
                |read: &Read| at < inputs.files.len() || read.stamp == Some(file.stamp);
            known.filter(is_current).or_else(|| Read::of(file))
        };
        let read = read.iter().enumerate().map(checked).collect::<Option<_>>()?;
        let mut stored = self.folder.retain(|_| false);
        for (number, path) in written.iter().enumerate() {
            stored = stored.and_then(|()| self.folder.copy_in(&number.to_string(), path));
        }
        let written = written.into_iter().zip(found).map(|(path, found)| Written {
            path: path.into(),
            is_executable: is_executable(&found),
        });
        let recording = Recording {
            key: recording::link_key(self.linker.command, settings)?,
            bitcode_release: *bitcode_release,
            toolchain: recording::toolchain_key(toolchain),
            read,
            absent: absent.into_iter().map(Into::into).collect(),
            folders: folders.into_iter().map(Into::into).collect(),
            written: written.collect(),
        };
        let note = match stored {
            Ok(()) if !recording.has_twins(self.linker.command.flavour) => {
                recording.encode(&recording::account_of(record))
            }
            _ => self.folder.retain(|_| false).map(|()| Vec::new()).ok()?,
        };
        cache.save(&self.folder, &note);
        Some(())
    }
}
