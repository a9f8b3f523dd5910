//! Jobs on healthy servers, and the check of the workers' toolchain.

use std::collections::HashSet;

use relto_base::digest::Digest;
use relto_engine::action::{Action, Step, Tool};
use relto_remote::settings::{RemoteSettings, WorkerToolchain};
use relto_remote::{Remote, probe};

use super::cluster::{Cluster, Engine};
use super::fixtures::*;
use super::meddler::{Meddler, Treatment};
use super::reapi;

/// The actions that check a toolchain, which come before any job.
pub const CHECKS: usize = 2;

#[test]
fn jobs_give_the_bytes_of_a_local_run_and_nothing_is_uploaded_twice() {
    let folder = tempfile::tempdir().unwrap();
    let large = noise(5 << 20);
    let mut jobs: Vec<_> = (0..3).map(job).collect();
    for job in &mut jobs {
        job.inputs.extend([file_input(folder.path(), "large", &large), input("empty", "")]);
    }
    jobs[0].steps = vec![
        step("-emit-llvm-bc -o tmp/m.bc -x ir in/m.ll", &["tmp/m.bc"]),
        step("-disable-llvm-passes -emit-obj -o m.o -x ir tmp/m.bc", &["m.o", "absent.dwo"]),
    ];
    jobs[1].inputs[0] = input("in/m.ll", r#"module asm ".incbin \22large\22""#);
    for engine in Engine::ALL {
        let cluster = Cluster::start(engine);
        let meddler = Meddler::watching(&cluster.endpoint());
        // Retries would hide a misunderstanding with the server.
        let settings = RemoteSettings { retries: 0, ..settings(meddler.endpoint.clone()) };
        let whole = toolchain_with(&["libLLVM", "libclang"]);
        let first = assert_same_as_local(Remote::new(&settings, whole), &jobs);
        assert!((5 << 20..6 << 20).contains(&first.uploaded_bytes), "{first:?}");
        assert!(first.downloaded_bytes > 5 << 20);
        let batches = meddler.requests::<reapi::BatchUpdateBlobsRequest>("BatchUpdateBlobs");
        let mut seen = HashSet::new();
        assert!(batches.into_iter().flat_map(|it| it.requests).all(|it| seen.insert(it.digest)));

        let settings = RemoteSettings { endpoint: cluster.endpoint(), ..settings };
        assert_same_as_local(connect(&settings), &jobs[2..]);
        assert_eq!(assert_same_as_local(connect(&settings), &jobs[2..]).uploaded_bytes, 0);
    }
}

#[test]
fn a_compile_error_is_reported_and_not_retried() {
    for engine in Engine::ALL {
        let cluster = Cluster::start(engine);
        let meddler = Meddler::watching(&cluster.endpoint());
        let mut broken = compile("nonsense");
        broken.steps.push(step("-emit-obj -o never.o -x ir in/m.ll", &["never.o"]));
        let (results, summary) = link(connect(&settings(meddler.endpoint.clone())), &[broken]);
        let finished = results[0].as_ref().unwrap();
        assert_eq!((finished.exit_code, &finished.outputs), (1, &vec![None]));
        assert!(
            String::from_utf8_lossy(&finished.diagnostics).contains("expected top-level entity")
        );
        assert_eq!((summary.warning, meddler.count("Execute")), (None, CHECKS + 1));
    }
}

#[test]
fn an_uploaded_toolchain_runs() {
    for engine in Engine::ALL {
        let cluster = Cluster::start(engine);
        let mut settings = settings(cluster.endpoint());
        settings.toolchain = WorkerToolchain::Upload;
        // A small library shows the same as libLLVM would.
        let remote = Remote::new(&settings, toolchain_with(&["libstdc++"]));
        assert!(assert_same_as_local(remote, &[job(0)]).uploaded_bytes > 500_000);
    }
}

#[test]
fn one_job_can_use_both_tools() {
    let cluster = Cluster::start(Engine::BuildBox);
    let mut toolchain = toolchain();
    toolchain.files.push(tool_file(Some(Tool("ld.lld")), "ld.lld", toolchain.bin.join("ld.lld")));
    let mut job = job(0);
    let args = ["-r", "out/m.o", "-o", "r.o"].map(String::from).into();
    job.steps.push(Step { tool: Tool("ld.lld"), args, outputs: vec!["r.o".into()] });
    assert_same_as_local(Remote::new(&settings(cluster.endpoint()), toolchain), &[job]);
}

#[test]
fn a_different_or_absent_toolchain_is_refused_before_any_job_runs() {
    let cluster = Cluster::start(Engine::BuildBox);
    for differing in 0..2 {
        let meddler = Meddler::watching(&cluster.endpoint());
        let mut ours = toolchain_with(&["libstdc++"]);
        ours.files[differing].digest = Digest::of(b"another build");
        let cause = format!("{} differs", ours.files[differing].name);
        let remote = Remote::new(&settings(meddler.endpoint.clone()), ours);
        assert_unavailable(remote, &[job(0), job(1)], &cause);
        assert_eq!(meddler.count("Execute"), CHECKS);
    }
    let mut settings = settings(cluster.endpoint());
    assert!(probe(&settings, toolchain()).unwrap().contains("clang matches"));
    settings.toolchain = WorkerToolchain::Folder("/usr/no-such-llvm/bin".into());
    assert_unavailable(connect(&settings), &[job(0)], "/usr/no-such-llvm/bin/clang");
    assert!(probe(&settings, toolchain()).unwrap_err().to_string().contains("set remote_llvm"));
}

#[test]
fn a_result_from_an_unseen_worker_waits_for_another_check() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |call, earlier| match call.method() {
        "Execute" if earlier >= CHECKS => Treatment::edit_execution(move |response| {
            let result = response.result.as_mut().unwrap();
            result.execution_metadata.get_or_insert_default().worker = "stranger".into();
            if earlier == 2 * CHECKS {
                (result.stdout_digest, result.stdout_raw) = (None, vec![b'0'; 64]);
            }
        }),
        _ => Treatment::Forward,
    });
    assert_unavailable(connect(&settings(meddler.endpoint.clone())), &[job(0)], "differs");
}

#[test]
fn a_cached_empty_object_is_made_again() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |call, earlier| match call.method() {
        "Execute" if earlier == CHECKS => Treatment::edit_execution(|response| {
            response.cached_result = true;
            let empty = super::on_wire(b"");
            response.result.as_mut().unwrap().output_files[0].digest = Some(empty);
        }),
        _ => Treatment::Forward,
    });
    assert_same_as_local(connect(&settings(meddler.endpoint.clone())), &[job(0)]);
    let requests = meddler.requests::<reapi::ExecuteRequest>("Execute");
    let fresh: Vec<_> = requests[CHECKS..].iter().map(|it| it.skip_cache_lookup).collect();
    assert_eq!(fresh, [false, true]);
}

#[test]
fn jobs_start_in_order_and_an_action_depends_on_work_and_toolchain_alone() {
    let cluster = Cluster::start(Engine::BuildBox);
    let actions = |toolchain, jobs: &[Action]| {
        let meddler = Meddler::start(&cluster.endpoint(), |call, _| match call.method() {
            "GetActionResult" => Treatment::Fail(tonic::Status::not_found("")),
            _ => Treatment::Forward,
        });
        let settings = RemoteSettings { jobs: 1, ..settings(meddler.endpoint.clone()) };
        assert_eq!(link(Remote::new(&settings, toolchain), jobs).1.warning, None);
        let requests = meddler.requests::<reapi::ExecuteRequest>("Execute");
        requests.into_iter().skip(CHECKS).map(|it| it.action_digest).collect::<Vec<_>>()
    };
    let mut forwards = actions(toolchain(), &[job(0), job(1), job(2)]);
    assert_ne!(forwards[..1], actions(toolchain_with(&["libstdc++"]), &[job(0)]));
    forwards.reverse();
    assert_eq!(forwards, actions(toolchain(), &[job(2), job(1), job(0)]));
}
