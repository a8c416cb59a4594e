//! Which batches pass, which are dropped and which are rebuilt.

use std::ops::Range;

use klamm_testkit::{
    Api, Codec, Fault, Isolation, Record, Version, assert_copied, now_ms, records, source,
    source_of, target, wait_until,
};

use crate::batches::Origin::{Passed, Rebuilt};
use crate::batches::assert_counted;
use crate::support::{Flow, routes, stop};

const HOUR_MS: i64 = 3_600_000;

fn unmerged() -> Flow<'static> {
    Flow::new().with("klamm.coalesce=never")
}

/// Records of about a kilobyte that do not compress.
fn bulky(ids: Range<usize>, partitions: usize) -> Vec<Record> {
    let all = records(ids, partitions).into_iter();
    all.map(|record| record.padded(1_000)).collect()
}

/// Gives each record a timestamp of its own, from two hours ago.
fn aged(records: Vec<Record>) -> Vec<Record> {
    let timed = records.into_iter().zip(now_ms() - 2 * HOUR_MS..);
    timed.map(|(record, time)| record.timestamp(time)).collect()
}

fn send_in_tens(flow: &Flow<'_>, codec: Codec, records: &[Record]) {
    let producer = flow.source.producer().codec(codec).batch(10).open();
    producer.send(&flow.topic, records);
}

#[test]
fn a_partial_batch_at_the_end_of_a_reply_is_fetched_again() {
    let proxy = source().proxy();
    let flow = unmerged()
        .source_at(proxy.bootstrap())
        .with("{A}.consumer.max.partition.fetch.bytes=25000");
    flow.create_topic(1, &[]);
    let sent = bulky(0..100, 1);
    send_in_tens(&flow, Codec::None, &sent);

    // The first reply holds two batches and a half.
    let later_fetches = proxy.inject(Fault::hold_request(Api::FETCH).skip(1));
    let klamm = flow.start();
    later_fetches.wait_for_hits(1);
    flow.assert_arrives(&sent[..20]);

    later_fetches.release();
    flow.assert_arrives(&sent);
    flow.assert_all_passed(0);
    assert_counted(&klamm, 100, &[("passed", 10)]);
}

#[test]
fn batches_above_the_fetch_limit_pass_in_every_partition() {
    let flow = unmerged().with("{A}.consumer.max.partition.fetch.bytes=2000");
    flow.create_topic(4, &[]);
    send_in_tens(&flow, Codec::None, &bulky(0..200, 4));

    let klamm = flow.start();
    flow.assert_mirrored();
    for partition in 0..4 {
        flow.assert_all_passed(partition);
    }
    assert_counted(&klamm, 200, &[("passed", 20)]);
}

#[test]
fn only_the_batches_that_compaction_thinned_are_rebuilt() {
    for codec in [Codec::None, Codec::Lz4] {
        let flow = unmerged();
        let compacted = [
            ("cleanup.policy", "compact"),
            ("min.cleanable.dirty.ratio", "0"),
            ("segment.ms", &HOUR_MS.to_string()),
        ];
        flow.create_topic(1, &compacted);
        // The batches lose nothing, their middle, their first record, their last record, and all.
        send_in_tens(&flow, codec, &aged(records(0..50, 1)));
        let doomed = [14, 15, 20, 39].into_iter().chain(40..50);
        let tombstones = doomed.map(|id| Record::tombstone(format!("key-{id}")));
        flow.produce(&aged(tombstones.collect()));
        // A current timestamp closes the segment, which lets the cleaner at it.
        flow.produce(&records(50..51, 1));
        wait_until("compaction", || {
            let counts = flow.source_batches(0).into_iter().map(|batch| batch.count);
            counts.eq([10, 8, 9, 9, 0, 14, 1])
        });
        assert!(flow.source_batches(0)[5].has_delete_horizon());
        // The target gets the source's configs, and its cleaner must not touch the evidence.
        source().set_topic_configs(&flow.topic, &[("cleanup.policy", "delete")]);

        let klamm = flow.start();
        flow.assert_mirrored();
        let thinned = [Rebuilt(8), Rebuilt(9), Rebuilt(9)];
        let expected = [&[Passed(0)][..], &thinned, &[Passed(50), Passed(64)]];
        assert_eq!(flow.origins(0), expected.concat());
        let stored = flow.target_batches(0);
        assert_eq!(stored[1].codec, codec);
        assert!(!stored[4].has_delete_horizon());
        assert_eq!(target().end_offsets(&flow.remote), [51]);
        assert_counted(&klamm, 51, &[("passed", 3), ("gaps", 3)]);
        assert_eq!(klamm.metric("klamm_records_lost_total", &[]), 0.0);
    }
}

/// Writes six batches of five records, of which the second, third and last are aborted, and returns
/// their base offsets.
fn write_transactions(flow: &Flow<'_>) -> Vec<i64> {
    let batch = |index: usize| records(index * 5..index * 5 + 5, 1);
    let [first, second] = [(); 2].map(|()| flow.source.producer().transactional().open());
    first.begin();
    first.send(&flow.topic, &batch(0));
    second.begin();
    second.send(&flow.topic, &batch(1));
    first.commit();
    second.send(&flow.topic, &batch(2));
    flow.produce(&batch(3));
    second.abort();
    second.send_committed(&flow.topic, &batch(4));
    first.send_aborted(&flow.topic, &batch(5));
    wait_until("four markers", || flow.source_batches(0).len() == 10);
    let data = flow.source_batches(0).into_iter();
    let data = data.filter(|batch| !batch.is_control());
    data.map(|batch| batch.base_offset).collect()
}

#[test]
fn read_committed_drops_aborted_batches_and_passes_the_rest() {
    // With a small limit, a transaction and its marker come in different replies.
    for fetch_bytes in [1_000_000, 1_000] {
        let flow = unmerged()
            .with("{A}.consumer.isolation.level=read_committed")
            .with(&format!(
                "{{A}}.consumer.max.partition.fetch.bytes={fetch_bytes}"
            ));
        flow.create_topic(1, &[]);
        let bases = write_transactions(&flow);

        let klamm = flow.start();
        klamm.wait_for_status("the last marker to be settled", |status| {
            routes(status)
                .iter()
                .any(|route| route["next_offset"] == 34)
        });
        flow.assert_arrives(&[0..5, 15..25].map(|ids| records(ids, 1)).concat());
        assert_eq!(flow.origins(0), [0, 3, 4].map(|at| Passed(bases[at])));
        assert!(flow.target_batches(0).iter().all(|b| !b.is_transactional()));
        assert_counted(&klamm, 15, &[("passed", 3)]);
        for silent in ["copied_aborted", "lost"] {
            let name = format!("klamm_records_{silent}_total");
            assert_eq!(klamm.metric(&name, &[]), 0.0, "{name}");
        }
    }
}

#[test]
fn read_committed_waits_for_an_open_transaction() {
    let flow = unmerged().with("{A}.consumer.isolation.level=read_committed");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..5, 1));
    let producer = source().producer().transactional().open();
    producer.begin();
    producer.send(&flow.topic, &records(5..10, 1));
    flow.produce(&records(10..15, 1));

    let klamm = flow.start();
    flow.wait_for_position(0, 4);
    flow.assert_arrives(&records(0..5, 1));
    producer.commit();
    flow.assert_arrives(&records(0..15, 1));
    assert_counted(&klamm, 15, &[("passed", 3)]);
}

#[test]
fn aborted_batches_pass_by_default_with_a_warning_that_names_the_setting() {
    let flow = unmerged();
    flow.create_topic(1, &[]);
    let bases = write_transactions(&flow);

    let klamm = flow.start();
    flow.assert_arrives(&records(0..30, 1));
    assert_eq!(
        flow.origins(0),
        Vec::from_iter(bases.into_iter().map(Passed))
    );
    assert!(flow.target_batches(0).iter().all(|b| !b.is_transactional()));
    assert_counted(&klamm, 30, &[("passed", 6)]);
    klamm.wait_for_line(&["WARN", "aborted", "isolation.level", "read_committed"]);
    let aborted = klamm.wait_for_metric("klamm_records_copied_aborted_total", &[], 15.0);
    assert_eq!(aborted, 15.0);
}

const APPEND_TIME: &[(&str, &str)] = &[("message.timestamp.type", "LogAppendTime")];

#[test]
fn append_time_is_written_into_the_records_for_a_create_time_target() {
    let (flow, start) = (unmerged(), now_ms());
    flow.create_topic(1, APPEND_TIME);
    send_in_tens(&flow, Codec::Lz4, &aged(records(0..20, 1)));
    let appended = source().read(&flow.topic, Isolation::Committed);
    assert!(appended.iter().all(|r| r.timestamp >= Some(start)));

    let klamm = flow.start();
    flow.assert_arrives(&appended);
    assert_eq!(flow.origins(0), [Rebuilt(10); 2]);
    assert!(
        flow.target_batches(0)
            .iter()
            .all(|b| !b.is_log_append_time())
    );
    assert_counted(&klamm, 20, &[("append_time", 2)]);
}

#[test]
fn append_time_batches_pass_to_an_append_time_target() {
    let flow = unmerged();
    flow.create_topic(1, APPEND_TIME);
    target().create_topic(&flow.remote, 1, APPEND_TIME);
    send_in_tens(&flow, Codec::Lz4, &aged(records(0..20, 1)));

    let klamm = flow.start();
    flow.assert_arrives(&records(0..20, 1));
    assert_eq!(flow.origins(0), [Passed(0), Passed(10)]);
    assert!(
        flow.target_batches(0)
            .iter()
            .all(|b| b.is_log_append_time())
    );
    assert_counted(&klamm, 20, &[("passed", 2)]);
}

#[test]
fn a_stored_position_inside_a_batch_rebuilds_only_that_batch() {
    let flow = unmerged();
    flow.create_topic(1, &[]);
    let sent = aged(records(0..30, 1));
    send_in_tens(&flow, Codec::Gzip, &sent);
    target().create_topic(&flow.offsets_topic(), 1, &[("cleanup.policy", "compact")]);
    let position = Record::new(r#"{"offset":12}"#).key(flow.position_key(0));
    target().produce(&flow.offsets_topic(), &[position]);

    let klamm = flow.start();
    flow.assert_arrives(&sent[13..]);
    assert_eq!(flow.origins(0), [Rebuilt(7), Passed(20)]);
    assert_counted(&klamm, 17, &[("mid_batch", 1), ("passed", 1)]);
}

#[test]
fn records_below_a_log_start_inside_a_batch_stay_deleted() {
    let flow = unmerged();
    flow.create_topic(1, &[]);
    send_in_tens(&flow, Codec::None, &records(0..30, 1));
    source().delete_records(&flow.topic, 0, 19);

    let klamm = flow.start();
    flow.assert_arrives(&records(19..30, 1));
    assert_eq!(flow.origins(0), [Rebuilt(1), Passed(20)]);
    assert_counted(&klamm, 11, &[("mid_batch", 1), ("passed", 1)]);
    assert_eq!(klamm.metric("klamm_records_lost_total", &[]), 0.0);
}

#[test]
fn a_batch_above_the_limit_of_the_target_is_split() {
    let flow = unmerged().without_config_sync();
    flow.create_topic(1, &[]);
    target().create_topic(&flow.remote, 1, &[("max.message.bytes", "30000")]);
    let producer = source().producer().codec(Codec::Zstd).open();
    for ids in [0..10, 10..110, 110..120] {
        producer.send(&flow.topic, &bulky(ids, 1));
    }

    let klamm = flow.start();
    flow.assert_mirrored();
    let origins = flow.origins(0);
    let [Passed(0), parts @ .., Passed(110)] = &origins[..] else {
        panic!("{origins:?}");
    };
    assert!((3..=8).contains(&parts.len()), "{origins:?}");
    assert!(
        flow.target_batches(0)
            .iter()
            .all(|b| b.codec == Codec::Zstd)
    );
    assert_counted(&klamm, 120, &[("passed", 2), ("oversized", parts.len())]);
}

#[test]
fn a_configured_codec_rebuilds_the_batches_of_other_codecs() {
    let flow = unmerged().with("{A}->{B}.producer.override.compression.type=lz4");
    flow.create_topic(1, &[]);
    for (index, codec) in Codec::ALL.into_iter().enumerate() {
        send_in_tens(&flow, codec, &records(index * 10..index * 10 + 10, 1));
    }

    let klamm = flow.start();
    flow.assert_mirrored();
    let other = Rebuilt(10);
    assert_eq!(flow.origins(0), [other, other, other, Passed(30), other]);
    assert!(flow.target_batches(0).iter().all(|b| b.codec == Codec::Lz4));
    assert_counted(&klamm, 50, &[("codec", 4), ("passed", 1)]);
}

/// Mirrors a log that starts in an old format, inside a message set, and goes on in the current one.
/// Returns the old records as they were sent and as they arrived.
fn mirror_old_format(format: &str, magic: u8, codec: Codec) -> (Vec<Record>, Vec<Record>) {
    let flow = Flow::between(source_of(Version::V2_1), target());
    flow.create_topic(1, &[("message.format.version", format)]);
    let mut old = records(0..28, 1);
    old.extend([Record::tombstone("gone"), Record::new("no key")]);
    let mut old = aged(old);
    send_in_tens(&flow, codec, &old);
    let stored = flow.source_batches(0);
    assert!(stored.iter().all(|b| (b.magic, b.codec) == (magic, codec)));
    flow.source.delete_records(&flow.topic, 0, 3);
    old.drain(..3);

    let klamm = flow.start();
    let arrived = target().wait_for_records(&flow.remote, old.len());
    let rebuilt = flow.target_batches(0);
    assert!(rebuilt.iter().all(|b| (b.magic, b.codec) == (2, codec)));

    let upgrade = [("message.format.version", "2.1-IV2")];
    flow.source.set_topic_configs(&flow.topic, &upgrade);
    send_in_tens(&flow, codec, &records(30..40, 1));
    let counts = [("old_format", rebuilt.len()), ("passed", 1)];
    assert_counted(&klamm, old.len() + 10, &counts);
    assert_eq!(flow.origins(0)[rebuilt.len()..], [Passed(30)]);
    stop(&klamm);
    assert_eq!(flow.positions()[&0], 39);
    (old, arrived)
}

const OLD_CODECS: [Codec; 4] = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4];

#[test]
fn format_0_is_rebuilt_with_the_current_time() {
    for codec in OLD_CODECS {
        let start = now_ms();
        let (mut sent, arrived) = mirror_old_format("0.9.0", 0, codec);
        sent.iter_mut().for_each(|record| record.timestamp = None);
        assert_copied(&sent, &arrived);
        let lately = Some(start)..=Some(now_ms());
        assert!(arrived.iter().all(|r| lately.contains(&r.timestamp)));
    }
}

#[test]
fn format_1_is_rebuilt_with_its_timestamps() {
    for codec in OLD_CODECS {
        let (sent, arrived) = mirror_old_format("0.10.2", 1, codec);
        assert_copied(&sent, &arrived);
    }
}
