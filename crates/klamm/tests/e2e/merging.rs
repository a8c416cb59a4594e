//! When small batches are merged.

use klamm_testkit::{Codec, Record, records, source, target};

use crate::batches::Origin::{Passed, Rebuilt};
use crate::batches::assert_counted;
use crate::support::Flow;

fn send_singly(flow: &Flow<'_>, count: usize) {
    flow.create_topic(1, &[]);
    let producer = source().producer().batch(1).open();
    producer.send(&flow.topic, &records(0..count, 1));
}

/// Writes a batch of ten records for each of `sizes`, which are about their sizes in bytes.
fn send_sized(flow: &Flow<'_>, sizes: &[usize]) {
    flow.create_topic(1, &[]);
    let record = |id: usize| Record::new(format!("{id}-")).padded(sizes[id / 10] / 10);
    let sent = Vec::from_iter((0..sizes.len() * 10).map(record));
    source()
        .producer()
        .batch(10)
        .open()
        .send(&flow.topic, &sent);
}

#[test]
fn a_backlog_of_tiny_batches_is_merged_by_default() {
    let flow = Flow::new();
    send_singly(&flow, 300);

    let klamm = flow.start();
    flow.assert_mirrored();
    assert_eq!(flow.origins(0), [Rebuilt(300)]);
    assert_counted(&klamm, 300, &[("merged", 1)]);
}

#[test]
fn large_batches_in_a_backlog_pass_by_default() {
    let flow = Flow::new();
    send_sized(&flow, &[300_000; 12]);

    let klamm = flow.start();
    flow.assert_mirrored();
    flow.assert_all_passed(0);
    assert_counted(&klamm, 120, &[("passed", 12)]);
}

#[test]
fn never_passes_a_backlog_of_tiny_batches() {
    let flow = Flow::new().with("klamm.coalesce=never");
    send_singly(&flow, 300);

    let klamm = flow.start();
    flow.assert_mirrored();
    flow.assert_all_passed(0);
    assert_counted(&klamm, 300, &[("passed", 300)]);
}

#[test]
fn always_merges_middling_batches_and_passes_large_ones() {
    let flow = Flow::new().with("{A}->{B}.klamm.coalesce=always");
    send_sized(&flow, &[8_000, 8_000, 300_000, 8_000, 8_000, 8_000]);

    let klamm = flow.start();
    flow.assert_mirrored();
    assert_eq!(flow.origins(0), [Rebuilt(20), Passed(20), Rebuilt(30)]);
    assert_counted(&klamm, 60, &[("merged", 2), ("passed", 1)]);
}

#[test]
fn a_merge_stays_within_the_limit_of_the_target() {
    let flow = Flow::new()
        .without_config_sync()
        .with("klamm.coalesce=always");
    send_sized(&flow, &[8_000; 9]);
    target().create_topic(&flow.remote, 1, &[("max.message.bytes", "28000")]);

    let klamm = flow.start();
    flow.assert_mirrored();
    assert_eq!(flow.origins(0), [Rebuilt(30); 3]);
    assert_counted(&klamm, 90, &[("merged", 3)]);
}

#[test]
fn a_merge_crosses_markers_and_producers_in_the_codec_of_its_head() {
    let flow = Flow::new()
        .with("klamm.coalesce=always")
        .with("{A}.consumer.isolation.level=read_committed");
    flow.create_topic(1, &[]);
    let producer = source().producer().codec(Codec::Zstd);
    let producer = producer.transactional().open();
    producer.send_committed(&flow.topic, &records(0..10, 1));
    producer.send_aborted(&flow.topic, &records(100..110, 1));
    flow.produce(&records(10..20, 1));
    producer.send_committed(&flow.topic, &records(20..30, 1));
    source().wait_for_records(&flow.topic, 30);

    let klamm = flow.start();
    flow.assert_arrives(&records(0..30, 1));
    assert_eq!(flow.origins(0), [Rebuilt(30)]);
    assert_eq!(flow.target_batches(0)[0].codec, Codec::Zstd);
    assert_counted(&klamm, 30, &[("merged", 1)]);
}
