//! Records exchanged with Apicurio's Java converter, through the real registry.

use klamm_api::{Bytes, Converter, Data, Decimal, Map, Schema, Value};
use klamm_testkit::{JavaAvro, schema_registry, unique};
use serde_json::{Value as Json, json};

use crate::generator::Generator;
use crate::support::{
    Convert, assert_refused, assert_same, converter, id_of, row, structure, turn,
};
use crate::tagged;

fn comparable(mut data: Json) -> Json {
    tagged::sort_maps(&mut data);
    data
}

/// Each side reads what the other wrote. Returns Klamm's record and Java's.
#[track_caller]
fn exchange(java: &mut JavaAvro, topic: &str, data: &Data) -> [Bytes; 2] {
    let mut klamm = converter(&schema_registry().url(), &[]);
    let expected = comparable(tagged::data(data));
    let ours = klamm.write(topic, data);
    let read = comparable(java.read(&ours).unwrap());
    assert_same(&read, &expected, "in Java");
    let theirs = java.write(&format!("{topic}-value"), &expected);
    let theirs = Bytes::from(theirs.unwrap().unwrap());
    let read = comparable(tagged::data(&klamm.read(topic, &theirs)));
    assert_same(&read, &expected, "in Klamm");
    [ours, theirs]
}

fn schema_of(record: &[u8]) -> Json {
    let path = format!("/schemas/ids/{}", id_of(record));
    let reply = schema_registry().ask("GET", &path, &Json::Null).json();
    serde_json::from_str(reply["schema"].as_str().unwrap()).unwrap()
}

fn change_event() -> Data {
    let line = structure([("sku", Schema::TEXT), ("count", Schema::INT16)]).with_name("shop.Line");
    let order = structure([
        ("id", Schema::INT64.with_parameter("column", "ID")),
        ("state", Schema::TEXT.optional().with_default("new")),
        ("rank", Schema::INT8.with_default(3_i8)),
        ("note", Schema::TEXT.optional().with_doc("Free text")),
        ("price", Schema::decimal(2)),
        ("day", Schema::date().optional()),
        ("opens", Schema::time()),
        ("at", Schema::timestamp().with_default(Value::Timestamp(0))),
        (
            "micros",
            Schema::INT64.with_name("db.MicroTime").with_version(1),
        ),
        ("lines", Schema::array(line.clone())),
        (
            "tags",
            Schema::map(Schema::TEXT, Schema::FLOAT64.optional()),
        ),
        ("codes", Schema::map(Schema::INT32, Schema::BYTES)),
    ])
    .with_name("shop.Order")
    .optional();
    let values = [
        i64::MAX.into(),
        "paid 😀".into(),
        (-128_i8).into(),
        Value::Null,
        Decimal::new(-123_456_789_012_345_678_901, 2).into(),
        Value::Date(19_782),
        Value::Time(86_399_999),
        Value::Timestamp(-1),
        7_i64.into(),
        vec![row(&line, ["a".into(), 2_i16.into()]).into()].into(),
        Map::from_iter([("none", Value::Null)]).into(),
        Map::from_iter([(5, Bytes::from_static(b"\0\xff"))]).into(),
    ];
    let envelope = structure([("before", order.clone()), ("after", order.clone())]);
    let envelope = envelope.with_name("shop.Envelope").with_version(2);
    row(&envelope, [Value::Null, row(&order, values).into()]).into()
}

#[test]
fn a_nested_event_has_the_same_schema_and_bytes_on_both_sides() {
    let _turn = turn();
    let mut java = schema_registry().java_converter();
    let [ours, theirs] = exchange(&mut java, &unique("event"), &change_event());
    assert_eq!(schema_of(&ours), schema_of(&theirs));
    assert_eq!(ours[5..], theirs[5..]);

    let items = vec![
        1_i64.into(),
        Value::Null,
        "x".into(),
        0.5.into(),
        true.into(),
    ];
    let schemaless = Data::schemaless(Map::from_iter([("items", items)]));
    let [ours, theirs] = exchange(&mut java, &unique("schemaless"), &schemaless);
    assert_eq!(schema_of(&ours), schema_of(&theirs));
    assert_eq!(ours[5..], theirs[5..]);
}

/// A struct with names that Avro allows.
fn seeded_struct(generator: &mut Generator, name: &str, depth: usize) -> Schema {
    let field = |place| {
        let name = format!("{name}_{place}");
        let inner = match generator.below(4) {
            0 if depth > 0 => seeded_struct(generator, &name, depth - 1),
            _ => generator.scalar_schema(),
        };
        let mut schema = match generator.below(6) {
            // Java's Avro 1.12.0 rounds an array of plain doubles to floats.
            0 if inner == Schema::FLOAT64 => Schema::array(inner.optional()),
            0 => Schema::array(inner.with_optional(generator.one_in(2))),
            1 => Schema::map(Schema::TEXT, inner),
            _ => inner,
        };
        if generator.one_in(4) && Schema::primitive(schema.kind()).is_some() {
            let default = generator.value(&schema);
            let finite = !matches!(default, Value::Float32(_) | Value::Float64(_));
            schema = schema.with_default(Some(default).filter(|_| finite));
        }
        (name, schema.with_optional(generator.one_in(2)))
    };
    Schema::structure((0..5).map(field))
        .unwrap()
        .with_name(name)
}

/// Java writes the default in place of a null, as Klamm does.
fn with_defaults(schema: &Schema, value: &mut Value) {
    match value {
        Value::Null => *value = schema.default_value().cloned().unwrap_or_default(),
        Value::Array(items) => {
            let each = |item| with_defaults(schema.items().unwrap(), item);
            items.iter_mut().for_each(each);
        }
        Value::Map(map) => map.retain(|_, item| {
            with_defaults(schema.items().unwrap(), item);
            true
        }),
        Value::Struct(row) => {
            let fields = schema.fields().iter().zip(row.values_mut());
            fields.for_each(|(field, value)| with_defaults(field.schema(), value));
        }
        _ => {}
    }
}

#[test]
fn seeded_records_cross_in_both_directions() {
    let _turn = turn();
    let mut java = schema_registry().java_converter();
    for seed in 0..60 {
        let mut generator = Generator::new(seed);
        let schema = seeded_struct(&mut generator, "Row", 2).with_version(1);
        let mut value = generator.value(&schema);
        with_defaults(&schema, &mut value);
        let [ours, theirs] = exchange(&mut java, &unique("seeded"), &Data::new(schema, value));
        assert_same(&schema_of(&ours), &schema_of(&theirs), "the schema");
    }
}

#[test]
fn a_subject_evolves_from_both_sides_and_refuses_an_incompatible_change() {
    let _turn = turn();
    let (registry, topic) = (schema_registry(), unique("evolving"));
    let subject = format!("{topic}-value");
    let (mut java, mut klamm) = (registry.java_converter(), converter(&registry.url(), &[]));
    let user = |more: &[(&str, Schema, Value)]| {
        let id = [("id", Schema::INT32, 1.into())];
        let all = id.iter().chain(more);
        let schema = Schema::structure(all.clone().map(|it| (it.0, it.1.clone()))).unwrap();
        let values = all.map(|it| it.2.clone()).collect();
        Data::from(klamm_api::Struct::from_values(schema.with_name("User"), values).unwrap())
    };
    let mail = ("mail", Schema::TEXT.optional(), "a@b".into());
    let age = ("age", Schema::INT32.with_default(18), 30.into());

    let first = java.write(&subject, &tagged::data(&user(&[])));
    let first = Bytes::from(first.unwrap().unwrap());
    let backward = json!({"compatibility": "BACKWARD"});
    registry.ask("PUT", &format!("/config/{subject}"), &backward);
    let second = user(std::slice::from_ref(&mail));
    let bytes = klamm.write(&topic, &second);
    assert_eq!(java.read(&bytes), Ok(tagged::data(&second)));
    let third = java.write(&subject, &tagged::data(&user(&[mail, age])));
    let third = Bytes::from(third.unwrap().unwrap());
    for (version, bytes) in (1..).zip([&first, &bytes, &third]) {
        let schema = klamm.read(&topic, bytes).into_parts().0.unwrap();
        assert_eq!(
            (schema.version(), schema.fields().len()),
            (Some(version), version as usize)
        );
    }
    let mut latest = converter(&registry.url(), &[("use.latest.version", "true")]);
    assert_eq!(
        latest.read(&topic, &first).value().get("age"),
        Some(&18.into())
    );

    let breaking = user(&[("name", Schema::TEXT, "x".into())]);
    assert_refused(klamm.serialize(&topic, &breaking), &["409", &subject]);
    assert!(java.write(&subject, &tagged::data(&breaking)).is_err());
    let versions = registry.ask("GET", &format!("/subjects/{subject}/versions"), &Json::Null);
    assert_eq!(versions.json(), json!([1, 2, 3]));
}
