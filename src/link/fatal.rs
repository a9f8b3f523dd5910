//! The errors that end a link. Any other error only sends it to plain lld, as its reason.

use anyhow::Error;
use relto_lld::error::Died;

/// Something the user asked for is wrong, or failed, in a way that plain lld would hide or repeat.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(pub String);

impl Fatal {
    pub fn of(error: Error) -> Self {
        Self(format!("{error:#}"))
    }
}

pub fn is_fatal(error: &Error) -> bool {
    error.is::<Fatal>() || error.is::<Died>()
}
