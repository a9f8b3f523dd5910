//! A module's IR as records whose operands know what they refer to. No I/O.
//!
//! Digesting one definition and copying some to a partition both need to follow and renumber
//! references, and nothing more. So this model knows which operands are types, values or metadata,
//! but not what an instruction does. A record it does not know is an error, never a guess.

mod attributes;
mod body;
mod canonical;
mod declaration;
mod excerpt;
pub mod field;
mod global;
mod layout;
mod module;
mod parse;
mod records;
pub mod write;

pub use body::Body;
pub use excerpt::{Excerpt, Surroundings};
pub use global::{Global, Kind, bare};
pub use module::{Comdat, Module, Table};
pub use records::{Coding, Operand, Record, Records, Value};
