//! Paths as people write them where no shell reads them: in the settings file, or in a CI's YAML.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use relto_base::env::variable;

/// Expands `~`, `$NAME` and `${NAME}`. A relative result starts at `base`.
pub fn expand(path: &Path, base: &Path) -> Result<PathBuf> {
    let mut expanded = PathBuf::new();
    for (position, part) in path.iter().enumerate() {
        // A folder that has such a name is meant as it is, unless an unexpanded setting made it.
        let exists = || base.join(&expanded).join(part).exists();
        match part.to_str() {
            Some(text) if position == 0 && text.starts_with('~') => {
                let home = env::home_dir().filter(|_| text == "~");
                ensure!(
                    home.is_some() || exists(),
                    "it starts with `~`, but not with a known home folder's `~/`"
                );
                expanded = home.unwrap_or(part.into());
            }
            Some(text) if text.contains('$') && (position == 0 || !exists()) => {
                let value = |name: &str| {
                    variable(name).and_then(|value| value.into_string().ok()).map(Some).ok_or(())
                };
                match shellexpand::env_with_context(text, value) {
                    Ok(text) if position == 0 => expanded.push(&*text),
                    Ok(text) => expanded.push(text.trim_start_matches('/')),
                    Err(_) if exists() => expanded.push(part),
                    Err(unset) => {
                        return Err(anyhow!("the variable {} is not set", unset.var_name));
                    }
                }
            }
            _ => expanded.push(part),
        }
    }
    Ok(base.join(expanded))
}
