//! Stored positions, and what a stop or a crash leaves behind.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_testkit::{
    Api, Fault, Isolation, assert_nothing_lost, records, source, target, wait_until,
};

use crate::handover::{start_java, stop_java};
use crate::support::{Flow, stop};
use crate::traffic::{BULK_RECORD_BYTES, bulk, under_traffic, wait_for_progress};
use crate::troubles::{assert_no_incidents, wait_until_settled};

/// The partition and the last value of each key that the source connector has in a topic.
fn latest_entries(topic: &str) -> BTreeMap<String, (i32, String)> {
    let text = |bytes: Option<Vec<u8>>| String::from_utf8(bytes.unwrap()).unwrap();
    let stored = target().read(topic, Isolation::Committed).into_iter();
    stored
        .map(|record| (text(record.key), (record.partition, text(record.value))))
        .filter(|(key, _)| key.contains("MirrorSourceConnector"))
        .collect()
}

/// How many records the stored positions cover, in a topic without gaps.
fn covered(flow: &Flow<'_>) -> i64 {
    flow.positions().values().map(|last| last + 1).sum()
}

fn copied(flow: &Flow<'_>) -> i64 {
    flow.target.end_offsets(&flow.remote).iter().sum()
}

#[test]
fn positions_have_the_bytes_and_partitions_that_java_gives_them() {
    let flow = Flow::new().with("offset.storage.partitions=25");
    flow.create_topic(12, &[]);
    // The last partition stays empty, and the first ends in a marker.
    flow.produce(&records(0..500, 11));
    let producer = source().producer().transactional().open();
    producer.send_committed(&flow.topic, &records(500..510, 1));

    let klamm = flow.start();
    flow.assert_mirrored();
    stop(&klamm);
    let ours = latest_entries(&flow.offsets_topic());

    let flow = flow.with("offset.storage.topic=mm2-java-offsets.{A}.internal");
    let java = start_java(&flow);
    target().wait_for_records(&flow.remote, 2 * 510);
    stop_java(&java);

    assert_eq!(
        ours,
        latest_entries(&flow.expand("mm2-java-offsets.{A}.internal"))
    );
    assert_eq!(ours.len(), 11);
    assert_eq!(ours[&flow.position_key(0)].1, r#"{"offset":55}"#);
}

#[test]
fn a_signal_under_load_drains_and_the_next_run_continues_exactly() {
    let proxy = target().proxy();
    proxy.set_round_trip(Duration::from_millis(40));
    // Only the stop can store positions.
    let flow = Flow::new()
        .target_at(proxy.bootstrap())
        .with("{B}.offset.flush.interval.ms=3600000")
        .with("{B}.task.shutdown.graceful.timeout.ms=60000")
        .with("{B}.offset.flush.timeout.ms=60000");
    flow.create_topic(4, &[]);

    under_traffic(&flow, || {
        for round in 0..4 {
            let klamm = flow.start();
            wait_for_progress(&flow);
            let slow = Fault::hold_reply(Api::PRODUCE).held_for(Duration::from_millis(200));
            let slow = proxy.inject(slow);
            slow.wait_for_hits(1);
            let status = match round % 2 {
                0 => klamm.terminate(),
                _ => klamm.interrupt(),
            };
            assert!(status.success(), "klamm ended with {status}");
            assert_eq!(covered(&flow), copied(&flow));
        }
    });

    let klamm = flow.start();
    wait_until_settled(&klamm, &source().end_offsets(&flow.topic));
    assert_no_incidents(&klamm);
    flow.assert_mirrored();
}

#[test]
fn a_stop_that_cannot_store_positions_fails_and_loses_nothing() {
    let proxy = target().proxy();
    let flow = Flow::new()
        .target_at(proxy.bootstrap())
        .with("{B}.offset.flush.interval.ms=3600000")
        .with("{B}.offset.flush.timeout.ms=500");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..100, 1));
    let klamm = flow.start();
    wait_until_settled(&klamm, &[100]);

    proxy.refuse();
    assert_eq!(klamm.terminate().code(), Some(1));
    klamm.wait_for_log("positions");

    proxy.restore();
    flow.produce(&records(100..150, 1));
    let klamm = flow.start();
    wait_until_settled(&klamm, &[150]);
    let copy = target().read(&flow.remote, Isolation::Committed);
    assert_eq!(assert_nothing_lost(&records(0..150, 1), &copy), 100);
}

#[test]
fn a_kill_under_load_loses_nothing() {
    let proxy = target().proxy();
    proxy.set_round_trip(Duration::from_millis(20));
    let flow = Flow::new().target_at(proxy.bootstrap());
    flow.create_topic(4, &[]);

    under_traffic(&flow, || {
        for _ in 0..3 {
            let (earlier, klamm) = (covered(&flow), flow.start());
            wait_until("new positions", || covered(&flow) > earlier);
            // The kill finds some batches sent and not stored, which no position may cover.
            let unsent = proxy.inject(
                Fault::drop_request(Api::PRODUCE)
                    .containing("value-")
                    .until_released(),
            );
            unsent.wait_for_hits(1);
            klamm.kill();
            drop(unsent);
            wait_until("the last requests to end", || proxy.connections() == 0);
        }
    });

    let klamm = flow.start();
    wait_until_settled(&klamm, &source().end_offsets(&flow.topic));
    assert_no_incidents(&klamm);
    let sent = source().read(&flow.topic, Isolation::Committed);
    assert_nothing_lost(&sent, &target().read(&flow.remote, Isolation::Committed));
}

#[test]
fn a_kill_during_a_backlog_to_a_slow_target_repeats_little() {
    const BUDGET: usize = 8 << 20;
    const BACKLOG: usize = 96 << 20;
    const RATE: usize = 2 << 20;
    let proxy = target().proxy();
    proxy.set_bandwidth(Some(RATE as u64));
    let flow = Flow::new()
        .target_at(proxy.bootstrap())
        .with(&format!("klamm.memory.bytes={BUDGET}"));
    flow.create_topic(6, &[]);
    let sent = bulk(BACKLOG, 6);
    source()
        .producer()
        .batch(16)
        .open()
        .send(&flow.topic, &sent);

    let klamm = flow.start();
    let mut most_held = 0;
    wait_until("eight seconds of data", || {
        most_held = most_held.max(klamm.metric("klamm_memory_bytes", &[]) as usize);
        klamm.metric("klamm_batch_bytes_total", &[]) as usize >= 8 * RATE
    });
    assert!(
        (BUDGET / 8..=BUDGET).contains(&most_held),
        "it held {most_held} bytes"
    );
    if cfg!(target_os = "linux") {
        let resident = klamm.anonymous_rss() as usize;
        assert!(resident < BACKLOG / 2, "{resident} bytes were resident");
    }
    klamm.kill();
    wait_until("the last requests to end", || proxy.connections() == 0);
    let uncovered = (copied(&flow) - covered(&flow)) as usize;

    let flow = flow.target_at(target().bootstrap());
    let klamm = flow.start();
    wait_until_settled(&klamm, &source().end_offsets(&flow.topic));
    let repeated = assert_nothing_lost(&sent, &target().read(&flow.remote, Isolation::Committed));
    assert_eq!(repeated, uncovered);
    // One flush interval, the commit's own way over the link, and the batches in flight.
    let seconds = (repeated * BULK_RECORD_BYTES) as f64 / RATE as f64;
    assert!(
        seconds > 0.0 && seconds < 3.0,
        "{seconds} s of data were repeated"
    );
    flow.source.delete_topic(&flow.topic);
    flow.target.delete_topic(&flow.remote);
}
