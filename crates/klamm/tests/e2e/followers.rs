//! `client.rack`: a mirror and a sink that read from a follower, and what they do when it lets them down.

use std::ops::Range;
use std::time::Duration;

use klamm_testkit::{
    Api, Cluster, Fault, Isolation, Proxy, Record, assert_copied, holds_for, target, wait_until,
};
use serde_json::json;

use crate::support::{Flow, routes, stop};
use crate::troubles::assert_no_incidents;
use crate::worker::rig::{Inspect, Rig};
use crate::worker::sinks::recorder::Recorder;

const LEADER: i32 = 1;
const FOLLOWER: i32 = 2;
/// Each record has a key of this size, which dwarfs the replies that have no records.
const BULK: usize = 20_000;
const LEAVES: &str = "in place of broker 2";

fn bulky(numbers: Range<usize>) -> Vec<Record> {
    let record = |number: usize| {
        Record::new(number.to_string())
            .partition(0)
            .key(vec![b'k'; BULK])
    };
    numbers.map(record).collect()
}

/// How many records each broker serves during `action`.
fn served(proxy: &Proxy, action: impl FnOnce()) -> [usize; 3] {
    let before = [1, 2, 3].map(|broker| (broker, proxy.fetched_bytes(broker)));
    action();
    before.map(|(broker, before)| (proxy.fetched_bytes(broker) - before) / BULK)
}

#[test]
fn a_follower_serves_a_mirror_and_a_sink_until_it_fails_lags_or_lacks_the_offset() {
    let source = Cluster::builder()
        .brokers(3)
        .proxies(1)
        .rack_aware()
        .start();
    let proxy = source.proxy();
    let flow = Flow::between(&source, target())
        .source_at(proxy.bootstrap())
        .with("{A}.consumer.client.rack=rack2\n{A}.consumer.request.timeout.ms=300000")
        .with("{A}.consumer.metadata.max.age.ms=1000\nemit.offset-syncs.enabled=false");
    let stalled = flow.expand("{topic}-stalled");
    for topic in [&flow.topic, &stalled] {
        source.create_topic(topic, 1, &[]);
        source.move_leader(topic, 0, LEADER);
    }
    let rig = Rig::new();
    let more = json!({
        "topics": flow.topic,
        "consumer.override.bootstrap.servers": proxy.bootstrap(),
        "consumer.override.client.rack": "rack2",
        "consumer.override.metadata.max.age.ms": "1000",
        "consumer.override.request.timeout.ms": "300000",
    });
    let (worker, sink, klamm) = (rig.start(), Recorder::new(&rig, 1, more), flow.start());
    sink.create(&worker);
    let mut next = 0;
    let mut round = || {
        served(&proxy, || {
            flow.produce(&bulky(next..next + 10));
            next += 10;
            flow.assert_mirrored();
            sink.assert_exactly(0..next);
        })
    };
    let from_follower = [0, 20, 0];
    wait_until("the follower to serve both", || round() == from_follower);

    // The leader is asked again and again, and keeps naming the follower.
    let asked = proxy.inject(
        Fault::hold_request(Api::FETCH)
            .at(LEADER)
            .held_for(Duration::ZERO),
    );
    asked.wait_for_hits(4);
    assert_eq!(round(), from_follower);

    for leader in [3, LEADER] {
        source.move_leader(&flow.topic, 0, leader);
        wait_until("the follower to serve a new epoch", || {
            round() == from_follower
        });
    }

    // The leader cannot tell that only the clients have lost the follower.
    let dead = proxy.inject(Fault::drop_request(Api::FETCH).at(FOLLOWER));
    klamm.wait_for_line(&["WARN", LEAVES, "cannot reach"]);
    worker.wait_for_line(&["WARN", LEAVES, "cannot reach"]);
    wait_until("the leader to serve both", || round() == [20, 0, 0]);
    drop(dead);
    wait_until("the follower to serve again", || round() == from_follower);
    assert_no_incidents(&klamm);
    assert_eq!(worker.local(&sink.name)["incidents"], json!([]));
    stop(&klamm);
    let path = format!("/connectors/{}", sink.name);
    assert_eq!(worker.ask("DELETE", &path, &json!(null)).status, 204);
    worker.wait_for_notes("task", &sink.name, "stop", 1);

    // Both are sent to a follower that has meanwhile lost one log, and stopped replicating the other.
    let late = proxy.inject(Fault::hold_reply(Api::FETCH).at(LEADER));
    sink.create(&worker);
    late.wait_for_hits(1);
    let flow = flow.with("{A}.consumer.metadata.max.age.ms=600000");
    let klamm = flow.start();
    late.wait_for_hits(2);
    source.stop_broker(FOLLOWER);
    std::fs::remove_dir_all(source.data_dir(FOLLOWER).join(format!("{}-0", flow.topic))).unwrap();
    source.start_broker_stalled(FOLLOWER);
    flow.produce(&bulky(next..next + 10));
    source.produce(&stalled, &bulky(0..7));
    // Meanwhile the sink learns that the broker is back.
    holds_for("the sink to wait", Duration::from_secs(3), || {
        sink.lines().len() == next
    });
    let slow = proxy.inject(Fault::hold_request(Api::FETCH).at(LEADER));
    drop(late);
    klamm.wait_for_line(&["WARN", LEAVES, "OFFSET_OUT_OF_RANGE"]);
    worker.wait_for_line(&["WARN", LEAVES, "OFFSET_OUT_OF_RANGE"]);
    klamm.wait_for_line(&["WARN", LEAVES, "behind its leader"]);
    klamm.wait_for_status("the lag behind the leader", |status| {
        routes(status).iter().any(|route| route["lag_records"] == 7)
    });
    drop(slow);

    flow.assert_mirrored();
    let copy = target().wait_for_records(&format!("{}-stalled", flow.remote), 7);
    assert_copied(&source.read(&stalled, Isolation::Committed), &copy);
    sink.assert_exactly(0..next + 10);
    assert_no_incidents(&klamm);
    assert_eq!(worker.local(&sink.name)["incidents"], json!([]));
}
