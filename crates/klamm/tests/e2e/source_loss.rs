//! Sources that have deleted, replaced or truncated what was to be copied.

use std::fs::File;
use std::time::Duration;

use klamm_testkit::{
    Cluster, Isolation, Klamm, Record, Version, holds_for, records, source, source_of, target,
    wait_until,
};

use crate::support::{Flow, stop};
use crate::troubles::{
    assert_mentions, assert_no_incidents, incident_kinds, incidents, wait_for_hold,
    wait_until_settled,
};

/// Runs Klamm until it has settled all that the source holds.
#[track_caller]
fn catch_up(flow: &Flow<'_>) -> Klamm {
    let klamm = flow.start();
    wait_until_settled(&klamm, &flow.source.end_offsets(&flow.topic));
    klamm
}

#[track_caller]
fn assert_lost_100_to_149(klamm: &Klamm, flow: &Flow<'_>) {
    klamm.wait_for_event(&["lost", "100-149", &flow.expand("{topic}-0")]);
    assert_eq!(
        klamm.wait_for_metric("klamm_records_lost_total", &[], 1.0),
        50.0
    );
    assert_eq!(incidents(klamm, "lost"), [(0, 100..150)]);
}

#[test]
fn records_deleted_during_a_stop_are_reported_and_the_rest_is_copied() {
    let flow = Flow::new();
    flow.create_topic(1, &[]);
    flow.produce(&records(0..100, 1));
    stop(&catch_up(&flow));
    flow.produce(&records(100..200, 1));
    source().delete_records(&flow.topic, 0, 150);

    let klamm = catch_up(&flow);
    assert_lost_100_to_149(&klamm, &flow);
    flow.assert_arrives(&[records(0..100, 1), records(150..200, 1)].concat());
}

#[test]
fn records_deleted_during_an_outage_are_reported_once() {
    let proxy = source().proxy();
    let flow = Flow::new().source_at(proxy.bootstrap());
    flow.create_topic(1, &[]);
    flow.produce(&records(0..100, 1));
    let klamm = catch_up(&flow);

    proxy.refuse();
    flow.produce(&records(100..150, 1));
    source().delete_records(&flow.topic, 0, 150);
    proxy.restore();
    assert_lost_100_to_149(&klamm, &flow);
    wait_until_settled(&klamm, &[150]);
    stop(&klamm);

    // No record has moved the position past the loss.
    flow.produce(&records(150..160, 1));
    assert_no_incidents(&catch_up(&flow));
    flow.assert_arrives(&[records(0..100, 1), records(150..160, 1)].concat());
}

#[test]
fn halt_holds_only_the_partition_with_a_loss_until_it_is_lifted() {
    let flow = Flow::new().with("klamm.on.source.loss=halt");
    flow.create_topic(2, &[]);
    flow.produce(&records(0..200, 2));
    stop(&catch_up(&flow));
    flow.produce(&records(200..400, 2));
    source().delete_records(&flow.topic, 0, 150);

    // A restart alone must not accept the loss.
    for _ in 0..2 {
        let klamm = flow.start();
        assert_mentions(
            &wait_for_hold(&klamm, 0, "source"),
            &["klamm.on.source.loss"],
        );
        assert_lost_100_to_149(&klamm, &flow);
        assert_eq!(klamm.metric("klamm_held_partitions", &[]), 1.0);
        flow.wait_for_position(1, 199);
        stop(&klamm);
        assert_eq!(target().end_offsets(&flow.remote), [100, 200]);
        assert_eq!(flow.positions()[&0], 99);
    }

    let flow = flow.with("klamm.on.source.loss=continue");
    let _klamm = catch_up(&flow);
    let mut kept = records(0..400, 2);
    kept.splice(
        200..300,
        records(200..300, 2)
            .into_iter()
            .filter(|record| record.partition == 1),
    );
    flow.assert_arrives(&kept);
}

#[test]
fn records_deleted_before_the_first_run_are_not_loss() {
    let flow = Flow::new().with("klamm.on.source.loss=halt");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..100, 1));
    source().delete_records(&flow.topic, 0, 40);

    assert_no_incidents(&catch_up(&flow));
    flow.assert_arrives(&records(40..100, 1));
}

#[test]
fn gaps_from_compaction_are_not_loss() {
    let flow = Flow::new()
        .without_config_sync()
        .with("klamm.on.source.loss=halt");
    flow.create_topic(1, &[("cleanup.policy", "compact")]);
    target().create_topic(&flow.remote, 1, &[]);
    flow.produce(&records(0..100, 1));
    stop(&catch_up(&flow));

    // The record at the position goes too, and so do the hundred after it.
    let version = |name: &str| -> Vec<Record> {
        let keys = (0..100).map(|id| format!("key-{id}"));
        keys.map(|key| Record::new(name).key(key)).collect()
    };
    flow.produce(&[version("second"), version("third")].concat());
    let eager = [("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    source().set_topic_configs(&flow.topic, &eager);
    wait_until("compaction", || {
        // Only a write rolls the segment, and the cleaner leaves the last one alone.
        flow.produce(&[Record::tombstone("roll")]);
        source().read(&flow.topic, Isolation::Committed)[0].offset == 200
    });

    assert_no_incidents(&catch_up(&flow));
    let mut copy = target().read(&flow.remote, Isolation::Committed);
    copy.retain(|record| record.value.is_some());
    klamm_testkit::assert_copied(&[records(0..100, 1), version("third")].concat(), &copy);
}

#[test]
fn deleted_markers_and_aborted_records_are_not_loss_across_a_restart() {
    let flow = Flow::new()
        .with("klamm.on.source.loss=halt")
        .with("{A}.consumer.isolation.level=read_committed");
    flow.create_topic(1, &[]);
    let producer = source().producer().transactional().open();
    producer.send_committed(&flow.topic, &records(0..10, 1));
    let klamm = flow.start();
    flow.wait_for_position(0, 9);
    // These come after the position is stored, and do not move it.
    producer.send_aborted(&flow.topic, &records(10..20, 1));
    wait_until_settled(&klamm, &[22]);
    stop(&klamm);
    assert_eq!(flow.positions()[&0], 9);

    source().delete_records(&flow.topic, 0, 22);
    flow.produce(&records(20..30, 1));
    assert_no_incidents(&catch_up(&flow));
    flow.assert_arrives(&[records(0..10, 1), records(20..30, 1)].concat());
}

#[derive(Clone, Copy, PartialEq)]
enum While {
    Stopped,
    Running,
}

/// Replaces a topic of 100 copied records with one of `length` others, unseen by Klamm.
fn recreate(version: Version, moment: While, length: usize) {
    let cluster = source_of(version);
    let proxy = cluster.proxy();
    let flow = Flow::between(cluster, target()).source_at(proxy.bootstrap());
    flow.create_topic(1, &[]);
    flow.produce(&records(0..100, 1));
    let mut klamm = catch_up(&flow);
    if moment == While::Stopped {
        stop(&klamm);
    }

    proxy.refuse();
    cluster.delete_topic(&flow.topic);
    flow.create_topic(1, &[]);
    flow.produce(&records(100..100 + length, 1));
    proxy.restore();
    if moment == While::Stopped {
        klamm = flow.start();
    }
    assert_diverged_once(&klamm, &flow, &records(0..100 + length, 1));
}

/// Asserts that the copy comes to `expected`, and that a restart finds nothing more to report.
#[track_caller]
fn assert_diverged_once(klamm: &Klamm, flow: &Flow<'_>, expected: &[Record]) {
    klamm.wait_for_event(&["diverged", &flow.expand("{topic}-0")]);
    flow.assert_arrives(expected);
    assert_eq!(incident_kinds(klamm), ["diverged"]);
    assert_eq!(klamm.metric("klamm_divergences_total", &[]), 1.0);
    stop(klamm);

    let last = Record::new("after the restart");
    flow.produce(std::slice::from_ref(&last));
    assert_no_incidents(&catch_up(flow));
    flow.assert_arrives(&[expected, &[last]].concat());
}

#[test]
fn a_topic_recreated_during_a_stop_is_copied_from_its_start() {
    for length in [150, 100, 30] {
        recreate(Version::CURRENT, While::Stopped, length);
    }
}

#[test]
fn a_topic_recreated_while_running_is_copied_from_its_start() {
    for length in [150, 30] {
        recreate(Version::CURRENT, While::Running, length);
    }
}

#[test]
fn a_shorter_recreated_topic_is_noticed_without_topic_ids() {
    recreate(Version::V2_1, While::Stopped, 30);
    recreate(Version::V2_1, While::Running, 30);
}

#[test]
fn a_longer_recreated_topic_is_noticed_without_topic_ids() {
    recreate(Version::V2_1, While::Stopped, 150);
    recreate(Version::V2_1, While::Running, 150);
}

#[test]
fn a_topic_that_is_gone_for_a_while_is_copied_from_its_new_start() {
    for version in [Version::CURRENT, Version::V2_1] {
        let flow =
            Flow::between(source_of(version), target()).with("refresh.topics.interval.seconds=1");
        flow.create_topic(1, &[]);
        flow.produce(&records(0..100, 1));
        let klamm = catch_up(&flow);

        flow.source.delete_topic(&flow.topic);
        klamm.wait_for_status("the partition to go", |status| {
            crate::support::routes(status).is_empty()
        });
        holds_for("the copy stays", Duration::from_millis(200), || {
            target().has_topic(&flow.remote)
        });
        flow.create_topic(1, &[]);
        flow.produce(&records(100..250, 1));
        assert_diverged_once(&klamm, &flow, &records(0..250, 1));
    }
}

/// A broker that comes back without the end of its log is to a reader what an unclean election is:
/// a new leader epoch, in which old offsets hold other records.
#[test]
fn a_truncated_source_is_noticed_by_leader_epoch() {
    let cluster = Cluster::builder().start();
    let proxy = cluster.proxy();
    let [running, stopped] = [(); 2].map(|()| {
        let flow = Flow::between(&cluster, target()).source_at(proxy.bootstrap());
        flow.create_topic(1, &[]);
        cluster
            .producer()
            .batch(20)
            .open()
            .send(&flow.topic, &records(0..100, 1));
        flow
    });
    let klamm = catch_up(&running);
    stop(&catch_up(&stopped));

    let cuts = [&running, &stopped].map(|flow| {
        let segment = cluster
            .log_dir(&flow.topic, 0)
            .join(format!("{:020}.log", 0));
        let batches = cluster.stored_batches(&flow.topic, 0);
        (
            segment,
            batches[..3].iter().map(|batch| batch.size as u64).sum(),
        )
    });
    proxy.refuse();
    cluster.kill_broker(1);
    for (segment, length) in cuts {
        File::options()
            .write(true)
            .open(segment)
            .unwrap()
            .set_len(length)
            .unwrap();
    }
    cluster.start_broker(1);
    for flow in [&running, &stopped] {
        assert_eq!(cluster.end_offset(&flow.topic, 0), 60);
        // The log grows past the position, so its length gives nothing away.
        flow.produce(&records(100..200, 1));
    }
    proxy.restore();

    assert_diverged_once(&klamm, &running, &records(0..200, 1));
    assert_diverged_once(&stopped.start(), &stopped, &records(0..200, 1));
}

#[test]
fn a_damaged_source_batch_holds_its_partition_at_its_offset() {
    use std::os::unix::fs::FileExt;

    let flow = Flow::new().with("klamm.coalesce=never");
    flow.create_topic(2, &[]);
    source()
        .producer()
        .batch(10)
        .open()
        .send(&flow.topic, &records(0..60, 2));
    let sizes = Vec::from_iter(flow.source_batches(0).iter().map(|batch| batch.size as u64));
    let segment = source()
        .log_dir(&flow.topic, 0)
        .join("00000000000000000000.log");
    let segment = std::fs::File::options().write(true).open(segment).unwrap();
    segment
        .write_all_at(b"rot", sizes[0] + sizes[1] - 8)
        .unwrap();

    let klamm = flow.start();
    assert_mentions(&wait_for_hold(&klamm, 0, "target"), &["offset 10"]);
    wait_until_settled(&klamm, &[10, 30]);
    assert_eq!(target().end_offsets(&flow.remote), [10, 30]);
    source().delete_topic(&flow.topic);
}
