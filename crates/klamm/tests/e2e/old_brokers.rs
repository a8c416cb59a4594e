//! Older Kafka releases as the source.

use klamm_testkit::{Codec, Isolation, Version, records, source, source_of, target};

use crate::batches::assert_counted;
use crate::support::{Flow, klamm, stop};

fn from(version: Version) -> Flow<'static> {
    Flow::between(source_of(version), target()).with("klamm.coalesce=never")
}

fn copies_and_resumes(version: Version) {
    let flow = from(version);
    flow.create_topic(2, &[]);
    for (index, codec) in Codec::ALL.into_iter().enumerate() {
        let producer = flow.source.producer().codec(codec).open();
        producer.send(&flow.topic, &records(index * 20..index * 20 + 20, 2));
    }
    let first = flow.start();
    flow.assert_mirrored();
    assert_counted(&first, 100, &[("passed", 10)]);
    stop(&first);

    flow.produce(&records(100..120, 2));
    let second = flow.start();
    flow.assert_mirrored();
    flow.produce(&records(120..140, 2));
    flow.assert_mirrored();
    assert_counted(&second, 40, &[("passed", 4)]);
    assert_eq!(second.metric("klamm_divergences_total", &[]), 0.0);
    for partition in 0..2 {
        flow.assert_all_passed(partition);
    }
}

fn honours_both_isolation_levels(version: Version) {
    let levels = [
        ("read_committed", Isolation::Committed, 20),
        ("read_uncommitted", Isolation::Uncommitted, 30),
    ];
    for (level, isolation, count) in levels {
        let flow = from(version).with(&format!("{{A}}.consumer.isolation.level={level}"));
        flow.create_topic(1, &[]);
        let producer = flow.source.producer().transactional().open();
        producer.send_committed(&flow.topic, &records(0..10, 1));
        producer.send_aborted(&flow.topic, &records(10..20, 1));
        producer.send_committed(&flow.topic, &records(20..30, 1));
        flow.source.wait_for_records(&flow.topic, 20);

        let klamm = flow.start();
        flow.assert_arrives(&flow.source.read(&flow.topic, isolation));
        assert_counted(&klamm, count, &[("passed", count / 10)]);
    }
}

#[test]
fn kafka_2_1_is_copied_and_resumed() {
    copies_and_resumes(Version::V2_1);
}

#[test]
fn kafka_3_9_is_copied_and_resumed() {
    copies_and_resumes(Version::V3_9);
}

#[test]
fn transactions_of_kafka_2_1_follow_the_isolation_level() {
    honours_both_isolation_levels(Version::V2_1);
}

#[test]
fn transactions_of_kafka_3_9_follow_the_isolation_level() {
    honours_both_isolation_levels(Version::V3_9);
}

#[test]
fn kafka_0_10_is_refused_by_name() {
    let old = source_of(Version::V0_10);
    let address = old.bootstrap();
    let (out_of, into) = (Flow::between(old, target()), Flow::between(source(), old));
    into.create_topic(1, &[]);
    let direct = klamm().between(&address, &target().bootstrap(), &out_of.topic);
    let runs = [
        (out_of.start(), out_of.source_alias.as_str()),
        (into.start(), into.target_alias.as_str()),
        (direct.start(), "source"),
    ];
    for (klamm, alias) in runs {
        assert_eq!(klamm.wait().code(), Some(2));
        klamm.wait_for_line(&[alias, &address, "too old", "2.1"]);
    }
}
