//! A source's records that are filtered or fail, and keys that are mistyped.

use klamm_testkit::{Isolation, Record, Worker, holds_for, unique, wait_until};
use serde_json::{Value, json};

use super::numbers::Numbers;
use super::rig::{Fault, Inspect, Rig, WHILE, list, merged, text};
use crate::troubles::assert_mentions;

/// Counts to 6 through a converter that refuses the value 3.
fn picky(rig: &Rig, worker: &Worker, more: Value) -> Numbers {
    let base =
        json!({"below": "6", "value.converter": "test.converter0", "value.converter.refuse": "3"});
    let mut numbers = Numbers::new(rig, merged(&base, &more));
    numbers.config["value.converter.name"] = json!(numbers.name);
    numbers.create(worker);
    numbers
}

#[track_caller]
fn wait_for_offset(worker: &Worker, numbers: &Numbers, last: i64) {
    worker.wait_for_json(&numbers.path("/offsets"), "the offset", |all| {
        all["offsets"][0]["offset"]["last"].as_i64() >= Some(last)
    });
}

#[test]
fn without_tolerance_a_source_stops_at_the_record_that_fails() {
    let rig = Rig::new();
    let worker = rig.start();
    let numbers = picky(&rig, &worker, json!({}));
    let status = worker.wait_for_states(&numbers.name, "RUNNING", &["FAILED"]);
    let parts = [
        "Tolerance exceeded",
        r#"offset {"last":3} of {"task":0}"#,
        "VALUE_CONVERTER test.converter0",
    ];
    assert_mentions(status["tasks"][0]["trace"].as_str().unwrap(), &parts);
    wait_for_offset(&worker, &numbers, 2);
    assert_eq!(numbers.written(0), [0, 1, 2]);
}

#[test]
fn an_outage_is_waited_out_and_each_dropped_record_is_logged_with_its_offset() {
    let rig = Rig::new();
    let worker = rig.start();
    let numbers = picky(
        &rig,
        &worker,
        json!({"errors.tolerance": "all", "below": "1000"}),
    );
    wait_for_offset(&worker, &numbers, 4);
    worker.wait_for_line(&[
        "skipped offset",
        "last",
        "3",
        "VALUE_CONVERTER",
        "a refused value",
    ]);

    let strike = rig.strike(&numbers.name, "converter.serialize", Fault::Outage);
    worker.wait_for_notes("converter", &numbers.name, "struck in serialize", 3);
    let end = numbers.end_offset();
    holds_for("nothing overtakes the record", WHILE, || {
        numbers.end_offset() == end
    });
    assert_mentions(
        &worker.local(&numbers.name)["tasks"][0]["waiting_for"].to_string(),
        &["test.converter0", "a scripted error"],
    );
    drop(strike);
    numbers.wait_for_more();
    let written = numbers.written(0);
    assert_eq!(
        written,
        Vec::from_iter((0..=written.len()).filter(|number| *number != 3))
    );
    assert_eq!(worker.local(&numbers.name)["totals"]["skipped_records"], 1);
}

#[test]
fn a_record_that_kafka_refuses_is_logged_with_its_source_offset() {
    let (rig, topic) = (Rig::new(), unique("small"));
    rig.kafka
        .create_topic(&topic, 1, &[("max.message.bytes", "1000")]);
    let file = rig.write("lines", &format!("one\n{}\nthree\n", "x".repeat(2000)));
    let worker = rig.start();
    let mut config = json!({"connector.class": "FileStreamSource", "file": file, "topic": topic, "value.converter": "StringConverter"});
    let strict = unique("strict");
    rig.kafka
        .create_topic(&strict, 1, &[("max.message.bytes", "1000")]);
    worker.create(&strict, &merged(&config, &json!({"topic": strict})));
    let status = worker.wait_for_states(&strict, "RUNNING", &["FAILED"]);
    assert_mentions(
        status["tasks"][0]["trace"].as_str().unwrap(),
        &[&strict, r#"the record at offset {"position":2005}"#],
    );

    config["errors.tolerance"] = json!("all");
    worker.create(&topic, &config);
    let written = rig.kafka.wait_for_records(&topic, 2);
    assert_eq!(
        Vec::from_iter(written.iter().map(|record| text(&record.value))),
        ["one", "three"]
    );
    let incident = worker.local(&topic)["incidents"][0]["message"].take();
    assert_mentions(
        incident.as_str().unwrap(),
        &[
            r#"skipped offset {"position":2005}"#,
            file.to_str().unwrap(),
        ],
    );
}

#[test]
fn predicates_choose_the_records_that_a_transform_gets() {
    let rig = Rig::new();
    let (worker, kept) = (rig.start(), unique("kept"));
    rig.kafka.create_topic(&kept, 1, &[]);
    let mut numbers = Numbers::new(
        &rig,
        json!({
            "below": "3",
            "transforms": "mark,drop",
            "transforms.mark.type": "InsertHeader",
            "transforms.mark.header": "chosen",
            "transforms.mark.value.literal": "yes",
            "transforms.mark.predicate": "topic",
            "transforms.drop.type": "Filter",
            "transforms.drop.predicate": "marked",
            "transforms.drop.negate": "true",
            "predicates": "topic,marked",
            "predicates.topic.type": "TopicNameMatches",
            "predicates.topic.pattern": "kept.*",
            "predicates.marked.type": "org.apache.kafka.connect.transforms.predicates.HasHeaderKey",
            "predicates.marked.name": "chosen",
        }),
    );
    numbers.config["topic"] = json!(format!("{kept},{}", numbers.name));
    numbers.create(&worker);
    wait_for_offset(&worker, &numbers, 2);
    let is_marked = |record: &Record| record.headers.iter().any(|(name, _)| name == "chosen");
    assert_eq!(
        rig.kafka
            .read(&kept, Isolation::Uncommitted)
            .into_iter()
            .filter(is_marked)
            .count(),
        3
    );
    assert_eq!(numbers.end_offset(), 0);
}

#[test]
fn a_mistyped_key_gets_a_warning_with_the_nearest_that_is_defined() {
    let rig = Rig::new();
    let worker = rig.start();
    let numbers = Numbers::run(
        &rig,
        &worker,
        json!({
            "bellow": "5",
            "task.max": "2",
            "anything.else": "1",
            "key.converter.schemas.enable": "false",
            "value.converter": "Json",
            "value.converter.schemas.enabled": "false",
            "transforms": "r",
            "transforms.r.type": "ReplaceField$Key",
            "transforms.r.predicate": "never",
            "transforms.r.exclud": "a",
            "transforms.r.blacklist": "a",
            "transforms.r.zebra": "a",
            "errors.deadletterqueue.topic.name": "a",
            "transforms.other.type": "Filter",
            "predicates": "never",
            "predicates.never.type": "RecordIsTombstone",
        }),
    );
    let warnings = || {
        Vec::from_iter(list(&worker.local(&numbers.name)["warnings"]).map(|text| {
            text.as_str()
                .unwrap()
                .split_once(": ")
                .unwrap()
                .1
                .to_owned()
        }))
    };
    wait_until("the warnings", || !warnings().is_empty());
    assert_eq!(
        warnings(),
        [
            "bellow is not a known key; the nearest is below",
            "errors.deadletterqueue.topic.name has no effect, because only sinks have dead letters",
            "key.converter.schemas.enable has no effect, because the connector does not set key.converter itself",
            "task.max is not a known key; the nearest is tasks.max",
            "transforms.other.type has no effect, because `transforms` does not list its alias",
            "transforms.r.blacklist is not a known key; the nearest is transforms.r.exclude",
            "transforms.r.exclud is not a known key; the nearest is transforms.r.exclude",
            "transforms.r.zebra is not a known key",
            "value.converter.schemas.enabled is not a known key; the nearest is value.converter.schemas.enable",
        ]
    );
    worker.wait_for_line(&["WARN", &numbers.name, "bellow", "below"]);
}

#[test]
fn a_topic_that_cannot_exist_fails_its_record() {
    let rig = Rig::new();
    let worker = rig.start();
    let mut numbers = Numbers::new(&rig, json!({"below": "3", "errors.tolerance": "all"}));
    numbers.config["topic"] = json!(format!("no such name,{}", numbers.name));
    numbers.create(&worker);
    wait_for_offset(&worker, &numbers, 2);
    assert_eq!(numbers.written(0), [0, 1, 2]);
    worker.wait_for_line(&["skipped offset", "no such name", "is no topic's name"]);
}
