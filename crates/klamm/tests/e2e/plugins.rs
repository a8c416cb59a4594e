//! The plugin boundary: what a task's records, receipts and offsets come to.

use klamm_testkit::{Isolation, PATIENCE, Record, holds_for, unique, wait_for, wait_until};
use serde_json::json;

use crate::worker::numbers::Numbers;
use crate::worker::rig::{Fault, Inspect, Rig, WHILE, entries, starts, text};

/// The values that the offsets topic holds for a connector, oldest first.
fn offsets(rig: &Rig, numbers: &Numbers) -> Vec<String> {
    let all = entries(rig.kafka, &rig.connect.offset_topic).into_iter();
    let own = all.filter(|(key, _)| key.contains(&numbers.name));
    own.map(|(_, value)| value).collect()
}

#[track_caller]
fn assert_all_stored(rig: &Rig, numbers: &Numbers) {
    let last = numbers.written(0).pop().unwrap();
    let stored = offsets(rig, numbers).pop();
    assert_eq!(stored, Some(format!(r#"{{"last":{last}}}"#)));
}

#[test]
fn a_panic_fails_only_its_task_which_restarts_at_its_offset() {
    // Only the end of a task stores its offset.
    let rig = Rig::new().with("offset.flush.interval.ms=600000\nklamm.auto.restart=true");
    let worker = rig.start();
    let numbers = Numbers::run(&rig, &worker, json!({"tasks.max": "2"}));
    let name = &numbers.name;
    numbers.wait_for_more();

    let strike = rig.strike(&format!("{name}-0"), "task.poll", Fault::Panic);
    let status = worker.wait_for_states(name, "RUNNING", &["FAILED", "RUNNING"]);
    let trace = status["tasks"][0]["trace"].as_str().unwrap();
    assert_eq!(trace.trim_end(), "poll panicked: a scripted panic");
    assert_all_stored(&rig, &numbers);
    drop(strike);
    numbers.wait_for_more();
    worker.stop();
    numbers.assert_unbroken();
    let (connector, [_, other]) = starts(&[&worker], name);
    assert_eq!((connector, other), (1, 1));
}

#[test]
fn a_task_that_blocks_its_thread_stalls_no_other_and_is_abandoned_on_stop() {
    let rig = Rig::new().with("task.shutdown.graceful.timeout.ms=3000");
    let worker = rig.start();
    let stuck = Numbers::run(&rig, &worker, json!({}));
    stuck.wait_for_more();
    let strike = rig.strike(&stuck.name, "task.poll", Fault::Block);
    worker.wait_for_notes("task", &stuck.name, "struck in poll", 1);
    let healthy = Numbers::run(&rig, &worker, json!({}));
    healthy.wait_for_more();

    worker.order("PUT", &stuck.name, "stop");
    worker.wait_for_line(&[&stuck.name, "poll did not return", "abandoned"]);
    assert_all_stored(&rig, &stuck);

    // The poll now returns a record, with an offset.
    let written = || (stuck.end_offset(), offsets(&rig, &stuck));
    let before = written();
    drop(strike);
    worker.wait_for_notes("task", &stuck.name, "released from poll", 1);
    holds_for("the abandoned task writes nothing", WHILE, || {
        written() == before
    });
    worker.order("PUT", &stuck.name, "resume");
    stuck.wait_for_more();
    stuck.assert_unbroken();
}

#[test]
fn receipts_map_merged_batches_exactly_and_a_commit_carries_the_tasks_records() {
    let (rig, receipts) = (Rig::new(), unique("receipts"));
    rig.kafka.create_topic(&receipts, 1, &[]);
    let worker = rig.start();
    let config = json!({
        "connector.class": "test.BatchesConnector",
        "key.converter": "ByteArray",
        "value.converter": "ByteArray",
        "header.converter": "ByteArray",
        "klamm.coalesce": "always",
        "receipts": receipts,
    });
    let numbers = Numbers::new(&rig, config);
    rig.kafka.produce(&numbers.name, &[Record::new("earlier")]);
    numbers.create(&worker);
    let mapped = wait_for("the gap to be settled", PATIENCE, || {
        match entries(rig.kafka, &receipts).pop() {
            Some((through, mapped)) if through == "30" => Ok(mapped),
            latest => Err(format!("the latest receipt is {latest:?}")),
        }
    });
    assert_eq!(worker.count("task", &numbers.name, "pause"), 0);
    let totals = &worker.local(&numbers.name)["totals"];
    assert_eq!(totals["passed"]["batches"], 0);
    let rebuilt = totals["rebuilt"].as_object().unwrap().values();
    let rebuilt = rebuilt.map(|volume| volume["batches"].as_u64().unwrap());
    assert_eq!(rebuilt.sum::<u64>(), 1);

    let copy = rig.kafka.read(&numbers.name, Isolation::Committed);
    let pair = |record: &Record| format!("{}:{}", text(&record.value), record.offset);
    assert_eq!(copy.len(), 8);
    assert_eq!(mapped, Vec::from_iter(copy[1..].iter().map(pair)).join(" "));
    wait_until("a position", || !offsets(&rig, &numbers).is_empty());
    worker.stop();
    assert_eq!(offsets(&rig, &numbers), [r#"{"offset":21}"#]);
}

#[test]
fn a_second_route_to_one_partition_fails_its_task() {
    let rig = Rig::new();
    let worker = rig.start();
    let config = json!({
        "connector.class": "test.BatchesConnector",
        "key.converter": "ByteArray",
        "value.converter": "ByteArray",
        "header.converter": "ByteArray",
        "second.route": "",
    });
    let numbers = Numbers::new(&rig, config);
    numbers.create(&worker);
    let status = worker.wait_for_states(&numbers.name, "RUNNING", &["FAILED"]);
    let cause = format!("more than one route to {}-0", numbers.name);
    assert!(status.to_string().contains(&cause), "{status}");
}
