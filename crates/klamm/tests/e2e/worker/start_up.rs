//! Files and internal topics with which a worker cannot run.

use klamm_testkit::{ConnectCluster, Worker, target};

use super::rig::side_by_side;
use crate::troubles::assert_mentions;

fn spawn(connect: &ConnectCluster) -> Worker {
    connect.klamm(env!("CARGO_BIN_EXE_klamm")).spawn()
}

#[track_caller]
fn assert_refused(connect: &ConnectCluster, words: &[&str]) {
    let worker = spawn(connect);
    assert_eq!(worker.wait().code(), Some(2));
    assert_mentions(&worker.log(), words);
}

#[test]
fn a_bad_file_is_refused_by_its_key_before_anything_is_created() {
    let cases = [
        ("group.id", ""),
        ("bootstrap.servers", ""),
        ("status.storage.topic", ""),
        ("value.converter", "com.example.Missing"),
        ("session.timeout.ms", "soon"),
        ("listeners", "ftp://127.0.0.1:0"),
        ("connect.protocol", "other"),
        ("connector.client.config.override.policy", "Some"),
        ("config.providers.own.class", "com.example.Missing"),
        ("exactly.once.source.support", "sometimes"),
    ];
    side_by_side(&cases, |(key, value)| {
        let connect = ConnectCluster::on(target()).with("config.providers=own");
        let connect = connect.with(&format!("{key}={value}"));
        assert_refused(&connect, &[key]);
        assert!(!target().has_topic(&connect.config_topic));
    });
}

#[test]
fn an_internal_topic_that_would_lose_or_reorder_state_is_refused() {
    let cases = [
        ("configs", 1, "delete", "cleanup.policy"),
        ("offsets", 1, "delete", "cleanup.policy"),
        ("status", 1, "compact,delete", "cleanup.policy"),
        ("configs", 2, "compact", "partition"),
    ];
    side_by_side(&cases, |&(store, partitions, policy, cause)| {
        let connect = ConnectCluster::on(target());
        let topic = format!("{}-{store}", connect.group);
        target().create_topic(&topic, partitions, &[("cleanup.policy", policy)]);
        assert_refused(&connect, &[&topic, cause]);
        assert!(target().end_offsets(&topic).iter().all(|end| *end == 0));
    });
}

#[test]
fn missing_internal_topics_are_created_compacted() {
    let connect = ConnectCluster::on(target())
        .with("status.storage.segment.ms=7200000\nstatus.storage.cleanup.policy=delete");
    let worker = spawn(&connect);
    worker.wait_healthy();
    let ConnectCluster {
        config_topic,
        offset_topic,
        status_topic,
        ..
    } = &connect;
    for (topic, partitions) in [(config_topic, 1), (offset_topic, 3), (status_topic, 2)] {
        target().wait_for_topic(topic);
        assert_eq!(target().partition_count(topic), partitions);
        assert_eq!(target().topic_configs(topic)["cleanup.policy"], "compact");
    }
    assert_eq!(
        target().topic_configs(status_topic)["segment.ms"],
        "7200000"
    );
    worker.stop();
}
