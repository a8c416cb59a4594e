//! The connector's settings: names, filters and clients.

use std::time::Duration;

use klamm_api::Settings;
use klamm_mirror::Verdict::{Cycle, Excluded, Internal, Mirrored, NotIncluded};
use klamm_mirror::{Flow, MirrorConfig, OffsetReset};

const IDENTITY: (&str, &str) = (
    "replication.policy.class",
    "org.apache.kafka.connect.mirror.IdentityReplicationPolicy",
);

fn config(extra: &[(&str, &str)]) -> MirrorConfig {
    let base = [
        ("source.cluster.alias", "A"),
        ("target.cluster.alias", "B"),
        ("source.cluster.bootstrap.servers", "a:1"),
        ("target.cluster.bootstrap.servers", "b:1"),
    ];
    MirrorConfig::parse(&Settings::from_iter(base.iter().chain(extra).copied())).unwrap()
}

#[test]
fn defaults() {
    let config = config(&[]);
    assert_eq!(
        (config.replication_factor, config.offset_reset),
        (2, OffsetReset::Earliest)
    );
    assert_eq!(config.refresh_interval, Some(Duration::from_secs(5)));
    assert_eq!(config.policy.remote_topic("t").unwrap(), "A.t");
    assert!(
        config.copies_topic_config("retention.ms")
            && !config.copies_topic_config("min.insync.replicas")
    );
    for (verdict, topics) in [
        (Mirrored, "t orders.internal orders-internal A.t B. B.."),
        (
            Internal,
            "__t .t mm2-offsets.A.internal C.checkpoints.internal",
        ),
        (Cycle, "B.t C.B.t B.heartbeats"),
        (Excluded, "t.replica"),
    ] {
        topics
            .split(' ')
            .for_each(|topic| assert_eq!(config.verdict(topic), verdict, "{topic}"));
    }
}

#[test]
fn filters() {
    let listed = config(&[
        ("topics", "(?i)a.*, b"),
        ("topics.blacklist", "ab"),
        ("config.properties.blacklist", "x"),
    ]);
    let verdicts =
        ["B", "bb", "ab", "C.heartbeats", "x-heartbeats"].map(|topic| listed.verdict(topic));
    assert_eq!(
        verdicts,
        [Mirrored, NotIncluded, Excluded, Mirrored, NotIncluded]
    );
    assert!(listed.copies_topic_config("min.insync.replicas") && !listed.copies_topic_config("x"));
    assert_eq!(
        config(&[("topics.blacklist", "t"), ("topics.exclude", "")]).verdict("t"),
        Mirrored
    );
    assert_eq!(config(&[("topics", "")]).verdict("t"), NotIncluded);
}

#[test]
fn policies() {
    let identity = config(&[IDENTITY]);
    assert_eq!(
        ["t", "x-heartbeats"].map(|topic| identity.policy.remote_topic(topic).unwrap()),
        ["t", "A.x-heartbeats"]
    );
    assert_eq!(
        ["B.t", "B.heartbeats"].map(|topic| identity.verdict(topic)),
        [Mirrored, Cycle]
    );

    let separator = "replication.policy.separator";
    let custom = config(&[(separator, "_")]);
    assert_eq!(
        ["B_t", "B.t", "A_checkpoints_internal"].map(|topic| custom.verdict(topic)),
        [Cycle, Mirrored, Internal]
    );

    let bare = config(&[
        (separator, ""),
        ("source.cluster.alias", ""),
        ("target.cluster.alias", ""),
    ]);
    assert_eq!(
        (
            bare.policy.remote_topic("B.t").unwrap(),
            bare.verdict("B.t")
        ),
        ("B.t".into(), Mirrored)
    );
}

#[test]
fn a_direct_flow_keeps_every_name() {
    let flow = Flow::direct("a:1", "b:1", Some("x.*"), "id");
    let config = MirrorConfig::parse(&flow.connector).unwrap();
    assert_eq!(
        config.policy.remote_topic("x-heartbeats").unwrap(),
        "x-heartbeats"
    );
    assert_eq!(
        (config.verdict("heartbeats"), config.replication_factor),
        (NotIncluded, -1)
    );
    // Nodes of different releases must meet under these names.
    for (key, name) in [
        ("offset.storage.topic", "mm2-offsets.id.internal"),
        ("group.id", "id-ceb94c96-mm2"),
        ("config.storage.topic", "mm2-configs.id-ceb94c96.internal"),
        ("status.storage.topic", "mm2-status.id-ceb94c96.internal"),
    ] {
        assert_eq!(flow.worker.raw(key), Some(name));
    }
    let whole = Flow::direct("a:1", "b:1", None, "id");
    assert_eq!(whole.worker.raw("group.id"), Some("id-mm2"));
    assert!(
        MirrorConfig::parse(&Flow::direct("localhost:1", "127.0.0.1:1", None, "id").connector)
            .is_err()
    );
}
