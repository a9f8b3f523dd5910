//! What the specification and servers in use ask of a client. A proxy acts by each rule.

use std::collections::HashSet;
use std::fs;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bazel_remote_apis::google::{protobuf, rpc};
use prost::Message;
use relto_base::threads::lock;
use relto_engine::remote::SharedCache;
use relto_remote::probe;
use relto_remote::settings::{Proxies, RemoteSettings};
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};

use super::access::{TOKEN, helper};
use super::cluster::{Cluster, Engine};
use super::execution::CHECKS;
use super::faults::with_endless_jobs;
use super::fixtures::*;
use super::meddler::{Meddler, Treatment};
use super::proxy::Proxy;
use super::reapi;

fn offering(
    cluster: &Cluster,
    change: fn(&mut reapi::CacheCapabilities),
) -> (Meddler, RemoteSettings) {
    let meddler = Meddler::start(&cluster.endpoint(), move |call, _| match call.method() {
        "GetCapabilities" => Treatment::edit(move |all: &mut reapi::ServerCapabilities| {
            change(all.cache_capabilities.as_mut().unwrap())
        }),
        _ => Treatment::Forward,
    });
    let settings = settings(meddler.endpoint.clone());
    (meddler, settings)
}

/// Buildbarn's does.
#[test]
fn a_second_machine_runs_nothing_where_execute_skips_the_cache() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |call, _| match call.method() {
        "Execute" => {
            let request =
                reapi::ExecuteRequest { skip_cache_lookup: true, ..call.decode().unwrap() };
            Treatment::Translate(vec![request.encode_to_vec()], Box::new(|answer| answer))
        }
        _ => Treatment::Forward,
    });
    for _machine in 0..2 {
        assert_same_as_local(connect(&settings(meddler.endpoint.clone())), &[job(0), job(1)]);
        assert_eq!(meddler.count("Execute"), CHECKS + 2);
    }
}

/// Buildfarm would skip its cache.
#[test]
fn no_two_actions_have_the_same_metadata() {
    let (cluster, seen) = (Cluster::start(Engine::BuildBox), Mutex::new(HashSet::new()));
    let meddler = Meddler::start(&cluster.endpoint(), move |call, _| {
        let headers = MetadataMap::from_headers(call.headers.clone());
        let header = headers.get_bin("build.bazel.remote.execution.v2.requestmetadata-bin");
        let metadata = reapi::RequestMetadata::decode(header.unwrap().to_bytes().unwrap()).unwrap();
        let is_repeat = !lock(&seen).insert((call.path.clone(), metadata));
        match call.method() {
            "Execute" | "GetActionResult" if is_repeat => {
                Treatment::Fail(Status::permission_denied("a repeat"))
            }
            _ => Treatment::Forward,
        }
    });
    assert_same_as_local(connect(&settings(meddler.endpoint.clone())), &[job(0), job(1)]);
    assert_eq!(meddler.count("GetActionResult"), 2);
}

#[test]
fn an_action_cache_that_only_workers_write_is_noticed() {
    let cluster = Cluster::start(Engine::BuildBox);
    let (_meddler, closed) = offering(&cluster, |cache| {
        cache.action_cache_update_capabilities = Some(Default::default());
    });
    let author = connect(&closed);
    author.publish(key(0), noise(9).into());
    let summary = author.finish(false);
    assert!(summary.warning.is_none() && summary.refusal.unwrap().contains("only the server's"));

    let dropping = Meddler::start(&cluster.endpoint(), |call, _| match call.method() {
        "UpdateActionResult" => Treatment::Answer(Vec::new()),
        _ => Treatment::Forward,
    });
    let forgetful = settings(dropping.endpoint.clone());
    for (settings, cause) in [(closed, "only the server's"), (forgetful, "did not keep it")] {
        let complaint = probe(&settings, toolchain()).unwrap_err().to_string();
        assert!(complaint.contains(cause) && complaint.contains("remote_read_only"), "{complaint}");
    }
}

/// bazel-remote and BuildBuddy send a file inline, uncompressed, if they are asked to.
#[test]
fn an_entry_under_two_keys_is_downloaded_once() {
    const SIZE: usize = 100_000;
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |call, _| match call.method() {
        "GetActionResult" => {
            let request: reapi::GetActionResultRequest = call.decode().unwrap();
            Treatment::edit(move |result: &mut reapi::ActionResult| {
                if !request.inline_output_files.is_empty() {
                    result.output_files[0].contents = noise(SIZE);
                }
            })
        }
        _ => Treatment::Forward,
    });
    let (settings, keys) = (settings(meddler.endpoint.clone()), [key(0), key(1)]);
    let author = connect(&settings);
    keys.iter().for_each(|&key| author.publish(key, noise(SIZE).into()));
    author.finish(false);

    let reader = connect(&settings);
    assert!(reader.lookup(&keys) == [Some(noise(SIZE)), Some(noise(SIZE))]);
    assert_eq!(reader.finish(false).downloaded_bytes, SIZE as u64);
    assert_eq!(meddler.count("BatchReadBlobs"), 1);
}

#[test]
fn a_long_action_outlasts_a_balancer_that_drops_idle_connections() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |call, earlier| match call.method() {
        "Execute" if earlier == CHECKS => Treatment::Delay(Duration::from_secs(5)),
        _ => Treatment::Forward,
    });
    let proxy = Proxy::start(&meddler.endpoint);
    proxy.drop_when_idle_for(Duration::from_secs(3));
    let keep_alive = Duration::from_millis(200);
    let settings = RemoteSettings { keep_alive, retries: 0, ..settings(proxy.endpoint()) };
    assert_same_as_local(connect(&settings), &[job(0)]);
}

#[test]
fn an_action_has_its_timeout_and_is_not_repeated_after_it() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |call, earlier| match call.method() {
        "Execute" if earlier >= CHECKS => Treatment::edit_execution(|response| {
            let (code, message) = (Code::DeadlineExceeded.into(), "too long".into());
            response.status = Some(rpc::Status { code, message, details: Vec::new() });
        }),
        _ => Treatment::Forward,
    });
    assert_unavailable(connect(&settings(meddler.endpoint.clone())), &[job(0)], "too long");
    assert_eq!(meddler.count("Execute"), CHECKS + 1);
    assert_eq!(meddler.last_action().timeout.unwrap().seconds, 300);
}

#[test]
fn a_retry_waits_as_long_as_the_server_asks() {
    let cluster = Cluster::start(Engine::BuildBox);
    for (method, seconds) in [("GetCapabilities", 1), ("Execute", 1), ("Execute", 1000)] {
        let due = Mutex::new(None);
        let meddler = Meddler::start(&cluster.endpoint(), move |call, _| {
            let ready = || Instant::now() + Duration::from_secs(seconds as u64);
            if call.method() != method || Instant::now() >= *lock(&due).get_or_insert_with(ready) {
                return Treatment::Forward;
            }
            let mut value = Vec::new();
            prost::encoding::message::encode(
                1,
                &protobuf::Duration { seconds, nanos: 0 },
                &mut value,
            );
            let type_url = "type.googleapis.com/google.rpc.RetryInfo".into();
            let details = vec![protobuf::Any { type_url, value }];
            let details = rpc::Status { details, ..Default::default() }.encode_to_vec();
            Treatment::Fail(Status::with_details(Code::ResourceExhausted, "busy", details.into()))
        });
        let remote = connect(&RemoteSettings { retries: 1, ..settings(meddler.endpoint.clone()) });
        match seconds {
            1 => drop(assert_same_as_local(remote, &[job(method.len())])),
            _ => drop(assert_unavailable(remote, &[job(0)], "busy")),
        }
    }
}

#[test]
fn a_helper_runs_when_it_is_needed_and_when_its_token_has_expired() {
    let (cluster, folder) = (Cluster::start(Engine::BuildBox), tempfile::tempdir().unwrap());
    let meddler = Meddler::start(&cluster.endpoint(), |call, _| {
        match call.headers.get("authorization").is_some_and(|token| token == TOKEN) {
            true => Treatment::Forward,
            false => Treatment::Fail(Status::permission_denied("expired")),
        }
    });
    let body = format!(
        r#"if [ -f runs ]; then token="{TOKEN}"; else token=stale; fi; echo >>runs
        echo '{{"headers": {{"authorization": ["'"$token"'"]}}, "expires": "2001-01-01T01:00:00+01:00"}}'"#
    );
    let credential_helper = helper(folder.path(), &body);
    let remote =
        connect(&RemoteSettings { credential_helper, ..settings(meddler.endpoint.clone()) });
    let runs = || fs::read(folder.path().join("runs")).unwrap_or_default().len();
    std::thread::sleep(Duration::from_millis(200));
    assert_eq!((runs(), meddler.count("GetCapabilities")), (0, 0));

    remote.lookup(&[key(0)]);
    let before = runs();
    assert!(before >= 2);
    std::thread::sleep(Duration::from_millis(1100));
    remote.lookup(&[key(0)]);
    assert_eq!((runs(), remote.finish(false).warning), (before + 1, None));
}

/// Buildfarm merges equal operations, so that would end another client's job.
#[test]
fn an_abandoned_action_is_not_cancelled() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = with_endless_jobs(&cluster, 1);
    let remote = connect(&settings(meddler.endpoint.clone()));
    let submitted = submit(&remote, 0, &job(0));
    meddler.wait_for("Execute", CHECKS + 1);
    remote.lookup(&[key(0)]);
    relto_engine::remote::RemoteExecutor::cancel(&remote, 0.into());
    assert!(outcome(submitted).is_none());
    remote.lookup(&[key(0)]);
    assert_eq!((remote.finish(false).warning, meddler.count("CancelOperation")), (None, 0));
}

#[test]
fn a_blob_over_the_server_s_limit_is_not_sent() {
    let cluster = Cluster::start(Engine::BuildBox);
    let (_meddler, settings) = offering(&cluster, |cache| cache.max_cas_blob_size_bytes = 10_000);
    let mut jobs = [job(0), job(1)];
    jobs[0].inputs.push(input("large", noise(10_001)));
    let (results, summary) = link(connect(&settings), &jobs);
    assert!(results[0].is_none() && results[1].is_some() && summary.uploaded_bytes < 10_000);
    assert_warns(summary, "over the server's limit of 10000");
}

#[test]
fn a_proxy_is_used_unless_the_host_is_exempt() {
    let cluster = Cluster::start(Engine::BuildBox);
    // Only the proxy knows that host, so its name is never looked up.
    let proxy = Proxy::start_tunnel(&cluster.endpoint(), "cluster.invalid:1");
    let proxies = Proxies::builder().https(proxy.endpoint()).no(".example").build_lossy().into();
    let settings = RemoteSettings { proxies, ..settings("grpc://cluster.invalid:1".into()) };
    assert_same_as_local(connect(&settings), &[job(0)]);
    for exempt in ["https://cache.example", "https://127.0.0.1:1", "https://localhost"] {
        assert!(settings.proxy_for(&exempt.parse().unwrap()).is_none(), "{exempt}");
    }
}
