//! The errors that end a link. Any other error only sends it to plain lld, as its reason.

/// Something the user asked for is wrong, or failed, in a way that plain lld would hide or repeat.
#[derive(Debug)]
pub struct Fatal(pub String);

impl Fatal {
    pub fn of(error: anyhow::Error) -> Self {
        Self(format!("{error:#}"))
    }
}

impl std::fmt::Display for Fatal {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Fatal {}
