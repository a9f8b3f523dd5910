//! TLS, sockets, credentials, instance names and platform properties.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use relto_remote::probe;
use relto_remote::settings::RemoteSettings;
use tonic::Status;

use super::cluster::{Cluster, Engine};
use super::fixtures::*;
use super::meddler::{Meddler, Treatment};
use super::proxy::{Certificates, Proxy};

pub const TOKEN: &str = "Bearer correct-horse";

fn complaint(settings: &RemoteSettings) -> String {
    probe(settings, toolchain()).unwrap_err().to_string()
}

/// Admits only `TOKEN`, and carelessly quotes any other.
fn doorman(cluster: &Cluster) -> Meddler {
    Meddler::start(&cluster.endpoint(), |call, _| match call.headers.get("authorization") {
        Some(token) if token == TOKEN => Treatment::Forward,
        other => Treatment::Fail(Status::unauthenticated(format!("who is {other:?}?"))),
    })
}

pub fn helper(folder: &Path, body: &str) -> Option<PathBuf> {
    let (source, path) = (folder.join("source"), folder.join("helper"));
    fs::write(&source, format!("#!/bin/sh\ncd \"${{0%/*}}\"\n{body}\n")).unwrap();
    // Written by another process: a file that this one has had open may be too busy to run.
    assert!(Command::new("install").arg(source).arg(&path).status().unwrap().success());
    Some(path)
}

#[test]
fn tls_trusts_only_the_named_authority() {
    let (cluster, ours) = (Cluster::start(Engine::BuildBox), Certificates::generate());
    let proxy = Proxy::start_tls(&cluster.endpoint(), &ours, false);
    let mut settings = RemoteSettings { retries: 0, ..settings(proxy.endpoint()) };
    let theirs = Certificates::generate();
    for ca in [None, Some(theirs.ca())] {
        assert!(complaint(&RemoteSettings { ca, ..settings.clone() }).contains("certificate"));
    }
    assert_eq!(proxy.bytes_to_server(), 0);
    settings.ca = Some(ours.ca());
    assert_same_as_local(connect(&settings), &[job(0)]);
}

#[test]
fn mutual_tls_needs_the_client_certificate() {
    let (cluster, certificates) = (Cluster::start(Engine::BuildBox), Certificates::generate());
    let proxy = Proxy::start_tls(&cluster.endpoint(), &certificates, true);
    let mut settings = RemoteSettings { ca: Some(certificates.ca()), ..settings(proxy.endpoint()) };
    assert!(complaint(&settings).contains("remote_client_certificate"));
    assert_eq!(proxy.bytes_to_server(), 0);
    settings.client_certificate = Some(certificates.client_certificate());
    settings.client_key = Some(certificates.client_key());
    assert_shares_entries(&settings);
}

#[test]
fn grpcs_never_falls_back_to_plain_text() {
    let (cluster, certificates) = (Cluster::start(Engine::BuildBox), Certificates::generate());
    let meddler = Meddler::watching(&cluster.endpoint());
    let mut settings = settings(meddler.endpoint.replace("grpc:", "grpcs:"));
    settings.ca = Some(certificates.ca());
    assert_unavailable(connect(&settings), &[job(0)], "grpcs://");
    assert_eq!(meddler.count("GetCapabilities"), 0);
}

#[test]
fn a_unix_socket_works() {
    let (cluster, folder) = (Cluster::start(Engine::BuildBox), tempfile::tempdir().unwrap());
    let proxy = Proxy::start_unix(&cluster.endpoint(), &folder.path().join("socket"));
    assert_shares_entries(&settings(proxy.endpoint()));
}

#[test]
fn headers_are_sent_and_never_shown() {
    let cluster = Cluster::start(Engine::BuildBox);
    let doorman = doorman(&cluster);
    let with = |token: &str| RemoteSettings {
        headers: vec![("Authorization".into(), token.into())],
        ..settings(doorman.endpoint.clone())
    };
    assert_same_as_local(connect(&with(TOKEN)), &[job(0)]);
    for (token, cause) in [("Bearer hunter2", "[redacted]"), ("hunter2\u{1}", "a header")] {
        assert!(!assert_unavailable(connect(&with(token)), &[job(0)], cause).contains("hunter2"));
    }
}

#[test]
fn a_credential_helper_is_asked_again_when_its_token_is_rejected() {
    let (cluster, folder) = (Cluster::start(Engine::BuildBox), tempfile::tempdir().unwrap());
    let doorman = doorman(&cluster);
    let mut settings = settings(doorman.endpoint.clone());
    let body = format!(
        r#"[ "$1" = get ] || exit 1
        if [ -f asked ]; then token="{TOKEN}"; else token=expired; fi; cat >asked
        echo '{{"headers": {{"authorization": ["'"$token"'"]}}}}'"#
    );
    settings.credential_helper = helper(folder.path(), &body);
    assert_shares_entries(&settings);
    let asked = fs::read_to_string(folder.path().join("asked")).unwrap();
    assert_eq!(asked, format!(r#"{{"uri":"{}"}}"#, doorman.endpoint.replace("grpc:", "http:")));

    for (body, cause) in [("echo hunter2", "expected"), ("echo hunter2 >&2; exit 3", "status: 3")] {
        settings.credential_helper = helper(folder.path(), body);
        assert!(!assert_unavailable(connect(&settings), &[job(0)], cause).contains("hunter2"));
    }
    settings.timeout = Duration::from_millis(200);
    settings.credential_helper = helper(folder.path(), "exec sleep 100");
    assert!(complaint(&settings).contains("no answer"));
}

#[test]
fn the_instance_and_platform_reach_the_server() {
    let cluster = Cluster::start(Engine::Bazel);
    let meddler = Meddler::start(&cluster.endpoint(), |call, _| {
        let named = call.messages[0].windows(8).any(|bytes| bytes == b"team/lto");
        if named { Treatment::Forward } else { Treatment::Fail(Status::not_found("no instance")) }
    });
    let mut settings = settings(meddler.endpoint.clone());
    settings.instance = "team/lto".into();
    settings.platform = vec![("OSFamily".into(), "linux".into()), ("ISA".into(), "x86-64".into())];
    let mut job = job(0);
    job.inputs.push(input("large", noise(2 << 20)));
    assert_same_as_local(connect(&settings), &[job]);
    assert_shares_entries(&settings);

    let platform = meddler.last_action().platform.unwrap();
    let names: Vec<_> = platform.properties.iter().map(|property| &property.name).collect();
    assert_eq!(names, ["ISA", "OSFamily"]);
}
