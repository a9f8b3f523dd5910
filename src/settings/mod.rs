//! The user's settings, checked and typed.

mod paths;
mod remote;
pub mod sources;
pub mod table;
mod units;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use relto_base::env::variable;
use relto_remote::settings::RemoteSettings;
use sources::Sources;

/// The variable by which relto, as rustc's wrapper, tells the linker what `lto` was.
pub const CRATE_LTO: &str = "RELTO_CRATE_LTO";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CrateLto {
    Thin,
    Fat,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Partitions {
    Off,
    Auto,
    AtLeast(usize),
}

impl Partitions {
    pub fn at_least(count: usize) -> Self {
        if count > 1 { Self::AtLeast(count) } else { Self::Off }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Auto,
    Lld,
    Clang,
}

#[derive(Clone)]
pub struct Settings {
    pub cache_dir: Option<PathBuf>,
    pub max_size: Option<u64>,
    pub read_only: bool,
    pub llvm: Option<PathBuf>,
    /// `None` means the cores available.
    pub jobs: Option<usize>,
    pub memory: Option<u64>,
    pub backend: Backend,
    /// Whether the output must have lld's own bytes.
    pub exact: bool,
    pub partitions: Partitions,
    /// Otherwise a crate's fat LTO has its own default.
    pub are_partitions_set: bool,
    pub crate_lto: Option<CrateLto>,
    pub report: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    pub eager: bool,
    pub verify: bool,
    pub strict: bool,
    pub disable: bool,
    pub remote: Option<RemoteSettings>,
}

impl Settings {
    pub fn from_sources(sources: &Sources) -> Result<Self> {
        if !sources.switch("disable")? {
            return Self::parse(sources);
        }
        // The way out must work whatever else is wrong.
        let mut needed = Sources { values: sources.values.clone(), warnings: Vec::new() };
        needed.values.retain(|key, _| ["disable", "llvm", "report"].contains(key));
        Self::parse(sources).or_else(|_| Self::parse(&needed)).or_else(|_| {
            needed.values.retain(|key, _| *key == "disable");
            Self::parse(&needed)
        })
    }

    fn parse(sources: &Sources) -> Result<Self> {
        let backend = sources.parse("backend", |text| match text.to_lowercase().as_str() {
            "auto" => Ok(Backend::Auto),
            "lld" => Ok(Backend::Lld),
            "clang" => Ok(Backend::Clang),
            _ => bail!("expected auto, lld or clang"),
        })?;
        let partitions =
            sources.parse("partitions", |text| match text.to_lowercase().as_str() {
                "off" | "false" => Ok(Partitions::Off),
                "auto" | "true" => Ok(Partitions::Auto),
                _ => text
                    .parse()
                    .map(Partitions::at_least)
                    .ok()
                    .context("expected off, auto or a number"),
            })?;
        let exact = sources.parse("exact", units::switch)?.unwrap_or(true);
        let crate_lto = variable(CRATE_LTO)
            .map(|kind| if kind == "thin" { CrateLto::Thin } else { CrateLto::Fat });
        Ok(Self {
            crate_lto,
            cache_dir: sources.path("cache_dir")?,
            max_size: sources.parse("max_size", units::size)?,
            read_only: sources.switch("read_only")?,
            llvm: sources.path("llvm")?,
            jobs: sources.parse("jobs", job_count)?.flatten(),
            memory: sources.parse("memory", units::size)?,
            backend: backend.unwrap_or(Backend::Auto),
            exact,
            are_partitions_set: partitions.is_some(),
            partitions: partitions.unwrap_or(if exact && crate_lto != Some(CrateLto::Fat) {
                Partitions::Off
            } else {
                Partitions::Auto
            }),
            report: sources.path("report")?,
            trace: sources.path("trace")?,
            eager: sources.switch("eager")?,
            verify: sources.switch("verify")?,
            strict: sources.switch("strict")?,
            disable: sources.switch("disable")?,
            remote: remote::from_sources(sources)?,
        })
    }

    /// The local cache's folder, given the link's `--thinlto-cache-dir`.
    pub fn cache_folder(&self, lld_cache: Option<&Path>) -> Option<PathBuf> {
        let parent = || {
            lld_cache
                .map(PathBuf::from)
                .or_else(|| dirs::cache_dir().filter(|folder| folder.is_absolute()))
        };
        self.cache_dir.clone().or_else(|| Some(parent()?.join("relto")))
    }
}

/// For a variable that looks like a setting's and is none, the one that was probably meant.
pub fn nearest_variable(name: &str) -> Option<String> {
    let key = name.strip_prefix("RELTO_")?.to_lowercase();
    const OWN: [&str; 5] = ["callers", "config", "crate_lto", "run", "rustc_workspace_wrapper"];
    let is_known =
        OWN.contains(&key.as_str()) || table::SETTINGS.iter().any(|setting| setting.key == key);
    (!is_known).then(|| format!("RELTO_{}", sources::nearest_key(&key).to_uppercase()))
}

/// A job count as `--thinlto-jobs=` takes it. `None` means the cores available.
pub fn job_count(text: &str) -> Result<Option<usize>> {
    if text.is_empty() || text == "all" {
        return Ok(None);
    }
    let count: u32 = text.parse().ok().context("expected a number of jobs, or all")?;
    Ok((count > 0).then_some(count as usize))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn from_file(bytes: &[u8]) -> Result<(Settings, Vec<String>)> {
        let mut sources = Sources::default();
        sources.add_file(bytes, Path::new("/etc/relto/config.toml"))?;
        Ok((Settings::from_sources(&sources)?, sources.warnings))
    }

    fn error(text: &str) -> String {
        format!("{:#}", from_file(text.as_bytes()).err().unwrap())
    }

    #[test]
    fn line_ends_and_byte_order_marks_change_nothing() {
        let text = "\u{feff}jobs = 3\r\ncache_dir = \"c\"\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            let (settings, _) = from_file(bytes).unwrap();
            assert_eq!(settings.jobs, Some(3));
            assert_eq!(settings.cache_dir.unwrap(), Path::new("/etc/relto/c"));
        }
    }

    #[test]
    fn a_misspelt_key_is_named_with_the_nearest() {
        let (_, warnings) = from_file(b"max-sise = '1GB'").unwrap();
        assert!(warnings[0].ends_with("unknown setting `max-sise`; did you mean `max_size`?"));
    }

    #[test]
    fn errors_name_the_key_and_keep_secrets() {
        assert!(error("max_size = 10").contains("bad value of `max_size`"));
        assert!(error("jobs = 1\nremote_headers = 'a=hunter2").starts_with("line 2:"));
        for text in ["remote_headers = 'a=hunter2", "remote = 'grpc://me:hunter2@host'"] {
            assert!(!error(text).contains("hunter2"));
        }
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn a_value_is_taken_or_refused_by_name(index in 0..table::SETTINGS.len(), value in "[^'\\p{Cc}]{0,12}") {
            let key = table::SETTINGS[index].key;
            if let Err(error) = from_file(format!("{key} = '{value}'").as_bytes()) {
                let message = format!("{error:#}");
                prop_assert!(message.contains(key), "{}", message);
            }
        }
    }
}
