//! Thousands of groups that come and go on, while a broker of the source is down.

use klamm_testkit::{Api, Cluster, Isolation, PATIENCE, target, wait_for, wait_until};

use super::command::{failover, outcomes};
use super::{START, checkpoints, fill, problems, synced, wait_for_commit};
use crate::support::{Flow, stop};

const GROUPS: usize = 2000;
const AGE: &str = "klamm_last_sync_age_seconds";

#[test]
fn a_broker_that_is_down_stops_only_its_own_groups_and_restarts_no_task() {
    // With one replica, a broker takes its groups with it.
    let source = (Cluster::builder().brokers(3).proxies(1))
        .set("offsets.topic.num.partitions", 6)
        .set("offsets.topic.replication.factor", 1)
        .start();
    let proxy = source.proxy();
    let flow =
        synced(Flow::between(&source, target()).source_at(proxy.bootstrap())).with("tasks.max=2");
    fill(&flow, 100);
    let stem = flow.expand("{topic}-");
    let commit =
        |groups, offset| source.commit_for_many(&stem, groups, &flow.topic, START + offset);
    let wait_for_all = |count, offset| {
        wait_for(
            &format!("{count} checkpoints at {offset}"),
            PATIENCE,
            || match checkpoints(&flow)
                .values()
                .filter(|own| **own == offset)
                .count()
            {
                found if found == count => Ok(()),
                found => Err(found),
            },
        )
    };
    let klamm = flow.start();
    flow.assert_mirrored();
    commit(0..GROUPS / 2, 10);
    wait_for_all(GROUPS / 2, 10);
    // Each start of a task, and each failure, leaves a status.
    let statuses = || {
        let all = target().read(
            &flow.expand("mm2-status.{A}.internal"),
            Isolation::Committed,
        );
        let keys = all.into_iter().filter_map(|record| record.key);
        keys.filter(|key| key.starts_with(b"status-task-MirrorCheckpointConnector"))
            .count()
    };
    wait_until("the status of both tasks", || statuses() == 2);

    let asked = || proxy.requests(Api::OFFSET_FETCH) + proxy.requests(Api::FIND_COORDINATOR);
    let before = (asked(), proxy.requests(Api::LIST_GROUPS));
    commit(0..GROUPS, 20);
    wait_for_all(GROUPS, 20);
    // Each round lists the groups once on each broker, and asks for far fewer than one request a group.
    let rounds = (proxy.requests(Api::LIST_GROUPS) - before.1) / 3 + 2;
    assert!(
        asked() - before.0 < rounds * 30,
        "{} requests in {rounds} rounds",
        asked() - before.0
    );
    for number in [0, GROUPS - 1] {
        wait_for_commit(target(), &format!("{stem}{number}"), &flow.remote, &[20]);
    }

    let down = source.leader("__consumer_offsets", 0);
    let is_up = |number: &usize| {
        let name = format!("{stem}{number}");
        let hash = name.bytes().fold(0i32, |hash, byte| {
            hash.wrapping_mul(31).wrapping_add(byte.into())
        });
        source.leader("__consumer_offsets", hash.abs() % 6) != down
    };
    let (old, new) = (
        (0..GROUPS).find(is_up).unwrap(),
        (GROUPS..).find(is_up).unwrap(),
    );
    source.stop_broker(down);
    klamm.wait_for_status("the groups that cannot be read", |status| {
        problems(status).contains("cannot read the offsets of group")
    });
    for group in [old, new].map(|number| format!("{stem}{number}")) {
        source.commit_offset(&group, &flow.topic, 0, START + 30);
        wait_for_commit(target(), &group, &flow.remote, &[30]);
    }
    assert!(problems(&klamm.status()).lines().count() < 20);
    let report = failover(
        &Flow::new()
            .with(&flow.properties())
            .with("admin.timeout.ms=3000"),
        &["--dry-run", "--groups", &format!("{stem}{old}")],
        1,
    );
    assert_eq!(outcomes(&report), ["ready"]);
    assert!(
        report["problems"][0]
            .as_str()
            .unwrap()
            .starts_with("groups may be missing")
    );
    let age = klamm.wait_for_metric(AGE, &[("task", "0")], 5.0);

    source.start_broker(down);
    commit(0..GROUPS, 40);
    wait_for_all(GROUPS, 40);
    wait_until("a complete round", || {
        klamm.metric(AGE, &[("task", "0")]) < age && problems(&klamm.status()).is_empty()
    });
    assert_eq!(statuses(), 2);
    stop(&klamm);
}
