//! The kit against real brokers, where a bug in it would make the product's tests lie.

use std::path::Path;
use std::time::{Duration, Instant};

use klamm_testkit::*;
use rdkafka::producer::{BaseProducer, Producer as _};

fn awkward_records() -> Vec<Record> {
    let mut all = records(0..21, 1);
    all.extend([
        Record::tombstone("gone"),
        Record::new("").key(""),
        Record::new("old").timestamp(1_000),
        Record::new("headers")
            .header("h", "1")
            .null_header("h")
            .header("h", ""),
    ]);
    all
}

#[test]
fn the_java_source_passes_its_linters() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    assert!(compile_java_helpers().join("Produce.class").exists());
    assert_javac_accepts(&crates.join("klamm-jvm/java"));
    assert_checkstyle_accepts(&crates, &crates.join("../checkstyle.xml"));
}

#[test]
fn both_producers_write_the_batches_asked_for() {
    let sent = awkward_records();
    let native = Codec::ALL.map(|codec| (codec, source().producer()));
    let java = (Codec::Snappy, source().producer().java());
    for (codec, builder) in native.into_iter().chain([java]) {
        let topic = unique("batches");
        source().create_topic(&topic, 1, &[]);
        builder.codec(codec).batch(10).open().send(&topic, &sent);

        let stored = source().stored_batches(&topic, 0);
        let shape: Vec<_> = stored.iter().map(|b| (b.base_offset, b.count)).collect();
        assert_eq!(shape, [(0, 10), (10, 10), (20, 5)]);
        assert!(stored.iter().all(|b| b.magic == 2 && b.codec == codec));
        assert_copied(&sent, &source().read(&topic, Isolation::Committed));
    }
}

#[test]
fn aborted_records_reach_the_log_and_only_uncommitted_readers() {
    for builder in [source().producer(), source().producer().java()] {
        let topic = unique("transactions");
        source().create_topic(&topic, 1, &[]);
        let producer = builder.transactional().open();
        producer.send_aborted(&topic, &records(0..5, 1));
        producer.send_committed(&topic, &records(5..8, 1));

        assert_copied(&records(5..8, 1), &source().wait_for_records(&topic, 3));
        let everything = source().read(&topic, Isolation::Uncommitted);
        assert_copied(&records(0..8, 1), &everything);
        let stored = source().stored_batches(&topic, 0);
        assert_eq!(stored.iter().filter(|b| b.is_control()).count(), 2);
    }
}

#[test]
fn topic_changes_show_at_once() {
    for cluster in [Version::CURRENT, Version::V3_9, Version::V2_1].map(source_of) {
        let topic = unique("admin");
        cluster.create_topic(&topic, 1, &[("retention.bytes", "1000000")]);
        cluster.set_topic_configs(&topic, &[("max.message.bytes", "5000")]);
        let configs = cluster.topic_configs(&topic);
        assert_eq!(configs["retention.bytes"], "1000000");
        assert_eq!(configs["max.message.bytes"], "5000");

        cluster.add_partitions(&topic, 2);
        cluster.produce(&topic, &records(0..10, 2));
        cluster.delete_records(&topic, 1, 3);
        assert_eq!(cluster.end_offsets(&topic), [5, 5]);
        assert_eq!(cluster.start_offset(&topic, 1), 3);
        assert_eq!(cluster.read(&topic, Isolation::Committed).len(), 7);

        cluster.delete_topic(&topic);
        cluster.create_topic(&topic, 1, &[]);
        assert_eq!(cluster.end_offsets(&topic), [0]);
    }
}

#[test]
fn old_brokers_store_old_formats() {
    let cases = [
        (Version::V2_1, "0.9.0", 0),
        (Version::V2_1, "0.10.2", 1),
        (Version::V0_10, "0.10.2", 1),
    ];
    for (version, format, magic) in cases {
        let (cluster, topic) = (source_of(version), unique("old"));
        cluster.create_topic(&topic, 1, &[("message.format.version", format)]);
        let sent = records(0..10, 1);
        let producer = cluster.producer().codec(Codec::Gzip).open();
        producer.send(&topic, &sent);
        let stored = &cluster.stored_batches(&topic, 0)[0];
        assert_eq!((stored.magic, stored.codec), (magic, Codec::Gzip));
        assert_copied(&sent, &cluster.read(&topic, Isolation::Uncommitted));
    }
}

#[test]
fn a_proxied_client_learns_only_proxied_addresses() {
    let proxy = source().proxy();
    let mut config = source().client_config();
    config.set("bootstrap.servers", proxy.bootstrap());
    let client: BaseProducer = config.create().unwrap();
    let metadata = client.client().fetch_metadata(None, PATIENCE).unwrap();
    let broker = &metadata.brokers()[0];
    let advertised = format!("{}:{}", broker.host(), broker.port());
    assert_eq!(advertised, proxy.bootstrap());
    assert!(proxy.requests(Api::METADATA) > 0);
}

#[test]
fn a_quota_throttles_its_client() {
    let topic = unique("quota");
    source().create_topic(&topic, 1, &[]);
    source().set_quota(Quota::Produce, Some(&topic), Some(100_000));
    let producer = source().producer().set("client.id", &topic).batch(1).open();
    let start = Instant::now();
    producer.send(&topic, &vec![Record::new("").padded(100_000); 15]);
    assert!(start.elapsed() > Duration::from_secs(2));
}

#[test]
fn three_brokers_survive_moves_kills_and_restarts() {
    let cluster = Cluster::builder().brokers(3).start();
    cluster.create_topic("t", 1, &[]);
    let producer = cluster.producer().open();
    producer.send("t", &records(0..10, 1));

    let next = cluster.leader("t", 0) % 3 + 1;
    cluster.move_leader("t", 0, next);
    cluster.kill_broker(next);
    producer.send("t", &records(10..20, 1));
    cluster.start_broker(next);
    cluster.wait_in_sync("t");
    cluster.restart_broker(next % 3 + 1);
    assert_copied(&records(0..20, 1), &cluster.wait_for_records("t", 20));
}
