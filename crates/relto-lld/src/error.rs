//! The ways in which a run of lld disappoints, which the caller tells apart.

use thiserror::Error;

/// lld found fault with the link before LTO. Plain lld will say so in its own words.
#[derive(Debug, Error)]
#[error("lld stopped before any back end ran: {0}")]
pub struct Refused(String);

impl Refused {
    pub fn with(diagnostics: &[u8]) -> Self {
        Self(crate::diagnostics::first_error(diagnostics))
    }
}

/// Something in this link would not come out as plain lld's if relto supplied the objects.
#[derive(Debug, Error)]
#[error("{0}")]
pub struct Obstacle(pub String);

/// lld died of a signal while writing the output, as plain lld would have.
#[derive(Debug, Error)]
#[error("{program} died of {signal}{hint}")]
pub struct Died {
    pub program: &'static str,
    pub signal: String,
    pub hint: &'static str,
}
