//! The jobserver of the make or cargo that runs this link.

#![allow(unsafe_code)] // The jobserver is named by descriptor numbers in the environment.

use std::sync::OnceLock;

use jobserver::Client;

static INHERITED: OnceLock<Option<Client>> = OnceLock::new();

/// `main` calls this first: later, a stale descriptor number could be a file of relto's own.
pub fn inherited() -> Option<&'static Client> {
    // SAFETY: nothing is open yet on the first call, and the descriptors are checked to be pipes.
    INHERITED.get_or_init(|| unsafe { Client::from_env_ext(true) }.client.ok()).as_ref()
}
