//! LLVM bitcode: the bitstream, summaries, symbol tables, and in `ir` the IR as records. No I/O.
//!
//! Internal to relto: any release may change any of it.

pub mod codes;
pub mod file;
pub mod header;
pub mod index;
pub mod ir;
pub mod packed;
pub mod probe;
pub mod reader;
pub mod stub;
pub mod writer;

use md5::{Digest, Md5};

/// The number by which ThinLTO knows a symbol: part of the MD5 of its name.
pub type Guid = u64;

/// `source` is the module's source file for a local symbol, and `None` for any other.
/// See `GlobalValue::getGlobalIdentifier` in `IR/GlobalValue.h`.
pub fn guid(name: &[u8], source: Option<&[u8]>) -> Guid {
    let mut md5 = Md5::new();
    if let Some(source) = source {
        md5.update(if source.is_empty() { b"<unknown>" } else { source });
        md5.update(b";");
    }
    md5.update(name.strip_prefix(b"\x01").unwrap_or(name));
    md5.finalize()[..8].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

/// The SHA-1 that the compiler stored in a ThinLTO module; all zero if it stored none.
pub type ModuleHash = [u32; 5];

/// A record's operands as the characters they spell.
pub fn text(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&character| character as u8).collect()
}

#[cfg(test)]
mod tests;
