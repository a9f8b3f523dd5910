//! `relto config`.

use std::fmt::Write;

use anyhow::Result;

use crate::settings::sources::{Sources, settings_file};
use crate::settings::table::SETTINGS;
use crate::settings::{Settings, nearest_variable};

pub fn describe() -> Result<String> {
    let sources = Sources::load()?;
    let settings = Settings::from_sources(&sources)?;
    let mut text = match settings_file() {
        Some(path) => format!(
            "Settings file: {}{}\n\n",
            path.display(),
            if path.exists() { "" } else { " (absent)" }
        ),
        None => "Settings file: none\n\n".into(),
    };
    for setting in SETTINGS {
        let given = sources.values.get(setting.key);
        let origin = given.map_or("default".into(), |(_, origin)| origin.to_string());
        let value = match (setting.key, given) {
            ("cache_dir", _) => {
                settings.cache_folder(None).unwrap_or_default().display().to_string()
            }
            ("partitions", None) => if settings.exact { "off" } else { "auto" }.into(),
            ("remote_headers", Some(_)) => "(hidden)".into(),
            (_, Some((value, _))) => value.to_string_lossy().replace('\n', ", "),
            (_, None) => setting.default.replace('`', ""),
        };
        writeln!(text, "{:26} {value}  [{origin}]", setting.key)?;
    }
    for warning in sources.warnings.iter().cloned().chain(misspelt_variables(usize::MAX)) {
        writeln!(text, "\nwarning: {warning}")?;
    }
    Ok(text)
}

/// Variables that are no setting, but are within `distance` edits of one.
pub fn misspelt_variables(distance: usize) -> impl Iterator<Item = String> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter_map(move |name| {
        let nearest = nearest_variable(&name)?;
        (strsim::damerau_levenshtein(&name, &nearest) <= distance)
            .then(|| format!("unknown variable {name}; did you mean {nearest}?"))
    })
}
