//! A consumer that goes on where checkpoints and group offset sync have put it.

use std::collections::BTreeMap;

use klamm_testkit::{
    Cluster, Isolation, MirrorClient, PATIENCE, Record, Version, records, source, source_of,
    target, wait_for, wait_until,
};

use super::{
    START, assert_read_once, checkpoints, fill, following, problems, synced, wait_for_checkpoint,
    wait_for_commit,
};
use crate::support::{Flow, stop};
use crate::transforming::DROP_TOMBSTONES;
use crate::troubles::assert_no_incidents;
use crate::worker::rig::in_lanes;

const COMPACTING: [(&str, &str); 3] = [
    ("cleanup.policy", "compact"),
    ("segment.ms", "1"),
    ("min.cleanable.dirty.ratio", "0"),
];

/// Reads `count` records on the source, and the rest on the target once the sync has put the group there.
#[track_caller]
fn fail_over(flow: &Flow<'_>, topic: &str, count: usize) {
    let (group, remote) = (
        format!("{topic}-{count}"),
        format!("{}.{topic}", flow.source_alias),
    );
    let all = flow.source.read(topic, Isolation::Committed);
    flow.target.wait_for_records(&remote, all.len());
    let before = flow.source.consume(&group, topic, count);
    // Each copy is dense from offset 0.
    wait_for_commit(flow.target, &group, &remote, &[before.len() as i64]);
    assert_read_once(
        &all,
        &[before, flow.target.consume(&group, &remote, usize::MAX)],
    );
}

#[test]
fn a_consumer_reads_each_record_once_on_plain_compacted_and_transactional_topics() {
    let flow = synced(Flow::new()).with("{A}.consumer.isolation.level=read_committed\ntasks.max=2");
    fill(&flow, 100);

    let compacted = flow.expand("{topic}-compacted");
    source().create_topic(&compacted, 1, &COMPACTING);
    source().produce(&compacted, &records(0..150, 1));
    let again = Vec::from_iter(records(0..150, 1).into_iter().step_by(3));
    source().produce(&compacted, &again);
    let mut rolls = (0..).map(|number| Record::new("roll").key(format!("roll-{number}")));
    wait_until("the cleaner to leave gaps", || {
        source().produce(&compacted, &[rolls.next().unwrap()]);
        source().read(&compacted, Isolation::Committed)[0].offset > 0
    });

    let ledger = flow.expand("{topic}-ledger");
    source().create_topic(&ledger, 1, &[]);
    let producer = source().producer().transactional().open();
    for start in (0..200).step_by(20) {
        producer.send_committed(&ledger, &records(start..start + 10, 1));
        producer.send_aborted(&ledger, &records(start + 10..start + 20, 1));
    }
    source().wait_for_records(&ledger, 100);

    let klamm = flow.start();
    // In the ledger, 50 ends before a marker and aborted records, and 55 within a transaction.
    for topic in [&flow.topic, &compacted, &ledger] {
        for count in [50, 55, usize::MAX] {
            fail_over(&flow, topic, count);
        }
    }
    assert_eq!(problems(&klamm.status()), "");
    stop(&klamm);
}

#[test]
fn javas_client_reads_the_checkpoints_and_the_target_gets_the_metadata_but_no_epoch() {
    let flow = synced(Flow::new()).with("groups.blacklist=.*-left-out");
    let [noted, read, left_out] =
        ["noted", "read", "left-out"].map(|own| format!("{}-{own}", flow.topic));
    fill(&flow, 100);
    source().commit_noted(&noted, (&flow.topic, 0), START + 70, "née");
    source().commit_offset(&left_out, &flow.topic, 0, START + 1);
    source().consume(&read, &flow.topic, 30);

    let klamm = flow.start();
    let java = MirrorClient::of(target());
    let assert_checkpoint = |group: &str, offset, metadata: &str| {
        wait_for_checkpoint(&flow, group, offset);
        let expected = [((flow.remote.clone(), 0), (offset, metadata.into()))];
        assert_eq!(
            java.translate_offsets(&flow.source_alias, group),
            BTreeMap::from(expected)
        );
    };
    assert_checkpoint(&noted, 70, "née");
    assert_checkpoint(&read, 30, "");
    assert_eq!(
        java.translate_offsets(&flow.source_alias, &left_out),
        BTreeMap::new()
    );

    wait_for_commit(target(), &noted, &flow.remote, &[70]);
    wait_for_commit(target(), &read, &flow.remote, &[30]);
    assert!(
        stored_commit(target(), &noted)
            .windows(4)
            .any(|own| own == "née".as_bytes())
    );
    let epoch =
        |cluster| i32::from_be_bytes(stored_commit(cluster, &read)[10..14].try_into().unwrap());
    assert_eq!([source(), target()].map(epoch), [0, -1]);

    // A checkpoint follows a rewind, which the sync does not.
    source().commit_offset(&noted, &flow.topic, 0, START + 5);
    assert_checkpoint(&noted, 5, "");
    stop(&klamm);
    assert_eq!(target().committed(&noted, &flow.remote), [Some(70)]);
}

/// The group's last commit as the broker keeps it: a version, the offset, the leader epoch, the metadata and more.
fn stored_commit(cluster: &Cluster, group: &str) -> Vec<u8> {
    let start = [&[0, 1, 0, group.len() as u8], group.as_bytes()].concat();
    let mut stored = cluster.read("__consumer_offsets", Isolation::Uncommitted);
    stored.retain(|record| {
        record
            .key
            .as_ref()
            .is_some_and(|key| key.starts_with(&start))
    });
    stored.pop().unwrap().value.unwrap()
}

#[test]
fn a_new_group_far_behind_is_exact_after_compaction_and_a_restart() {
    let flow = synced(Flow::new()).with("{B}.offset.flush.interval.ms=100");
    flow.create_topic(1, &[]);
    let (klamm, early) = (flow.start(), flow.expand("{topic}-early"));
    let internal = [
        "mm2-offset-map.{A}.internal",
        "{A}.checkpoints.internal",
        "mm2-klamm.{A}.internal",
    ];
    let mut internal = Vec::from(internal.map(|name| (target(), flow.expand(name))));
    internal.push((source(), flow.expand("mm2-offset-syncs.{B}.internal")));
    for (cluster, topic) in &internal {
        cluster.wait_for_topic(topic);
        cluster.set_topic_configs(topic, &COMPACTING);
    }
    let producer = source().producer().transactional().open();
    let mut written = 0;
    wait_until(
        "10,000 records, and the cleaner to pass the internal topics",
        || {
            for _ in 0..5 {
                producer.send_committed(&flow.topic, &records(written..written + 200, 1));
                written += 200;
            }
            source().commit_offset(&early, &flow.topic, 0, written as i64);
            let has_gaps = |(cluster, topic): &(&Cluster, String)| {
                let left = cluster.read(topic, Isolation::Committed);
                left.last()
                    .is_some_and(|last| last.offset >= left.len() as i64)
            };
            written >= 10_000 && internal.iter().all(has_gaps)
        },
    );
    target().wait_for_records(&flow.remote, written);
    stop(&klamm);

    let klamm = flow.start();
    fail_over(&flow, &flow.topic, 500);
    stop(&klamm);
}

#[test]
fn a_partition_that_cannot_be_translated_is_reported_and_holds_up_no_other() {
    let flow = following(Flow::new()).with("refresh.topics.enabled=false");
    fill(&flow, 10);
    let klamm = flow.start();
    flow.assert_mirrored();
    let (late, group) = (flow.expand("{topic}-late"), flow.expand("{topic}-group"));
    source().create_topic(&late, 1, &[]);
    source().produce(&late, &records(0..10, 1));
    source().commit_offset(&group, &late, 0, 5);
    source().commit_offset(&group, &flow.topic, 0, START + 5);

    wait_for_checkpoint(&flow, &group, 5);
    let line = format!("cannot translate the offset of group {group} in {late}-0: ");
    klamm.wait_for_status("the problem", |status| problems(status).starts_with(&line));
    klamm.wait_for_line(&["WARN", &line]);
    stop(&klamm);
}

#[test]
fn mirroring_with_checkpoints_works_from_and_to_older_brokers() {
    use Version::{V2_1, V3_9};

    let current = Version::CURRENT;
    let ways = [
        (V2_1, current),
        (current, V2_1),
        (V3_9, current),
        (current, V3_9),
        (V2_1, V3_9),
        (V3_9, V2_1),
    ];
    in_lanes(2, &ways, |(from, to)| {
        // A rack changes nothing where brokers are too old for it, or choose no followers.
        let flow = synced(Flow::between(source_of(*from), source_of(*to)))
            .with("{A}.consumer.client.rack=near");
        fill(&flow, 100);
        // The second run goes on from what the first has stored.
        for count in [20, 110] {
            let klamm = flow.start();
            fail_over(&flow, &flow.topic, count);
            wait_for_checkpoint(&flow, &format!("{}-{count}", flow.topic), count as i64);
            assert_no_incidents(&klamm);
            stop(&klamm);
            flow.produce(&records(2000 + count..2020 + count, 1));
        }
    });
}

/// A task keeps only the chunks in use, and reads others again.
#[test]
fn a_lagging_group_is_followed_through_old_chunks_and_past_their_loss() {
    let flow = following(Flow::new()).with(DROP_TOMBSTONES);
    flow.create_topic(1, &[]);
    let pairs = records(0..5_000, 1).into_iter();
    let pairs = pairs.flat_map(|record| [record, Record::tombstone("gone")]);
    flow.produce(&Vec::from_iter(pairs));
    let _klamm = flow.start();
    flow.wait_for_position(0, 9_999);
    let moves = |group: &str, offset: i64, expected: i64| {
        let group = format!("{}-{group}", flow.topic);
        flow.source.commit_offset(&group, &flow.topic, 0, offset);
        wait_for_checkpoint(&flow, &group, expected);
    };
    // Chunks end at each multiple of 1,024.
    for offset in [11, 1_023, 1_025, 7_000] {
        moves("laggard", offset, (offset + 1) / 2);
    }

    let map = flow.expand("mm2-offset-map.{A}.internal");
    (flow.target).set_topic_configs(&map, &[("cleanup.policy", "delete")]);
    (flow.target).delete_records(&map, 0, flow.target.end_offset(&map, 0));
    let group = format!("{}-late", flow.topic);
    flow.source.commit_offset(&group, &flow.topic, 0, 4_500);
    let found = wait_for("a checkpoint from the offset syncs", PATIENCE, || {
        checkpoints(&flow).remove(&group).ok_or("there is none")
    });
    assert!(found < 2_250, "{found} is no answer from the syncs");
}
