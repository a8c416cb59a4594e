//! Records that the target does not accept.

use klamm_testkit::{Codec, Record, now_ms, records, source, target, wait_until};

use crate::support::{Flow, stop};
use crate::traffic::bulk;
use crate::troubles::{
    assert_mentions, assert_no_incidents, incidents, wait_for_hold, wait_until_settled,
};

const FIVE_MB: (&str, &str) = ("max.message.bytes", "5000000");

/// A reason for the target to refuse a record that the source has accepted.
struct Objection {
    /// The topic config under which the target refuses, and the one under which it accepts.
    strict: (&'static str, &'static str),
    lenient: (&'static str, &'static str),
    spoil: fn(Record) -> Record,
    /// What the message must say, apart from the offset.
    word: &'static str,
}

const SIZE: Objection = Objection {
    strict: ("max.message.bytes", "1000000"),
    lenient: FIVE_MB,
    spoil: |record| record.padded(2_000_000),
    word: "max.message.bytes",
};

const TIMESTAMP: Objection = Objection {
    strict: ("message.timestamp.before.max.ms", "3600000"),
    lenient: ("message.timestamp.before.max.ms", "864000000"),
    spoil: |record| record.timestamp(now_ms() - 86_400_000),
    word: "imestamp",
};

const NULL_KEY: Objection = Objection {
    strict: ("cleanup.policy", "compact"),
    lenient: ("cleanup.policy", "delete"),
    spoil: |record| Record {
        key: None,
        ..record
    },
    word: "key",
};

impl Objection {
    /// Writes 100 records to each of two partitions, with bad ones at these offsets of the first.
    fn arrange(&self, flow: &Flow<'_>, bad: &[usize]) -> Vec<Record> {
        flow.create_topic(2, &[FIVE_MB]);
        target().create_topic(&flow.remote, 2, &[self.strict]);
        let mut sent = records(0..200, 2);
        for offset in bad {
            sent[offset * 2] = (self.spoil)(sent[offset * 2].clone());
        }
        let producer = source().producer().codec(Codec::Lz4).batch(10).open();
        producer.send(&flow.topic, &sent);
        sent
    }

    fn holds_its_partition_until_accepted(&self) {
        let flow = Flow::new().without_config_sync();
        self.arrange(&flow, &[34]);
        let klamm = flow.start();

        assert_mentions(
            &wait_for_hold(&klamm, 0, "target"),
            &["offset 34", self.word],
        );
        klamm.wait_for_event(&["held", &flow.expand("{topic}-0"), "offset 34"]);
        flow.produce(&records(200..300, 2));
        wait_until_settled(&klamm, &[34, 150]);
        assert_eq!(target().end_offsets(&flow.remote), [34, 150]);
        assert_eq!(klamm.metric("klamm_held_partitions", &[]), 1.0);

        target().set_topic_configs(&flow.remote, &[self.lenient]);
        wait_until_settled(&klamm, &[150, 150]);
        flow.assert_mirrored();
        assert_eq!(klamm.metric("klamm_held_partitions", &[]), 0.0);
        assert_no_incidents(&klamm);
    }

    fn is_skipped_alone_when_tolerated(&self) {
        // The first record of all, two neighbours, the end of a batch, and the last of all.
        let bad = [0, 34, 35, 59, 99];
        let flow = Flow::new()
            .without_config_sync()
            .with("errors.tolerance=all");
        let mut kept = self.arrange(&flow, &bad);
        for offset in bad.iter().rev() {
            kept.remove(offset * 2);
        }
        let klamm = flow.start();

        wait_until_settled(&klamm, &[100, 100]);
        flow.assert_arrives(&kept);
        let skipped = bad.map(|offset| (0, offset as i64..offset as i64 + 1));
        assert_eq!(incidents(&klamm, "skipped"), skipped);
        assert_eq!(klamm.metric("klamm_records_skipped_total", &[]), 5.0);
        assert_eq!(klamm.metric("klamm_records_copied_total", &[]), 195.0);
        klamm.wait_for_event(&["skipped", "offset 59", self.word]);
        stop(&klamm);

        // The last record is behind the position, and is not counted again.
        flow.produce(&records(200..202, 2));
        let klamm = flow.start();
        wait_until_settled(&klamm, &[101, 101]);
        assert_no_incidents(&klamm);
        flow.assert_arrives(&[kept, records(200..202, 2)].concat());
    }
}

#[test]
fn a_large_record_that_both_topics_allow_needs_no_tuning() {
    let flow = Flow::new();
    flow.create_topic(2, &[FIVE_MB]);
    let mut sent = records(0..40, 2);
    for place in [10, 11, 39] {
        sent[place] = sent[place].clone().padded(2_000_000);
    }
    source().producer().batch(1).open().send(&flow.topic, &sent);

    let klamm = flow.start();
    flow.assert_arrives(&sent);
    assert_no_incidents(&klamm);
}

#[test]
fn a_record_above_the_request_limit_holds_its_partition_across_a_restart() {
    let flow = Flow::new().with("{B}.producer.max.request.size=1000000");
    SIZE.arrange(&flow, &[34]);
    target().set_topic_configs(&flow.remote, &[FIVE_MB]);
    let klamm = flow.start();
    assert_mentions(
        &wait_for_hold(&klamm, 0, "target"),
        &["offset 34", "max.request.size"],
    );
    wait_until_settled(&klamm, &[34, 100]);
    stop(&klamm);
    assert_eq!(flow.positions(), [(0, 33), (1, 99)].into());

    let flow = flow.with("{B}.producer.max.request.size=5000000");
    let _klamm = flow.start();
    flow.assert_mirrored();
}

#[test]
fn a_record_too_large_for_the_target_holds_its_partition_until_accepted() {
    SIZE.holds_its_partition_until_accepted();
}

#[test]
fn a_refused_timestamp_holds_its_partition_until_accepted() {
    TIMESTAMP.holds_its_partition_until_accepted();
}

#[test]
fn a_null_key_for_a_compacted_topic_holds_its_partition_until_accepted() {
    NULL_KEY.holds_its_partition_until_accepted();
}

#[test]
fn a_record_too_large_for_the_target_is_skipped_alone_when_tolerated() {
    SIZE.is_skipped_alone_when_tolerated();
}

#[test]
fn a_refused_timestamp_is_skipped_alone_when_tolerated() {
    TIMESTAMP.is_skipped_alone_when_tolerated();
}

#[test]
fn a_null_key_for_a_compacted_topic_is_skipped_alone_when_tolerated() {
    NULL_KEY.is_skipped_alone_when_tolerated();
}

#[test]
fn backlogs_behind_refused_records_leave_the_memory_to_the_others() {
    let flow = Flow::new()
        .without_config_sync()
        .with("klamm.memory.bytes=4MiB");
    flow.create_topic(4, &[]);
    target().create_topic(&flow.remote, 4, &[TIMESTAMP.strict]);
    let mut sent = bulk(32 << 20, 4);
    for record in &mut sent[..3] {
        *record = (TIMESTAMP.spoil)(record.clone());
    }
    source()
        .producer()
        .batch(16)
        .open()
        .send(&flow.topic, &sent);

    let klamm = flow.start();
    wait_until_settled(&klamm, &[0, 0, 0, source().end_offset(&flow.topic, 3)]);
    wait_until("three held partitions", || {
        klamm.metric("klamm_held_partitions", &[]) == 3.0
    });

    target().set_topic_configs(&flow.remote, &[TIMESTAMP.lenient]);
    flow.assert_arrives(&sent);
}

#[test]
fn a_refused_batch_that_fills_the_memory_is_still_taken_apart() {
    let flow = Flow::new()
        .without_config_sync()
        .with("klamm.memory.bytes=4MiB")
        .with("errors.tolerance=all");
    let roomy = ("max.message.bytes", "10000000");
    flow.create_topic(1, &[roomy]);
    target().create_topic(&flow.remote, 1, &[roomy, NULL_KEY.strict]);
    let mut sent = bulk(6 << 20, 1);
    sent[700] = (NULL_KEY.spoil)(sent[700].clone());
    source()
        .producer()
        .batch(sent.len())
        .open()
        .send(&flow.topic, &sent);
    assert_eq!(flow.source_batches(0).len(), 1);

    // A start in mid-batch makes it a rebuilt batch, which holds the reserve.
    flow.source.delete_records(&flow.topic, 0, 1);
    let klamm = flow.start();
    wait_until_settled(&klamm, &[sent.len() as i64]);
    assert_eq!(incidents(&klamm, "skipped"), [(0, 700..701)]);
    sent.remove(700);
    flow.assert_arrives(&sent[1..]);
}
