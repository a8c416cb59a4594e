//! The cases of sources and sinks.

use klamm_api::{Data, Record, conformance};
use klamm_mirror::checkpoint::{self, MirrorCheckpointConnector, MirrorCheckpointTask};
use klamm_mirror::heartbeat::{self, MirrorHeartbeatConnector, MirrorHeartbeatTask};
use klamm_mirror::source::{self as mirror, MirrorSourceConnector, MirrorSourceTask};
use klamm_plugins::{
    FileStreamSinkConnector, FileStreamSinkTask, FileStreamSourceConnector, FileStreamSourceTask,
};
use klamm_testkit::{ScratchDir, records};

use super::{settings, uncovered};
use crate::support::{Flow, beating, stop};

pub fn source(class: &str) {
    match class {
        FileStreamSourceConnector::CLASS => file_source(),
        mirror::CLASS => mirror_source(),
        checkpoint::CLASS => mirror_checkpoints(),
        heartbeat::CLASS => mirror_heartbeats(),
        _ => uncovered(class),
    }
}

pub fn sink(class: &str) {
    match class {
        FileStreamSinkConnector::CLASS => file_sink(),
        _ => uncovered(class),
    }
}

fn file_source() {
    let dir = ScratchDir::new("conformance");
    let path = dir.write("in", "é\r\n\nthree\nfour\n");
    let keys = settings(&[("file", path.to_str().unwrap()), ("topic", "lines")]);
    let read = conformance::source::<FileStreamSourceConnector, FileStreamSourceTask>(&keys, 4);
    let values = Vec::from_iter(read.iter().map(|record| record.value().clone()));
    assert_eq!(values, ["é", "", "three", "four"].map(Data::text));
}

fn mirror_source() {
    let flow = Flow::new();
    flow.create_topic(2, &[]);
    let producer = flow.source.producer().batch(4).open();
    producer.send(&flow.topic, &records(0..20, 2));
    let keys = settings(&[
        ("source.cluster.alias", &flow.source_alias),
        ("source.cluster.bootstrap.servers", &flow.source.bootstrap()),
        ("target.cluster.alias", &flow.target_alias),
        ("target.cluster.bootstrap.servers", &flow.target.bootstrap()),
        ("topics", &flow.topic),
        ("heartbeats.replication.enabled", "false"),
        ("replication.factor", "1"),
    ]);
    let read = conformance::source::<MirrorSourceConnector, MirrorSourceTask>(&keys, 20);
    for partition in 0..2 {
        let own = read
            .iter()
            .filter(|record| record.partition() == Some(partition));
        assert_eq!(
            Vec::from_iter(own.filter_map(Record::offset)),
            Vec::from_iter(0..10)
        );
    }
}

fn mirror_checkpoints() {
    let flow = Flow::new();
    flow.create_topic(2, &[]);
    flow.produce(&records(0..20, 2));
    let mirror = flow.start();
    flow.assert_mirrored();
    stop(&mirror);
    for partition in 0..2 {
        (flow.source).commit_offset(&flow.topic, &flow.topic, partition, 5);
    }
    let keys = settings(&[
        ("source.cluster.alias", &flow.source_alias),
        ("source.cluster.bootstrap.servers", &flow.source.bootstrap()),
        ("target.cluster.alias", &flow.target_alias),
        ("target.cluster.bootstrap.servers", &flow.target.bootstrap()),
        ("groups", &flow.topic),
        ("checkpoints.topic.replication.factor", "1"),
    ]);
    let read =
        conformance::live_source::<MirrorCheckpointConnector, MirrorCheckpointTask>(&keys, 2);
    let value = [
        &[0, 0][..],
        &5i64.to_be_bytes(),
        &5i64.to_be_bytes(),
        &[0, 0],
    ]
    .concat();
    let value = Data::bytes(Some(value.into()));
    assert!(read.iter().all(|checkpoint| *checkpoint.value() == value));
    assert_ne!(read[0].key(), read[1].key());
}

fn mirror_heartbeats() {
    let keys = settings(&[
        ("source.cluster.alias", "A"),
        ("target.cluster.alias", "B"),
        (
            "target.cluster.bootstrap.servers",
            &beating()[0].bootstrap(),
        ),
        ("heartbeats.topic.replication.factor", "1"),
    ]);
    let read = conformance::live_source::<MirrorHeartbeatConnector, MirrorHeartbeatTask>(&keys, 2);
    let key = Data::bytes(Some(b"\0\x01A\0\x01B"[..].into()));
    assert!(read.iter().all(|beat| *beat.key() == key));
    assert!(read[0].timestamp() < read[1].timestamp());
}

fn file_sink() {
    let dir = ScratchDir::new("conformance");
    let path = dir.path().join("out");
    let keys = settings(&[("file", path.to_str().unwrap())]);
    let lines = ["one", "two"].map(|line| Record::new("lines", Data::default(), Data::text(line)));
    conformance::sink::<FileStreamSinkConnector, FileStreamSinkTask>(&keys, &lines);
    assert!(std::fs::read(&path).unwrap().starts_with(b"one\ntwo\n"));
}
