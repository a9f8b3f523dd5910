//! Servers that are down, stall, die, forget or answer wrongly.

use std::time::Duration;

use bazel_remote_apis::google::longrunning::Operation;
use bazel_remote_apis::google::rpc;
use prost::Message;
use relto_engine::job::JobId;
use relto_engine::remote::{RemoteExecutor, SharedCache};
use relto_remote::settings::RemoteSettings;
use tonic::{Code, Status};

use super::cluster::{Cluster, Engine};
use super::execution::CHECKS;
use super::fixtures::*;
use super::meddler::{Meddler, Treatment};
use super::proxy::Proxy;
use super::reapi;

/// In front of `cluster`: the first `count` jobs are accepted, and never end.
pub fn with_endless_jobs(cluster: &Cluster, count: usize) -> Meddler {
    Meddler::start(&cluster.endpoint(), move |call, earlier| match call.method() {
        "Execute" if (CHECKS..CHECKS + count).contains(&earlier) => {
            let name = format!("endless-{}", earlier - CHECKS);
            Treatment::Hang(vec![Operation { name, ..Default::default() }.encode_to_vec()])
        }
        _ => Treatment::Forward,
    })
}

/// Lets what the server has sent so far reach the client.
fn round_trip(remote: &relto_remote::Remote) {
    remote.lookup(&[key(0)]);
}

#[test]
fn a_server_that_is_down_or_stalled_gives_misses_and_one_warning() {
    let cluster = Cluster::start(Engine::BuildBox);
    let (down, stalled) = (Proxy::start(&cluster.endpoint()), Proxy::start(&cluster.endpoint()));
    down.go_down();
    stalled.stall();
    for (proxy, cause) in [(down, ""), (stalled, "no answer")] {
        let timeout = Duration::from_millis(500);
        let remote = connect(&RemoteSettings { timeout, ..settings(proxy.endpoint()) });
        assert_eq!(remote.lookup(&[key(0), key(1)]), [None, None]);
        remote.publish(key(0), noise(5).into());
        let jobs: Vec<_> = (0..500).map(job).collect();
        assert!(assert_unavailable(remote, &jobs, cause).contains(&proxy.endpoint()));
    }
}

#[test]
fn a_server_that_dies_or_stalls_mid_link_gives_its_jobs_back() {
    let cluster = Cluster::start(Engine::BuildBox);
    for (fault, cause) in [(Proxy::go_down as fn(&Proxy), ""), (Proxy::stall, "no answer")] {
        let meddler = with_endless_jobs(&cluster, 3);
        let proxy = Proxy::start(&meddler.endpoint);
        let timeout = Duration::from_secs(4);
        let remote = connect(&RemoteSettings { timeout, ..settings(proxy.endpoint()) });
        let submitted: Vec<_> = (0..3).map(|id| submit(&remote, id, &job(id))).collect();
        meddler.wait_for("Execute", CHECKS + 3);
        fault(&proxy);
        assert!(submitted.into_iter().all(|job| outcome(job).is_none()));
        assert_warns(remote.finish(false), cause);
    }
}

#[test]
fn every_job_is_answered_when_the_server_is_stopped() {
    for engine in Engine::ALL {
        let cluster = Cluster::start(engine);
        let remote = connect(&settings(cluster.endpoint()));
        let mut submitted: Vec<_> = (0..20).map(|id| submit(&remote, id, &job(id))).collect();
        assert!(outcome(submitted.remove(0)).is_some());
        cluster.stop();
        for (id, finished) in (1..).zip(submitted.into_iter().map(outcome)) {
            assert!(finished.is_none_or(|finished| finished.outputs == run_locally(&job(id))));
        }
        assert_unavailable(remote, &[job(20)], &cluster.endpoint());
    }
}

#[test]
fn a_cut_connection_is_rejoined_and_a_forgotten_action_run_again() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = with_endless_jobs(&cluster, 1);
    let proxy = Proxy::start(&meddler.endpoint);
    proxy.delay(Duration::from_millis(10));
    let remote = connect(&settings(proxy.endpoint()));
    let submitted = submit(&remote, 0, &job(0));
    meddler.wait_for("Execute", CHECKS + 1);
    round_trip(&remote);
    proxy.cut();
    assert_eq!(outcome(submitted).unwrap().outputs, run_locally(&job(0)));
    assert_eq!(remote.finish(false).warning, None);
    assert!(meddler.count("WaitExecution") > 0);
}

#[test]
fn cancelled_interrupted_and_overdue_jobs_are_given_back() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = with_endless_jobs(&cluster, 2);
    let remote = connect(&RemoteSettings { jobs: 1, ..settings(meddler.endpoint.clone()) });
    let [first, second, queued] = [0, 1, 2].map(|id| submit(&remote, id, &job(id)));
    meddler.wait_for("Execute", CHECKS + 1);
    round_trip(&remote);
    remote.cancel(JobId::new(0));
    assert!(outcome(first).is_none());
    meddler.wait_for("Execute", CHECKS + 2);
    round_trip(&remote);
    assert_eq!(remote.finish(true).warning, None);
    assert!(outcome(second).is_none() && outcome(queued).is_none());
    assert!(outcome(submit(&remote, 3, &job(3))).is_none());

    let meddler = with_endless_jobs(&cluster, 1);
    let job_timeout = Duration::from_secs(2);
    let remote = connect(&RemoteSettings { job_timeout, ..settings(meddler.endpoint.clone()) });
    assert_unavailable(remote, &[job(0)], "remote_job_timeout");
}

#[test]
fn a_lost_worker_is_retried_a_bounded_number_of_times() {
    let cluster = Cluster::start(Engine::BuildBox);
    let losing = |losses: usize| {
        Meddler::start(&cluster.endpoint(), move |call, earlier| match call.method() {
            "Execute" if (CHECKS..CHECKS + losses).contains(&earlier) => {
                Treatment::edit_execution(|response| {
                    let (code, message) = (Code::Internal.into(), "runner\ndied".into());
                    response.status = Some(rpc::Status { code, message, details: Vec::new() });
                })
            }
            _ => Treatment::Forward,
        })
    };
    let meddler = losing(2);
    assert_same_as_local(connect(&settings(meddler.endpoint.clone())), &[job(0)]);
    let meddler = losing(100);
    assert_unavailable(connect(&settings(meddler.endpoint.clone())), &[job(1)], "runner died");
    assert_eq!(meddler.count("Execute"), CHECKS + 3);
}

#[test]
fn a_killed_tool_is_no_compile_error() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |call, earlier| match call.method() {
        "Execute" if earlier >= CHECKS => {
            Treatment::edit_execution(|it| it.result.as_mut().unwrap().exit_code = 137)
        }
        _ => Treatment::Forward,
    });
    assert_unavailable(connect(&settings(meddler.endpoint.clone())), &[job(0)], "exit code 137");
}

#[test]
fn an_evicted_input_is_uploaded_again() {
    for engine in Engine::ALL {
        let cluster = Cluster::start(engine);
        let evicted = super::on_wire(&job(0).inputs[0].read().unwrap());
        // To the client, a blob reported present that is not is one evicted just afterwards.
        let meddler = Meddler::start(&cluster.endpoint(), move |call, earlier| {
            let evicted = evicted.clone();
            match (call.method(), earlier) {
                ("FindMissingBlobs", 0) => {
                    Treatment::edit(move |it: &mut reapi::FindMissingBlobsResponse| {
                        it.missing_blob_digests.retain(|digest| *digest != evicted);
                    })
                }
                _ => Treatment::Forward,
            }
        });
        assert_same_as_local(connect(&settings(meddler.endpoint.clone())), &[job(0)]);
        assert_eq!(meddler.count("Execute"), CHECKS + 2);
    }
}

#[test]
fn wrong_and_evicted_downloads_are_never_used() {
    let cluster = Cluster::start(Engine::BuildBox);
    let author = connect(&settings(cluster.endpoint()));
    author.publish(key(0), noise(100).into());
    author.publish(key(1), noise(2 << 20).into());
    author.finish(false);

    let corrupting = Meddler::start(&cluster.endpoint(), |call, _| match call.method() {
        "BatchReadBlobs" => Treatment::edit(|it: &mut reapi::BatchReadBlobsResponse| {
            // The toolchain check's text is spared.
            let binary = it.responses.iter_mut().filter(|blob| !blob.data.is_ascii());
            binary.for_each(|blob| blob.data[20] ^= 1);
        }),
        "Read" => Treatment::Edit(Box::new(|mut message| {
            *message.last_mut().unwrap() ^= 1;
            message
        })),
        _ => Treatment::Forward,
    });
    let through = settings(corrupting.endpoint.clone());
    let reader = connect(&through);
    assert_eq!(reader.lookup(&[key(0), key(1)]), [None, None]);
    assert_warns(reader.finish(false), "wrong content");
    assert_unavailable(connect(&through), &[job(0)], "wrong content");

    let evicting = Meddler::start(&cluster.endpoint(), |call, _| match call.method() {
        "Read" => Treatment::Fail(Status::not_found("evicted")),
        _ => Treatment::Forward,
    });
    let reader = connect(&settings(evicting.endpoint.clone()));
    assert_eq!(reader.lookup(&[key(0), key(1)]), [Some(noise(100)), None]);
    assert_eq!(reader.finish(false).warning, None);
}

#[test]
fn an_input_that_changed_spoils_only_its_own_job() {
    let (cluster, folder) = (Cluster::start(Engine::BuildBox), tempfile::tempdir().unwrap());
    let mut jobs = [job(0), job(1)];
    jobs[0].inputs.push(file_input(folder.path(), "import", b"before"));
    std::fs::write(folder.path().join("import"), "after!").unwrap();
    let (results, summary) = link(connect(&settings(cluster.endpoint())), &jobs);
    assert!(results[0].is_none() && results[1].is_some());
    assert_warns(summary, "changed during the link");
}

#[test]
fn a_server_without_sha256_is_not_used() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |_, _| {
        let digest_functions = vec![reapi::digest_function::Value::Blake3.into()];
        let cache = reapi::CacheCapabilities { digest_functions, ..Default::default() };
        let all =
            reapi::ServerCapabilities { cache_capabilities: Some(cache), ..Default::default() };
        Treatment::Answer(all.encode_to_vec())
    });
    assert_unavailable(connect(&settings(meddler.endpoint.clone())), &[job(0)], "SHA-256");
}
