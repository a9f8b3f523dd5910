//! Keeps lld from splitting Full LTO's module itself.
//!
//! `SplitModule` makes each static a hidden global under its own name, where it captures calls meant
//! for a library's function. So a link that relto leaves to lld gets one partition.

use std::ffi::OsString;

use super::flavour::Flavour;
use super::response::{self, Quoting};

/// The emulations that choose MinGW's driver.
const MINGW: [&str; 7] =
    ["i386pe", "i386pep", "thumb2pe", "arm64pe", "arm64ecpe", "arm64xpe", "mipspe"];

/// The option to put last, if `args` may ask for partitions.
pub fn switch_off(args: &[OsString], flavour: Flavour) -> Option<&'static str> {
    let (name, off) = match flavour {
        Flavour::Elf | Flavour::Wasm => ("lto-partitions=", "--lto-partitions=1"),
        Flavour::Coff => ("lldltopartitions=", "/opt:lldltopartitions=1"),
        Flavour::MinGw => ("lldltopartitions=", "-Xlink=/opt:lldltopartitions=1"),
        Flavour::MachO => return None,
    };
    let asks = |word: &OsString| {
        let word = word.to_string_lossy().to_ascii_lowercase();
        let is_option = word.starts_with(['-', '/']) || word.starts_with(name);
        let count = word.rsplit_once(name).filter(|_| is_option)?.1.split(',').next()?;
        // lld must still see a count that it would refuse.
        Some(count.parse::<u64>().is_ok_and(|count| count > 1))
    };
    // MinGW's driver goes by the name of ELF's, and has no such option.
    let is_mingw = || {
        args.iter().any(|word| {
            word.to_str().is_some_and(|word| MINGW.iter().any(|name| word.ends_with(name)))
        })
    };
    let words = [&response::from_environment(flavour), args].concat();
    let is_asked = match Quoting::of(flavour, args).expand_files(&words) {
        // These write each partition's assembly to a file of its own, and no program.
        Ok(words)
            if words.iter().any(|word| {
                ["emit-asm", "lldemit:asm"]
                    .iter()
                    .any(|end| word.as_encoded_bytes().ends_with(end.as_bytes()))
            }) =>
        {
            false
        }
        Ok(words) => words.iter().rev().find_map(asks).unwrap_or(false),
        // Such as a pipe, which only lld may read.
        Err(_) => flavour != Flavour::Elf || !is_mingw(),
    };
    is_asked.then_some(off)
}
