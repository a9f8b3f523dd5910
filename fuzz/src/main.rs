//! Fuzzes relto's parsers; `FUZZ_TARGET` says which. `fuzz/run` builds, seeds and runs this.

#![no_main]

mod records;
#[path = "../../src/settings/mod.rs"]
#[allow(dead_code)] // The `relto` package has no library, and only the parser is called.
mod settings;
mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = targets::ALL.iter().find(|(known, _)| *known == name);
    found.expect("FUZZ_TARGET names a function of targets.rs").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, room: usize, seed: u32| {
    let by_record =
        (!seed.is_multiple_of(4)).then(|| records::mutated(&bytes[..size], seed)).flatten();
    match by_record.filter(|mutated| mutated.len() <= room) {
        Some(mutated) => {
            bytes[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(bytes, size, room),
    }
});
