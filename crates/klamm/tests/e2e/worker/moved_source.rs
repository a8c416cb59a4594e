//! `klamm mirror` when the source's old address, which is dead, is still in the config topic.

use std::time::{Duration, Instant};

use klamm_testkit::{
    Api, Fault, Isolation, Klamm, Proxy, assert_nothing_lost, holds_for, records, source, wait_for,
    wait_until,
};
use serde_json::Value;

use super::rig::{WHILE, entries, list, side_by_side};
use crate::support::{Flow, connector, routes, stop};

const PROMISED: Duration = Duration::from_secs(10);
const PARTITIONS: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Dead {
    Refusing,
    Silent,
}

/// A flow with one task for each partition, which reaches its source through `proxy`.
fn flow_through(proxy: &Proxy) -> Flow<'static> {
    let flow = Flow::new()
        .source_at(proxy.bootstrap())
        .with("tasks.max=2")
        .with("{B}.session.timeout.ms=6000")
        .with("{B}.heartbeat.interval.ms=300");
    flow.create_topic(PARTITIONS, &[]);
    flow.produce(&records(0..10, PARTITIONS));
    flow
}

/// Kills the old address, adds records, and returns the flow as the edited file has it.
fn move_source(flow: Flow<'static>, old: &Proxy, dead: Dead) -> Flow<'static> {
    match dead {
        Dead::Refusing => old.refuse(),
        Dead::Silent => old.silence(),
    }
    assert!(stored_config(&flow).contains(&old.bootstrap()));
    flow.produce(&records(10..20, PARTITIONS));
    flow.source_at(source().bootstrap())
}

fn stored_config(flow: &Flow<'_>) -> String {
    let mut log = entries(flow.target, &flow.expand("mm2-configs.{A}.internal"));
    log.retain(|(key, _)| key == "connector-MirrorSourceConnector");
    log.pop().expect("no connector config is stored").1
}

/// Starts a node, and asserts that the new records arrive in the promised time.
#[track_caller]
fn start_last(flow: &Flow<'_>) -> Klamm {
    let node = flow.start();
    wait_for("the new records", PROMISED, || {
        let ends = flow.target.end_offsets(&flow.remote);
        let arrived = ends.iter().all(|end| *end >= 10);
        arrived.then_some(()).ok_or(format!("it is at {ends:?}"))
    });
    node
}

fn leads(status: &Value) -> bool {
    status["workers"][0]["leader"] == true
}

/// Starts a leader and a follower, and waits until each has a task and all is copied.
fn start_two(flow: &Flow<'_>) -> [Klamm; 2] {
    let leader = flow.start();
    leader.wait_for_status("a leader", leads);
    let nodes = [leader, flow.start()];
    for node in nodes.iter().rev() {
        node.wait_for_status("one partition", |status| routes(status).len() == 1);
    }
    flow.assert_mirrored();
    nodes
}

#[test]
fn one_node_copies_again_within_ten_seconds() {
    side_by_side(&[Dead::Refusing, Dead::Silent], |&dead| {
        let old = source().proxy();
        let flow = flow_through(&old);
        let node = flow.start();
        flow.assert_mirrored();
        stop(&node);

        let flow = move_source(flow, &old, dead);
        let _node = start_last(&flow);
        flow.assert_mirrored();
    });
}

#[test]
fn two_nodes_copy_again_within_ten_seconds_of_a_rolling_restart() {
    for leader_first in [true, false] {
        side_by_side(&[Dead::Refusing, Dead::Silent], |&dead| {
            let old = source().proxy();
            let flow = flow_through(&old);
            let mut nodes = start_two(&flow);
            if !leader_first {
                nodes.reverse();
            }

            let flow = move_source(flow, &old, dead);
            stop(&nodes[0]);
            let first = flow.start();
            // It joins although the other node's connector and tasks hang on the old address.
            first.wait_for_status("a generation", |status| {
                status["workers"][0]["generation"].as_i64() > Some(0)
            });
            stop(&nodes[1]);
            let _second = start_last(&flow);
            flow.assert_mirrored();
        });
    }
}

#[test]
fn a_leader_of_an_earlier_generation_does_not_bring_the_old_address_back() {
    let old = source().proxy();
    let flow = flow_through(&old);
    let former = flow.start();
    flow.assert_mirrored();
    let flow = move_source(flow, &old, Dead::Silent);
    former.pause();
    let current = flow.start();
    let expected = source().read(&flow.topic, Isolation::Committed);
    flow.target.wait_for_all(&flow.remote, &expected);

    former.resume();
    wait_until("both nodes to be in one generation", || {
        let generation = |node: &Klamm| node.status()["workers"][0]["generation"].take();
        generation(&former) == generation(&current)
    });
    holds_for("the current leader's file counts", WHILE, || {
        !leads(&former.status()) && !stored_config(&flow).contains(&old.bootstrap())
    });
    flow.produce(&records(20..30, PARTITIONS));
    let expected = source().read(&flow.topic, Isolation::Committed);
    assert_nothing_lost(
        &expected,
        &flow.target.wait_for_all(&flow.remote, &expected),
    );
}

#[test]
fn start_up_calls_time_out_after_fifteen_seconds_or_as_configured() {
    const DEFAULT: Duration = Duration::from_secs(15);
    let cases = [
        ("", DEFAULT..DEFAULT * 3),
        ("admin.timeout.ms=1000", Duration::from_secs(1)..DEFAULT),
    ];
    side_by_side(&cases, |(line, expected)| {
        let proxy = source().proxy();
        let flow = flow_through(&proxy).with(line);
        let held = proxy.inject(Fault::hold_request(Api::METADATA));
        let start = Instant::now();
        let node = flow.start();
        node.wait_for_status("a problem", |status| {
            list(&connector(status)["problems"]).count() > 0
        });
        let waited = start.elapsed();
        assert!(expected.contains(&waited), "it took {waited:?}");
        drop(held);
        flow.assert_mirrored();
    });
}

#[test]
fn a_hung_search_for_topics_delays_neither_copying_nor_positions() {
    let proxy = source().proxy();
    let flow = flow_through(&proxy)
        .with("refresh.topics.interval.seconds=1")
        .with("admin.timeout.ms=600000");
    let _node = flow.start();
    flow.assert_mirrored();

    let hung = proxy.inject(Fault::hold_request(Api::DESCRIBE_CONFIGS));
    source().create_topic(&format!("{}-new", flow.topic), 1, &[]);
    hung.wait_for_hits(1);
    flow.produce(&records(10..20, PARTITIONS));
    flow.assert_mirrored();
    flow.wait_for_position(0, 9);

    drop(hung);
    flow.target.wait_for_topic(&format!("{}-new", flow.remote));
}

#[test]
fn a_new_topic_flows_on_several_nodes_with_default_settings() {
    let flow = Flow::new();
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    let nodes = [flow.start(), flow.start(), flow.start()];
    flow.assert_mirrored();

    // The second topic appears after the node that found the first has left.
    for round in 0..2 {
        let (topic, expected) = (format!("{}-{round}", flow.topic), records(0..10, 1));
        source().create_topic(&topic, 1, &[]);
        source().produce(&topic, &expected);
        let copy = format!("{}-{round}", flow.remote);
        flow.target.wait_for_all(&copy, &expected);
        let mut running = nodes.iter().filter(|node| node.exit_status().is_none());
        stop(running.find(|node| leads(&node.status())).unwrap());
    }
}
