//! Dead targets, bombs, quiet partitions, rate limits, quotas and long links.

use std::time::{Duration, Instant};

use klamm_testkit::{
    Api, Cluster, Codec, Klamm, Port, Quota, Record, assert_copied, records, source, target,
    unique, wait_until,
};

use crate::support::{Flow, klamm, routes, stop};
use crate::traffic::bulk;
use crate::troubles::assert_no_incidents;

const BUDGET: usize = 32 << 20;
/// What each of two flows may hold.
const SHARE: usize = BUDGET / 2;

fn fill(flow: &Flow<'_>, bytes: usize, partitions: usize) -> Vec<Record> {
    let sent = bulk(bytes, partitions);
    source()
        .producer()
        .batch(16)
        .open()
        .send(&flow.topic, &sent);
    sent
}

/// Runs two flows in one process.
fn start_both(first: &Flow<'_>, second: &Flow<'_>) -> Klamm {
    let aliases = [first, second].map(|flow| flow.expand("{A}, {B}"));
    let topics = [first, second].map(|flow| flow.expand("{A}->{B}.topics={topic}\n"));
    let own = format!(
        "clusters={}\nklamm.memory.bytes={BUDGET}\n{}",
        aliases.join(", "),
        topics.concat()
    );
    klamm()
        .properties(first.properties() + &second.properties() + &own)
        .start()
}

fn reading(klamm: &Klamm, flow: &Flow<'_>, metric: &str) -> usize {
    klamm.metric(metric, &[("flow", &flow.expand("{A}->{B}"))]) as usize
}

/// Copies more than the whole budget on the live flow, while both flows keep within their shares.
fn assert_flows_beside(klamm: &Klamm, live: &Flow<'_>, dead: &Flow<'_>) {
    let sent = fill(live, BUDGET * 3 / 2, 4);
    wait_until("the live flow to finish", || {
        for flow in [live, dead] {
            let held = reading(klamm, flow, "klamm_memory_bytes");
            assert!(held <= SHARE, "{} holds {held} bytes", flow.topic);
        }
        reading(klamm, live, "klamm_records_copied_total") >= sent.len()
    });
    live.assert_arrives(&sent);
}

#[test]
fn a_target_that_is_never_reachable_does_not_hold_up_a_live_flow() {
    let nowhere = Port::claim();
    let address = nowhere.address().to_string();
    let (live, dead) = (Flow::new(), Flow::new().target_at(&address));
    live.create_topic(4, &[]);
    dead.create_topic(4, &[]);
    fill(&dead, SHARE * 3 / 2, 4);

    let klamm = start_both(&live, &dead);
    assert_flows_beside(&klamm, &live, &dead);
    klamm.wait_for_event(&[&dead.target_alias, &address]);
}

#[test]
fn a_target_that_goes_silent_with_its_share_full_does_not_hold_up_a_live_flow() {
    let proxy = target().proxy();
    proxy.set_bandwidth(Some(1 << 20));
    let (live, dead) = (Flow::new(), Flow::new().target_at(proxy.bootstrap()));
    live.create_topic(4, &[]);
    dead.create_topic(4, &[]);
    let stuck = fill(&dead, BUDGET, 4);

    let klamm = start_both(&live, &dead);
    wait_until("a slow copy with a full share", || {
        reading(&klamm, &dead, "klamm_records_copied_total") > 0
            && reading(&klamm, &dead, "klamm_memory_bytes") >= SHARE / 4
    });
    proxy.silence();
    assert_flows_beside(&klamm, &live, &dead);
    wait_until("the silent target's partitions to be held", || {
        reading(&klamm, &dead, "klamm_held_partitions") == 4
    });
    assert_eq!(reading(&klamm, &live, "klamm_held_partitions"), 0);
    assert!(reading(&klamm, &dead, "klamm_records_copied_total") < stuck.len());

    proxy.set_bandwidth(None);
    proxy.restore();
    assert_copied(
        &stuck,
        &target().wait_for_records(&dead.remote, stuck.len()),
    );
}

/// Copies a backlog of `bytes` exactly, and asserts that this took at least `least`.
#[track_caller]
fn assert_copy_takes(flow: &Flow<'_>, bytes: usize, least: Duration) -> Klamm {
    flow.create_topic(4, &[]);
    let sent = fill(flow, bytes, 4);
    let (start, klamm) = (Instant::now(), flow.start());
    klamm.wait_for_metric("klamm_records_copied_total", &[], sent.len() as f64);
    let took = start.elapsed();
    assert!(took >= least, "the copy took only {took:?}");
    flow.assert_arrives(&sent);
    assert_no_incidents(&klamm);
    klamm
}

#[test]
fn a_compression_bomb_holds_its_partition_within_the_budget_until_that_is_raised() {
    let flow = Flow::new().with("{B}.producer.compression.type=lz4");
    flow.create_topic(2, &[]);
    let bomb = vec![Record::new(vec![0; 1 << 20]); 90];
    let producer = source().producer().codec(Codec::Zstd).batch(bomb.len());
    producer.open().send(&flow.topic, &bomb);
    flow.produce(&[Record::new("beside it").partition(1)]);
    assert_eq!(source().stored_batches(&flow.topic, 0).len(), 1);

    let klamm = flow.start();
    let cause = "limit of 33554432 bytes; klamm.memory.bytes";
    klamm.wait_for_status("the hold", |own| own.to_string().contains(cause));
    assert_eq!(target().wait_for_records(&flow.remote, 1)[0].partition, 1);
    stop(&klamm);
    let flow = flow.with("klamm.memory.bytes=256MiB");
    let _klamm = flow.start();
    let copy = target().wait_for_records(&flow.remote, bomb.len() + 1);
    assert!(
        copy[..bomb.len()]
            .iter()
            .all(|own| own.value == bomb[0].value)
    );
}

#[test]
fn quiet_partitions_stay_out_of_fetches_and_still_get_their_records() {
    const PARTITIONS: usize = 140;
    let source = Cluster::builder().brokers(2).proxies(1).start();
    let proxy = source.proxy();
    let flow = Flow::between(&source, target())
        .source_at(proxy.bootstrap())
        .with("refresh.topics.enabled=false");
    flow.create_topic(PARTITIONS, &[]);
    flow.produce(&records(0..PARTITIONS, PARTITIONS));
    let klamm = flow.start();
    flow.assert_mirrored();
    let move_leader = || source.move_leader(&flow.topic, 7, 3 - source.leader(&flow.topic, 7));
    let troubles: [&dyn Fn(); 4] = [
        &|| {},
        &|| proxy.cut_connections(),
        &move_leader,
        &move_leader,
    ];
    let counts = || {
        let bytes = proxy.fetched_bytes(1) + proxy.fetched_bytes(2);
        (proxy.requests(Api::FETCH), bytes)
    };
    for trouble in troubles {
        trouble();
        wait_until("replies that leave the partitions out", || {
            let before = counts();
            wait_until("four fetches", || counts().0 >= before.0 + 4);
            let after = counts();
            // One partition's entry alone is longer.
            (after.1 - before.1) / (after.0 - before.0) < 36
        });
        for partition in [99, 7, 7] {
            flow.produce(&[Record::new("late").partition(partition)]);
            flow.assert_mirrored();
        }
    }
    klamm.wait_for_status("no lag", |own| {
        routes(own).iter().all(|route| route["lag_records"] == 0)
    });
    assert_no_incidents(&klamm);
}

#[test]
fn a_rate_limit_bounds_the_speed_of_a_flow() {
    let flow = Flow::new().with("{A}->{B}.klamm.max.bytes.per.second=1MiB");
    // The first second's worth may go at once.
    assert_copy_takes(&flow, 6 << 20, Duration::from_secs(5));
}

/// A broker averages over eleven seconds, so it lets that much through before it throttles.
const QUOTA_WINDOW_SECONDS: usize = 11;
const QUOTA: usize = 512 << 10;

#[test]
fn a_produce_quota_is_honoured() {
    let client = unique("throttled");
    target().set_quota(Quota::Produce, Some(&client), Some(QUOTA as u64));
    let flow = Flow::new().with(&format!(
        "{{A}}->{{B}}.producer.override.client.id={client}"
    ));
    let klamm = assert_copy_takes(
        &flow,
        QUOTA * (QUOTA_WINDOW_SECONDS + 14),
        Duration::from_secs(5),
    );
    let log = klamm.log();
    assert!(
        !log.contains("not answered"),
        "a quota was taken for an outage: {log}"
    );
}

#[test]
fn a_fetch_quota_is_honoured() {
    let (client, proxy) = (unique("throttled"), source().proxy());
    source().set_quota(Quota::Fetch, Some(&client), Some(QUOTA as u64));
    let flow = Flow::new()
        .source_at(proxy.bootstrap())
        .with(&format!("{{A}}.consumer.client.id={client}"));
    assert_copy_takes(
        &flow,
        QUOTA * (QUOTA_WINDOW_SECONDS + 10),
        Duration::from_secs(5),
    );
    // A throttled fetch is answered at once and empty, which must not start a busy loop.
    let fetches = proxy.requests(Api::FETCH);
    assert!(fetches < 500, "{fetches} fetches");
}

#[test]
fn a_copy_over_a_long_link_to_either_cluster_is_exact() {
    for (cluster, far_is_source) in [(source(), true), (target(), false)] {
        let proxy = cluster.proxy();
        proxy.set_round_trip(Duration::from_millis(100));
        let flow = match far_is_source {
            true => Flow::new().source_at(proxy.bootstrap()),
            false => Flow::new().target_at(proxy.bootstrap()),
        };
        flow.create_topic(12, &[]);
        let sent = fill(&flow, 24 << 20, 12);

        let klamm = flow.start();
        flow.assert_arrives(&sent);
        assert_no_incidents(&klamm);
        assert!(proxy.request_bytes() + proxy.reply_bytes() > 24 << 20);
    }
}
