//! Leader changes, broker restarts, lost replies and producer expiry.

use std::ops::Range;
use std::time::Duration;

use klamm_testkit::{
    Api, Cluster, Codec, Fault, Injected, Isolation, Klamm, Proxy, Record, assert_copied,
    assert_nothing_lost, now_ms, records, source, target, wait_until,
};

use crate::support::{Flow, stop};
use crate::traffic::{bulk, under_traffic, wait_for_progress};
use crate::troubles::{
    assert_no_incidents, incident_kinds, incidents, wait_for_hold, wait_until_settled,
};

const PARTITIONS: usize = 3;
/// A part of every record from [`records`], and of nothing else that Klamm writes.
const DATA: &str = "abcdabcd";

/// Holds back the replies to data that the broker has stored, and cuts their connections on drop.
fn lose_replies(proxy: &Proxy) -> Injected {
    proxy.inject(
        Fault::drop_reply(Api::PRODUCE)
            .containing(DATA)
            .until_released(),
    )
}

/// Two flows in a row, so that each fault in the middle cluster strikes a target and a source.
struct Relay<'a> {
    middle: &'a Cluster,
    inbound: Flow<'a>,
    outbound: Flow<'a>,
    writes: Proxy,
    reads: Proxy,
}

impl<'a> Relay<'a> {
    fn through(middle: &'a Cluster) -> Self {
        let (writes, reads) = (middle.proxy(), middle.proxy());
        // A slow link keeps batches in flight at all times.
        writes.set_round_trip(Duration::from_millis(30));
        let inbound = Flow::between(source(), middle)
            .target_at(writes.bootstrap())
            .with("replication.factor=3")
            .with("offset.storage.replication.factor=3")
            .with("config.storage.replication.factor=3")
            .with("status.storage.replication.factor=3")
            .with("klamm.coalesce=never");
        let mut outbound = Flow::between(middle, target()).source_at(reads.bootstrap());
        outbound.topic = inbound.remote.clone();
        outbound.remote = outbound.expand("{A}.{topic}");
        inbound.create_topic(PARTITIONS, &[]);
        outbound.create_topic(PARTITIONS, &[]);
        Self {
            middle,
            inbound,
            outbound,
            writes,
            reads,
        }
    }

    fn copy(&self) -> &str {
        &self.inbound.remote
    }

    #[track_caller]
    fn wait_for_progress(&self) {
        wait_for_progress(&self.inbound);
        wait_for_progress(&self.outbound);
    }

    /// Runs `fault` while a partition holds a batch that Klamm has no reply for. Whichever broker
    /// leads afterwards gets that batch again.
    fn with_batch_in_doubt(&self, klamm: &Klamm, partition: i32, fault: impl FnOnce()) {
        let lost = lose_replies(&self.writes);
        wait_until("a stored batch without a reply", || {
            let stored = self.middle.end_offset(self.copy(), partition);
            let status = klamm.status();
            let unanswered = |route: &&serde_json::Value| {
                route["partition"] == partition && route["next_offset"].as_i64() < Some(stored)
            };
            lost.hits() >= PARTITIONS && crate::support::routes(&status).iter().any(unanswered)
        });
        fault();
    }

    fn move_leaders(&self) {
        for partition in 0..PARTITIONS as i32 {
            let next = self.middle.leader(self.copy(), partition) % 3 + 1;
            self.middle.move_leader(self.copy(), partition, next);
        }
    }

    fn drop_messages(&self) {
        let writes = [Fault::drop_reply, Fault::drop_request]
            .map(|fault| (&self.writes, fault(Api::PRODUCE).containing(DATA)));
        let reads = (&self.reads, Fault::drop_reply(Api::FETCH));
        for (proxy, fault) in writes.into_iter().chain([reads]) {
            proxy.inject(fault.skip(2).times(5)).wait_for_hits(5);
            self.wait_for_progress();
        }
        for proxy in [&self.writes, &self.reads] {
            assert!(proxy.connections() >= PARTITIONS);
            proxy.cut_connections();
        }
    }
}

/// One test, because three brokers take long to start and no two faults may overlap.
#[test]
fn three_brokers_in_trouble_cause_no_loss_repeat_or_reordering() {
    let middle = Cluster::builder().brokers(3).proxies(2).start();
    let relay = Relay::through(&middle);
    let (writer, reader) = (relay.inbound.start(), relay.outbound.start());
    let survive = |what: &str, fault: &dyn Fn()| {
        eprintln!("{what}");
        fault();
        relay.wait_for_progress();
        assert_no_incidents(&writer);
        assert_no_incidents(&reader);
    };
    let leader = || middle.leader(relay.copy(), 0);
    let bring_back = |broker| {
        relay.wait_for_progress();
        middle.start_broker(broker);
        middle.wait_in_sync(relay.copy());
        middle.wait_in_sync(&relay.inbound.offsets_topic());
        middle.move_leader(relay.copy(), 0, broker);
    };

    under_traffic(&relay.inbound, || {
        relay.wait_for_progress();
        survive("dropped messages and cut connections", &|| {
            relay.drop_messages()
        });
        survive("leader changes", &|| relay.move_leaders());
        survive("leader changes with lost replies", &|| {
            relay.with_batch_in_doubt(&writer, 0, || relay.move_leaders());
        });
        survive("a killed leader with lost replies", &|| {
            let broker = leader();
            relay.with_batch_in_doubt(&writer, 0, || middle.kill_broker(broker));
            bring_back(broker);
        });
        survive("a clean restart", &|| {
            let broker = middle.leader(relay.copy(), 1);
            middle.stop_broker(broker);
            bring_back(broker);
        });
    });

    let sent = source().read(&relay.inbound.topic, Isolation::Committed);
    for (flow, klamm) in [(&relay.inbound, &writer), (&relay.outbound, &reader)] {
        wait_until_settled(klamm, &source().end_offsets(&relay.inbound.topic));
        assert_no_incidents(klamm);
        stop(klamm);
        flow.assert_arrives(&sent);
    }
    assert!(relay.writes.max_in_flight(Api::PRODUCE) > 1);
}

#[test]
fn a_full_window_of_lost_replies_is_stored_once() {
    let proxy = target().proxy();
    let flow = Flow::new()
        .target_at(proxy.bootstrap())
        .with("klamm.coalesce=never");
    flow.create_topic(1, &[]);
    let producer = source().producer().batch(10).open();
    producer.send(&flow.topic, &records(0..10, 1));
    let klamm = flow.start();
    wait_until_settled(&klamm, &[10]);

    let lost = lose_replies(&proxy);
    producer.send(&flow.topic, &records(10..200, 1));
    // The broker remembers five batches, so a sixth could be stored twice.
    wait_until("five batches to be stored", || {
        target().end_offset(&flow.remote, 0) >= 60
    });
    assert_eq!((lost.hits(), proxy.max_in_flight(Api::PRODUCE)), (1, 5));
    drop(lost);

    wait_until_settled(&klamm, &[200]);
    flow.assert_mirrored();
    assert_no_incidents(&klamm);
}

#[test]
fn another_writers_records_during_a_retry_are_not_reported_as_repeats() {
    let proxy = target().proxy();
    let flow = Flow::new().target_at(proxy.bootstrap());
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    let klamm = flow.start();
    wait_until_settled(&klamm, &[10]);

    let lost = Fault::drop_request(Api::PRODUCE).until_released();
    let lost = proxy.inject(lost.containing(DATA).times(1));
    flow.produce(&records(10..20, 1));
    lost.wait_for_hits(1);
    target().produce(&flow.remote, &records(100..105, 1));
    drop(lost);
    wait_until_settled(&klamm, &[20]);
    assert_eq!(target().end_offset(&flow.remote, 0), 25);
    assert_no_incidents(&klamm);
}

#[test]
fn a_request_that_arrives_after_its_retry_is_not_stored_again() {
    let proxy = target().proxy();
    let flow = Flow::new()
        .target_at(proxy.bootstrap())
        .with("{B}.producer.request.timeout.ms=1000");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    let klamm = flow.start();
    wait_until_settled(&klamm, &[10]);

    let late = proxy.inject(Fault::hold_request(Api::PRODUCE).containing(DATA).times(1));
    flow.produce(&records(10..20, 1));
    wait_until_settled(&klamm, &[20]);
    assert_eq!(late.hits(), 1);
    let open = proxy.connections();
    drop(late);
    wait_until("the old connection to end", || proxy.connections() < open);

    flow.produce(&records(20..30, 1));
    wait_until_settled(&klamm, &[30]);
    flow.assert_mirrored();
    assert_no_incidents(&klamm);
}

fn old_records(ids: Range<usize>) -> Vec<Record> {
    let last_week = now_ms() - 7 * 24 * 3_600_000;
    let fresh = records(ids, 1).into_iter();
    fresh.map(|record| record.timestamp(last_week)).collect()
}

/// A broker dates a producer by its last record, so each sweep forgets the producer of a backfill.
#[test]
fn a_backfill_under_producer_expiry_is_exact_but_for_reported_repeats() {
    let forgetful = Cluster::builder()
        .set("producer.id.expiration.ms", 3_600_000)
        .set("producer.id.expiration.check.interval.ms", 50)
        .start();
    let proxy = forgetful.proxy();
    let flow = Flow::between(source(), &forgetful)
        .target_at(proxy.bootstrap())
        .with("klamm.coalesce=never");
    flow.create_topic(1, &[]);
    let producer = source().producer().batch(10).open();
    let stored = || forgetful.end_offsets(&flow.remote).iter().sum::<i64>();
    let expire = || forgetful.wait_for_producer_expiry(&flow.remote, 0);

    // The very first batch has no earlier acknowledgement to be compared with.
    let lost = lose_replies(&proxy);
    producer.send(&flow.topic, &old_records(0..10));
    let klamm = flow.start();
    lost.wait_for_hits(1);
    expire();
    drop(lost);
    wait_until_settled(&klamm, &[10]);
    assert_eq!(incidents(&klamm, "repeated"), [(0, 0..10)]);

    // While every reply arrives, sweeps do no harm.
    proxy.set_round_trip(Duration::from_millis(20));
    for ids in [10..2_000, 2_000..4_000] {
        expire();
        producer.send(&flow.topic, &old_records(ids.clone()));
        wait_until_settled(&klamm, &[ids.end as i64]);
    }
    assert_eq!((stored(), incident_kinds(&klamm).len()), (4_010, 1));

    let lost = lose_replies(&proxy);
    producer.send(&flow.topic, &old_records(4_000..4_200));
    wait_until("five batches to be stored", || stored() >= 4_060);
    expire();
    drop(lost);
    wait_until_settled(&klamm, &[4_200]);

    let reported = incidents(&klamm, "repeated");
    assert_eq!(reported, [(0, 0..10), (0, 4_010..4_060)]);
    assert_eq!(klamm.metric("klamm_records_repeated_total", &[]), 60.0);
    klamm.wait_for_event(&["repeated", "4010-4059", "producer.id.expiration.ms"]);
    let sent = source().read(&flow.topic, Isolation::Committed);
    let mut copy = forgetful.read(&flow.remote, Isolation::Committed);
    assert_eq!(assert_nothing_lost(&sent, &copy), 60);
    copy.retain(|record| {
        !reported
            .iter()
            .any(|(_, offsets)| offsets.contains(&record.offset))
    });
    assert_copied(&sent, &copy);
}

#[test]
fn a_new_topic_during_an_outage_restarts_no_task_that_waits_for_replies() {
    let proxy = target().proxy();
    let flow = Flow::new()
        .target_at(proxy.bootstrap())
        .with("refresh.topics.interval.seconds=1")
        .with("{B}.task.shutdown.graceful.timeout.ms=100");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    let klamm = flow.start();
    wait_until_settled(&klamm, &[10]);

    let lost = lose_replies(&proxy);
    flow.produce(&records(10..20, 1));
    wait_for_hold(&klamm, 0, "target");
    let (late, copy) = (flow.expand("{topic}-late"), flow.expand("{A}.{topic}-late"));
    source().create_topic(&late, 1, &[]);
    source().produce(&late, &records(0..5, 1));
    klamm.wait_for_event(&["new work once the target has answered"]);
    drop(lost);

    target().wait_for_records(&copy, 5);
    stop(&klamm);
    flow.assert_mirrored();
}

#[test]
fn partitions_that_wait_for_memory_flow_again_after_a_silence() {
    let proxy = target().proxy();
    proxy.set_bandwidth(Some(2 << 20));
    let flow = Flow::new()
        .target_at(proxy.bootstrap())
        .with("klamm.memory.bytes=4MiB")
        .with("klamm.coalesce=always")
        .with("{B}.producer.compression.type=none");
    flow.create_topic(12, &[]);
    let sent = bulk(48 << 20, 12);
    source()
        .producer()
        .codec(Codec::Lz4)
        .batch(16)
        .open()
        .send(&flow.topic, &sent);
    let klamm = flow.start();
    klamm.wait_for_metric("klamm_records_copied_total", &[], 1.0);

    let silence = proxy.inject(Fault::hold_reply(Api::PRODUCE));
    klamm.wait_for_metric("klamm_held_partitions", &[], 12.0);
    proxy.set_bandwidth(None);
    drop(silence);
    flow.assert_arrives(&sent);
}
