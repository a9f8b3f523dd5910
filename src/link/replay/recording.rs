//! What is kept of a link so that it can be replayed, and the test of whether it still holds.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use foldhash::HashSet;
use relto_base::checksum::Checksum;
use relto_base::digest::{Digest, Hasher};
use relto_base::os::log::Printed;
use relto_base::os::stamp::{Stamp, Stamped};
use relto_base::threads;
use relto_engine::ledger::Source;
use relto_lld::callers::name_in_messages;
use relto_lld::command::{Arg, CommandLine};
use relto_lld::diagnostics::Style;
use relto_lld::flavour::Flavour;
use relto_lld::footprint;
use relto_lld::options::Opt;
use relto_lld::toolchain::Toolchain;
use relto_lto::keys::KEY_FORMAT;
use serde::{Deserialize, Serialize};

use crate::link::record::Record;
use crate::report::history::{self, Mark};
use crate::report::line::{JobLine, Mode, Report, Route};
use crate::settings::Settings;

const FORMAT: &str = "recording 1";

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub key: Digest,
    /// By which `find_lld` chose.
    pub bitcode_release: Option<u32>,
    pub toolchain: Digest,
    pub read: Vec<Read>,
    pub absent: Vec<OsString>,
    pub folders: Vec<OsString>,
    /// The output first. Each is stored under its position.
    pub written: Vec<Written>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Read {
    pub path: OsString,
    /// `None` if the file was too new for that to prove anything.
    pub stamp: Option<Stamp>,
    pub checksum: Checksum,
}

#[derive(Serialize, Deserialize)]
pub struct Written {
    pub path: OsString,
    pub is_executable: bool,
}

/// What the link said and reported. It follows the `Recording`, and is read only for a replay.
#[derive(Serialize, Deserialize)]
struct Account {
    printed: Printed,
    mode: Mode,
    /// Each with its name, its size, its object's size and its seconds.
    jobs: Vec<(String, u64, u64, f64)>,
    marks: Vec<Mark>,
    keys: Vec<Digest>,
    description: Vec<String>,
    kept_together: Vec<String>,
    lld_cache: Option<String>,
    import_key_off: Option<String>,
    tail_off: Option<String>,
}

/// There is one recording for each output.
pub fn folder_key(command: &CommandLine) -> Digest {
    Hasher::new(FORMAT).digest(&history::key(Some(command.output()))).finish()
}

/// Covers all that a link depends on besides files.
pub fn link_key(command: &CommandLine, settings: &Settings) -> Option<Digest> {
    let mut key = Hasher::new(KEY_FORMAT);
    // Another release of relto may split a program differently.
    key.bytes(concat!(env!("CARGO_PKG_VERSION"), ", split 2"))
        .bytes(format!("{:?} {:?} {}", command.flavour, settings.partitions, settings.exact));
    key.bytes(env::current_dir().ok()?.as_os_str().as_bytes());
    key.number(Style::of(command).has_colour.into());
    for name in footprint::environment(command.flavour) {
        let value = env::var_os(name);
        key.number(value.is_some().into()).bytes(value.unwrap_or_default().as_bytes());
    }
    // Whether a script lies in the sysroot goes by where both really are.
    let sysroot = command.values(Opt::Sysroot).filter(|path| !path.is_empty());
    let folders = command.values(Opt::LibraryPath).filter(|_| command.has(Opt::Sysroot));
    // ld64.lld strips the real path of this prefix from the paths of objects.
    let prefixes = command.args.iter().filter_map(|arg| match &arg.words[..] {
        [name, prefix] if name == "-oso_prefix" => Some(prefix.as_os_str()),
        _ => None,
    });
    for folder in sysroot.chain(folders).chain(prefixes) {
        key.bytes(Path::new(folder).canonicalize().unwrap_or_default().as_os_str().as_bytes());
    }
    let words = command.args.iter().flat_map(Arg::lld_words);
    Some(words.fold(&mut key, |key, word| key.bytes(word.as_bytes())).finish())
}

/// lld finds some libraries from its own path, and starts each message with its name.
pub fn toolchain_key(toolchain: &Toolchain) -> Digest {
    let path = toolchain.lld.path.as_os_str().as_bytes();
    let name = name_in_messages(&toolchain.lld.path, toolchain.flavour);
    Hasher::new("lld").bytes(path).bytes(name).digest(&toolchain.lld.identity.digest()).finish()
}

impl Read {
    /// `None` if the file is no longer as `file` has it.
    pub fn of(file: &Stamped) -> Option<Self> {
        let stamp = Some(file.stamp).filter(Stamp::is_settled);
        let checksum = Checksum::of_stream(File::open(&file.path).ok()?).ok()?;
        file.check().ok().map(|()| Self { path: file.path.clone().into(), stamp, checksum })
    }
}

impl Recording {
    /// With the account that follows it.
    pub fn decode(note: &[u8]) -> Option<(Self, &[u8])> {
        postcard::take_from_bytes(note).ok()
    }

    pub fn encode(&self, account: &[u8]) -> Vec<u8> {
        [&postcard::to_stdvec(self).unwrap_or_default(), account].concat()
    }

    /// Whether one input has two names. `lld-link` reads it once, but would read a copy again.
    pub fn has_twins(&self, flavour: Flavour) -> bool {
        let mut seen = HashSet::default();
        let files = self
            .read
            .iter()
            .filter_map(|read| Some((&read.path, Path::new(&read.path).metadata().ok()?)));
        let mut names = HashSet::default();
        matches!(flavour, Flavour::Coff | Flavour::MinGw) && { files }
            .any(|(name, file)| names.insert(name) && !seen.insert((file.dev(), file.ino())))
    }

    /// `None` if any has changed; else whether any was read again, and now has a better stamp.
    pub fn check_inputs(&mut self, flavour: Flavour, threads: usize) -> Option<bool> {
        const MANY: usize = 500;
        self.absent.iter().all(|path| !Path::new(path).exists()).then_some(())?;
        self.folders.iter().all(|path| Path::new(path).is_dir()).then_some(())?;
        (!self.has_twins(flavour)).then_some(())?;
        let stamp = |at: usize| {
            let (read, now) = (&self.read[at], Stamped::now(self.read[at].path.as_ref()).ok()?);
            Some((read.stamp != Some(now.stamp)).then_some((at, now)))
        };
        let threads = if self.read.len() < MANY { 1 } else { threads };
        let moved: Option<Vec<_>> = threads::map(threads, self.read.len(), stamp);
        let mut moved: Vec<(usize, Stamped)> = moved?.into_iter().flatten().collect();
        // The first that differs settles it, and one of another size surely does.
        moved.sort_by_key(|(at, now)| {
            self.read[*at].stamp.is_none_or(|then| then.size() == now.stamp.size())
        });
        let mut has_new_stamps = false;
        for (at, now) in moved {
            self.read[at].stamp.is_none_or(|then| then.size() == now.stamp.size()).then_some(())?;
            self.read[at] = Read::of(&now).filter(|now| now.checksum == self.read[at].checksum)?;
            has_new_stamps |= self.read[at].stamp.is_some();
        }
        Some(has_new_stamps)
    }
}

pub fn account_of(record: &Record) -> Vec<u8> {
    let Report { mode, modules, kept_together, lld_cache, import_key_off, tail_off, .. } =
        &record.report;
    let job = |job: &JobLine| (job.name.clone(), job.size, job.object_bytes, job.seconds);
    let account = Account {
        printed: record.printed.clone(),
        mode: *mode,
        jobs: modules.iter().map(job).collect(),
        marks: record.marks.clone(),
        keys: record.keys.clone(),
        description: record.description.clone(),
        kept_together: kept_together.clone(),
        lld_cache: lld_cache.clone(),
        import_key_off: import_key_off.clone(),
        tail_off: tail_off.clone(),
    };
    postcard::to_stdvec(&account).unwrap_or_default()
}

/// As the link had it, with every job a hit.
pub fn record_of(account: &[u8], output: &Path) -> Option<Record> {
    let Account {
        printed,
        mode,
        jobs,
        marks,
        keys,
        description,
        kept_together,
        lld_cache,
        import_key_off,
        tail_off,
    } = postcard::from_bytes(account).ok()?;
    let hit = |(name, size, object_bytes, seconds)| JobLine {
        name,
        hit: true,
        source: Source::Cache,
        why: None,
        import_key_off: None,
        differs: None,
        local_only: None,
        size,
        object_bytes,
        seconds,
    };
    let (modules, route) = (jobs.into_iter().map(hit).collect(), Some(Route::Replay));
    let report = Report {
        mode,
        route,
        lld_cache,
        import_key_off,
        tail_off,
        modules,
        kept_together,
        exit_code: Some(0),
        ..Report::default()
    };
    Some(Record {
        report,
        printed,
        marks,
        keys,
        description,
        output: output.into(),
        ..Record::default()
    })
}
