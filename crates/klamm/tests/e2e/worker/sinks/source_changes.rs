//! Topics that come, grow, expire or move while a sink reads them.

use klamm_testkit::{Cluster, Record, Version, source_of, unique, wait_until};
use serde_json::json;

use super::{Recorder, numbered};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Inspect, Rig, merged, side_by_side};

#[test]
fn a_pattern_takes_in_new_topics_and_partitions() {
    let (rig, stem) = (Rig::new(), unique("wanted"));
    let more = json!({"topics": null, "topics.regex": format!("{stem}-[a-z]"), "consumer.override.metadata.max.age.ms": "300"});
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, more));
    sink.create(&worker);
    worker.wait_running(&sink.name, 1);
    let [first, second, unwanted] = ["a", "b", "ab"].map(|end| format!("{stem}-{end}"));
    for (topic, numbers) in [(&unwanted, 100..110), (&first, 0..10), (&second, 10..20)] {
        rig.kafka.create_topic(topic, 1, &[]);
        rig.kafka.produce(topic, &numbered(numbers, 1));
    }
    sink.assert_exactly(0..20);
    rig.kafka.add_partitions(&first, 2);
    rig.kafka.produce(&first, &numbered(20..30, 2));
    sink.assert_exactly(0..30);
}

#[test]
fn a_topic_that_is_missing_is_waited_for_and_one_made_again_is_read_from_its_start() {
    let (rig, topic) = (Rig::new(), unique("late"));
    let (worker, sink) = (
        rig.start(),
        Recorder::new(&rig, 1, json!({"topics": topic})),
    );
    sink.create(&worker);
    worker.wait_running(&sink.name, 1);
    rig.kafka.create_topic(&topic, 1, &[]);
    rig.kafka.produce(&topic, &numbered(0..10, 1));
    sink.assert_exactly(0..10);

    worker.order("PUT", &sink.name, "pause");
    worker.wait_for_states(&sink.name, "PAUSED", &["PAUSED"]);
    rig.kafka.delete_topic(&topic);
    rig.kafka.create_topic(&topic, 1, &[]);
    rig.kafka.produce(&topic, &numbered(10..40, 1));
    worker.order("PUT", &sink.name, "resume");
    sink.wait_for(0..40);
    worker.wait_for_line(&[&topic, "deleted and created again"]);
}

#[test]
fn records_that_expired_unread_are_reported_as_lost() {
    let rig = Rig::new();
    let worker = rig.start();
    side_by_side(&["earliest", "none"], |reset| {
        let sink = Recorder::new(&rig, 1, json!({}));
        sink.produce(0..10);
        sink.create(&worker);
        sink.wait_committed(&[10]);
        worker.order("PUT", &sink.name, "stop");
        worker.wait_for_states(&sink.name, "STOPPED", &[]);
        sink.produce(10..30);
        rig.kafka.delete_records(&sink.name, 0, 25);
        let config = merged(
            &sink.config,
            &json!({"consumer.override.auto.offset.reset": reset}),
        );
        worker
            .ask("PUT", &format!("/connectors/{}/config", sink.name), &config)
            .expect(200);
        worker.order("PUT", &sink.name, "resume");
        if *reset == "none" {
            return assert_mentions(
                &sink.trace(&worker),
                &[&sink.name, "no offset 10", "auto.offset.reset"],
            );
        }
        sink.assert_exactly((0..10).chain(25..30));
        worker.wait_for_line(&[&format!("lost offsets 10-24 of {}-0", sink.name)]);
        assert_eq!(worker.local(&sink.name)["totals"]["lost_records"], 15);
    });
}

#[test]
fn isolation_and_the_first_offset_follow_the_consumers_settings() {
    let rig = Rig::new();
    let worker = rig.start();
    let committed = Recorder::new(
        &rig,
        1,
        json!({"consumer.override.isolation.level": "read_committed"}),
    );
    let [all, latest] = [
        json!({}),
        json!({"consumer.override.auto.offset.reset": "latest"}),
    ]
    .map(|more| Recorder::new(&rig, 1, more));
    let producer = rig.kafka.producer().transactional().open();
    for sink in [&committed, &all, &latest] {
        producer.send_committed(&sink.name, &numbered(0..5, 1));
        producer.send_aborted(&sink.name, &numbered(5..10, 1));
        producer.send_committed(&sink.name, &numbered(10..15, 1));
        wait_until("the last marker", || {
            rig.kafka.end_offset(&sink.name, 0) == 18
        });
        sink.create(&worker);
        sink.wait_committed(&[18]);
    }
    committed.assert_exactly((0..5).chain(10..15));
    all.assert_exactly(0..15);
    rig.kafka.produce(&latest.name, &[Record::new("15")]);
    latest.assert_exactly([15]);
}

#[test]
fn leaders_and_the_coordinator_may_move_or_die() {
    let kafka = Cluster::builder().brokers(2).start();
    let rig = Rig::new();
    let more =
        json!({"topics": "moving", "consumer.override.bootstrap.servers": kafka.bootstrap()});
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, more));
    kafka.create_topic("moving", 2, &[]);
    sink.create(&worker);
    for round in 0..4 {
        kafka.produce("moving", &numbered(round * 10..round * 10 + 10, 2));
        sink.wait_for(0..round * 10 + 10);
        let broker = round as i32 % 2 + 1;
        match round {
            0 | 1 => (0..2).for_each(|partition| kafka.move_leader("moving", partition, broker)),
            2 => kafka.restart_broker(2),
            _ => {}
        }
    }
    let group = format!("connect-{}", sink.name);
    wait_until("the last commit", || {
        kafka.committed(&group, "moving") == [Some(20), Some(20)]
    });
    assert_eq!(worker.local(&sink.name)["incidents"], json!([]));
}

#[test]
fn the_oldest_supported_broker_serves_a_sink() {
    let (rig, old, topic) = (Rig::new(), source_of(Version::V2_1), unique("old"));
    old.create_topic(&topic, 2, &[("message.format.version", "0.10.2")]);
    old.produce(&topic, &numbered(0..20, 2));
    let more = json!({"topics": topic, "consumer.override.bootstrap.servers": old.bootstrap()});
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, more));
    sink.create(&worker);
    sink.assert_exactly(0..20);
    wait_until("the commit", || {
        worker
            .order("GET", &sink.name, "offsets")
            .text
            .matches(r#""kafka_offset":10"#)
            .count()
            == 2
    });
}
