//! The shared cache.

use relto_engine::remote::{Execution, RemoteExecutor, SharedCache};
use relto_remote::settings::RemoteSettings;
use tonic::Status;

use super::cluster::{Cluster, Engine};
use super::fixtures::*;
use super::meddler::{Meddler, Treatment};
use super::reapi;

#[test]
fn entries_of_every_size_reach_a_colleague() {
    let mut entries: Vec<_> = (0..150).map(noise).collect();
    entries.extend([noise(700_000), noise(5 << 20), vec![7; 3 << 20], noise(1)]);
    let keys: Vec<_> = (0..entries.len() + 150).map(key).collect();
    for engine in Engine::ALL {
        let cluster = Cluster::start(engine);
        let settings = settings(cluster.endpoint());
        let author = connect(&settings);
        keys.iter().zip(&entries).for_each(|(&key, entry)| author.publish(key, entry[..].into()));
        assert_eq!(author.finish(false).warning, None);

        let colleague = connect(&settings);
        let found = colleague.lookup(&keys);
        assert_eq!(colleague.finish(false).warning, None);
        assert!((0..keys.len()).all(|index| found[index].as_ref() == entries.get(index)));
    }
}

#[test]
fn all_lookups_go_out_before_any_is_answered() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |call, _| match call.method() {
        "GetActionResult" => Treatment::Hang(Vec::new()),
        _ => Treatment::Forward,
    });
    let remote = connect(&settings(meddler.endpoint.clone()));
    let keys: Vec<_> = (0..1000).map(key).collect();
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(remote.lookup(&keys).iter().all(Option::is_none)));
        meddler.wait_for("GetActionResult", keys.len());
        assert_eq!(remote.finish(true).warning, None);
    });
}

#[test]
fn reading_works_when_writing_is_off_or_refused() {
    let cluster = Cluster::start(Engine::BuildBox);
    let author = connect(&settings(cluster.endpoint()));
    author.publish(key(0), noise(9).into());
    author.finish(false);
    for refused in ["BatchUpdateBlobs", "UpdateActionResult"] {
        let meddler = Meddler::start(&cluster.endpoint(), move |call, _| match call.method() {
            method if method == refused => Treatment::Fail(Status::permission_denied("readers")),
            _ => Treatment::Forward,
        });
        let settings = settings(meddler.endpoint.clone());
        let reader = connect(&RemoteSettings { read_only: true, ..settings.clone() });
        reader.publish(key(1), noise(10).into());
        assert_eq!((reader.finish(false).warning, meddler.count("FindMissingBlobs")), (None, 0));

        let writer = connect(&settings);
        writer.publish(key(1), noise(10).into());
        meddler.wait_for(refused, 1);
        assert_eq!(writer.lookup(&[key(0), key(1)]), [Some(noise(9)), None]);
        assert!(writer.finish(false).refusal.unwrap().contains("readers"));
        assert_eq!(meddler.count(refused), 1);
    }
}

#[test]
fn a_server_with_only_a_cache_is_used_as_one() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), |call, _| match call.method() {
        "GetCapabilities" => {
            Treatment::edit(|it: &mut reapi::ServerCapabilities| it.execution_capabilities = None)
        }
        _ => Treatment::Forward,
    });
    let mut settings = settings(meddler.endpoint.clone());
    let remote = connect(&settings);
    assert!(!remote.takes_jobs());
    assert_warns(remote.finish(false), "no execution");
    settings.execution = Execution::Both;
    let remote = connect(&settings);
    assert!(!remote.takes_jobs() && remote.finish(false).warning.is_none());
    assert_shares_entries(&settings);
    assert_eq!(meddler.count("Execute"), 0);
}
