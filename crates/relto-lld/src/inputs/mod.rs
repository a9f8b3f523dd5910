//! Finds the files that a link may read, and the bitcode among them.
//!
//! This follows each flavour's driver but never replaces it: lld may turn up a module that is not
//! found here.

mod coff;
mod collector;
mod elf;
mod found;
mod macho;
mod members;
mod misses;
mod search;
#[cfg(test)]
mod tests;
mod wasm;
mod window;

use self::collector::Collector;
pub use self::collector::rereadable;
pub use self::found::{Archive, ArchiveId, Bitcode, Inputs, Kinds, Member, Slice};
pub use self::members::member_id;
use crate::command::CommandLine;
use crate::flavour::Flavour;

impl Inputs {
    pub fn find(command: &CommandLine) -> Self {
        let mut collector = Collector::new(command);
        match command.flavour {
            Flavour::Elf => elf::find(command, &mut collector),
            Flavour::Coff | Flavour::MinGw => coff::find(command, &mut collector),
            Flavour::MachO => macho::find(command, &mut collector),
            Flavour::Wasm => wasm::find(command, &mut collector),
        }
        collector.finish()
    }
}
