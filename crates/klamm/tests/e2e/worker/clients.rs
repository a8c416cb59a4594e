//! A connector's Kafka clients: their overrides, and the topics that they create.

use klamm_testkit::{Codec, holds_for, unique};
use serde_json::json;

use super::numbers::Numbers;
use super::rig::{Inspect, Rig, WHILE, merged, side_by_side};
use crate::troubles::assert_mentions;

const POLICY: &str = "connector.client.config.override.policy";

#[test]
fn each_policy_allows_exactly_its_overrides() {
    let overrides = [
        ("producer", "compression.type", "gzip"),
        ("producer", "security.protocol", "PLAINTEXT"),
        ("admin", "client.id", "own"),
    ];
    let policies = [
        ("All", [true, true, true]),
        ("None", [false, false, false]),
        ("Principal", [false, true, false]),
        ("Allowlist", [true, false, false]),
    ];
    side_by_side(&policies, |(policy, allowed)| {
        let rig = Rig::new()
            .with(&format!("{POLICY}={policy}"))
            .with("connector.client.config.override.allowlist=compression.type")
            .with("producer.compression.type=lz4");
        let worker = rig.start();
        for ((client, key, value), allowed) in overrides.into_iter().zip(allowed) {
            let numbers = Numbers::new(&rig, json!({format!("{client}.override.{key}"): value}));
            let reply = worker.ask("PUT", &numbers.path("/config"), &numbers.config);
            if *allowed {
                reply.expect(201);
                numbers.wait_for_codec(if value == "gzip" {
                    Codec::Gzip
                } else {
                    Codec::Lz4
                });
            } else {
                let refusal = format!("The '{policy}' policy does not allow '{key}'");
                assert_mentions(&reply.expect(400).message(), &[&refusal]);
            }
        }
    });
}

#[test]
fn a_stored_override_fails_its_task_under_a_stricter_policy() {
    let rig = Rig::new();
    let mut worker = rig.start();
    let config = json!({"producer.override.compression.type": "gzip"});
    let numbers = Numbers::run(&rig, &worker, config);
    worker.stop();
    worker.amend(&format!("{POLICY}=None"));
    worker.start_again();
    let status = worker.wait_for_status(&numbers.name, "a failed task", |status| {
        status["tasks"][0]["state"] == "FAILED"
    });
    assert_mentions(
        status["tasks"][0]["trace"].as_str().unwrap(),
        &["'None' policy", "compression.type"],
    );
}

#[test]
fn a_topic_is_created_by_the_first_group_that_matches_it() {
    let (rig, stem) = (Rig::new(), unique("created"));
    let worker = rig.start();
    let expected = [
        ("keyed", 3, json!({"cleanup.policy": "compact"})),
        ("keyed-brief", 2, json!({"retention.ms": "3600000"})),
        ("plain", 2, json!({"segment.ms": "7200000"})),
        ("keyed-existing", 1, json!({})),
    ];
    let topics = expected
        .each_ref()
        .map(|(name, ..)| format!("{stem}-{name}"));
    rig.kafka.create_topic(&topics[3], 1, &[]);
    let incomplete = json!({
        "connector.class": "test.connector0",
        "topic": topics.join(","),
        "topic.creation.default.replication.factor": "-1",
        "topic.creation.default.segment.ms": "7200000",
        "topic.creation.groups": "keyed, brief",
        "topic.creation.keyed.include": "nothing, .*-keyed.*",
        "topic.creation.keyed.exclude": ".*-brief",
        "topic.creation.keyed.partitions": "3",
        "topic.creation.keyed.cleanup.policy": "compact",
        "topic.creation.brief.include": ".*-keyed.*, plain",
        "topic.creation.brief.retention.ms": "3600000",
    });
    let refused = worker.ask("PUT", "/connectors/creator/config", &incomplete);
    let missing = "topic.creation.default.partitions";
    assert_mentions(&refused.expect(400).message(), &[missing]);

    worker.create("creator", &merged(&incomplete, &json!({missing: "2"})));
    for (topic, (_, partitions, configs)) in topics.iter().zip(expected) {
        rig.kafka.wait_for_records(topic, 1);
        assert_eq!(rig.kafka.partition_count(topic), partitions, "{topic}");
        assert_eq!(json!(rig.kafka.topic_configs(topic)), configs, "{topic}");
    }
}

#[test]
fn a_worker_may_forbid_the_creation_of_topics() {
    let (rig, topic) = (Rig::new(), unique("forbidden"));
    let worker = rig.command().with("topic.creation.enable=false").start();
    let config = json!({
        "connector.class": "test.connector0",
        "topic": topic,
        "topic.creation.default.partitions": "2",
        "topic.creation.default.replication.factor": "1",
    });
    worker.create("creator", &config);
    worker.wait_running("creator", 1);
    holds_for("no topic", WHILE * 2, || !rig.kafka.has_topic(&topic));
    rig.kafka.create_topic(&topic, 1, &[]);
    rig.kafka.wait_for_records(&topic, 1);
}
