//! Something that went wrong, and whether trying again could help.

use std::error::Error;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bazel_remote_apis::google::{protobuf, rpc};
use prost::Message;
use tonic::{Code, Status};

pub type Result<T> = std::result::Result<T, Fault>;

/// Its text may quote the server, so it is shown only through `Session::describe`.
#[derive(Clone, Debug)]
pub struct Fault {
    pub code: Code,
    /// How long the server asks to be left alone.
    pub delay: Duration,
    text: Arc<str>,
    settled: bool,
}

impl Fault {
    pub fn new(code: Code, text: impl Display) -> Self {
        Self { code, delay: Duration::ZERO, text: text.to_string().into(), settled: false }
    }

    /// A problem that the server did not report and no retry will mend.
    pub fn local(text: impl Display) -> Self {
        Self::new(Code::Unknown, text).settled()
    }

    /// The server's answer breaks the protocol or fails a check.
    pub fn bad_answer(text: impl Display) -> Self {
        Self::new(Code::DataLoss, text)
    }

    /// Turns a status inside a response into a result.
    pub fn check(status: Option<rpc::Status>) -> Result<()> {
        match status {
            Some(status) if status.code != 0 => {
                let delay = delay_in(&status);
                Err(Self::from(Status::new(status.code.into(), status.message)).after(delay))
            }
            _ => Ok(()),
        }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn during(self, activity: &str) -> Self {
        Self { text: format!("{activity}: {}", self.text).into(), ..self }
    }

    /// Marks it as not worth another attempt at any level, so that retries do not multiply.
    pub fn settled(self) -> Self {
        Self { settled: true, ..self }
    }

    pub fn is_settled(&self) -> bool {
        self.settled || self.is_refusal()
    }

    /// The same request may well succeed.
    pub fn is_transient(&self) -> bool {
        use Code::*;
        let passing = [Unavailable, DeadlineExceeded, ResourceExhausted, Aborted, Cancelled];
        !self.settled && (passing.contains(&self.code) || matches!(self.code, Internal | Unknown))
    }

    /// The server will treat every request of this kind alike.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, Code::PermissionDenied | Code::Unauthenticated | Code::Unimplemented)
    }
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        // Only a status made on this side has a source, and its code says little.
        let fault = match status.source() {
            Some(source) => Self::new(Code::Unavailable, root_cause(source)),
            None if status.message().is_empty() => {
                Self::new(status.code(), format_args!("{:?}", status.code()))
            }
            None => {
                Self::new(status.code(), format_args!("{:?}: {}", status.code(), status.message()))
            }
        };
        fault
            .after(rpc::Status::decode(status.details()).map_or(Duration::ZERO, |it| delay_in(&it)))
    }
}

/// `google.rpc.RetryInfo`, which `bazel_remote_apis` lacks.
#[derive(Message)]
struct RetryInfo {
    #[prost(message, tag = "1")]
    retry_delay: Option<protobuf::Duration>,
}

fn delay_in(status: &rpc::Status) -> Duration {
    let delay = |detail: &protobuf::Any| {
        detail.type_url.ends_with("/google.rpc.RetryInfo").then_some(())?;
        let delay = RetryInfo::decode(&detail.value[..]).ok()?.retry_delay?;
        Duration::try_from_secs_f64(delay.seconds as f64 + f64::from(delay.nanos) / 1e9).ok()
    };
    status.details.iter().find_map(delay).unwrap_or_default()
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path)
        .map_err(|error| Fault::local(format_args!("cannot read {}: {error}", path.display())))
}

/// The outer layers of a transport error say only "transport error".
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
