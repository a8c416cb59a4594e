//! The schemas and bytes that Confluent's mapping prescribes.

use klamm_api::{Bytes, Converter, Data, Decimal, Map, Schema, Value};
use serde_json::{Value as Json, json};

use crate::support::{Convert, Keys, Mock, assert_refused, frame, record, row, structure};

const ENHANCED: (&str, &str) = ("enhanced.avro.schema.support", "true");
const PLAIN: (&str, &str) = ("connect.meta.data", "false");

/// The schema's text and the datum. What was written must come back.
#[track_caller]
fn written(keys: Keys<'_>, data: &Data) -> (String, Vec<u8>) {
    let mock = Mock::new();
    let bytes = mock.converter(keys).write("t", data);
    assert_eq!(mock.converter(keys).read("t", &bytes), *data);
    (mock.schema_of(&bytes), bytes[5..].into())
}

fn parsed(text: &str) -> Json {
    serde_json::from_str(text).unwrap()
}

#[test]
fn primitives_and_logical_types_stand_alone() {
    let logical = |name: &str, kind: &str, rest: &str, avro: &str| {
        format!(
            r#"{{"type":{kind},"connect.version":1,{rest}"connect.name":"org.apache.kafka.connect.data.{name}","logicalType":"{avro}"}}"#
        )
    };
    let decimal = r#""bytes","scale":2,"precision":64"#;
    let scale = r#""connect.parameters":{"scale":"2"},"#;
    let raw = Bytes::from_static(b"raw");
    #[rustfmt::skip]
    let cases: [(Schema, Value, &str, &[u8]); 11] = [
        (Schema::TEXT, "é".into(), r#""string""#, b"\x04\xc3\xa9"),
        (Schema::INT64, i64::MIN.into(), r#""long""#, b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"),
        (Schema::INT8, (-2_i8).into(), r#"{"type":"int","connect.type":"int8"}"#, b"\x03"),
        (Schema::INT16, 64_i16.into(), r#"{"type":"int","connect.type":"int16"}"#, b"\x80\x01"),
        (Schema::BYTES, raw.clone().into(), r#""bytes""#, b"raw"),
        (Schema::BYTES.optional(), raw.into(), r#"["null","bytes"]"#, b"\x02\x06raw"),
        (Schema::FLOAT32.optional().with_default(0.1_f32), 1_f32.into(),
            r#"[{"type":"float","connect.default":0.1},"null"]"#, b"\0\0\0\x80\x3f"),
        (Schema::decimal(2), Decimal::new(150, 2).into(), &logical("Decimal", decimal, scale, "decimal"), b"\0\x96"),
        (Schema::date(), Value::Date(1), &logical("Date", r#""int""#, "", "date"), b"\x02"),
        (Schema::time(), Value::Time(2), &logical("Time", r#""int""#, "", "time-millis"), b"\x04"),
        (Schema::timestamp(), Value::Timestamp(-1), &logical("Timestamp", r#""long""#, "", "timestamp-millis"), b"\x01"),
    ];
    for (schema, value, text, datum) in cases {
        let found = written(&[], &Data::new(schema, value));
        assert_eq!(found, (text.into(), datum.into()));
    }
}

#[test]
fn records_are_named_once_and_referred_to_afterwards() {
    let point = structure([("x", Schema::INT32)]).with_name("geo.Point");
    let (first, second) = (structure([]), structure([("on", Schema::BOOLEAN)]));
    let schema = structure([
        ("from", point.clone().optional()),
        ("to", point.clone()),
        ("a", first.clone()),
        ("b", second.clone()),
        ("c", first.clone()),
        ("n", Schema::INT32.with_default(7)),
    ])
    .with_name("shop.Trip")
    .with_version(3)
    .with_doc("A trip")
    .with_parameter("z", "1")
    .with_parameter("a", "2");
    let values = [
        Value::Null,
        row(&point, [1.into()]).into(),
        row(&first, []).into(),
        row(&second, [true.into()]).into(),
        row(&first, []).into(),
        2.into(),
    ];
    let text = concat!(
        r#"{"type":"record","name":"Trip","namespace":"shop","fields":["#,
        r#"{"name":"from","type":["null",{"type":"record","name":"Point","namespace":"geo","#,
        r#""fields":[{"name":"x","type":"int"}],"connect.name":"geo.Point"}],"default":null},"#,
        r#"{"name":"to","type":"geo.Point"},"#,
        r#"{"name":"a","type":{"type":"record","name":"ConnectDefault","#,
        r#""namespace":"io.confluent.connect.avro","fields":[]}},"#,
        r#"{"name":"b","type":{"type":"record","name":"ConnectDefault2","#,
        r#""namespace":"io.confluent.connect.avro","fields":[{"name":"on","type":"boolean"}]}},"#,
        r#"{"name":"c","type":"io.confluent.connect.avro.ConnectDefault"},"#,
        r#"{"name":"n","type":{"type":"int","connect.default":7},"default":7}],"#,
        r#""connect.doc":"A trip","connect.version":3,"connect.parameters":{"z":"1","a":"2"},"#,
        r#""connect.name":"shop.Trip"}"#,
    );
    let found = written(&[], &row(&schema, values).into());
    assert_eq!(found, (text.into(), vec![0, 2, 1, 4]));
}

#[test]
fn a_repeated_record_keeps_the_parameters_of_each_field() {
    let column = |name| {
        structure([])
            .with_name("Var")
            .with_parameter("column", name)
    };
    let schema = structure([("a", column("A")), ("b", column("B"))]);
    let values = ["A", "B"].map(|name| row(&column(name), []).into());
    let (text, _) = written(&[], &row(&schema, values).into());
    let second = json!({"name": "b", "type": "Var", "connect.parameters": {"column": "B"}});
    assert_eq!(parsed(&text)["fields"][1], second);
}

#[test]
fn maps_without_string_keys_are_arrays_of_entries() {
    let schema = structure([
        ("a", Schema::map(Schema::INT32, Schema::TEXT)),
        ("b", Schema::map(Schema::TEXT.optional(), Schema::INT32)),
        ("c", Schema::map(Schema::TEXT, Schema::INT32)),
    ]);
    let values = [
        Map::from_iter([(1, "x")]).into(),
        Map::from_iter([(Value::Null, 2)]).into(),
        Map::from_iter([("k", 3)]).into(),
    ];
    let (text, datum) = written(&[], &row(&schema, values).into());
    let types = |place: usize| parsed(&text)["fields"][place]["type"].take();
    let entry = record(
        "MapEntry",
        &[("key", json!("int")), ("value", json!("string"))],
    );
    assert_eq!(types(0), json!({"type": "array", "items": entry}));
    assert_eq!(types(1)["items"]["name"], "MapEntry2");
    assert_eq!(types(1)["items"]["connect.internal.type"], "MapEntry");
    assert_eq!(types(2), json!({"type": "map", "values": "int"}));
    assert_eq!(datum, b"\x02\x02\x02x\0\x02\0\x04\0\x02\x02k\x06\0");
}

#[test]
fn enums_fixeds_unions_and_other_logical_types_survive_connect() {
    let suit = json!({"type": "enum", "name": "Suit", "symbols": ["SPADES", "HEARTS", "CLUBS"]});
    let (cat, dog) = (record("Cat", &[]), record("Dog", &[]));
    let money = json!({"type": "fixed", "name": "Decimal", "namespace": "org.apache.kafka.connect.data",
        "size": 3, "logicalType": "decimal", "precision": 5, "scale": 1});
    let mut avro = record(
        "Card",
        &[
            ("suit", suit),
            ("trump", json!(["null", "Suit"])),
            ("hash", json!({"type": "fixed", "name": "Hash", "size": 2})),
            ("pet", json!(["null", "int", cat, dog, "Suit"])),
            ("price", money),
            (
                "at",
                json!({"type": "long", "logicalType": "timestamp-micros"}),
            ),
            (
                "id",
                json!({"type": "string", "logicalType": "uuid", "avro.java.string": "String"}),
            ),
        ],
    );
    avro["namespace"] = json!("game");
    for (place, default) in [(0, json!("CLUBS")), (1, Json::Null), (3, Json::Null)] {
        avro["fields"][place]["default"] = default;
    }
    let (mock, datum) = (Mock::new(), b"\x02\x02\x04hi\x06\xff\xff\xf1\x54\x02u");
    let bytes = frame(mock.add(&avro), datum);

    let data = mock.converter(&[]).read("t", &bytes);
    let field = |name| data.value().get(name).unwrap().clone();
    assert_eq!(field("suit"), "HEARTS".into());
    assert_eq!(field("price"), Decimal::new(-15, 1).into());
    assert_eq!(field("at"), 42_i64.into());
    let set = ["int", "Cat", "Dog", "Suit"].map(|it| !field("pet").get(it).unwrap().is_null());
    assert_eq!(set, [false, false, true, false]);

    let mut enhanced = mock.converter(&[ENHANCED, PLAIN]);
    let data = enhanced.read("t", &bytes);
    assert!(data.value().get("pet").unwrap().get("game.Dog").is_some());
    let again = enhanced.write("t", &data);
    assert_eq!(parsed(&mock.schema_of(&again)), avro);
    assert_eq!(&again[5..], datum);
    // With Connect's properties too, a second trip changes nothing.
    let data = mock.converter(&[ENHANCED]).read("t", &bytes);
    let (text, again) = written(&[ENHANCED], &data);
    assert_eq!(again, datum);
    assert_eq!(parsed(&text)["fields"][1]["type"], json!(["null", "Suit"]));
}

#[test]
fn a_null_field_takes_its_default_unless_told_otherwise() {
    let schema = structure([("n", Schema::INT32.optional().with_default(5))]);
    let (mock, data) = (Mock::new(), row(&schema, [Value::Null]).into());
    assert_eq!(mock.converter(&[]).write("t", &data)[5..], [0, 10]);
    let keep = [("ignore.default.for.nullables", "true")];
    assert_eq!(written(&keep, &data).1, [2]);
}

#[test]
fn defaults_of_structs_and_entries_are_kept() {
    let size = structure([("w", Schema::INT8), ("unit", Schema::TEXT.optional())]);
    let small = row(&size, [1_i8.into(), Value::Null]);
    let codes = Map::from_iter([(1, Bytes::from_static(b"\xff"))]);
    let schema = structure([
        ("size", size.with_default(small.clone())),
        (
            "codes",
            Schema::map(Schema::INT32, Schema::BYTES).with_default(codes.clone()),
        ),
    ]);
    let (mock, data) = (Mock::new(), row(&schema, [Value::Null, Value::Null]).into());
    let bytes = mock.converter(&[]).write("t", &data);
    let fields = parsed(&mock.schema_of(&bytes))["fields"].take();
    assert_eq!(fields[0]["default"], json!({"w": 1, "unit": null}));
    assert_eq!(fields[1]["type"]["connect.default"], json!([[1, "ÿ"]]));
    let back = mock.converter(&[]).read("t", &bytes);
    assert_eq!(back.schema(), Some(&schema));
    assert_eq!(back.value().get("codes"), Some(&codes.into()));
}

#[test]
fn tombstones_need_no_registry() {
    let mock = Mock::new();
    let mut converter = mock.converter(&[]);
    for data in [Data::default(), Data::bytes(None)] {
        assert_eq!(converter.serialize("t", &data).unwrap(), None);
    }
    assert_eq!(converter.deserialize("t", None).unwrap(), Data::default());
    let required = Data::new(Schema::TEXT, Value::Null);
    assert_refused(converter.serialize("t", &required), &["found null"]);
    assert!(mock.gate.visits().is_empty());
}

#[test]
fn invalid_names_are_refused_or_scrubbed() {
    let schema = structure([("first name", Schema::INT32)]).with_name("my-db.1st");
    let (mock, data) = (Mock::new(), row(&schema, [1.into()]).into());
    let refusal = mock.converter(&[]).serialize("t", &data);
    assert_refused(refusal, &["my-db", "scrub.invalid.names"]);
    let mut scrubbing = mock.converter(&[("scrub.invalid.names", "true"), PLAIN]);
    let mut expected = record("x1st", &[("first_name", json!("int"))]);
    expected["namespace"] = json!("my_db");
    assert_eq!(
        parsed(&mock.schema_of(&scrubbing.write("t", &data))),
        expected
    );

    // Older writers registered such names, and defaults that do not fit.
    let mut old = record("my-db.Value", &[("n", json!("int"))]);
    old["fields"][0]["default"] = json!("none");
    let data = mock.converter(&[]).read("t", &frame(mock.add(old), &[2]));
    let schema = structure([("n", Schema::INT32)]).with_name("my-db.Value");
    assert_eq!(data, row(&schema, [1.into()]).into());
}

#[test]
fn values_that_do_not_fit_are_refused_without_their_content() {
    let union = structure([
        ("a", Schema::INT8.optional()),
        ("b", Schema::INT32.optional()),
    ])
    .with_name("io.confluent.connect.avro.Union");
    let fixed = Schema::BYTES.with_name("F");
    let fixed = fixed.with_parameter("connect.fixed.size", "2");
    let mock = Mock::new();
    for (schema, value, cause) in [
        (
            Schema::INT32,
            Value::from("private"),
            "field f: found string",
        ),
        (Schema::INT32, Value::Null, "field f: found null"),
        (Schema::INT8, Value::Int32(1), "requires int8"),
        (Schema::decimal(2), Decimal::new(1, 3).into(), "scale 3"),
        (fixed, Bytes::from("private").into(), "7 bytes"),
        (
            structure([]),
            row(&union, [Value::Null, 1.into()]).into(),
            "other fields",
        ),
        (union, Value::Null, "not valid"),
    ] {
        let data = row(&structure([("f", schema)]), [value]).into();
        let outcome = mock.converter(&[]).serialize("t", &data);
        assert!(!format!("{outcome:?}").contains("private"));
        assert_refused(outcome, &[cause]);
    }
}

#[test]
fn a_recursive_schema_is_read_without_a_schema() {
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2});
    let list = record(
        "Node",
        &[("price", price), ("next", json!(["null", "Node"]))],
    );
    let mock = Mock::new();
    let bytes = frame(mock.add(list), b"\x02\x07\x02\x02\x08\0");
    let node = |price: &str, next| Map::from_iter([("price", price.into()), ("next", next)]);
    let expected = node("0.07", node("0.08", Value::Null).into());
    assert_eq!(
        mock.converter(&[]).read("t", &bytes),
        Data::schemaless(expected)
    );
}
