//! Notices a file that changes while several runs of lld are reading it.

use anyhow::Result;
use relto_base::os::stamp::Stamped;

use crate::identity::Identity;

/// All that any run of lld reads, as it was when the link began.
#[derive(Clone, Copy)]
pub struct Stamps<'a> {
    pub inputs: &'a [Stamped],
    pub config: &'a [Stamped],
    pub lld: &'a Identity,
}

impl Stamps<'_> {
    pub fn check_all(self) -> Result<()> {
        self.inputs.iter().try_for_each(Stamped::check)?;
        self.check_tools()
    }

    /// What a back end reads besides its modules.
    pub fn check_tools(self) -> Result<()> {
        self.config.iter().try_for_each(Stamped::check)?;
        self.lld.check_unchanged()
    }
}
