//! A sink connector's validation, life and offsets.

use klamm_testkit::{Record, target, unique};
use serde_json::{Value, json};

use super::validation::same_faults;
use super::{Input, Pair, delete, get, patch, put};
use crate::worker::rig::merged;

pub fn validation(pair: &Pair) {
    let report = |more: Value| {
        let config = merged(
            &json!({"name": "s", "connector.class": "FileStreamSink"}),
            &more,
        );
        put("/connector-plugins/FileStreamSink/config/validate").json(&config)
    };
    let letters = "errors.deadletterqueue.topic.name";
    pair.same(200, get("/connector-plugins/FileStreamSink/config"));
    pair.same(200, report(json!({"topics": "a, b"})));
    pair.same(200, report(json!({"topics.regex": "a.*", letters: "b"})));
    pair.same(200, report(json!({})));
    pair.same(200, report(json!({"topics": "a", "topics.regex": "a"})));
    pair.same(200, report(json!({"topics": "a,b", letters: "b"})));
    pair.same(200, report(json!({"topics.regex": "a.*", letters: "ab"})));
    for topics in [
        json!({"topics": "a,a"}),
        json!({"topics": "a,,b"}),
        json!({"topics.regex": "("}),
    ] {
        same_faults(pair, report(topics));
    }
    let filter = json!({
        "topics": "a",
        "transforms": "f",
        "transforms.f.type": "Filter",
        "transforms.f.predicate": "p",
        "transforms.f.negate": "true",
        "predicates": "p",
        "predicates.p.type": "HasHeaderKey",
        "predicates.p.name": "h",
    });
    pair.same(200, report(filter.clone()));
    same_faults(
        pair,
        report(merged(&filter, &json!({"predicates.p.type": "no.Such"}))),
    );
    same_faults(pair, report(merged(&filter, &json!({"predicates": "p,p"}))));
}

pub fn life_and_offsets(pair: &Pair, input: &Input) {
    const OFFSETS: &str = "/connectors/s/offsets";
    let topic = unique("sunk");
    target().create_topic(&topic, 1, &[]);
    target().produce(
        &topic,
        &[Record::new("a"), Record::new("b"), Record::new("c")],
    );
    // The two sides must not share a group.
    let outputs = pair.each(|worker| {
        let file = input.dir.write(&unique("out"), "");
        let config = json!({
            "connector.class": "FileStreamSink",
            "topics": topic,
            "file": file,
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
            "consumer.override.group.id": unique("group"),
        });
        assert_eq!(worker.create("s", &config)["type"], "sink");
        file
    });
    let at = |offset: i64| move |all: &Value| all["offsets"][0]["offset"]["kafka_offset"] == offset;
    pair.same_status("s", "RUNNING", &["RUNNING"]);
    pair.same_once(OFFSETS, at(3));
    pair.same_once("/connectors/s/topics", |all| {
        all["s"]["topics"] != json!([])
    });

    let alter = |partition: Value, offset: Value| {
        patch(OFFSETS).json(&json!({"offsets": [{"partition": partition, "offset": offset}]}))
    };
    let partition = |number: Value| json!({"kafka_topic": topic, "kafka_partition": number});
    let offset = |number: Value| json!({"kafka_offset": number});
    pair.alike(400, "STOPPED", alter(partition(json!(0)), offset(json!(1))));
    pair.same(204, put("/connectors/s/stop"));
    pair.same_status("s", "STOPPED", &[]);
    for (partition, offset) in [
        (Value::Null, offset(json!(1))),
        (json!({"kafka_topic": topic}), offset(json!(1))),
        (
            json!({"kafka_topic": null, "kafka_partition": 0}),
            offset(json!(1)),
        ),
        (partition(Value::Null), offset(json!(1))),
        (partition(json!("x")), offset(json!(1))),
        (partition(json!(0)), json!({})),
        (partition(json!(0)), offset(json!("x"))),
    ] {
        pair.same(400, alter(partition, offset));
    }
    // Java retries this for a minute, and then gives 500.
    let absent = pair
        .klamm
        .send(&alter(partition(json!(9)), offset(json!(1))));
    assert_eq!(absent.status, 400, "{absent}");

    pair.same(200, alter(partition(json!(0)), Value::Null));
    pair.same(200, get(OFFSETS));
    pair.same(200, alter(partition(json!("0")), offset(json!("1"))));
    pair.same(200, get(OFFSETS));
    pair.same(202, put("/connectors/s/resume"));
    pair.same_once(OFFSETS, at(3));
    pair.same(204, put("/connectors/s/stop"));
    pair.same_status("s", "STOPPED", &[]);
    assert_eq!(
        outputs.map(|file| std::fs::read_to_string(file).unwrap()),
        ["a\nb\nc\nb\nc\n"; 2]
    );
    for _ in 0..2 {
        pair.same(200, delete(OFFSETS));
        pair.same(200, get(OFFSETS));
    }
    pair.same(204, delete("/connectors/s"));
}
