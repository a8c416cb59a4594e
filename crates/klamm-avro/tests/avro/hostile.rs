//! Bytes and schemas that fail their record, and nothing else. A test's thread has a stack of 2 MiB.

use klamm_api::{Bytes, Converter, Data, MAX_DEPTH, Map, Schema, Value};
use serde_json::{Value as Json, json};

use crate::generator::Generator;
use crate::support::{Convert, Mock, assert_refused, frame, record};

const LATEST: [(&str, &str); 1] = [("use.latest.version", "true")];

fn long(number: i64) -> Vec<u8> {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    let mut bytes = Vec::new();
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    [bytes, vec![zigzag as u8]].concat()
}

fn array(items: Json) -> Json {
    json!({"type": "array", "items": items})
}

/// Reads the datum as it is, and resolved to a schema with one more field.
#[track_caller]
fn assert_fails(of: &Json, datum: &[u8], cause: &str) {
    let (mock, mut schema) = (Mock::new(), record("Top", &[("f", of.clone())]));
    let bytes = frame(mock.add(&schema), datum);
    let extra = json!({"name": "extra", "type": "int", "default": 1});
    schema["fields"].as_array_mut().unwrap().push(extra);
    mock.add(&schema);
    for keys in [&[][..], &LATEST] {
        let outcome = mock.converter(keys).deserialize("t", Some(&bytes));
        assert_refused(outcome.map(drop), &["field f", cause]);
    }
}

#[test]
fn a_wrong_frame_needs_no_registry() {
    let mock = Mock::new();
    for (bytes, cause) in [
        ("", "shorter"),
        ("\0\0\0\0", "shorter"),
        ("{\"a\":1}", "magic"),
    ] {
        let outcome = mock.converter(&[]).deserialize("t", Some(&bytes.into()));
        assert_refused(outcome, &[cause]);
    }
    assert!(mock.gate.visits().is_empty());
}

#[test]
fn damaged_scalars_are_named() {
    let huge = json!({"type": "fixed", "name": "F", "size": 1_i64 << 50});
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 9});
    for (of, datum, cause) in [
        (json!("long"), vec![0xff; 11], "too long"),
        (json!("int"), long(1 << 31), "out of range"),
        (
            json!({"type": "int", "connect.type": "int8"}),
            long(128),
            "out of range",
        ),
        (json!("boolean"), vec![2], "neither"),
        (json!("double"), vec![0; 7], "ends early"),
        (json!("string"), long(i64::MAX), "ends early"),
        (json!("bytes"), long(-1), "out of range"),
        (json!(["null", "int"]), long(2), "no such index"),
        (
            json!({"type": "enum", "name": "E", "symbols": ["A"]}),
            long(-1),
            "no such index",
        ),
        (huge, vec![0; 9], "ends early"),
        (decimal, [long(5000), vec![1; 5000]].concat(), "digits"),
    ] {
        assert_fails(&of, &datum, cause);
    }
}

#[test]
fn counts_cannot_claim_more_than_the_bytes_hold() {
    let (empty, map) = (
        record("Empty", &[]),
        json!({"type": "map", "values": "int"}),
    );
    let many = [long(400_000), long(0)].concat();
    for (of, datum) in [
        (array(json!("int")), long(i64::MAX)),
        (array(json!("int")), [long(i64::MIN), long(1)].concat()),
        (map, long(1 << 40)),
        (array(empty.clone()), long(1 << 31)),
        (array(empty.clone()), long(100_000).repeat(1000)),
        (
            array(array(empty)),
            [long(1000), many.repeat(1000)].concat(),
        ),
    ] {
        assert_fails(&of, &datum, "more values than");
    }
}

#[test]
fn blocks_with_a_size_are_read() {
    let mock = Mock::new();
    let bytes = frame(mock.add(array(json!("int"))), &[3, 4, 2, 4, 2, 6, 0]);
    let expected = Value::Array(vec![1.into(), 2.into(), 3.into()]);
    assert_eq!(*mock.converter(&[]).read("t", &bytes).value(), expected);
}

#[test]
fn nesting_ends_at_the_limit() {
    let node = record("Node", &[("next", json!(["null", "Node"]))]);
    let chain = |length| [vec![2; length - 1], vec![0]].concat();
    assert_fails(&node, &chain(MAX_DEPTH), "nests more than");
    assert_fails(&node, &chain(1 << 20), "nests more than");
    assert_fails(
        &record("Loop", &[("own", json!("Loop"))]),
        &[],
        "nests more than",
    );
    let mock = Mock::new();
    let deepest = mock
        .converter(&[])
        .read("t", &frame(mock.add(node), &chain(MAX_DEPTH)));
    let levels = std::iter::successors(deepest.value().get("next"), |own| own.get("next"));
    assert_eq!(levels.count(), MAX_DEPTH);
}

#[test]
fn schemaless_nesting_ends_at_the_limit() {
    let wrap = |inner, level: usize| match level % 2 {
        0 => Value::Array(vec![inner]),
        _ => Map::from_iter([("k", inner)]).into(),
    };
    let nested = |depth| Data::schemaless((0..depth).fold(Value::Null, wrap));
    let mock = Mock::new();
    let mut converter = mock.converter(&[]);
    let bytes = converter.write("t", &nested(MAX_DEPTH));
    let back = converter.read("t", &bytes);
    assert_eq!(converter.write("t", &back), bytes);
    assert_refused(converter.serialize("t", &nested(MAX_DEPTH + 1)), &["nests"]);
    let endless = [&bytes[..5], &[0, 0, 0, 0, 0, 0, 0, 2, 2].repeat(100_000)].concat();
    let outcome = converter.deserialize("t", Some(&endless.into()));
    assert_refused(outcome.map(drop), &["nests"]);
}

#[test]
fn nan_is_no_key() {
    let entry = [("key", json!("float")), ("value", json!("int"))];
    let entries = array(record("io.confluent.connect.avro.MapEntry", &entry));
    let datum = [&[2][..], &f32::NAN.to_le_bytes(), &[0, 0]].concat();
    assert_fails(&entries, &datum, "NaN");
}

#[test]
fn vast_deep_and_broken_schemas_are_refused() {
    // Each type refers to the one before it.
    let ladder = |steps: usize, fields: &[&str]| {
        let step = |n: usize| {
            let below = n.checked_sub(1).map_or("int".into(), |n| format!("T{n}"));
            let fields = Vec::from_iter(fields.iter().map(|name| (*name, json!(below))));
            record(&format!("T{n}"), &fields)
        };
        Json::from_iter((0..steps).map(step)).to_string()
    };
    let timestamp =
        json!({"type": "string", "connect.name": "org.apache.kafka.connect.data.Timestamp"});
    let mock = Mock::new();
    for (schema, cause) in [
        (ladder(60, &["a", "b"]), "parts"),
        (ladder(300, &["a"]), "nests more than"),
        ("[".repeat(100_000), "JSON"),
        (json!({"type": "record", "name": "R"}).to_string(), "fields"),
        (json!("Absent").to_string(), "not defined"),
        (json!([["int"]]).to_string(), "holds a union"),
        (array(json!("null")).to_string(), "null"),
        (timestamp.to_string(), "cannot be"),
    ] {
        let bytes = frame(mock.add(schema), &[0]);
        assert_refused(mock.converter(&[]).deserialize("t", Some(&bytes)), &[cause]);
    }
    let deep = (0..MAX_DEPTH).fold(Schema::INT32, |inner, _| Schema::array(inner));
    let outcome = mock
        .converter(&[])
        .serialize("t", &Data::new(deep, Vec::new()));
    assert_refused(outcome, &["nests more than"]);
}

#[test]
fn trailing_bytes_fail_only_on_request() {
    let mock = Mock::new();
    let bytes = frame(mock.add(json!("int")), &[2, 9, 9]);
    assert_eq!(*mock.converter(&[]).read("t", &bytes).value(), 1.into());
    let mut strict = mock.converter(&[("avro.fail.on.trailing.data", "true")]);
    assert_refused(strict.deserialize("t", Some(&bytes)), &["2 bytes follow"]);
}

#[test]
fn mutated_records_fail_or_fit_their_schema() {
    let mock = Mock::new();
    let mut converter = mock.converter(&[("scrub.invalid.names", "true")]);
    let (mut failed, mut fitted) = (0, 0);
    for seed in 0..150 {
        let mut generator = Generator::new(seed);
        let schema = generator.struct_schema(3).with_optional(false);
        if format!("{schema:?}").contains("NaN") {
            continue;
        }
        let sound = converter.write("t", &Data::new(schema.clone(), generator.value(&schema)));
        for _ in 0..100 {
            let mut bytes = [&sound[..], &[0]].concat();
            let place = 5 + generator.below(bytes.len() - 5);
            match generator.below(3) {
                0 => bytes.truncate(place),
                1 => bytes[place] = generator.bits() as u8,
                _ => drop(bytes.splice(place..place, long(generator.integer(64)))),
            }
            match converter.deserialize("t", Some(&Bytes::from(bytes))) {
                Ok(data) => {
                    data.schema().unwrap().check(data.value()).unwrap();
                    fitted += 1;
                }
                Err(error) => {
                    assert!(!error.is_retriable(), "{error}");
                    failed += 1;
                }
            }
        }
    }
    assert!(failed > 1000 && fitted > 1000, "{failed}, {fitted}");
}
