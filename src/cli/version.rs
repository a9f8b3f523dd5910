//! `relto --version`. Under lld's names, and for `-v`, lld answers: Meson takes the first number in
//! the line for lld's version.

use relto_lld::flavour::Flavour;
use relto_lld::identity::lld_banner;
use relto_lld::locate::find_lld;

use crate::settings::Settings;
use crate::settings::sources::Sources;

const OWN: &str = concat!("relto ", env!("CARGO_PKG_VERSION"));

pub fn own() -> String {
    format!("{OWN}\n")
}

/// Builds that run the linker themselves, as Linux's does, look for `LLD` and the word after it.
pub fn with_lld() -> String {
    let settings = Sources::load().and_then(|sources| Settings::from_sources(&sources));
    let chosen = settings.ok().and_then(|settings| settings.llvm);
    find_lld(chosen.as_deref(), Flavour::Elf, None)
        .and_then(|lld| lld_banner(&lld, Flavour::Elf))
        .map_or_else(|_| own(), |banner| format!("{OWN} with {banner}\n"))
}
