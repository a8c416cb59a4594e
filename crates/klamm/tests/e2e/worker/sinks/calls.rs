//! What a sink task is told, and what it can ask for.

use klamm_testkit::{Codec, PATIENCE, Record, holds_for, wait_for, wait_until};
use serde_json::json;

use super::{Recorder, numbered};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Fault, Inspect, Rig, WHILE};

const RARE_COMMITS: &str = "offset.flush.interval.ms=600000";

#[test]
fn a_stop_flushes_and_commits_and_the_next_start_repeats_nothing() {
    let rig = Rig::new().with(RARE_COMMITS);
    let (mut worker, sink) = (rig.start(), Recorder::new(&rig, 2, json!({})));
    let producer = rig.kafka.producer().codec(Codec::Zstd).batch(700).open();
    producer.send(&sink.name, &numbered(0..3000, 2));
    sink.create(&worker);
    wait_until("all records to be put", || {
        worker.local(&sink.name)["totals"]["copied_records"] == 3000
    });
    assert_eq!(
        (sink.values().len(), sink.committed()),
        (0, vec![None, None])
    );
    worker.wait_for_json(
        &format!("/connectors/{}/topics", sink.name),
        "the topic",
        |topics| topics[&sink.name]["topics"] == json!([sink.name]),
    );

    worker.stop();
    assert_eq!(
        sink.calls(&worker),
        ["start", "open 0 1", "close 0 1", "stop"]
    );
    assert_eq!(sink.committed(), [Some(1500), Some(1500)]);
    sink.produce(3000..3010);
    worker.amend("offset.flush.interval.ms=200");
    worker.start_again();
    sink.assert_exactly(0..3010);
}

#[test]
fn a_task_can_ask_for_a_commit_and_choose_its_offsets() {
    let rig = Rig::new().with(RARE_COMMITS);
    let worker = rig.start();
    let [plain, behind, ahead] = ["0", "-3", "3"].map(|shift| {
        let sink = Recorder::new(&rig, 1, json!({"eager": "", "vouch": shift}));
        sink.produce(0..10);
        sink.create(&worker);
        sink
    });
    plain.wait_committed(&[10]);
    behind.wait_committed(&[7]);
    worker.wait_for_line(&["ignoring offset 13", &ahead.name]);
    assert_eq!(ahead.committed(), [None]);
}

#[test]
fn a_rewind_in_open_precedes_every_record_and_outranks_the_group() {
    let rig = Rig::new();
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, json!({"rewind": "6"})));
    sink.produce(0..10);
    sink.create(&worker);
    sink.assert_exactly(6..10);
    sink.wait_committed(&[10]);
    worker.order("POST", &sink.name, "tasks/0/restart");
    wait_until("the records to come again", || sink.values().len() == 8);
    assert_eq!(sink.values()[4..], ["6", "7", "8", "9"]);
}

#[test]
fn a_tasks_pause_holds_one_partition_and_outlasts_its_connectors() {
    let rig = Rig::new();
    let (worker, gate) = (rig.start(), rig.write("gate", ""));
    let sink = Recorder::new(&rig, 2, json!({"gate": gate}));
    let odd = |end| (1..end).step_by(2);
    sink.produce(0..10);
    sink.create(&worker);
    sink.assert_exactly(odd(10));

    worker.order("PUT", &sink.name, "pause");
    worker.wait_for_states(&sink.name, "PAUSED", &["PAUSED"]);
    // The status is written before the task's thread has heard.
    let commits = worker.count("task", &sink.name, "pre_commit");
    worker.wait_for_notes("task", &sink.name, "pre_commit", commits + 2);
    sink.produce(10..20);
    holds_for("a paused task gets nothing", WHILE, || {
        sink.values().len() == 5
    });
    worker.order("PUT", &sink.name, "resume");
    sink.assert_exactly(odd(20));

    std::fs::remove_file(gate).unwrap();
    sink.assert_exactly(0..20);
    assert_eq!(sink.calls(&worker), ["start", "open 0 1"]);
}

#[test]
fn a_retriable_put_gets_the_same_records_again_and_no_commit_passes_them() {
    let rig = Rig::new();
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, json!({})));
    sink.produce(0..5);
    sink.create(&worker);
    sink.wait_committed(&[5]);

    let strike = rig.strike(&sink.name, "task.put", Fault::Retriable);
    sink.produce(5..10);
    worker.wait_for_notes("task", &sink.name, "struck in put", 5);
    let cause = wait_for("the cause", PATIENCE, || {
        worker.local(&sink.name)["tasks"][0]["waiting_for"]
            .as_str()
            .map(str::to_owned)
            .ok_or("none")
    });
    assert_mentions(&cause, &["put is retried", &sink.name, "a scripted error"]);
    assert_eq!(sink.committed(), [Some(5)]);
    worker.wait_running(&sink.name, 1);

    drop(strike);
    sink.assert_exactly(0..10);
    assert!(worker.local(&sink.name)["tasks"][0]["waiting_for"].is_null());
}

#[test]
fn a_failed_flush_brings_back_every_record_since_the_last_commit() {
    let rig = Rig::new();
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, json!({})));
    sink.produce(0..5);
    sink.create(&worker);
    sink.wait_committed(&[5]);

    let strike = rig.strike(&sink.name, "task.pre_commit", Fault::Error);
    let puts = worker.count("task", &sink.name, "put");
    sink.produce(5..10);
    worker.wait_for_notes("task", &sink.name, "put", puts + 3);
    worker.wait_for_line(&["last commit again", "pre_commit failed: a scripted error"]);
    assert_eq!(sink.committed(), [Some(5)]);
    drop(strike);
    sink.assert_exactly(0..10);
}

#[test]
fn the_trace_of_a_failed_put_names_the_offsets_to_skip() {
    let rig = Rig::new().with(RARE_COMMITS);
    let more = json!({"poison": "7", "errors.tolerance": "all", "consumer.override.max.poll.records": "3"});
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, more));
    sink.produce(0..12);
    sink.create(&worker);
    let batch = format!("offsets 6-8 of {}-0", sink.name);
    assert_mentions(
        &sink.trace(&worker),
        &["put failed: a row breaks a constraint", &batch],
    );
    sink.wait_committed(&[6]);

    worker.order("PUT", &sink.name, "stop");
    worker.wait_for_states(&sink.name, "STOPPED", &[]);
    let skip = json!({"partition": {"kafka_topic": sink.name, "kafka_partition": 0}, "offset": {"kafka_offset": 9}});
    worker
        .ask(
            "PATCH",
            &format!("/connectors/{}/offsets", sink.name),
            &json!({"offsets": [skip]}),
        )
        .expect(200);
    worker.order("PUT", &sink.name, "resume");
    wait_until("the rest to be put", || {
        worker.count("task", &sink.name, "put") == 3
    });
    worker.stop();
    sink.assert_exactly((0..6).chain(9..12));
}

#[test]
fn an_abandoned_task_commits_nothing_more() {
    let rig = Rig::new().with("task.shutdown.graceful.timeout.ms=1000");
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, json!({"eager": ""})));
    sink.produce(0..5);
    sink.create(&worker);
    sink.wait_committed(&[5]);
    let strike = rig.strike(&sink.name, "task.put", Fault::Block);
    sink.produce(5..10);
    worker.wait_for_notes("task", &sink.name, "struck in put", 1);

    worker.order("PUT", &sink.name, "stop");
    worker.wait_for_line(&[&sink.name, "put did not return", "abandoned"]);
    drop(strike);
    worker.wait_for_notes("task", &sink.name, "stop", 1);
    assert_eq!(sink.committed(), [Some(5)]);
    // It has left its group, or this would be refused.
    worker.order("DELETE", &sink.name, "offsets");
    assert_eq!(sink.committed(), [None]);
}

#[test]
fn nothing_is_committed_unless_close_succeeds() {
    let rig = Rig::new().with(RARE_COMMITS);
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, json!({})));
    sink.produce(0..5);
    sink.create(&worker);
    worker.wait_for_notes("task", &sink.name, "put", 1);
    let _strike = rig.strike(&sink.name, "task.close", Fault::Error);
    assert_eq!(worker.terminate().code(), Some(1));
    assert_eq!(worker.count("task", &sink.name, "pre_commit"), 1);
    assert_eq!(sink.committed(), [None]);
}

#[test]
fn one_put_gets_only_so_many_bytes_however_well_they_compress() {
    let rig = Rig::new();
    let (worker, sink) = (
        rig.start(),
        Recorder::new(&rig, 1, json!({"sizes": "", "out": null})),
    );
    let producer = rig.kafka.producer().codec(Codec::Zstd).batch(1).open();
    producer.send(&sink.name, &vec![Record::new("x".repeat(800_000)); 30]);
    sink.create(&worker);
    sink.wait_committed(&[30]);
    assert_eq!(worker.count("task", &sink.name, "batch of 3"), 10);
}

#[test]
fn a_consumer_key_without_effect_gets_a_warning() {
    let rig = Rig::new();
    let keys = json!({"consumer.max.poll.records": "1", "consumer.override.max.pol.records": "1", "consumer.override.group.instance.id": "a"});
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, keys));
    sink.create(&worker);
    worker.wait_for_line(&[
        "consumer.max.poll.records has no effect",
        "consumer.override.max.poll.records",
    ]);
    worker.wait_for_line(&[
        "max.pol.records",
        "the nearest is consumer.override.max.poll.records",
    ]);
    worker.wait_for_line(&["group.instance.id has no effect"]);
    assert!(!worker.log().contains("heartbeat.interval.ms"));
}
