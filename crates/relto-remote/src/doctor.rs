//! Tries a cluster out and says what it offers, or what to mend.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use relto_base::digest::Hasher;
use relto_engine::remote::Execution;
use tonic::Code;

use super::client::Client;
use super::fault::{Fault, Result};
use super::{Remote, Toolchain};
use crate::settings::RemoteSettings;

/// A few lines on the server's cache, its execution and its workers' toolchain.
pub fn probe(settings: &RemoteSettings, toolchain: Toolchain) -> anyhow::Result<String> {
    let remote = Remote::new(settings, toolchain);
    let client = remote.client.clone();
    let findings = remote.wait_for(examine(client)).context("cannot start the network thread")?;
    remote.finish(true);
    findings.map_err(|fault| {
        anyhow!("{}{}", remote.client.connection.describe(&fault), remedy(&fault, settings))
    })
}

async fn examine(client: Arc<Client>) -> Result<String> {
    let settings = &client.connection.settings;
    let offer = client.connection.offer().await?;
    client.lookup(&[Hasher::new("doctor").finish()]).await;
    if let Some(fault) = client.connection.health.first_fault() {
        return Err(fault.clone());
    }
    let access = match (settings.read_only, offer.cache_writes) {
        (true, _) => "read only, as remote_read_only says",
        (false, false) => "read only, as the server says",
        (false, true) => "readable, and the server says writable",
    };
    let compression = if offer.zstd_streams || offer.zstd_batches { "zstd" } else { "none" };
    let mut lines = vec![
        format!("server: {}", settings.endpoint),
        format!("shared cache: {access}"),
        format!("compression: {compression}"),
    ];
    match (offer.execution, settings.execution) {
        (false, Execution::Remote) => {
            return Err(Fault::local("the server offers no execution; set execution to local"));
        }
        (false, _) => lines.push("execution: not offered, so jobs run locally".into()),
        (true, Execution::Local) => lines.push("execution: offered, but set to local".into()),
        (true, _) => {
            lines.push("execution: offered".into());
            for tool in client.workers.tools().collect::<Vec<_>>() {
                client.check_toolchain(tool).await?;
                let (name, path) = (tool.0, client.workers.program(tool));
                lines.push(format!("workers' {name}: {path} matches this machine's"));
            }
        }
    }
    Ok(lines.join("\n"))
}

fn remedy(fault: &Fault, settings: &RemoteSettings) -> &'static str {
    match fault.code {
        Code::Unauthenticated | Code::PermissionDenied => {
            "; check remote_headers, remote_credential_helper and remote_instance"
        }
        Code::Unavailable if settings.endpoint.starts_with("grpcs:") => {
            "; check the address, remote_ca and remote_client_certificate, and that the port speaks TLS"
        }
        Code::Unavailable => "; check that the server is up, and use grpcs:// if it wants TLS",
        Code::DeadlineExceeded => "; check the address and any firewall, or raise remote_timeout",
        Code::Unimplemented => "; check that the address is a REAPI v2 server's",
        Code::InvalidArgument | Code::FailedPrecondition | Code::NotFound => {
            "; check remote_instance and remote_platform"
        }
        _ => "",
    }
}
