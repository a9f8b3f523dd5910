//! The settings of a shared cache or a cluster.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use relto_engine::remote::Execution;
use relto_remote::settings::{Proxies, RemoteSettings, STORAGE_SCHEMES, WorkerToolchain};

use super::sources::Sources;
use super::units;

pub fn from_sources(sources: &Sources) -> Result<Option<RemoteSettings>> {
    let execution = sources.parse("execution", |text| match text.to_lowercase().as_str() {
        "local" => Ok(Execution::Local),
        "remote" => Ok(Execution::Remote),
        "both" => Ok(Execution::Both),
        _ => bail!("expected local, remote or both"),
    })?;
    let Some(endpoint) = sources.parse("remote", endpoint)? else {
        return Ok(None);
    };
    let toolchain = sources.parse("remote_llvm", |text| match text {
        "upload" => Ok(WorkerToolchain::Upload),
        folder if folder.starts_with('/') => Ok(WorkerToolchain::Folder(folder.into())),
        _ => bail!("expected an absolute folder, or upload"),
    })?;
    let positive = |text: &str| {
        text.parse().ok().filter(|&count| count > 0).context("expected a number above 0")
    };
    let duration = |key, default| -> Result<Duration> {
        Ok(sources.parse(key, units::duration)?.unwrap_or(Duration::from_secs(default)))
    };
    let settings = RemoteSettings {
        endpoint,
        execution: execution.unwrap_or(Execution::Both),
        read_only: sources.switch("remote_read_only")?,
        instance: sources.parse("remote_instance", |text| Ok(text.into()))?.unwrap_or_default(),
        headers: sources.parse("remote_headers", |text| pairs(text, &['\n']))?.unwrap_or_default(),
        credential_helper: sources.program("remote_credential_helper")?,
        cloud_credentials: sources.switch("remote_cloud_credentials")?,
        proxies: Arc::new(Proxies::from_env()),
        ca: sources.path("remote_ca")?,
        client_certificate: sources.path("remote_client_certificate")?,
        client_key: sources.path("remote_client_key")?,
        platform: sources
            .parse("remote_platform", |text| pairs(text, &['\n', ',']))?
            .unwrap_or_default(),
        toolchain: toolchain.unwrap_or(WorkerToolchain::SameFolder),
        jobs: sources.parse("remote_jobs", positive)?.unwrap_or(1000),
        timeout: duration("remote_timeout", 15)?,
        job_timeout: duration("remote_job_timeout", 3600)?,
        keep_alive: duration("remote_keep_alive", 60)?,
        retries: sources
            .parse("remote_retries", |text| text.parse().context("expected a number"))?
            .unwrap_or(2),
    };
    ensure!(
        settings.client_certificate.is_some() == settings.client_key.is_some(),
        "remote_client_certificate and remote_client_key must be set together"
    );
    Ok(Some(settings))
}

fn endpoint(text: &str) -> Result<String> {
    let mut known = ["grpc://", "grpcs://", "unix:"].into_iter().chain(STORAGE_SCHEMES);
    ensure!(
        known.any(|scheme| text.strip_prefix(scheme).is_some_and(|rest| !rest.is_empty())),
        "expected grpc://HOST:PORT, grpcs://HOST:PORT, unix:PATH, http(s)://HOST/FOLDER or s3://BUCKET/FOLDER"
    );
    ensure!(
        text.starts_with("unix:") || !text.contains(['@', '?']),
        "put credentials in remote_headers, not in the endpoint"
    );
    // S3 would spell any other character anew before it checks a signature.
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._/".contains(letter);
    ensure!(
        text.strip_prefix("s3://").is_none_or(|path| path.chars().all(is_plain)),
        "a bucket and its folder may have only letters, digits and - . _ /"
    );
    ensure!(text.starts_with("unix:") || !text.contains('#'), "an address cannot have a #");
    Ok(text.into())
}

fn pairs(text: &str, separators: &[char]) -> Result<Vec<(String, String)>> {
    let items = text.split(separators).map(str::trim).filter(|item| !item.is_empty());
    items
        .map(|item| {
            let (name, value) = item.split_once(['=', ':']).context("expected name=value pairs")?;
            Ok((name.trim().into(), value.trim().into()))
        })
        .collect()
}
