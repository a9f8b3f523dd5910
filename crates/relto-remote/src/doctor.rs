//! Tries a server out and says what it offers, or what to mend.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use relto_base::digest::Digest;
use relto_engine::remote::Execution;
use tonic::Code;
use uuid::Uuid;

use super::fault::{Fault, Result};
use super::remote::Server;
use super::session::Session;
use super::{Remote, Toolchain};
use crate::settings::RemoteSettings;

/// A few lines on the server's cache, its execution and its workers' toolchain.
pub fn probe(settings: &RemoteSettings, toolchain: Toolchain) -> anyhow::Result<String> {
    let remote = Remote::new(settings, toolchain);
    let examining = examine(remote.session.clone(), remote.server.clone());
    let findings = remote.wait_for(examining).context("cannot start the network thread")?;
    remote.finish(true);
    findings
        .map_err(|fault| anyhow!("{}{}", remote.session.describe(&fault), remedy(&fault, settings)))
}

async fn examine(session: Arc<Session>, server: Server) -> Result<String> {
    let settings = &session.settings;
    let access = try_cache(&session, &server).await?;
    let mut lines =
        vec![format!("server: {}", settings.endpoint), format!("shared cache: {access}")];
    match (server.offers_execution().await?, settings.execution) {
        (false, Execution::Remote) => {
            return Err(Fault::local("the server offers no execution; set execution to local"));
        }
        (false, _) => lines.push("execution: not offered, so jobs run locally".into()),
        (true, Execution::Local) => lines.push("execution: offered, but set to local".into()),
        (true, _) => lines.push("execution: offered".into()),
    }
    let Server::Reapi(client) = server else { return Ok(lines.join("\n")) };
    let offer = client.connection.offer().await?;
    let compression = if offer.zstd_streams || offer.zstd_batches { "zstd" } else { "none" };
    lines.push(format!("compression: {compression}"));
    if offer.execution && settings.execution != Execution::Local {
        for tool in client.workers.tools().collect::<Vec<_>>() {
            client.check_toolchain(tool).await?;
            let (name, path) = (tool.0, client.workers.program(tool));
            lines.push(format!("workers' {name}: {path} matches this machine's"));
        }
    }
    Ok(lines.join("\n"))
}

/// A server may say that it took an entry, and drop it.
async fn try_cache(session: &Session, server: &Server) -> Result<&'static str> {
    let content = Uuid::new_v4().into_bytes();
    let key = Digest::of(&content);
    let read = || async {
        let found = server.lookup(&[key]).await.pop().flatten();
        session.health.first_fault().map_or(Ok(found), |fault| Err(fault.clone()))
    };
    read().await?;
    if session.settings.read_only {
        return Ok("readable, and not written to, as remote_read_only says");
    }
    let lost = |cause: &dyn std::fmt::Display| {
        Fault::local(format_args!("{cause}; set remote_read_only if it is not yours to write"))
    };
    let written = server.write(key, content.into()).await;
    written.map_err(|fault| if fault.is_refusal() { lost(&fault) } else { fault })?;
    match read().await? {
        Some(found) if found == content => Ok("an entry was written, and read back"),
        _ => Err(lost(&"the shared cache took an entry, and did not keep it")),
    }
}

fn remedy(fault: &Fault, settings: &RemoteSettings) -> &'static str {
    let scheme = settings.endpoint.split(':').next().unwrap_or_default();
    match (fault.code, scheme) {
        (Code::Unauthenticated | Code::PermissionDenied, "s3") => {
            "; check AWS's variables, and that they allow s3:GetObject and s3:ListBucket"
        }
        (Code::Unauthenticated | Code::PermissionDenied, "http" | "https") => {
            "; check remote_headers and remote_credential_helper"
        }
        (Code::Unauthenticated | Code::PermissionDenied, _) => {
            "; check remote_headers, remote_credential_helper and remote_instance"
        }
        (Code::Unavailable, "grpcs" | "https") => {
            "; check the address, remote_ca and remote_client_certificate, and that the port speaks TLS"
        }
        (Code::DeadlineExceeded, _) => {
            "; check the address and any firewall, or raise remote_timeout"
        }
        (_, "s3") => "; check the bucket, AWS_REGION and AWS_ENDPOINT_URL",
        (Code::Unavailable, "http") => "; check that the server is up",
        (_, "http" | "https") => "",
        (Code::Unavailable, _) => "; check that the server is up, and use grpcs:// if it wants TLS",
        (Code::Unimplemented, _) => "; check that the address is a REAPI v2 server's",
        (Code::InvalidArgument | Code::FailedPrecondition | Code::NotFound, _) => {
            "; check remote_instance and remote_platform"
        }
        _ => "",
    }
}
