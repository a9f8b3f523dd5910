//! Which names have a serial number that digests leave out.

use relto_bitcode::codes::linkage;
use relto_bitcode::ir::{Global, Kind};

use crate::thin::fingerprint::Naming;

pub fn naming(global: &Global) -> Naming {
    let is_private_data = global.kind == Kind::Variable && global.linkage() == linkage::PRIVATE;
    // LDS is sorted by name, serial number and all.
    let is_plain = global.comdat.is_none() && global.address_space() == 0;
    if is_private_data && is_plain && stem(&global.name).is_some() {
        Naming::Numbered
    } else if global.is_local() {
        Naming::Local
    } else {
        Naming::External
    }
}

/// `.str` for `.str.12` and for `.str`, and `anon` for the `anon.HASH.3` of `NameAnonGlobals`.
pub fn stem(name: &[u8]) -> Option<&[u8]> {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    match name[..name.len() - digits].strip_suffix(b".").filter(|_| digits > 0) {
        Some(stem) if stem.len() == "anon.".len() + 32 && stem.starts_with(b"anon.") => {
            Some(b"anon")
        }
        None if matches!(name, b".str" | b"str") => Some(name),
        stem => stem,
    }
}
