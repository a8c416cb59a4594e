//! Sharing partitions: between tasks, with Java's, and through crashes.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use klamm_testkit::{Api, Cluster, PATIENCE, Worker, target, unique, wait_for, wait_until};
use serde_json::{Value, json};

use super::{Recorder, numbered};
use crate::worker::rig::{Fault, Inspect, Rig, list, side_by_side, wait_spread};

const ASSIGNORS: &str = "org.apache.kafka.clients.consumer";

/// Runs `scene` while the topic gets numbered records. It can ask how many there are so far, which is also returned.
fn under_load(kafka: &Cluster, topic: &str, scene: impl FnOnce(&dyn Fn() -> usize)) -> usize {
    let (partitions, producer, sent) = (
        kafka.partition_count(topic),
        kafka.producer().open(),
        AtomicUsize::new(0),
    );
    thread::scope(|scope| {
        let ((_running, ended), sent) = (mpsc::channel::<()>(), &sent);
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(40)) == Err(RecvTimeoutError::Timeout) {
                let next = sent.load(SeqCst);
                producer.send(topic, &numbered(next..next + 60, partitions));
                sent.store(next + 60, SeqCst);
            }
        });
        scene(&|| sent.load(SeqCst));
    });
    sent.into_inner()
}

/// Waits until the tasks on each of the workers have this many partitions of the sink together.
#[track_caller]
fn wait_for_partitions(workers: &[&Worker], name: &str, each: usize) {
    wait_for(
        &format!("{each} partitions on each worker"),
        PATIENCE,
        || {
            let count = |worker: &&Worker| {
                list(&worker.local(name)["tasks"])
                    .map(|task| list(&task["routes"]).count())
                    .sum::<usize>()
            };
            let counts = Vec::from_iter(workers.iter().map(count));
            counts
                .iter()
                .all(|count| *count == each)
                .then_some(())
                .ok_or(format!("they have {counts:?}"))
        },
    );
}

#[test]
fn nothing_is_lost_when_workers_are_killed_paused_and_added_under_load() {
    side_by_side(
        &["RangeAssignor", "CooperativeStickyAssignor"],
        |assignor| {
            let rig = Rig::new().with("scheduled.rebalance.max.delay.ms=0");
            let more = json!({
                "tasks.max": "6",
                "consumer.override.session.timeout.ms": "6000",
                "consumer.override.partition.assignment.strategy": format!("{ASSIGNORS}.{assignor}"),
            });
            let sink = Recorder::new(&rig, 6, more);
            let (first, mut second) = (rig.start(), rig.start());
            let total = under_load(rig.kafka, &sink.name, |sent| {
                let settle = |workers: &[&Worker]| {
                    wait_spread(workers, &sink.name, 6);
                    wait_for_partitions(workers, &sink.name, 6 / workers.len());
                    sink.wait_for(0..sent() + 1);
                };
                sink.create(&first);
                settle(&[&first, &second]);
                second.kill();
                let third = rig.start();
                settle(&[&first, &third]);
                second.start_again();
                settle(&[&first, &second, &third]);
                third.pause();
                settle(&[&first, &second]);
                third.resume();
                first.kill();
                settle(&[&second, &third]);
                third.stop();
            });
            sink.wait_for(0..total);
            sink.wait_committed(&rig.kafka.end_offsets(&sink.name));
        },
    );
}

#[test]
fn a_rebalance_closes_what_moves_and_repeats_nothing() {
    let cases = [
        ("RoundRobinAssignor", 4),
        ("StickyAssignor", 4),
        ("CooperativeStickyAssignor", 2),
    ];
    side_by_side(&cases, |(assignor, closed)| {
        // Only a rebalance or a stop commits.
        let rig = Rig::new().with("offset.flush.interval.ms=600000");
        let strategy = format!("{ASSIGNORS}.{assignor}");
        let sink = Recorder::new(
            &rig,
            4,
            json!({"consumer.override.partition.assignment.strategy": strategy}),
        );
        let guest = sink.guest();
        let worker = rig.start();
        let total = under_load(rig.kafka, &sink.name, |_| {
            sink.create(&worker);
            worker.wait_for_notes("task", &sink.name, "put", 1);
            worker.create("guest", &guest);
            worker.wait_for_notes("task", "guest", "put", 1);
            wait_for_partitions(&[&worker], &sink.name, 2);
            let calls = sink.calls(&worker);
            assert_eq!(calls[..2], ["start", "open 0 1 2 3"]);
            assert_eq!(
                calls[2]
                    .strip_prefix("close ")
                    .map(|rest| rest.split(' ').count()),
                Some(*closed),
                "{calls:?}"
            );
            worker.order("PUT", "guest", "stop");
            wait_for_partitions(&[&worker], &sink.name, 4);
        });
        wait_until("the lag to end", || {
            let local = worker.local(&sink.name);
            let next = list(&local["tasks"][0]["routes"])
                .filter_map(|route| route["next_offset"].as_i64());
            next.sum::<i64>() == total as i64
        });
        worker.stop();
        sink.assert_exactly(0..total);
    });
}

#[test]
fn a_task_that_is_cut_off_loses_its_partitions_and_no_record() {
    let (rig, proxy) = (
        Rig::new().with("offset.flush.interval.ms=600000"),
        target().proxy(),
    );
    let more = json!({"consumer.override.bootstrap.servers": proxy.bootstrap(), "consumer.override.session.timeout.ms": "6000"});
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, more));
    sink.produce(0..10);
    sink.create(&worker);
    worker.wait_for_notes("task", &sink.name, "put", 1);
    let silence = proxy.inject(klamm_testkit::Fault::hold_request(Api::HEARTBEAT).until_released());
    worker.wait_for_notes("task", &sink.name, "close 0", 1);
    assert_eq!(worker.count("task", &sink.name, "pre_commit"), 0);

    silence.release();
    drop(silence);
    wait_until("the records to be put again", || {
        worker.local(&sink.name)["totals"]["copied_records"].as_u64() >= Some(20)
    });
    worker.stop();
    sink.assert_exactly(0..10);
}

#[test]
fn a_stuck_task_holds_up_a_rebalance_only_for_its_poll_interval() {
    // Either way the task goes on before a heartbeat has told it that the broker has dropped it.
    side_by_side(&[false, true], |is_cut_off| {
        let (rig, proxy) = (Rig::new(), target().proxy());
        let more = json!({"consumer.override.max.poll.interval.ms": "5000", "consumer.override.heartbeat.interval.ms": "6000"});
        let (worker, mut sink) = (rig.start(), Recorder::new(&rig, 2, more));
        let guest = sink.guest();
        sink.config["consumer.override.bootstrap.servers"] = json!(proxy.bootstrap());
        let strike = rig.strike(&sink.name, "task.put", Fault::Block);
        sink.produce(0..10);
        sink.create(&worker);
        worker.wait_for_notes("task", &sink.name, "struck in put", 1);
        let silence =
            is_cut_off.then(|| proxy.inject(klamm_testkit::Fault::hold_request(Api::HEARTBEAT)));
        worker.create("guest", &guest);
        sink.assert_exactly(0..10);
        let flushes = worker.count("task", &sink.name, "pre_commit");
        drop(strike);
        worker.wait_for_notes("task", &sink.name, "close 0 1", 1);
        let notes = worker
            .notes("task", &sink.name)
            .into_iter()
            .take_while(|note| note.what != "close 0 1");
        assert_eq!(
            notes.filter(|note| note.what == "pre_commit").count(),
            flushes,
            "it flushed what it had lost"
        );
        worker.wait_for_log("will be delivered again");
        if let Some(silence) = silence {
            silence.release();
        }
        wait_for_partitions(&[&worker], "guest", 1);
        sink.produce(10..20);
        sink.wait_committed(&[10, 10]);
        sink.wait_for(0..20);
    });
}

#[test]
fn a_flush_that_fails_in_a_rebalance_brings_back_the_partitions_that_stay() {
    let rig = Rig::new().with("offset.flush.interval.ms=600000");
    let strategy = format!("{ASSIGNORS}.CooperativeStickyAssignor");
    let (worker, sink) = (
        rig.start(),
        Recorder::new(
            &rig,
            2,
            json!({"consumer.override.partition.assignment.strategy": strategy}),
        ),
    );
    let taken = |name, count: u64| {
        wait_until("records to be put", || {
            worker.local(name)["totals"]["copied_records"] == count
        })
    };
    sink.produce(0..10);
    sink.create(&worker);
    taken(&sink.name, 10);
    let strike = rig.strike(&sink.name, "task.pre_commit", Fault::Error);
    worker.create("guest", &sink.guest());
    taken("guest", 5);
    taken(&sink.name, 15);
    drop(strike);
    worker.stop();
    sink.assert_exactly(0..10);
}

fn numbers_in(file: &Path) -> Vec<usize> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    text.split_inclusive('\n')
        .filter_map(|line| line.strip_suffix('\n')?.parse().ok())
        .collect()
}

/// Each worker resolves the file's name for itself, which shows who has written what. The two sides are at first
/// separate Connect clusters, since Java's leader may give all tasks of a connector to one worker.
#[test]
fn klamms_and_javas_tasks_share_a_group_under_either_leader() {
    let [rig, other] = [(); 2].map(|()| {
        Rig::new()
            .with("config.providers=env")
            .with_provider("env", "EnvVar", &[])
    });
    let cases = [
        ("RangeAssignor", "classic"),
        ("CooperativeStickyAssignor", "classic"),
        ("", "consumer"),
    ];
    let sinks = cases.map(|(assignor, protocol)| {
        let topic = unique("shared");
        rig.kafka.create_topic(&topic, 4, &[]);
        let mut config = json!({
            "connector.class": "FileStreamSink",
            "tasks.max": "2",
            "topics": topic,
            "file": format!("${{env:OUT}}-{topic}"),
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
            "consumer.override.group.protocol": protocol,
        });
        if !assignor.is_empty() {
            config["consumer.override.partition.assignment.strategy"] =
                json!(format!("{ASSIGNORS}.{assignor}"));
            config["consumer.override.heartbeat.interval.ms"] = json!("200");
        }
        (topic, config)
    });
    let [of_java, of_klamm] =
        ["java", "klamm"].map(|side| rig.write(side, "").display().to_string());
    let read = |side: &str, topic: &str| numbers_in(Path::new(&format!("{side}-{topic}")));
    let mut next = 0;
    // Writes on until each of `sides` has had records of every sink.
    let mut flow = |sinks: &[(String, Value)], sides: &[&str]| {
        let from = next;
        wait_for(&format!("records in {sides:?}"), PATIENCE * 2, || {
            sinks
                .iter()
                .for_each(|(topic, _)| rig.kafka.produce(topic, &numbered(next..next + 40, 4)));
            next += 40;
            let is_idle = |(topic, _): &&(String, _)| {
                sides
                    .iter()
                    .any(|side| read(side, topic).iter().all(|number| *number < from))
            };
            sinks
                .iter()
                .find(is_idle)
                .map_or(Ok(()), |(_, config)| Err(config.clone()))
        });
        next
    };
    let java = rig.connect.java().env("OUT", &of_java).start();
    let klamm = other.command().env("OUT", &of_klamm).start();
    let create = |worker: &Worker| {
        sinks
            .iter()
            .for_each(|(topic, config)| _ = worker.create(topic, config))
    };
    let order = |worker: &Worker, route| {
        sinks
            .iter()
            .for_each(|(topic, _)| _ = worker.order("PUT", topic, route))
    };
    create(&java);
    flow(&sinks, &[&of_java]);
    create(&klamm);
    flow(&sinks, &[&of_java, &of_klamm]);
    order(&java, "stop");
    sinks
        .iter()
        .for_each(|(topic, _)| wait_for_partitions(&[&klamm], topic, 4));
    order(&java, "resume");
    sinks
        .iter()
        .for_each(|(topic, _)| wait_for_partitions(&[&klamm], topic, 2));
    flow(&sinks, &[&of_java, &of_klamm]);
    klamm.stop();
    let total = flow(&sinks, &[&of_java]);
    let wait_for_all = |topic: &str, total: usize| {
        let all = || [read(&of_java, topic), read(&of_klamm, topic)].concat();
        wait_until("every record to be written", || {
            BTreeSet::from_iter(all()) == (0..total).collect()
        });
    };
    sinks
        .iter()
        .for_each(|(topic, _)| wait_for_all(topic, total));

    // With one connector left, a worker that joins Java's gets one of its tasks.
    for (topic, _) in &sinks[1..] {
        java.ask("DELETE", &format!("/connectors/{topic}"), &Value::Null)
            .expect(204);
    }
    let _klamm = rig.command().env("OUT", &of_klamm).start();
    let total = flow(&sinks[..1], &[&of_java, &of_klamm]);
    wait_for_all(&sinks[0].0, total);
}
