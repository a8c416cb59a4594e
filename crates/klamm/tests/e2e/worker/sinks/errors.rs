//! A sink's records that fail: tolerance, retries and dead letters.

use klamm_testkit::{Isolation, Record, Worker, holds_for, now_ms, target, unique, wait_until};
use serde_json::{Value, json};

use super::Recorder;
use crate::troubles::assert_mentions;
use crate::worker::rig::{Fault, Inspect, Rig, WHILE, merged, side_by_side, text};

/// A sink whose converter refuses the value 3, with a dead-letter topic.
fn picky(rig: &Rig, more: Value) -> (Recorder, String) {
    let letters = unique("letters");
    let base = json!({
        "value.converter": "test.converter0",
        "value.converter.refuse": "3",
        "errors.deadletterqueue.topic.name": letters,
        "errors.deadletterqueue.context.headers.enable": "true",
    });
    let mut sink = Recorder::new(rig, 1, merged(&base, &more));
    sink.config["value.converter.name"] = json!(sink.name);
    (sink, letters)
}

fn header(record: &Record, name: &str) -> String {
    let found = record
        .headers
        .iter()
        .find(|(own, _)| own.strip_prefix("__connect.errors.") == Some(name));
    text(&found.unwrap_or_else(|| panic!("no {name} in {record:?}")).1)
}

fn skipped(worker: &Worker, name: &str) -> Value {
    worker.local(name)["totals"]["skipped_records"].take()
}

#[test]
fn without_tolerance_the_task_fails_at_the_record_and_no_commit_passes_it() {
    let rig = Rig::new();
    let worker = rig.start();
    side_by_side(&["VALUE_CONVERTER", "TASK_PUT"], |stage| {
        let errant = json!({"value.converter.refuse": "none", "errant": "3"});
        let (sink, letters) = picky(
            &rig,
            if *stage == "TASK_PUT" {
                errant
            } else {
                json!({})
            },
        );
        sink.produce(0..6);
        sink.create(&worker);
        let place = format!("offset 3 of {}-0", sink.name);
        assert_mentions(
            &sink.trace(&worker),
            &["Tolerance exceeded in error handler", stage, &place],
        );
        worker.wait_for_notes("task", &sink.name, "stop", 1);
        assert_eq!(
            header(&rig.kafka.wait_for_records(&letters, 1)[0], "stage"),
            *stage
        );
        worker.order("PUT", &sink.name, "stop");
        worker.wait_for_states(&sink.name, "STOPPED", &[]);
        match *stage {
            "TASK_PUT" => assert_eq!(sink.committed(), [None]),
            _ => sink.wait_committed(&[3]),
        }
    });
}

#[test]
fn with_tolerance_each_failed_record_is_stored_logged_and_counted() {
    let rig = Rig::new();
    let worker = rig.start();
    let (sink, letters) = picky(
        &rig,
        json!({
            "errors.tolerance": "all",
            "errant": "4",
            "errors.log.enable": "true",
            "errors.log.include.messages": "true",
            "transforms": "route",
            "transforms.route.type": "RegexRouter",
            "transforms.route.regex": ".*",
            "transforms.route.replacement": "table",
        }),
    );
    sink.produce(0..6);
    sink.create(&worker);
    sink.assert_exactly([0, 1, 2, 5]);
    sink.wait_committed(&[6]);
    assert!(sink.lines().iter().all(|line| line.topic == "table"));

    let stored = rig.kafka.read(&letters, Isolation::Uncommitted);
    let essence = |letter: &Record| {
        [
            text(&letter.value),
            header(letter, "topic"),
            header(letter, "offset"),
            header(letter, "stage"),
        ]
        .join(" ")
    };
    let name = &sink.name;
    assert_eq!(
        Vec::from_iter(stored.iter().map(essence)),
        [
            format!("3 {name} 3 VALUE_CONVERTER"),
            format!("4 {name} 4 TASK_PUT")
        ]
    );
    assert_eq!(
        header(&stored[1], "exception.message"),
        "the store refuses this row"
    );
    worker.wait_for_line(&[&format!("skipped offset 3 of {name}-0"), "test.converter0"]);
    worker.wait_for_line(&[&format!("offset 4 of {name}-0"), "value Some(b", "4"]);
    assert_eq!(skipped(&worker, name), 2);
}

#[test]
fn dead_letters_are_javas() {
    let (topic, stamp) = (unique("mixed"), now_ms() - 5000);
    target().create_topic(&topic, 1, &[]);
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let values = [r#"{"a":1}"#, "{broken", "[1]", &deep, r#"{"a":2}"#];
    let records = values.map(|value| {
        Record::new(value)
            .key("k")
            .header("own", "x")
            .null_header("none")
            .timestamp(stamp)
    });
    target().produce(&topic, &records);
    let [java, klamm] = [true, false].map(|is_java| {
        let (rig, letters, name) = (Rig::new(), unique("letters"), "errant");
        let out = rig.write("out", "");
        let worker = if is_java {
            rig.connect.java().start()
        } else {
            rig.start()
        };
        worker.create(
            name,
            &json!({
                "connector.class": "FileStreamSink",
                "topics": topic,
                "file": out,
                "consumer.override.group.id": letters,
                "value.converter": "org.apache.kafka.connect.json.JsonConverter",
                "value.converter.schemas.enable": "false",
                "transforms": "a",
                "transforms.a.type": "org.apache.kafka.connect.transforms.ExtractField$Value",
                "transforms.a.field": "a",
                "errors.tolerance": "all",
                "errors.deadletterqueue.topic.name": letters,
                "errors.deadletterqueue.topic.replication.factor": "1",
                "errors.deadletterqueue.context.headers.enable": "true",
            }),
        );
        wait_until("the good records", || {
            std::fs::read_to_string(&out).unwrap() == "1\n2\n"
        });
        let mut stored = target().wait_for_records(&letters, 3);
        assert_eq!(target().partition_count(&letters), 1);
        let is_prose = |name: &str| name.ends_with(".message") || name.ends_with(".stacktrace");
        for (_, value) in stored
            .iter_mut()
            .flat_map(|own| &mut own.headers)
            .filter(|(name, _)| is_prose(name))
        {
            assert!(value.take().is_some_and(|text| !text.is_empty()));
        }
        stored
    });
    assert_eq!(klamm, java);
}

#[test]
fn no_commit_passes_a_record_until_its_dead_letter_is_stored() {
    let (rig, proxy) = (Rig::new(), target().proxy());
    let worker = rig.start();
    let (sink, letters) = picky(
        &rig,
        json!({"errors.tolerance": "all", "producer.override.bootstrap.servers": proxy.bootstrap()}),
    );
    sink.produce(0..3);
    sink.create(&worker);
    sink.wait_committed(&[3]);
    rig.kafka.wait_for_topic(&letters);
    proxy.refuse();
    sink.produce(3..6);
    wait_until("the record to fail", || skipped(&worker, &sink.name) == 1);
    holds_for("the offset stays", WHILE * 2, || {
        sink.committed() == [Some(3)]
    });
    wait_until("the status to say why", || {
        worker.local(&sink.name)["tasks"][0]["waiting_for"]
            .to_string()
            .contains(&letters)
    });
    rig.kafka.delete_topic(&letters);
    proxy.restore();
    sink.wait_committed(&[6]);
    assert_eq!(rig.kafka.read(&letters, Isolation::Uncommitted).len(), 1);
}

#[test]
fn a_dead_letter_that_is_refused_fails_the_task() {
    let rig = Rig::new();
    let worker = rig.start();
    // A compacted topic takes no record without a key.
    let (sink, letters) = picky(&rig, json!({"errors.tolerance": "all"}));
    rig.kafka
        .create_topic(&letters, 1, &[("cleanup.policy", "compact")]);
    sink.produce(0..6);
    sink.create(&worker);
    assert_mentions(
        &sink.trace(&worker),
        &[
            &letters,
            &format!("offset 3 of {}-0", sink.name),
            "INVALID_RECORD",
        ],
    );
    worker.wait_for_notes("task", &sink.name, "stop", 1);
    assert!(sink.committed()[0] <= Some(3));

    let (sink, letters) = picky(
        &rig,
        json!({"errors.deadletterqueue.topic.replication.factor": "3"}),
    );
    sink.create(&worker);
    assert_mentions(
        &sink.trace(&worker),
        &[&letters, "INVALID_REPLICATION_FACTOR"],
    );
}

#[test]
fn retriable_errors_last_as_long_as_allowed_and_an_outage_is_never_tolerated() {
    let rig = Rig::new();
    let worker = rig.start();
    let cases = [
        (Fault::Retriable, "-1", true),
        (Fault::Retriable, "700", false),
        (Fault::Outage, "0", true),
    ];
    side_by_side(&cases, |(fault, timeout, outlasts)| {
        let (sink, _) = picky(
            &rig,
            json!({"errors.tolerance": "all", "errors.retry.timeout": timeout, "errors.retry.delay.max.ms": "300"}),
        );
        sink.create(&worker);
        worker.wait_running(&sink.name, 1);
        let strike = rig.strike(&sink.name, "converter.deserialize", *fault);
        sink.produce(0..1);
        if !outlasts {
            wait_until("the record to be skipped", || {
                skipped(&worker, &sink.name) == 1
            });
            return assert!(worker.count("converter", &sink.name, "struck in deserialize") > 1);
        }
        worker.wait_for_notes("converter", &sink.name, "struck in deserialize", 6);
        let cause = worker.local(&sink.name)["tasks"][0]["waiting_for"].to_string();
        assert_mentions(
            &cause,
            &[&format!("offset 0 of {}-0", sink.name), "test.converter0"],
        );
        sink.produce(1..3);
        assert!(sink.committed()[0] <= Some(0));
        drop(strike);
        sink.assert_exactly(0..3);
        assert_eq!(skipped(&worker, &sink.name), 0);
    });
}

#[test]
fn deep_or_huge_json_fails_its_record_and_nothing_else() {
    let kafka = target();
    let (rig, topic) = (Rig::new(), unique("hostile"));
    kafka.create_topic(&topic, 1, &[("max.message.bytes", "100000000")]);
    let nested =
        |open: &str, close: &str, depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
    let hostile = [
        nested("[", "]", 1_000_000),
        nested(r#"{"a":"#, "}", 500_000),
        format!("[{}1]", "1,".repeat(45_000_000)),
        "9".repeat(5_000_000),
    ];
    let producer = kafka
        .producer()
        .codec(klamm_testkit::Codec::Zstd)
        .set("message.max.bytes", "100000000")
        .open();
    // The deepest value that is allowed must get through every stage.
    let deepest = nested("[", "]", klamm_api::MAX_DEPTH - 1);
    for value in hostile.iter().chain([&deepest]) {
        producer.send(&topic, &[Record::new(value.clone())]);
    }
    producer.send(
        &topic,
        &[Record::new("0").header("deep", nested("[", "]", 300_000))],
    );
    producer.send(&topic, &[Record::new("7")]);
    let (worker, out) = (rig.start(), rig.write("out", ""));
    worker.create(
        &topic,
        &json!({
            "connector.class": "FileStreamSink",
            "topics": topic,
            "file": out,
            "header.converter": "SimpleHeaderConverter",
            "value.converter": "Json",
            "value.converter.schemas.enable": "false",
            "errors.tolerance": "all",
        }),
    );
    wait_until("the last record", || {
        std::fs::read_to_string(&out).unwrap().ends_with("\n7\n")
    });
    assert!(
        std::fs::read_to_string(&out)
            .unwrap()
            .starts_with(&format!("{deepest}\n"))
    );
    // Too deep a header fails its record too.
    (0..hostile.len()).chain([5]).for_each(|offset| {
        _ = worker.wait_for_line(&[&format!("skipped offset {offset} of {topic}-0")])
    });
    worker.wait_running(&topic, 1);
}
