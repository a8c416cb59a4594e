//! A mirror that delivers exactly once, through lost and late requests, zombies and crashes.

use std::ops::Range;
use std::time::Duration;

use klamm_testkit::{
    Api, Cluster, Fault, Injected, Isolation, Klamm, Proxy, Record, Version, holds_for, records,
    source, source_of, target, wait_until,
};

use crate::groups::command::translated;
use crate::handover::start_java;
use crate::support::{Flow, stop};
use crate::traffic::under_traffic;
use crate::troubles::{assert_no_incidents, wait_for_hold};
use crate::worker::rig::entries;

const PARTITIONS: usize = 2;
const WHILE: Duration = Duration::from_millis(2500);

/// Its open transactions outlast any test, so only fencing can end them.
fn flow_to(target: &Cluster) -> Flow<'_> {
    let flow = Flow::between(source(), target)
        .with("{B}.exactly.once.source.support=enabled")
        .with("{A}->{B}.exactly.once.support=required")
        .with("{A}.consumer.isolation.level=read_committed")
        .with("{B}.producer.transaction.timeout.ms=900000")
        .with("{B}.session.timeout.ms=6000")
        .with("{B}.heartbeat.interval.ms=500")
        .with("emit.heartbeats.enabled=false\nemit.checkpoints.enabled=false")
        .with("klamm.coalesce=never");
    flow.create_topic(PARTITIONS, &[]);
    flow
}

/// A flow whose tasks write through a proxy.
struct Scene {
    flow: Flow<'static>,
    proxy: Proxy,
}

impl Scene {
    fn new(lines: &str) -> Self {
        let proxy = target().proxy();
        let flow = flow_to(target()).target_at(proxy.bootstrap()).with(lines);
        Self { flow, proxy }
    }

    fn produce(&self, ids: Range<usize>) {
        self.flow.produce(&records(ids, PARTITIONS));
    }

    /// Copies the first records, and returns once their commit is over.
    fn start(&self) -> Klamm {
        self.produce(0..100);
        let klamm = self.flow.start();
        self.flow.assert_mirrored();
        klamm
    }

    /// Strikes the requests that name a task's transactional id.
    fn strike(&self, fault: Fault) -> Injected {
        let id = self.flow.expand("{A}-mm2-MirrorSourceConnector-");
        self.proxy.inject(fault.containing(id))
    }

    /// Lets transactions get their data, and not their positions.
    fn withhold_positions(&self) -> Injected {
        let positions = Fault::drop_request(Api::PRODUCE).containing(r#"{"offset":"#);
        self.proxy.inject(positions.until_released())
    }

    fn count(&self, isolation: Isolation) -> usize {
        target().read(&self.flow.remote, isolation).len()
    }

    fn wait_for_uncommitted(&self) {
        wait_until("records in an open transaction", || {
            self.count(Isolation::Uncommitted) > self.count(Isolation::Committed)
        });
    }

    /// After a clean stop, nothing more can arrive.
    #[track_caller]
    fn assert_exact_in_the_end(&self, klamm: &Klamm) {
        self.flow.assert_mirrored();
        assert_no_incidents(klamm);
        stop(klamm);
        self.flow.assert_mirrored();
    }
}

#[test]
fn batches_pass_in_transactions_and_an_idle_mirror_opens_none() {
    let scene = Scene::new("");
    let klamm = scene.start();
    assert!(klamm.metric("klamm_batch_bytes_total", &[("action", "passed")]) > 0.0);
    assert_eq!(
        klamm.metric("klamm_batch_bytes_total", &[("action", "rebuilt")]),
        0.0
    );
    // Positions are visible with their data.
    assert_eq!(scene.flow.positions(), [(0, 49), (1, 49)].into());
    let ends = target().end_offsets(&scene.flow.remote);
    assert!(
        ends.iter().all(|end| *end > 50),
        "no markers below {ends:?}"
    );

    let commits = scene.strike(Fault::hold_reply(Api::END_TXN));
    holds_for("no transaction", WHILE, || commits.hits() == 0);
    drop(commits);
    scene.assert_exact_in_the_end(&klamm);
}

#[test]
fn a_kill_on_either_side_of_a_commit_repeats_nothing() {
    let transform = "transforms=same\ntransforms.same.type=org.apache.kafka.connect.transforms.DropHeaders\n\
                     transforms.same.headers=absent";
    for lines in ["", transform] {
        let scene = Scene::new(lines);
        let klamm = scene.start();
        let commit = scene.strike(Fault::drop_request(Api::END_TXN).until_released());
        scene.produce(100..200);
        commit.wait_for_hits(1);
        scene.wait_for_uncommitted();
        klamm.kill();
        drop(commit);

        let reply = scene.strike(Fault::drop_reply(Api::END_TXN).until_released());
        let klamm = scene.flow.start();
        reply.wait_for_hits(1);
        klamm.kill();
        drop(reply);

        scene.produce(200..300);
        scene.assert_exact_in_the_end(&scene.flow.start());
        assert!(scene.count(Isolation::Uncommitted) > 300);
    }
}

#[test]
fn the_map_of_an_aborted_transaction_goes_with_its_data() {
    let scene = Scene::new("");
    let (flow, klamm) = (&scene.flow, scene.start());
    let commit = scene.strike(Fault::drop_request(Api::END_TXN).until_released());
    scene.produce(100..200);
    commit.wait_for_hits(1);
    scene.wait_for_uncommitted();
    klamm.kill();
    drop(commit);
    scene.assert_exact_in_the_end(&flow.start());

    let copy = target().read(&flow.remote, Isolation::Committed);
    let copy = Vec::from_iter(copy.iter().filter(|record| record.partition == 0));
    for (offset, expected) in [
        (49, copy[49].offset),
        (50, copy[50].offset),
        (75, copy[75].offset),
        (100, copy[99].offset + 1),
    ] {
        let group = format!("{}-at-{offset}", flow.topic);
        source().commit_offset(&group, &flow.topic, 0, offset);
        assert_eq!(translated(flow, &group, &[]), [(expected, true)]);
    }
}

#[test]
fn lost_replies_to_commits_and_batches_fail_nothing() {
    let scene = Scene::new("");
    let klamm = scene.start();
    under_traffic(&scene.flow, || {
        for api in [Api::END_TXN, Api::PRODUCE, Api::END_TXN] {
            scene
                .strike(Fault::drop_reply(api).times(3))
                .wait_for_hits(3);
        }
    });
    scene.assert_exact_in_the_end(&klamm);
    // A restart would have aborted something, or logged its cause.
    assert_eq!(
        scene.count(Isolation::Uncommitted),
        scene.count(Isolation::Committed)
    );
    assert!(!klamm.log().contains("restarts in"), "{}", klamm.log_tail());
}

#[test]
fn a_late_commit_does_not_commit_half_of_the_next_transaction() {
    let scene = Scene::new("{B}.producer.request.timeout.ms=2000");
    let klamm = scene.start();
    let late = scene.strike(Fault::hold_request(Api::END_TXN).times(1));
    scene.produce(100..200);
    late.wait_for_hits(1);
    scene.flow.assert_mirrored();

    let positions = scene.withhold_positions();
    scene.produce(200..300);
    positions.wait_for_hits(1);
    scene.wait_for_uncommitted();
    late.release();
    holds_for("the transaction to stay open", WHILE, || {
        scene.count(Isolation::Committed) == 200
    });

    klamm.kill();
    drop(positions);
    scene.assert_exact_in_the_end(&scene.flow.start());
}

#[test]
fn a_transaction_that_times_out_is_copied_again() {
    let scene = Scene::new("{B}.producer.transaction.timeout.ms=5000");
    let (remote, klamm) = (&scene.flow.remote, scene.start());
    let commit = scene.strike(Fault::hold_request(Api::END_TXN));
    scene.produce(100..101);
    commit.wait_for_hits(1);
    wait_until("the broker's marker after the record", || {
        let mut copy = target().read(remote, Isolation::Uncommitted);
        copy.retain(|record| record.partition == 0);
        copy.len() > 50 && target().end_offset(remote, 0) > copy[copy.len() - 1].offset + 1
    });
    commit.release();
    klamm.wait_for_line(&["restarts in", "transaction.timeout.ms"]);
    scene.assert_exact_in_the_end(&klamm);
    assert!(scene.count(Isolation::Uncommitted) > 101);
}

#[test]
fn a_zombie_that_wakes_commits_nothing() {
    let mut scene = Scene::new("tasks.max=2");
    let zombie = scene.start();
    let commits = scene.strike(Fault::hold_request(Api::END_TXN).times(2));
    scene.produce(100..200);
    commits.wait_for_hits(2);
    zombie.pause();

    // No task takes over the second id, so only the leader's round can fence it.
    scene.flow = scene.flow.with("tasks.max=1");
    let successor = scene.flow.start();
    scene.flow.assert_mirrored();
    under_traffic(&scene.flow, || {
        commits.release();
        zombie.resume();
        zombie.wait_for_line(&["joined the group", "follower"]);
    });
    scene.flow.assert_mirrored();
    zombie.terminate();
    scene.assert_exact_in_the_end(&successor);

    let mut rounds = entries(target(), &scene.flow.expand("mm2-configs.{A}.internal"));
    rounds.retain(|(key, _)| key == "tasks-fencing-MirrorSourceConnector");
    let counts = Vec::from_iter(rounds.iter().map(|(_, value)| value.as_str()));
    assert_eq!(counts, [r#"{"task-count":2}"#, r#"{"task-count":1}"#]);
}

#[test]
fn a_follower_starts_its_task_after_a_round_that_it_cannot_ask_for() {
    let scene = Scene::new("tasks.max=2\nrefresh.topics.interval.seconds=1");
    let nodes = [scene.start(), scene.flow.start()];
    let has_routes = |count: usize| {
        let routes = nodes
            .each_ref()
            .map(|node| crate::support::routes(&node.status()).len());
        routes == [count; 2]
    };
    wait_until("a task on each node", || has_routes(1));
    under_traffic(&scene.flow, || {
        source().add_partitions(&scene.flow.topic, 4);
        wait_until("the new partitions to be shared", || has_routes(2));
    });
    scene.flow.produce(&records(1_000_000..1_000_100, 4));
    scene.flow.assert_mirrored();
    nodes.iter().for_each(stop);
    scene.flow.assert_mirrored();
}

#[test]
fn a_node_that_is_enabled_first_copies_under_a_leader_that_is_still_preparing() {
    let mut scene = Scene::new(
        "tasks.max=2\n{A}->{B}.exactly.once.support=requested\n{B}.exactly.once.source.support=preparing",
    );
    let leader = scene.start();
    scene.flow = scene.flow.with("{B}.exactly.once.source.support=enabled");
    let follower = scene.flow.start();
    follower.wait_for_status("a task that copies", |status| {
        !crate::support::routes(status).is_empty()
    });
    scene.produce(100..200);
    scene.flow.assert_mirrored();
    [follower, leader].iter().for_each(stop);
    scene.flow.assert_mirrored();
}

#[test]
fn a_held_partition_keeps_no_other_from_committing() {
    let scene = Scene::new("sync.topic.configs.enabled=false");
    let (flow, limit) = (&scene.flow, "max.message.bytes");
    target().create_topic(&flow.remote, PARTITIONS, &[(limit, "20000")]);
    let klamm = scene.start();
    let mut large: Vec<Record> = records(100..102, PARTITIONS);
    large[0].value = Some(vec![b'x'; 50_000]);
    flow.produce(&large);
    scene.produce(102..200);
    wait_for_hold(&klamm, 0, "target");
    flow.wait_for_position(1, 99);
    assert_eq!(flow.positions()[&0], 49);

    target().set_topic_configs(&flow.remote, &[(limit, "1000000")]);
    scene.assert_exact_in_the_end(&klamm);
}

#[test]
fn java_and_klamm_fence_each_others_open_transactions() {
    let scene = Scene::new("tasks.max=2");
    let klamm = scene.start();
    // Java reads the offsets topic to its end before it fences anything, so the transactions must not have reached it.
    let positions = scene.withhold_positions();
    scene.produce(100..200);
    positions.wait_for_hits(2);
    klamm.kill();
    drop(positions);

    // Java exits if it finds a member with another protocol, even a dead one.
    target().wait_for_empty_group(&scene.flow.expand("{A}-mm2"));
    let java = start_java(&scene.flow);
    scene.flow.assert_mirrored();
    let commits = scene.strike(Fault::drop_request(Api::END_TXN).until_released());
    scene.produce(200..300);
    commits.wait_for_hits(2);
    java.kill();
    drop(commits);
    scene.assert_exact_in_the_end(&scene.flow.start());
    assert!(scene.count(Isolation::Uncommitted) > 300);
}

#[test]
fn the_oldest_supported_target_restarts_the_task_after_a_lost_commit_reply() {
    let old = source_of(Version::V2_1);
    let proxy = old.proxy();
    let flow = flow_to(old).target_at(proxy.bootstrap());
    let klamm = under_traffic(&flow, || {
        let lost = Fault::drop_reply(Api::END_TXN).containing("MirrorSourceConnector-0");
        let _lost = proxy.inject(lost.times(1));
        let klamm = flow.start();
        klamm.wait_for_line(&["restarts in", "before Kafka 2.5"]);
        klamm
    });
    flow.assert_mirrored();
    stop(&klamm);
    flow.assert_mirrored();
}

#[test]
fn killed_leaders_and_coordinators_cause_no_repeat() {
    let cluster = Cluster::builder().brokers(3).start();
    let factors = ["", "offset.storage.", "config.storage.", "status.storage."];
    let factors = factors.map(|prefix| format!("{prefix}replication.factor=3"));
    let flow = flow_to(&cluster).with(&factors.join("\n"));
    let klamm = flow.start();
    let commits_go_on = || {
        let ends = source().end_offsets(&flow.topic);
        cluster.wait_for_records(&flow.remote, ends.iter().sum::<i64>() as usize + 1);
    };
    under_traffic(&flow, || {
        commits_go_on();
        for broker in [
            cluster.leader("__transaction_state", 0),
            cluster.leader(&flow.remote, 0),
        ] {
            cluster.kill_broker(broker);
            commits_go_on();
            cluster.start_broker(broker);
            cluster
                .topics()
                .iter()
                .for_each(|topic| cluster.wait_in_sync(topic));
        }
    });
    flow.assert_mirrored();
    stop(&klamm);
    flow.assert_mirrored();
}
