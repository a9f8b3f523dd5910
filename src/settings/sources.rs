//! Where settings come from: the environment, then the settings file.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use relto_base::env::variable;

use super::table::SETTINGS;
use super::{paths, units};

const FILE_LIMIT: u64 = 1 << 20;
/// The format of the settings file, which may state it as `version = 1`.
const FILE_VERSION: i64 = 1;

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Variable(String),
    File(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Origin::Variable(name) => out.write_str(name),
            Origin::File(path) => path.display().fmt(out),
        }
    }
}

/// The settings that were given, still as text.
#[derive(Default)]
pub struct Sources {
    pub values: BTreeMap<&'static str, (OsString, Origin)>,
    pub warnings: Vec<String>,
}

pub fn settings_file() -> Option<PathBuf> {
    let named = variable("RELTO_CONFIG").map(PathBuf::from);
    named.or_else(|| {
        Some(dirs::config_dir().filter(|folder| folder.is_absolute())?.join("relto/config.toml"))
    })
}

impl Sources {
    pub fn load() -> Result<Self> {
        let mut sources = Self::default();
        let read = settings_file().map_or(Ok(()), |path| {
            sources.read_file(&path).with_context(|| format!("settings file {}", path.display()))
        });
        for setting in SETTINGS {
            let name = setting.variable();
            if let Some(value) = variable(&name) {
                sources.values.insert(setting.key, (value, Origin::Variable(name)));
            }
        }
        // The way out must work whatever else is wrong.
        read.or_else(
            |error| if sources.switch("disable").unwrap_or(false) { Ok(()) } else { Err(error) },
        )?;
        Ok(sources)
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        let read =
            fs::File::open(path).and_then(|file| file.take(FILE_LIMIT + 1).read_to_end(&mut bytes));
        let absent = [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::PermissionDenied];
        match read {
            Ok(_) => self.add_file(&bytes, path),
            Err(error)
                if absent.contains(&error.kind())
                    && variable("RELTO_CONFIG").is_none()
                    && !path.exists() =>
            {
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn add_file(&mut self, bytes: &[u8], path: &Path) -> Result<()> {
        ensure!(bytes.len() as u64 <= FILE_LIMIT, "larger than the limit of 1 MiB");
        let text = relto_base::text::unmarked(bytes).and_then(|text| String::from_utf8(text).ok());
        let text = text.context("not UTF-8 or UTF-16 text")?;
        // The parser's own message quotes the line, which may hold a secret.
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before =
                &text.as_bytes()[..error.span().map_or(0, |span| span.start).min(text.len())];
            let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
            anyhow!("line {line}: {}", error.message())
        })?;
        for (key, value) in table {
            if key == "version" {
                ensure!(
                    value.as_integer() == Some(FILE_VERSION),
                    "this relto reads version {FILE_VERSION} only"
                );
            } else if let Some(setting) = SETTINGS.iter().find(|setting| setting.key == key) {
                let inner = value.as_table().into_iter().flat_map(toml::Table::keys);
                let strays =
                    inner.filter(|name| SETTINGS.iter().any(|setting| setting.key == *name));
                self.warnings.extend(strays.map(|name| {
                    format!(
                        "{}: `{name}` is part of [{key}]; move it above that line",
                        path.display()
                    )
                }));
                let text = flatten(&value).with_context(|| key.clone())?;
                if !text.is_empty() {
                    self.values.insert(setting.key, (text.into(), Origin::File(path.into())));
                }
            } else {
                let (path, nearest) = (path.display(), nearest_key(&key));
                self.warnings
                    .push(format!("{path}: unknown setting `{key}`; did you mean `{nearest}`?"));
            }
        }
        Ok(())
    }
}

/// The setting whose key is most like `misspelt`, which may also be a variable's name.
pub fn nearest_key(misspelt: &str) -> &'static str {
    let misspelt = misspelt.to_lowercase();
    let misspelt = misspelt.trim_start_matches("relto_");
    let distance = |key: &&str| strsim::damerau_levenshtein(key, misspelt);
    SETTINGS.iter().map(|setting| setting.key).min_by_key(distance).unwrap_or_default()
}

/// A file's value as a variable would spell it: lists and tables become one item per line.
fn flatten(value: &toml::Value) -> Result<String> {
    let lines: Result<Vec<String>> = match value {
        toml::Value::String(text) => return Ok(text.clone()),
        toml::Value::Integer(number) => return Ok(number.to_string()),
        toml::Value::Float(number) => return Ok(number.to_string()),
        toml::Value::Boolean(switch) => return Ok(switch.to_string()),
        toml::Value::Array(items) => items.iter().map(flatten).collect(),
        toml::Value::Table(pairs) => {
            pairs.iter().map(|(name, value)| Ok(format!("{name}={}", flatten(value)?))).collect()
        }
        toml::Value::Datetime(_) => bail!("no setting takes a date"),
    };
    Ok(lines?.join("\n"))
}

fn bad_value(key: &str, origin: &Origin) -> String {
    match origin {
        Origin::Variable(name) => format!("bad value of {name}"),
        Origin::File(path) => format!("bad value of `{key}` in {}", path.display()),
    }
}

impl Sources {
    /// Errors name the setting and its origin but not the value, which may be a secret.
    pub(super) fn parse<T>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some((value, origin)) = self.values.get(key) else {
            return Ok(None);
        };
        let parsed = value.to_str().context("not UTF-8").and_then(|text| parse(text.trim()));
        parsed.map(Some).with_context(|| bad_value(key, origin))
    }

    pub(super) fn switch(&self, key: &str) -> Result<bool> {
        Ok(self.parse(key, units::switch)?.unwrap_or(false))
    }

    /// In the file, a relative path starts at the file's folder.
    pub(super) fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        let path = |(value, origin): &(OsString, Origin)| {
            let base = match origin {
                Origin::File(file) => file.with_file_name(""),
                Origin::Variable(_) => PathBuf::new(),
            };
            paths::expand(value.as_ref(), &base).with_context(|| bad_value(key, origin))
        };
        self.values.get(key).map(path).transpose()
    }

    /// As `path`, but a bare name is left for a search of `PATH`.
    pub(super) fn program(&self, key: &str) -> Result<Option<PathBuf>> {
        match self.values.get(key) {
            Some((name, _)) if !name.as_encoded_bytes().contains(&b'/') => Ok(Some(name.into())),
            _ => self.path(key),
        }
    }
}
