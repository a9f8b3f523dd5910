//! Why a link goes to plain lld.

use anyhow::Error;
use relto_base::os::stamp::Changed;
use relto_lld::error::{Obstacle, Refused};
use relto_lld::gcc::GccLto;

/// The kinds of reason for which a link has no LTO to lose.
pub const NO_LTO: [&str; 2] = ["no_bitcode", "nothing_linked"];

/// Each prints as the report's `reason`.
#[derive(Debug, thiserror::Error)]
pub enum Passthrough {
    #[error("relto is disabled")]
    Disabled,
    /// It, or a response file, cannot be read.
    #[error("{0:#}")]
    CommandLine(Error),
    #[error("the link has no bitcode")]
    NoBitcode,
    #[error("the link has no bitcode: {0}")]
    Gcc(GccLto),
    /// lld is of another release, or cannot be identified.
    #[error("{0:#}")]
    Toolchain(Error),
    /// One is missing, damaged or of a kind that cannot be read twice.
    #[error("{0:#}")]
    Input(Error),
    #[error("LLD_REPRODUCE is set")]
    Reproduce,
    /// One is unknown, or is left to lld.
    #[error("{0:#}")]
    Option(Error),
    #[error("{0:#}")]
    Refused(Error),
    #[error("lld linked no {0}")]
    NothingLinked(&'static str),
    #[error("{0:#}")]
    HandOff(Error),
    #[error("{0:#}")]
    InputChanged(Error),
    /// relto could not go on, as on a full disk.
    #[error("{0:#}")]
    Failure(Error),
}

impl Passthrough {
    /// For any error that ended a pipeline.
    pub fn of(error: Error) -> Self {
        match error.downcast() {
            Ok(reason) => reason,
            Err(error) if error.is::<Refused>() => Self::Refused(error),
            Err(error) if error.is::<Obstacle>() => Self::HandOff(error),
            Err(error) if error.is::<Changed>() => Self::InputChanged(error),
            Err(error) => Self::Failure(error),
        }
    }

    /// For a link in which lld ran no ThinLTO back end.
    pub fn of_no_module(exit_code: i32, stderr: &[u8]) -> Self {
        match exit_code {
            0 => Self::NothingLinked("ThinLTO module"),
            _ => Self::Refused(Refused::with(stderr).into()),
        }
    }

    /// The report's `reason_kind`, by which links can be counted. These names never change.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::CommandLine(_) => "command_line",
            Self::NoBitcode | Self::Gcc(_) => "no_bitcode",
            Self::Toolchain(_) => "toolchain",
            Self::Input(_) => "input",
            Self::Reproduce => "reproduce",
            Self::Option(_) => "option",
            Self::Refused(_) => "refused",
            Self::NothingLinked(_) => "nothing_linked",
            Self::HandOff(_) => "hand_off",
            Self::InputChanged(_) => "input_changed",
            Self::Failure(_) => "failure",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_kind_and_all_its_words() {
        let changed = Error::new(Changed("a.o".into())).context("lib.a");
        let reason = Passthrough::of(changed);
        assert_eq!(reason.kind(), "input_changed");
        assert_eq!(reason.to_string(), "lib.a: a.o changed during the link");
        assert_eq!(Passthrough::of(Passthrough::NoBitcode.into()).kind(), "no_bitcode");
        assert_eq!(Passthrough::of(anyhow::anyhow!("no room")).kind(), "failure");
    }
}
