//! What relto knows of LTO itself: its configuration, the keys of ThinLTO jobs, splitting, and
//! fix-ups of cached objects. All of it is data in, data out: it opens no file and starts no process.
//!
//! Internal to relto: any release may change any of it.

pub mod clang;
pub mod config;
pub mod elf;
pub mod exactness;
pub mod fix_ups;
pub mod keys;
pub mod llvm_options;
pub mod objects;
pub mod pipeline;
pub mod places;
pub mod release;
pub mod restamp;
pub mod split;
pub mod thin;
