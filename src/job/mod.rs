//! The unit of work. A ThinLTO module and a Full LTO partition are the same kind of job.

pub mod elf;
pub mod portable;
pub mod rebind;
