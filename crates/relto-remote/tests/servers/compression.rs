//! zstd. Neither real server offers it, so a proxy adds it to one.

use bazel_remote_apis::google::bytestream::{ReadRequest, ReadResponse, WriteRequest};
use prost::Message;
use relto_engine::remote::SharedCache;

use super::cluster::{Cluster, Engine};
use super::fixtures::*;
use super::grpc::Call;
use super::meddler::{Meddler, Treatment};
use super::reapi;

const ZSTD: i32 = reapi::compressor::Value::Zstd as i32;

fn plain_name(name: &str) -> String {
    assert!(name.contains("compressed-blobs/zstd/"), "{name}");
    name.replace("compressed-blobs/zstd/", "blobs/")
}

fn forward(request: impl Message) -> Treatment {
    Treatment::Translate(vec![request.encode_to_vec()], Box::new(|answer| answer))
}

fn add_zstd(call: &Call, _earlier: usize) -> Treatment {
    match call.method() {
        "GetCapabilities" => Treatment::edit(|all: &mut reapi::ServerCapabilities| {
            let cache = all.cache_capabilities.as_mut().unwrap();
            cache.supported_compressors = vec![ZSTD];
            cache.supported_batch_update_compressors = vec![ZSTD];
        }),
        "BatchUpdateBlobs" => {
            let mut batch: reapi::BatchUpdateBlobsRequest = call.decode().unwrap();
            for blob in batch.requests.iter_mut().filter(|blob| blob.compressor == ZSTD) {
                (blob.data, blob.compressor) = (zstd::decode_all(&blob.data[..]).unwrap(), 0);
            }
            forward(batch)
        }
        "BatchReadBlobs" => {
            let batch: reapi::BatchReadBlobsRequest = call.decode().unwrap();
            assert_eq!(batch.acceptable_compressors, [ZSTD]);
            Treatment::edit(|batch: &mut reapi::BatchReadBlobsResponse| {
                for blob in &mut batch.responses {
                    blob.data = zstd::encode_all(&blob.data[..], 1).unwrap();
                    blob.compressor = ZSTD;
                }
            })
        }
        "Write" => {
            let mut whole = WriteRequest::default();
            for chunk in call.messages.iter().map(|it| WriteRequest::decode(&it[..]).unwrap()) {
                assert!(!whole.finish_write && chunk.write_offset == whole.data.len() as i64);
                whole.resource_name = plain_name(&chunk.resource_name);
                whole.finish_write = chunk.finish_write;
                whole.data.extend(chunk.data);
            }
            forward(WriteRequest { data: zstd::decode_all(&whole.data[..]).unwrap(), ..whole })
        }
        "Read" => {
            let mut request: ReadRequest = call.decode().unwrap();
            request.resource_name = plain_name(&request.resource_name);
            let compress = |answer: Vec<u8>| {
                let plain = ReadResponse::decode(&answer[..]).unwrap().data;
                ReadResponse { data: zstd::encode_all(&plain[..], 1).unwrap() }.encode_to_vec()
            };
            Treatment::Translate(vec![request.encode_to_vec()], Box::new(compress))
        }
        _ => Treatment::Forward,
    }
}

#[test]
fn batches_and_streams_are_compressed_where_offered() {
    let cluster = Cluster::start(Engine::BuildBox);
    let meddler = Meddler::start(&cluster.endpoint(), add_zstd);
    let settings = settings(meddler.endpoint.clone());
    let entries = [noise(100), vec![1; 900_000], [noise(600_000), vec![2; 2 << 20]].concat()];
    let keys = [key(0), key(1), key(2)];

    let author = connect(&settings);
    keys.iter().zip(&entries).for_each(|(&key, entry)| author.publish(key, entry[..].into()));
    let sent = author.finish(false);
    assert_eq!(sent.warning, None);
    assert!((600_000..700_000).contains(&sent.uploaded_bytes), "{sent:?}");

    let colleague = connect(&settings);
    assert!(colleague.lookup(&keys) == entries.map(Some));
    assert!(colleague.finish(false).downloaded_bytes < 700_000);
}
