//! Fuzzes relto's parsers; `FUZZ_TARGET` says which. `fuzz/run` builds, seeds and runs this.
//!
//! relto has no library, so its modules are included from their files.

#![no_main]
#![allow(dead_code, unused_imports)] // Only the parsers of each module are called.

#[path = "../../src"]
mod relto {
    pub mod bitcode;
    pub mod cache;
    pub mod digest;
    pub mod fatal;
    pub mod graph;
    pub mod ir;
    pub mod job;
    pub mod settings;
    pub mod split;
    pub mod text;
    pub mod thin;
    pub mod lld {
        pub mod archive;
        pub mod clang;
        pub mod command;
        pub mod config;
        pub mod dtlto;
        pub mod inputs;
        mod llvm_options;
        mod options;
        pub mod response;
        pub mod script;
        mod search;
    }
    pub mod sys {
        pub mod folders;
        pub mod stamp;
        pub mod threads;
    }
}
mod records;
mod targets;

use std::sync::LazyLock;

use relto::*;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = targets::ALL.iter().find(|(known, _)| *known == name);
    found.expect("FUZZ_TARGET names a function of targets.rs").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, room: usize, seed: u32| {
    let by_record = (seed % 4 != 0).then(|| records::mutated(&bytes[..size], seed)).flatten();
    match by_record.filter(|mutated| mutated.len() <= room) {
        Some(mutated) => {
            bytes[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(bytes, size, room),
    }
});
