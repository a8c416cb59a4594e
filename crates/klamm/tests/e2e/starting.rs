//! Starting from a time, or from where a consumer group stands.

use klamm_testkit::{Isolation, Record, Version, records, source, source_of, target, unique};

use crate::support::{Flow, stop};
use crate::troubles::{assert_no_incidents, incidents, wait_until_settled};

/// Only a chosen start, or a stop, can store a position.
const RARE_COMMITS: &str = "{B}.offset.flush.interval.ms=3600000";

/// The source's records from these offsets on, by partition.
fn from(flow: &Flow<'_>, starts: &[i64]) -> Vec<Record> {
    let mut all = flow.source.read(&flow.topic, Isolation::Uncommitted);
    all.retain(|record| record.offset >= starts[record.partition as usize]);
    all
}

#[test]
fn a_time_starts_each_partition_at_its_first_record_from_then_on() {
    const NEW_YEAR_2020: i64 = 1_577_836_800_000;
    for version in [Version::V2_1, Version::CURRENT] {
        let flow = Flow::between(source_of(version), target())
            .with("klamm.start.time=2020-01-01T01:00:00+01:00")
            .with(RARE_COMMITS);
        flow.create_topic(2, &[("retention.ms", "-1")]);
        // The second partition has only older records.
        let dated = records(0..20, 2)
            .into_iter()
            .enumerate()
            .map(|(id, record)| {
                let after = if id % 2 == 0 { id as i64 - 8 } else { -1 };
                record.timestamp(NEW_YEAR_2020 + after)
            });
        flow.produce(&Vec::from_iter(dated));

        let klamm = flow.start();
        flow.assert_arrives(&from(&flow, &[4, 10]));
        flow.wait_for_position(1, 9);
        flow.produce(&records(20..30, 2));
        flow.assert_arrives(&from(&flow, &[4, 10]));
        assert_no_incidents(&klamm);
    }
}

#[test]
fn a_group_decides_the_start_once() {
    let group = unique("readers");
    let flow = Flow::new()
        .with(&format!("klamm.start.group={group}"))
        .with(RARE_COMMITS)
        .with("{B}.session.timeout.ms=6000");
    flow.create_topic(2, &[]);
    flow.produce(&records(0..10, 1));
    source().commit_offset(&group, &flow.topic, 0, 10);

    let klamm = flow.start();
    klamm.wait_for_line(&["WARN", &flow.expand("{topic}-1"), &group, "no offset"]);
    flow.wait_for_position(0, 9);
    klamm.kill();

    flow.produce(&records(10..30, 2));
    source().commit_offset(&group, &flow.topic, 0, 15);
    source().commit_offset(&group, &flow.topic, 1, 5);
    let klamm = flow.start();
    flow.assert_arrives(&from(&flow, &[10, 0]));
    assert_no_incidents(&klamm);
}

#[test]
fn what_was_deleted_ahead_of_the_group_is_reported() {
    let group = unique("readers");
    let flow = Flow::new().with(&format!("klamm.start.group={group}"));
    flow.create_topic(1, &[]);
    flow.produce(&records(0..30, 1));
    source().commit_offset(&group, &flow.topic, 0, 5);
    source().delete_records(&flow.topic, 0, 20);

    let klamm = flow.start();
    flow.assert_arrives(&records(20..30, 1));
    wait_until_settled(&klamm, &[30]);
    assert_eq!(incidents(&klamm, "lost"), [(0, 5..20)]);
    stop(&klamm);
}
