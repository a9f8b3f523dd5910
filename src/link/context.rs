//! What a pipeline starts from.

use std::ffi::OsString;

use relto_engine::exec::ExecContext;
use relto_lld::inputs::Inputs;
use relto_lld::linker::Linker;
use relto_lld::stamps::Stamps;
use relto_lto::config::LtoConfig;
use relto_lto::exactness::Exactness;

use super::jobs::journal::Journal;
use super::jobs::keys::KeyBase;
use crate::settings::{Backend, Partitions};

/// A pipeline takes this apart in its first line, and gives each step only what that step needs.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub linker: Linker<'a>,
    pub inputs: &'a Inputs,
    pub config: &'a LtoConfig,
    pub stamps: Stamps<'a>,
    pub key_base: &'a KeyBase,
    pub journal: &'a Journal,
    pub exec: ExecContext<'a>,
    pub backend: Backend,
    pub partitions: Partitions,
    /// Why partitions may not run the optimiser's tail, if an attempt has shown that.
    pub tail_off: Option<&'a str>,
    pub is_eager: bool,
    pub exactness: Exactness,
    /// For the run of lld that writes the output.
    pub extra_args: &'a [OsString],
}

impl Link<'_> {
    pub fn is_exact(self) -> bool {
        self.exactness == Exactness::Exact
    }

    pub fn takes_liberties(self) -> bool {
        self.exactness == Exactness::Loose
    }
}
