//! Records that are written or read as another schema than their own.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::writer::datum::GenericDatumWriter;
use klamm_api::{Bytes, Converter, Data, Decimal, Schema, Value};
use klamm_testkit::{schema_registry, unique};
use serde_json::{Value as Json, json};

use crate::support::{
    Convert, Mock, assert_refused, converter, frame, id_of, record, row, structure, turn,
};

const MANUAL: (&str, &str) = ("auto.register.schemas", "false");
const LATEST: (&str, &str) = ("use.latest.version", "true");
const LENIENT: (&str, &str) = ("latest.compatibility.strict", "false");

fn order(id: i32) -> Data {
    let schema = structure([("id", Schema::INT32), ("note", Schema::TEXT)]);
    row(&schema.with_name("Order"), [id.into(), "n".into()]).into()
}

/// It reads what [`order`] gives.
fn later_order() -> Json {
    json!({"type": "record", "name": "Purchase", "aliases": ["Order"], "fields": [
        {"name": "state", "type": "string", "default": "new"},
        {"name": "remark", "aliases": ["note"], "type": ["null", "string"]},
        {"name": "id", "type": "long"},
    ]})
}

#[test]
fn the_latest_or_a_chosen_schema_is_written_by_field_name() {
    let _turn = turn();
    let (registry, topic) = (schema_registry(), unique("latest"));
    let id = registry.register(&format!("{topic}-value"), &later_order());
    let chosen = id.to_string();
    for key in [LATEST, ("use.schema.id", &chosen)] {
        let bytes = converter(&registry.url(), &[MANUAL, key]).write(&topic, &order(3));
        assert_eq!(bytes, frame(id, b"\x06new\x02\x02n\x06"));
    }
    // Registering wins over both.
    let bytes = converter(&registry.url(), &[LATEST]).write(&topic, &order(3));
    assert_ne!(id_of(&bytes), id);
}

#[test]
fn strictness_refuses_a_schema_that_reads_only_some_records() {
    let _turn = turn();
    let (registry, topic) = (schema_registry(), unique("strict"));
    let id = registry.register(
        &format!("{topic}-value"),
        &record("R", &[("n", json!("int"))]),
    );
    let schema = structure([("n", Schema::INT32.optional())]).with_name("R");
    let [some, none] = [1.into(), Value::Null].map(|n| Data::from(row(&schema, [n])));
    let chosen = id.to_string();
    for (key, strictness) in [
        (LATEST, "latest.compatibility.strict"),
        (("use.schema.id", &chosen), "id.compatibility.strict"),
    ] {
        let mut strict = converter(&registry.url(), &[MANUAL, key]);
        assert_refused(strict.serialize(&topic, &some), &[strictness]);
        let mut lenient = converter(&registry.url(), &[MANUAL, key, (strictness, "false")]);
        assert_eq!(lenient.write(&topic, &some), frame(id, &[2]));
        assert_refused(
            lenient.serialize(&topic, &none),
            &["field n: null cannot become int"],
        );
    }
}

#[test]
fn old_records_are_read_as_the_latest_schema_when_that_is_asked_for_again() {
    let _turn = turn();
    let (registry, topic) = (schema_registry(), unique("reread"));
    let old = converter(&registry.url(), &[]).write(&topic, &order(3));
    let mut lasting = converter(&registry.url(), &[LATEST]);
    let mut asking = converter(&registry.url(), &[LATEST, ("latest.cache.ttl.sec", "0")]);
    let first = lasting.read(&topic, &old);
    assert_eq!(asking.read(&topic, &old), first);

    registry.register(&format!("{topic}-value"), &later_order());
    assert_eq!(lasting.read(&topic, &old), first);
    let (schema, value) = asking.read(&topic, &old).into_parts();
    let schema = schema.unwrap();
    assert_eq!(
        (schema.name(), schema.version()),
        (Some("Purchase"), Some(2))
    );
    assert_eq!(
        value,
        row(&schema, ["new".into(), "n".into(), 3_i64.into()]).into()
    );
}

#[test]
fn a_record_goes_to_the_branch_of_its_name() {
    let fields = [("id", json!("int")), ("note", json!("string"))];
    let mock = Mock::new();
    let id = mock.add(json!([record("Refund", &fields), record("Order", &fields)]));
    let bytes = mock.converter(&[MANUAL, LATEST]).write("t", &order(1));
    assert_eq!(bytes, frame(id, b"\x02\x02\x02n"));

    mock.add(json!([record("Refund", &fields), record("Offer", &fields)]));
    let outcome = mock
        .converter(&[MANUAL, LATEST, LENIENT])
        .serialize("t", &order(1));
    assert_refused(outcome, &["Order cannot become union"]);
}

#[test]
fn no_resolution_changes_what_a_number_means() {
    let cents = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let micros = json!({"type": "long", "logicalType": "timestamp-micros"});
    let mock = Mock::new();
    for (target, data, cause) in [
        (
            &cents,
            Data::new(Schema::decimal(3), Decimal::new(1, 3)),
            "scale 3",
        ),
        (
            &micros,
            Data::new(Schema::timestamp(), Value::Timestamp(1)),
            "timestamp-micros",
        ),
    ] {
        mock.add(target);
        assert_refused(
            mock.converter(&[MANUAL, LATEST]).serialize("t", &data),
            &[cause],
        );
    }
    let id = mock.add(cents);
    let data = Data::new(Schema::decimal(2), Decimal::new(1, 2));
    assert_eq!(
        mock.converter(&[MANUAL, LATEST]).write("t", &data),
        frame(id, &[1])
    );
}

#[test]
fn resolution_agrees_with_apache_avro() {
    let symbols =
        |all: &[&str]| json!({"type": "enum", "name": "E", "symbols": all, "default": all[0]});
    let (array, map) = (
        |of: &str| json!({"type": "array", "items": of}),
        |of: &str| json!({"type": "map", "values": of}),
    );
    let pair = record(
        "P",
        &[
            ("a", json!("int")),
            ("b", array("string")),
            ("c", json!("int")),
        ],
    );
    let mut swapped = record(
        "P",
        &[("c", json!("long")), ("d", map("int")), ("a", json!("int"))],
    );
    swapped["fields"][1]["default"] = json!({"k": 4});
    let cases: [(Json, Json, &[u8]); 9] = [
        (json!("int"), json!("double"), b"\x05"),
        (json!("long"), json!("float"), b"\x80\x01"),
        (json!("float"), json!("double"), b"\0\0\xc0\x3f"),
        (json!("string"), json!("bytes"), b"\x02x"),
        (
            json!(["null", "int"]),
            json!(["string", "long", "null"]),
            b"\x02\x08",
        ),
        (symbols(&["A", "B"]), symbols(&["C", "B", "A"]), b"\0"),
        (symbols(&["A", "B"]), symbols(&["C", "A"]), b"\x02"),
        (map("int"), map("long"), b"\x02\x02k\x06\0"),
        (pair, swapped, b"\x02\x02\x02s\0\x04"),
    ];
    for (old, new, datum) in cases {
        let [old, new] = [old, new].map(|of| record("Top", &[("f", of)]).to_string());
        let [from, to] = [&old, &new].map(|text| apache_avro::Schema::parse_str(text).unwrap());
        let reader = GenericDatumReader::builder(&from)
            .reader_schema(&to)
            .build();
        let value = reader.unwrap().read_value(&mut &*datum).unwrap();
        let writer = GenericDatumWriter::builder(&to).build().unwrap();
        let theirs = Bytes::from(writer.write_value_to_vec(value).unwrap());

        let mock = Mock::new();
        let (ours, theirs) = (frame(mock.add(&old), datum), frame(mock.add(&new), &theirs));
        let expected = mock.converter(&[]).read("t", &theirs);
        assert_eq!(
            mock.converter(&[LATEST]).read("t", &ours),
            expected,
            "{new}"
        );
    }
}
