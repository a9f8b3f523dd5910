//! The error by which any step of splitting gives up.

/// Says why only the module as it is, in lld's hands, is sure to give lld's result.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NeedsWhole(pub String);
