//! Records arrive unchanged, in the bytes that their producer wrote.

use klamm_testkit::{Codec, ProducerBuilder, Record, StoredBatch, now_ms, records, source};

use crate::batches::assert_counted;
use crate::support::{Flow, stop};

const PARTITIONS: usize = 3;

/// Every shape of record in every partition, with timestamps that jump back and forth.
fn awkward_records() -> Vec<Record> {
    let shapes = [
        Record::tombstone("gone"),
        Record::new("no key"),
        Record::default(),
        Record::new("").key(""),
        Record::new([0, 255, 128, 10]).key([255, 0]),
        Record::new("noise").padded(20_000),
        Record::new("headers")
            .header("same", "1")
            .null_header("same")
            .header("ünïcode", [0, 255])
            .header("same", "1")
            .header("", ""),
    ];
    let mut all = records(0..15, PARTITIONS);
    for partition in 0..PARTITIONS as i32 {
        all.extend(shapes.clone().map(|shape| shape.partition(partition)));
    }
    all.extend(records(15..75, PARTITIONS));

    let now = now_ms();
    let times = [now, 1, now - 86_400_000, now + 60_000, now - 1];
    let timed = all.into_iter().zip(times.into_iter().cycle());
    timed.map(|(record, time)| record.timestamp(time)).collect()
}

fn passes_every_codec(producer: impl Fn() -> ProducerBuilder<'static>) {
    for codec in Codec::ALL {
        let (flow, sent) = (Flow::new().with("klamm.coalesce=never"), awkward_records());
        flow.create_topic(PARTITIONS, &[]);
        let producer = producer().codec(codec).batch(16).open();
        producer.send(&flow.topic, &sent);

        let klamm = flow.start();
        flow.assert_arrives(&sent);
        let mut batches = 0;
        for partition in 0..PARTITIONS as i32 {
            batches += flow.assert_all_passed(partition);
            let stored = flow.target_batches(partition);
            assert!(stored.iter().all(|batch| batch.codec == codec), "{codec}");
        }
        assert_counted(&klamm, sent.len(), &[("passed", batches)]);
    }
}

#[test]
fn batches_of_librdkafka_pass_unchanged_in_every_codec() {
    passes_every_codec(|| source().producer());
}

#[test]
fn batches_of_the_java_producer_pass_unchanged_in_every_codec() {
    passes_every_codec(|| source().producer().java());
}

#[test]
fn rebuilt_batches_keep_every_field_in_every_codec() {
    for codec in Codec::ALL {
        let (flow, sent) = (Flow::new().with("klamm.coalesce=always"), awkward_records());
        flow.create_topic(PARTITIONS, &[]);
        let producer = source().producer().codec(codec).batch(16).open();
        producer.send(&flow.topic, &sent);

        let klamm = flow.start();
        flow.assert_arrives(&sent);
        assert_eq!(flow.target_batches(0)[0].codec, codec);
        assert_counted(&klamm, sent.len(), &[("merged", PARTITIONS)]);
    }
}

#[test]
fn passed_batches_carry_one_idempotent_producer() {
    let flow = Flow::new().with("klamm.coalesce=never");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    let plain = source().producer().set("enable.idempotence", "false");
    plain.open().send(&flow.topic, &records(10..30, 1));
    flow.produce(&records(30..35, 1));

    let _klamm = flow.start();
    flow.assert_mirrored();
    flow.assert_all_passed(0);
    let stored = flow.target_batches(0);
    let id = stored[0].producer_id;
    assert!(id >= 0);
    let stamps = Vec::from_iter(stored.iter().map(|b| (b.producer_id, b.base_sequence)));
    assert_eq!(stamps, [(id, 0), (id, 10), (id, 30)]);
}

#[test]
fn zstd_stays_zstd_at_about_the_same_size_on_default_settings() {
    let flow = Flow::new();
    flow.create_topic(1, &[]);
    let record = |id| {
        let mut record = Record::new(format!("{id}")).padded(100);
        record.value.get_or_insert_default().extend([b'x'; 900]);
        record
    };
    let producer = source().producer().codec(Codec::Zstd).batch(64).open();
    producer.send(&flow.topic, &Vec::from_iter((0..6_400).map(record)));

    let klamm = flow.start();
    flow.assert_mirrored();
    let size = |batches: &[StoredBatch]| batches.iter().map(|batch| batch.size).sum::<usize>();
    let stored = flow.target_batches(0);
    assert!(stored.iter().all(|batch| batch.codec == Codec::Zstd));
    let (before, after) = (size(&flow.source_batches(0)), size(&stored));
    assert!(after.abs_diff(before) < before / 5, "{before} to {after}");

    let counted = klamm.wait_for_metric("klamm_batch_bytes_total", &[], after as f64);
    assert_eq!(counted, after as f64);
}

#[test]
fn live_traffic_is_copied_as_it_comes_and_passes_on_default_settings() {
    let flow = Flow::new();
    flow.create_topic(PARTITIONS, &[]);
    let klamm = flow.start();
    let producer = source().producer().codec(Codec::Lz4).open();
    for round in 0..10 {
        let end = (round + 1) * 30;
        producer.send(&flow.topic, &records(round * 30..end, PARTITIONS));
        klamm.wait_for_metric("klamm_records_copied_total", &[], end as f64);
    }

    flow.assert_mirrored();
    assert_counted(&klamm, 300, &[("passed", 10 * PARTITIONS)]);
    assert_eq!(klamm.metric("klamm_lag_records", &[]), 0.0);
    stop(&klamm);
    assert_eq!(Vec::from_iter(flow.positions().into_values()), [99; 3]);
}
