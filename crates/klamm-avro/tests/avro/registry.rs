//! Subjects, versions and references in the real registry.

use klamm_api::{Converter, Data, Part, Schema};
use klamm_testkit::{Answer, Gate, SchemaRegistry, schema_registry, unique};
use serde_json::{Value as Json, json};

use crate::support::{
    Convert, assert_outage, assert_refused, converter, frame, record, row, structure,
    try_converter, turn,
};

fn named(name: &str) -> Data {
    row(
        &structure([("n", Schema::INT32)]).with_name(name),
        [1.into()],
    )
    .into()
}

#[test]
fn each_strategy_names_its_subject() {
    let _turn = turn();
    let (registry, name) = (schema_registry(), unique("shop.Item"));
    let topic = unique("a/b c?%");
    for (part, strategy, subject) in [
        (Part::Key, "TopicNameStrategy", format!("{topic}-key")),
        (Part::Value, "TopicNameStrategy", format!("{topic}-value")),
        (Part::Key, "RecordNameStrategy", name.clone()),
        (
            Part::Value,
            "TopicRecordNameStrategy",
            format!("{topic}-{name}"),
        ),
    ] {
        let key = format!("{part:?}.subject.name.strategy").to_lowercase();
        let class = format!("io.confluent.kafka.serializers.subject.{strategy}");
        let mut converter = try_converter(part, &registry.url(), &[(&key, &class)]).unwrap();
        let bytes = converter.write(&topic, &named(&name));
        let subjects = registry.ask("GET", "/subjects", &Json::Null).json();
        assert!(
            subjects.as_array().unwrap().contains(&json!(subject)),
            "{subject}"
        );
        let data = converter.read(&topic, &bytes);
        assert_eq!(data.schema().unwrap().version(), Some(1));
        if strategy.contains("Record") {
            assert_refused(
                converter.serialize(&topic, &Data::text("x")),
                &["needs a record"],
            );
        }
    }
}

#[test]
fn a_topic_without_a_subject_is_read_without_a_version() {
    let _turn = turn();
    let mut converter = converter(&schema_registry().url(), &[]);
    let bytes = converter.write(&unique("original"), &named("Mirrored"));
    assert_eq!(converter.read(&unique("copy"), &bytes), named("Mirrored"));
}

#[test]
fn without_registering_the_schema_must_be_there() {
    let _turn = turn();
    let (url, topic) = (schema_registry().url(), unique("manual"));
    let manual = || converter(&url, &[("auto.register.schemas", "false")]);
    assert_refused(manual().serialize(&topic, &named("A")), &["404", &topic]);
    let bytes = converter(&url, &[]).write(&topic, &named("A"));
    assert_eq!(manual().write(&topic, &named("A")), bytes);
    assert_refused(manual().serialize(&topic, &named("B")), &["404"]);
}

#[test]
fn references_are_followed() {
    let _turn = turn();
    let registry = schema_registry();
    let [leaf, middle, topic] = ["leaf", "middle", "top"].map(unique);
    let add = |subject: &str, schema: Json, references: &[(&str, &str)]| {
        let refer = |(name, subject): &(&str, &str)| json!({"name": name, "subject": subject, "version": 1});
        let references = Vec::from_iter(references.iter().map(refer));
        let body = json!({"schema": schema.to_string(), "references": references});
        let reply = registry.ask("POST", &format!("/subjects/{subject}/versions"), &body);
        reply.json()["id"].as_i64().unwrap() as i32
    };
    add(&leaf, record("ref.Leaf", &[("n", json!("int"))]), &[]);
    let holder = record("ref.Middle", &[("leaf", json!("ref.Leaf"))]);
    add(&middle, holder, &[("ref.Leaf", &leaf)]);
    let top = record("ref.Top", &[("middle", json!("ref.Middle"))]);
    let id = add(&format!("{topic}-value"), top, &[("ref.Middle", &middle)]);

    let keys = [
        ("auto.register.schemas", "false"),
        ("use.latest.version", "true"),
    ];
    let data = converter(&registry.url(), &[]).read(&topic, &frame(id, &[14]));
    let path = ["middle", "leaf", "n"];
    let found = path
        .iter()
        .try_fold(data.value(), |own, name| own.get(name));
    assert_eq!(found, Some(&7.into()));
    assert_eq!(data.schema().unwrap().version(), Some(1));
    assert_eq!(
        converter(&registry.url(), &keys).write(&topic, &data),
        frame(id, &[14])
    );
}

#[test]
fn an_unknown_id_fails_the_record_but_a_wrong_path_does_not() {
    let (registry, bytes) = (schema_registry(), frame(987_654, &[0]));
    let outcome = converter(&registry.url(), &[]).deserialize("t", Some(&bytes));
    assert_refused(outcome, &["schema 987654", "404"]);
    let mut lost = converter(&format!("{}/wrong", registry.url()), &[]);
    assert_outage(lost.deserialize("t", Some(&bytes)), "check the path");
    assert_outage(lost.serialize("t", &named("A")), "check the path");
}

#[test]
fn the_registry_is_asked_once_for_a_schema_while_it_is_kept() {
    let _turn = turn();
    let (address, topic) = (schema_registry().address(), unique("once"));
    let gate = Gate::new(move |_| Answer::Pass(address));
    let url = format!("http://{}{}/", gate.address(), SchemaRegistry::BASE_PATH);
    let mut roomy = converter(&url, &[("normalize.schemas", "true")]);
    for _ in 0..3 {
        let bytes = roomy.write(&topic, &named("A"));
        roomy.read(&topic, &bytes);
    }
    let visits = gate.visits();
    let methods = Vec::from_iter(visits.iter().map(|visit| visit.method.as_str()));
    assert_eq!(methods, ["POST", "GET", "POST"]);
    assert!(visits[0].path.ends_with("-value/versions?normalize=true"));

    let mut cramped = converter(&url, &[("schemas.cache.config", "1")]);
    for name in ["A", "B", "B", "A"] {
        cramped.write(&topic, &named(name));
    }
    assert_eq!(gate.visits().len(), 6);
}
